/*
 * The aggregate collect(), which passes an input's rows to a RowWriter. Reading through an aggregate leaves
 * privileges, row security, snapshots, views and parallelism to PostgreSQL.
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "input/page_reader.h"

PG_FUNCTION_INFO_V1(graphrank_collect_row);
PG_FUNCTION_INFO_V1(graphrank_collect_flush);
PG_FUNCTION_INFO_V1(graphrank_collect_nothing);

typedef struct {
    RowWriter writer;
    PageReader *page_reader; /* NULL if every row must come through the executor */
} Collector;

/* Creates the aggregate's state. Raises an error unless the arguments of `fcinfo` match the current read. */
static Collector *create_collector(FunctionCallInfo fcinfo) {
    MemoryContext context;
    if (!AggCheckCallContext(fcinfo, &context))
        elog(ERROR, "collect_row called outside an aggregate");
    Collector *collector = MemoryContextAllocZero(context, sizeof *collector);
    start_row_writer(&collector->writer, context);

    const RowLayout *layout = &collector->writer.read.layout;
    bool do_types_match = PG_NARGS() == layout->value_count + 1;
    for (int i = 0; i < layout->value_count && do_types_match; i++)
        do_types_match = getBaseType(get_fn_expr_argtype(fcinfo->flinfo, i + 1)) == layout->types[i];
    if (!do_types_match)
        ereport(
            ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
            errmsg("the arguments of graphrank.collect are not the columns of %s", layout->parameter_name));
    collector->page_reader = open_page_reader(fcinfo, &collector->writer);
    return collector;
}

/* The transition function. Writes its row, and the remaining rows of the same heap page if possible. */
Datum graphrank_collect_row(PG_FUNCTION_ARGS) {
    Collector *collector =
        unlikely(PG_ARGISNULL(0)) ? create_collector(fcinfo) : (Collector *)PG_GETARG_POINTER(0);
    write_input_row(&collector->writer, fcinfo->args + 1, collector->writer.read.layout.width,
                    collector->writer.read.layout.value_count);
    if (collector->page_reader != nullptr)
        read_rest_of_page(collector->page_reader);
    PG_RETURN_POINTER(collector);
}

/* The final and serialization function. Delivers this process's remaining rows, and returns NULL. */
Datum graphrank_collect_flush(PG_FUNCTION_ARGS) {
    finish_row_writer(&((Collector *)PG_GETARG_POINTER(0))->writer);
    PG_RETURN_NULL();
}

/* The combine and deserialization function. Partial states are empty, so it returns NULL. */
Datum graphrank_collect_nothing(PG_FUNCTION_ARGS) {
    PG_RETURN_NULL();
}
