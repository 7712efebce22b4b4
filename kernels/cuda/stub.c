/* The GPU's table of functions in a build without nvcc. Opening the GPU or using it fails the job. */
#include "cpu/device.h"
#include "runtime/job_state.h"

static const char *stub_get_known_error(void) {
    return "graphrank was built without CUDA";
}

static GpuInfo stub_get_info(void) {
    return (GpuInfo){.error_message = stub_get_known_error()};
}

static void stub_open_job(Job *job) {
    fail_job(job, STATUS_NO_GPU, stub_get_known_error());
}

static void *stub_allocate(Job *job, size_t bytes) {
    stub_open_job(job);
    return nullptr;
}

static size_t stub_get_free_bytes(Job *job) {
    return 0;
}

static bool stub_pin(Job *job, void *memory, size_t bytes) {
    return false;
}

static bool stub_is_context_ready(void) {
    return false;
}

static void stub_deallocate(Job *job, void *memory, size_t bytes) {}
static void stub_synchronize(Job *job) {}
static void stub_unpin(Job *job, void *memory) {}
static void stub_copy_async(Job *job, void *destination, const void *source, size_t bytes) {}
static void stub_close_job(Job *job) {}
static void stub_bind_context(Job *job) {}
static void stub_prepare_context(const ExecutionContext *execution) {}
static void stub_retain_context(void) {}
static void stub_release_context(const ExecutionContext *execution) {}
static void stub_shut_down(void) {}

const DeviceOperations GPU_OPERATIONS = {
    .allocate = stub_allocate,
    .deallocate = stub_deallocate,
    .get_free_bytes = stub_get_free_bytes,
    .copy = cpu_copy,
    .transfer = cpu_transfer,
    .clear = cpu_clear,
    .synchronize = stub_synchronize,
    .sort = cpu_sort,
    .compute_prefix_sum = cpu_compute_prefix_sum,
    .reduce_segments = cpu_reduce_segments,
    .select_flagged = cpu_select_flagged,
    .select_top_k = cpu_select_top_k,
    .pin = stub_pin,
    .unpin = stub_unpin,
    .copy_async = stub_copy_async,
    .open_job = stub_open_job,
    .close_job = stub_close_job,
    .bind_context = stub_bind_context,
    .get_known_error = stub_get_known_error,
    .get_info = stub_get_info,
    .prepare_context = stub_prepare_context,
    .is_context_ready = stub_is_context_ready,
    .retain_context = stub_retain_context,
    .release_context = stub_release_context,
    .shut_down = stub_shut_down,
};
