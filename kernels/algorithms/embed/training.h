/*
 * Skip-gram with negative sampling, by stochastic gradient descent. Each vertex has a vertex vector and a
 * context vector. A sample increases the dot product of its vertex and its context, and decreases those of
 * the vertex and a few random contexts, the negatives.
 *
 * Consecutive samples of one vertex form a group. All of them read the vertex vector from before the group,
 * so they can overlap, and it is updated once afterwards. Threads update vectors without locks, as in
 * Hogwild! (Niu et al., 2011).
 */
#ifndef GRAPHRANK_EMBED_TRAINING_H
#define GRAPHRANK_EMBED_TRAINING_H

#include "algorithms/embed/alias.h"
#include "algorithms/embed/options.h"
#include "graph/edge.h"
#include "runtime/dispatch.h"

/* Vectors are padded with zeros to whole cache lines. */
constexpr int CACHE_LINE_FLOATS = 16;
/* The maximum number of contexts, positive and negative, in a group. */
constexpr int MAX_GROUP_TARGETS = 32;

/* The maximum sum of the learning rates of a group's samples. */
constexpr float MAX_GROUP_RATE = 0.4F;

/* The total weight of a sample's negatives. */
constexpr float NEGATIVE_WEIGHT = 5.0F;
/*
 * The gradient is 0 for a dot product of this magnitude or more, as in word2vec. This prevents divergence at
 * a high learning rate.
 */
constexpr float MAX_DOT = 6.0F;
/* Vertex coordinates are clamped to this. Context coordinates then stay within MAX_COORDINATE / decay. */
constexpr float MAX_COORDINATE = 1000.0F;

typedef struct {
    const EmbedOptions *options;
    uint64_t total_samples; /* over all epochs */
    uint64_t trained_samples;

    /* In device memory: the vectors of all vertices, or of one partition. */
    size_t row_count;
    size_t stride;
    float *vertices;
    float *contexts;
    const AliasEntry *noise_table; /* by row: the distribution of the negatives */
    uint32_t *negatives;           /* scratch space for the negatives of a batch */
} Trainer;

/* Writes the random initial vectors of vertices 0 to row_count - 1 to the zeroed array `vertices`. */
void initialize_vertex_vectors(Job *job, const Trainer *trainer, float *vertices, size_t row_count);

/* Converts row_count trained vectors in `vertices` to the result. For LINE, adds `contexts` to them. */
void finalize_vertex_vectors(Job *job, const Trainer *trainer, float *vertices, const float *contexts,
                             size_t row_count);

/*
 * Trains on `count` samples whose endpoints are row indexes. Advances trained_samples and reports progress.
 */
void train_on_samples(Job *job, Trainer *trainer, const Edge *samples, size_t count);

typedef struct {
    float *vertices;
    float *contexts;
    size_t row_count;
    size_t stride;
    const Edge *samples;
    size_t count;
    const uint32_t *negatives; /* by sample */
    uint32_t negatives_per_sample;
    float decay; /* weight decay per unit of learning rate */
    /* The learning rate decreases linearly. */
    double first_rate;
    double rate_decrement; /* per sample */
} TrainingBatch;

/* Updates the vectors of `batch`, which are in device memory, with each of its samples. */
EXTERN_C void cpu_train_batch(Job *job, const TrainingBatch *batch);
EXTERN_C void cuda_train_batch(Job *job, const TrainingBatch *batch);

/* The label and learning rate of a positive or negative context. */
typedef struct {
    float label; /* 1 for the positive context, and 0 for a negative */
    float rate;
} TrainingTarget;

HOST_DEVICE float get_learning_rate(const TrainingBatch *batch, size_t sample) {
    return (float)(batch->first_rate - batch->rate_decrement * (double)sample);
}

HOST_DEVICE TrainingTarget make_training_target(const TrainingBatch *batch, float rate, bool is_negative) {
    TrainingTarget positive = {1, rate},
                   negative = {0, rate * NEGATIVE_WEIGHT / (float)batch->negatives_per_sample};
    return is_negative ? negative : positive;
}

/*
 * Returns the maximum number of samples in a group at `rate`. Their updates are summed, so too many would
 * overshoot.
 */
HOST_DEVICE uint32_t get_max_group_size(const TrainingBatch *batch, float rate) {
    uint32_t max_size = MAX_GROUP_TARGETS / (1 + batch->negatives_per_sample);
    return (uint32_t)min_double(max_double(MAX_GROUP_RATE / rate, 1), max_size);
}

/*
 * Returns 1 / (1 + e^-x) to within 0.003. Computes e^-|x| by repeated squaring, because a loop that calls
 * expf() is not vectorized.
 */
HOST_DEVICE float approximate_sigmoid(float x) {
    float power = 1 / (1 + fabsf(x) / 256);
    for (int i = 0; i < 8; i++)
        power *= power;
    return 0.5F + copysignf(1 / (1 + power) - 0.5F, x);
}

/*
 * Returns the gradient with respect to the dot product `dot`, times target.rate. The vertex vector and the
 * context vector each receive that multiple of the other.
 */
HOST_DEVICE float compute_gradient(TrainingTarget target, float dot) {
    return (fabsf(dot) < MAX_DOT ? target.rate : 0) * (target.label - approximate_sigmoid(dot));
}

/* Returns the factor by which weight decay scales a context in one update. */
HOST_DEVICE float get_context_decay_factor(const TrainingBatch *batch, TrainingTarget target) {
    return 1 - target.rate * batch->decay;
}

/* Returns the factor by which weight decay scales a vertex after a group of sample_count samples. */
HOST_DEVICE float get_vertex_decay_factor(const TrainingBatch *batch, float rate, uint32_t sample_count) {
    return 1 - rate * (float)sample_count * ((1 + NEGATIVE_WEIGHT) * batch->decay);
}

HOST_DEVICE float clamp_coordinate(float coordinate) {
    coordinate = coordinate < MAX_COORDINATE ? coordinate : MAX_COORDINATE;
    return coordinate > -MAX_COORDINATE ? coordinate : -MAX_COORDINATE;
}

#endif
