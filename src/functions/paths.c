/* The descriptors of the SQL functions bfs and sssp. */
#include "postgres.h"

#include "algorithms/shortest_paths/paths.h"
#include "functions/algorithm.h"

static const InputSpec LINKS_WITH_COSTS = {
    "links", "the ends of a link and its cost", false, 3, {LINK_ENDS, {ROLE_COST, {"cost"}}}};
static const InputSpec SOURCE = {"source", "the source", true, 1, {NODE_ID}};

typedef struct {
    PathOptions options;
    Paths paths;
} PathState;

static void set_source(CallState *call, void *data, const Input *source) {
    PathState *state = data;
    state->options.source = &source->rows;
}

static void compute_depths(Job *job, Graph *graph, void *data) {
    PathState *state = data;
    state->paths = compute_bfs(job, graph, &state->options);
}

static void compute_distances(Job *job, Graph *graph, void *data) {
    PathState *state = data;
    state->paths = compute_sssp(job, graph, &state->options);
}

static Datum get_distance(const Paths *paths, const VertexIds *ids, size_t vertex) {
    double distance = decode_distance(paths->encoded_distance[vertex]);
    if (isinf(distance))
        ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
                errmsg("the distance to id \"%s\" is out of range for type double precision",
                       format_id(ids->converter.kind, ids->converter.strings, ids->keys[vertex])),
                errhint("Pass a query that scales the costs down."));
    return Float8GetDatum(distance);
}

static bool fill_path_columns(const void *data, VertexIds *ids, size_t vertex, Datum *values, bool *nulls) {
    const Paths *paths = &((const PathState *)data)->paths;
    uint64 depth_and_parent = paths->depths_and_parents[vertex];
    if (vertex + PREFETCH_DISTANCE < paths->count &&
        paths->depths_and_parents[vertex + PREFETCH_DISTANCE] != 0)
        PREFETCH(&ids->keys[get_parent(paths->depths_and_parents[vertex + PREFETCH_DISTANCE])]);
    nulls[2] = vertex == paths->source;
    if (depth_and_parent == 0 && !nulls[2])
        return false;
    values[1] = paths->encoded_distance != nullptr ? get_distance(paths, ids, vertex)
                                                   : Int64GetDatum(get_depth(depth_and_parent));
    values[2] = nulls[2] ? 0 : get_vertex_id(ids, get_parent(depth_and_parent));
    return true;
}

static VertexResult finish_paths(CallState *call, void *data) {
    const Paths *paths = &((const PathState *)data)->paths;
    report_search_work(&paths->work);
    return (VertexResult){.fill_columns = fill_path_columns,
                          .arrays = {paths->depths_and_parents, paths->encoded_distance}};
}

const AlgorithmDescriptor BFS_ALGORITHM = {
    .name = "bfs",
    .state_bytes = sizeof(PathState),
    .parameters =
        (const Parameter[]){
            {"directed", STATE_FIELD(PathState, options.directed), PARAMETER_BOOLEAN, .boolean = {true}},
            {"max_depth", STATE_FIELD(PathState, options.max_depth), PARAMETER_INTEGER,
             .integer = {PG_INT64_MAX, 0, PG_INT64_MAX}},
            {nullptr},
        },
    .links = &PLAIN_LINKS,
    .extra_input = &SOURCE,
    .extra_input_kind = EXTRA_INPUT_SINGLE_ID,
    .needs_ordered_vertices = true,
    .use_extra_input = set_source,
    .compute = compute_depths,
    .finish = finish_paths,
};

const AlgorithmDescriptor SSSP_ALGORITHM = {
    .name = "sssp",
    .state_bytes = sizeof(PathState),
    .parameters =
        (const Parameter[]){
            {"directed", STATE_FIELD(PathState, options.directed), PARAMETER_BOOLEAN, .boolean = {true}},
            {nullptr},
        },
    .links = &LINKS_WITH_COSTS,
    .extra_input = &SOURCE,
    .extra_input_kind = EXTRA_INPUT_SINGLE_ID,
    .needs_ordered_vertices = true,
    .use_extra_input = set_source,
    .compute = compute_distances,
    .finish = finish_paths,
};
