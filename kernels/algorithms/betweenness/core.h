/*
 * Reduces a graph to the core that betweenness must traverse. In an undirected graph, a tree attached to the
 * rest has one path between any two of its vertices. Its scores follow from subtree sizes, and it is merged
 * into the vertex that it is attached to. The core is then the 2-core, which is empty for a forest. The core
 * of a directed graph is the whole graph.
 */
#ifndef GRAPHRANK_BETWEENNESS_CORE_H
#define GRAPHRANK_BETWEENNESS_CORE_H

#include "algorithms/betweenness/path_lengths.h"
#include "graph/adjacency.h"
#include "primitives/search_budget.h"

/* The core, in device memory. Its vertices are renumbered so that similar vertices have nearby indexes. */
typedef struct {
    size_t vertex_count;
    size_t edge_count;
    Adjacency outgoing;
    Adjacency incoming;
    const double *sizes; /* by vertex: the number of targets that it represents */
    CostFormat cost_format;
    double *scores;
} TwoCore;

/* Sources in the core, in device memory. */
typedef struct {
    size_t count;
    const uint32_t *vertex_indexes;
    const double *weights; /* the number of the graph's sources that each represents */
} Sources;

/* Host arrays, by vertex of the graph. */
typedef struct {
    uint32_t *sizes;         /* of its subtree, itself included; 0 if it is not in the core */
    uint32_t *source_counts; /* the number of sources in its subtree */
    double *scores;          /* from the paths that begin or end at one of its pruned descendants */
} LeafPruning;

/*
 * Removes vertices of degree 1 repeatedly, unless `directed`. edge_list must have no loops or duplicate
 * edges, and is not modified. is_source is a host array by vertex.
 */
LeafPruning prune_leaves(const EdgeList *edge_list, const bool *is_source, bool directed);

/*
 * Builds the core from the vertices that `pruning` kept, and consumes the arrays of edge_list. Sets
 * *vertices to a host array that maps the core's vertex indexes to the graph's.
 */
TwoCore build_core(EdgeList *edge_list, const LeafPruning *pruning, bool directed, CostType cost_type,
                   const uint64_t **vertices);

/* The number of sources in a group. They share each pass over the edges, with one bit of a mask each. */
constexpr int SOURCES_PER_GROUP = 64;

/*
 * Adds the dependencies of a prefix of `sources` to core->scores, and returns its length. Stops where
 * batching would be slow, and returns 0 if the edges have costs.
 */
[[nodiscard]] size_t traverse_in_batches(Job *job, const TwoCore *core, Sources sources);

/*
 * Adds the dependencies of `sources` from index completed_count on to core->scores. Returns the work
 * counters of the searches with costs.
 */
SearchWork traverse_single_sources(Job *job, const TwoCore *core, Sources sources, size_t completed_count);

#endif
