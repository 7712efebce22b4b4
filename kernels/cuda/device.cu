/* The CUDA table of functions, with a job's streams, errors, device memory and copies. */
#include <initializer_list>
#include <string.h>
#include <time.h>

#include "cuda/gpu.cuh"

extern "C" {
#include "cpu/thread_pool.h"
}

bool cuda_check(Job *job, cudaError_t error) {
    if (error == cudaSuccess)
        return is_job_ok(job);
    fail_job(job, error == cudaErrorMemoryAllocation ? STATUS_GPU_MEMORY : STATUS_GPU_FAULT,
             cudaGetErrorString(error));
    /* A fault in a kernel is sticky: every later call in this process fails too. */
    if (job->gpu->stream != nullptr && cudaStreamSynchronize(job->gpu->stream) != cudaSuccess)
        cuda_record_sticky_error();
    cudaGetLastError();
    return false;
}

void cuda_clear(Job *job, void *memory, size_t bytes) {
    cuda_check(job, cudaMemsetAsync(memory, 0, bytes, job->gpu->stream));
}

namespace {

/* Sets gpu->stop_flag, if any. The copy runs on the default stream, which does not wait for the job's. */
void stop_kernel(const Gpu *gpu) {
    const int should_stop = 1;
    if (gpu->stop_flag != nullptr)
        cudaMemcpy(gpu->stop_flag, &should_stop, sizeof should_stop, cudaMemcpyHostToDevice);
}

/*
 * Waits for the kernel and copy streams of `job`. It first stops a kernel that is being awaited, because a
 * backend that loses its client exits from within a poll, and then arrives here.
 */
void cuda_synchronize(Job *job) {
    /* If cuda_open_job() failed, no context is current, and the runtime would create the primary one. */
    if (job->gpu->stream == nullptr)
        return;
    stop_kernel(job->gpu);
    job->gpu->stop_flag = nullptr;
    cuda_check(job, cudaStreamSynchronize(job->gpu->stream));
    cuda_check(job, cudaStreamSynchronize(job->gpu->copy_stream));
}

void cuda_deallocate(Job *job, void *memory, size_t) {
    cuda_synchronize(job);
    cuda_check(job, cudaFree(memory));
}

void *cuda_allocate(Job *job, size_t bytes) {
    void *memory = nullptr;
    cuda_check(job, cudaMalloc(&memory, bytes));
    clear_on_device(job, memory, bytes);
    if (is_job_ok(job))
        return memory;
    cuda_deallocate(job, memory, bytes);
    return nullptr;
}

/* Excludes a margin for the driver, which loads each kernel on first use. Returns 0 if `job` has failed. */
size_t cuda_get_free_bytes(Job *job) {
    constexpr size_t MARGIN_BYTES = 64 << 20;
    size_t free_bytes = 0, total_bytes = 0;
    if (is_job_ok(job))
        cuda_check(job, cudaMemGetInfo(&free_bytes, &total_bytes));
    return free_bytes > MARGIN_BYTES ? free_bytes - MARGIN_BYTES : 0;
}

bool cuda_pin(Job *job, void *memory, size_t bytes) {
    int has_same_address = 0;
    cuda_check(job,
               cudaDeviceGetAttribute(&has_same_address, cudaDevAttrCanUseHostPointerForRegisteredMem, 0));
    if (!has_same_address) {
        fail_job(job, STATUS_NO_GPU, "the device cannot access pinned memory through host pointers");
        return false;
    }
    cudaError_t error = cudaHostRegister(memory, bytes, cudaHostRegisterMapped);
    cuda_check(job, error);
    return error == cudaSuccess;
}

void cuda_unpin(Job *job, void *memory) {
    cuda_synchronize(job);
    cuda_check(job, cudaHostUnregister(memory));
}

void cuda_copy_async(Job *job, void *destination, const void *source, size_t bytes) {
    cuda_check(job, cudaMemcpyAsync(destination, source, bytes, cudaMemcpyDefault, job->gpu->copy_stream));
}

/* Copies in chunks and polls between them, since a copy into untouched host memory runs below 2 GB/s. */
void cuda_copy(Job *job, void *destination, const void *source, size_t bytes) {
    constexpr size_t CHUNK_BYTES = 64 << 20;
    for (size_t offset = 0; offset < bytes && (offset == 0 || poll_job(job)); offset += CHUNK_BYTES)
        if (cuda_check(job, cudaMemcpyAsync((char *)destination + offset, (const char *)source + offset,
                                            min(CHUNK_BYTES, bytes - offset), cudaMemcpyDefault,
                                            job->gpu->stream)))
            cuda_check(job, cudaStreamSynchronize(job->gpu->stream));
}

/*
 * Transfers from or to pageable host memory. CUDA would stage them through its own buffer on one thread, at a
 * fifth of the bus bandwidth. Here each of several workers has a pinned staging buffer and a stream.
 */
constexpr size_t STAGING_BUFFER_BYTES = 1 << 20;
/* The first staged transfer must amortize pinning the buffers. */
constexpr size_t MIN_CHUNKS_TO_START_STAGING = 16;
constexpr size_t MIN_STAGED_CHUNKS = 2;

struct TransferBatch {
    Job *job;
    CopyDirection direction;
    const Transfer *transfers;
};

size_t count_chunks(const Transfer &transfer) {
    return (transfer.bytes + STAGING_BUFFER_BYTES - 1) / STAGING_BUFFER_BYTES;
}

int get_staging_worker_count(const Job *job) {
    return min(job->execution->threads, MAX_STAGING_WORKERS);
}

/* A Task that copies chunk `chunk_index`, counted across all transfers of the TransferBatch `data`. */
void transfer_chunk(void *data, size_t chunk_index, size_t, int worker_index) {
    auto [job, direction, transfer] = *(const TransferBatch *)data;
    for (; chunk_index >= count_chunks(*transfer); transfer++)
        chunk_index -= count_chunks(*transfer);
    size_t offset = chunk_index * STAGING_BUFFER_BYTES,
           bytes = min(STAGING_BUFFER_BYTES, transfer->bytes - offset);
    char *destination = (char *)transfer->destination + offset;
    const char *source = (const char *)transfer->source + offset;
    char *buffer = job->gpu->staging_buffers + worker_index * STAGING_BUFFER_BYTES;
    cudaStream_t stream = job->gpu->staging_streams[worker_index];

    if (direction == HOST_TO_DEVICE)
        source = (const char *)memcpy(buffer, source, bytes);
    cuda_check(job, cudaMemcpyAsync(direction == DEVICE_TO_HOST ? buffer : destination, source, bytes,
                                    cudaMemcpyDefault, stream));
    if (cuda_check(job, cudaStreamSynchronize(stream)) && direction == DEVICE_TO_HOST)
        memcpy(destination, buffer, bytes);
}

/* Creates the staging buffers and streams of `job`, or fails it. */
void start_staging(Job *job) {
    Gpu *gpu = job->gpu;
    size_t bytes = get_staging_worker_count(job) * STAGING_BUFFER_BYTES;
    auto buffers = (char *)allocate_on_host(job, bytes);
    if (buffers == nullptr)
        return;
    cudaError_t error = cudaHostRegister(buffers, bytes, cudaHostRegisterDefault);
    gpu->staging_buffers = error == cudaSuccess ? buffers : nullptr;
    for (int i = 0; cuda_check(job, error) && i < get_staging_worker_count(job); i++)
        error = cudaStreamCreateWithFlags(&gpu->staging_streams[i], cudaStreamNonBlocking);
}

/* Releases whatever start_staging() has created. */
void stop_staging(Job *job) {
    for (cudaStream_t stream : job->gpu->staging_streams)
        if (stream != nullptr)
            cudaStreamDestroy(stream);
    if (job->gpu->staging_buffers != nullptr)
        cudaHostUnregister(job->gpu->staging_buffers);
}

void cuda_transfer(Job *job, CopyDirection direction, const Transfer *transfers, size_t count) {
    size_t chunk_count = 0;
    for (size_t i = 0; i < count; i++)
        chunk_count += count_chunks(transfers[i]);
    if (job->gpu->staging_buffers == nullptr && chunk_count >= MIN_CHUNKS_TO_START_STAGING &&
        get_staging_worker_count(job) > 1)
        start_staging(job);
    if (job->gpu->staging_buffers == nullptr || chunk_count < MIN_STAGED_CHUNKS) {
        for (size_t i = 0; i < count; i++)
            copy_memory(job, transfers[i].destination, transfers[i].source, transfers[i].bytes);
        return;
    }
    TransferBatch batch = {job, direction, transfers};
    synchronize_device(job);
    run_on_workers(job, chunk_count, 1, (int)min(chunk_count, (size_t)get_staging_worker_count(job)),
                   transfer_chunk, &batch);
}

void cuda_open_job(Job *job) {
    if (const char *error_message = cuda_find_gpu())
        fail_job(job, STATUS_NO_GPU, error_message);
    Gpu *gpu = job->gpu = static_cast<Gpu *>(allocate_on_host(job, sizeof(Gpu)));
    if (gpu == nullptr)
        return;

    cudaError_t error = cuda_enter_context();
    gpu->has_context = error == cudaSuccess;
    cuda_bind_context(job);
    int threads_per_multiprocessor = 0;
    if (cuda_check(job, error) &&
        cuda_check(job, cudaDeviceGetAttribute(&threads_per_multiprocessor,
                                               cudaDevAttrMaxThreadsPerMultiProcessor, 0)) &&
        cuda_check(job, cudaStreamCreateWithFlags(&gpu->stream, cudaStreamNonBlocking)) &&
        cuda_check(job, cudaStreamCreateWithFlags(&gpu->copy_stream, cudaStreamNonBlocking)) &&
        cuda_check(job,
                   cudaDeviceGetAttribute(&gpu->multiprocessor_count, cudaDevAttrMultiProcessorCount, 0)) &&
        cuda_check(
            job, cudaDeviceGetAttribute(&gpu->max_shared_bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, 0)))
        gpu->scratch = allocate_on_device(job, SCRATCH_BYTES);
    job->thread_count = job->gpu_thread_count =
        (size_t)gpu->multiprocessor_count * threads_per_multiprocessor;
}

void cuda_close_job(Job *job) {
    stop_staging(job);
    for (cudaStream_t stream : {job->gpu->stream, job->gpu->copy_stream})
        if (stream != nullptr)
            cudaStreamDestroy(stream);
    cudaGetLastError();
    job->gpu = nullptr;
    cuda_leave_context(job->execution);
}

} // namespace

void cuda_wait_with_polling(Job *job, int *stop_flag) {
    const timespec poll_interval = {0, 50000};
    job->gpu->stop_flag = stop_flag;
    while (poll_job(job) && cudaStreamQuery(job->gpu->stream) == cudaErrorNotReady)
        nanosleep(&poll_interval, nullptr);
    if (is_job_ok(job))
        job->gpu->stop_flag = nullptr;
    cuda_synchronize(job);
}

const DeviceOperations GPU_OPERATIONS = {
    .allocate = cuda_allocate,
    .deallocate = cuda_deallocate,
    .get_free_bytes = cuda_get_free_bytes,
    .copy = cuda_copy,
    .transfer = cuda_transfer,
    .clear = cuda_clear,
    .synchronize = cuda_synchronize,
    .sort = cuda_sort,
    .compute_prefix_sum = cuda_compute_prefix_sum,
    .reduce_segments = cuda_reduce_segments,
    .select_flagged = cuda_select_flagged,
    .select_top_k = cuda_select_top_k,
    .pin = cuda_pin,
    .unpin = cuda_unpin,
    .copy_async = cuda_copy_async,
    .open_job = cuda_open_job,
    .close_job = cuda_close_job,
    .bind_context = cuda_bind_context,
    .get_known_error = cuda_get_known_error,
    .get_info = cuda_get_info,
    .prepare_context = cuda_prepare_context,
    .is_context_ready = cuda_is_context_ready,
    .retain_context = cuda_retain_context,
    .release_context = cuda_release_context,
    .shut_down = cuda_shut_down,
};
