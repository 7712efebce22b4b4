/* Returns a graph function's rows, through the custom scan or a tuplestore. */
#ifndef GRAPHRANK_OUTPUT_RESULT_ROWS_H
#define GRAPHRANK_OUTPUT_RESULT_ROWS_H

#include "execution/call_state.h"
#include "functions/arguments.h"

/* The value of `top` that selects all rows. */
constexpr int64 ALL_RANKS = -1;

/* Converts vertex numbers to values of the call's id type. */
typedef struct {
    IdConverter converter;
    const uint64 *keys; /* indexed by vertex */
    size_t count;
} VertexIds;

static inline Datum get_vertex_id(VertexIds *ids, size_t vertex) {
    return convert_id(&ids->converter, ids->keys[vertex]);
}

/* An algorithm's result: up to one row per vertex, whose first column is the vertex's id. */
typedef struct {
    const double *ranks; /* for the columns (cid, rank), to which `top` applies */

    /*
     * For other columns: sets `values` from index 1 on, or returns false to omit the row. `nulls` is
     * initially false, and is not reset between rows. May read only `state` and `arrays`, which are retained.
     */
    bool (*fill_columns)(const void *state, VertexIds *ids, size_t vertex, Datum *values, bool *nulls);
    const void *arrays[2];
} VertexResult;

/*
 * Sets up the function's result set, and checks `id_type` against the links' ids, so that a mismatch is
 * reported before the read. The caller sets `keys` and `count` of the returned value.
 */
VertexIds *prepare_output(const CallState *call, Arguments *arguments);

/*
 * Sets call->result to the `top` highest ranks of `result` in order, with ties ordered by id, or for
 * ALL_RANKS to every row in unspecified order. `state` is passed to result.fill_columns.
 */
void set_result_rows(CallState *call, VertexIds *ids, VertexResult result, const void *state, int64 top);

/* Writes every row of call->result to the tuplestore of call->fcinfo. */
void write_result_to_tuplestore(CallState *call);

#endif
