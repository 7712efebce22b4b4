#include "graph/edge.h"
#include "primitives/parallel.h"

constexpr int VERTICES_PER_OFFSET_ITEM = 32;

typedef struct {
    Edge *edges;
    bool directed;
} EdgeNormalization;

/*
 * Replaces edge `i` by DROPPED_EDGE and counts it if it is a self-loop. Otherwise, in an undirected graph,
 * replaces it by the smaller of its two orientations.
 */
HOST_DEVICE void normalize_edges_item(const EdgeNormalization *args, size_t i, size_t *loop_count) {
    Edge edge = args->edges[i], reversed = reverse_edge(edge);
    if (reversed == edge) {
        args->edges[i] = DROPPED_EDGE;
        ++*loop_count;
    } else if (!args->directed && reversed < edge) {
        args->edges[i] = reversed;
    }
}

PARALLEL_REDUCE(normalize_edges, EdgeNormalization, size_t, normalize_edges_item, add_counts)

typedef struct {
    Edge *edges;
    uint64_t *costs;
    size_t count;
    size_t offset_count;
    uint64_t *offsets;
    uint32_t *neighbors;
} SortedEdges;

/* Returns the first index in [low, high) whose edge is not less than `edge`, or `high`. */
HOST_DEVICE size_t find_lower_bound(const SortedEdges *args, Edge edge, size_t low, size_t high) {
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (args->edges[middle] < edge)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Finds the offsets of the vertices of `item`: the first by binary search, then by exponential search. */
HOST_DEVICE void find_offsets_item(const SortedEdges *args, size_t item) {
    size_t low = 0, stride = args->count;
    for (size_t vertex = item * VERTICES_PER_OFFSET_ITEM;
         vertex < min_size((item + 1) * VERTICES_PER_OFFSET_ITEM, args->offset_count); vertex++) {
        Edge first_edge = make_edge(0, (uint32_t)vertex);
        for (; low + stride < args->count && args->edges[low + stride] < first_edge; stride *= 2)
            low += stride;
        args->offsets[vertex] = low =
            find_lower_bound(args, first_edge, low, min_size(low + stride, args->count));
        stride = 4;
    }
}

PARALLEL_FOR(find_offsets, SortedEdges, find_offsets_item)

HOST_DEVICE void list_neighbors_item(const SortedEdges *args, size_t i) {
    args->neighbors[i] = get_edge_source(args->edges[i]);
}

PARALLEL_FOR(list_neighbors, SortedEdges, list_neighbors_item)
