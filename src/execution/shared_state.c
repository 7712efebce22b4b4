#include "postgres.h"

#include "miscadmin.h"
#include "storage/lwlock.h"
#include "storage/proc.h"
#include "storage/shmem.h"

#include "execution/build_id.h"
#include "execution/shared_state.h"

static_assert(offsetof(Registry, backends) == 8 && sizeof(BackendEntry) == 16,
              "other builds depend on the layout of Registry");

/*
 * The state of releases up to 0.2.1, which have no build id. They attach to it without checking its size.
 * Release 0.1 has each leader's handle at rings[index], and later ones at rings[index + LEGACY_RING_SHIFT].
 */
constexpr int LEGACY_RING_SHIFT = 2;
typedef struct {
    uint64 host_bytes;
    char progress_slots[1024][56];
    dsm_handle rings[FLEXIBLE_ARRAY_MEMBER];
} LegacyState;

static dsm_segment *create_zeroed_segment(size_t byte_count) {
    dsm_segment *segment = dsm_create(byte_count, 0);
    memset(dsm_segment_address(segment), 0, byte_count);
    return segment;
}

/*
 * Maps the segment called `name`, which lasts until the server stops. Creates it with `byte_count` zeroed
 * bytes if necessary. Only its handle is in the main shared memory: without preloading, only that memory's
 * spare space is available, and a lock table overflow can permanently consume nearly all of it.
 */
static void *attach_named_segment(const char *name, size_t byte_count) {
    bool found;
    dsm_segment *segment;
    LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
    dsm_handle *handle = ShmemInitStruct(name, sizeof *handle, &found);
    if (!found)
        *handle = DSM_HANDLE_INVALID;
    if (*handle == DSM_HANDLE_INVALID) {
        segment = create_zeroed_segment(byte_count);
        dsm_pin_segment(segment);
        *handle = dsm_segment_handle(segment);
    } else {
        segment = dsm_attach(*handle);
        if (segment == nullptr)
            elog(ERROR, "could not attach to shared memory segment \"%s\"", name);
    }
    dsm_pin_mapping(segment);
    LWLockRelease(AddinShmemInitLock);
    return dsm_segment_address(segment);
}

Registry *get_registry(void) {
    static Registry *registry;
    if (registry == nullptr)
        registry = attach_named_segment("graphrank registry",
                                        offsetof(Registry, backends) + MaxBackends * sizeof(BackendEntry));
    return registry;
}

static LegacyState *get_legacy_state(void) {
    static LegacyState *state;
    if (state == nullptr)
        state = attach_named_segment("graphrank", offsetof(LegacyState, rings) +
                                                      (MaxBackends + LEGACY_RING_SHIFT) * sizeof(dsm_handle));
    return state;
}

static ptrdiff_t get_leader_index(void) {
    return (MyProc->lockGroupLeader != nullptr ? MyProc->lockGroupLeader : MyProc) - ProcGlobal->allProcs;
}

BackendEntry *get_leader_entry(void) {
    return &get_registry()->backends[get_leader_index()];
}

uint64 *get_host_byte_counter(void) {
    return &get_legacy_state()->host_bytes;
}

bool is_legacy_leader_reading(void) {
    const dsm_handle *rings = get_legacy_state()->rings;
    ptrdiff_t index = get_leader_index();
    /* If release 0.1 created the segment, it has only MaxBackends handles. */
    ptrdiff_t shifted_index = Min(index + LEGACY_RING_SHIFT, MaxBackends - 1);
    return rings[index] != DSM_HANDLE_INVALID || rings[shifted_index] != DSM_HANDLE_INVALID;
}

static void unregister_build_segment(dsm_segment *segment, Datum entry) {
    __atomic_store_n(&((BackendEntry *)DatumGetPointer(entry))->build_segment, DSM_HANDLE_INVALID,
                     __ATOMIC_RELAXED);
}

/*
 * Attaches to the segment of another backend with this BUILD_ID, or returns NULL if there is none. The caller
 * holds AddinShmemInitLock.
 */
static dsm_segment *attach_build_segment(const Registry *registry) {
    dsm_segment *segment = nullptr;
    for (int i = 0; i < MaxBackends && segment == nullptr; i++) {
        dsm_handle handle = __atomic_load_n(&registry->backends[i].build_segment, __ATOMIC_RELAXED);
        if (handle != DSM_HANDLE_INVALID && registry->backends[i].build_id == BUILD_ID)
            segment = dsm_attach(handle);
    }
    return segment;
}

dsm_segment *get_build_segment(size_t byte_count) {
    static dsm_segment *attached_segment;
    if (attached_segment != nullptr)
        return attached_segment;

    /* Segments are detached in reverse order at exit, so this one's callbacks can use the other two. */
    get_legacy_state();
    Registry *registry = get_registry();
    BackendEntry *entry = &registry->backends[MyProc - ProcGlobal->allProcs];

    LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
    dsm_segment *segment = attach_build_segment(registry);
    if (segment == nullptr)
        segment = create_zeroed_segment(byte_count);
    on_dsm_detach(segment, unregister_build_segment, PointerGetDatum(entry));
    dsm_pin_mapping(segment);
    entry->build_id = BUILD_ID;
    entry->build_segment = dsm_segment_handle(segment);
    LWLockRelease(AddinShmemInitLock);
    return attached_segment = segment;
}
