/* Conversion of an edge list to a simple graph and to CSR. The edges' values, if any, are costs. */
#ifndef GRAPHRANK_GRAPH_ADJACENCY_H
#define GRAPHRANK_GRAPH_ADJACENCY_H

#include "graph/graph.h"

typedef struct {
    const uint64_t *offsets; /* by vertex, followed by the edge count */
    const uint32_t *neighbors;
    const double *costs; /* or NULL. In betweenness they may hold the bits of integers; see CostType */
} Adjacency;

/*
 * Removes the self-loops from `edge_list`, and keeps the lowest cost among duplicate edges. Unless
 * `directed`, an edge and its reverse are duplicates, and the result has each edge in both directions.
 */
void simplify_edges(EdgeList *edge_list, bool directed);

/* Returns each vertex's incoming edges, sorted by neighbor. Sorts `edge_list` by target and source. */
Adjacency build_incoming_adjacency(EdgeList *edge_list);

/*
 * Returns each vertex's outgoing edges, duplicates included, and sorted by neighbor if `sort_neighbors`.
 * Unless `directed`, each edge appears in both directions. Consumes the arrays of `edge_list`.
 */
Adjacency build_outgoing_adjacency(EdgeList *edge_list, bool directed, bool sort_neighbors);

typedef enum {
    ADJACENCY_UNDIRECTED = 1,
    ADJACENCY_SORTED = 2, /* each vertex's edges by neighbor */
    ADJACENCY_WITH_COSTS = 4,
} AdjacencyFlag;

typedef struct {
    Adjacency adjacency;
    size_t vertex_count;
    size_t edge_count;
} AdjacencyView;

/* Returns the graph's outgoing edges as CSR, which the graph owns. `flags` is a mask of AdjacencyFlag. */
AdjacencyView get_outgoing_view(Job *job, Graph *graph, unsigned flags);

#endif
