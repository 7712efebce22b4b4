/*
 * Keys are compared by their bytes, which works for every type and calls no collation function. Keys that are
 * equal but have different representations, such as 1.0 and 1.00, are detected by the primary key index.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "port/pg_bswap.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "input/read.h"
#include "materialize/result.h"

static constexpr size_t MAX_ARENA_PAGE_BYTES = (size_t)16 << 20;
static constexpr uint64 SIGN_BIT = (uint64)1 << 63;

typedef struct {
    const char *start;
    size_t length;
} ByteRange;

/* Returns the detoasted bytes of `value`, or an empty range if `column` is passed by value. */
static inline ByteRange get_value_bytes(Form_pg_attribute column, Datum value) {
    if (column->attbyval)
        return (ByteRange){"", 0};
    if (column->attlen > 0)
        return (ByteRange){DatumGetPointer(value), column->attlen};
    const struct varlena *detoasted = PG_DETOAST_DATUM_PACKED(value);
    return (ByteRange){VARDATA_ANY(detoasted), VARSIZE_ANY_EXHDR(detoasted)};
}

uint64 compute_sort_key(Form_pg_attribute column, Datum value, size_t prefix_length) {
    if (column->atttypid == FLOAT8OID && (value & SIGN_BIT) != 0)
        return ~value;
    if (column->attbyval)
        return value ^ SIGN_BIT;
    ByteRange bytes = get_value_bytes(column, value);
    uint64 sort_key = 0;
    if (bytes.length > prefix_length)
        memcpy(&sort_key, bytes.start + prefix_length, Min(bytes.length - prefix_length, sizeof sort_key));
    return pg_ntoh64(sort_key);
}

static inline Datum get_tuple_key(const QueryResult *result, HeapTuple tuple) {
    bool is_null;
    return heap_getattr(tuple, result->key_attribute + 1, result->columns, &is_null);
}

/* Returns the key of the ResultRow at `address`. */
static inline Datum get_row_key(const QueryResult *result, uint64 address) {
    const ResultRow *row = (const ResultRow *)address;
    return get_tuple_key(
        result, &(HeapTupleData){.t_len = (uint32)row->length, .t_data = (HeapTupleHeader)row->tuple});
}

static inline ByteRange get_row_key_bytes(const QueryResult *result, uint64 address) {
    Form_pg_attribute column = TupleDescAttr(result->columns, result->key_attribute);
    return get_value_bytes(column, column->attbyval ? 0 : get_row_key(result, address));
}

/* Compares `a` and `b` lexicographically, with the result convention of memcmp(). */
static inline int compare_bytes(ByteRange a, ByteRange b) {
    int comparison = memcmp(a.start, b.start, Min(a.length, b.length));
    return comparison != 0 ? comparison : (a.length > b.length) - (a.length < b.length);
}

#define ST_SORT sort_by_key_bytes
#define ST_ELEMENT_TYPE uint64
#define ST_COMPARE(a, b, result) \
    compare_bytes(get_row_key_bytes(result, *(a)), get_row_key_bytes(result, *(b)))
#define ST_COMPARE_ARG_TYPE const QueryResult
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

size_t find_result_row(const QueryResult *result, HeapTuple tuple, size_t expected_row) {
    Form_pg_attribute column = TupleDescAttr(result->columns, result->key_attribute);
    bool is_null;
    Datum key = heap_getattr(tuple, result->key_attribute + 1, result->columns, &is_null);
    if (is_null)
        return NO_ROW;
    uint64 sort_key = compute_sort_key(column, key, result->common_prefix_length);
    ByteRange bytes = get_value_bytes(column, key);

    size_t low = 0, high = result->row_count;
    for (size_t row = Min(expected_row, high - 1); low < high; row = low + (high - low) / 2) {
        int comparison = sort_key != result->sort_keys[row]
                             ? (sort_key > result->sort_keys[row] ? 1 : -1)
                             : compare_bytes(bytes, get_row_key_bytes(result, result->rows[row]));
        if (comparison == 0)
            return row;
        if (comparison > 0)
            low = row + 1;
        else
            high = row;
    }
    return NO_ROW;
}

typedef struct {
    DestReceiver receiver; /* must be first: the callbacks cast the executor's pointer */
    CallState *call;
    const Target *target;
    QueryResult result;
    size_t row_capacity;
    Arena tuple_arena;
    Datum *values;
    bool *nulls;
    MemoryContext row_context;
} ResultReceiver;

/* Copies `tuple` into capture->tuple_arena, and appends its address to capture->result. */
static void append_result_row(ResultReceiver *capture, HeapTuple tuple) {
    QueryResult *result = &capture->result;
    Job *job = &capture->call->input_job;
    if (result->row_count == capture->row_capacity)
        result->rows = grow_host_array(job, result->rows, &capture->row_capacity, sizeof(uint64));
    ResultRow *row = allocate_from_arena(job, &capture->tuple_arena, MAXALIGN(sizeof *row + tuple->t_len),
                                         MAX_ARENA_PAGE_BYTES);
    if (!is_job_ok(job))
        check_job(capture->call, job);
    row->length = tuple->t_len;
    memcpy(row->tuple, tuple->t_data, tuple->t_len);
    result->rows[result->row_count++] = (uintptr_t)row;
}

/* DestReceiver callback: checks the row in `slot` for NULLs, and appends it as a tuple of the target. */
static bool receive_row(TupleTableSlot *slot, DestReceiver *receiver) {
    ResultReceiver *capture = (ResultReceiver *)receiver;
    TupleDesc columns = capture->result.columns;
    MemoryContext old_context = MemoryContextSwitchTo(capture->row_context);
    slot_getallattrs(slot);
    for (int query_column = 0; query_column < capture->target->column_count; query_column++) {
        int i = capture->target->attributes[query_column];
        Form_pg_attribute column = TupleDescAttr(columns, i);
        capture->nulls[i] = slot->tts_isnull[query_column];
        capture->values[i] = slot->tts_values[query_column];
        if (capture->nulls[i] && (i == capture->result.key_attribute || column->attnotnull))
            ereport(ERROR, errcode(ERRCODE_NOT_NULL_VIOLATION),
                    errmsg("the query returned a NULL in column \"%s\"", NameStr(column->attname)),
                    errdetail("That column is %s of \"%s\".",
                              i == capture->result.key_attribute ? "the primary key" : "a NOT NULL column",
                              capture->target->name));
        if (!capture->nulls[i] && column->attlen == -1)
            capture->values[i] = PointerGetDatum(PG_DETOAST_DATUM_PACKED(capture->values[i]));
    }
    append_result_row(capture, heap_form_tuple(columns, capture->values, capture->nulls));
    report_row_progress(capture->call, PHASE_READ, capture->result.row_count, 0);
    MemoryContextSwitchTo(old_context);
    MemoryContextReset(capture->row_context);
    return true;
}

/*
 * DestReceiver callback: checks `columns` against the target. The query is analysed again if search_path
 * resolves to other schemas, so its types may have changed.
 */
static void start_receiving(DestReceiver *receiver, int operation, TupleDesc columns) {
    check_result_columns(((ResultReceiver *)receiver)->target, columns);
}

static void stop_receiving(DestReceiver *receiver) {}

/* Returns the number of leading bytes that all keys share. `result` must not be empty. */
static size_t compute_common_prefix_length(const QueryResult *result) {
    ByteRange first = get_row_key_bytes(result, result->rows[0]);
    size_t prefix_length = first.length;
    for (size_t row = 1; row < result->row_count && prefix_length > 0; row++) {
        ByteRange other = get_row_key_bytes(result, result->rows[row]);
        size_t match_length = 0;
        while (match_length < prefix_length && match_length < other.length &&
               first.start[match_length] == other.start[match_length])
            match_length++;
        prefix_length = match_length;
        CHECK_FOR_INTERRUPTS();
    }
    return prefix_length;
}

[[noreturn]] static void report_duplicate_key_error(const QueryResult *result, size_t row) {
    Form_pg_attribute column = TupleDescAttr(result->columns, result->key_attribute);
    Oid output_function;
    bool is_varlena;
    getTypeOutputInfo(column->atttypid, &output_function, &is_varlena);
    ereport(ERROR, errcode(ERRCODE_UNIQUE_VIOLATION), errmsg("the query returned a key more than once"),
            errdetail("Key (%s)=(%s) is duplicated.", NameStr(column->attname),
                      OidOutputFunctionCall(output_function, get_row_key(result, result->rows[row]))),
            errhint("The query's first column is the table's primary key."));
}

/*
 * Sorts the non-empty capture->result by abbreviated key, and each run of ties by the keys' bytes. Raises an
 * error for a duplicate key.
 */
static void sort_rows(ResultReceiver *capture) {
    QueryResult *result = &capture->result;
    Job *job = &capture->call->input_job;
    result->common_prefix_length = compute_common_prefix_length(result);
    result->sort_keys = allocate_for_call(capture->call, result->row_count * sizeof *result->sort_keys);
    for (size_t row = 0; row < result->row_count && poll_periodically(job, row); row++)
        result->sort_keys[row] =
            compute_sort_key(TupleDescAttr(result->columns, result->key_attribute),
                             get_row_key(result, result->rows[row]), result->common_prefix_length);
    sort_on_host(job, &result->sort_keys, &result->rows, result->row_count);
    check_job(capture->call, job);

    for (size_t begin = 0, end = 1; begin < result->row_count; begin = end++) {
        while (end < result->row_count && result->sort_keys[end] == result->sort_keys[begin])
            end++;
        if (end - begin > 1)
            sort_by_key_bytes(result->rows + begin, end - begin, result);
        for (size_t row = begin + 1; row < end; row++)
            if (compare_bytes(get_row_key_bytes(result, result->rows[row - 1]),
                              get_row_key_bytes(result, result->rows[row])) == 0)
                report_duplicate_key_error(result, row);
    }
}

QueryResult capture_result(CallState *call, const Target *target, SPIPlanPtr query) {
    TupleDesc columns = CreateTupleDescCopyConstr(RelationGetDescr(target->table));
    ResultReceiver capture = {
        .receiver = {receive_row, start_receiving, stop_receiving, stop_receiving, DestTuplestore},
        .call = call,
        .target = target,
        .result = {.columns = columns, .key_attribute = target->key_attribute},
        .values = palloc0(columns->natts * sizeof(Datum)),
        .nulls = memset(palloc(columns->natts), true, columns->natts),
        .row_context =
            AllocSetContextCreate(CurrentMemoryContext, "graphrank result", ALLOCSET_DEFAULT_SIZES),
    };
    enter_phase(call, PHASE_READ);
    execute_read_only(query, &capture.receiver);
    enter_phase(call, PHASE_COMPARE);
    if (capture.result.row_count > 0)
        sort_rows(&capture);
    return capture.result;
}
