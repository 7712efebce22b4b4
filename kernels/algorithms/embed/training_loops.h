/*
 * The CPU's training loops, for SIMD vectors of VECTOR_FLOATS floats. One source file for each width defines
 * that macro and includes this file, because GCC generates very slow code for vectors wider than the
 * target's. All widths add in the same order, and give the same bits.
 */
#include "algorithms/embed/training.h"

/* The prefetch distance, in samples. */
constexpr int PREFETCH_SAMPLES = 8;
/* The number of SIMD vectors of a vertex that stay in registers while its targets are updated. */
constexpr int PANEL_VECTORS = VECTOR_FLOATS == 16 ? 8 : 4;
constexpr int CACHE_LINE_VECTORS = CACHE_LINE_FLOATS / VECTOR_FLOATS;
constexpr int DEFAULT_STRIDE = 128;
/* NOLINTNEXTLINE(bugprone-macro-parentheses): it declares i */
#define UNROLLED(i, n) _Pragma("GCC unroll 8") for (int i = 0; i < (n); i++)

/* Tasks that train on samples [begin, end) of a TrainingBatch, one for each instruction set. */
void train_with_baseline_isa(void *batch, size_t begin, size_t end, int worker_index);
void train_with_avx2(void *batch, size_t begin, size_t end, int worker_index);
void train_with_avx512(void *batch, size_t begin, size_t end, int worker_index);

typedef float SimdVector __attribute__((vector_size(4 * VECTOR_FLOATS)));
typedef SimdVector UnalignedVector __attribute__((aligned(4), may_alias));
typedef float Float4 __attribute__((vector_size(16)));

/*
 * The targets of a few consecutive samples. One loop computes their gradients, even for different vertices.
 */
typedef struct {
    float *targets[MAX_GROUP_TARGETS];
    float dots[MAX_GROUP_TARGETS];
    float gradients[MAX_GROUP_TARGETS];
    /* Constant across the mini-batches of a task. */
    float labels[MAX_GROUP_TARGETS];
    float rates[MAX_GROUP_TARGETS];
    float decay_factors[MAX_GROUP_TARGETS];
} MiniBatch;

/* Returns the dot product of a and b, each of `stride` floats. Every width keeps 16 partial sums. */
HOST_DEVICE float compute_dot_product(const float *a, const float *b, size_t stride) {
    const UnalignedVector *left = (const UnalignedVector *)a, *right = (const UnalignedVector *)b;
    union {
        SimdVector vectors[CACHE_LINE_VECTORS];
        Float4 quads[4];
    } sums;
    for (int k = 0; k < CACHE_LINE_VECTORS; k++)
        sums.vectors[k] = left[k] * right[k];
    for (size_t i = CACHE_LINE_VECTORS; i < stride / VECTOR_FLOATS; i += CACHE_LINE_VECTORS)
        for (int k = 0; k < CACHE_LINE_VECTORS; k++)
            sums.vectors[k] += left[i + k] * right[i + k];
    Float4 sum = (sums.quads[0] + sums.quads[2]) + (sums.quads[1] + sums.quads[3]);
    return (sum[0] + sum[2]) + (sum[1] + sum[3]);
}

/* The targets [first, end) of a mini-batch, which share `vertex`. */
typedef struct {
    float *vertex;
    size_t first;
    size_t end;
    float decay_factor;
} SampleGroup;

/*
 * Updates vector_count SIMD vectors, starting at `column`, of the group's vertex and of each of its targets.
 */
HOST_DEVICE void update_panel(const MiniBatch *mini_batch, SampleGroup group, size_t column,
                              int vector_count) {
    float *vertex = group.vertex + column;
    SimdVector old_vertex[PANEL_VECTORS], new_vertex[PANEL_VECTORS];
    UNROLLED(i, vector_count) {
        old_vertex[i] = ((UnalignedVector *)vertex)[i];
        new_vertex[i] = old_vertex[i] * group.decay_factor;
    }
    for (size_t t = group.first; t < group.end; t++) {
        UnalignedVector *context = (UnalignedVector *)(mini_batch->targets[t] + column);
        float gradient = mini_batch->gradients[t], decay_factor = mini_batch->decay_factors[t];
        UNROLLED(i, vector_count) {
            SimdVector old_context = context[i];
            new_vertex[i] += old_context * gradient;
            context[i] = old_context * decay_factor + old_vertex[i] * gradient;
        }
    }
    UNROLLED(i, vector_count) {
        ((UnalignedVector *)vertex)[i] = new_vertex[i];
    }
    for (int k = 0; k < vector_count * VECTOR_FLOATS; k++)
        vertex[k] = clamp_coordinate(vertex[k]);
}

/* Updates all `stride` columns of the group's vertex and targets, in the widest panels that fit. */
HOST_DEVICE void update_group(const MiniBatch *mini_batch, SampleGroup group, size_t stride) {
    size_t column = 0;
    for (; column + PANEL_VECTORS * VECTOR_FLOATS <= stride; column += PANEL_VECTORS * VECTOR_FLOATS)
        update_panel(mini_batch, group, column, PANEL_VECTORS);
    for (; column + PANEL_VECTORS / 2 * VECTOR_FLOATS <= stride; column += PANEL_VECTORS / 2 * VECTOR_FLOATS)
        update_panel(mini_batch, group, column, PANEL_VECTORS / 2);
    for (; column < stride; column += VECTOR_FLOATS)
        update_panel(mini_batch, group, column, 1);
}

/* Prefetches `row` for writing, so a line that another core has modified is transferred only once. */
HOST_DEVICE void prefetch_row(const float *row, size_t stride) {
    for (size_t i = 0; i < stride; i += CACHE_LINE_FLOATS)
        __builtin_prefetch(row + i, 1);
}

/* Prefetches the rows of sample i, which must not be the first. */
HOST_DEVICE void prefetch_sample(const TrainingBatch *batch, size_t i) {
    size_t stride = batch->stride;
    if (get_edge_source(batch->samples[i]) != get_edge_source(batch->samples[i - 1]))
        prefetch_row(batch->vertices + get_edge_source(batch->samples[i]) * stride, stride);
    prefetch_row(batch->contexts + get_edge_target(batch->samples[i]) * stride, stride);
    for (size_t k = 0; k < batch->negatives_per_sample; k++)
        prefetch_row(batch->contexts + batch->negatives[i * batch->negatives_per_sample + k] * stride,
                     stride);
}

/* Trains on samples [begin, end), which have at most MAX_GROUP_TARGETS targets, at learning rate `rate`. */
HOST_DEVICE void train_mini_batch(const TrainingBatch *batch, MiniBatch *mini_batch, size_t begin, size_t end,
                                  float rate) {
    size_t stride = batch->stride, negatives_per_sample = batch->negatives_per_sample, count = 0;
    for (size_t i = begin; i < end; i++) {
        if (i + PREFETCH_SAMPLES < batch->count)
            prefetch_sample(batch, i + PREFETCH_SAMPLES);
        const float *vertex = batch->vertices + get_edge_source(batch->samples[i]) * stride;
        for (size_t k = 0; k <= negatives_per_sample; k++, count++) {
            uint32_t row = k == 0 ? get_edge_target(batch->samples[i])
                                  : batch->negatives[i * negatives_per_sample + k - 1];
            mini_batch->targets[count] = batch->contexts + row * stride;
            mini_batch->dots[count] = compute_dot_product(vertex, mini_batch->targets[count], stride);
        }
    }
    for (size_t t = 0; t < MAX_GROUP_TARGETS; t++)
        mini_batch->gradients[t] = compute_gradient(
            (TrainingTarget){mini_batch->labels[t], mini_batch->rates[t]}, mini_batch->dots[t]);

    for (size_t first = begin, i = begin; first < end; first = i) {
        uint32_t row = get_edge_source(batch->samples[first]);
        while (i < end && get_edge_source(batch->samples[i]) == row)
            i++;
        SampleGroup group = {batch->vertices + row * stride, (first - begin) * (1 + negatives_per_sample),
                             (i - begin) * (1 + negatives_per_sample),
                             get_vertex_decay_factor(batch, rate, (uint32_t)(i - first))};
        update_group(mini_batch, group, stride);
    }
}

/* Trains on samples [begin, end), all at the learning rate of the first. */
HOST_DEVICE void train_range(const TrainingBatch *batch, size_t begin, size_t end) {
    float rate = get_learning_rate(batch, begin);
    MiniBatch mini_batch = {};
    for (size_t t = 0; t < MAX_GROUP_TARGETS; t++) {
        TrainingTarget target = make_training_target(batch, rate, t % (1 + batch->negatives_per_sample) > 0);
        mini_batch.labels[t] = target.label;
        mini_batch.rates[t] = target.rate;
        mini_batch.decay_factors[t] = get_context_decay_factor(batch, target);
    }
    for (size_t first = begin, max_group_size = get_max_group_size(batch, rate); first < end;
         first += max_group_size)
        train_mini_batch(batch, &mini_batch, first, min_size(first + max_group_size, end), rate);
}

/* Calls train_range(). For the default options it passes constants, so that the inlined loops unroll. */
HOST_DEVICE void train_samples(TrainingBatch batch, size_t begin, size_t end) {
    if (batch.stride == DEFAULT_STRIDE && batch.negatives_per_sample == 1) {
        TrainingBatch specialized = batch;
        specialized.stride = DEFAULT_STRIDE;
        specialized.negatives_per_sample = 1;
        train_range(&specialized, begin, end);
    } else {
        train_range(&batch, begin, end);
    }
}
