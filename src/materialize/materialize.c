/*
 * The SQL function materialize. It changes rows in place: a table that is truncated or swapped appears empty
 * to older snapshots, is not followed by logical replication, and needs a lock that blocks its readers.
 */
#include "postgres.h"

#include "access/xact.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/plancache.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "functions/arguments.h"
#include "input/read.h"
#include "materialize/changes.h"

PG_FUNCTION_INFO_V1(graphrank_materialize);

typedef struct {
    uint64 total;
    uint64 inserted;
    uint64 updated;
    uint64 deleted;
} RefreshCounts;

/*
 * Compares `target` with `result` in a new snapshot, applies the changes and returns their counts. Raises an
 * error if an empty result would delete rows, unless `allow_empty`. See find_changes() for `min_change`.
 */
static RefreshCounts write_result(CallState *call, const Target *target, const QueryResult *result,
                                  double min_change, bool allow_empty) {
    push_new_snapshot();
    check_target_unchanged(target, result->columns);
    check_snapshot_current(target);
    Changes changes = find_changes(call, target, result, min_change);
    if (result->row_count == 0 && changes.deletes.count > 0 && !allow_empty)
        ereport(ERROR, errcode(ERRCODE_NO_DATA_FOUND), errmsg("the query returned no rows"),
                errdetail("The rows of \"%s\" were not deleted.", target->name),
                errhint("Pass allow_empty => true to empty it."));
    RefreshCounts counts = {result->row_count, changes.inserts.count, changes.updates.count,
                            changes.deletes.count};
    resolve_unique_conflicts(call, target, result, &changes);

    report_call_progress(call, PHASE_WRITE, 0, count_changes(&changes));
    if (!try_write_changes_directly(call, target, result, &changes))
        write_changes_with_sql(call, target, result, &changes);
    PopActiveSnapshot();
    return counts;
}

/* Returns `counts` as the function's result record, allocated outside SPI's memory context. */
static Datum build_counts_record(FunctionCallInfo fcinfo, RefreshCounts counts) {
    TupleDesc columns;
    Datum values[] = {UInt64GetDatum(counts.total), UInt64GetDatum(counts.inserted),
                      UInt64GetDatum(counts.updated), UInt64GetDatum(counts.deleted)};
    bool nulls[lengthof(values)] = {false};
    if (get_call_result_type(fcinfo, nullptr, &columns) != TYPEFUNC_COMPOSITE)
        elog(ERROR, "materialize must return a record");
    return PointerGetDatum(SPI_returntuple(heap_form_tuple(columns, values, nulls), columns));
}

/*
 * Plans `query`, and SPI caches the plan. Planning locks the inputs of graph functions, so it must precede
 * the query's snapshot: a table that is truncated or rewritten after a snapshot appears empty in it.
 */
static void plan_query(SPIPlanPtr query) {
    bool was_read_only = XactReadOnly;
    push_new_snapshot();
    XactReadOnly = true; /* the planner calls functions; an abort restores the flag */
    ReleaseCachedPlan(SPI_plan_get_cached_plan(query), nullptr);
    XactReadOnly = was_read_only;
    PopActiveSnapshot();
}

/* Returns a time that is not later than the snapshot of the next push_new_snapshot(). */
static TimestampTz get_snapshot_time(void) {
    return IsolationUsesXactSnapshot() ? GetCurrentTransactionStartTimestamp() : GetCurrentTimestamp();
}

/*
 * The body of materialize: locks or creates the target, runs the query, applies the changes and writes the
 * marker. Sets call->value to the counts.
 */
static void refresh_target(CallState *call) {
    Arguments arguments = {call->fcinfo};
    const char *target_name = get_required_text(&arguments, "target");
    const char *query_text = get_required_text(&arguments, "query");
    double min_change = get_optional_real(&arguments, "min_change", 0, INFINITY);
    bool allow_empty = get_optional_bool(&arguments, "allow_empty", false);
    PreventCommandIfReadOnly("graphrank.materialize()");
    PreventCommandIfParallelMode("graphrank.materialize()");

    enter_phase(call, PHASE_WAIT);
    Target target = lock_target_table(target_name);
    SPIPlanPtr query =
        prepare_read_only_query("query must be one read-only query", query_text, CURSOR_OPT_PARALLEL_OK);
    match_target_columns(&target, get_plan_source(query)->resultDesc);
    plan_query(query);

    TimestampTz refreshed_at = get_snapshot_time();
    push_new_snapshot();
    QueryResult result = capture_result(call, &target, query);
    PopActiveSnapshot();
    RefreshCounts counts = write_result(call, &target, &result, min_change, allow_empty);

    /* Frees the result and the changes before the index builds allocate their memory. */
    end_job(&call->input_job);
    start_job(&call->input_job, &call->execution, DEVICE_CPU);
    finish_target(call, &target, refreshed_at, counts.total);
    call->value = build_counts_record(call->fcinfo, counts);
}

Datum graphrank_materialize(PG_FUNCTION_ARGS) {
    return execute_call(fcinfo, "materialize", refresh_target);
}
