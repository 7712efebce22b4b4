/* The difference between the target table and the query result, and the two writers that apply it. */
#ifndef GRAPHRANK_MATERIALIZE_CHANGES_H
#define GRAPHRANK_MATERIALIZE_CHANGES_H

#include "materialize/result.h"

typedef struct {
    ItemPointerData tid; /* the stored row; invalid for an insert */
    size_t row;          /* index in the QueryResult; NO_ROW for a delete */
} Change;

typedef struct {
    size_t count;
    size_t capacity;
    Change *items;
} ChangeList;

/*
 * Updates are sorted by tid. Deletes are sorted by tid and inserts by key, until resolve_unique_conflicts()
 * appends to them.
 */
typedef struct {
    ChangeList deletes;
    ChangeList updates;
    ChangeList inserts;
} Changes;

/* Appends `change` to `list`, whose array belongs to call->input_job. */
void add_change(CallState *call, ChangeList *list, Change change);

/* Raises a serialization failure that names `table`. */
[[noreturn]] void report_concurrent_change_error(Relation table);

/*
 * Under REPEATABLE READ and SERIALIZABLE, raises a serialization failure if another transaction has changed
 * or rewritten the table's rows since the active snapshot. A comparison would miss those changes.
 */
void check_snapshot_current(const Target *target);

/*
 * Returns the changes that make the rows of `target`, in the active snapshot, equal to `result`. A row is not
 * updated if it differs only in float8 columns, each by at most `min_change` times its stored value.
 */
Changes find_changes(CallState *call, const Target *target, const QueryResult *result, double min_change);

/*
 * Replaces updates in `changes` with deletes and inserts as needed for the unique indexes of `target` to hold
 * after each row change. Raises an error if that is needed and would not be equivalent, as with triggers.
 * Does not write to the table.
 */
void resolve_unique_conflicts(CallState *call, const Target *target, const QueryResult *result,
                              Changes *changes);

static inline size_t count_changes(const Changes *changes) {
    return changes->deletes.count + changes->updates.count + changes->inserts.count;
}

/*
 * Applies `changes` to `target` without the executor, and overwrites their tids. Returns false, with nothing
 * written, if a change involves more than the heap and plain B-trees, or the role lacks a privilege.
 */
[[nodiscard]] bool try_write_changes_directly(CallState *call, const Target *target,
                                              const QueryResult *result, Changes *changes);

/*
 * Applies `changes` to any `target` with DELETE, UPDATE and INSERT statements. Raises an error if a trigger,
 * rule or policy suppresses a change, or leaves the table with other keys than those of `result`.
 */
void write_changes_with_sql(CallState *call, const Target *target, const QueryResult *result,
                            const Changes *changes);

#endif
