/* The descriptor of the SQL function embed. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/array.h"

#include "algorithms/embed/embed.h"
#include "functions/algorithm.h"

/* The sample count that the CPU trains during CUDA's startup, on a graph too small for many threads. */
constexpr double GPU_MIN_SAMPLE_COUNT = 1e7;
constexpr double TYPICAL_EPOCH_COUNT = 2000;
/* With fewer edges, the GPU's occupancy is too low for any epoch count. */
constexpr double GPU_MIN_EDGE_COUNT = 5000;

static const char *const METHOD_NAMES[METHOD_COUNT + 1] = {
    [METHOD_LINE] = "line", [METHOD_DEEPWALK] = "deepwalk", [METHOD_NODE2VEC] = "node2vec"};

typedef struct {
    EmbedOptions options;
    Embeddings result;
    ArrayType *array; /* reused for every row */
} EmbedState;

static void prepare_embed(CallState *call, void *data, Input *extra) {
    const EmbedOptions *options = &((const EmbedState *)data)->options;
    if (options->method != METHOD_NODE2VEC && (options->p != 1 || options->q != 1))
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("p and q do not apply to %s", METHOD_NAMES[options->method]),
                errhint("Pass method => 'node2vec'."));

    double sample_cost = Max(options->dimensions / 128.0, 0.5) * (1 + options->negatives) / 2;
    double sample_count = GPU_MIN_SAMPLE_COUNT / sample_cost;
    double edge_count = sample_count / (options->epochs > 0 ? (double)options->epochs : TYPICAL_EPOCH_COUNT);
    call->gpu_min_edge_count = (size_t)Min(Max(edge_count, GPU_MIN_EDGE_COUNT), call->gpu_min_edge_count);
    call->slow_call_hint = "Fewer epochs or dimensions are faster.";
}

static void run_embed(Job *job, Graph *graph, void *data) {
    EmbedState *state = data;
    state->result = compute_embeddings(job, graph, &state->options);
}

static bool fill_embedding_column(const void *data, VertexIds *ids, size_t vertex, Datum *values,
                                  bool *nulls) {
    const EmbedState *state = data;
    memcpy((char *)state->array + ARR_OVERHEAD_NONULLS(1),
           state->result.vectors + vertex * state->result.stride, state->options.dimensions * sizeof(float));
    values[1] = PointerGetDatum(state->array);
    return true;
}

static VertexResult finish_embed(CallState *call, void *data) {
    EmbedState *state = data;
    call->report.iteration_count = (int64)state->result.epochs;
    call->report.residual = NAN;
    int dimensions = (int)state->options.dimensions;
    MemoryContext caller_context = MemoryContextSwitchTo(call->context);
    state->array = construct_array(palloc0(dimensions * sizeof(Datum)), dimensions, FLOAT4OID, sizeof(float),
                                   true, TYPALIGN_INT);
    MemoryContextSwitchTo(caller_context);
    return (VertexResult){.fill_columns = fill_embedding_column, .arrays = {state->result.vectors}};
}

const AlgorithmDescriptor EMBED_ALGORITHM = {
    .name = "embed",
    .state_bytes = sizeof(EmbedState),
    .parameters =
        (const Parameter[]){
            {"method", STATE_FIELD(EmbedState, options.method), PARAMETER_CHOICE,
             .choice = {METHOD_DEEPWALK, METHOD_NAMES}},
            {"dimensions", STATE_FIELD(EmbedState, options.dimensions), PARAMETER_INTEGER,
             .integer = {128, 1, MAX_DIMENSIONS}},
            {"directed", STATE_FIELD(EmbedState, options.directed), PARAMETER_BOOLEAN, .boolean = {false}},
            {"epochs", STATE_FIELD(EmbedState, options.epochs), PARAMETER_INTEGER,
             .integer = {0, 1, MAX_EPOCHS}},
            {"walk_length", STATE_FIELD(EmbedState, options.walk_length), PARAMETER_INTEGER,
             .integer = {40, 1, MAX_WALK_LENGTH}},
            {"window_size", STATE_FIELD(EmbedState, options.window_size), PARAMETER_INTEGER,
             .integer = {5, 1, MAX_WINDOW_SIZE}},
            {"negatives", STATE_FIELD(EmbedState, options.negatives), PARAMETER_INTEGER,
             .integer = {1, 1, MAX_NEGATIVES}},
            {"learning_rate", STATE_FIELD(EmbedState, options.learning_rate), PARAMETER_REAL_RANGE,
             .real = {0.025, MIN_LEARNING_RATE, 1}},
            {"p", STATE_FIELD(EmbedState, options.p), PARAMETER_REAL_RANGE,
             .real = {1, 1 / MAX_BIAS, MAX_BIAS}},
            {"q", STATE_FIELD(EmbedState, options.q), PARAMETER_REAL_RANGE,
             .real = {1, 1 / MAX_BIAS, MAX_BIAS}},
            {"random_seed", STATE_FIELD(EmbedState, options.random_seed), PARAMETER_INTEGER,
             .integer = {0, PG_INT64_MIN, PG_INT64_MAX}},
            {nullptr},
        },
    .links = &WEIGHTED_LINKS,
    .needs_ordered_vertices = true,
    .prepare = prepare_embed,
    .compute = run_embed,
    .finish = finish_embed,
};
