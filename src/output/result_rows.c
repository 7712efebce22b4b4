/* Turns an algorithm's result into rows, for the custom scan or a tuplestore. */
#include "postgres.h"

#include <math.h>

#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "output/result_rows.h"

typedef struct {
    double rank;
    uint64 key;
} RankedVertex;

/* Orders by descending rank, and then by ascending id. */
static inline int compare_ranked_vertices(const RankedVertex *a, const RankedVertex *b,
                                          const IdConverter *ids) {
    if (a->rank != b->rank)
        return a->rank > b->rank ? -1 : 1;
    return compare_ids(ids->kind, ids->strings, a->key, b->key);
}

#define ST_SORT sort_ranked_vertices
#define ST_ELEMENT_TYPE RankedVertex
#define ST_COMPARE(a, b, ids) compare_ranked_vertices(a, b, ids)
#define ST_COMPARE_ARG_TYPE const IdConverter
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

/*
 * Returns an array that begins with the `top` highest `ranks`, in order, with ties by id. `top` is from 1 to
 * ids->count. It buffers the vertices that precede a threshold, and raises that by sorting whenever the
 * buffer is full. Unlike select_top_k(), this needs memory only in proportion to `top`, and can compare text
 * ids.
 */
static const RankedVertex *select_top_vertices(CallState *call, const VertexIds *ids, const double *ranks,
                                               size_t top) {
    size_t capacity = Min(2 * top + 256, ids->count), count = 0;
    RankedVertex *top_vertices = allocate_for_call(call, capacity * sizeof *top_vertices);

    RankedVertex threshold = {-INFINITY};
    for (size_t vertex = 0; vertex < ids->count; vertex++) {
        CHECK_FOR_INTERRUPTS();
        if (ranks[vertex] < threshold.rank)
            continue;
        RankedVertex candidate = {ranks[vertex], ids->keys[vertex]};
        if (compare_ranked_vertices(&candidate, &threshold, &ids->converter) > 0)
            continue;
        if (count == capacity) {
            sort_ranked_vertices(top_vertices, count, &ids->converter);
            count = top;
            threshold = top_vertices[top - 1];
        }
        top_vertices[count++] = candidate;
    }
    sort_ranked_vertices(top_vertices, count, &ids->converter);
    return top_vertices;
}

/* Raises an error unless `id_type` is a text type or of the ids' kind. */
static void check_id_type(const CallState *call, Arguments *arguments, Oid id_type) {
    IdKind kind = get_call_id_kind(call), requested_kind = get_id_kind(id_type);
    if (requested_kind != kind && requested_kind != ID_TEXT)
        ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
                errmsg("cannot return ids of type %s as %s", format_type_be(get_id_kind_type(kind)),
                       format_type_be(id_type)),
                errhint("Call %s.", format_call(arguments, call->report.algorithm, get_id_kind_type(kind))));
}

VertexIds *prepare_output(const CallState *call, Arguments *arguments) {
    check_id_type(call, arguments, get_id_type(arguments));
    InitMaterializedSRF(call->fcinfo, 0);
    const ReturnSetInfo *result = (ReturnSetInfo *)call->fcinfo->resultinfo;
    MemoryContext previous_context = MemoryContextSwitchTo(call->context);
    VertexIds *ids = palloc0(sizeof *ids);
    initialize_id_converter(&ids->converter, get_call_id_kind(call), get_string_pool(call->dictionary),
                            TupleDescAttr(result->setDesc, 0)->atttypid);
    MemoryContextSwitchTo(previous_context);
    return ids;
}

void write_result_to_tuplestore(CallState *call) {
    const ReturnSetInfo *result = (ReturnSetInfo *)call->fcinfo->resultinfo;
    const ResultRows *rows = &call->result;
    Datum *values = palloc(result->setDesc->natts * sizeof *values);
    bool *nulls = palloc0(result->setDesc->natts);
    MemoryContext row_context =
        AllocSetContextCreate(CurrentMemoryContext, "graphrank output", ALLOCSET_DEFAULT_SIZES);
    MemoryContext previous_context = MemoryContextSwitchTo(row_context);
    for (size_t i = 0; i < rows->count; i++) {
        if (rows->make_row(rows->data, i, values, nulls)) {
            tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
            MemoryContextReset(row_context);
        }
        report_row_progress(call, PHASE_OUTPUT, i + 1, rows->count);
    }
    MemoryContextSwitchTo(previous_context);
}

/* The `data` of make_top_row() and make_vertex_row(). */
typedef struct {
    VertexIds *ids;
    VertexResult result;
    const void *state;
    const RankedVertex *top_vertices; /* NULL with ALL_RANKS */
} RowSource;

/* Sets `values` to the id and rank of the vertex at `index` in rank order. */
static bool make_top_row(void *data, size_t index, Datum *values, bool *nulls) {
    const RowSource *source = data;
    values[0] = convert_id(&source->ids->converter, source->top_vertices[index].key);
    values[1] = Float8GetDatum(source->top_vertices[index].rank);
    return true;
}

/* Sets `values` and `nulls` to the row of `vertex`. Returns false if the algorithm omits that row. */
static bool make_vertex_row(void *data, size_t vertex, Datum *values, bool *nulls) {
    const RowSource *source = data;
    if (source->result.fill_columns == nullptr)
        values[1] = Float8GetDatum(source->result.ranks[vertex]);
    else if (!source->result.fill_columns(source->state, source->ids, vertex, values, nulls))
        return false;
    values[0] = get_vertex_id(source->ids, vertex);
    return true;
}

void set_result_rows(CallState *call, VertexIds *ids, VertexResult result, const void *state, int64 top) {
    RowSource *source = MemoryContextAlloc(call->context, sizeof *source);
    *source = (RowSource){ids, result, state};
    if (top != ALL_RANKS) {
        if (result.fill_columns != nullptr)
            elog(ERROR, "top requires a result with ranks");
        size_t count = Min((uint64)top, ids->count);
        source->top_vertices = count > 0 ? select_top_vertices(call, ids, result.ranks, count) : nullptr;
        call->result = (ResultRows){call->context, count, make_top_row, source};
        return;
    }
    retain_result_array(call, ids->keys);
    retain_result_array(call, result.ranks);
    for (size_t i = 0; i < lengthof(result.arrays); i++)
        retain_result_array(call, result.arrays[i]);
    call->result = (ResultRows){call->context, ids->count, make_vertex_row, source};
}
