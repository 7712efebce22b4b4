/*
 * A mock of the GPU's table of functions, for testing GPU memory limits and streaming without a GPU. The CPU
 * runs the kernels, on memory that is accounted as the GPU's. An asynchronous copy completes as late as is
 * allowed. A transfer of any size fails if its arrays do not match its direction, and so does a call from a
 * thread that has not bound the context.
 */
#include <stdlib.h>
#include <string.h>

#include "cpu/device.h"
#include "runtime/memory.h"

constexpr size_t MEMORY_BYTES = (size_t)16 << 30;
constexpr size_t PADDING_BYTES = 1024; /* CPU kernels read slightly past the end of an array */
constexpr int MAX_PENDING_COPIES = 64;

static void mock_synchronize(Job *job);

typedef struct MockArray {
    struct MockArray *next;
    size_t bytes;
    char memory[];
} MockArray;

/* All allocations of the process, as in a CUDA context. */
static MockArray *arrays;
static pthread_mutex_t arrays_lock = PTHREAD_MUTEX_INITIALIZER;

struct Gpu {
    int pending_count;
    Transfer pending_copies[MAX_PENDING_COPIES];
};

static const char *mock_get_known_error(void) {
    return nullptr;
}

static GpuInfo mock_get_info(void) {
    return (GpuInfo){.name = "mock", .memory_bytes = MEMORY_BYTES};
}

/* The context becomes ready when this call's CPU job enters PHASE_COMPUTE. */
static const ExecutionContext *preparing_execution;

static void mock_prepare_context(const ExecutionContext *execution) {
    preparing_execution = execution;
}

static bool mock_is_context_ready(void) {
    return preparing_execution->progress->phase == PHASE_COMPUTE;
}

static void mock_shut_down(void) {}

static void mock_retain_context(void) {}

static void mock_release_context(const ExecutionContext *execution) {}

static thread_local bool is_context_bound;

static void mock_bind_context(Job *job) {
    is_context_bound |= job->gpu != nullptr;
}

static void check_context_bound(Job *job) {
    if (!is_context_bound)
        fail_job(job, STATUS_GPU_FAULT, "the calling thread has not bound the CUDA context");
}

static void mock_open_job(Job *job) {
    job->gpu = allocate_on_host(job, sizeof *job->gpu);
    mock_bind_context(job);
    job->gpu_thread_count = job->thread_count;
}

static void mock_close_job(Job *job) {
    job->gpu = nullptr;
    is_context_bound = false;
}

static void *mock_allocate(Job *job, size_t bytes) {
    check_context_bound(job);
    MockArray *array = calloc(1, sizeof *array + bytes + PADDING_BYTES);
    if (array == nullptr) {
        fail_job(job, STATUS_GPU_MEMORY, nullptr);
        return nullptr;
    }
    pthread_mutex_lock(&arrays_lock);
    *array = (MockArray){arrays, bytes};
    arrays = array;
    pthread_mutex_unlock(&arrays_lock);
    return array->memory;
}

static void mock_deallocate(Job *job, void *memory, size_t bytes) {
    check_context_bound(job);
    pthread_mutex_lock(&arrays_lock);
    MockArray **link = &arrays;
    while ((*link)->memory != memory)
        link = &(*link)->next;
    MockArray *array = *link;
    *link = array->next;
    pthread_mutex_unlock(&arrays_lock);
    free(array);
}

/* Returns true if `memory` points into an array from mock_allocate(). */
static bool is_on_gpu(const void *memory) {
    pthread_mutex_lock(&arrays_lock);
    const MockArray *array = arrays;
    while (array != nullptr && (uintptr_t)memory - (uintptr_t)array->memory >= array->bytes)
        array = array->next;
    pthread_mutex_unlock(&arrays_lock);
    return array != nullptr;
}

static void mock_transfer(Job *job, CopyDirection direction, const Transfer *transfers, size_t count) {
    check_context_bound(job);
    for (const Transfer *transfer = transfers; transfer < transfers + count; transfer++)
        if (transfer->bytes > 0 && (is_on_gpu(transfer->destination) != (direction == HOST_TO_DEVICE) ||
                                    is_on_gpu(transfer->source) != (direction == DEVICE_TO_HOST)))
            fail_job(job, STATUS_GPU_FAULT,
                     "the source or destination of a transfer does not match its direction");
    cpu_transfer(job, direction, transfers, count);
}

static size_t mock_get_free_bytes(Job *job) {
    return is_job_ok(job) ? MEMORY_BYTES - job->execution->device_bytes : 0;
}

static bool mock_pin(Job *job, void *memory, size_t bytes) {
    return true;
}

static void mock_unpin(Job *job, void *memory) {}

/* Zeroes `destination` and queues the copy, so that a read before mock_synchronize() gets wrong data. */
static void mock_copy_async(Job *job, void *destination, const void *source, size_t bytes) {
    if (job->gpu->pending_count == MAX_PENDING_COPIES)
        mock_synchronize(job);
    memset(destination, 0, bytes);
    job->gpu->pending_copies[job->gpu->pending_count++] = (Transfer){destination, source, bytes};
}

static void mock_synchronize(Job *job) {
    check_context_bound(job);
    for (const Transfer *copy = job->gpu->pending_copies;
         copy < job->gpu->pending_copies + job->gpu->pending_count; copy++)
        memcpy(copy->destination, copy->source, copy->bytes);
    job->gpu->pending_count = 0;
}

const DeviceOperations GPU_OPERATIONS = {
    .allocate = mock_allocate,
    .deallocate = mock_deallocate,
    .get_free_bytes = mock_get_free_bytes,
    .copy = cpu_copy,
    .transfer = mock_transfer,
    .clear = cpu_clear,
    .synchronize = mock_synchronize,
    .sort = cpu_sort,
    .compute_prefix_sum = cpu_compute_prefix_sum,
    .reduce_segments = cpu_reduce_segments,
    .select_flagged = cpu_select_flagged,
    .select_top_k = cpu_select_top_k,
    .pin = mock_pin,
    .unpin = mock_unpin,
    .copy_async = mock_copy_async,
    .open_job = mock_open_job,
    .close_job = mock_close_job,
    .bind_context = mock_bind_context,
    .get_known_error = mock_get_known_error,
    .get_info = mock_get_info,
    .prepare_context = mock_prepare_context,
    .is_context_ready = mock_is_context_ready,
    .retain_context = mock_retain_context,
    .release_context = mock_release_context,
    .shut_down = mock_shut_down,
};
