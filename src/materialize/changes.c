/*
 * Computes the deletes, updates and inserts that make the target table equal to the query result.
 *
 * find_changes() looks up each stored row in the sorted result. The table is mostly in key order, so this is
 * nearly a merge join.
 *
 * resolve_unique_conflicts() then finds updates that take a unique value from another updated row, as when
 * two rows swap values. The executor and a logical subscriber check uniqueness after each row, so such an
 * update becomes a delete, which precedes all updates, and an insert, which follows them.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/partition.h"
#include "catalog/pg_publication.h"
#include "catalog/pg_type.h"
#include "commands/trigger.h"
#include "executor/nodeModifyTable.h"
#include "miscadmin.h"
#include "rewrite/rowsecurity.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "materialize/changes.h"

typedef struct {
    TupleDesc columns;
    bool *uses_min_change; /* by attribute index: the column is a float8, and min_change > 0 */
    double min_change;
} RowComparator;

void add_change(CallState *call, ChangeList *list, Change change) {
    if (list->count == list->capacity) {
        list->items = grow_host_array(&call->input_job, list->items, &list->capacity, sizeof change);
        check_job(call, &call->input_job);
    }
    list->items[list->count++] = change;
}

/* Returns true if `a` and `b` have the same null bitmap and data. Ignores their visibility fields. */
static bool are_tuples_bytewise_equal(HeapTuple a, HeapTuple b) {
    const size_t data_offset = offsetof(HeapTupleHeaderData, t_hoff);
    return a->t_len == b->t_len && HeapTupleHeaderGetNatts(a->t_data) == HeapTupleHeaderGetNatts(b->t_data) &&
           HeapTupleHasNulls(a) == HeapTupleHasNulls(b) &&
           memcmp((char *)a->t_data + data_offset, (char *)b->t_data + data_offset, a->t_len - data_offset) ==
               0;
}

/*
 * Returns true if each query column of `new_tuple` is identical to that of `stored_tuple`, or is a float8
 * whose relative change is at most comparator->min_change.
 */
static bool is_row_unchanged(const RowComparator *comparator, HeapTuple stored_tuple, HeapTuple new_tuple) {
    if (are_tuples_bytewise_equal(stored_tuple, new_tuple))
        return true;
    for (int i = 0; i < comparator->columns->natts; i++) {
        Form_pg_attribute column = TupleDescAttr(comparator->columns, i);
        bool was_null, is_null;
        if (!is_query_column(column))
            continue;
        Datum old_value = heap_getattr(stored_tuple, i + 1, comparator->columns, &was_null);
        Datum new_value = heap_getattr(new_tuple, i + 1, comparator->columns, &is_null);
        if (was_null != is_null)
            return false;
        if (is_null || datum_image_eq(old_value, new_value, column->attbyval, column->attlen))
            continue;
        double difference = comparator->uses_min_change[i]
                                ? fabs(DatumGetFloat8(new_value) - DatumGetFloat8(old_value))
                                : NAN;
        if (!isfinite(difference) || difference > comparator->min_change * fabs(DatumGetFloat8(old_value)))
            return false;
    }
    return true;
}

static RowComparator create_row_comparator(TupleDesc columns, double min_change) {
    RowComparator comparator = {columns, palloc0(columns->natts), min_change};
    for (int i = 0; i < columns->natts; i++) {
        Form_pg_attribute column = TupleDescAttr(columns, i);
        comparator.uses_min_change[i] =
            min_change > 0 && !column->attisdropped && getBaseType(column->atttypid) == FLOAT8OID;
    }
    return comparator;
}

/*
 * Scans `target` and appends the deletes and updates to `changes`. Sets is_stored[row] for each row of
 * `result` that has a stored row. A deferred primary key allows duplicate keys, of which all but the first
 * are deleted.
 */
static void compare_stored_rows(CallState *call, const Target *target, const QueryResult *result,
                                double min_change, Changes *changes, bool *is_stored) {
    RowComparator comparator = create_row_comparator(result->columns, min_change);
    TupleTableSlot *slot = table_slot_create(target->table, nullptr);
    /* No synchronized scan, so tids ascend. No ring buffer, because the pages are about to be written. */
    TableScanDesc scan = table_beginscan_strat(target->table, GetActiveSnapshot(), 0, nullptr, false, false);
    MemoryContext row_context =
        AllocSetContextCreate(CurrentMemoryContext, "graphrank changes", ALLOCSET_DEFAULT_SIZES);

    size_t scanned_count = 0;
    for (size_t expected_row = 0; table_scan_getnextslot(scan, ForwardScanDirection, slot);) {
        MemoryContext old_context = MemoryContextSwitchTo(row_context);
        HeapTuple stored_tuple = ExecFetchSlotHeapTuple(slot, false, nullptr);
        Change change = {.tid = slot->tts_tid, .row = find_result_row(result, stored_tuple, expected_row)};
        if (change.row == NO_ROW || is_stored[change.row]) {
            change.row = NO_ROW;
            add_change(call, &changes->deletes, change);
        } else {
            HeapTupleData new_tuple = get_result_tuple(result, change.row);
            is_stored[change.row] = true;
            expected_row = change.row + 1;
            prefetch_result_row(result, expected_row + PREFETCH_DISTANCE);
            if (!is_row_unchanged(&comparator, stored_tuple, &new_tuple))
                add_change(call, &changes->updates, change);
        }
        MemoryContextSwitchTo(old_context);
        MemoryContextReset(row_context);
        report_row_progress(call, PHASE_COMPARE, ++scanned_count, result->row_count);
    }
    table_endscan(scan);
    ExecDropSingleTupleTableSlot(slot);
}

/* Returns true if every row of `table` that is visible to `snapshot` is also visible to `other`. */
static bool is_visible_subset(Relation table, Snapshot snapshot, Snapshot other) {
    TupleTableSlot *slot = table_slot_create(table, nullptr);
    TableScanDesc scan = table_beginscan_strat(table, snapshot, 0, nullptr, false, false);
    bool is_subset = true;
    while (is_subset && table_scan_getnextslot(scan, ForwardScanDirection, slot)) {
        is_subset = table_tuple_satisfies_snapshot(table, slot, other);
        CHECK_FOR_INTERRUPTS();
    }
    table_endscan(scan);
    ExecDropSingleTupleTableSlot(slot);
    return is_subset;
}

void check_snapshot_current(const Target *target) {
    if (!IsolationUsesXactSnapshot())
        return;
    Snapshot latest = RegisterSnapshot(GetLatestSnapshot());
    if (!is_visible_subset(target->table, latest, GetActiveSnapshot()) ||
        !is_visible_subset(target->table, GetActiveSnapshot(), latest))
        report_concurrent_change_error(target->table);
    UnregisterSnapshot(latest);
}

void report_concurrent_change_error(Relation table) {
    ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
            errmsg("could not serialize access due to a concurrent change to \"%s\"",
                   RelationGetRelationName(table)),
            errhint("Try again."));
}

Changes find_changes(CallState *call, const Target *target, const QueryResult *result, double min_change) {
    Changes changes = {};
    bool *is_stored = allocate_for_call(call, result->row_count);
    compare_stored_rows(call, target, result, min_change, &changes, is_stored);

    for (size_t row = 0; row < result->row_count; row++)
        changes.inserts.capacity += !is_stored[row];
    changes.inserts.items = allocate_for_call(call, changes.inserts.capacity * sizeof(Change));
    for (size_t row = 0; row < result->row_count; row++)
        if (!is_stored[row])
            add_change(call, &changes.inserts, (Change){.row = row});
    free_array(&call->input_job, is_stored);
    return changes;
}

/* Returns true if a publication of `table` replicates updates differently from deletes or inserts. */
static bool has_partial_publication(Relation table) {
    if (!is_publishable_relation(table))
        return false;
    Oid table_oid = RelationGetRelid(table);
    List *publications = GetAllTablesPublications();
    List *ancestors = table->rd_rel->relispartition ? get_partition_ancestors(table_oid) : NIL;
    List *relations = lappend_oid(ancestors, table_oid);
    ListCell *cell;
    foreach (cell, relations) {
        publications = list_concat(publications, GetRelationPublications(lfirst_oid(cell)));
        publications = list_concat(publications, GetSchemaPublications(get_rel_namespace(lfirst_oid(cell))));
    }
    foreach (cell, publications) {
        PublicationActions actions = GetPublication(lfirst_oid(cell))->pubactions;
        if (actions.pubinsert != actions.pubupdate || actions.pubdelete != actions.pubupdate)
            return true;
    }
    return false;
}

/* Returns true if row security applies to `table`, with a policy for only INSERT, UPDATE or DELETE. */
static bool has_per_command_policy(Relation table) {
    if (check_enable_rls(RelationGetRelid(table), InvalidOid, true) != RLS_ENABLED)
        return false;
    ListCell *cell;
    foreach (cell, table->rd_rsdesc->policies) {
        char command = ((const RowSecurityPolicy *)lfirst(cell))->polcmd;
        if (command != '*' && command != ACL_SELECT_CHR)
            return true;
    }
    return false;
}

/* Returns why a delete and an insert are not equivalent to an update of `table`, or NULL if they are. */
static const char *find_split_restriction(Relation table) {
    for (int i = 0; table->trigdesc != nullptr && i < table->trigdesc->numtriggers; i++) {
        const Trigger *trigger = &table->trigdesc->triggers[i];
        if (RI_FKey_trigger_type(trigger->tgfoid) == RI_TRIGGER_PK)
            return "a foreign key references the table";
        if (!trigger->tgisinternal)
            return "the table has a trigger";
    }
    if (table->rd_rules != nullptr)
        return "the table has a rule";
    if (has_per_command_policy(table))
        return "the table has a row security policy for only one of INSERT, UPDATE and DELETE";
    if (!has_table_privileges(table, ACL_DELETE | ACL_INSERT))
        return "the role lacks the DELETE or INSERT privilege";
    if (has_partial_publication(table))
        return "a publication of the table publishes only some of INSERT, UPDATE and DELETE";
    return nullptr;
}

/* Returns true if the current role may update every non-key query column of `target`. */
static bool has_update_privilege(const Target *target) {
    if (has_table_privileges(target->table, ACL_UPDATE))
        return true;
    for (int i = 0; i < target->column_count; i++)
        if (target->attributes[i] != target->key_attribute &&
            pg_attribute_aclcheck(RelationGetRelid(target->table), (AttrNumber)(target->attributes[i] + 1),
                                  GetUserId(), ACL_UPDATE) != ACLCHECK_OK)
            return false;
    return true;
}

static int compare_change_tids(const void *left, const void *right) {
    return ItemPointerCompare(&((Change *)left)->tid, &((Change *)right)->tid);
}

/* Returns true if `index` is checked after each row, and an update can change its key. */
static bool is_checked_per_row(Relation index) {
    Form_pg_index definition = index->rd_index;
    return (definition->indisunique || definition->indisexclusion) && definition->indimmediate &&
           definition->indisready && !definition->indisprimary;
}

/* Raises a violation of `index`. `restriction` is the result of find_split_restriction(). */
[[noreturn]] static void report_conflict_error(Relation table, Relation index, const char *restriction) {
    ereport(ERROR,
            errcode(index->rd_index->indisunique ? ERRCODE_UNIQUE_VIOLATION : ERRCODE_EXCLUSION_VIOLATION),
            errmsg("cannot move a value of index \"%s\" between rows of \"%s\"",
                   RelationGetRelationName(index), RelationGetRelationName(table)),
            errdetail("An UPDATE would violate the index, and the rows cannot be deleted and inserted "
                      "instead because %s.",
                      restriction),
            errhint("Replace the index with a DEFERRABLE constraint or a non-unique index."),
            errtableconstraint(table, RelationGetRelationName(index)));
}

/*
 * Sets needs_split[i] if the new row of update i conflicts in `index` with the stored row of another update.
 * If the table's updates cannot be split, raises an error instead, unless that other update comes first.
 * A conflict with a row that is newer than the active snapshot is a serialization failure.
 */
static void find_conflicts(CallState *call, EState *state, ResultRelInfo *table_info, Relation index,
                           const QueryResult *result, const ChangeList *updates, bool *needs_split) {
    Relation table = table_info->ri_RelationDesc;
    const char *restriction = find_split_restriction(table);
    List *index_oids = list_make1_oid(RelationGetRelid(index));
    TupleTableSlot *slot = ExecInitExtraTupleSlot(state, result->columns, &TTSOpsHeapTuple);
    TupleTableSlot *stored_slot = table_slot_create(table, &state->es_tupleTable);

    for (size_t i = 0; i < updates->count; i++) {
        report_row_progress(call, PHASE_COMPARE, i + 1, updates->count);
        ResetPerTupleExprContext(state);
        MemoryContext old_context = MemoryContextSwitchTo(GetPerTupleMemoryContext(state));
        HeapTupleData row = get_result_tuple(result, updates->items[i].row);
        ExecStoreHeapTuple(&row, slot, false);
        if (result->columns->constr != nullptr && result->columns->constr->has_generated_stored)
            ExecComputeStoredGenerated(table_info, state, slot, CMD_INSERT);
        Change stored = {};
        bool has_conflict = find_index_conflict(table_info, slot, state, &stored.tid, index_oids);
        ExecClearTuple(slot);
        MemoryContextSwitchTo(old_context);
        if (!has_conflict)
            continue;

        const Change *other =
            bsearch(&stored, updates->items, updates->count, sizeof stored, compare_change_tids);
        if (other == nullptr &&
            !table_tuple_fetch_row_version(table, &stored.tid, GetActiveSnapshot(), stored_slot))
            report_concurrent_change_error(table);
        if (other == nullptr || other == &updates->items[i])
            continue;
        if (restriction == nullptr)
            needs_split[i] = true;
        else if (other > &updates->items[i])
            report_conflict_error(table, index, restriction);
    }
}

/* Moves each update for which `needs_split` is set to both the deletes and the inserts. */
static void split_updates(CallState *call, Changes *changes, const bool *needs_split) {
    size_t remaining_count = 0;
    for (size_t i = 0; i < changes->updates.count; i++) {
        Change update = changes->updates.items[i];
        if (needs_split[i]) {
            add_change(call, &changes->deletes, (Change){.tid = update.tid, .row = NO_ROW});
            add_change(call, &changes->inserts, (Change){.row = update.row});
        } else {
            changes->updates.items[remaining_count++] = update;
        }
    }
    changes->updates.count = remaining_count;
}

void resolve_unique_conflicts(CallState *call, const Target *target, const QueryResult *result,
                              Changes *changes) {
    /* Without the privilege, the UPDATE statement raises the error. */
    if (changes->updates.count < 2 || !has_update_privilege(target))
        return;
    EState *state = CreateExecutorState();
    ResultRelInfo *table_info = makeNode(ResultRelInfo);
    InitResultRelInfo(table_info, target->table, 0, nullptr, 0);
    ExecOpenIndices(table_info, true);

    bool *needs_split = allocate_for_call(call, changes->updates.count);
    for (int i = 0; i < table_info->ri_NumIndices; i++) {
        Relation index = table_info->ri_IndexRelationDescs[i];
        if (is_checked_per_row(index))
            find_conflicts(call, state, table_info, index, result, &changes->updates, needs_split);
    }
    ExecCloseIndices(table_info);
    ExecResetTupleTable(state->es_tupleTable, false);
    FreeExecutorState(state);

    split_updates(call, changes, needs_split);
    free_array(&call->input_job, needs_split);
}
