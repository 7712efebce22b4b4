/* The descriptor of the SQL function betweenness. */
#include "postgres.h"

#include "algorithms/betweenness/betweenness.h"
#include "functions/algorithm.h"
#include "input/row_writer.h"

static const InputSpec LINKS = {
    "links", "the ends of a link", false, 3, {LINK_ENDS, {ROLE_POSITIVE_COST, {"cost"}, true}}};
static const InputSpec SOURCES = {"sources", "the sources", true, 1, {NODE_ID}};

typedef struct {
    BetweennessOptions options;
    const double *scores;
    SearchWork work;
} BetweennessState;

/*
 * Lowers the call's GPU threshold to the edge count at which edges times `source_count` reaches 10^8 per CPU
 * thread, which amortizes CUDA's startup. An exact run has about as many sources as edges.
 */
static void lower_gpu_threshold(CallState *call, double source_count) {
    double min_gpu_work = 1e8 * call->execution.threads;
    call->gpu_min_edge_count =
        (size_t)Min(Max(sqrt(min_gpu_work), min_gpu_work / source_count), call->gpu_min_edge_count);
}

static void prepare_betweenness(CallState *call, void *data, Input *sources) {
    BetweennessOptions *options = &((BetweennessState *)data)->options;
    if (sources != nullptr && options->samples > 0)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("sources and samples cannot both be given"));
    bool has_reverse_cost = call->links->columns[REVERSE_COST_COLUMN] != nullptr;
    options->cost_type =
        get_cost_type(call->links->types[2], call->links->types[has_reverse_cost ? REVERSE_COST_COLUMN : 2]);
    if (sources != nullptr)
        return;
    lower_gpu_threshold(call, options->samples > 0 ? (double)options->samples : INFINITY);
    if (options->samples == 0)
        call->slow_call_hint = "An estimate is much faster: pass samples => 1000, for example.";
}

static void set_sources(CallState *call, void *data, const Input *sources) {
    BetweennessState *state = data;
    state->options.sources = &sources->rows;
    lower_gpu_threshold(call, (double)Max(sources->rows.count, 1));
}

static void compute_scores(Job *job, Graph *graph, void *data) {
    BetweennessState *state = data;
    state->scores = compute_betweenness(job, graph, &state->options, &state->work);
}

static VertexResult finish_betweenness(CallState *call, void *data) {
    const BetweennessState *state = data;
    report_search_work(&state->work);
    return (VertexResult){.ranks = state->scores};
}

const AlgorithmDescriptor BETWEENNESS_ALGORITHM = {
    .name = "betweenness",
    .state_bytes = sizeof(BetweennessState),
    .parameters =
        (const Parameter[]){
            {"directed", STATE_FIELD(BetweennessState, options.directed), PARAMETER_BOOLEAN,
             .boolean = {true}},
            {"normalized", STATE_FIELD(BetweennessState, options.normalized), PARAMETER_BOOLEAN,
             .boolean = {false}},
            {"samples", STATE_FIELD(BetweennessState, options.samples), PARAMETER_INTEGER,
             .integer = {0, 2, PG_INT64_MAX}},
            {"random_seed", STATE_FIELD(BetweennessState, options.random_seed), PARAMETER_INTEGER,
             .integer = {0, PG_INT64_MIN, PG_INT64_MAX}},
            {nullptr},
        },
    .links = &LINKS,
    .extra_input = &SOURCES,
    .extra_input_kind = EXTRA_INPUT_START_NODES,
    .needs_resident_edges = true,
    .prepare = prepare_betweenness,
    .use_extra_input = set_sources,
    .compute = compute_scores,
    .finish = finish_betweenness,
};
