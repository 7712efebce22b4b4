/* The descriptors of the SQL functions cyber_rank and pagerank. */
#include "postgres.h"

#include "algorithms/rank/rank.h"
#include "functions/algorithm.h"
#include "functions/stakes.h"

constexpr double DEFAULT_TOLERANCE = 1e-9;
constexpr double DEFAULT_CHAIN_TOLERANCE = 0.001;

static const InputSpec CYBERLINKS = {
    "links", "the ends of a link and its neuron", false, 3, {LINK_ENDS, {ROLE_NEURON, {"neuron"}}}};
static const InputSpec STAKES = {
    "stakes", "a neuron and its stake", false, 2, {{ROLE_NEURON, {"neuron"}}, {ROLE_STAKE, {"stake"}}}};
static const InputSpec SEEDS = {"seeds", "the seeds", true, 2, {NODE_ID, {ROLE_WEIGHT, {"weight"}, true}}};

typedef struct {
    RankOptions options;
    Stakes stakes;
    RankResult result;
} RankState;

/* The default tolerance depends on chain_rules, so it is NaN until set_default_tolerance() runs. */
/* clang-format off */
#define ITERATION_PARAMETERS \
    {"damping", STATE_FIELD(RankState, options.damping), PARAMETER_REAL, .real = {0.85, .maximum = 1}}, \
    {"tolerance", STATE_FIELD(RankState, options.tolerance), PARAMETER_REAL, .real = {NAN, .maximum = INFINITY}}, \
    {"max_iterations", STATE_FIELD(RankState, options.max_iterations), PARAMETER_INTEGER, .integer = {10000, 1, PG_INT64_MAX}}
/* clang-format on */

static void set_default_tolerance(CallState *call, void *data, Input *extra) {
    RankOptions *options = &((RankState *)data)->options;
    if (isnan(options->tolerance))
        options->tolerance = options->chain_rules ? DEFAULT_CHAIN_TOLERANCE : DEFAULT_TOLERANCE;
}

static void run_rank_solver(Job *job, Graph *graph, void *data) {
    RankState *state = data;
    state->result = compute_ranks(job, graph, &state->options);
}

static VertexResult finish_ranks(CallState *call, void *data) {
    const RankState *state = data;
    const RankResult *result = &state->result;
    if (result->outcome != RANK_DONE)
        ereport(
            ERROR, errcode(ERRCODE_DATA_EXCEPTION),
            errmsg("%s did not converge in %lld iterations", call->report.algorithm,
                   (long long)result->iterations),
            errdetail("The residual is %.3g, and the tolerance is %g.", result->residual,
                      state->options.tolerance),
            errhint(result->outcome == RANK_STALLED
                        ? "Rounding keeps the residual from falling further. Raise tolerance."
                        : "Raise max_iterations or tolerance, or pass tolerance => 0 for a fixed number of "
                          "steps."));
    if (result->lacks_stake)
        ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION), errmsg("no link carries any stake"),
                errhint("Check that stakes has rows, and that its neurons match those of links%s.",
                        state->options.chain_rules ? ", and that shares are not all rounded down to 0" : ""));
    call->report.iteration_count = result->iterations;
    call->report.residual = result->residual;
    return (VertexResult){.ranks = result->ranks};
}

static void prepare_cyber_rank(CallState *call, void *data, Input *stakes) {
    ((RankState *)data)->options.directed = true;
    set_default_tolerance(call, data, stakes);
    match_id_kinds(stakes, 0, call->links, 2);
}

static void set_stakes(CallState *call, void *data, const Input *stakes) {
    RankState *state = data;
    state->stakes = sum_stakes(call, stakes);
    state->options.stakes = &state->stakes;
    call->links->null_neuron = find_unused_neuron_key(&state->stakes);
}

const AlgorithmDescriptor CYBER_RANK_ALGORITHM = {
    .name = "cyber_rank",
    .state_bytes = sizeof(RankState),
    .parameters =
        (const Parameter[]){
            ITERATION_PARAMETERS,
            {"split_stake", STATE_FIELD(RankState, options.split_stake), PARAMETER_BOOLEAN,
             .boolean = {true}},
            {"chain_rules", STATE_FIELD(RankState, options.chain_rules), PARAMETER_BOOLEAN,
             .boolean = {false}},
            {nullptr},
        },
    .links = &CYBERLINKS,
    .extra_input = &STAKES,
    .extra_input_kind = EXTRA_INPUT_REQUIRED,
    .prepare = prepare_cyber_rank,
    .use_extra_input = set_stakes,
    .compute = run_rank_solver,
    .finish = finish_ranks,
};

/* Raises an error unless there is a seed with a positive weight. */
static void set_seeds(CallState *call, void *data, const Input *input) {
    const Rows *seeds = ((RankState *)data)->options.seeds = &input->rows;
    bool has_positive_weight = seeds->width == 1;
    for (const RowBlock *block = seeds->first; block != nullptr; block = block->next)
        for (size_t i = 0; i < block->count && !has_positive_weight; i++)
            has_positive_weight = bits_to_double(block->words[2 * i + 1]) > 0;
    if (seeds->count == 0 || !has_positive_weight)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg(seeds->count == 0 ? "seeds is empty" : "every weight in seeds is zero"),
                errhint("Omit seeds to restart at every node."));
}

const AlgorithmDescriptor PAGERANK_ALGORITHM = {
    .name = "pagerank",
    .state_bytes = sizeof(RankState),
    .parameters =
        (const Parameter[]){
            {"directed", STATE_FIELD(RankState, options.directed), PARAMETER_BOOLEAN, .boolean = {true}},
            ITERATION_PARAMETERS,
            {nullptr},
        },
    .links = &WEIGHTED_LINKS,
    .extra_input = &SEEDS,
    .extra_input_kind = EXTRA_INPUT_START_NODES,
    .prepare = set_default_tolerance,
    .use_extra_input = set_seeds,
    .compute = run_rank_solver,
    .finish = finish_ranks,
};
