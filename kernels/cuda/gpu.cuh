/*
 * Declarations that the CUDA files share. These files use nothing that throws or aborts: every error becomes
 * the job's status, and the caller raises it.
 */
#ifndef GRAPHRANK_CUDA_GPU_CUH
#define GRAPHRANK_CUDA_GPU_CUH

#include <cuda_runtime.h>

#include "runtime/dispatch.h"
#include "runtime/portable.h"

constexpr int WARP_SIZE = 32;
constexpr unsigned FULL_WARP_MASK = 0xFFFFFFFF;
constexpr size_t SCRATCH_BYTES = 256 << 10;
constexpr int MAX_STAGING_WORKERS = 12;

struct Gpu {
    cudaStream_t stream;      /* for kernels and synchronous copies */
    cudaStream_t copy_stream; /* for copy_async() */
    cudaStream_t staging_streams[MAX_STAGING_WORKERS];
    char *staging_buffers; /* pinned; NULL until a transfer is large enough */
    int *stop_flag;        /* in device memory, of the kernel that is being awaited */
    bool has_context;      /* cuda_enter_context() succeeded */
    int multiprocessor_count;
    int max_shared_bytes; /* the shared memory that one block may request */
    /* Buffers for the small results of kernels, in device memory and in host memory. */
    void *scratch;
    alignas(16) char host_scratch[SCRATCH_BYTES];
};

/* Fails `job` unless `error` is cudaSuccess. Returns is_job_ok(). */
bool cuda_check(Job *job, cudaError_t error);

/* Entries of GPU_OPERATIONS that more than one file uses. See runtime/device_operations.h. */
void cuda_clear(Job *job, void *memory, size_t bytes);
void cuda_sort(Job *job, SortBuffers *buffers, int begin_bit, int end_bit);
void cuda_compute_prefix_sum(Job *job, uint64_t *values, size_t count);
void cuda_reduce_segments(Job *job, KeyValueArrays input, KeyValueArrays output, ReductionOperator reduction);
size_t cuda_select_flagged(Job *job, const bool *flags, size_t count, uint32_t *indexes);
void cuda_select_top_k(Job *job, KeyValueArrays *pairs, size_t k);
void cuda_bind_context(Job *job);
const char *cuda_get_known_error(void);
GpuInfo cuda_get_info(void);
void cuda_prepare_context(const ExecutionContext *execution);
bool cuda_is_context_ready(void);
void cuda_retain_context(void);
void cuda_release_context(const ExecutionContext *execution);
void cuda_shut_down(void);

/*
 * Creates graphrank's context if necessary, and keeps it until cuda_leave_context(), which must follow even
 * if this returns an error. That also restores the calling thread's previous context.
 */
cudaError_t cuda_enter_context(void);
void cuda_leave_context(const ExecutionContext *execution);

/* Loads the driver without creating a context. Returns why there is no usable GPU, or NULL. */
const char *cuda_find_gpu(void);

/* Makes the GPU unusable for the rest of this process, after a fault in a kernel. */
void cuda_record_sticky_error(void);

/* Waits for the stream of `job`, and polls meanwhile. If `job` fails, sets *stop_flag, in device memory. */
void cuda_wait_with_polling(Job *job, int *stop_flag);

/* Launches `kernel` with `arguments` on the stream of `job`, and fails `job` if the launch fails. */
template <typename... Parameters, typename... Arguments>
void launch_kernel(Job *job, void (*kernel)(Parameters...), dim3 block_count, unsigned threads_per_block,
                   size_t shared_bytes, Arguments... arguments) {
    kernel<<<block_count, threads_per_block, shared_bytes, job->gpu->stream>>>(arguments...);
    cuda_check(job, cudaGetLastError());
}

/* Returns the block count for `item_count` items, capped at `blocks_per_multiprocessor`. */
inline unsigned choose_block_count(const Job *job, size_t item_count, size_t items_per_block,
                                   int blocks_per_multiprocessor) {
    size_t required_count = (item_count + items_per_block - 1) / items_per_block,
           max_count = (size_t)job->gpu->multiprocessor_count * blocks_per_multiprocessor;
    return (unsigned)(required_count < max_count ? required_count : max_count);
}

__device__ inline size_t get_grid_thread_index() {
    return (size_t)blockIdx.x * blockDim.x + threadIdx.x;
}

__device__ inline size_t get_grid_thread_count() {
    return (size_t)gridDim.x * blockDim.x;
}

#endif
