/*
 * Prefix sum, segmented reduce, stable select and top-k on arrays in device memory. The GPU runs CUB's device
 * algorithms, and the CPU loops on the thread pool. Sorting is in runtime/arrays.h.
 * Each accepts an empty input, and accesses no array if the job has failed.
 */
#ifndef GRAPHRANK_PRIMITIVES_ARRAY_PRIMITIVES_H
#define GRAPHRANK_PRIMITIVES_ARRAY_PRIMITIVES_H

#include "runtime/arrays.h"

/*
 * Replaces each of the `count` `values` by the sum of those before it, modulo 2^64.
 * Deterministic: integer addition is associative.
 */
void compute_prefix_sum(Job *job, uint64_t *values, size_t count);

/*
 * Reduces each segment of `pairs`, a maximal run of equal keys, to one pair: its key and the `reduction` of
 * its values, if there are any. If that shortens `pairs`, replaces its arrays by new ones of the exact size.
 * Deterministic: segments keep their order, and each operator is associative.
 */
void reduce_segments(Job *job, KeyValueArrays *pairs, ReductionOperator reduction);

/*
 * Writes each i for which flags[i] is true to `indexes`, and returns how many there are, or 0 if `job` has
 * failed. `count` is at most 2^32. Deterministic, unlike PARALLEL_SELECT: the indexes are in ascending order.
 */
[[nodiscard]] size_t select_flagged(Job *job, const bool *flags, size_t count, uint32_t *indexes);

/*
 * Truncates `pairs` to at most `k` pairs, those with the smallest keys, in ascending order. May replace its
 * arrays. Deterministic: the result is a prefix of the stable sort, so ties go to the lower index.
 */
void select_top_k(Job *job, KeyValueArrays *pairs, size_t k);

#endif
