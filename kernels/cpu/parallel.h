/* The macros of primitives/parallel.h as loops on the thread pool. */
#ifndef GRAPHRANK_CPU_PARALLEL_H
#define GRAPHRANK_CPU_PARALLEL_H

#include "cpu/thread_pool.h"
#include "primitives/scatter_reduce.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types */

typedef struct {
    const void *args;
    void *results; /* an array with an element per worker, or a counter */
    size_t bin_count;
} KernelLoop;

/* Defines a Task. It copies `args`, so that the compiler knows that an item's stores do not alias them. */
#define KERNEL_TASK(name, Args, body)                                          \
    static void name(void *data, size_t begin, size_t end, int worker_index) { \
        const KernelLoop *loop = data;                                         \
        const Args args = *(const Args *)loop->args;                           \
        body                                                                   \
    }

#define PARALLEL_FOR(name, Args, item_function)                                                      \
    EXTERN_C void cuda_##name(Job *job, size_t count, const Args *args);                             \
    KERNEL_TASK(name##_task, Args, {                                                                 \
        for (size_t i = begin; i < end; i++)                                                         \
            item_function(&args, i);                                                                 \
    })                                                                                               \
    static void cpu_##name(Job *job, size_t count, const Args *args) {                               \
        run_parallel_loop(job, count, DEFAULT_GRAIN_SIZE, name##_task, &(KernelLoop){.args = args}); \
    }                                                                                                \
    static void name(Job *job, size_t count, Args args) {                                            \
        DISPATCH(job, cpu_##name, cuda_##name, count, &args);                                        \
    }

#define PARALLEL_REDUCE(name, Args, Totals, item_function, merge_function)               \
    EXTERN_C void cuda_##name(Job *job, size_t count, const Args *args, Totals *totals); \
    KERNEL_TASK(name##_task, Args, {                                                     \
        Totals totals = {};                                                              \
        for (size_t i = begin; i < end; i++)                                             \
            item_function(&args, i, &totals);                                            \
        merge_function((Totals *)loop->results + worker_index, &totals);                 \
    })                                                                                   \
    static void cpu_##name(Job *job, size_t count, const Args *args, Totals *totals) {   \
        int worker_count = choose_worker_count(job, count, DEFAULT_GRAIN_SIZE);          \
        Totals worker_totals[MAX_THREADS];                                               \
        for (int worker_index = 0; worker_index < worker_count; worker_index++)          \
            worker_totals[worker_index] = *totals;                                       \
        run_on_workers(job, count, DEFAULT_GRAIN_SIZE, worker_count, name##_task,        \
                       &(KernelLoop){.args = args, .results = worker_totals});           \
        for (int worker_index = 0; worker_index < worker_count; worker_index++)          \
            merge_function(totals, &worker_totals[worker_index]);                        \
    }                                                                                    \
    static Totals name(Job *job, size_t count, Args args) {                              \
        Totals totals = {};                                                              \
        DISPATCH(job, cpu_##name, cuda_##name, count, &args, &totals);                   \
        return totals;                                                                   \
    }

/* A task reserves all its output indexes with one atomic addition, to limit contention on the counter. */
#define PARALLEL_SELECT(name, Args, predicate, output_function)                          \
    EXTERN_C size_t cuda_##name(Job *job, size_t count, const Args *args);               \
    KERNEL_TASK(name##_task, Args, {                                                     \
        uint16_t selected_offsets[DEFAULT_GRAIN_SIZE];                                   \
        size_t selected_count = 0;                                                       \
        for (size_t i = begin; i < end; i++) {                                           \
            selected_offsets[selected_count] = (uint16_t)(i - begin);                    \
            selected_count += predicate(&args, i);                                       \
        }                                                                                \
        size_t first_output_index = atomic_add(loop->results, selected_count);           \
        for (size_t k = 0; k < selected_count; k++)                                      \
            output_function(&args, begin + selected_offsets[k], first_output_index + k); \
    })                                                                                   \
    static size_t cpu_##name(Job *job, size_t count, const Args *args) {                 \
        size_t selected_count = 0;                                                       \
        run_parallel_loop(job, count, DEFAULT_GRAIN_SIZE, name##_task,                   \
                          &(KernelLoop){.args = args, .results = &selected_count});      \
        return selected_count;                                                           \
    }                                                                                    \
    static size_t name(Job *job, size_t count, Args args) {                              \
        return DISPATCH(job, cpu_##name, cuda_##name, count, &args);                     \
    }

constexpr int BIN_CACHE_SIZE = 512;
constexpr int SHARED_BINS_SLOWDOWN = 3; /* time per item with shared bins, relative to private bins */

typedef struct {
    void *first_worker_bins;
    void *other_worker_bins;
    int worker_count;
} PrivateBins;

/*
 * Each worker has private bins, since atomics are slow under contention and on cache misses. worker_count is
 * limited so that the bins never outnumber half the items. If that leaves too few workers, all of them share
 * one array of bins, and each accumulates terms in a direct-mapped cache while their bins are prefetched.
 */
#define SCATTER_REDUCE(name, Args, Bin, item_function, combine, combine_atomically)                          \
    EXTERN_C void cuda_##name(Job *job, size_t count, size_t bin_count, const Args *args, Bin *bins);        \
    KERNEL_TASK(name##_task, Args, {                                                                         \
        const PrivateBins *private_bins = loop->results;                                                     \
        Bin *worker_bins = worker_index == 0 ? private_bins->first_worker_bins                               \
                                             : (Bin *)private_bins->other_worker_bins +                      \
                                                   (worker_index - 1) * loop->bin_count;                     \
        for (size_t i = begin; i < end; i++) {                                                               \
            Bin term;                                                                                        \
            uint32_t bin = item_function(&args, i, &term);                                                   \
            worker_bins[bin] = combine(worker_bins[bin], term);                                              \
        }                                                                                                    \
    })                                                                                                       \
    static void name##_merge_task(void *data, size_t begin, size_t end, int worker_index) {                  \
        const KernelLoop *loop = data;                                                                       \
        const PrivateBins *private_bins = loop->results;                                                     \
        Bin *bins = private_bins->first_worker_bins, *other_bins = private_bins->other_worker_bins;          \
        for (int k = 1; k < private_bins->worker_count; k++, other_bins += loop->bin_count)                  \
            for (size_t bin = begin; bin < end; bin++)                                                       \
                bins[bin] = combine(bins[bin], other_bins[bin]);                                             \
    }                                                                                                        \
    KERNEL_TASK(name##_shared_task, Args, {                                                                  \
        Bin *bins = loop->results;                                                                           \
        Bin cached_terms[BIN_CACHE_SIZE] = {};                                                               \
        uint32_t cached_bins[BIN_CACHE_SIZE] = {};                                                           \
        for (size_t i = begin; i < end; i++) {                                                               \
            Bin term;                                                                                        \
            uint32_t bin = item_function(&args, i, &term);                                                   \
            size_t k = bin % BIN_CACHE_SIZE;                                                                 \
            if (cached_bins[k] != bin) {                                                                     \
                __builtin_prefetch(&bins[bin], 1);                                                           \
                if (cached_terms[k] != 0)                                                                    \
                    combine_atomically(&bins[cached_bins[k]], cached_terms[k]);                              \
                cached_bins[k] = bin;                                                                        \
                cached_terms[k] = 0;                                                                         \
            }                                                                                                \
            cached_terms[k] = combine(cached_terms[k], term);                                                \
        }                                                                                                    \
        for (size_t k = 0; k < BIN_CACHE_SIZE; k++)                                                          \
            if (cached_terms[k] != 0)                                                                        \
                combine_atomically(&bins[cached_bins[k]], cached_terms[k]);                                  \
    })                                                                                                       \
    static void cpu_##name(Job *job, size_t count, size_t bin_count, const Args *args, Bin *bins) {          \
        size_t padded_bin_count = bin_count + 16; /* avoids false sharing */                                 \
        int worker_count = choose_worker_count(                                                              \
            job, count,                                                                                      \
            2 * padded_bin_count > DEFAULT_GRAIN_SIZE ? 2 * padded_bin_count : DEFAULT_GRAIN_SIZE);          \
        if (worker_count * SHARED_BINS_SLOWDOWN < choose_worker_count(job, count, DEFAULT_GRAIN_SIZE)) {     \
            run_parallel_loop(job, count, DEFAULT_GRAIN_SIZE, name##_shared_task,                            \
                              &(KernelLoop){.args = args, .results = bins});                                 \
            return;                                                                                          \
        }                                                                                                    \
        PrivateBins private_bins = {                                                                         \
            bins, allocate_on_host(job, (worker_count - 1) * padded_bin_count * sizeof(Bin)), worker_count}; \
        KernelLoop loop = {args, &private_bins, padded_bin_count};                                           \
        run_on_workers(job, count, DEFAULT_GRAIN_SIZE, worker_count, name##_task, &loop);                    \
        run_parallel_loop(job, worker_count > 1 ? bin_count : 0, DEFAULT_GRAIN_SIZE, name##_merge_task,      \
                          &loop);                                                                            \
        free_array(job, private_bins.other_worker_bins);                                                     \
    }                                                                                                        \
    static Bin *name(Job *job, size_t count, size_t bin_count, Args args) {                                  \
        Bin *bins = allocate_on_device(job, bin_count * sizeof(Bin));                                        \
        DISPATCH(job, cpu_##name, cuda_##name, count, bin_count, &args, bins);                               \
        return bins;                                                                                         \
    }

/* NOLINTEND(bugprone-macro-parentheses) */

#endif
