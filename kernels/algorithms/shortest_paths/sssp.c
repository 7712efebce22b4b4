/*
 * Single-source shortest paths. Returns each vertex's distance from the source, and its lowest parent on a
 * shortest path.
 *
 * Delta-stepping (Meyer and Sanders, "Delta-stepping: a parallelizable shortest path algorithm", 2003) finds
 * the distances. A second pass selects the parents among the tight edges, and a third runs only if those
 * parents form a cycle.
 */
#include "algorithms/shortest_paths/sssp_kernels.h"

/* Where the chain of parents from a vertex leads. */
typedef enum { PARENT_UNVISITED, PARENT_ON_PATH, PARENT_REACHES_SOURCE, PARENT_REACHES_CYCLE } ParentState;

/* Returns true if some vertex has the same distance as its parent, which a cycle of parents requires. */
static bool has_equidistant_parent(Job *job, const Paths *paths) {
    for (size_t vertex = 0; vertex < paths->count && poll_periodically(job, vertex); vertex++) {
        if (vertex + PREFETCH_DISTANCE < paths->count &&
            paths->depths_and_parents[vertex + PREFETCH_DISTANCE] != 0)
            PREFETCH(
                &paths->encoded_distance[get_parent(paths->depths_and_parents[vertex + PREFETCH_DISTANCE])]);
        if (paths->depths_and_parents[vertex] != 0 && vertex != paths->source &&
            paths->encoded_distance[get_parent(paths->depths_and_parents[vertex])] ==
                paths->encoded_distance[vertex])
            return true;
    }
    return false;
}

/* Returns the ParentState of each reached vertex as a new host array, or NULL if none reaches a cycle. */
static uint8_t *classify_parents(Job *job, const Paths *paths) {
    uint8_t *parent_states = allocate_on_host(job, paths->count);
    if (parent_states == nullptr)
        return nullptr;
    bool has_cycle = false;
    size_t step_count = 0;
    parent_states[paths->source] = PARENT_REACHES_SOURCE;
    for (size_t first = 0; first < paths->count && poll_periodically(job, step_count++); first++) {
        if (paths->encoded_distance[first] == 0)
            continue;
        size_t vertex = first;
        for (; parent_states[vertex] == PARENT_UNVISITED && poll_periodically(job, step_count++);
             vertex = get_parent(paths->depths_and_parents[vertex]))
            parent_states[vertex] = PARENT_ON_PATH;
        ParentState parent_state =
            parent_states[vertex] == PARENT_REACHES_SOURCE ? PARENT_REACHES_SOURCE : PARENT_REACHES_CYCLE;
        has_cycle |= parent_state == PARENT_REACHES_CYCLE;
        for (vertex = first; parent_states[vertex] == PARENT_ON_PATH && poll_periodically(job, step_count++);
             vertex = get_parent(paths->depths_and_parents[vertex]))
            parent_states[vertex] = parent_state;
    }
    return has_cycle ? parent_states : nullptr;
}

/*
 * Selects a new parent for each vertex whose parents reach a cycle, among the vertices with a lower distance,
 * or the same distance and a lower depth. That order is acyclic, and the parents of the other vertices
 * already reach the source.
 */
static void break_parent_cycles(Job *job, SsspState state, Paths *paths) {
    size_t bytes = paths->count * sizeof *paths->depths_and_parents;
    const uint8_t *parent_states =
        is_job_ok(job) && has_equidistant_parent(job, paths) ? classify_parents(job, paths) : nullptr;
    if (parent_states == nullptr)
        return;
    clear_on_device(job, state.depths_and_parents, bytes);
    search_shortest_path_dag(job, &state.graph, state.encoded_distance, state.depths_and_parents);
    state.has_depths = true;
    find_parents(job, state);

    const uint64_t *depths_and_parents = download_array(job, state.depths_and_parents, bytes);
    for (size_t vertex = 0; vertex < paths->count && poll_periodically(job, vertex); vertex++)
        if (parent_states[vertex] == PARENT_REACHES_CYCLE)
            paths->depths_and_parents[vertex] = depths_and_parents[vertex];
}

/* Sets the arrays and the work counters of `paths`, on the job's current device. */
static void run_sssp(Job *job, const AdjacencyView *outgoing, Paths *paths) {
    size_t bytes = paths->count * sizeof(uint64_t);
    uint64_t idle_work = job->device == DEVICE_GPU ? job->thread_count / 64 : 0;
    SsspState state = {.encoded_distance = allocate_on_device(job, bytes),
                       .depths_and_parents = allocate_on_device(job, bytes),
                       .far_queue = plan_far_queue(paths->count),
                       .work = allocate_on_device(job, sizeof(SearchWork)),
                       .min_parallel_work = job->device == DEVICE_GPU ? idle_work : 256 * job->thread_count,
                       .idle_work = idle_work};
    FarQueue *far_queue = &state.far_queue;
    far_queue->leaf_keys = state.depths_and_parents;
    far_queue->inner_keys =
        allocate_on_device(job, get_far_level_offset(far_queue, far_queue->level_count) * sizeof(uint64_t));
    state.graph = open_traversal(job, outgoing, paths->source);
    uint64_t source_value = encode_distance(0) | QUEUED_FLAG;
    if (is_job_ok(job))
        copy_memory(job, state.encoded_distance + paths->source, &source_value, sizeof source_value);
    find_distances(job, state);
    find_parents(job, state);

    report_progress(job, PHASE_OUTPUT, 0, paths->count);
    copy_memory(job, &paths->work, state.work, sizeof paths->work);
    paths->encoded_distance = download_array(job, state.encoded_distance, bytes);
    paths->depths_and_parents = download_array(job, state.depths_and_parents, bytes);
    break_parent_cycles(job, state, paths);
}

Paths compute_sssp(Job *job, Graph *graph, const PathOptions *options) {
    Paths paths = initialize_paths(job, graph, options);
    AdjacencyView outgoing =
        get_outgoing_view(job, graph, ADJACENCY_WITH_COSTS | (options->directed ? 0 : ADJACENCY_UNDIRECTED));
    move_job_to_gpu(job);
    do
        run_sssp(job, &outgoing, &paths);
    while (fall_back_to_cpu(job));
    return paths;
}
