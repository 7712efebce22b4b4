/* The result of materialize's query, in memory, as tuples of the target table sorted by key. */
#ifndef GRAPHRANK_MATERIALIZE_RESULT_H
#define GRAPHRANK_MATERIALIZE_RESULT_H

#include "access/htup_details.h"

#include "materialize/target.h"

static constexpr size_t NO_ROW = SIZE_MAX;

/* A heap tuple of `length` bytes, whose values are neither compressed nor out of line. */
typedef struct {
    uint64 length;
    char tuple[FLEXIBLE_ARRAY_MEMBER];
} ResultRow;

/* The arrays belong to the call's input_job. */
typedef struct {
    TupleDesc columns;
    int key_attribute; /* index of the primary key in `columns` */
    size_t row_count;
    uint64 *rows;                /* ResultRow pointers, as integers for sort_on_host() */
    uint64 *sort_keys;           /* compute_sort_key() of each row's key */
    size_t common_prefix_length; /* leading bytes that all keys share */
} QueryResult;

/*
 * Executes `query` in the active snapshot, and returns its rows as tuples of `target`. Raises an error for a
 * duplicate key, and for a NULL in the key or a NOT NULL column.
 */
QueryResult capture_result(CallState *call, const Target *target, SPIPlanPtr query);

/*
 * Prefetches the start of `row`, if it exists. Tuples are stored in arrival order, so a loop in key order
 * accesses them randomly. GCC removes calls to a function that only prefetches, unless it is inlined first.
 */
static pg_attribute_always_inline void prefetch_result_row(const QueryResult *result, size_t row) {
    if (row < result->row_count) {
        __builtin_prefetch((const char *)result->rows[row]);
        __builtin_prefetch((const char *)result->rows[row] + 47);
    }
}

/* Returns a HeapTupleData that points to `row` of `result`, without copying it. */
static inline HeapTupleData get_result_tuple(const QueryResult *result, size_t row) {
    ResultRow *stored = (ResultRow *)result->rows[row];
    return (HeapTupleData){.t_len = (uint32)stored->length, .t_data = (HeapTupleHeader)stored->tuple};
}

/*
 * Returns the index of the row whose key has the same bytes as that of `tuple`, or NO_ROW. The binary search
 * probes `expected_row` first.
 */
size_t find_result_row(const QueryResult *result, HeapTuple tuple, size_t expected_row);

/*
 * Returns an abbreviated key for `value` of `column`. Its unsigned order is exact for integers and float8.
 * For a by-reference type, it is the order of the eight bytes after the first `prefix_length`.
 */
uint64 compute_sort_key(Form_pg_attribute column, Datum value, size_t prefix_length);

#endif
