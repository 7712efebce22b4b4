/*
 * Kernels whose items are whole traversals, written once for both devices. One ThreadBlock processes each
 * item: a CUDA block on the GPU, and a single thread on the CPU, where its atomics and barriers cost nothing.
 *
 * BLOCK_KERNEL(name, Args, item_function)
 *     Defines void name(job, count, grid, args). Every thread of a block calls
 *         void item_function(const Args *, size_t i, ThreadBlock *)
 *     block->index is below grid.count, and differs between items that run concurrently.
 *
 * BLOCK_ADVANCE(name, State, start_function, edge_function, finish_function)
 *     Defines void name(ThreadBlock *, State *, Adjacency, const uint32_t *vertices, uint32_t count), which
 *     distributes the edges of `vertices` over the block's threads. For each vertex it calls
 *         VertexState start_function(State *, uint32_t vertex)
 *         double edge_function(State *, VertexState, uint32_t neighbor, uint64_t edge) for each edge
 *         void finish_function(State *, uint32_t vertex, VertexState, double sum)
 *     The last two get the result of start_function, and `sum` is the sum of edge_function's results.
 *
 * After the job has failed, an advance does nothing, so the traversal's queues drain and it terminates.
 */
#ifndef GRAPHRANK_PRIMITIVES_THREAD_BLOCK_H
#define GRAPHRANK_PRIMITIVES_THREAD_BLOCK_H

#include "graph/adjacency.h"
#include "primitives/parallel.h"

typedef struct {
    uint32_t count; /* of blocks */
    uint32_t threads_per_block;
} BlockGrid;

/* Memory that the threads of a block share. The item function initializes it. */
typedef struct {
    uint32_t counts[8];
    uint64_t max_key;
} BlockSharedState;

typedef struct {
    uint32_t index;
    BlockSharedState *shared;

    Job *job;        /* CPU: polled for cancellation */
    uint64_t work;   /* since `job` was last polled or `stop` was last read */
    const int *stop; /* GPU: nonzero after the job has failed */
} ThreadBlock;

/* A vertex's state in a traversal. */
typedef struct __attribute__((aligned(16))) {
    uint64_t encoded_distance; /* larger is nearer to the source; 0 if unreached */
    double path_count;
} VertexState;

/* Distributes the indexes [begin, end) over the threads of `block`. */
#define FOR_EACH_IN_BLOCK(block, i, begin, end) \
    for (uint32_t i = (begin) + THREAD_RANK(block); (i) < (end); (i) += BLOCK_SIZE(block))

#ifdef __CUDACC__
#include "cuda/thread_block.cuh"
#else
#include "cpu/thread_block.h"
#endif

#endif
