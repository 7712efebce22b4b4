/* The top-down and bottom-up steps of bfs.c, and the loop that chooses between them. */
#include "algorithms/shortest_paths/bfs.h"
#include "primitives/frontier.h"

/* The count of edges that one thread probes in a bottom-up step. The rest are visited in parallel. */
constexpr int MAX_SEQUENTIAL_PROBES = 16;

typedef struct {
    Traversal graph;
    uint64_t *depths_and_parents;
    uint64_t max_depth;
    /* A bottom-up step is expected to read 1 in this many edges of unreached vertices. 0 disables it. */
    uint32_t bottom_up_factor;
    const uint64_t *encoded_distance; /* if not NULL, only tight edges are followed */
    uint32_t depth;                   /* of the vertices being discovered */
} BfsState;

/*
 * Sets the parent of `vertex` to `parent`, unless it has a lower depth or parent. If it was unreached,
 * returns it, and adds its degree to stats->sum if bottom-up steps are enabled. Otherwise returns NO_VERTEX.
 */
FRONTIER_INLINE uint32_t discover_vertex(const BfsState *state, uint32_t vertex, uint32_t parent,
                                         AdvanceStats *stats) {
    uint64_t depth_and_parent = pack_depth_and_parent(state->depth, parent);
    if (LOAD_RELAXED(&state->depths_and_parents[vertex]) >= depth_and_parent ||
        fetch_max(&state->depths_and_parents[vertex], depth_and_parent) != 0)
        return NO_VERTEX;
    if (state->bottom_up_factor > 0)
        stats->sum += state->graph.offsets[vertex + 1] - state->graph.offsets[vertex];
    return vertex;
}

FRONTIER_INLINE uint32_t expand_frontier_vertex(const BfsState *state, uint32_t vertex, EdgeRange *range,
                                                AdvanceStats *stats) {
    *range = get_edge_range(&state->graph, vertex, 0);
    return NO_VERTEX;
}

FRONTIER_INLINE uint32_t visit_top_down_edge(const BfsState *state, const EdgeRange *range, uint32_t neighbor,
                                             uint64_t edge, AdvanceStats *stats) {
    if (state->encoded_distance != nullptr &&
        !is_tight_edge(&state->graph.edges, edge, state->encoded_distance[range->vertex],
                       state->encoded_distance[neighbor]))
        return NO_VERTEX;
    return discover_vertex(state, neighbor, range->vertex, stats);
}

ADVANCE(top_down_step, BfsState, expand_frontier_vertex, visit_top_down_edge)

FRONTIER_INLINE bool is_in_frontier(const BfsState *state, uint32_t vertex) {
    return get_depth(LOAD_RELAXED(&state->depths_and_parents[vertex])) < state->depth;
}

/*
 * Searches the first edges of an unreached `vertex` for a neighbor in the frontier, and returns the vertex if
 * there is one. Otherwise sets *range to the remaining edges. Neighbors are sorted, so the first match is the
 * lowest parent.
 */
FRONTIER_INLINE uint32_t probe_first_neighbors(const BfsState *state, uint32_t vertex, EdgeRange *range,
                                               AdvanceStats *stats) {
    if (LOAD_RELAXED(&state->depths_and_parents[vertex]) != 0)
        return NO_VERTEX;
    const EdgeStore *edges = &state->graph.edges;
    EdgeRange all_edges = get_edge_range(&state->graph, vertex, 0);
    uint64_t edge = all_edges.begin;
    uint32_t parent = NO_VERTEX;
    for (uint64_t end = min_size(all_edges.end, edge + MAX_SEQUENTIAL_PROBES);
         edge < end && parent == NO_VERTEX; edge++) {
        uint32_t neighbor = load_neighbor(edges, edge);
        parent = is_in_frontier(state, neighbor) ? neighbor : NO_VERTEX;
    }
    stats->fetched_bytes += count_fetched_bytes(edges, all_edges.begin, edge);
    if (parent != NO_VERTEX) {
        STORE_RELAXED(&state->depths_and_parents[vertex], pack_depth_and_parent(state->depth, parent));
        stats->sum += all_edges.end - all_edges.begin;
        return vertex;
    }
    all_edges.begin = edge;
    *range = all_edges;
    return NO_VERTEX;
}

FRONTIER_INLINE uint32_t visit_bottom_up_edge(const BfsState *state, const EdgeRange *range,
                                              uint32_t neighbor, uint64_t edge, AdvanceStats *stats) {
    return is_in_frontier(state, neighbor) ? discover_vertex(state, range->vertex, neighbor, stats)
                                           : NO_VERTEX;
}

ADVANCE(bottom_up_step, BfsState, probe_first_neighbors, visit_bottom_up_edge)

/* Runs one step per depth, in the direction that is expected to read fewer edges, up to max_depth. */
FRONTIER_INLINE void run_bfs_iterations(BfsState *state, FrontierContext *context) {
    uint64_t unreached_edge_count = state->graph.edges.count;
    for (AdvanceStats frontier = {1}; frontier.queued_count > 0 && state->depth < state->max_depth;) {
        state->depth++;
        unreached_edge_count -= frontier.sum;
        if (frontier.sum * state->bottom_up_factor > unreached_edge_count + state->graph.vertex_count)
            frontier = bottom_up_step(context, state, SCOPE_ALL_VERTICES);
        else
            frontier = top_down_step(context, state, SCOPE_FRONTIER);
    }
}

FRONTIER_KERNEL(find_levels, BfsState, run_bfs_iterations)
