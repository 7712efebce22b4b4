/* Converts a job's Status to a PostgreSQL error. */
#ifndef GRAPHRANK_EXECUTION_ERRORS_H
#define GRAPHRANK_EXECUTION_ERRORS_H

#include "runtime/job.h"

/* Returns the static error message for `status`. */
const char *get_status_message(Status status);

/* Raises the error for `status`, unless it is STATUS_SUCCESS. `reason` is its detail, or NULL. */
void report_status_error(Status status, const char *reason);
/* Raises STATUS_GPU_LIMIT or STATUS_GPU_MEMORY for a streamed job that needs `required_bytes`. */
[[noreturn]] void report_gpu_memory_error(Status status, uint64 required_bytes);

#endif
