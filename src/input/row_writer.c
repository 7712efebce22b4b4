#include "postgres.h"

#include <math.h>

#include "common/hashfn.h"
#include "common/shortest_dec.h"
#include "utils/builtins.h"
#include "utils/numeric.h"
#include "utils/uuid.h"

#include "input/row_writer.h"

/* The number of chunk words that a string of `length` bytes occupies. */
#define STRING_WORDS(length) ((offsetof(ChunkString, bytes) + (length) + 7) / 8)
static_assert((STRING_WORDS(MAX_STRING_BYTES) + 1) * MAX_ROW_WIDTH < CHUNK_WORDS, "any row fits a chunk");

/* A converted value: `word` itself, or if `string` is not NULL, a string of `word` bytes. */
typedef struct {
    uint64 word;
    const char *string;
} Field;

static bool is_integer_type(Oid type) {
    return type == INT8OID || type == INT4OID || type == INT2OID;
}

CostType get_cost_type(Oid cost_type, Oid reverse_cost_type) {
    if (is_integer_type(cost_type) && is_integer_type(reverse_cost_type))
        return COST_INTEGER;
    return cost_type == FLOAT4OID || reverse_cost_type == FLOAT4OID ? COST_FLOAT4 : COST_FLOAT8;
}

void start_row_writer(RowWriter *writer, MemoryContext context) {
    *writer = (RowWriter){.read = get_current_read(), .context = context};
    RowLayout *layout = &writer->read.layout;
    int reverse_index = layout->reverse_cost_index != 0 ? layout->reverse_cost_index : layout->cost_index;
    layout->has_integer_costs =
        layout->roles[2] == ROLE_POSITIVE_COST &&
        get_cost_type(layout->types[layout->cost_index], layout->types[reverse_index]) == COST_INTEGER;
    writer->is_plain = layout->string_columns == 0 && layout->reverse_cost_index == 0 &&
                       layout->types[layout->width - 1] != NUMERICOID &&
                       layout->types[layout->value_count - 1] != NUMERICOID;
}

/* Delivers `chunk` unless it is empty, and resets it. */
static void flush_chunk(RowWriter *writer, Chunk *chunk) {
    if (chunk->row_count > 0)
        deliver_chunk(&writer->read, chunk);
    chunk->row_count = 0;
    chunk->strings_begin = CHUNK_WORDS;
}

/* Returns the chunk for `row_kind`, with capacity for one row and `string_word_count` words of strings. */
static inline Chunk *reserve_chunk_row(RowWriter *writer, RowKind row_kind, size_t string_word_count) {
    Chunk *chunk = writer->chunks[row_kind];
    if (unlikely(chunk == nullptr)) {
        chunk = writer->chunks[row_kind] = MemoryContextAlloc(writer->context, sizeof *chunk);
        chunk->row_count = 0;
        chunk->strings_begin = CHUNK_WORDS;
        chunk->kind = row_kind;
        chunk->width = row_kind == ROW_KIND_INPUT ? writer->read.layout.width : 1;
        chunk->string_columns = writer->read.layout.string_columns & ((1 << chunk->width) - 1);
    }
    if (unlikely((size_t)(chunk->row_count + 1) * chunk->width + string_word_count > chunk->strings_begin))
        flush_chunk(writer, chunk);
    return chunk;
}

/* Appends the `width` entries of `fields` to the chunk for `row_kind`, and hashes their strings. */
static void write_row(RowWriter *writer, RowKind row_kind, const Field *fields, int width) {
    size_t string_word_count = 0;
    for (int i = 0; i < width; i++)
        string_word_count += fields[i].string != nullptr ? STRING_WORDS(fields[i].word) : 0;
    Chunk *chunk = reserve_chunk_row(writer, row_kind, string_word_count);
    uint64 *row = chunk->words + (size_t)chunk->row_count++ * width;

    for (int i = 0; i < width; i++) {
        row[i] = fields[i].word;
        if (fields[i].string == nullptr)
            continue;
        row[i] = chunk->strings_begin -= STRING_WORDS(fields[i].word);
        ChunkString *string = (ChunkString *)&chunk->words[row[i]];
        string->length = (uint16)fields[i].word;
        string->hash = hash_bytes_extended((const unsigned char *)fields[i].string, string->length,
                                           writer->read.layout.hash_seed);
        memcpy(string->bytes, fields[i].string, string->length);
    }
}

/* Converts the non-NULL id `value` of `type`. Raises an error if it exceeds MAX_STRING_BYTES. */
static Field make_id_field(const RowLayout *layout, Oid type, Datum value) {
    if (is_integer_type(type))
        return (Field){get_integer_value(type, value)};
    if (type == UUIDOID)
        return (Field){UUID_LEN, DatumGetPointer(value)};
    const struct varlena *bytes = PG_DETOAST_DATUM_PACKED(value);
    size_t length = VARSIZE_ANY_EXHDR(bytes);
    if (length > MAX_STRING_BYTES)
        ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                errmsg("an id in %s has %zu bytes, and the limit is %d", layout->parameter_name, length,
                       MAX_STRING_BYTES),
                errhint("Pass a query that hashes long ids, with sha256 for example."));
    return (Field){length, VARDATA_ANY(bytes)};
}

/* Returns the shortest decimal representation of `value`, regardless of extra_float_digits. */
static char *format_number(Oid type, Datum value) {
    if (type == FLOAT8OID)
        return double_to_shortest_decimal(DatumGetFloat8(value));
    if (type == FLOAT4OID)
        return float_to_shortest_decimal(DatumGetFloat4(value));
    if (type == NUMERICOID)
        return DatumGetCString(DirectFunctionCall1(numeric_out, value));
    return psprintf("%lld", (long long)get_integer_value(type, value));
}

[[noreturn]] static void report_null_number(const RowLayout *layout, const char *name) {
    ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
            errmsg("invalid %s in %s: NULL", name, layout->parameter_name),
            errhint("Pass a query that omits such rows, or gives them a value with coalesce."));
}

[[noreturn]] static void report_invalid_number(const RowLayout *layout, const char *name, Oid type,
                                               Datum value) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("invalid %s in %s: %s", name, layout->parameter_name, format_number(type, value)),
            strstr(name, "cost") != nullptr
                ? errdetail("A cost must not be NaN, and may be negative only if links has reverse_cost.")
                : errdetail("A %s must be finite and not negative.", name));
}

static double convert_to_double(Oid type, Datum value) {
    return type == NUMERICOID ? DatumGetFloat8(DirectFunctionCall1(numeric_float8, value))
                              : get_double_value(type, value);
}

/* Returns the column name of the number at values[index], for error messages. */
static const char *get_value_name(const RowLayout *layout, int index) {
    return index == layout->reverse_cost_index ? "reverse_cost"
           : index == layout->cost_index       ? "cost"
                                               : layout->last_column_name;
}

/* Validates values[index] as the last word of a row, and converts it. */
static Field convert_last_value(const RowLayout *layout, const NullableDatum *values, int index) {
    /* NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): width <= MAX_ROW_WIDTH */
    ColumnRole role = layout->roles[layout->width - 1];
    Oid type = layout->types[index];
    Datum value = values[index].value;
    if (role == ROLE_NEURON)
        return values[index].isnull ? (Field){layout->null_neuron} : make_id_field(layout, type, value);
    if (values[index].isnull)
        report_null_number(layout, get_value_name(layout, index));

    double number = convert_to_double(type, value);
    if (unlikely(!(number >= 0 && isfinite(number))))
        report_invalid_number(layout, get_value_name(layout, index), type, value);
    if (role == ROLE_POSITIVE_COST && number == 0)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("invalid %s in %s: 0", get_value_name(layout, index), layout->parameter_name),
                errdetail("With links that cost nothing, shortest paths cannot be counted."));
    if (is_measure_role(role) && !layout->has_integer_costs)
        return (Field){double_to_bits(fabs(number))}; /* -0 is 0 */

    /* Stakes and integer costs are summed exactly, so they are stored as integers or decimal text. */
    if (is_integer_type(type))
        return (Field){get_integer_value(type, value)};
    const char *decimal = format_number(type, value);
    return (Field){strlen(decimal), decimal};
}

/*
 * Returns true if the direction whose cost is values[index] exists. Infinity removes a direction. With a
 * reverse_cost column, so do a negative cost and a NULL reverse_cost, as in pgRouting.
 */
static bool has_direction(const RowLayout *layout, const NullableDatum *values, int index) {
    Oid type = layout->types[index];
    Datum value = values[index].value;
    if (layout->reverse_cost_index == 0) {
        if (index == 0 || values[index].isnull ||
            (type == NUMERICOID && !numeric_is_inf(DatumGetNumeric(value))))
            return true;
        return convert_to_double(type, value) != INFINITY;
    }
    if (values[index].isnull && index == layout->cost_index)
        report_null_number(layout, "cost");
    double cost = values[index].isnull ? -1 : convert_to_double(type, value);
    if (isnan(cost))
        report_invalid_number(layout, get_value_name(layout, index), type, value);
    return cost >= 0 && cost != INFINITY;
}

static bool are_fields_equal(Field first, Field second) {
    return first.word == second.word && (first.string == nullptr || second.string == nullptr ||
                                         memcmp(first.string, second.string, first.word) == 0);
}

/* Writes the direction of a link whose cost is values[cost_index], if it exists. Returns whether it does. */
static bool write_direction(RowWriter *writer, const NullableDatum *values, Field source, Field target,
                            int cost_index) {
    const RowLayout *layout = &writer->read.layout;
    if (!has_direction(layout, values, cost_index))
        return false;
    Field fields[MAX_ROW_WIDTH] = {source, target};
    if (layout->width == 3)
        fields[2] = convert_last_value(layout, values, layout->cost_index == 2 ? cost_index : 2);
    write_row(writer, ROW_KIND_INPUT, fields, layout->width);
    return true;
}

/* Writes a row of links as up to two links. The endpoints of a row with no link become isolated nodes. */
static void write_link(RowWriter *writer, const NullableDatum *values) {
    const RowLayout *layout = &writer->read.layout;
    Field endpoints[2] = {};
    for (int i = 0; i < 2; i++)
        if (!values[i].isnull)
            endpoints[i] = make_id_field(layout, layout->types[i], values[i].value);

    bool has_link = false;
    if (!values[0].isnull && !values[1].isnull) {
        if (layout->roles[2] == ROLE_POSITIVE_COST && are_fields_equal(endpoints[0], endpoints[1])) {
            /* Betweenness ignores a self-link, so its cost is not validated. */
            write_row(writer, ROW_KIND_INPUT, (Field[]){endpoints[0], endpoints[1], {double_to_bits(1)}}, 3);
            return;
        }
        has_link = write_direction(writer, values, endpoints[0], endpoints[1], layout->cost_index);
        if (layout->reverse_cost_index != 0)
            has_link |=
                write_direction(writer, values, endpoints[1], endpoints[0], layout->reverse_cost_index);
    }
    for (int i = 0; i < 2 && !has_link; i++)
        if (!values[i].isnull)
            write_row(writer, ROW_KIND_ISOLATED_NODES, &endpoints[i], 1);
}

void write_general_row(RowWriter *writer, const NullableDatum *values) {
    const RowLayout *layout = &writer->read.layout;
    int last = layout->width - 1;
    if (is_links_layout(layout)) {
        write_link(writer, values);
    } else if (!values[0].isnull && !(values[last].isnull && layout->roles[last] == ROLE_STAKE)) {
        Field fields[2] = {make_id_field(layout, layout->types[0], values[0].value)};
        if (last > 0)
            fields[last] = convert_last_value(layout, values, last);
        write_row(writer, ROW_KIND_INPUT, fields, layout->width);
    }
}

void finish_row_writer(RowWriter *writer) {
    for (RowKind row_kind = 0; row_kind < ROW_KIND_COUNT; row_kind++) {
        if (writer->chunks[row_kind] != nullptr) {
            flush_chunk(writer, writer->chunks[row_kind]);
            pfree(writer->chunks[row_kind]);
            writer->chunks[row_kind] = nullptr;
        }
    }
}
