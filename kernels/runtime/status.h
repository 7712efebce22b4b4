/* The status codes and progress counters through which a job reports to its caller. */
#ifndef GRAPHRANK_RUNTIME_STATUS_H
#define GRAPHRANK_RUNTIME_STATUS_H

#include <stdint.h>

typedef enum {
    STATUS_SUCCESS,
    STATUS_CANCELLED,
    STATUS_HOST_LIMIT,
    STATUS_HOST_MEMORY,
    STATUS_NO_THREAD,
    STATUS_TOO_MANY_VERTICES,
    STATUS_TOO_MANY_ROWS,
    STATUS_UNKNOWN_VERTEX,
    STATUS_PATH_LENGTH_OVERFLOW,
    STATUS_RESTART_ON_GPU, /* the caller aborted a speculative CPU job */
    /* A job that failed with one of the following can be repeated on the CPU. */
    STATUS_NO_GPU,
    STATUS_GPU_LIMIT,
    STATUS_GPU_MEMORY,
    STATUS_GPU_FAULT,
    STATUS_GPU_ITERATION_LIMIT,
} Status;

static inline bool is_gpu_memory_error(Status status) {
    return status == STATUS_GPU_LIMIT || status == STATUS_GPU_MEMORY;
}

typedef enum {
    PHASE_PLAN,
    PHASE_WAIT,
    PHASE_READ,
    PHASE_BUILD,
    PHASE_COMPUTE,
    PHASE_OUTPUT,
    PHASE_COMPARE,
    PHASE_WRITE,
    PHASE_INDEX,
    PHASE_COUNT,
} Phase;

typedef struct {
    Phase phase;
    uint64_t done;
    uint64_t total; /* 0 if unknown */
} Progress;

#endif
