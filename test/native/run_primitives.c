/*
 * Runs each array primitive on the input, and writes each result's length and elements as 64-bit words.
 * The input is COUNT keys and then COUNT values. Exits with 1 if the job fails or leaks memory, or if a
 * primitive does not skip a failed job.
 *
 *     run_primitives cpu|gpu COUNT K < input > output
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "primitives/array_primitives.h"
#include "runtime/job.h"

static bool continue_job(ExecutionContext *execution) {
    return true;
}

static void write_words(const uint64_t *words, uint64_t count) {
    if (words == nullptr || fwrite(&count, sizeof count, 1, stdout) != 1 ||
        fwrite(words, sizeof *words, count, stdout) != count)
        exit(1);
}

/* Writes the keys of `pairs`, and then its values if it has any. */
static void write_pairs(Job *job, KeyValueArrays pairs) {
    write_words(move_to_host(job, pairs.keys, pairs.count * sizeof(uint64_t)), pairs.count);
    if (pairs.values != nullptr)
        write_words(move_to_host(job, pairs.values, pairs.count * sizeof(uint64_t)), pairs.count);
}

/* Returns a copy in device memory of the `count` pairs in `input`, with values if `with_values`. */
static KeyValueArrays upload_pairs(Job *job, const uint64_t *input, size_t count, bool with_values) {
    size_t bytes = count * sizeof *input;
    return (KeyValueArrays){upload_array(job, input, bytes),
                            with_values ? upload_array(job, input + count, bytes) : nullptr, count};
}

/* Writes the indexes of the odd numbers among the `count` `keys`. */
static void write_odd_indexes(Job *job, const uint64_t *keys, size_t count) {
    bool *flags = allocate_on_host(job, count);
    for (size_t i = 0; i < count && is_job_ok(job); i++)
        flags[i] = keys[i] % 2 == 1;
    uint32_t *indexes = allocate_on_device(job, count * sizeof *indexes);
    count = select_flagged(job, upload_array(job, flags, count), count, indexes);
    indexes = move_to_host(job, indexes, count * sizeof *indexes);
    uint64_t *words = allocate_on_host(job, count * sizeof *words);
    for (size_t i = 0; i < count && is_job_ok(job); i++)
        words[i] = indexes[i];
    write_words(words, count);
}

int main(int argument_count, char **arguments) {
    size_t count = strtoull(arguments[2], nullptr, 10), k = strtoull(arguments[3], nullptr, 10);
    uint64_t server_bytes = 0;
    int idle_context_count = 0;
    Progress progress = {};
    ExecutionContext execution = {.threads = 3,
                                  .server_bytes = &server_bytes,
                                  .host_limit = UINT64_MAX,
                                  .device_limit = UINT64_MAX,
                                  .server_idle_contexts = &idle_context_count,
                                  .report = continue_job,
                                  .owner = pthread_self(),
                                  .progress = &progress};
    Job job;
    start_job(&job, &execution, strcmp(arguments[1], "gpu") == 0 ? DEVICE_GPU : DEVICE_CPU);
    if (job.device == DEVICE_GPU)
        open_job_gpu(&job);
    uint64_t *input = allocate_on_host(&job, 2 * count * sizeof *input);
    if (input == nullptr || fread(input, sizeof *input, 2 * count, stdin) != 2 * count)
        return 1;

    KeyValueArrays pairs = upload_pairs(&job, input, count, false);
    compute_prefix_sum(&job, pairs.keys, count);
    write_pairs(&job, pairs);
    write_odd_indexes(&job, input, count);
    for (int with_values = 0; with_values < 2; with_values++) {
        for (int i = 0; i < 2; i++) {
            pairs = upload_pairs(&job, input, count, with_values);
            reduce_segments(&job, &pairs, i == 0 ? REDUCTION_MINIMUM : REDUCTION_SUM);
            write_pairs(&job, pairs);
        }
        pairs = upload_pairs(&job, input, count, with_values);
        select_top_k(&job, &pairs, k);
        write_pairs(&job, pairs);
        pairs = upload_pairs(&job, input, count, with_values);
        sort_on_device(&job, &pairs.keys, &pairs.values, count, UINT64_MAX);
        write_pairs(&job, pairs);
    }
    bool is_ok = is_job_ok(&job);

    /* After a failure, the arrays are NULL and must not be accessed. */
    fail_job(&job, STATUS_CANCELLED, nullptr);
    pairs = upload_pairs(&job, input, count, true);
    compute_prefix_sum(&job, pairs.keys, count);
    reduce_segments(&job, &pairs, REDUCTION_SUM);
    select_top_k(&job, &pairs, k);
    is_ok &= select_flagged(&job, nullptr, count, nullptr) == 0;

    end_job(&job);
    shut_down_gpu();
    return !is_ok || server_bytes != 0 || execution.device_bytes != 0;
}
