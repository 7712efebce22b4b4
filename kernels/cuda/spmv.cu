/*
 * Sparse matrix-vector product (SpMV) with a TransitionMatrix. Each warp takes a tile of edges, 32 at a time,
 * so the load is balanced whatever the degrees. Gathering the contributions dominates the time, so those of
 * the first vertices, which have the highest out-degrees, are cached in shared memory.
 */
#include "cuda/warp.cuh"
#include "graph/transition_matrix.h"

namespace {

constexpr int BLOCK_THREADS = 1024;
constexpr int BATCH_SIZE = 4; /* loads that a lane has in flight */

/* The warp's current row: the address of its sum, and this lane's terms that are not yet added to it. */
struct RowAccumulator {
    uint64_t *sum;
    uint64_t partial_sum;
};

/* Accumulates one `term` per lane, and adds the rows that end. Inside a long row it needs no shuffles. */
__device__ void add_terms(RowAccumulator &row, uint64_t term, bool is_row_end, unsigned lane) {
    unsigned row_end_mask = __ballot_sync(FULL_WARP_MASK, is_row_end);
    if (row_end_mask == 0) {
        row.partial_sum += term;
        return;
    }
    uint64_t carry = warp_reduce_sum(row.partial_sum);
    uint64_t prefix_sum = warp_inclusive_sum(lane == 0 ? term + carry : term);
    unsigned earlier_end_mask = row_end_mask & ((1U << lane) - 1);
    uint64_t previous_prefix_sum =
        __shfl_sync(FULL_WARP_MASK, prefix_sum, WARP_SIZE - 1 - __clz(earlier_end_mask));
    if (is_row_end)
        atomic_add(row.sum + __popc(earlier_end_mask),
                   earlier_end_mask != 0 ? prefix_sum - previous_prefix_sum : prefix_sum);
    row.sum += __popc(row_end_mask);
    row.partial_sum = row_end_mask >> lane == 0 ? term : 0;
}

/*
 * Loads tile[i], tile[i + WARP_SIZE] and so on, or 0 from `count` up. Edges are read once per iteration, so
 * these are streaming loads, which leave the contributions in the caches.
 */
template <typename T>
__device__ void load_batch(T (&batch)[BATCH_SIZE], const T *tile, unsigned i, unsigned count) {
#pragma unroll
    for (int k = 0; k < BATCH_SIZE; k++)
        batch[k] = i + k * WARP_SIZE < count ? __ldcs(tile + i + k * WARP_SIZE) : 0;
}

/* Adds the product to `sums`. The first hub_count contributions are cached in dynamic shared memory. */
template <bool is_weighted>
__global__ __launch_bounds__(BLOCK_THREADS,
                             1) void multiply_kernel(TransitionMatrix matrix,
                                                     const uint64_t *__restrict__ contributions,
                                                     uint64_t *sums, uint32_t hub_count) {
    extern __shared__ uint64_t hub_contributions[];
    for (uint32_t hub = threadIdx.x; hub < hub_count; hub += BLOCK_THREADS)
        hub_contributions[hub] = contributions[hub];
    __syncthreads();

    unsigned lane = threadIdx.x % WARP_SIZE;
    for (size_t tile = get_grid_thread_index() / WARP_SIZE; tile * TILE_EDGES < matrix.edge_count;
         tile += get_grid_thread_count() / WARP_SIZE) {
        size_t first_edge = tile * TILE_EDGES;
        unsigned count = (unsigned)min(matrix.edge_count - first_edge, (size_t)TILE_EDGES);
        RowAccumulator row = {sums + matrix.first_rows[tile], 0};
        uint32_t sources[BATCH_SIZE];
        load_batch(sources, matrix.sources + first_edge, lane, count);

        /* The next sources are loaded while this batch's contributions are gathered. */
        for (unsigned i = lane; i - lane < count; i += BATCH_SIZE * WARP_SIZE) {
            uint64_t terms[BATCH_SIZE];
            double weights[BATCH_SIZE];
            unsigned row_end_mask = 0;
#pragma unroll
            for (int k = 0; k < BATCH_SIZE; k++) {
                uint32_t source = sources[k] & ~ROW_END;
                terms[k] = source < hub_count ? hub_contributions[source] : __ldg(contributions + source);
                row_end_mask |= sources[k] / ROW_END << k;
            }
            if (is_weighted)
                load_batch(weights, matrix.weights + first_edge, i, count);
            load_batch(sources, matrix.sources + first_edge, i + BATCH_SIZE * WARP_SIZE, count);
#pragma unroll
            for (int k = 0; k < BATCH_SIZE; k++) {
                uint64_t term = is_weighted ? compute_weighted_term(terms[k], weights[k]) : terms[k];
                add_terms(row, i + k * WARP_SIZE < count ? term : 0, row_end_mask >> k & 1, lane);
            }
        }
        uint64_t remainder_sum = warp_reduce_sum(row.partial_sum);
        if (lane == 0 && remainder_sum != 0)
            atomic_add(row.sum, remainder_sum);
    }
}

} // namespace

void cuda_multiply_tiles(Job *job, const TransitionMatrix *matrix, const uint64_t *contributions,
                         uint64_t *sums) {
    if (matrix->edge_count == 0 || !poll_job(job))
        return;
    auto kernel = matrix->weights != nullptr ? multiply_kernel<true> : multiply_kernel<false>;
    /* The remaining third of the multiprocessor's shared memory stays L1 cache. */
    size_t hub_count = min(job->gpu->max_shared_bytes * 2 / 3 / sizeof *contributions, matrix->vertex_count);
    int hub_bytes = (int)(hub_count * sizeof *contributions);
    if (cuda_check(job, cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, hub_bytes)))
        launch_kernel(job, kernel,
                      choose_block_count(job, matrix->edge_count, BLOCK_THREADS / WARP_SIZE * TILE_EDGES, 1),
                      BLOCK_THREADS, hub_bytes, *matrix, contributions, sums, (uint32_t)hub_count);
}
