/* A mutable list of edges. Its arrays are in device memory and belong to its job. */
#ifndef GRAPHRANK_GRAPH_EDGE_LIST_H
#define GRAPHRANK_GRAPH_EDGE_LIST_H

#include "graph/edge.h"
#include "runtime/job.h"

typedef struct {
    Job *job;
    size_t vertex_count;
    size_t edge_count;
    Edge *edges;
    uint64_t *values; /* one word per edge: its weight, cost or neuron key; NULL if there are none */
} EdgeList;

/* Moves the edges to new arrays of `capacity` elements. The list has values afterwards if `has_values`. */
void resize_edge_list(EdgeList *edge_list, size_t capacity, bool has_values);

/* Appends the reverse of each edge that is not a self-loop. */
void symmetrize_edges(EdgeList *edge_list);

/* Swaps the source and the target of each edge. */
void reverse_edges(EdgeList *edge_list);

/* Replaces each endpoint v by permutation[v]. `permutation` is in device memory. */
void permute_vertices(EdgeList *edge_list, const uint32_t *permutation);

/* Removes the `dropped_count` edges that equal DROPPED_EDGE. The order of the others is not preserved. */
void compact_edges(EdgeList *edge_list, size_t dropped_count);

#endif
