/*
 * Frontier search from one source, shared by all threads of a device and written once for both devices. On
 * the GPU a search is one kernel, so no iteration waits for the host. State's first member must be a
 * Traversal named `graph`.
 *
 * FRONTIER_KERNEL(name, State, search_function)
 *     Defines void name(job, state), which calls
 *         void search_function(State *, FrontierContext *)
 *     with the source as the first frontier. Every GPU thread runs it on its own copy of the state, so it may
 *     only call advances and branch on their statistics. Between advances it may set the context's frontier,
 *     next_frontier and frontier_size, to run on other queues.
 *
 * ADVANCE(name, State, vertex_function, edge_function)
 *     Defines AdvanceStats name(FrontierContext *, const State *, AdvanceScope), which calls
 *         uint32_t vertex_function(const State *, uint32_t vertex, EdgeRange *, AdvanceStats *)
 *     for each vertex of the scope. That may set the range, which starts empty. For each edge in it,
 *         uint32_t edge_function(const State *, const EdgeRange *, uint32_t neighbor,
 *                                uint64_t edge, AdvanceStats *)
 *     runs next, and may read only the range's vertex and payload. Both return a vertex for the next
 *     frontier, or NO_VERTEX. No vertex may be returned twice in one advance.
 *
 * After the job has failed, an advance produces an empty frontier.
 */
#ifndef GRAPHRANK_PRIMITIVES_FRONTIER_H
#define GRAPHRANK_PRIMITIVES_FRONTIER_H

#include "primitives/parallel.h"
#include "primitives/traversal.h"

#ifdef __CUDACC__
#include "cuda/frontier.cuh"
#else
#include "cpu/frontier.h"
#endif

#endif
