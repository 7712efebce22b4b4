/*
 * Reads and writes markers, and implements matches_last_refresh(), with which the view refreshes detects an
 * outdated marker.
 *
 * A refresh and a full restore both write the marker after the rows, and VACUUM FULL, CLUSTER and physical
 * replication preserve xmin. So if all rows are newer than the marker, they were loaded after a TRUNCATE or a
 * schema-only restore. The marker is readable by every role, so it cannot contain a digest of the rows.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_description.h"
#include "commands/comment.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "execution/subtransaction.h"
#include "materialize/marker.h"

/*
 * Stored in users' databases. Every released version of the view refreshes matches the whole text, so no
 * field can be added. Times are microseconds since 1970.
 */
#define MARKER_PREFIX "graphrank.materialize v1:"
#define MARKER_TOTAL_FIELD " total="
#define MARKER_FORMAT MARKER_PREFIX " refreshed_at=%lld duration=%lld" MARKER_TOTAL_FIELD "%lld"
static constexpr int64 UNIX_EPOCH_USECS = (POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * USECS_PER_DAY;

Marker read_marker(Oid constraint_oid, Snapshot snapshot) {
    ScanKeyData keys[2];
    ScanKeyInit(&keys[0], Anum_pg_description_objoid, BTEqualStrategyNumber, F_OIDEQ,
                ObjectIdGetDatum(constraint_oid));
    ScanKeyInit(&keys[1], Anum_pg_description_classoid, BTEqualStrategyNumber, F_OIDEQ,
                ObjectIdGetDatum(ConstraintRelationId));
    Relation catalog = table_open(DescriptionRelationId, AccessShareLock);
    SysScanDesc scan =
        systable_beginscan(catalog, DescriptionObjIndexId, true, snapshot, lengthof(keys), keys);
    HeapTuple row = systable_getnext(scan);
    Marker marker = {"", InvalidTransactionId};
    if (row != nullptr) {
        bool is_null;
        marker.text = TextDatumGetCString(
            heap_getattr(row, Anum_pg_description_description, RelationGetDescr(catalog), &is_null));
        marker.xmin = HeapTupleHeaderGetRawXmin(row->t_data);
    }
    systable_endscan(scan);
    table_close(catalog, AccessShareLock);
    return marker;
}

bool is_marker_valid(Marker marker) {
    return strncmp(marker.text, MARKER_PREFIX, strlen(MARKER_PREFIX)) == 0;
}

int64 parse_marker_row_count(Marker marker) {
    const char *field = is_marker_valid(marker) ? strstr(marker.text, MARKER_TOTAL_FIELD) : nullptr;
    return field == nullptr ? -1 : strtoll(field + strlen(MARKER_TOTAL_FIELD), nullptr, 10);
}

typedef struct {
    Oid constraint_oid;
    const char *text;
} ConstraintComment;

static void store_comment(void *argument) {
    const ConstraintComment *comment = argument;
    CreateComments(comment->constraint_oid, ConstraintRelationId, 0, comment->text);
}

/*
 * Writes in a subtransaction, which gets a new transaction id. The top-level id may precede the xmin of
 * unchanged rows that an earlier refresh wrote.
 */
void write_marker(Oid constraint_oid, TimestampTz refreshed_at, uint64 row_count) {
    long long unix_time_us = refreshed_at + UNIX_EPOCH_USECS;
    long long duration_us = Max(GetCurrentTimestamp() - refreshed_at, 0);
    const char *text = psprintf(MARKER_FORMAT, unix_time_us, duration_us, (long long)row_count);
    ErrorData *error = run_in_subtransaction(store_comment, &(ConstraintComment){constraint_oid, text});
    if (error != nullptr)
        ReThrowError(error);
    CommandCounterIncrement();
}

static constexpr BlockNumber MAX_SAMPLE_PAGES = 64;
/* At this mean row count, over an eighth of the pages have rows, so an empty sample is significant. */
static constexpr int DENSE_ROWS_PER_PAGE = MaxHeapTuplesPerPage / 8;

PG_FUNCTION_INFO_V1(graphrank_matches_last_refresh);

typedef struct {
    int64 row_count;
    int64 newer_row_count; /* rows written after the marker */
} RowSample;

/*
 * Returns true if `xid` follows `reference`. Compares their ages at `next_xid` modulo 2^32, because the xmin
 * of a frozen row may be more than 2^31 transactions old.
 */
static bool is_xid_newer(TransactionId xid, TransactionId reference, TransactionId next_xid) {
    return TransactionIdIsNormal(xid) && TransactionIdIsNormal(reference) &&
           next_xid - xid < next_xid - reference;
}

/*
 * Counts the rows of `table` that are visible to the active snapshot, and those newer than `marker_xmin`, on
 * at most MAX_SAMPLE_PAGES of its `page_count` pages, evenly spaced.
 */
static RowSample sample_rows(Relation table, BlockNumber page_count, TransactionId marker_xmin) {
    RowSample sample = {};
    TransactionId next_xid = ReadNextTransactionId();
    TupleTableSlot *slot = table_slot_create(table, nullptr);
    uint64 sample_page_count = Min(page_count, MAX_SAMPLE_PAGES);
    for (uint64 i = 0; i < sample_page_count; i++) {
        BlockNumber page = (BlockNumber)(i * page_count / sample_page_count);
        ItemPointerData first, last;
        ItemPointerSet(&first, page, FirstOffsetNumber);
        ItemPointerSet(&last, page, MaxOffsetNumber);
        TableScanDesc scan = table_beginscan_tidrange(table, GetActiveSnapshot(), &first, &last);
        while (table_scan_getnextslot_tidrange(scan, ForwardScanDirection, slot)) {
            HeapTuple row = ExecFetchSlotHeapTuple(slot, false, nullptr);
            sample.row_count++;
            sample.newer_row_count +=
                is_xid_newer(HeapTupleHeaderGetRawXmin(row->t_data), marker_xmin, next_xid);
        }
        table_endscan(scan);
    }
    ExecDropSingleTupleTableSlot(slot);
    return sample;
}

/* Returns true if the size of `table` or a sample of its rows shows that `marker` does not describe it. */
static bool is_marker_contradicted(Relation table, Marker marker) {
    if (table->rd_rel->relkind != RELKIND_RELATION || table->rd_tableam != GetHeapamTableAmRoutine() ||
        RELATION_IS_OTHER_TEMP(table))
        return false;
    if (!RelationIsPermanent(table) && RecoveryInProgress())
        return true; /* a standby has none of an unlogged table's rows */

    int64 recorded_count = parse_marker_row_count(marker);
    BlockNumber page_count = RelationGetNumberOfBlocks(table);
    RowSample sample = sample_rows(table, page_count, marker.xmin);
    if (sample.row_count > 0 && sample.newer_row_count == sample.row_count)
        return true;
    if (page_count <= MAX_SAMPLE_PAGES)
        return sample.row_count != recorded_count;
    int64 max_rows_per_page = sample.row_count > 0 ? MaxHeapTuplesPerPage : DENSE_ROWS_PER_PAGE;
    return sample.row_count > recorded_count || recorded_count > page_count * max_rows_per_page;
}

/* Returns true if the view refreshes shows `table` to the current role. Must match the view's condition. */
static bool has_view_privilege(Oid table) {
    bool is_dropped = false;
    return has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS) ||
           pg_class_aclcheck_ext(table, GetUserId(), ACL_SELECT, &is_dropped) == ACLCHECK_OK ||
           pg_attribute_aclcheck_all(table, GetUserId(), ACL_SELECT, ACLMASK_ANY) == ACLCHECK_OK;
}

/*
 * Returns false if the table's rows contradict its marker, and NULL if it has no marker or the role may not
 * see it. Never waits for the table's lock: without the lock there is no contradiction, so it returns true.
 */
Datum graphrank_matches_last_refresh(PG_FUNCTION_ARGS) {
    Oid table_oid = PG_GETARG_OID(0), constraint_oid;
    get_primary_key_attnos(table_oid, true, &constraint_oid);
    Marker marker = read_marker(constraint_oid, GetActiveSnapshot());
    if (parse_marker_row_count(marker) < 0 || !has_view_privilege(table_oid))
        PG_RETURN_NULL();
    if (!ConditionalLockRelationOid(table_oid, AccessShareLock))
        PG_RETURN_BOOL(true);

    Relation table = try_relation_open(table_oid, NoLock);
    bool matches = table != nullptr && !is_marker_contradicted(table, marker);
    if (table != nullptr)
        relation_close(table, NoLock);
    UnlockRelationOid(table_oid, AccessShareLock);
    PG_RETURN_BOOL(matches);
}
