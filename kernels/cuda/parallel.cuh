/* The macros of primitives/parallel.h as CUDA kernels with grid-stride loops. */
#ifndef GRAPHRANK_CUDA_PARALLEL_CUH
#define GRAPHRANK_CUDA_PARALLEL_CUH

#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cub/block/block_reduce.cuh>

#include "cuda/gpu.cuh"
#include "primitives/scatter_reduce.h"

constexpr int PARALLEL_BLOCK_THREADS = 512;
constexpr int PARALLEL_BLOCKS_PER_PROCESSOR = 4;

inline unsigned choose_parallel_block_count(const Job *job, size_t count) {
    return choose_block_count(job, count, PARALLEL_BLOCK_THREADS, PARALLEL_BLOCKS_PER_PROCESSOR);
}

template <auto item_function, typename Args> __global__ void parallel_for_kernel(size_t count, Args args) {
    for (size_t i = get_grid_thread_index(); i < count; i += get_grid_thread_count())
        item_function(&args, i);
}

template <auto item_function, typename Args>
void launch_parallel_for(Job *job, size_t count, const Args *args) {
    if (count > 0 && poll_job(job))
        launch_kernel(job, parallel_for_kernel<item_function, Args>, choose_parallel_block_count(job, count),
                      PARALLEL_BLOCK_THREADS, 0, count, *args);
}

/* Writes each block's totals to block_totals[blockIdx.x]. */
template <auto item_function, auto merge_function, typename Args, typename Totals>
__global__ __launch_bounds__(PARALLEL_BLOCK_THREADS) void parallel_reduce_kernel(size_t count, Args args,
                                                                                 Totals *block_totals) {
    using Reduce = cub::BlockReduce<Totals, PARALLEL_BLOCK_THREADS>;
    __shared__ typename Reduce::TempStorage storage;
    Totals totals = {};
    for (size_t i = get_grid_thread_index(); i < count; i += get_grid_thread_count())
        item_function(&args, i, &totals);
    totals = Reduce(storage).Reduce(totals, [](Totals sum, const Totals &other) {
        merge_function(&sum, &other);
        return sum;
    });
    if (threadIdx.x == 0)
        block_totals[blockIdx.x] = totals;
}

/* Reduces `count` items on the GPU, and merges the blocks' totals into *totals on the host. */
template <auto item_function, auto merge_function, typename Args, typename Totals>
void launch_parallel_reduce(Job *job, size_t count, const Args *args, Totals *totals) {
    if (count == 0 || !poll_job(job))
        return;
    Gpu *gpu = job->gpu;
    unsigned block_count =
        min(choose_parallel_block_count(job, count), (unsigned)(SCRATCH_BYTES / sizeof(Totals)));
    launch_kernel(job, parallel_reduce_kernel<item_function, merge_function, Args, Totals>, block_count,
                  PARALLEL_BLOCK_THREADS, 0, count, *args, (Totals *)gpu->scratch);
    copy_memory(job, gpu->host_scratch, gpu->scratch, block_count * sizeof(Totals));
    for (unsigned block = 0; block < block_count && is_job_ok(job); block++)
        merge_function(totals, (const Totals *)gpu->host_scratch + block);
}

/* A warp reserves all its output indexes with one atomic addition to *output_count. */
template <auto predicate, auto output_function, typename Args>
__global__ void parallel_select_kernel(size_t count, Args args, uint64_t *output_count) {
    unsigned lane = threadIdx.x % WARP_SIZE;
    for (size_t i = get_grid_thread_index(); i - lane < count; i += get_grid_thread_count()) {
        bool is_selected = i < count && predicate(&args, i);
        unsigned selected_mask = __ballot_sync(FULL_WARP_MASK, is_selected);
        if (selected_mask == 0)
            continue;
        uint64_t first_output_index =
            __shfl_sync(FULL_WARP_MASK, lane == 0 ? atomic_add(output_count, __popc(selected_mask)) : 0, 0);
        if (is_selected)
            output_function(&args, i, first_output_index + __popc(selected_mask & ((1U << lane) - 1)));
    }
}

/* Runs the selection and returns the count of selected items. */
template <auto predicate, auto output_function, typename Args>
size_t launch_parallel_select(Job *job, size_t count, const Args *args) {
    if (count == 0 || !poll_job(job))
        return 0;
    uint64_t selected_count = 0, *output_count = (uint64_t *)job->gpu->scratch;
    cuda_clear(job, output_count, sizeof selected_count);
    if (is_job_ok(job))
        launch_kernel(job, parallel_select_kernel<predicate, output_function, Args>,
                      choose_parallel_block_count(job, count), PARALLEL_BLOCK_THREADS, 0, count, *args,
                      output_count);
    copy_memory(job, &selected_count, output_count, sizeof selected_count);
    return selected_count;
}

/* Atomics on one bin are serialized, so the lanes of a warp with the same bin combine their terms first. */
template <auto item_function, auto combine, auto combine_atomically, typename Args, typename Bin>
__global__ void scatter_reduce_kernel(size_t count, Args args, Bin *bins) {
    namespace groups = cooperative_groups;
    struct Boxed { /* cooperative groups cannot shuffle a bare int128_t */
        Bin term;
    };
    for (size_t i = get_grid_thread_index(); i < count; i += get_grid_thread_count()) {
        Boxed boxed;
        uint32_t bin = item_function(&args, i, &boxed.term);
        auto peers = groups::labeled_partition(groups::coalesced_threads(), bin);
        if (peers.size() > 1)
            boxed =
                groups::reduce(peers, boxed, [](Boxed a, Boxed b) { return Boxed{combine(a.term, b.term)}; });
        if (peers.thread_rank() == 0)
            combine_atomically(&bins[bin], boxed.term);
    }
}

template <auto item_function, auto combine, auto combine_atomically, typename Args, typename Bin>
void launch_scatter_reduce(Job *job, size_t count, const Args *args, Bin *bins) {
    if (count > 0 && poll_job(job))
        launch_kernel(job, scatter_reduce_kernel<item_function, combine, combine_atomically, Args, Bin>,
                      choose_parallel_block_count(job, count), PARALLEL_BLOCK_THREADS, 0, count, *args, bins);
}

#define PARALLEL_FOR(name, Args, item_function)                           \
    EXTERN_C void cuda_##name(Job *job, size_t count, const Args *args) { \
        launch_parallel_for<item_function>(job, count, args);             \
    }

#define PARALLEL_REDUCE(name, Args, Totals, item_function, merge_function)                \
    EXTERN_C void cuda_##name(Job *job, size_t count, const Args *args, Totals *totals) { \
        launch_parallel_reduce<item_function, merge_function>(job, count, args, totals);  \
    }

#define PARALLEL_SELECT(name, Args, predicate, output_function)                      \
    EXTERN_C size_t cuda_##name(Job *job, size_t count, const Args *args) {          \
        return launch_parallel_select<predicate, output_function>(job, count, args); \
    }

#define SCATTER_REDUCE(name, Args, Bin, item_function, combine, combine_atomically)                \
    EXTERN_C void cuda_##name(Job *job, size_t count, size_t, const Args *args, Bin *bins) {       \
        launch_scatter_reduce<item_function, combine, combine_atomically>(job, count, args, bins); \
    }

#endif
