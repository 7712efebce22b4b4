/* The graph, queues and statistics of a frontier search. frontier.h has the operators that use them. */
#ifndef GRAPHRANK_PRIMITIVES_TRAVERSAL_H
#define GRAPHRANK_PRIMITIVES_TRAVERSAL_H

#include "graph/adjacency.h"
#include "runtime/edge_store.h"

constexpr uint32_t NO_VERTEX = UINT32_MAX;

/* A vertex with a longer edge range is a hub, whose edges are distributed over all threads. */
constexpr int MAX_GPU_RANGE_EDGES = 256;
constexpr int MAX_CPU_RANGE_EDGES = 16384;

/* The edges [begin, end) of `vertex` that an advance visits, and a payload for its edge function. */
typedef struct {
    uint64_t begin;
    uint64_t end;
    uint64_t payload;
    uint32_t vertex;
} EdgeRange;

typedef struct {
    EdgeRange range;
    uint64_t first_line; /* GPU: the total count of 32-edge lines in the preceding hubs */
} Hub;

typedef struct {
    size_t vertex_count;
    const uint64_t *offsets;
    EdgeStore edges; /* neighbors, and costs if the view has them */
    uint32_t source;
    uint32_t *frontier;
    uint32_t *next_frontier;
    Hub *hubs;
} Traversal;

/*
 * Makes `view` accessible to the job's device and allocates the queues for a search from `source`. Call it
 * after the other allocations: the edges use the remaining device memory.
 */
Traversal open_traversal(Job *job, const AdjacencyView *view, uint32_t source);

/* SCOPE_INDEXES passes 0 to frontier_size - 1 as the vertices, and does not read the frontier. */
typedef enum { SCOPE_FRONTIER, SCOPE_ALL_VERTICES, SCOPE_INDEXES } AdvanceScope;

/* Totals of one advance. */
typedef struct {
    uint64_t queued_count; /* the size of the next frontier */
    uint64_t edge_count;   /* in all edge ranges */

    /* The vertex and edge functions update these. */
    uint64_t sum;
    uint64_t maximum;
    uint64_t fetched_bytes; /* they add only for edges that they read outside the ranges */
} AdvanceStats;

HOST_DEVICE void update_max_stat(AdvanceStats *stats, uint64_t value) {
    stats->maximum = stats->maximum > value ? stats->maximum : value;
}

/* Adds the edges of `range`, and the bytes that reading them fetches from the host, to `stats`. */
HOST_DEVICE void count_edge_range(const Traversal *graph, const EdgeRange *range, AdvanceStats *stats) {
    stats->edge_count += range->end - range->begin;
    stats->fetched_bytes += count_fetched_bytes(&graph->edges, range->begin, range->end);
}

/* Returns the range of all outgoing edges of `vertex`. */
HOST_DEVICE EdgeRange get_edge_range(const Traversal *graph, uint32_t vertex, uint64_t payload) {
    EdgeRange range = {graph->offsets[vertex], graph->offsets[vertex + 1], payload, vertex};
    return range;
}

#endif
