/* A job's lifecycle: start, change of device, and end. */
#include "runtime/job.h"
#include "cpu/thread_pool.h"

void start_job(Job *job, ExecutionContext *execution, Device device) {
    *job = (Job){.device = device, .allocations = {PTHREAD_MUTEX_INITIALIZER}};
    job->execution = execution;
    job->thread_count = execution->threads;
}

Device switch_device(Job *job, Device device) {
    Device previous_device = job->device;
    job->device = device;
    job->thread_count = device == DEVICE_GPU ? job->gpu_thread_count : (size_t)job->execution->threads;
    return previous_device;
}

void move_job_to_gpu(Job *job) {
    if (!job->returns_to_gpu || !poll_job(job))
        return;
    sigset_t previous_mask = block_all_signals();
    job->device = DEVICE_GPU;
    open_job_gpu(job);
    pthread_sigmask(SIG_SETMASK, &previous_mask, nullptr);
}

bool fall_back_to_cpu(Job *job) {
    if (!job->returns_to_gpu || !job->execution->may_fall_back || get_job_status(job) < STATUS_NO_GPU)
        return false;
    release_job_gpu(job);
    switch_device(job, DEVICE_CPU);
    job->fallback_status = get_job_status(job);
    job->returns_to_gpu = job->is_streamed = false;
    __atomic_store_n(&job->status, STATUS_SUCCESS, __ATOMIC_RELAXED);
    return true;
}

void release_job_gpu(Job *job) {
    if (job->gpu == nullptr)
        return;
    stop_thread_pool(job); /* its threads have bound the context */
    bind_gpu_context(job);
    free_allocations(job, &job->allocations, DEVICE_GPU);
    GPU_OPERATIONS.close_job(job);
}

void end_job(Job *job) {
    if (job->execution == nullptr)
        return;
    fail_job(job, STATUS_CANCELLED, nullptr);
    stop_thread_pool(job);
    release_job_gpu(job);
    free_allocations(job, &job->allocations, DEVICE_CPU);
    job->execution = nullptr;
}
