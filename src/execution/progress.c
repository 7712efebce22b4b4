#include "postgres.h"

#include "catalog/pg_authid.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"

#include "execution/progress.h"

PG_FUNCTION_INFO_V1(graphrank_progress);

static const char *const PHASE_NAMES[PHASE_COUNT] = {
    [PHASE_PLAN] = "plan",       [PHASE_WAIT] = "wait",       [PHASE_READ] = "read",
    [PHASE_BUILD] = "build",     [PHASE_COMPUTE] = "compute", [PHASE_OUTPUT] = "output",
    [PHASE_COMPARE] = "compare", [PHASE_WRITE] = "write",     [PHASE_INDEX] = "index",
};

ProgressSlot *acquire_progress_slot(const char *algorithm) {
    ProgressSlot *slots = get_progress_slots();
    for (ProgressSlot *slot = slots; slot < slots + PROGRESS_SLOT_COUNT; slot++) {
        int expected_pid = 0;
        if (!__atomic_compare_exchange_n(&slot->pid, &expected_pid, -1, false, __ATOMIC_ACQUIRE,
                                         __ATOMIC_RELAXED))
            continue;
        slot->role = GetUserId();
        slot->progress = (Progress){};
        strlcpy(slot->algorithm, algorithm, sizeof slot->algorithm);
        __atomic_store_n(&slot->pid, MyProcPid, __ATOMIC_RELEASE);
        return slot;
    }
    return nullptr;
}

void release_progress_slot(ProgressSlot *slot) {
    if (slot != nullptr)
        __atomic_store_n(&slot->pid, 0, __ATOMIC_RELEASE);
}

bool can_see_role_activity(Oid role) {
    return has_privs_of_role(GetUserId(), role) || has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS);
}

/* Copies `slot` without a lock. Returns false if it is free, or if its owner changed during the copy. */
static bool copy_progress_slot(const ProgressSlot *slot, ProgressSlot *copy) {
    int pid = __atomic_load_n(&slot->pid, __ATOMIC_ACQUIRE);
    *copy = *slot;
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    return pid > 0 && copy->pid == pid && __atomic_load_n(&slot->pid, __ATOMIC_RELAXED) == pid &&
           slot->role == copy->role;
}

/* Returns a row for each running computation that the current role may see. */
Datum graphrank_progress(PG_FUNCTION_ARGS) {
    InitMaterializedSRF(fcinfo, 0);
    const ReturnSetInfo *result = (ReturnSetInfo *)fcinfo->resultinfo;
    for (int i = 0; i < PROGRESS_SLOT_COUNT; i++) {
        ProgressSlot slot;
        if (!copy_progress_slot(&get_progress_slots()[i], &slot) || !can_see_role_activity(slot.role))
            continue;
        /* `total` may be an estimate, which `done` can exceed. */
        Datum values[] = {Int32GetDatum(slot.pid), CStringGetTextDatum(slot.algorithm),
                          CStringGetTextDatum(PHASE_NAMES[slot.progress.phase]),
                          UInt64GetDatum(slot.progress.done),
                          UInt64GetDatum(Max(slot.progress.total, slot.progress.done))};
        bool nulls[] = {false, false, false, false, slot.progress.total == 0};
        tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
    }
    return (Datum)0;
}
