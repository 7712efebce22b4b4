/*
 * graphrank's shared memory, which connections that run different builds of the library use at the same
 * time. None of it needs the library to be preloaded. Each function attaches on first use and may raise an
 * error; the mappings last until the process exits.
 */
#ifndef GRAPHRANK_EXECUTION_SHARED_STATE_H
#define GRAPHRANK_EXECUTION_SHARED_STATE_H

#include "storage/dsm.h"

/* A backend's entry in the Registry. Only that backend writes it. */
typedef struct {
    uint64 build_id;
    dsm_handle build_segment; /* DSM_HANDLE_INVALID unless the backend is attached to it */
    dsm_handle ring;          /* of the parallel read that the backend leads, or DSM_HANDLE_INVALID */
} BackendEntry;

/* Shared by all builds, so its layout is frozen. New shared data belongs in the build segment. */
typedef struct {
    int32 reader_count;
    int32 idle_context_count;
    BackendEntry backends[FLEXIBLE_ARRAY_MEMBER]; /* indexed by PGPROC */
} Registry;

Registry *get_registry(void);

/* Returns the entry of this process's parallel leader, or its own if it has none. */
BackendEntry *get_leader_entry(void);

/*
 * Returns the segment that the backends with this BUILD_ID share. The first one creates it with
 * `byte_count` zeroed bytes, and it is destroyed when the last one exits.
 */
dsm_segment *get_build_segment(size_t byte_count);

/* Returns the counter of host memory that all builds share, including releases up to 0.2.1. */
uint64 *get_host_byte_counter(void);

/* Returns true if this worker's leader is in a parallel read of a release up to 0.2.1. */
bool is_legacy_leader_reading(void);

#endif
