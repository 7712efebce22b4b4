/* Kernels that initialize and finalize the vectors, and draw negatives; see training.h. */
#include "algorithms/embed/training.h"
#include "primitives/parallel.h"
#include "runtime/random.h"

/* Streams of random.h. The sampler's runs use the streams from 0 up. */
constexpr uint64_t NEGATIVE_SAMPLE_STREAM = UINT64_MAX;
constexpr uint64_t INITIAL_VECTOR_STREAM = UINT64_MAX - 1;

typedef struct {
    uint64_t seed;
    float *vertices;
    size_t stride;
    uint32_t dimensions;
} VectorInitArgs;

/* Sets coordinates 4 * i to 4 * i + 3, except padding, to uniform values within 0.5 / dimensions of 0. */
HOST_DEVICE void randomize_coordinates(const VectorInitArgs *args, size_t i) {
    RandomPair pair = draw_random_pair(args->seed, INITIAL_VECTOR_STREAM, i);
    size_t column = 4 * i % args->stride;
    for (uint32_t k = 0; k < 4 && column + k < args->dimensions; k++) {
        int32_t bits = (int32_t)((k < 2 ? pair.first : pair.second) >> k % 2 * 32);
        args->vertices[4 * i + k] = (float)bits * 0x1p-32F / (float)args->dimensions;
    }
}

PARALLEL_FOR(randomize_vectors, VectorInitArgs, randomize_coordinates)

typedef struct {
    float *vertices;
    const float *contexts;
} VectorSumArgs;

HOST_DEVICE void add_context_coordinate(const VectorSumArgs *args, size_t i) {
    args->vertices[i] += args->contexts[i];
}

PARALLEL_FOR(add_contexts, VectorSumArgs, add_context_coordinate)

typedef struct {
    uint64_t seed;
    const AliasEntry *noise_table;
    size_t row_count;
    uint64_t first; /* the index of negatives[0] among the negatives of all batches */
    size_t count;
    uint32_t *negatives;
} NegativeSamplingArgs;

/*
 * Draws pair i of the batch's negatives. If args->first is odd, pair 0 starts one element before the batch.
 */
HOST_DEVICE void draw_negative_pair(const NegativeSamplingArgs *args, size_t i) {
    RandomPair pair = draw_random_pair(args->seed, NEGATIVE_SAMPLE_STREAM, args->first / 2 + i);
    size_t index = 2 * i - args->first % 2;
    if (index < args->count)
        args->negatives[index] = draw_from_alias_table(args->noise_table, args->row_count, pair.first);
    if (index + 1 < args->count)
        args->negatives[index + 1] = draw_from_alias_table(args->noise_table, args->row_count, pair.second);
}

PARALLEL_FOR(draw_negatives, NegativeSamplingArgs, draw_negative_pair)
