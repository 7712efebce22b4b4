/*
 * Breadth-first search. Returns each vertex's depth from the source, and its lowest parent at the previous
 * depth.
 *
 * The method is direction-optimizing (Beamer, Asanovic and Patterson, "Direction-Optimizing Breadth-First
 * Search", 2012). While the frontier is small, a top-down step visits its edges. When it is large, a
 * bottom-up step searches the edges of each unreached vertex for a neighbor in it.
 */
#include "algorithms/shortest_paths/bfs_kernels.h"

constexpr uint32_t BOTTOM_UP_FACTOR = 15;

Paths initialize_paths(Job *job, const Graph *graph, const PathOptions *options) {
    const uint32_t *source = find_vertices(job, graph, options->source);
    return (Paths){.count = graph->vertex_count, .source = is_job_ok(job) ? *source : NO_VERTEX};
}

/* Sets state.depths_and_parents, which must be zeroed, for the vertices that the source reaches. */
static void run_bfs(Job *job, BfsState state) {
    uint64_t source_value = pack_depth_and_parent(0, state.graph.source);
    if (is_job_ok(job))
        copy_memory(job, state.depths_and_parents + state.graph.source, &source_value, sizeof source_value);
    find_levels(job, state);
}

void search_shortest_path_dag(Job *job, const Traversal *graph, const uint64_t *encoded_distance,
                              uint64_t *depths_and_parents) {
    run_bfs(job, (BfsState){.graph = *graph,
                            .depths_and_parents = depths_and_parents,
                            .max_depth = UINT64_MAX,
                            .encoded_distance = encoded_distance});
}

/*
 * Returns BfsState.bottom_up_factor. A directed graph gets 0: bottom-up steps would need its incoming edges,
 * and sorting those takes longer than the search. With edges in host memory it is 1, so that a bottom-up step
 * never reads more than a top-down step, and each edge is transferred about once at most.
 */
static uint32_t choose_bottom_up_factor(const EdgeStore *edges, bool directed) {
    return directed ? 0 : edges->plan.resident_edges < edges->count ? 1 : BOTTOM_UP_FACTOR;
}

Paths compute_bfs(Job *job, Graph *graph, const PathOptions *options) {
    Paths paths = initialize_paths(job, graph, options);
    AdjacencyView outgoing =
        get_outgoing_view(job, graph, options->directed ? 0 : ADJACENCY_UNDIRECTED | ADJACENCY_SORTED);
    size_t bytes = paths.count * sizeof *paths.depths_and_parents;

    move_job_to_gpu(job);
    do {
        BfsState state = {.depths_and_parents = allocate_on_device(job, bytes),
                          .max_depth = options->max_depth};
        state.graph = open_traversal(job, &outgoing, paths.source);
        state.bottom_up_factor = choose_bottom_up_factor(&state.graph.edges, options->directed);
        run_bfs(job, state);
        report_progress(job, PHASE_OUTPUT, 0, paths.count);
        paths.depths_and_parents = download_array(job, state.depths_and_parents, bytes);
    } while (fall_back_to_cpu(job));
    return paths;
}
