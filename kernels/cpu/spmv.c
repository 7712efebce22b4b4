/*
 * Sparse matrix-vector product (SpMV) with a TransitionMatrix. The inner loop has no branch, so short rows
 * cause no mispredictions and cache misses overlap across rows: it stores the prefix sum at each row's end,
 * and a row's sum is the difference of two prefix sums.
 */
#include "cpu/thread_pool.h"
#include "graph/transition_matrix.h"

typedef struct {
    const TransitionMatrix *matrix;
    const uint64_t *contributions;
    uint64_t *sums;
} SpmvArgs;

/* Adds the terms of the edges [begin, end), which are one tile, to args->sums. */
static inline __attribute__((always_inline)) void multiply_tile(const SpmvArgs *args, size_t begin,
                                                                size_t end, bool is_weighted) {
    const uint32_t *sources = args->matrix->sources;
    const double *weights = args->matrix->weights;
    const uint64_t *contributions = args->contributions;
    uint64_t prefix_sums[TILE_EDGES + 1], prefix_sum = 0;
    size_t complete_row_count = 0;
#pragma GCC unroll 4
    for (size_t i = begin; i < end; i++) {
        PREFETCH(&contributions[sources[i + CONTRIBUTION_PREFETCH_DISTANCE] & ~ROW_END]);
        uint64_t contribution = contributions[sources[i] & ~ROW_END];
        prefix_sum += is_weighted ? compute_weighted_term(contribution, weights[i]) : contribution;
        prefix_sums[complete_row_count] = prefix_sum;
        complete_row_count += sources[i] / ROW_END;
    }
    prefix_sums[complete_row_count] = prefix_sum;

    /* The first row and an incomplete last row are shared with other tiles. */
    uint64_t *sums = args->sums + args->matrix->first_rows[begin / TILE_EDGES];
    atomic_add(&sums[0], prefix_sums[0]);
    for (size_t row = 1; row < complete_row_count; row++)
        sums[row] = prefix_sums[row] - prefix_sums[row - 1];
    if (complete_row_count > 0 && prefix_sum != prefix_sums[complete_row_count - 1])
        atomic_add(&sums[complete_row_count], prefix_sum - prefix_sums[complete_row_count - 1]);
}

static void multiply_tile_range(void *data, size_t begin, size_t end, int worker_index) {
    const SpmvArgs *args = data;
    for (; begin < end; begin += TILE_EDGES) {
        size_t tile_end = end - begin < TILE_EDGES ? end : begin + TILE_EDGES;
        if (args->matrix->weights != nullptr)
            multiply_tile(args, begin, tile_end, true);
        else
            multiply_tile(args, begin, tile_end, false);
    }
}

void cpu_multiply_tiles(Job *job, const TransitionMatrix *matrix, const uint64_t *contributions,
                        uint64_t *sums) {
    run_parallel_loop(job, matrix->edge_count, (size_t)64 * TILE_EDGES, multiply_tile_range,
                      &(SpmvArgs){matrix, contributions, sums});
}
