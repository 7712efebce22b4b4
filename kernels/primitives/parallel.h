/*
 * Data-parallel primitives, written once for both devices.
 *
 * A *_kernels.h file defines the work for one item as HOST_DEVICE functions, and passes them to one of the
 * macros below. The one C file that includes it gets a function `name` that runs `count` items on the job's
 * device. nvcc compiles the same header into the CUDA kernels. Items run in any order.
 *
 * PARALLEL_FOR(name, Args, item_function)
 *     Defines void name(job, count, args).
 *         void item_function(const Args *, size_t i)
 *
 * PARALLEL_REDUCE(name, Args, Totals, item_function, merge_function)
 *     Defines Totals name(job, count, args). Totals start at zero.
 *         void item_function(const Args *, size_t i, Totals *) accumulates item i.
 *         void merge_function(Totals *, const Totals *) must be associative and commutative.
 *
 * PARALLEL_SELECT(name, Args, predicate, output_function)
 *     Defines size_t name(job, count, args), which returns the count of selected items.
 *         bool predicate(const Args *, size_t i) selects item i.
 *         void output_function(const Args *, size_t i, size_t output_index) then writes it.
 *     The output indexes are distinct and consecutive from 0, in no particular order.
 *
 * SCATTER_REDUCE(name, Args, Bin, item_function, combine, combine_atomically)
 *     Defines Bin *name(job, count, bin_count, args), which returns a new device array.
 *         uint32_t item_function(const Args *, size_t i, Bin *term) sets *term and returns its bin.
 *     scatter_reduce.h has the pairs of combine and combine_atomically.
 *
 * For long items that are parallel internally, see thread_block.h. For graph searches, see frontier.h.
 */
#ifndef GRAPHRANK_PRIMITIVES_PARALLEL_H
#define GRAPHRANK_PRIMITIVES_PARALLEL_H

#include "runtime/dispatch.h"
#include "runtime/portable.h"

/* The merge_function of a PARALLEL_REDUCE whose Totals is a count. */
HOST_DEVICE void add_counts(size_t *count, const size_t *other_count) {
    *count += *other_count;
}

#ifdef __CUDACC__
#include "cuda/parallel.cuh"
#else
#include "cpu/parallel.h"
#endif

#endif
