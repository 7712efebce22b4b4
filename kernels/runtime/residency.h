/* Divides the available GPU memory between resident edges and streaming buffers. */
#ifndef GRAPHRANK_RUNTIME_RESIDENCY_H
#define GRAPHRANK_RUNTIME_RESIDENCY_H

#include "runtime/memory.h"

/* Edge arrays are split only at multiples of this many edges. */
constexpr int STORE_UNIT = 1024;
constexpr size_t MAX_BUFFER_EDGES = (size_t)2 << 20;

typedef struct {
    size_t edge_count;
    size_t item_bytes[2]; /* the element size of each edge array, or 0 if it is absent */
    bool needs_buffers;   /* two buffers, unless all edges are resident */
} EdgeMemoryRequest;

typedef struct {
    size_t resident_edges; /* the length of the prefix in GPU memory */
    size_t buffer_edges;   /* a power of two, or 0 */
} ResidencyPlan;

/*
 * Returns the plan with the most resident edges that fits in `available_bytes`. If not even the buffers fit,
 * returns the smallest plan that works.
 */
ResidencyPlan plan_residency(const EdgeMemoryRequest *request, size_t available_bytes);

#endif
