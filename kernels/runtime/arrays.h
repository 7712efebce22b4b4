/*
 * Copying and sorting arrays. "Device memory" is that of job->device, so host memory for a job on the CPU. If
 * the job has failed, these functions access no array, and new arrays are NULL.
 */
#ifndef GRAPHRANK_RUNTIME_ARRAYS_H
#define GRAPHRANK_RUNTIME_ARRAYS_H

#include "runtime/memory.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Copies `bytes` within device memory, or between it and host memory. */
void copy_memory(Job *job, void *destination, const void *source, size_t bytes);

/* Performs `count` transfers in `direction`. For large arrays this is faster than copy_memory(). */
void transfer_arrays(Job *job, CopyDirection direction, const Transfer *transfers, size_t count);

/* Transfers `bytes` from host memory at `source` to device memory at `destination`. */
void copy_to_device(Job *job, void *destination, const void *source, size_t bytes);

/* Zeroes `bytes` of device memory at `memory`. */
void clear_on_device(Job *job, void *memory, size_t bytes);

/* Returns a new copy in device memory of the host array `source`. */
void *upload_array(Job *job, const void *source, size_t bytes);

/* Return a new copy in host memory of the device array `source`. move_to_host() also frees `source`. */
void *download_array(Job *job, const void *source, size_t bytes);
void *move_to_host(Job *job, const void *source, size_t bytes);

/* Returns `array`, a result of the build, or a copy in device memory if the job has moved to the GPU. */
void *ensure_on_device(Job *job, void *array, size_t bytes);

/*
 * Starts a copy from or to pinned memory, for a job on the GPU. It runs concurrently with kernels, earlier
 * ones included, until synchronize_device() has waited for both.
 */
void copy_async(Job *job, void *destination, const void *source, size_t bytes);
void synchronize_device(Job *job);

/*
 * Sorts `count` pairs in device memory by the key bits in `mask`, and may replace both arrays. *values may be
 * NULL. The sort is stable, so its result is the same on every device.
 */
void sort_on_device(Job *job, uint64_t **keys, uint64_t **values, size_t count, uint64_t mask);

/* The same by whole keys, for a job on the CPU. Skips sorted input, and the high bits that all keys share. */
void sort_on_host(Job *job, uint64_t **keys, uint64_t **values, size_t count);

/* For a job on the CPU: about doubles *capacity, and moves the full `array` to a new one of that size. */
void *grow_host_array(Job *job, void *array, size_t *capacity, size_t item_bytes);

#ifdef __cplusplus
}
#endif

#endif
