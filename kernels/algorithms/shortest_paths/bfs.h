/* The parts of compute_bfs() that compute_sssp() shares. */
#ifndef GRAPHRANK_SHORTEST_PATHS_BFS_H
#define GRAPHRANK_SHORTEST_PATHS_BFS_H

#include "algorithms/shortest_paths/paths.h"
#include "primitives/traversal.h"

/* Returns Paths with only `count` and `source` set. Fails the job if options->source is not a vertex. */
Paths initialize_paths(Job *job, const Graph *graph, const PathOptions *options);

/*
 * Runs BFS over the edges that are tight under encoded_distance, and sets depths_and_parents, which must be
 * zeroed. A depth is then the minimum edge count of a shortest path.
 */
void search_shortest_path_dag(Job *job, const Traversal *graph, const uint64_t *encoded_distance,
                              uint64_t *depths_and_parents);

/* Returns encoded_distance plus the cost of `edge`, encoded. */
HOST_DEVICE uint64_t extend_encoded_distance(const EdgeStore *edges, uint64_t edge,
                                             uint64_t encoded_distance) {
    return encode_distance(decode_distance(encoded_distance) + bits_to_double(load_edge_value(edges, edge)));
}

/* Returns true if `edge` lies on a shortest path, given the encoded distances of its endpoints. */
HOST_DEVICE bool is_tight_edge(const EdgeStore *edges, uint64_t edge, uint64_t source_distance,
                               uint64_t target_distance) {
    return extend_encoded_distance(edges, edge, source_distance) == target_distance;
}

#endif
