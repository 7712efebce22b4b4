/* Server-wide resources: parallel workers, GPU slots, progress slots and locks. None needs preloading. */
#ifndef GRAPHRANK_EXECUTION_SERVER_H
#define GRAPHRANK_EXECUTION_SERVER_H

#include "storage/dsm.h"

#include "runtime/job.h"

/* Concurrent computations beyond this count run, but do not appear in the view `progress`. */
constexpr int PROGRESS_SLOT_COUNT = 1024;

typedef struct {
    int pid; /* 0 if the slot is free; negative while it is being initialized */
    Oid role;
    char algorithm[24];
    Progress progress;
} ProgressSlot;

/* Returns the server-wide counter of idle CUDA contexts. */
int *get_idle_context_counter(void);

/* Reserves up to `requested_count` parallel workers that no other read has. Returns how many. */
int reserve_read_workers(int requested_count);
/* Releases *reserved_count workers, and sets it to 0. */
void release_read_workers(int *reserved_count);

/* In a leader: publishes the ring of its current read, or DSM_HANDLE_INVALID after the read. */
void publish_ring_handle(dsm_handle handle);
/* In a worker: returns the handle that its leader published. Raises an error if that runs another build. */
dsm_handle get_leader_ring_handle(void);

/*
 * Returns the build segment. Its detach callbacks run at process exit, while all of graphrank's shared state
 * is still mapped.
 */
dsm_segment *get_server_segment(void);

/* Returns the shared array of PROGRESS_SLOT_COUNT slots. */
ProgressSlot *get_progress_slots(void);

/*
 * Counts CUDA's file descriptors against max_files_per_process, for the rest of the process's life.
 * Idempotent. Call it before anything that may start CUDA.
 */
void reserve_cuda_descriptors(void);

/* Waits in FIFO order for one of the max_gpu_jobs slots, and returns its index. An abort releases it. */
int acquire_gpu_slot(void);
/* Acquires a GPU slot without waiting. Returns -1 if none is free or another backend is waiting. */
int try_acquire_gpu_slot(void);
void release_gpu_slot(int slot);

/*
 * Locks the table name with `name_hash` in `schema` against other refreshes, until the transaction ends.
 * Unlike a lock on the table, this does not conflict with autovacuum.
 */
void acquire_refresh_lock(Oid schema, uint32 name_hash);

#endif
