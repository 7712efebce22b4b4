/* The comment on a target's primary key constraint that identifies the table and records its last refresh. */
#ifndef GRAPHRANK_MATERIALIZE_MARKER_H
#define GRAPHRANK_MATERIALIZE_MARKER_H

#include "datatype/timestamp.h"
#include "utils/snapshot.h"

typedef struct {
    const char *text;   /* empty if the constraint has no comment */
    TransactionId xmin; /* of the comment's row in pg_description */
} Marker;

/* Reads the comment on `constraint_oid` in `snapshot`, or in the catalog snapshot if that is NULL. */
Marker read_marker(Oid constraint_oid, Snapshot snapshot);

/* Returns true if `marker` has the prefix that write_marker() writes. */
bool is_marker_valid(Marker marker);

/* Returns the row count that `marker` records, or -1 if it records none. */
int64 parse_marker_row_count(Marker marker);

/*
 * Records a refresh that started at `refreshed_at` and left `row_count` rows, as the comment on
 * `constraint_oid`. The new marker's xmin follows the xmin of every row that the table has now.
 */
void write_marker(Oid constraint_oid, TimestampTz refreshed_at, uint64 row_count);

#endif
