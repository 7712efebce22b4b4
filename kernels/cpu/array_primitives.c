/*
 * The array primitives on the thread pool. Each makes two passes over fixed ranges of its input: the first
 * counts each task's output, a prefix sum turns the counts into offsets, and the second writes the output.
 * So no result depends on the number of threads or their timing.
 */
#include <string.h>

#include "cpu/device.h"
#include "cpu/thread_pool.h"
#include "runtime/portable.h"

constexpr int MAX_DIGIT_BITS = 11;
constexpr size_t MAX_RADIX = (size_t)1 << MAX_DIGIT_BITS;
/* Items per task, in passes that keep a histogram of digits and in all others. */
constexpr size_t RADIX_GRAIN_SIZE = (size_t)1 << 18;
constexpr size_t SCAN_GRAIN_SIZE = (size_t)1 << 16;

static size_t count_tasks(size_t count, size_t grain_size) {
    return (count + grain_size - 1) / grain_size;
}

/*
 * Sets *offsets to a new host array with the output offset of each task over `count` items, and then the
 * total. `count_task` gets `data`, and stores its count in (*offsets)[task].
 */
static void compute_task_offsets(Job *job, size_t count, Task count_task, void *data, uint64_t **offsets) {
    size_t offset_count = count_tasks(count, SCAN_GRAIN_SIZE) + 1;
    *offsets = allocate_on_host(job, offset_count * sizeof **offsets);
    run_parallel_loop(job, count, SCAN_GRAIN_SIZE, count_task, data);
    cpu_compute_prefix_sum(job, *offsets, offset_count);
}

/* Returns the total in the task `offsets` for `count` items, or 0 if `job` has failed. */
static size_t get_output_count(const Job *job, const uint64_t *offsets, size_t count) {
    return is_job_ok(job) ? offsets[count_tasks(count, SCAN_GRAIN_SIZE)] : 0;
}

typedef struct {
    uint64_t *values;
    uint64_t *task_offsets; /* NULL if there is only one task */
} PrefixSum;

static void sum_range(void *data, size_t begin, size_t end, int worker_index) {
    const PrefixSum *scan = data;
    uint64_t sum = 0;
    for (size_t i = begin; i < end; i++)
        sum += scan->values[i];
    scan->task_offsets[begin / SCAN_GRAIN_SIZE] = sum;
}

static void scan_range(void *data, size_t begin, size_t end, int worker_index) {
    const PrefixSum scan = *(const PrefixSum *)data;
    uint64_t sum = begin > 0 ? scan.task_offsets[begin / SCAN_GRAIN_SIZE] : 0;
    for (size_t i = begin; i < end; i++) {
        uint64_t value = scan.values[i];
        scan.values[i] = sum;
        sum += value;
    }
}

void cpu_compute_prefix_sum(Job *job, uint64_t *values, size_t count) {
    PrefixSum scan = {values, nullptr};
    if (count > SCAN_GRAIN_SIZE)
        compute_task_offsets(job, count, sum_range, &scan, &scan.task_offsets);
    run_parallel_loop(job, count, SCAN_GRAIN_SIZE, scan_range, &scan);
    free_array(job, scan.task_offsets);
}

typedef struct {
    const SortBuffers *buffers;
    int shift;
    size_t radix;
    size_t task_count;
    uint64_t *offsets; /* by digit and then task: first the key count, then the output offset */
} SortPass;

static void count_digits(void *data, size_t begin, size_t end, int worker_index) {
    const SortPass pass = *(const SortPass *)data;
    const uint64_t *keys = pass.buffers->keys[0];
    uint64_t counts[MAX_RADIX];
    memset(counts, 0, pass.radix * sizeof *counts);
    for (size_t i = begin; i < end; i++)
        counts[keys[i] >> pass.shift & (pass.radix - 1)]++;
    for (size_t digit = 0; digit < pass.radix; digit++)
        pass.offsets[digit * pass.task_count + begin / RADIX_GRAIN_SIZE] = counts[digit];
}

static void scatter_by_digit(void *data, size_t begin, size_t end, int worker_index) {
    const SortPass pass = *(const SortPass *)data;
    const SortBuffers buffers = *pass.buffers;
    uint64_t offsets[MAX_RADIX] = {};
    for (size_t digit = 0; digit < pass.radix; digit++)
        offsets[digit] = pass.offsets[digit * pass.task_count + begin / RADIX_GRAIN_SIZE];
    for (size_t i = begin; i < end; i++) {
        uint64_t key = buffers.keys[0][i];
        size_t offset = offsets[key >> pass.shift & (pass.radix - 1)]++;
        buffers.keys[1][offset] = key;
        __builtin_prefetch(buffers.keys[1] + offset + 8, 1);
        if (buffers.values[0] != nullptr) {
            buffers.values[1][offset] = buffers.values[0][i];
            __builtin_prefetch(buffers.values[1] + offset + 8, 1);
        }
    }
}

/* A stable least-significant-digit radix sort by the key bits [begin_bit, end_bit). */
void cpu_sort(Job *job, SortBuffers *buffers, int begin_bit, int end_bit) {
    int pass_count = (end_bit - begin_bit + MAX_DIGIT_BITS - 1) / MAX_DIGIT_BITS;
    int digit_bits = (end_bit - begin_bit + pass_count - 1) / pass_count;
    size_t task_count = count_tasks(buffers->count, RADIX_GRAIN_SIZE);
    uint64_t *offsets = allocate_on_host(job, (task_count << digit_bits) * sizeof *offsets);

    for (int shift = begin_bit; shift < end_bit && is_job_ok(job); shift += digit_bits) {
        int bit_count = end_bit - shift < digit_bits ? end_bit - shift : digit_bits;
        SortPass pass = {buffers, shift, (size_t)1 << bit_count, task_count, offsets};
        run_parallel_loop(job, buffers->count, RADIX_GRAIN_SIZE, count_digits, &pass);
        cpu_compute_prefix_sum(job, offsets, pass.radix * task_count);
        run_parallel_loop(job, buffers->count, RADIX_GRAIN_SIZE, scatter_by_digit, &pass);
        *buffers = (SortBuffers){
            {buffers->keys[1], buffers->keys[0]}, {buffers->values[1], buffers->values[0]}, buffers->count};
    }
    free_array(job, offsets);
}

typedef struct {
    KeyValueArrays input;
    KeyValueArrays output;
    ReductionOperator reduction;
    uint64_t *task_offsets;
    uint64_t *carries; /* by task: the reduction of its values that belong to an earlier task's segment */
} SegmentedReduce;

static uint64_t apply_reduction(ReductionOperator reduction, uint64_t a, uint64_t b) {
    return reduction == REDUCTION_SUM ? a + b : min_size(a, b);
}

static bool is_segment_head(const uint64_t *keys, size_t i) {
    return i == 0 || keys[i] != keys[i - 1];
}

static void count_segment_heads(void *data, size_t begin, size_t end, int worker_index) {
    const SegmentedReduce *reduce = data;
    size_t count = 0;
    for (size_t i = begin; i < end; i++)
        count += is_segment_head(reduce->input.keys, i);
    reduce->task_offsets[begin / SCAN_GRAIN_SIZE] = count;
}

/* Writes the segments that begin in [begin, end), reduced up to `end`, and the task's carry. */
static void reduce_range(void *data, size_t begin, size_t end, int worker_index) {
    const SegmentedReduce reduce = *(const SegmentedReduce *)data;
    const uint64_t *values = reduce.input.values;
    size_t offset = reduce.task_offsets[begin / SCAN_GRAIN_SIZE];
    uint64_t carry = reduce.reduction == REDUCTION_SUM ? 0 : UINT64_MAX, *accumulator = &carry;
    for (size_t i = begin; i < end; i++) {
        if (is_segment_head(reduce.input.keys, i)) {
            if (values != nullptr) {
                accumulator = &reduce.output.values[offset];
                *accumulator = values[i];
            }
            reduce.output.keys[offset++] = reduce.input.keys[i];
        } else if (values != nullptr) {
            *accumulator = apply_reduction(reduce.reduction, *accumulator, values[i]);
        }
    }
    reduce.carries[begin / SCAN_GRAIN_SIZE] = carry;
}

void cpu_reduce_segments(Job *job, KeyValueArrays input, KeyValueArrays output, ReductionOperator reduction) {
    size_t task_count = count_tasks(input.count, SCAN_GRAIN_SIZE);
    SegmentedReduce reduce = {input, output, reduction,
                              .carries = allocate_on_host(job, task_count * sizeof(uint64_t))};
    compute_task_offsets(job, input.count, count_segment_heads, &reduce, &reduce.task_offsets);
    run_parallel_loop(job, input.count, SCAN_GRAIN_SIZE, reduce_range, &reduce);
    for (size_t task = 1; task < task_count && output.values != nullptr && is_job_ok(job); task++) {
        uint64_t *value = &output.values[reduce.task_offsets[task] - 1];
        *value = apply_reduction(reduction, *value, reduce.carries[task]);
    }
    free_array(job, reduce.task_offsets);
    free_array(job, reduce.carries);
}

typedef struct {
    const bool *flags;
    uint32_t *indexes;
    uint64_t *task_offsets;
} FlagSelection;

static void count_flags(void *data, size_t begin, size_t end, int worker_index) {
    const FlagSelection *selection = data;
    size_t count = 0;
    for (size_t i = begin; i < end; i++)
        count += selection->flags[i];
    selection->task_offsets[begin / SCAN_GRAIN_SIZE] = count;
}

static void write_flagged_indexes(void *data, size_t begin, size_t end, int worker_index) {
    const FlagSelection selection = *(const FlagSelection *)data;
    size_t offset = selection.task_offsets[begin / SCAN_GRAIN_SIZE];
    for (size_t i = begin; i < end; i++)
        if (selection.flags[i])
            selection.indexes[offset++] = (uint32_t)i;
}

size_t cpu_select_flagged(Job *job, const bool *flags, size_t count, uint32_t *indexes) {
    FlagSelection selection = {flags, indexes, nullptr};
    compute_task_offsets(job, count, count_flags, &selection, &selection.task_offsets);
    run_parallel_loop(job, count, SCAN_GRAIN_SIZE, write_flagged_indexes, &selection);
    size_t selected_count = get_output_count(job, selection.task_offsets, count);
    free_array(job, selection.task_offsets);
    return selected_count;
}

typedef struct {
    KeyValueArrays input;
    KeyValueArrays candidates;
    uint64_t max_key; /* of a candidate */
    uint64_t *task_offsets;
    uint64_t histogram[MAX_RADIX]; /* of the keys' most significant digit */
} TopKSelection;

constexpr int TOP_DIGIT_SHIFT = 64 - MAX_DIGIT_BITS;

static void count_top_digits(void *data, size_t begin, size_t end, int worker_index) {
    TopKSelection *selection = data;
    const uint64_t *keys = selection->input.keys;
    uint64_t counts[MAX_RADIX] = {};
    for (size_t i = begin; i < end; i++)
        counts[keys[i] >> TOP_DIGIT_SHIFT]++;
    for (size_t digit = 0; digit < MAX_RADIX; digit++)
        if (counts[digit] > 0)
            atomic_add(&selection->histogram[digit], counts[digit]);
}

static void count_candidates(void *data, size_t begin, size_t end, int worker_index) {
    const TopKSelection *selection = data;
    size_t count = 0;
    for (size_t i = begin; i < end; i++)
        count += selection->input.keys[i] <= selection->max_key;
    selection->task_offsets[begin / SCAN_GRAIN_SIZE] = count;
}

static void write_candidates(void *data, size_t begin, size_t end, int worker_index) {
    const TopKSelection *selection = data;
    const KeyValueArrays input = selection->input, candidates = selection->candidates;
    size_t offset = selection->task_offsets[begin / SCAN_GRAIN_SIZE];
    for (size_t i = begin; i < end; i++) {
        if (input.keys[i] > selection->max_key)
            continue;
        if (input.values != nullptr)
            candidates.values[offset] = input.values[i];
        candidates.keys[offset++] = input.keys[i];
    }
}

/*
 * One round of radix select finds the most significant digit of the k-th smallest key, and only the keys up
 * to that digit are sorted. For uniform keys those are about k + count / MAX_RADIX, and at worst all.
 */
void cpu_select_top_k(Job *job, KeyValueArrays *pairs, size_t k) {
    TopKSelection selection = {.input = *pairs};
    run_parallel_loop(job, pairs->count, RADIX_GRAIN_SIZE, count_top_digits, &selection);
    size_t candidate_count = 0;
    for (uint64_t digit = 0; digit < MAX_RADIX && candidate_count < k; digit++) {
        candidate_count += selection.histogram[digit];
        selection.max_key = digit << TOP_DIGIT_SHIFT | UINT64_MAX >> MAX_DIGIT_BITS;
    }

    if (candidate_count < pairs->count) {
        size_t bytes = candidate_count * sizeof(uint64_t);
        selection.candidates = (KeyValueArrays){
            allocate_on_device(job, bytes),
            pairs->values != nullptr ? allocate_on_device(job, bytes) : nullptr, candidate_count};
        compute_task_offsets(job, pairs->count, count_candidates, &selection, &selection.task_offsets);
        run_parallel_loop(job, pairs->count, SCAN_GRAIN_SIZE, write_candidates, &selection);
        free_array(job, selection.task_offsets);
        free_array(job, pairs->keys);
        free_array(job, pairs->values);
        *pairs = selection.candidates;
    }
    sort_on_device(job, &pairs->keys, &pairs->values, pairs->count, UINT64_MAX);
}
