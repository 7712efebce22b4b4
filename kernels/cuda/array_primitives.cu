/* The array primitives on CUB's device algorithms. All run on the job's stream, with 64-bit counts. */
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_select.cuh>
#include <thrust/iterator/counting_iterator.h>

#include "cuda/gpu.cuh"

namespace {

/*
 * Calls `algorithm(storage, bytes)` twice, as CUB requires: without temporary storage to get its size, and
 * then with that much from the allocator of `job`. Freeing the storage waits for the algorithm.
 */
template <typename Algorithm> void run_with_temporary_storage(Job *job, Algorithm algorithm) {
    size_t bytes = 0;
    cuda_check(job, algorithm(nullptr, bytes));
    void *storage = allocate_on_device(job, bytes);
    if (storage != nullptr)
        cuda_check(job, algorithm(storage, bytes));
    free_array(job, storage);
}

/* Selects the operator at run time, so that ReduceByKey is instantiated once. */
struct ReductionFunctor {
    ReductionOperator reduction;

    __host__ __device__ uint64_t operator()(uint64_t a, uint64_t b) const {
        return reduction == REDUCTION_SUM ? a + b : min_size(a, b);
    }
};

} // namespace

void cuda_sort(Job *job, SortBuffers *buffers, int begin_bit, int end_bit) {
    cub::DoubleBuffer<uint64_t> keys(buffers->keys[0], buffers->keys[1]);
    cub::DoubleBuffer<uint64_t> values(buffers->values[0], buffers->values[1]);
    run_with_temporary_storage(job, [&](void *storage, size_t &bytes) {
        cudaStream_t stream = job->gpu->stream;
        if (buffers->values[0] == nullptr)
            return cub::DeviceRadixSort::SortKeys(storage, bytes, keys, buffers->count, begin_bit, end_bit,
                                                  stream);
        return cub::DeviceRadixSort::SortPairs(storage, bytes, keys, values, buffers->count, begin_bit,
                                               end_bit, stream);
    });
    *buffers = {{keys.Current(), keys.Alternate()}, {values.Current(), values.Alternate()}, buffers->count};
}

void cuda_compute_prefix_sum(Job *job, uint64_t *values, size_t count) {
    run_with_temporary_storage(job, [&](void *storage, size_t &bytes) {
        return cub::DeviceScan::ExclusiveSum(storage, bytes, values, values, count, job->gpu->stream);
    });
}

void cuda_reduce_segments(Job *job, KeyValueArrays input, KeyValueArrays output,
                          ReductionOperator reduction) {
    auto segment_count = static_cast<uint64_t *>(job->gpu->scratch); /* unused: it equals output.count */
    run_with_temporary_storage(job, [&](void *storage, size_t &bytes) {
        cudaStream_t stream = job->gpu->stream;
        if (input.values == nullptr)
            return cub::DeviceSelect::Unique(storage, bytes, input.keys, output.keys, segment_count,
                                             static_cast<int64_t>(input.count), stream);
        return cub::DeviceReduce::ReduceByKey(storage, bytes, input.keys, output.keys, input.values,
                                              output.values, segment_count, ReductionFunctor{reduction},
                                              input.count, stream);
    });
}

size_t cuda_select_flagged(Job *job, const bool *flags, size_t count, uint32_t *indexes) {
    uint64_t selected_count = 0, *device_count = static_cast<uint64_t *>(job->gpu->scratch);
    run_with_temporary_storage(job, [&](void *storage, size_t &bytes) {
        return cub::DeviceSelect::Flagged(storage, bytes, thrust::counting_iterator<uint32_t>(0), flags,
                                          indexes, device_count, static_cast<int64_t>(count),
                                          job->gpu->stream);
    });
    copy_memory(job, &selected_count, device_count, sizeof selected_count);
    return selected_count;
}

/* Sorts all pairs: the CUB of CUDA 13.0 has no top-k algorithm, and the result must be stable. */
void cuda_select_top_k(Job *job, KeyValueArrays *pairs, size_t) {
    sort_on_device(job, &pairs->keys, &pairs->values, pairs->count, UINT64_MAX);
}
