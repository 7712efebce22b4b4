/*
 * Applies changes with three SQL statements, so that triggers, constraints, policies and all indexes apply.
 */
#include "postgres.h"

#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/plancache.h"
#include "utils/snapmgr.h"
#include "utils/tuplestore.h"

#include "materialize/changes.h"

#define JOIN_ON_TID "WHERE stored.ctid OPERATOR(pg_catalog.=) changes.tid"

/* Returns the row type of the relation `changes`: tid, and then c0, c1 and so on for each of `columns`. */
static TupleDesc create_change_descriptor(TupleDesc columns) {
    TupleDesc descriptor = CreateTemplateTupleDesc(columns->natts + 1);
    TupleDescInitEntry(descriptor, 1, "tid", TIDOID, -1, 0);
    for (int i = 0; i < columns->natts; i++) {
        Form_pg_attribute column = TupleDescAttr(columns, i);
        TupleDescInitEntry(descriptor, (AttrNumber)(i + 2), psprintf("c%d", i),
                           column->attisdropped ? BOOLOID : column->atttypid, column->atttypmod, 0);
    }
    return descriptor;
}

/* Returns a tuplestore of type `descriptor` with a row for each change in `list`. A delete has only a tid. */
static Tuplestorestate *store_changes(const QueryResult *result, const ChangeList *list,
                                      TupleDesc descriptor) {
    Tuplestorestate *store = tuplestore_begin_heap(false, false, work_mem);
    Datum *values = palloc0(descriptor->natts * sizeof *values);
    bool *nulls = memset(palloc(descriptor->natts), true, descriptor->natts);
    nulls[0] = false;
    for (size_t i = 0; i < list->count; i++) {
        values[0] = PointerGetDatum(&list->items[i].tid);
        if (list->items[i].row != NO_ROW) {
            HeapTupleData tuple = get_result_tuple(result, list->items[i].row);
            heap_deform_tuple(&tuple, result->columns, values + 1, nulls + 1);
        }
        tuplestore_putvalues(store, descriptor, values, nulls);
        CHECK_FOR_INTERRUPTS();
    }
    return store;
}

/* Returns true if another transaction has updated or deleted a stored row of `list`. Locks the others. */
static bool has_concurrent_change(Relation table, const ChangeList *list) {
    TupleTableSlot *slot = table_slot_create(table, nullptr);
    TM_Result status = TM_Ok;
    for (size_t i = 0; i < list->count && status != TM_Updated && status != TM_Deleted; i++) {
        TM_FailureData failure;
        if (ItemPointerIsValid(&list->items[i].tid))
            status =
                table_tuple_lock(table, &list->items[i].tid, GetActiveSnapshot(), slot,
                                 GetCurrentCommandId(true), LockTupleExclusive, LockWaitSkip, 0, &failure);
        CHECK_FOR_INTERRUPTS();
    }
    ExecDropSingleTupleTableSlot(slot);
    return status == TM_Updated || status == TM_Deleted;
}

/* Raises a serialization failure unless `plan` depends on the table of `target`. */
static void check_plan_target(const Target *target, SPIPlanPtr plan) {
    if (!list_member_oid(get_plan_source(plan)->relationOids, RelationGetRelid(target->table)))
        report_target_moved_error(target);
}

/*
 * Executes `statement`, which reads `list` as the relation `changes`. Raises an error unless it processes
 * exactly list->count rows of `target`.
 */
static void execute_change_statement(const Target *target, const QueryResult *result, const ChangeList *list,
                                     const char *statement) {
    if (list->count == 0)
        return;
    TupleDesc descriptor = create_change_descriptor(result->columns);
    EphemeralNamedRelation changes = palloc(sizeof *changes);
    *changes = (EphemeralNamedRelationData){{.name = "changes",
                                             .tupdesc = descriptor,
                                             .enrtype = ENR_NAMED_TUPLESTORE,
                                             .enrtuples = (double)list->count},
                                            store_changes(result, list, descriptor)};
    SPI_register_relation(changes);
    SPIPlanPtr plan = SPI_prepare(statement, 0, nullptr);
    if (plan == nullptr)
        elog(ERROR, "SPI_prepare failed: %s", SPI_result_code_string(SPI_result));
    check_plan_target(target, plan);
    int status = SPI_execute_plan(plan, nullptr, nullptr, false, 0);
    if (status < 0)
        elog(ERROR, "SPI_execute_plan failed: %s", SPI_result_code_string(status));
    uint64 processed_count = SPI_processed;
    check_plan_target(target, plan); /* the execution may have analysed the statement again */
    if (processed_count != list->count && has_concurrent_change(target->table, list))
        report_concurrent_change_error(target->table);
    if (processed_count != list->count)
        ereport(ERROR, errcode(ERRCODE_TRIGGERED_DATA_CHANGE_VIOLATION),
                errmsg("only %llu of %zu changes to \"%s\" were made", (unsigned long long)processed_count,
                       list->count, target->name),
                errdetail("A trigger, a rule or a row security policy prevented the rest."));
    SPI_unregister_relation("changes");
    tuplestore_end(changes->reldata);
}

/*
 * Raises an error unless `target` has exactly the keys of `result`: a trigger, a rule or a cascade may have
 * deleted or inserted other rows. Ignores the changes of other transactions.
 */
static void check_stored_keys(CallState *call, const Target *target, const QueryResult *result) {
    CommandCounterIncrement();
    PushCopiedSnapshot(GetActiveSnapshot());
    UpdateActiveSnapshotCommandId();
    Changes remaining = find_changes(call, target, result, 0);
    PopActiveSnapshot();
    if (remaining.inserts.count + remaining.deletes.count > 0)
        ereport(ERROR, errcode(ERRCODE_TRIGGERED_DATA_CHANGE_VIOLATION),
                errmsg("a trigger or a foreign key inserted or deleted other rows of \"%s\"", target->name),
                errdetail("The table would have %zu missing rows and %zu extra rows.",
                          remaining.inserts.count, remaining.deletes.count));
}

void write_changes_with_sql(CallState *call, const Target *target, const QueryResult *result,
                            const Changes *changes) {
    StringInfo names = makeStringInfo(), assignments = makeStringInfo(), values = makeStringInfo();
    for (int i = 0; i < result->columns->natts; i++) {
        Form_pg_attribute column = TupleDescAttr(result->columns, i);
        if (!is_query_column(column))
            continue;
        const char *name = quote_identifier(NameStr(column->attname));
        appendStringInfo(names, "%s%s", names->len > 0 ? ", " : "", name);
        appendStringInfo(values, "%sc%d", values->len > 0 ? ", " : "", i);
        if (i != result->key_attribute)
            appendStringInfo(assignments, "%s%s = changes.c%d", assignments->len > 0 ? ", " : "", name, i);
    }
    size_t change_count = count_changes(changes);

    execute_change_statement(
        target, result, &changes->deletes,
        psprintf("DELETE FROM ONLY %s stored USING changes " JOIN_ON_TID, quote_target_name(target)));
    report_call_progress(call, PHASE_WRITE, changes->deletes.count, change_count);
    execute_change_statement(target, result, &changes->updates,
                             psprintf("UPDATE ONLY %s stored SET %s FROM changes " JOIN_ON_TID,
                                      quote_target_name(target), assignments->data));
    report_call_progress(call, PHASE_WRITE, change_count - changes->inserts.count, change_count);
    execute_change_statement(target, result, &changes->inserts,
                             psprintf("INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE SELECT %s FROM changes",
                                      quote_target_name(target), names->data, values->data));
    if (change_count > 0 && (target->table->trigdesc != nullptr || target->table->rd_rules != nullptr))
        check_stored_keys(call, target, result);
}
