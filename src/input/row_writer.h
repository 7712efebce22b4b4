/* Validates an input's values and packs them into chunks. Each process of a read has its own RowWriter. */
#ifndef GRAPHRANK_INPUT_ROW_WRITER_H
#define GRAPHRANK_INPUT_ROW_WRITER_H

#include <float.h>

#include "catalog/pg_type.h"

#include "algorithms/betweenness/path_lengths.h"
#include "input/read.h"
#include "runtime/portable.h"

typedef struct {
    ReadState read;
    MemoryContext context;
    bool is_plain; /* every value converts to one word without a function call */
    Chunk *chunks[ROW_KIND_COUNT];
} RowWriter;

/* Initializes `writer` for the current read. Its chunks are allocated in `context`. */
void start_row_writer(RowWriter *writer, MemoryContext context);
/* Delivers the partly filled chunks of `writer`, and frees them. */
void finish_row_writer(RowWriter *writer);

/* Returns the CostType for these column types. Without a reverse_cost column, pass cost_type twice. */
CostType get_cost_type(Oid cost_type, Oid reverse_cost_type);

/* The slow path: validates and writes the aggregate's arguments `values`, for any layout. */
void write_general_row(RowWriter *writer, const NullableDatum *values);

static inline int64 get_integer_value(Oid type, Datum value) {
    return likely(type == INT8OID) ? DatumGetInt64(value)
           : type == INT4OID       ? DatumGetInt32(value)
                                   : DatumGetInt16(value);
}

/* Converts `value` of an integer or floating-point `type`, but not numeric, to a double. */
static inline double get_double_value(Oid type, Datum value) {
    return type == FLOAT8OID   ? DatumGetFloat8(value)
           : type == FLOAT4OID ? DatumGetFloat4(value)
                               : (double)get_integer_value(type, value);
}

/*
 * Returns the address for `row_count` rows of `width` words, or NULL if the layout is not plain or the
 * current chunk cannot hold them. The caller then commits the rows that it packed.
 */
static inline uint64 *reserve_plain_rows(const RowWriter *writer, int row_count, int width) {
    Chunk *chunk = writer->chunks[ROW_KIND_INPUT];
    if (!writer->is_plain || chunk == nullptr || (chunk->row_count + row_count) * width > CHUNK_WORDS)
        return nullptr;
    return chunk->words + (size_t)chunk->row_count * width;
}

static inline void commit_plain_rows(RowWriter *writer, int row_count) {
    writer->chunks[ROW_KIND_INPUT]->row_count += row_count;
}

/* Converts `values` to `width` words at `row`. Returns false if they need write_general_row(). */
[[nodiscard]] static pg_attribute_always_inline bool pack_plain_row(const RowLayout *layout,
                                                                    const NullableDatum *values, int width,
                                                                    int value_count, uint64 *row) {
    /* A plain layout has one more value only for a cost that filters the links. */
    if (value_count > width &&
        (values[width].isnull || get_double_value(layout->types[width], values[width].value) > DBL_MAX))
        return false;
#pragma GCC unroll 3
    for (int i = 0; i < width; i++) {
        /* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Branch): width <= value_count */
        if (values[i].isnull)
            return false;
        /* NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): width <= MAX_ROW_WIDTH */
        if (i < width - 1 || is_id_role(layout->roles[i])) {
            row[i] = get_integer_value(layout->types[i], values[i].value);
            continue;
        }
        double number = get_double_value(layout->types[i], values[i].value);
        if (!(number > 0 && number <= DBL_MAX))
            return false;
        row[i] = layout->roles[i] == ROLE_STAKE || layout->has_integer_costs
                     ? (uint64)get_integer_value(layout->types[i], values[i].value)
                     : double_to_bits(number);
    }
    return true;
}

/*
 * Validates and writes `values`. `width` and `value_count` must equal the layout's; passing constants
 * specializes the code.
 */
static pg_attribute_always_inline void write_input_row(RowWriter *writer, const NullableDatum *values,
                                                       int width, int value_count) {
    uint64 *row = reserve_plain_rows(writer, 1, width);
    if (likely(row != nullptr && pack_plain_row(&writer->read.layout, values, width, value_count, row)))
        commit_plain_rows(writer, 1);
    else
        write_general_row(writer, values);
}

#endif
