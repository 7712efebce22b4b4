/* The device-independent part of each array primitive: edge cases and output arrays. */
#include "primitives/array_primitives.h"
#include "primitives/array_primitives_kernels.h"

void compute_prefix_sum(Job *job, uint64_t *values, size_t count) {
    if (count > 0 && poll_job(job))
        get_job_operations(job)->compute_prefix_sum(job, values, count);
}

void reduce_segments(Job *job, KeyValueArrays *pairs, ReductionOperator reduction) {
    size_t segment_count = count_segments(job, pairs->count, *pairs);
    if (segment_count == pairs->count || !is_job_ok(job))
        return;
    size_t bytes = segment_count * sizeof(uint64_t);
    KeyValueArrays output = {allocate_on_device(job, bytes),
                             pairs->values != nullptr ? allocate_on_device(job, bytes) : nullptr,
                             segment_count};
    if (poll_job(job))
        get_job_operations(job)->reduce_segments(job, *pairs, output, reduction);
    free_array(job, pairs->keys);
    free_array(job, pairs->values);
    *pairs = output;
}

size_t select_flagged(Job *job, const bool *flags, size_t count, uint32_t *indexes) {
    if (count == 0 || !poll_job(job))
        return 0;
    size_t selected_count = get_job_operations(job)->select_flagged(job, flags, count, indexes);
    return is_job_ok(job) ? selected_count : 0;
}

void select_top_k(Job *job, KeyValueArrays *pairs, size_t k) {
    k = min_size(k, pairs->count);
    if (k > 0 && poll_job(job))
        get_job_operations(job)->select_top_k(job, pairs, k);
    pairs->count = k;
}
