/* Weakly connected components. */
#ifndef GRAPHRANK_COMPONENTS_COMPONENTS_H
#define GRAPHRANK_COMPONENTS_COMPONENTS_H

#include "graph/graph.h"

/*
 * Returns the lowest vertex of each vertex's component, as a new device array. Reports progress as `phase`.
 */
uint32_t *label_components(const EdgeList *edge_list, Phase phase);

/* Returns the lowest vertex of each vertex's component, as a host array. The graph needs GRAPH_ORDERED. */
const uint32_t *compute_components(Job *job, const Graph *graph);

#endif
