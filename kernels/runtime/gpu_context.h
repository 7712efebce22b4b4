/* The process's GPU context, which jobs and graphs share. cuda/context.cu describes its lifetime. */
#ifndef GRAPHRANK_RUNTIME_GPU_CONTEXT_H
#define GRAPHRANK_RUNTIME_GPU_CONTEXT_H

#include "runtime/device_operations.h"

/* Returns why no GPU is usable, as far as is known without initializing CUDA, or NULL. */
static inline const char *get_known_gpu_error(void) {
    return GPU_OPERATIONS.get_known_error();
}

/* Initializes the driver, but no context, and returns the GPU's properties or why it is unusable. */
static inline GpuInfo describe_gpu(void) {
    return GPU_OPERATIONS.get_info();
}

/*
 * Creates the context on a background thread, unless execution->max_idle_contexts are already idle. If no job
 * uses it, it is destroyed after a timeout.
 */
static inline void prepare_gpu_context(const ExecutionContext *execution) {
    GPU_OPERATIONS.prepare_context(execution);
}

/* Returns true if the context exists, so that opening the GPU is fast. Call prepare_gpu_context() first. */
static inline bool is_gpu_context_ready(void) {
    return GPU_OPERATIONS.is_context_ready();
}

/* Acquires the context and streams for `job`, or fails it. Block signals first: CUDA starts threads. */
static inline void open_job_gpu(Job *job) {
    GPU_OPERATIONS.open_job(job);
}

/*
 * Makes the context current in the calling thread, if `job` has the GPU open. Every thread but the one that
 * called open_job_gpu() must call this before it uses the GPU. release_job_gpu() restores the previous
 * context of the thread that calls it; the job's other threads must have exited by then.
 */
static inline void bind_gpu_context(Job *job) {
    GPU_OPERATIONS.bind_context(job);
}

/* Add and drop a graph's reference to the context. Call both only while a job has the GPU open. */
static inline void retain_gpu_context(void) {
    GPU_OPERATIONS.retain_context();
}

static inline void release_gpu_context(const ExecutionContext *execution) {
    GPU_OPERATIONS.release_context(execution);
}

/* Joins the thread that manages an idle context. Call it before the process exits. */
static inline void shut_down_gpu(void) {
    GPU_OPERATIONS.shut_down();
}

#endif
