/*
 * The macros of primitives/thread_block.h on CUDA blocks. cpu/thread_block.h documents the block operations.
 */
#ifndef GRAPHRANK_CUDA_THREAD_BLOCK_CUH
#define GRAPHRANK_CUDA_THREAD_BLOCK_CUH

#include "cuda/warp.cuh"

#define BLOCK_INLINE __device__ __forceinline__
#define THREAD_RANK(block) threadIdx.x
#define BLOCK_SIZE(block) blockDim.x

constexpr int MAX_THREADS_PER_BLOCK = 1024;
/* A whole warp visits the edges of a vertex with a higher degree. */
constexpr unsigned MAX_DEGREE_PER_THREAD = 16;
constexpr uint64_t POLL_INTERVAL_WORK = 1 << 12;

BLOCK_INLINE void synchronize_block() {
    __syncthreads();
}

BLOCK_INLINE uint32_t block_fetch_add(uint32_t *address, uint32_t term) {
    return atomicAdd(address, term);
}

BLOCK_INLINE uint32_t block_exchange(uint32_t *address, uint32_t value) {
    return atomicExch(address, value);
}

BLOCK_INLINE uint64_t block_fetch_max(uint64_t *address, uint64_t value) {
    return fetch_max(address, value);
}

BLOCK_INLINE bool block_compare_exchange_if_zero(uint64_t *address, uint64_t previous, uint64_t value) {
    return previous == 0 && compare_and_swap(address, 0, value) == 0;
}

BLOCK_INLINE void block_append_if(bool condition, uint32_t *array, uint32_t *count, uint32_t value) {
    if (condition)
        array[block_fetch_add(count, 1)] = value;
}

BLOCK_INLINE void block_add_if(bool condition, double *address, double term) {
    if (condition)
        atomicAdd(address, term);
}

/* Threads may get different results, so a thread that gets false must not wait at a barrier because of it. */
BLOCK_INLINE bool should_block_continue(ThreadBlock *block, uint64_t work) {
    block->work += work;
    if (block->work >= POLL_INTERVAL_WORK && !*(const volatile int *)block->stop)
        block->work = 0;
    return block->work < POLL_INTERVAL_WORK;
}

/* Implements BLOCK_ADVANCE. Each lane takes a vertex, and the warp then visits its high-degree vertices. */
template <auto start_function, auto edge_function, auto finish_function, typename State>
BLOCK_INLINE void advance_block(ThreadBlock *block, State *state, Adjacency edges, const uint32_t *vertices,
                                uint32_t count) {
    /* Consecutive vertices go to different warps, to balance a short list of high-degree vertices. */
    unsigned lane = threadIdx.x % WARP_SIZE, warp_count = blockDim.x / WARP_SIZE;
    for (uint32_t first = threadIdx.x / WARP_SIZE; first < count; first += blockDim.x) {
        int stop = *(const volatile int *)block->stop;
        uint32_t i = first + lane * warp_count, vertex = 0, degree = 0;
        uint64_t begin = 0;
        VertexState vertex_state = {};
        if (i < count) {
            vertex = vertices[i];
            begin = edges.offsets[vertex];
            degree = (uint32_t)(edges.offsets[vertex + 1] - begin);
            vertex_state = start_function(state, vertex);
        }
        if (__any_sync(FULL_WARP_MASK, stop))
            return;

        double sum = 0;
        for (uint32_t k = 0; degree <= MAX_DEGREE_PER_THREAD && k < degree; k++)
            sum += edge_function(state, vertex_state, edges.neighbors[begin + k], begin + k);

        for (unsigned hub_mask = __ballot_sync(FULL_WARP_MASK, degree > MAX_DEGREE_PER_THREAD); hub_mask != 0;
             hub_mask &= hub_mask - 1) {
            unsigned hub_lane = __ffs(hub_mask) - 1;
            VertexState hub_state = {__shfl_sync(FULL_WARP_MASK, vertex_state.encoded_distance, hub_lane),
                                     __shfl_sync(FULL_WARP_MASK, vertex_state.path_count, hub_lane)};
            uint64_t hub_begin = __shfl_sync(FULL_WARP_MASK, begin, hub_lane);
            uint32_t hub_degree = __shfl_sync(FULL_WARP_MASK, degree, hub_lane);
            double partial_sum = 0;
#pragma unroll 4
            for (uint32_t k = lane; k < hub_degree; k += WARP_SIZE)
                partial_sum += edge_function(state, hub_state, edges.neighbors[hub_begin + k], hub_begin + k);
            partial_sum = __shfl_sync(FULL_WARP_MASK, warp_reduce_sum(partial_sum), 0);
            if (lane == hub_lane)
                sum = partial_sum;
        }
        if (i < count)
            finish_function(state, vertex, vertex_state, sum);
    }
}

struct BlockKernelControl {
    uint64_t next_item;
    int stop;
};

/* Each block takes items from a shared counter until all `count` are taken or control->stop is set. */
template <auto item_function, typename Args>
__global__ __launch_bounds__(MAX_THREADS_PER_BLOCK) void thread_block_kernel(size_t count, Args args,
                                                                             BlockKernelControl *control) {
    __shared__ BlockSharedState shared;
    __shared__ uint64_t current_item;
    ThreadBlock block = {blockIdx.x, &shared, nullptr, 0, &control->stop};
    for (;;) {
        if (threadIdx.x == 0)
            current_item = *(const volatile int *)block.stop ? count : atomic_add(&control->next_item, 1);
        __syncthreads();
        uint64_t i = current_item;
        __syncthreads();
        if (i >= count)
            return;
        item_function(&args, i, &block);
    }
}

/* Runs the kernel and waits for it. One item can take seconds, so cancellation sets its stop flag. */
template <auto item_function, typename Args>
void launch_thread_block_kernel(Job *job, size_t count, BlockGrid grid, const Args *args) {
    if (count == 0 || !poll_job(job))
        return;
    auto control = (BlockKernelControl *)job->gpu->scratch;
    cuda_clear(job, control, sizeof *control);
    if (is_job_ok(job))
        launch_kernel(job, thread_block_kernel<item_function, Args>, (unsigned)min_size(count, grid.count),
                      grid.threads_per_block, 0, count, *args, control);
    cuda_wait_with_polling(job, &control->stop);
}

#define BLOCK_ADVANCE(name, State, start_function, edge_function, finish_function)                           \
    BLOCK_INLINE void name(ThreadBlock *block, State *state, Adjacency edges, const uint32_t *vertices,      \
                           uint32_t count) {                                                                 \
        advance_block<start_function, edge_function, finish_function>(block, state, edges, vertices, count); \
    }

#define BLOCK_KERNEL(name, Args, item_function)                                           \
    EXTERN_C void cuda_##name(Job *job, size_t count, BlockGrid grid, const Args *args) { \
        launch_thread_block_kernel<item_function>(job, count, grid, args);                \
    }

#endif
