/*
 * Returns the betweenness centrality of each vertex, without endpoints, as docs/reference.md defines it.
 *
 * The method is Brandes' ("A Faster Algorithm for Betweenness Centrality", 2001), from every source or from
 * a sample. core.c first prunes the trees of an undirected graph. batch.c then processes as many sources as
 * it can do efficiently, and single_source.c the rest.
 */
#ifndef GRAPHRANK_BETWEENNESS_BETWEENNESS_H
#define GRAPHRANK_BETWEENNESS_BETWEENNESS_H

#include "algorithms/betweenness/path_lengths.h"
#include "graph/graph.h"
#include "primitives/search_budget.h"

typedef struct {
    bool directed;
    bool normalized;
    CostType cost_type;

    const Rows *sources; /* nullptr for all vertices */
    uint64_t samples;    /* the number of sources to sample, or 0 */
    uint64_t random_seed;
} BetweennessOptions;

/*
 * Returns a host array of the scores by vertex. The edge values of `graph`, if any, are costs of
 * options->cost_type. Progress counts the sources that need a traversal. Sets *work to the totals of the
 * searches with costs.
 */
const double *compute_betweenness(Job *job, Graph *graph, const BetweennessOptions *options,
                                  SearchWork *work);

#endif
