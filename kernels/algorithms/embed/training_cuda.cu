/*
 * Training on the GPU. A thread tile of at most one warp processes a range of samples in order, and each
 * lane holds some columns of a vector. Memory traffic dominates, so a vertex stays in registers for its
 * group, and a walk's contexts are still in L2 for its next vertex. Rows bypass L1, which is not coherent
 * across multiprocessors.
 */
#include "algorithms/embed/training.h"
#include "cuda/gpu.cuh"

namespace {

constexpr int THREADS_PER_BLOCK = 128;
constexpr size_t SAMPLES_PER_RANGE = 128;
/* Tiles that update one row concurrently lose updates, so a small graph gets few tiles. */
constexpr size_t MIN_ROWS_PER_TILE = 8;

/* Returns the mask of the lanes in the calling thread's tile. */
template <int TILE_SIZE> __device__ unsigned get_tile_mask() {
    return FULL_WARP_MASK >> (WARP_SIZE - TILE_SIZE) << (threadIdx.x % WARP_SIZE / TILE_SIZE * TILE_SIZE);
}

/* One lane's columns of a vector, in QUAD_COUNT runs of four. Columns beyond the stride are zero. */
template <int TILE_SIZE, int QUAD_COUNT> struct VectorSlice {
    static constexpr int FLOAT_COUNT = 4 * QUAD_COUNT;
    float values[FLOAT_COUNT];

    __device__ static unsigned get_column(int quad) {
        return 4 * (threadIdx.x % TILE_SIZE + quad * TILE_SIZE);
    }

    __device__ static VectorSlice load_row(const float *row, unsigned stride) {
        VectorSlice slice;
        for (int quad = 0; quad < QUAD_COUNT; quad++) {
            float4 quad_values =
                get_column(quad) < stride ? __ldcg((const float4 *)(row + get_column(quad))) : float4{};
            memcpy(slice.values + 4 * quad, &quad_values, sizeof quad_values);
        }
        return slice;
    }

    __device__ void store_row(float *row, unsigned stride) const {
        for (int quad = 0; quad < QUAD_COUNT; quad++) {
            const float *quad_values = values + 4 * quad;
            if (get_column(quad) < stride)
                __stcg((float4 *)(row + get_column(quad)),
                       float4{quad_values[0], quad_values[1], quad_values[2], quad_values[3]});
        }
    }

    /* Returns the dot product of the whole vectors. All lanes of the tile must call it. */
    __device__ float compute_dot_product(const VectorSlice &other) const {
        float sum = 0;
        for (int i = 0; i < FLOAT_COUNT; i++)
            sum = fmaf(values[i], other.values[i], sum);
        for (int distance = TILE_SIZE / 2; distance > 0; distance /= 2)
            sum += __shfl_xor_sync(get_tile_mask<TILE_SIZE>(), sum, distance);
        return sum;
    }
};

/* Updates the context at context_row for `target`, and adds the vertex's update to vertex_update. */
template <typename Slice>
__device__ void update_context(const TrainingBatch &batch, const Slice &vertex_slice, Slice &vertex_update,
                               uint32_t context_row, TrainingTarget target) {
    float *row = batch.contexts + context_row * batch.stride;
    Slice context = Slice::load_row(row, batch.stride);
    float gradient = compute_gradient(target, vertex_slice.compute_dot_product(context)),
          decay_factor = get_context_decay_factor(&batch, target);
    for (int i = 0; i < Slice::FLOAT_COUNT; i++) {
        vertex_update.values[i] = fmaf(gradient, context.values[i], vertex_update.values[i]);
        context.values[i] = fmaf(gradient, vertex_slice.values[i], decay_factor * context.values[i]);
    }
    context.store_row(row, batch.stride);
}

/* Trains on samples [i, end), all at the learning rate of the first. */
template <typename Slice>
__device__ void train_sample_range(const TrainingBatch &batch, uint32_t i, uint32_t end) {
    float rate = get_learning_rate(&batch, i);
    unsigned stride = batch.stride, negatives_per_sample = batch.negatives_per_sample,
             max_group_size = get_max_group_size(&batch, rate);
    TrainingTarget positive = make_training_target(&batch, rate, false),
                   negative = make_training_target(&batch, rate, true);
    while (i < end) {
        uint32_t first = i, vertex = get_edge_source(batch.samples[i]);
        float *vertex_row = batch.vertices + (size_t)vertex * stride;
        Slice vertex_slice = Slice::load_row(vertex_row, stride), vertex_update = {};
        for (; i < min(first + max_group_size, end) && get_edge_source(batch.samples[i]) == vertex; i++) {
            update_context(batch, vertex_slice, vertex_update, get_edge_target(batch.samples[i]), positive);
            for (unsigned k = 0; k < negatives_per_sample; k++)
                update_context(batch, vertex_slice, vertex_update,
                               batch.negatives[i * negatives_per_sample + k], negative);
        }
        /* Reload the vertex, which other tiles may have updated. */
        vertex_slice = Slice::load_row(vertex_row, stride);
        float decay_factor = get_vertex_decay_factor(&batch, rate, i - first);
        for (int k = 0; k < Slice::FLOAT_COUNT; k++)
            vertex_slice.values[k] =
                clamp_coordinate(fmaf(decay_factor, vertex_slice.values[k], vertex_update.values[k]));
        vertex_slice.store_row(vertex_row, stride);
    }
}

struct TrainingControl {
    unsigned next_range;
    int stop;
};

/*
 * Trains with tile_count tiles until the batch ends or control->stop is set. Ranges are claimed in order, so
 * the learning rate decreases at the same pace in all tiles.
 */
template <int TILE_SIZE, int QUAD_COUNT>
__global__ __launch_bounds__(THREADS_PER_BLOCK) void train_batch_kernel(TrainingBatch batch,
                                                                        size_t tile_count,
                                                                        TrainingControl *control) {
    while (get_grid_thread_index() / TILE_SIZE < tile_count) {
        size_t first = batch.count;
        if (threadIdx.x % TILE_SIZE == 0 && !*(const volatile int *)&control->stop)
            first = atomicAdd(&control->next_range, 1) * SAMPLES_PER_RANGE;
        first = __shfl_sync(get_tile_mask<TILE_SIZE>(), first, 0, TILE_SIZE);
        if (first >= batch.count)
            return;
        train_sample_range<VectorSlice<TILE_SIZE, QUAD_COUNT>>(
            batch, first, min_size(first + SAMPLES_PER_RANGE, batch.count));
    }
}

/* Runs the kernel on `batch`, and polls for cancellation until it ends. */
template <int TILE_SIZE, int QUAD_COUNT> void launch_training(Job *job, const TrainingBatch *batch) {
    auto control = (TrainingControl *)job->gpu->scratch;
    size_t tile_count = min_size(batch->row_count / MIN_ROWS_PER_TILE + 1, job->thread_count / TILE_SIZE);
    cuda_clear(job, control, sizeof *control);
    if (is_job_ok(job))
        launch_kernel(job, train_batch_kernel<TILE_SIZE, QUAD_COUNT>,
                      (unsigned)((tile_count * TILE_SIZE + THREADS_PER_BLOCK - 1) / THREADS_PER_BLOCK),
                      THREADS_PER_BLOCK, 0, *batch, tile_count, control);
    cuda_wait_with_polling(job, &control->stop);
}

} // namespace

void cuda_train_batch(Job *job, const TrainingBatch *batch) {
    static_assert(MAX_DIMENSIONS == 4 * WARP_SIZE * 8, "the widest kernel holds the longest vector");
    auto launch = batch->stride <= 32    ? launch_training<8, 1>
                  : batch->stride <= 64  ? launch_training<16, 1>
                  : batch->stride <= 128 ? launch_training<WARP_SIZE, 1>
                  : batch->stride <= 256 ? launch_training<WARP_SIZE, 2>
                  : batch->stride <= 512 ? launch_training<WARP_SIZE, 4>
                                         : launch_training<WARP_SIZE, 8>;
    launch(job, batch);
}
