/*
 * A job's lifecycle. With the headers that it includes, this is the runtime's interface to PostgreSQL and to
 * the algorithms: plain C, flat arrays and status codes.
 *
 * A Job owns the resources of one computation (memory, threads, GPU streams), and end_job() releases them.
 */
#ifndef GRAPHRANK_RUNTIME_JOB_H
#define GRAPHRANK_RUNTIME_JOB_H

#include "runtime/arrays.h"
#include "runtime/gpu_context.h"
#include "runtime/job_state.h"
#include "runtime/memory.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Initializes `job`. For DEVICE_GPU, open_job_gpu() must follow before the device is used. */
void start_job(Job *job, ExecutionContext *execution, Device device);

/* Sets job->device, and returns its previous value. For DEVICE_GPU, the GPU must be open. */
Device switch_device(Job *job, Device device);

/*
 * These enclose the computation that follows an algorithm's build. A job with returns_to_gpu computes on the
 * GPU, and once more on the CPU if that fails and fallback is allowed. Any other job computes once, on its
 * current device.
 *
 *     move_job_to_gpu(job);
 *     do compute(...); while (fall_back_to_cpu(job));
 *
 * `compute` gets the build's arrays through ensure_on_device() and open_edge_store(), and frees none of them.
 */
void move_job_to_gpu(Job *job);
bool fall_back_to_cpu(Job *job);

/* Frees the GPU memory of `job` and closes the GPU, if it is open. Host arrays stay valid. */
void release_job_gpu(Job *job);

/* Releases all resources of `job`. Does nothing if it is zeroed or has ended. */
void end_job(Job *job);

#ifdef __cplusplus
}
#endif

#endif
