/* The table that materialize writes to: locking, creation, validation and indexing. */
#ifndef GRAPHRANK_MATERIALIZE_TARGET_H
#define GRAPHRANK_MATERIALIZE_TARGET_H

#include "datatype/timestamp.h"
#include "utils/rel.h"

#include "execution/call.h"

typedef struct {
    Oid schema;
    const char *name;
    Relation table;    /* NULL while it does not exist */
    bool is_new;       /* created by this call */
    int column_count;  /* of the query */
    int key_attribute; /* attribute index of the table's primary key column */
    int *attributes;   /* the table's attribute index for each query column */
} Target;

/* Returns true if the query supplies the values of the table's `column`. */
static inline bool is_query_column(Form_pg_attribute column) {
    return !column->attisdropped && !column->attgenerated;
}

/*
 * Returns the quoted, schema-qualified name of `target`. No lock prevents a schema rename, so callers must
 * not cache the result.
 */
char *quote_target_name(const Target *target);

/* Raises a serialization failure: the name of `target` resolved to another relation. */
[[noreturn]] void report_target_moved_error(const Target *target);

/*
 * Acquires the refresh lock on `qualified_name` until the transaction ends, and opens the table if it exists.
 * Raises an error if the current role does not own it, or it has no marker.
 */
Target lock_target_table(const char *qualified_name);

/*
 * Creates the table if it does not exist, without indexes. Checks its columns and primary key against the
 * query's `columns`, and sets target->attributes, column_count and key_attribute.
 */
void match_target_columns(Target *target, TupleDesc columns);

/* Raises a serialization failure unless `columns`, of the executing query, still match the table's. */
void check_result_columns(const Target *target, TupleDesc columns);

/* Raises an error if the table's columns are no longer `expected`, or its primary key has changed. */
void check_target_unchanged(const Target *target, TupleDesc expected);

/* Returns true if the current role has all of `privileges` on the whole table. */
bool has_table_privileges(Relation table, AclMode privileges);

/*
 * Closes the table, builds its indexes if it is new, and writes `refreshed_at` and `row_count` to its marker.
 */
void finish_target(CallState *call, Target *target, TimestampTz refreshed_at, uint64 row_count);

#endif
