/*
 * Applies changes through the table and index access methods, without the executor, to control their order:
 * first the heap, page by page, and then each index in key order. In row order, every index entry would
 * access a random page.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/index.h"
#include "catalog/pg_am.h"
#include "executor/executor.h"
#include "storage/bufmgr.h"
#include "utils/memutils.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "materialize/changes.h"
#include "materialize/index_workers.h"

static constexpr size_t INSERT_BATCH_SIZE = 1000;
static constexpr size_t ROWS_BETWEEN_WAL_WRITES = 16384;

typedef struct {
    CallState *call;
    Relation table;
    const QueryResult *result;
    TupleTableSlot **slots; /* one per row of an insert batch; other operations use slots[0] */
    MemoryContext row_context;
    size_t written_count;
    size_t total_count; /* of the current phase, for progress reports */
} DirectWriter;

/*
 * Locks the index. Returns true if it is a valid B-tree with no expression, predicate, exclusion constraint
 * or deferred check.
 */
static bool is_plain_btree(Oid index_oid) {
    Relation index = index_open(index_oid, RowExclusiveLock);
    bool is_plain = index->rd_rel->relam == BTREE_AM_OID && index->rd_index->indisvalid &&
                    index->rd_index->indimmediate && !index->rd_index->indisexclusion &&
                    RelationGetIndexExpressions(index) == NIL && RelationGetIndexPredicate(index) == NIL;
    index_close(index, NoLock);
    return is_plain;
}

/*
 * Returns true if the executor would only check NOT NULL and the replica identity of `target`, write its
 * heap, and insert B-tree entries into `indexes`. Foreign keys and deferrable constraints have triggers.
 */
static bool is_plain_table(const Target *target, const List *indexes) {
    Relation table = target->table;
    const TupleConstr *constraints = RelationGetDescr(table)->constr;
    if (table->trigdesc != nullptr || table->rd_rules != nullptr || table->rd_rel->relispartition ||
        table->rd_tableam != GetHeapamTableAmRoutine() || RelationIsUsedAsCatalogTable(table) ||
        check_enable_rls(RelationGetRelid(table), InvalidOid, true) == RLS_ENABLED ||
        (constraints != nullptr && constraints->num_check > 0))
        return false;
    for (int i = 0; i < RelationGetNumberOfAttributes(table); i++) {
        Form_pg_attribute column = TupleDescAttr(RelationGetDescr(table), i);
        if (column->attgenerated ||
            (column->attidentity == ATTRIBUTE_IDENTITY_ALWAYS && i != target->key_attribute))
            return false;
    }
    ListCell *index;
    foreach (index, indexes)
        if (!is_plain_btree(lfirst_oid(index)))
            return false;
    return true;
}

static AclMode get_required_privileges(const Changes *changes) {
    return (changes->deletes.count > 0 ? ACL_DELETE : 0) | (changes->updates.count > 0 ? ACL_UPDATE : 0) |
           (changes->inserts.count > 0 ? ACL_INSERT : 0);
}

/*
 * Points `*tuple` at the result row of list->items[i], stores it in writer->slots[slot_index], and returns
 * that slot. The caller must call release_slot_tuple() before the slot is reused.
 *
 * The heap copies a tuple that its slot does not own, so the slot is marked as the owner. The heap then
 * modifies the tuple's visibility fields, which graphrank does not read again.
 */
static TupleTableSlot *store_row_in_slot(const DirectWriter *writer, size_t slot_index,
                                         const ChangeList *list, size_t i, HeapTuple tuple) {
    if (i + PREFETCH_DISTANCE < list->count)
        prefetch_result_row(writer->result, list->items[i + PREFETCH_DISTANCE].row);
    *tuple = get_result_tuple(writer->result, list->items[i].row);
    return ExecStoreHeapTuple(tuple, writer->slots[slot_index], true);
}

/* Clears the ownership flag that store_row_in_slot() set on `slot`, and returns the written row's tid. */
static ItemPointerData release_slot_tuple(TupleTableSlot *slot) {
    slot->tts_flags &= ~TTS_FLAG_SHOULDFREE;
    return slot->tts_tid;
}

/* Resets writer->row_context, and reports the progress of one row or index entry in `phase`. */
static void record_row_written(DirectWriter *writer, Phase phase) {
    MemoryContextReset(writer->row_context);
    report_row_progress(writer->call, phase, ++writer->written_count, writer->total_count);
    /* Wakes the WAL writer. Otherwise this backend would write and sync the WAL itself. */
    if (writer->written_count % ROWS_BETWEEN_WAL_WRITES == 0)
        XLogSetAsyncXactLSN(XactLastRecEnd);
}

static void check_write_status(const DirectWriter *writer, TM_Result status) {
    if (status != TM_Ok)
        report_concurrent_change_error(writer->table);
}

/* Deletes the stored rows of `deletes`. A concurrent change to one is a serialization failure. */
static void delete_rows(DirectWriter *writer, const ChangeList *deletes) {
    if (deletes->count > 0)
        CheckCmdReplicaIdentity(writer->table, CMD_DELETE);
    for (size_t i = 0; i < deletes->count; i++) {
        TM_FailureData failure;
        check_write_status(writer, table_tuple_delete(writer->table, &deletes->items[i].tid,
                                                      GetCurrentCommandId(true), GetActiveSnapshot(),
                                                      InvalidSnapshot, true, &failure, false));
        record_row_written(writer, PHASE_WRITE);
    }
}

/*
 * Applies `updates` to the heap. Sets each tid to the new row version's, or to an invalid one after a HOT
 * update, which needs no B-tree entries.
 */
static void update_rows(DirectWriter *writer, const ChangeList *updates) {
    if (updates->count > 0)
        CheckCmdReplicaIdentity(writer->table, CMD_UPDATE);
    for (size_t i = 0; i < updates->count; i++) {
        HeapTupleData tuple;
        IndexesToUpdate indexes;
        TM_FailureData failure;
        LockTupleMode lock_mode;
        TupleTableSlot *slot = store_row_in_slot(writer, 0, updates, i, &tuple);
        check_write_status(writer, table_tuple_update(writer->table, &updates->items[i].tid, slot,
                                                      GetCurrentCommandId(true), GetActiveSnapshot(),
                                                      InvalidSnapshot, true, &failure, &lock_mode, &indexes));
        updates->items[i].tid = release_slot_tuple(slot);
        if (!needs_btree_entries(indexes))
            ItemPointerSetInvalid(&updates->items[i].tid);
        record_row_written(writer, PHASE_WRITE);
    }
}

/*
 * Inserts the rows of `inserts` into the heap with the TABLE_INSERT_* flags `options`, and sets their tids.
 * Uses no BulkInsertState: its ring buffer would evict the pages that the index builds read next.
 */
static void insert_rows(DirectWriter *writer, const ChangeList *inserts, int options) {
    for (size_t first = 0; first < inserts->count; first += INSERT_BATCH_SIZE) {
        HeapTupleData tuples[INSERT_BATCH_SIZE];
        size_t count = Min(inserts->count - first, INSERT_BATCH_SIZE);
        for (size_t i = 0; i < count; i++)
            store_row_in_slot(writer, i, inserts, first + i, &tuples[i]);
        MemoryContext old_context = MemoryContextSwitchTo(writer->row_context);
        table_multi_insert(writer->table, writer->slots, (int)count, GetCurrentCommandId(true), options,
                           nullptr);
        MemoryContextSwitchTo(old_context);
        for (size_t i = 0; i < count; i++) {
            inserts->items[first + i].tid = release_slot_tuple(writer->slots[i]);
            record_row_written(writer, PHASE_WRITE);
        }
    }
    table_finish_bulk_insert(writer->table, options);
}

/*
 * Returns pointers to the changes in `list` that have a valid tid, in the approximate order of the first
 * column of `index`, and sets `*count` to their number. The array belongs to the call's input_job.
 */
static const Change **sort_changes_for_index(const DirectWriter *writer, const ChangeList *list,
                                             Relation index, size_t *count) {
    Job *job = &writer->call->input_job;
    const QueryResult *result = writer->result;
    int column = index->rd_index->indkey.values[0] - 1;
    Form_pg_attribute attribute = TupleDescAttr(result->columns, column);
    bool is_descending = (index->rd_indoption[0] & INDOPTION_DESC) != 0;
    uint64 *sort_keys = allocate_on_host(job, list->count * sizeof *sort_keys);
    uint64 *addresses = allocate_on_host(job, list->count * sizeof *addresses);

    *count = 0;
    for (size_t i = 0; i < list->count && poll_periodically(job, i); i++) {
        const Change *change = &list->items[i];
        if (!ItemPointerIsValid(&change->tid))
            continue;
        uint64 sort_key = change->row;
        if (column != result->key_attribute) {
            HeapTupleData tuple = get_result_tuple(result, change->row);
            bool is_null;
            prefetch_result_row(result, change->row + PREFETCH_DISTANCE);
            Datum value = heap_getattr(&tuple, column + 1, result->columns, &is_null);
            sort_key = is_null ? UINT64_MAX : compute_sort_key(attribute, value, 0);
        }
        sort_keys[*count] = is_descending ? ~sort_key : sort_key;
        addresses[(*count)++] = (uintptr_t)change;
    }
    sort_on_host(job, &sort_keys, &addresses, *count);
    free_array(job, sort_keys);
    check_job(writer->call, job);
    return (const Change **)addresses;
}

/*
 * Inserts an entry into `index` for each change in `list` that has a valid tid. If `is_key_unchanged`, the
 * keys are already known to be unique, and the B-tree may also apply bottom-up deletion to old versions.
 */
static void add_index_entries(DirectWriter *writer, const ChangeList *list, Relation index,
                              bool is_key_unchanged) {
    IndexInfo *index_info = BuildIndexInfo(index);
    IndexUniqueCheck unique_check =
        index->rd_index->indisunique && !is_key_unchanged ? UNIQUE_CHECK_YES : UNIQUE_CHECK_NO;
    size_t count;
    const Change **sorted_changes = sort_changes_for_index(writer, list, index, &count);
    IndexWorkers *workers = unique_check == UNIQUE_CHECK_NO
                                ? start_index_workers(writer->table, index, count, is_key_unchanged)
                                : nullptr;

    MemoryContext old_context = MemoryContextSwitchTo(writer->row_context);
    for (size_t i = 0; i < count; i++) {
        Datum values[INDEX_MAX_KEYS];
        bool nulls[INDEX_MAX_KEYS];
        if (i + 2 * PREFETCH_DISTANCE < count) {
            __builtin_prefetch(&writer->result->rows[sorted_changes[i + PREFETCH_DISTANCE]->row]);
            __builtin_prefetch(sorted_changes[i + 2 * PREFETCH_DISTANCE]);
            prefetch_result_row(writer->result, sorted_changes[i + PREFETCH_DISTANCE / 2]->row);
        }
        HeapTupleData tuple = get_result_tuple(writer->result, sorted_changes[i]->row);
        ItemPointerData tid = sorted_changes[i]->tid;
        FormIndexDatum(index_info, ExecStoreHeapTuple(&tuple, writer->slots[0], false), nullptr, values,
                       nulls);
        if (workers != nullptr)
            send_index_entry(workers, values, nulls, tid);
        else
            index_insert(index, values, nulls, &tid, writer->table, unique_check, is_key_unchanged,
                         index_info);
        record_row_written(writer, PHASE_INDEX);
    }
    MemoryContextSwitchTo(old_context);
    if (workers != nullptr)
        finish_index_workers(workers);
    free_array(&writer->call->input_job, sorted_changes);
}

/*
 * Inserts the index entries of `changes`: updates first, so that the uniqueness check of an inserted key sees
 * all of them.
 */
static void update_index(DirectWriter *writer, const Changes *changes, Oid index_oid) {
    Relation index = index_open(index_oid, RowExclusiveLock);
    add_index_entries(writer, &changes->updates, index, index->rd_index->indisprimary);
    add_index_entries(writer, &changes->inserts, index, false);
    index_close(index, NoLock);
}

bool try_write_changes_directly(CallState *call, const Target *target, const QueryResult *result,
                                Changes *changes) {
    /* Read once: a CREATE INDEX CONCURRENTLY that starts later waits for this transaction. */
    List *indexes = RelationGetIndexList(target->table);
    if (!is_plain_table(target, indexes) ||
        !has_table_privileges(target->table, get_required_privileges(changes)))
        return false;

    size_t slot_count = Min(changes->inserts.count + 1, INSERT_BATCH_SIZE);
    DirectWriter writer = {
        .call = call,
        .table = target->table,
        .result = result,
        .slots = palloc(slot_count * sizeof(TupleTableSlot *)),
        .row_context = AllocSetContextCreate(CurrentMemoryContext, "graphrank write", ALLOCSET_DEFAULT_SIZES),
        .total_count = count_changes(changes)};
    for (size_t i = 0; i < slot_count; i++)
        writer.slots[i] = MakeSingleTupleTableSlot(result->columns, &TTSOpsHeapTuple);

    delete_rows(&writer, &changes->deletes);
    update_rows(&writer, &changes->updates);
    /*
     * A new table's rows are frozen, so that it does not appear empty to older snapshots. Any rollback of
     * the rows also drops the table, which the current subtransaction created. An event trigger may already
     * have inserted rows.
     */
    bool can_freeze = target->is_new && RelationGetNumberOfBlocks(target->table) == 0;
    insert_rows(&writer, &changes->inserts, can_freeze ? TABLE_INSERT_FROZEN | TABLE_INSERT_SKIP_FSM : 0);

    ListCell *index;
    writer.written_count = 0;
    writer.total_count = (changes->updates.count + changes->inserts.count) * list_length(indexes);
    foreach (index, indexes)
        update_index(&writer, changes, lfirst_oid(index));
    return true;
}
