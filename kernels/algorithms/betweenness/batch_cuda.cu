/*
 * The level pass of batch.h on the GPU. A warp processes one vertex for one group, with two sources per
 * lane. It filters 32 edges at a time by their masks, one per lane, and then reads the selected neighbors'
 * rows of values.
 */
#include "algorithms/betweenness/batch.h"
#include "cuda/warp.cuh"

namespace {

constexpr int WARPS_PER_BLOCK = 8, THREADS_PER_BLOCK = WARPS_PER_BLOCK * WARP_SIZE;
/* Limits the registers per thread. Turing runs at most 1024 threads on a multiprocessor. */
#if __CUDA_ARCH__ >= 800
constexpr int BLOCKS_PER_SM = 5;
#else
constexpr int BLOCKS_PER_SM = 4;
#endif
constexpr int VERTICES_PER_WARP = 4;
constexpr int ROWS_IN_FLIGHT = 4;
static_assert(SOURCES_PER_GROUP == 2 * WARP_SIZE);

/* A neighbor's row of values, and the mask of the sources whose value is to be added. */
struct alignas(16) Neighbor {
    uint64_t mask;
    const double2 *values;
};

/* The state of a warp that processes one group of sources. */
struct WarpContext {
    const LevelPass &pass;
    unsigned lane;
    unsigned group_index;
    double2 *values;
    Neighbor *selected;

    /*
     * Returns the sums for this lane's two sources over the edges in [begin, end), of which the warp reads
     * the first 32 in every `stride`. All lanes of the warp must call it.
     */
    __device__ double2 sum_neighbor_values(uint64_t source_mask, uint64_t begin, uint64_t end,
                                           unsigned stride) const {
        double2 sums = {0, 0};
        for (uint64_t first = begin; first < end && pass.neighbor_level != nullptr; first += stride) {
            size_t neighbor = 0;
            uint64_t mask = 0;
            if (first + lane < end) {
                neighbor = __ldg(pass.adjacency.edges.neighbors + first + lane);
                mask = __ldg(pass.neighbor_level + neighbor * pass.group_count + group_index) & source_mask;
            }
            unsigned selected_lanes = __ballot_sync(FULL_WARP_MASK, mask != 0),
                     count = __popc(selected_lanes);
            if (count == 0)
                continue;
            /* Unselected neighbors go last, and pad the list to a multiple of ROWS_IN_FLIGHT. */
            unsigned selected_rank = __popc(selected_lanes & ((1U << lane) - 1));
            selected[mask != 0 ? selected_rank : count + lane - selected_rank] = {
                mask, values + neighbor * WARP_SIZE};
            __syncwarp();
            for (unsigned i = 0; i < count; i += ROWS_IN_FLIGHT)
                add_rows(sums, selected + i);
            __syncwarp();
        }
        return sums;
    }

    /* Adds the masked values of ROWS_IN_FLIGHT neighbors to `sums`. The loads overlap. */
    __device__ void add_rows(double2 &sums, const Neighbor *neighbors) const {
        double2 rows[ROWS_IN_FLIGHT];
        unsigned lane_masks[ROWS_IN_FLIGHT];
#pragma unroll
        for (int k = 0; k < ROWS_IN_FLIGHT; k++) {
            Neighbor neighbor = neighbors[k];
            lane_masks[k] = (unsigned)(neighbor.mask >> 2 * lane) & 3;
            if (lane_masks[k] != 0)
                rows[k] = __ldca(neighbor.values + lane);
        }
#pragma unroll
        for (int k = 0; k < ROWS_IN_FLIGHT; k++) {
            if (lane_masks[k] & 1)
                sums.x += rows[k].x;
            if (lane_masks[k] & 2)
                sums.y += rows[k].y;
        }
    }

    /*
     * Updates the values of `vertex` from `sums`, and in a backward pass its score. Writes only the values
     * in source_mask, because other warps may be reading the rest of the row.
     */
    template <bool is_backward>
    __device__ void store_sums(size_t vertex, uint64_t source_mask, double2 sums) const {
        double2 *lane_values = values + vertex * WARP_SIZE + lane;
        unsigned lane_mask = (unsigned)(source_mask >> 2 * lane) & 3;
        if (is_backward) {
            const double *weights = pass.source_weights + group_index * SOURCES_PER_GROUP + 2 * lane;
            double target_count = pass.sizes[vertex], score = 0;
            double2 path_counts = lane_mask != 0 ? *lane_values : double2{};
            if (lane_mask & 1)
                score += weights[0] * accumulate_dependency(&path_counts.x, sums.x, target_count);
            if (lane_mask & 2)
                score += weights[1] * accumulate_dependency(&path_counts.y, sums.y, target_count);
            sums = path_counts;
            if (__any_sync(FULL_WARP_MASK, score != 0)) {
                score = warp_reduce_sum(score);
                if (lane == 0)
                    atomicAdd(pass.scores + vertex, score);
            }
        }
        if (lane_mask == 3)
            *lane_values = sums;
        else if (lane_mask == 1)
            lane_values->x = sums.x;
        else if (lane_mask == 2)
            lane_values->y = sums.y;
    }
};

/* Processes `vertex` with all warps of the block. The first warp adds their partial sums. */
template <bool is_backward> __device__ void process_hub(const WarpContext &context, size_t vertex) {
    __shared__ double2 partial_sums[WARPS_PER_BLOCK][WARP_SIZE];
    const LevelPass &pass = context.pass;
    const uint64_t *offsets = pass.adjacency.edges.offsets + vertex;
    uint64_t source_mask = pass.level[vertex * pass.group_count + context.group_index];
    unsigned warp = threadIdx.x / WARP_SIZE;
    if (source_mask == 0)
        return;
    partial_sums[warp][context.lane] = context.sum_neighbor_values(source_mask, offsets[0] + warp * WARP_SIZE,
                                                                   offsets[1], THREADS_PER_BLOCK);
    __syncthreads();
    if (warp > 0)
        return;
    double2 sums = {0, 0};
    for (int other_warp = 0; other_warp < WARPS_PER_BLOCK; other_warp++) {
        sums.x += partial_sums[other_warp][context.lane].x;
        sums.y += partial_sums[other_warp][context.lane].y;
    }
    context.store_sums<is_backward>(vertex, source_mask, sums);
}

/*
 * Processes the block's vertices from index `first`, except hubs. They are assigned to warps round-robin,
 * because vertices of high degree tend to have adjacent indexes.
 */
template <bool is_backward> __device__ void process_vertices(const WarpContext &context, size_t first) {
    const LevelPass &pass = context.pass;
    first += threadIdx.x / WARP_SIZE;
    size_t vertex = first + context.lane * WARPS_PER_BLOCK;
    uint64_t source_mask = 0, begin = 0, degree = 0;
    if (context.lane < VERTICES_PER_WARP && vertex < pass.vertex_count) {
        source_mask = pass.level[vertex * pass.group_count + context.group_index];
        begin = pass.adjacency.edges.offsets[vertex];
        degree = pass.adjacency.edges.offsets[vertex + 1] - begin;
    }
    for (unsigned pending_lanes =
             __ballot_sync(FULL_WARP_MASK, source_mask != 0 && degree <= MAX_WARP_DEGREE);
         pending_lanes != 0; pending_lanes &= pending_lanes - 1) {
        unsigned owner_lane = __ffs(pending_lanes) - 1;
        uint64_t owner_mask = __shfl_sync(FULL_WARP_MASK, source_mask, owner_lane),
                 owner_begin = __shfl_sync(FULL_WARP_MASK, begin, owner_lane);
        uint64_t owner_end = owner_begin + __shfl_sync(FULL_WARP_MASK, (unsigned)degree, owner_lane);
        context.store_sums<is_backward>(
            first + owner_lane * WARPS_PER_BLOCK, owner_mask,
            context.sum_neighbor_values(owner_mask, owner_begin, owner_end, WARP_SIZE));
    }
}

/*
 * blockIdx.y is the group, so groups run in sequence and the cache holds the values of one. The first
 * hub_count blocks of a group process its hubs.
 */
template <bool is_backward>
__global__
__launch_bounds__(THREADS_PER_BLOCK,
                  BLOCKS_PER_SM) void run_level_pass_kernel(const __grid_constant__ LevelPass pass) {
    __shared__ Neighbor selected[WARPS_PER_BLOCK][WARP_SIZE];
    WarpContext context = {pass, threadIdx.x % WARP_SIZE, blockIdx.y,
                           (double2 *)pass.values + blockIdx.y * pass.vertex_count * WARP_SIZE,
                           selected[threadIdx.x / WARP_SIZE]};
    if (blockIdx.x < pass.adjacency.hub_count)
        process_hub<is_backward>(context, pass.adjacency.hubs[blockIdx.x]);
    else
        process_vertices<is_backward>(context, (blockIdx.x - pass.adjacency.hub_count) * WARPS_PER_BLOCK *
                                                   VERTICES_PER_WARP);
}

} // namespace

void cuda_run_level_pass(Job *job, const LevelPass *pass) {
    size_t block_count =
        pass->adjacency.hub_count + (pass->vertex_count - 1) / (WARPS_PER_BLOCK * VERTICES_PER_WARP) + 1;
    launch_kernel(job, pass->is_backward ? run_level_pass_kernel<true> : run_level_pass_kernel<false>,
                  dim3((unsigned)block_count, pass->group_count), THREADS_PER_BLOCK, 0, *pass);
}
