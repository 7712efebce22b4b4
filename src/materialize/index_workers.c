#include "postgres.h"

#include "access/genam.h"
#include "access/itup.h"
#include "access/parallel.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "optimizer/paths.h"
#include "storage/proc.h"
#include "utils/memutils.h"

#include "execution/build_id.h"
#include "execution/settings.h"
#include "materialize/index_workers.h"

static constexpr int MAX_WORKERS = 8; /* further workers only contend for the WAL */
static constexpr int BATCH_BYTES = 64 * 1024;
static constexpr int QUEUE_BYTES = 4 * BATCH_BYTES;
static constexpr int ENTRIES_PER_PAGE = 256; /* an estimate, to compare with min_parallel_index_scan_size */

/* Releases up to 0.2.1 use keys 0 and 1, and no build id. BUILD_ID_KEY must be equal in all builds. */
enum { BUILD_ID_KEY = 2, TASK_KEY, QUEUES_KEY };

typedef struct {
    Oid table_oid;
    Oid index_oid;
    bool is_key_unchanged;
} IndexTask;

struct IndexWorkers {
    ParallelContext *context;
    TupleDesc columns;
    StringInfoData batch; /* index tuples, each aligned */
    int next_worker;      /* receives the next batch */
    shm_mq_handle *queues[MAX_WORKERS];
};

static shm_mq *get_worker_queue(shm_toc *toc, int worker_index) {
    return (shm_mq *)((char *)shm_toc_lookup(toc, QUEUES_KEY, false) + (size_t)worker_index * QUEUE_BYTES);
}

PGDLLEXPORT void graphrank_index_worker(dsm_segment *segment, shm_toc *toc);

/* A worker's entry point: inserts each batch from its queue in `toc`, until the leader detaches. */
void graphrank_index_worker(dsm_segment *segment, shm_toc *toc) {
    const uint64 *leader_build_id = shm_toc_lookup(toc, BUILD_ID_KEY, true);
    if (leader_build_id == nullptr || *leader_build_id != BUILD_ID)
        report_build_mismatch_error();

    const IndexTask *task = shm_toc_lookup(toc, TASK_KEY, false);
    shm_mq_set_receiver(get_worker_queue(toc, ParallelWorkerNumber), MyProc);
    shm_mq_handle *queue = shm_mq_attach(get_worker_queue(toc, ParallelWorkerNumber), segment, nullptr);
    Relation table = table_open(task->table_oid, RowExclusiveLock),
             index = index_open(task->index_oid, RowExclusiveLock);
    IndexInfo *index_info = BuildIndexInfo(index);
    MemoryContext row_context =
        AllocSetContextCreate(CurrentMemoryContext, "graphrank index", ALLOCSET_DEFAULT_SIZES);

    Size batch_bytes;
    void *batch;
    while (shm_mq_receive(queue, &batch_bytes, &batch, false) == SHM_MQ_SUCCESS) {
        MemoryContext old_context = MemoryContextSwitchTo(row_context);
        for (char *cursor = batch; cursor < (char *)batch + batch_bytes;
             cursor += IndexTupleSize((IndexTuple)cursor)) {
            Datum values[INDEX_MAX_KEYS];
            bool nulls[INDEX_MAX_KEYS];
            IndexTuple entry = (IndexTuple)cursor;
            CHECK_FOR_INTERRUPTS();
            index_deform_tuple(entry, RelationGetDescr(index), values, nulls);
            index_insert(index, values, nulls, &entry->t_tid, table, UNIQUE_CHECK_NO, task->is_key_unchanged,
                         index_info);
            MemoryContextReset(row_context);
        }
        MemoryContextSwitchTo(old_context);
    }
    index_close(index, RowExclusiveLock);
    table_close(table, RowExclusiveLock);
}

/*
 * Launches up to `requested_count` workers for `task`, each with a queue. The caller must be in parallel
 * mode. Returns NULL, with the parallel context destroyed, if no worker starts.
 */
static ParallelContext *launch_workers(int requested_count, IndexTask task) {
    ParallelContext *context = CreateParallelContext("graphrank", "graphrank_index_worker", requested_count);
    shm_toc_estimate_chunk(&context->estimator, sizeof BUILD_ID);
    shm_toc_estimate_chunk(&context->estimator, sizeof task);
    shm_toc_estimate_chunk(&context->estimator, (size_t)requested_count * QUEUE_BYTES);
    shm_toc_estimate_keys(&context->estimator, 3);
    InitializeParallelDSM(context);
    shm_toc_insert(context->toc, BUILD_ID_KEY,
                   memcpy(shm_toc_allocate(context->toc, sizeof BUILD_ID), &BUILD_ID, sizeof BUILD_ID));
    shm_toc_insert(context->toc, TASK_KEY,
                   memcpy(shm_toc_allocate(context->toc, sizeof task), &task, sizeof task));
    shm_toc_insert(context->toc, QUEUES_KEY,
                   shm_toc_allocate(context->toc, (size_t)requested_count * QUEUE_BYTES));
    for (int i = 0; i < requested_count; i++)
        shm_mq_set_sender(shm_mq_create(get_worker_queue(context->toc, i), QUEUE_BYTES), MyProc);

    LaunchParallelWorkers(context);
    if (context->nworkers_launched > 0)
        return context;
    DestroyParallelContext(context);
    return nullptr;
}

IndexWorkers *start_index_workers(Relation table, Relation index, size_t entry_count, bool is_key_unchanged) {
    size_t useful_count = entry_count / ENTRIES_PER_PAGE / Max(min_parallel_index_scan_size, 1);
    int requested_count = (int)Min(useful_count, (size_t)Min(settings.threads, MAX_WORKERS));
    /* The leader inserts no entries, so one worker gives no speedup. Workers cannot track SSI writes. */
    if (requested_count < 2 || RelationUsesLocalBuffers(table) || IsolationIsSerializable())
        return nullptr;

    EnterParallelMode();
    ParallelContext *context = launch_workers(
        requested_count, (IndexTask){RelationGetRelid(table), RelationGetRelid(index), is_key_unchanged});
    if (context == nullptr) {
        ExitParallelMode();
        return nullptr;
    }
    IndexWorkers *workers = palloc(sizeof *workers);
    *workers = (IndexWorkers){.context = context, .columns = RelationGetDescr(index)};
    initStringInfo(&workers->batch);
    for (int i = 0; i < context->nworkers_launched; i++)
        workers->queues[i] =
            shm_mq_attach(get_worker_queue(context->toc, i), context->seg, context->worker[i].bgwhandle);
    return workers;
}

/* Detaches from the queues, which signals the end of input, and waits for `workers` to exit. */
static void wait_for_workers(IndexWorkers *workers) {
    for (int i = 0; i < workers->context->nworkers_launched; i++)
        shm_mq_detach(workers->queues[i]);
    WaitForParallelWorkersToFinish(workers->context);
}

/* Sends workers->batch to the next worker in round-robin order, and resets it. */
static void send_batch(IndexWorkers *workers) {
    if (shm_mq_send(workers->queues[workers->next_worker], workers->batch.len, workers->batch.data, false,
                    true) != SHM_MQ_SUCCESS) {
        wait_for_workers(workers); /* raises the worker's own error */
        elog(ERROR, "a parallel worker exited before inserting its index entries");
    }
    workers->next_worker = (workers->next_worker + 1) % workers->context->nworkers_launched;
    resetStringInfo(&workers->batch);
}

void send_index_entry(IndexWorkers *workers, Datum *values, bool *nulls, ItemPointerData tid) {
    IndexTuple entry = index_form_tuple(workers->columns, values, nulls);
    entry->t_tid = tid;
    appendBinaryStringInfoNT(&workers->batch, (const char *)entry, (int)IndexTupleSize(entry));
    if (workers->batch.len >= BATCH_BYTES)
        send_batch(workers);
}

void finish_index_workers(IndexWorkers *workers) {
    send_batch(workers);
    wait_for_workers(workers);
    DestroyParallelContext(workers->context);
    ExitParallelMode();
}
