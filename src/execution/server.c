#include "postgres.h"

#include "miscadmin.h"
#include "storage/fd.h"
#include "storage/latch.h"
#include "storage/lock.h"
#include "utils/inval.h"
#include "utils/wait_event.h"

#include "execution/build_id.h"
#include "execution/server.h"
#include "execution/settings.h"
#include "execution/shared_state.h"

/*
 * Lock tags are shared with other builds, so these values are frozen. The class is "rank" in ASCII, and is
 * pg_locks.classid. The kinds differ from those of SQL's advisory locks.
 */
constexpr int GPU_LOCK_CLASS = 0x72616E6B;
constexpr int GPU_LOCK_KIND = 3;
constexpr int REFRESH_LOCK_KIND = 4;
constexpr int GPU_QUEUE_SLOT = -1; /* its lock orders the waiters */

constexpr int GPU_SLOT_POLL_MS = 5;
/* An upper bound on the file descriptors that CUDA opens for one context. */
constexpr int CUDA_DESCRIPTOR_COUNT = 64;

/* The contents of the build segment. Only processes of one build share it, so its layout may change. */
typedef struct {
    ProgressSlot progress_slots[PROGRESS_SLOT_COUNT];
} ServerState;

/* Stops the CUDA context thread, which updates the registry, before the registry is unmapped. */
static void shut_down_gpu_on_detach(dsm_segment *segment, Datum argument) {
    shut_down_gpu();
}

dsm_segment *get_server_segment(void) {
    static bool is_callback_registered;
    dsm_segment *segment = get_build_segment(sizeof(ServerState));
    if (!is_callback_registered)
        on_dsm_detach(segment, shut_down_gpu_on_detach, 0);
    is_callback_registered = true;
    return segment;
}

int *get_idle_context_counter(void) {
    return &get_registry()->idle_context_count;
}

int reserve_read_workers(int requested_count) {
    int *counter = &get_registry()->reader_count, max_count = Min(max_parallel_workers, max_worker_processes);
    int used_count = __atomic_load_n(counter, __ATOMIC_RELAXED), granted_count;
    do
        granted_count = Max(Min(requested_count, max_count - used_count), 0);
    while (!__atomic_compare_exchange_n(counter, &used_count, used_count + granted_count, true,
                                        __ATOMIC_RELAXED, __ATOMIC_RELAXED));
    return granted_count;
}

void release_read_workers(int *reserved_count) {
    if (*reserved_count > 0)
        __atomic_sub_fetch(&get_registry()->reader_count, *reserved_count, __ATOMIC_RELAXED);
    *reserved_count = 0;
}

ProgressSlot *get_progress_slots(void) {
    return ((ServerState *)dsm_segment_address(get_server_segment()))->progress_slots;
}

void publish_ring_handle(dsm_handle handle) {
    BackendEntry *entry = get_leader_entry();
    entry->build_id = BUILD_ID;
    entry->ring = handle;
}

dsm_handle get_leader_ring_handle(void) {
    const BackendEntry *entry = get_leader_entry();
    if (entry->ring != DSM_HANDLE_INVALID ? entry->build_id != BUILD_ID : is_legacy_leader_reading())
        report_build_mismatch_error();
    return entry->ring;
}

void reserve_cuda_descriptors(void) {
    static int reserved_count;
    /* AcquireExternalFD() fails once a third of max_safe_fds is external, so half of that stays available. */
    for (; reserved_count < Min(CUDA_DESCRIPTOR_COUNT, max_safe_fds / 6); reserved_count++)
        ReserveExternalFD();
}

/* Returns the lock tag of `slot`. Its database is InvalidOid, so that all databases share the lock. */
static LOCKTAG make_gpu_slot_tag(int slot) {
    LOCKTAG tag;
    SET_LOCKTAG_ADVISORY(tag, InvalidOid, GPU_LOCK_CLASS, slot + 1, GPU_LOCK_KIND);
    return tag;
}

/* Locks the first free GPU slot and returns its index, or returns -1. */
static int lock_free_gpu_slot(void) {
    for (int slot = 0; slot < settings.max_gpu_jobs; slot++) {
        LOCKTAG tag = make_gpu_slot_tag(slot);
        if (LockAcquire(&tag, ExclusiveLock, false, true) != LOCKACQUIRE_NOT_AVAIL)
            return slot;
    }
    return -1;
}

/* A process can wait for only one lock, so the head of the queue polls for whichever slot is free first. */
int acquire_gpu_slot(void) {
    LOCKTAG queue_tag = make_gpu_slot_tag(GPU_QUEUE_SLOT);
    LockAcquire(&queue_tag, ExclusiveLock, false, false);
    int slot;
    while ((slot = lock_free_gpu_slot()) < 0) {
        WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, GPU_SLOT_POLL_MS,
                  PG_WAIT_EXTENSION);
        ResetLatch(MyLatch);
        CHECK_FOR_INTERRUPTS();
    }
    LockRelease(&queue_tag, ExclusiveLock, false);
    return slot;
}

int try_acquire_gpu_slot(void) {
    LOCKTAG queue_tag = make_gpu_slot_tag(GPU_QUEUE_SLOT);
    if (LockAcquire(&queue_tag, ExclusiveLock, false, true) == LOCKACQUIRE_NOT_AVAIL)
        return -1;
    int slot = lock_free_gpu_slot();
    LockRelease(&queue_tag, ExclusiveLock, false);
    return slot;
}

void release_gpu_slot(int slot) {
    LOCKTAG tag = make_gpu_slot_tag(slot);
    LockRelease(&tag, ExclusiveLock, false);
}

void acquire_refresh_lock(Oid schema, uint32 name_hash) {
    LOCKTAG tag;
    SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, schema, name_hash, REFRESH_LOCK_KIND);
    LockAcquire(&tag, ExclusiveLock, false, false);
    AcceptInvalidationMessages(); /* the previous lock holder may have created the table */
}
