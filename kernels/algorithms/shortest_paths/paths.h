/* Single-source shortest paths, by edge count or by cost, as docs/reference.md defines them. */
#ifndef GRAPHRANK_SHORTEST_PATHS_PATHS_H
#define GRAPHRANK_SHORTEST_PATHS_PATHS_H

#include "graph/graph.h"
#include "primitives/search_budget.h"

typedef struct {
    const Rows *source; /* one key */
    bool directed;
    uint64_t max_depth; /* for compute_bfs() only */
} PathOptions;

/* The arrays are on the host, with `count` elements, by vertex. */
typedef struct {
    size_t count;
    uint32_t source;
    uint64_t *depths_and_parents;
    const uint64_t *encoded_distance; /* NULL from compute_bfs() */
    SearchWork work;                  /* of compute_sssp() */
} Paths;

/* Returns the depths and parents up to options->max_depth. The graph needs GRAPH_ORDERED. */
Paths compute_bfs(Job *job, Graph *graph, const PathOptions *options);

/* Returns the distances and parents, with the edges' values as costs. The graph needs GRAPH_ORDERED. */
Paths compute_sssp(Job *job, Graph *graph, const PathOptions *options);

/* Packs so that the larger of two values has the lower depth, or else the lower parent. 0 is unreached. */
HOST_DEVICE uint64_t pack_depth_and_parent(uint32_t depth, uint32_t parent) {
    return ~((uint64_t)depth << 32 | parent);
}

HOST_DEVICE uint32_t get_depth(uint64_t depth_and_parent) {
    return (uint32_t)(~depth_and_parent >> 32);
}

HOST_DEVICE uint32_t get_parent(uint64_t depth_and_parent) {
    return (uint32_t)~depth_and_parent;
}

/* Encodes a non-negative distance so that larger is nearer and 0 is unreached. Bit 0 is free for a flag. */
HOST_DEVICE uint64_t encode_distance(double distance) {
    return ~double_to_bits(distance) << 1;
}

HOST_DEVICE double decode_distance(uint64_t encoded_distance) {
    return bits_to_double(~encoded_distance >> 1);
}

#endif
