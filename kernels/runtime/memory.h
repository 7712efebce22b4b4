/*
 * The allocator for host and device memory. It enforces the limits, records the peaks and registers every
 * array with its owner, so that ending a job frees them all. Worker threads allocate too, which rules out
 * palloc.
 */
#ifndef GRAPHRANK_RUNTIME_MEMORY_H
#define GRAPHRANK_RUNTIME_MEMORY_H

#include "runtime/job_state.h"

#ifdef __cplusplus
extern "C" {
#endif

constexpr size_t HUGE_PAGE_BYTES = (size_t)2 << 20;

/* Returns the size that an allocation of `bytes` is rounded up to, and that counts against the limits. */
static inline size_t get_allocated_bytes(size_t bytes) {
    size_t granularity = bytes >= HUGE_PAGE_BYTES ? HUGE_PAGE_BYTES : 64;
    return bytes == 0 ? granularity : (bytes + granularity - 1) / granularity * granularity;
}

/* Return `bytes` of zeroed memory on the host or on job->device, or NULL if `job` has failed. Thread-safe. */
void *allocate_on_host(Job *job, size_t bytes);
void *allocate_on_device(Job *job, size_t bytes);

/* Frees `memory`, which `job` must own unless it is NULL. Thread-safe. */
void free_array(Job *job, const void *memory);

/* Frees the allocations in `list` that are on `device`, newest first. */
void free_allocations(Job *job, AllocationList *list, Device device);

/* Moves `memory`, which may be NULL, to `new_owner`. Both owners must have the same ExecutionContext. */
void transfer_allocation(AllocationList *old_owner, AllocationList *new_owner, const void *memory);

/*
 * Lets the GPU access `bytes` of host memory at `memory` until release_job_gpu(), which the array must
 * outlive. Pinned ranges may not overlap, and a copy must lie within one. Takes about 0.4 ms per megabyte.
 */
void pin_host_memory(Job *job, const void *memory, size_t bytes);

/* A bump allocator in host memory for small items that live as long as the job. Initialize it to zero. */
typedef struct {
    char *next;
    size_t free_bytes;
    size_t page_bytes;
} Arena;

/*
 * Returns `bytes` from `arena`, without padding or alignment. Pages grow up to `max_page_bytes`. Returns NULL
 * if a new page was needed and `job` has failed.
 */
void *allocate_from_arena(Job *job, Arena *arena, size_t bytes, size_t max_page_bytes);

/* Returns how many more bytes the limits and job->device currently allow. */
size_t get_available_bytes(Job *job);

#ifdef __cplusplus
}
#endif

#endif
