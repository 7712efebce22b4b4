#include "postgres.h"

#include "access/heapam.h"
#include "executor/executor.h"
#include "executor/nodeAgg.h"
#include "miscadmin.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "pgstat.h"
#include "storage/bufmgr.h"
#include "utils/rls.h"

#include "input/page_reader.h"

constexpr int CACHE_LINE_BYTES = 64;

/* The number of columns that the first byte of a tuple's null bitmap covers. */
constexpr int MAX_FIXED_COLUMNS = 8;

/* A column at a constant offset in a tuple's data. */
typedef struct {
    int attribute; /* 0-based */
    int offset;
    int16 length;
    bool by_value;
} FixedColumn;

/* Describes where the tuples of one scan store the columns that the read needs. */
typedef struct {
    ScanState *scan;       /* NULL if its rows must come through the executor */
    bool needs_projection; /* if false, the aggregate's arguments are the columns `attributes` */
    int attributes[MAX_INPUT_COLUMNS];
    int attribute_count; /* the table's columns up to and including the last needed one */

    /*
     * The needed columns, or none if one of the first attribute_count has a variable length. Arguments that
     * are columns come first, in order. The offsets are valid if none of the first attribute_count is NULL.
     */
    int fixed_count;
    FixedColumn fixed_columns[MAX_INPUT_COLUMNS + MAX_FIXED_COLUMNS];
} PageSource;

struct PageReader {
    RowWriter *writer;
    List *arguments;
    ProjectionInfo *projection; /* computes `arguments` from a scan's output */
    PlanState *input_node;      /* the aggregate's child */
    PlanState *current_node;    /* input_node, or its descendant that returned the last row */
    PageSource source;          /* of current_node */
    TupleTableSlot *fixed_slot; /* holds source.fixed_columns instead of a tuple */
};

static bool is_heap_scan(const PlanState *node) {
    return IsA(node, SeqScanState) &&
           ((const ScanState *)node)->ss_currentRelation->rd_tableam == GetHeapamTableAmRoutine();
}

/*
 * Returns the 0-based attribute that entry `position` of `target_list` references, or a negative number if
 * the entry is not a user column.
 */
static int get_attribute_index(List *target_list, int position) {
    const Expr *value = list_nth_node(TargetEntry, target_list, position)->expr;
    while (IsA(value, RelabelType))
        value = ((const RelabelType *)value)->arg;
    return IsA(value, Var) ? ((const Var *)value)->varattno - 1 : -1;
}

static bool are_plain_columns(List *target_list) {
    for (int i = 0; i < list_length(target_list); i++)
        if (get_attribute_index(target_list, i) < 0)
            return false;
    return true;
}

/* Returns `attributes` extended by the 0-based attributes in `expressions` that it lacks. */
static List *append_referenced_attributes(List *attributes, List *expressions) {
    ListCell *cell;
    foreach (cell, pull_var_clause((Node *)expressions, 0))
        attributes = list_append_unique_int(attributes, lfirst_node(Var, cell)->varattno - 1);
    return attributes;
}

/* Sets source->fixed_columns to `attributes`, if they all have constant offsets. */
static void compute_fixed_offsets(PageSource *source, List *attributes) {
    TupleDesc descriptor = RelationGetDescr(source->scan->ss_currentRelation);
    FixedColumn leading_columns[MAX_FIXED_COLUMNS];
    ListCell *cell;
    if (source->attribute_count > MAX_FIXED_COLUMNS)
        return;
    for (int i = 0, end_offset = 0; i < source->attribute_count; i++) {
        const FormData_pg_attribute *column = TupleDescAttr(descriptor, i);
        if (column->attlen < 0)
            return;
        leading_columns[i] = (FixedColumn){i, (int)att_align_nominal(end_offset, column->attalign),
                                           column->attlen, column->attbyval};
        end_offset = leading_columns[i].offset + column->attlen;
    }
    foreach (cell, attributes)
        source->fixed_columns[source->fixed_count++] = leading_columns[lfirst_int(cell)];
}

/*
 * Describes `node`, which supplies the aggregate's `arguments` directly or through an Append. The result's
 * `scan` is NULL unless `node` is a heap scan.
 */
static PageSource describe_page_source(PlanState *node, List *arguments) {
    if (!is_heap_scan(node))
        return (PageSource){};
    List *outputs = node->plan->targetlist, *needed_attributes = NIL;
    PageSource source = {.scan = (ScanState *)node,
                         .needs_projection = !are_plain_columns(arguments) || !are_plain_columns(outputs)};

    /* An Append passes its children's columns on by position. Without a projection, they are the table's. */
    if (source.needs_projection) {
        needed_attributes =
            append_referenced_attributes(NIL, node->ps_ProjInfo != nullptr ? outputs : arguments);
    } else {
        for (int i = 0; i < list_length(arguments); i++) {
            source.attributes[i] = get_attribute_index(outputs, get_attribute_index(arguments, i));
            needed_attributes = lappend_int(needed_attributes, source.attributes[i]);
        }
    }
    needed_attributes = append_referenced_attributes(needed_attributes, node->plan->qual);

    bool needs_tuple = false; /* for a system column or the whole row */
    ListCell *cell;
    foreach (cell, needed_attributes) {
        source.attribute_count = Max(source.attribute_count, lfirst_int(cell) + 1);
        needs_tuple |= lfirst_int(cell) < 0;
    }
    if (!needs_tuple)
        compute_fixed_offsets(&source, needed_attributes);
    ereport(DEBUG2, errmsg_internal("reading whole pages"));
    return source;
}

/* Returns true for an Append whose as_whichplan identifies the child that returned the last row. */
static bool is_synchronous_append(const PlanState *node) {
    return IsA(node, AppendState) && ((const AppendState *)node)->as_nasyncplans == 0;
}

/*
 * Returns true if any table in the query has row security. All are checked, because a parent's policies
 * become filters of its partitions.
 */
static bool has_row_security(const EState *executor_state) {
    ListCell *cell;
    foreach (cell, executor_state->es_range_table) {
        const RangeTblEntry *entry = lfirst(cell);
        if (entry->rtekind == RTE_RELATION && check_enable_rls(entry->relid, InvalidOid, true) != RLS_NONE)
            return true;
    }
    return false;
}

PageReader *open_page_reader(FunctionCallInfo fcinfo, RowWriter *writer) {
    if (!IsA(fcinfo->context, AggState))
        return nullptr;
    AggState *aggregate = (AggState *)fcinfo->context;
    if (aggregate->aggstrategy != AGG_PLAIN || aggregate->numtrans != 1 || aggregate->maxsets != 1)
        return nullptr;
    const Aggref *collect = aggregate->pertrans[0].aggref;
    PlanState *input_node = outerPlanState(aggregate);
    if (collect->aggfilter != nullptr || collect->aggorder != NIL || collect->aggdistinct != NIL ||
        !(is_synchronous_append(input_node) || is_heap_scan(input_node)) ||
        contain_subplans((Node *)collect->args) || has_row_security(input_node->state))
        return nullptr;

    MemoryContext outer_context = MemoryContextSwitchTo(writer->context);
    PageReader *reader = palloc(sizeof *reader);
    *reader = (PageReader){.writer = writer, .arguments = collect->args, .input_node = input_node};
    reader->projection = ExecBuildProjectionInfo(
        collect->args, nullptr, MakeTupleTableSlot(ExecTypeFromTL(collect->args), &TTSOpsVirtual),
        &aggregate->ss.ps, nullptr);
    MemoryContextSwitchTo(outer_context);
    return reader;
}

/* Applies the scan's filter and the projections to the table row in `slot`, and writes the result. */
static pg_attribute_always_inline void write_slot_row(const PageReader *reader, TupleTableSlot *slot,
                                                      int width, int value_count) {
    const PageSource *source = &reader->source;
    const PlanState *node = &source->scan->ps;
    ExprContext *context = node->ps_ExprContext;
    NullableDatum values[MAX_INPUT_COLUMNS];
    CHECK_FOR_INTERRUPTS();
    ResetExprContext(context);
    context->ecxt_scantuple = slot;
    if (!ExecQual(node->qual, context))
        return;

    if (source->needs_projection) {
        context->ecxt_outertuple = node->ps_ProjInfo != nullptr ? ExecProject(node->ps_ProjInfo) : slot;
        slot = ExecProject(reader->projection);
    } else {
        slot_getsomeattrs(slot, source->attribute_count);
    }
    for (int i = 0; i < value_count; i++) {
        int position = source->needs_projection ? i : source->attributes[i];
        values[i] = (NullableDatum){slot->tts_values[position], slot->tts_isnull[position]};
    }
    write_input_row(reader->writer, values, width, value_count);
}

/*
 * Stores the tuple at `offset_number` in the scan's slot, and returns the slot. Unlike store_fixed_columns(),
 * this handles NULLs and columns that were added after the tuple was written.
 */
static TupleTableSlot *store_tuple(const PageSource *source, HeapScanDesc scan, OffsetNumber offset_number) {
    Page page = BufferGetPage(scan->rs_cbuf);
    ItemId item = PageGetItemId(page, offset_number);
    scan->rs_ctup.t_data = (HeapTupleHeader)PageGetItem(page, item);
    scan->rs_ctup.t_len = ItemIdGetLength(item);
    ItemPointerSet(&scan->rs_ctup.t_self, scan->rs_cblock, offset_number);
    return ExecStoreBufferHeapTuple(&scan->rs_ctup, source->scan->ss_ScanTupleSlot, scan->rs_cbuf);
}

/* Loads the fixed columns from a tuple's `data` into reader->fixed_slot, and returns that slot. */
static inline TupleTableSlot *store_fixed_columns(const PageReader *reader, const char *data) {
    for (int i = 0; i < reader->source.fixed_count; i++) {
        FixedColumn column = reader->source.fixed_columns[i];
        reader->fixed_slot->tts_values[column.attribute] =
            fetch_att(data + column.offset, column.by_value, column.length);
    }
    return reader->fixed_slot;
}

/* Returns true if the offsets in source->fixed_columns are valid for `tuple`. */
static inline bool has_fixed_offsets(const PageSource *source, HeapTupleHeader tuple) {
    if (source->fixed_count == 0)
        return false;
    unsigned not_null_mask = (1U << source->attribute_count) - 1;
    return HeapTupleHeaderGetNatts(tuple) >= source->attribute_count &&
           (!(tuple->t_infomask & HEAP_HASNULL) || (tuple->t_bits[0] & not_null_mask) == not_null_mask);
}

/* Returns the value at `address` of the integer or floating-point `type`. */
static inline Datum fetch_plain_value(Oid type, const char *address) {
    if (likely(type == INT8OID || type == FLOAT8OID))
        return fetch_att(address, true, 8);
    return type == INT2OID ? fetch_att(address, true, 2) : fetch_att(address, true, 4);
}

static inline HeapTupleHeader get_page_tuple(Page page, OffsetNumber offset_number) {
    return (HeapTupleHeader)PageGetItem(page, PageGetItemId(page, offset_number));
}

/*
 * The fast path: packs the tuples at `offset_numbers` directly into the chunk, and stops at the first one
 * that needs write_slot_row(). Returns how many it wrote.
 */
static pg_attribute_always_inline int write_plain_tuples(const PageReader *reader, Page page,
                                                         const OffsetNumber *offset_numbers, int tuple_count,
                                                         int width, int value_count) {
    uint64 *row = reserve_plain_rows(reader->writer, tuple_count, width);
    if (row == nullptr)
        return 0;
    /* Local copies, so that the compiler knows that stores to `row` do not alias them. */
    const PageSource source = reader->source;
    const RowLayout layout = reader->writer->read.layout;
    int written_count = 0;
    for (; written_count < tuple_count; written_count++, row += width) {
        HeapTupleHeader tuple = get_page_tuple(page, offset_numbers[written_count]);
        NullableDatum values[MAX_INPUT_COLUMNS];
        if (!has_fixed_offsets(&source, tuple))
            break;
#pragma GCC unroll 4
        for (int i = 0; i < value_count; i++)
            values[i] = (NullableDatum){fetch_plain_value(
                layout.types[i], (char *)tuple + tuple->t_hoff + source.fixed_columns[i].offset)};
        if (!pack_plain_row(&layout, values, width, value_count, row))
            break;
    }
    commit_plain_rows(reader->writer, written_count);
    return written_count;
}

/* Writes the visible tuples that follow the current tuple of `scan` on its page. */
static pg_attribute_always_inline void write_remaining_tuples(const PageReader *reader, HeapScanDesc scan,
                                                              int width, int value_count) {
    const PageSource *source = &reader->source;
    Page page = BufferGetPage(scan->rs_cbuf);
    int tuple_count = (int)scan->rs_ntuples;
    bool can_copy_directly =
        source->fixed_count > 0 && !source->needs_projection && source->scan->ps.qual == nullptr;

    /* Tuples are stored from the end of the page down to pd_upper. */
    for (int offset = BLCKSZ - 1; offset > ((PageHeader)page)->pd_upper; offset -= CACHE_LINE_BYTES)
        PREFETCH(page + offset);
    for (int i = (int)scan->rs_cindex + 1; i < tuple_count; i++) {
        if (can_copy_directly) {
            i +=
                write_plain_tuples(reader, page, scan->rs_vistuples + i, tuple_count - i, width, value_count);
            if (i == tuple_count)
                break;
        }
        HeapTupleHeader tuple = get_page_tuple(page, scan->rs_vistuples[i]);
        write_slot_row(reader,
                       has_fixed_offsets(source, tuple)
                           ? store_fixed_columns(reader, (char *)tuple + tuple->t_hoff)
                           : store_tuple(source, scan, scan->rs_vistuples[i]),
                       width, value_count);
    }
}

/* Makes `node` the current source. Not inlined, because it runs only when the scanned table changes. */
static pg_noinline void switch_source_node(PageReader *reader, PlanState *node) {
    reader->current_node = node;
    reader->source = describe_page_source(node, reader->arguments);
    reader->projection->pi_exprContext = node->ps_ExprContext;
    if (reader->source.fixed_count == 0)
        return;
    MemoryContext outer_context = MemoryContextSwitchTo(reader->writer->context);
    /* A slot would pin the table's own descriptor. */
    TupleDesc descriptor = CreateTupleDescCopy(RelationGetDescr(reader->source.scan->ss_currentRelation));
    reader->fixed_slot = ExecStoreAllNullTuple(MakeTupleTableSlot(descriptor, &TTSOpsVirtual));
    for (int i = 0; i < reader->source.fixed_count; i++)
        reader->fixed_slot->tts_isnull[reader->source.fixed_columns[i].attribute] = false;
    MemoryContextSwitchTo(outer_context);
}

/* Adds `row_count` to the table's statistics, as heap_getnext() would have. */
static void count_returned_tuples(const PageSource *source, int row_count) {
    Relation table = source->scan->ss_currentRelation;
    for (int i = 0; i < row_count; i++)
        pgstat_count_heap_getnext(table);
}

void read_rest_of_page(PageReader *reader) {
    PlanState *node = reader->input_node;
    while (is_synchronous_append(node))
        node = ((AppendState *)node)->appendplans[((AppendState *)node)->as_whichplan];
    if (node != reader->current_node)
        switch_source_node(reader, node);
    if (reader->source.scan == nullptr)
        return;

    HeapScanDesc scan = (HeapScanDesc)reader->source.scan->ss_currentScanDesc;
    if (!(scan->rs_base.rs_flags & SO_ALLOW_PAGEMODE))
        return;
    /* Constant counts specialize the loops for the usual layouts. */
    int width = reader->writer->read.layout.width, value_count = reader->writer->read.layout.value_count;
    if (width == 3 && value_count == 3)
        write_remaining_tuples(reader, scan, 3, 3);
    else if (width == 2 && value_count == 2)
        write_remaining_tuples(reader, scan, 2, 2);
    else if (width == 2 && value_count == 3)
        write_remaining_tuples(reader, scan, 2, 3);
    else
        write_remaining_tuples(reader, scan, width, value_count);
    count_returned_tuples(&reader->source, (int)(scan->rs_ntuples - scan->rs_cindex) - 1);
    scan->rs_cindex = scan->rs_ntuples - 1;
}
