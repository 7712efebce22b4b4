/*
 * There is no registry of tables, which would conflict with dumps, row security and publications. The marker
 * is a comment on the table's primary key, so it is preserved by renames, dumps and restores.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/catalog.h"
#include "catalog/namespace.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_am.h"
#include "catalog/pg_constraint.h"
#include "commands/defrem.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "execution/server.h"
#include "execution/settings.h"
#include "input/plan.h"
#include "input/read.h"
#include "materialize/marker.h"
#include "materialize/target.h"

/* Leaves free space for a second version of each row on its page, so updates preserve the key order. */
#define TABLE_FILLFACTOR "WITH (fillfactor = 50)"
/* A refresh inserts a second index entry for each row before the first can be removed. */
#define INDEX_FILLFACTOR "WITH (fillfactor = 60)"
static constexpr int ROWS_PER_SORT_WORKER = 400000;
/* The maintenance_work_mem that PostgreSQL requires for each process of a parallel index build. */
static constexpr int INDEX_KB_PER_PROCESS = 32 * 1024;

/* Returns the OID of the primary key constraint of `table`, or InvalidOid if it has none. */
static Oid get_primary_key_constraint(Oid table) {
    Oid constraint;
    get_primary_key_attnos(table, true, &constraint);
    return constraint;
}

/* RangeVarGetRelidExtended() callback: raises an error if `table` exists and the role does not own it. */
static void check_owner_before_lock(const RangeVar *name, Oid table, Oid previous_oid,
                                    void *callback_argument) {
    if (OidIsValid(table) && !is_relation_owner(table, GetUserId()))
        aclcheck_error(ACLCHECK_NOT_OWNER, get_relkind_objtype(get_rel_relkind(table)), name->relname);
}

bool has_table_privileges(Relation table, AclMode privileges) {
    return pg_class_aclmask(RelationGetRelid(table), GetUserId(), privileges, ACLMASK_ALL) == privileges;
}

/*
 * Opens the locked `table` as target->table. Raises an error if it has no marker, was refreshed after the
 * transaction's snapshot, is another session's temporary table, or is not readable by the current role.
 */
static void open_marked_table(Target *target, Oid table) {
    Oid constraint_oid =
        get_rel_relkind(table) == RELKIND_RELATION ? get_primary_key_constraint(table) : InvalidOid;
    Marker marker = read_marker(constraint_oid, nullptr);
    if (!is_marker_valid(marker) || IsCatalogRelationOid(table))
        ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
                errmsg("\"%s\" was not created by graphrank.materialize", target->name),
                errdetail("Its tables are marked by a comment on their primary key."),
                errhint("Choose another name, or drop the relation if its contents are not needed."));

    /* A transaction with a fixed snapshot would overwrite the newer result with an older one. */
    push_new_snapshot();
    if (IsolationUsesXactSnapshot() &&
        strcmp(marker.text, read_marker(constraint_oid, GetActiveSnapshot()).text) != 0)
        ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
                errmsg("could not serialize access due to a concurrent refresh of \"%s\"", target->name),
                errhint("Try again, or refresh under READ COMMITTED."));
    PopActiveSnapshot();

    target->table = table_open(table, NoLock);
    if (RELATION_IS_OTHER_TEMP(target->table))
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("cannot refresh temporary table \"%s\" of another session", target->name));
    /* The comparison reads the stored rows without the executor. */
    if (!has_table_privileges(target->table, ACL_SELECT))
        aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, target->name);
}

char *quote_target_name(const Target *target) {
    return quote_qualified_identifier(get_namespace_name_or_temp(target->schema), target->name);
}

void report_target_moved_error(const Target *target) {
    ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
            errmsg("a statement for \"%s\" resolved to another table", target->name),
            errdetail("Its schema was renamed concurrently, or it has a rule that replaces the statement."));
}

Target lock_target_table(const char *qualified_name) {
    List *parts = split_relation_name(qualified_name);
    if (parts == NIL)
        ereport(ERROR, errcode(ERRCODE_INVALID_NAME),
                errmsg("target must be the name of a table, not \"%s\"", qualified_name));
    RangeVar *name = makeRangeVarFromNameList(parts);

    /* Checks privileges before locking, so that an unprivileged role cannot block refreshes. */
    Oid table = RangeVarGetRelidExtended(name, NoLock, RVR_MISSING_OK, check_owner_before_lock, nullptr);
    Target target = {.name = name->relname, .schema = get_rel_namespace(table)};
    if (!OidIsValid(target.schema))
        target.schema = RangeVarGetAndCheckCreationNamespace(name, NoLock, nullptr);
    name = makeRangeVar(get_namespace_name_or_temp(target.schema), name->relname, -1);

    /* The lock is keyed by name, so it also serializes creation. The table lock prevents a rename. */
    acquire_refresh_lock(target.schema,
                         hash_bytes((const unsigned char *)target.name, (int)strlen(target.name)));
    table =
        RangeVarGetRelidExtended(name, RowExclusiveLock, RVR_MISSING_OK, check_owner_before_lock, nullptr);
    if (OidIsValid(table))
        open_marked_table(&target, table);
    return target;
}

static char *deparse_column(Form_pg_attribute column) {
    bits16 flags = FORMAT_TYPE_TYPEMOD_GIVEN;
    return psprintf("%s %s", quote_identifier(NameStr(column->attname)),
                    format_type_extended(column->atttypid, column->atttypmod, flags));
}

/*
 * Returns the names and types of the query columns among `columns`, as SQL. If `as_definition`, adds their
 * collations and NOT NULL on the first column, for CREATE TABLE.
 */
static char *deparse_columns(TupleDesc columns, bool as_definition) {
    StringInfo sql = makeStringInfo();
    for (int i = 0; i < columns->natts; i++) {
        Form_pg_attribute column = TupleDescAttr(columns, i);
        if (!is_query_column(column))
            continue;
        appendStringInfo(sql, "%s%s", sql->len > 0 ? ", " : "", deparse_column(column));
        if (as_definition && OidIsValid(column->attcollation) &&
            column->attcollation != get_typcollation(column->atttypid))
            appendStringInfo(sql, " COLLATE %s", generate_collation_name(column->attcollation));
        if (as_definition && i == 0)
            appendStringInfoString(sql, " NOT NULL");
    }
    return sql->data;
}

static void execute_utility_statement(const char *statement) {
    int result = SPI_execute(statement, false, 0);
    if (result != SPI_OK_UTILITY)
        elog(ERROR, "SPI_execute failed: %s", SPI_result_code_string(result));
}

/* Returns true if `stored` has the name and type of `query_column`, and the same typmod or none. */
static bool is_column_compatible(Form_pg_attribute stored, Form_pg_attribute query_column) {
    return strcmp(NameStr(stored->attname), NameStr(query_column->attname)) == 0 &&
           stored->atttypid == query_column->atttypid &&
           (stored->atttypmod == -1 || stored->atttypmod == query_column->atttypmod);
}

/*
 * Creates the table with `columns`, and opens it as target->table. Raises an error if its name then resolves
 * to another relation, as it may after a schema rename or an event trigger.
 */
static void create_table(Target *target, TupleDesc columns) {
    execute_utility_statement(psprintf("CREATE TABLE %s (%s) " TABLE_FILLFACTOR, quote_target_name(target),
                                       deparse_columns(columns, true)));
    target->table = try_table_open(get_relname_relid(target->name, target->schema), RowExclusiveLock);
    if (target->table == nullptr || target->table->rd_rel->relkind != RELKIND_RELATION ||
        target->table->rd_createSubid != GetCurrentSubTransactionId())
        report_target_moved_error(target);
    target->is_new = true;
}

/*
 * Raises an error unless the primary key of an existing `target` is exactly key_attribute. Any owner can
 * write a marker, so only the catalog proves that the column is unique and not NULL.
 */
static void check_primary_key(const Target *target) {
    if (target->is_new)
        return;
    Oid constraint;
    Bitmapset *key_columns = get_primary_key_attnos(RelationGetRelid(target->table), true, &constraint);
    Form_pg_attribute column = TupleDescAttr(RelationGetDescr(target->table), target->key_attribute);
    if (!bms_equal(key_columns, bms_make_singleton(column->attnum - FirstLowInvalidHeapAttributeNumber)))
        ereport(ERROR, errcode(ERRCODE_INVALID_TABLE_DEFINITION),
                errmsg("the primary key of \"%s\" is not the query's first column", target->name),
                errdetail("The primary key must consist of column \"%s\" alone.", NameStr(column->attname)));
}

void match_target_columns(Target *target, TupleDesc columns) {
    if (columns->natts == 0)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("the query has no columns"));
    if (target->table == nullptr)
        create_table(target, columns);

    TupleDesc stored = RelationGetDescr(target->table);
    int matched_count = 0;
    bool matches = true;
    target->attributes = palloc(columns->natts * sizeof *target->attributes);
    for (int i = 0; i < stored->natts && matches; i++) {
        if (!is_query_column(TupleDescAttr(stored, i)))
            continue;
        matches = matched_count < columns->natts &&
                  is_column_compatible(TupleDescAttr(stored, i), TupleDescAttr(columns, matched_count));
        if (matches)
            target->attributes[matched_count++] = i;
    }
    if (!matches || matched_count < columns->natts)
        ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
                errmsg("the query's columns do not match those of \"%s\"", target->name),
                errdetail("The query has (%s), and the table has (%s).", deparse_columns(columns, false),
                          deparse_columns(stored, false)),
                errhint("Change the query or the table, or drop the table to have it created again."));
    target->column_count = columns->natts;
    target->key_attribute = target->attributes[0];
    check_primary_key(target);
}

void check_result_columns(const Target *target, TupleDesc columns) {
    TupleDesc stored = RelationGetDescr(target->table);
    bool matches = columns->natts == target->column_count;
    for (int i = 0; i < columns->natts && matches; i++)
        matches =
            is_column_compatible(TupleDescAttr(stored, target->attributes[i]), TupleDescAttr(columns, i));
    if (!matches)
        ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
                errmsg("the query's columns changed during the refresh of \"%s\"", target->name),
                errdetail("The query now has (%s), and the table has (%s).", deparse_columns(columns, false),
                          deparse_columns(stored, false)),
                errhint("Try again."));
}

/* The lock excludes other sessions and the open relation excludes ALTER TABLE, but not DROP ... CASCADE. */
void check_target_unchanged(const Target *target, TupleDesc expected) {
    TupleDesc stored = RelationGetDescr(target->table);
    bool matches = stored->natts == expected->natts;
    for (int i = 0; i < stored->natts && matches; i++)
        matches = is_column_compatible(TupleDescAttr(stored, i), TupleDescAttr(expected, i));
    if (!matches)
        ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
                errmsg("the query changed the columns of \"%s\"", target->name));
    check_primary_key(target);
}

/*
 * Builds the primary key on `quoted_key` of the new `table`, and an index on its column rank, if it has a
 * sortable one. Raises maintenance_work_mem to at most the call's peak memory, which is free by now.
 */
static void create_indexes(CallState *call, const Target *target, Oid table, const char *quoted_key,
                           uint64 row_count) {
    uint64 requested_kb =
        Min(call->execution.host_peak / 1024, (uint64)settings.threads * INDEX_KB_PER_PROCESS);
    int guc_nest_level = NewGUCNestLevel();
    set_local_option("maintenance_work_mem", (int)Max(requested_kb, (uint64)maintenance_work_mem));
    set_local_option("max_parallel_maintenance_workers", settings.threads - 1);

    /* By default, the worker count grows only with the logarithm of the table's size. */
    execute_utility_statement(psprintf("ALTER TABLE %s SET (parallel_workers = %d)",
                                       quote_target_name(target),
                                       (int)Min(row_count / ROWS_PER_SORT_WORKER, 1024)));
    report_call_progress(call, PHASE_INDEX, 0, 2);
    execute_utility_statement(psprintf("ALTER TABLE %s ADD PRIMARY KEY (%s) " INDEX_FILLFACTOR,
                                       quote_target_name(target), quoted_key));
    report_call_progress(call, PHASE_INDEX, 1, 2);
    Oid rank_type = get_atttype(table, get_attnum(table, "rank"));
    if (OidIsValid(rank_type) && OidIsValid(GetDefaultOpClass(rank_type, BTREE_AM_OID)))
        execute_utility_statement(
            psprintf("CREATE INDEX ON %s (rank DESC) " INDEX_FILLFACTOR, quote_target_name(target)));
    execute_utility_statement(psprintf("ALTER TABLE %s RESET (parallel_workers)", quote_target_name(target)));
    AtEOXact_GUC(true, guc_nest_level);
}

void finish_target(CallState *call, Target *target, TimestampTz refreshed_at, uint64 row_count) {
    Oid table = RelationGetRelid(target->table);
    table_close(target->table, NoLock);
    if (target->is_new)
        create_indexes(call, target, table,
                       quote_identifier(get_attname(table, (AttrNumber)(target->key_attribute + 1), false)),
                       row_count);

    Oid constraint_oid = get_primary_key_constraint(table);
    if (!OidIsValid(constraint_oid))
        report_target_moved_error(target);
    write_marker(constraint_oid, refreshed_at, row_count);
}
