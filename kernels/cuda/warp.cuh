/* Reductions and scans over all 32 lanes of a warp, for which CUB uses shuffles and ignores TempStorage. */
#ifndef GRAPHRANK_CUDA_WARP_CUH
#define GRAPHRANK_CUDA_WARP_CUH

#include <cub/warp/warp_reduce.cuh>
#include <cub/warp/warp_scan.cuh>

#include "cuda/gpu.cuh"

/* Returns the sum of all lanes' `term`, in lane 0 only. */
template <typename T> __device__ T warp_reduce_sum(T term) {
    typename cub::WarpReduce<T>::TempStorage storage;
    return cub::WarpReduce<T>(storage).Sum(term);
}

/* Returns the maximum of all lanes' `value`, in lane 0 only. */
template <typename T> __device__ T warp_reduce_max(T value) {
    typename cub::WarpReduce<T>::TempStorage storage;
    return cub::WarpReduce<T>(storage).Reduce(value, [](T a, T b) { return a > b ? a : b; });
}

/* Returns the sum of `term` over this lane and the lower ones. */
template <typename T> __device__ T warp_inclusive_sum(T term) {
    typename cub::WarpScan<T>::TempStorage storage;
    cub::WarpScan<T>(storage).InclusiveSum(term, term);
    return term;
}

#endif
