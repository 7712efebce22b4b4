#include "postgres.h"

#include "catalog/pg_type.h"
#include "lib/stringinfo.h"
#include "parser/parse_coerce.h"
#include "parser/parse_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "input/column_errors.h"

#define COLUMN_PLACEHOLDER "<column>"
#define EXPRESSION_PLACEHOLDER "<expression>"

/* A query for a hint: an expression for each of the input's columns, and the joins that those need. */
typedef struct {
    const Input *input;
    bool has_unique_names;
    const char *expressions[MAX_INPUT_COLUMNS]; /* NULL to omit the column */
    IdKind kinds[MAX_INPUT_COLUMNS];            /* of the id expressions; ID_NONE for a placeholder */
    const char *join;
} HintQuery;

char *get_input_label(const Input *input) {
    if (input->table_name == nullptr)
        return psprintf("the %s query", input->spec->parameter_name);
    return strchr(input->table_name, '"') != nullptr ? pstrdup(input->table_name)
                                                     : psprintf("\"%s\"", input->table_name);
}

static char *list_columns(const Input *input) {
    int count = list_length(input->all_columns);
    if (count == 0)
        return "It has no columns";
    StringInfo list = makeStringInfo();
    ListCell *cell;
    appendStringInfoString(list, count == 1 ? "Its only column is " : "Its columns are ");
    foreach (cell, input->all_columns) {
        const Column *column = lfirst(cell);
        if (column->position > 1)
            appendStringInfoString(list, column->position == count ? " and " : ", ");
        appendStringInfoString(list, quote_identifier(column->name));
    }
    return list->data;
}

static bool has_unique_names(const Input *input) {
    ListCell *first, *second;
    foreach (first, input->all_columns)
        foreach (second, input->all_columns)
            if (first != second &&
                strcmp(((Column *)lfirst(first))->name, ((Column *)lfirst(second))->name) == 0)
                return false;
    return true;
}

/* Returns a query that selects the chosen columns unchanged. Repeated names are replaced by c1, c2, ... */
static HintQuery create_hint_query(const Input *input) {
    HintQuery query = {.input = input, .has_unique_names = has_unique_names(input)};
    for (int i = 0; i < MAX_INPUT_COLUMNS; i++) {
        const Column *column = input->columns[i];
        if (column != nullptr)
            query.expressions[i] =
                query.has_unique_names ? quote_identifier(column->name) : psprintf("c%d", column->position);
    }
    return query;
}

static char *format_hint_query(const HintQuery *query) {
    const Input *input = query->input;
    StringInfo sql = makeStringInfo();
    for (int i = 0; i < MAX_INPUT_COLUMNS; i++) {
        if (query->expressions[i] == nullptr)
            continue;
        const char *name = get_column_spec(input, i)->names[0];
        appendStringInfo(sql, "%s%s", sql->len == 0 ? "SELECT " : ", ", query->expressions[i]);
        if (strcmp(query->expressions[i], name) != 0)
            appendStringInfo(sql, " AS %s", name);
    }
    const char *from_item = input->table_name != nullptr ? input->table_name
                            : query->has_unique_names
                                ? psprintf("%s AS %s", input->from_sql, input->spec->parameter_name)
                                : format_from_item(input);
    appendStringInfo(sql, " FROM %s%s", from_item, query->join != nullptr ? query->join : "");
    return sql->data;
}

bool is_computed_number(const Column *column) {
    return column->is_computed && TypeCategory(column->type) == TYPCATEGORY_NUMERIC;
}

/* Returns the index of the first weight, cost or reverse_cost that `query` could still select, or -1. */
static int find_unassigned_measure(const HintQuery *query) {
    const InputSpec *spec = query->input->spec;
    if (is_measure_role(spec->columns[spec->width - 1].role) &&
        query->expressions[spec->width - 1] == nullptr)
        return spec->width - 1;
    return has_cost_role(spec) && query->expressions[REVERSE_COST_COLUMN] == nullptr ? REVERSE_COST_COLUMN
                                                                                     : -1;
}

void report_unnamed_measure(const Input *input, const Column *column) {
    HintQuery query = create_hint_query(input);
    int index = find_unassigned_measure(&query);
    const char *name = get_column_spec(input, index >= 0 ? index : input->spec->width - 1)->names[0];
    ereport(ERROR, errcode(ERRCODE_AMBIGUOUS_COLUMN),
            errmsg("column \"%s\" of %s is computed but not used", column->name, get_input_label(input)),
            errhint("Name it %s%s, or drop it from the query.", name,
                    index >= 0 ? "" : " in place of the other one"));
}

/* Adds a placeholder for each optional measure that the input's last computed numbers may be meant as. */
static void add_measure_placeholders(HintQuery *query) {
    const List *columns = query->input->all_columns;
    int selected_count = 0;
    for (int i = 0; i < MAX_INPUT_COLUMNS; i++)
        selected_count += query->expressions[i] != nullptr;
    for (int i = list_length(columns) - 1; i >= selected_count; i--) {
        int index = find_unassigned_measure(query);
        if (index >= 0 && is_computed_number(list_nth(columns, i)))
            query->expressions[index] = COLUMN_PLACEHOLDER;
    }
}

void report_unknown_columns(const Input *input, int error_code, unsigned unknown_mask,
                            const char *explanation) {
    HintQuery query = create_hint_query(input);
    for (int i = 0; i < MAX_INPUT_COLUMNS; i++)
        if ((unknown_mask >> i & 1) != 0 || is_column_missing(input, i))
            query.expressions[i] = COLUMN_PLACEHOLDER;
    if (unknown_mask == 0)
        add_measure_placeholders(&query);
    ereport(
        ERROR, errcode(error_code),
        errmsg("cannot tell which columns of %s are %s", get_input_label(input), input->spec->description),
        errdetail("%s.%s%s", list_columns(input), explanation != nullptr ? " " : "",
                  explanation != nullptr ? explanation : ""),
        errhint("Pass a query that names them, such as %s.", format_hint_query(&query)));
}

static bool is_number_type(Oid type) {
    return get_id_kind(type) == ID_INTEGER || type == FLOAT4OID || type == FLOAT8OID || type == NUMERICOID;
}

static bool is_nondeterministic(const Column *column) {
    return OidIsValid(column->collation) && !get_collation_isdeterministic(column->collation);
}

/* Returns an expression that converts `value`, of base type `type`, to a number. */
static const char *convert_to_number(const char *value, Oid type) {
    if (is_number_type(type))
        return value;
    switch (type) {
    case INTERVALOID:
    case TIMEOID:
        return psprintf("extract(epoch FROM %s)", value);
    case BOOLOID:
        return psprintf("%s::integer", value);
    case JSONOID:
    case JSONBOID:
        return psprintf("(%s #>> '{}')::numeric", value);
    case CASHOID:
    case TEXTOID:
    case VARCHAROID:
    case BPCHAROID:
        return psprintf("%s::numeric", value);
    default:
        return EXPRESSION_PLACEHOLDER;
    }
}

/* Returns an expression that converts `value`, of base type `type`, to an id, and sets *kind to its kind. */
static const char *convert_to_id(const char *value, Oid type, IdKind *kind) {
    *kind = get_id_kind(type);
    if (*kind != ID_NONE)
        return value;
    if (type_is_array(type)) /* one that is not unnested */
        return EXPRESSION_PLACEHOLDER;
    *kind = type == OIDOID ? ID_INTEGER : ID_TEXT;
    if (type == OIDOID)
        return psprintf("%s::bigint", value);
    if (type == JSONOID || type == JSONBOID)
        return psprintf("%s #>> '{}'", value);
    if (type == NUMERICOID)
        return psprintf("trim_scale(%s)::text", value);
    Type type_tuple = typeidType(type);
    bool is_citext = strcmp(typeTypeName(type_tuple), "citext") == 0;
    ReleaseSysCache(type_tuple);
    if (is_citext)
        return psprintf("lower(%s::text)", value);
    return psprintf("%s::text", value);
}

/*
 * Converts id column `index` of `query`. The first node column that can hold a list is expanded by an outer
 * join, which keeps the other end of a row whose list is empty. The path $[*] also returns a JSON scalar.
 */
static void convert_id_column(HintQuery *query, int index) {
    const Input *input = query->input;
    const Column *column = input->columns[index];
    const char *value = query->expressions[index];
    Oid type = getBaseType(column->type);
    bool is_json_list = (type == JSONOID || type == JSONBOID) && (index > 0 || !is_links_spec(input->spec));

    if (is_nondeterministic(column)) {
        query->expressions[index] = EXPRESSION_PLACEHOLDER " COLLATE \"C\"";
        return;
    }
    if (query->join == nullptr && get_column_spec(input, index)->role == ROLE_NODE &&
        (is_json_list || type_is_array(type))) {
        const char *call =
            is_json_list ? psprintf("jsonb_path_query(%s%s, '$[*]')", value, type == JSONOID ? "::jsonb" : "")
                         : psprintf("unnest(%s)", value);
        query->join = psprintf(" LEFT JOIN LATERAL %s AS unnested(%s) ON true", call, value);
        value = psprintf("unnested.%s", value);
        type = is_json_list ? JSONBOID : getBaseType(get_element_type(type));
    }
    query->expressions[index] = convert_to_id(value, type, &query->kinds[index]);
}

/* Casts ends of different kinds to text. A uuid or bytea has several text forms, so the user must choose. */
static void unify_end_kinds(HintQuery *query) {
    IdKind first = query->kinds[0], second = query->kinds[1];
    if (first == second || first == ID_NONE || second == ID_NONE)
        return;
    for (int i = 0; i < 2; i++) {
        if (first != ID_INTEGER && second != ID_INTEGER)
            query->expressions[i] = psprintf("(%s)::<id type>", query->expressions[i]);
        else if (query->kinds[i] != ID_TEXT)
            query->expressions[i] = psprintf("%s::text", query->expressions[i]);
    }
}

/* Returns a query that converts every chosen column to a type that its role accepts. */
static HintQuery build_converting_query(const Input *input) {
    HintQuery query = create_hint_query(input);
    for (int i = 0; i < MAX_INPUT_COLUMNS; i++) {
        if (input->columns[i] == nullptr)
            continue;
        if (is_id_role(get_column_spec(input, i)->role))
            convert_id_column(&query, i);
        else
            query.expressions[i] =
                convert_to_number(query.expressions[i], getBaseType(input->columns[i]->type));
    }
    if (is_links_spec(input->spec))
        unify_end_kinds(&query);
    return query;
}

[[noreturn]] static void report_column_type(const Input *input, const Column *column, int error_code,
                                            const char *problem, const char *detail) {
    HintQuery query = build_converting_query(input);
    ereport(ERROR, errcode(error_code),
            errmsg("column \"%s\" of %s has %s", column->name, get_input_label(input), problem),
            detail != nullptr ? errdetail("%s", detail) : 0,
            errhint("Pass a query that converts it, such as %s.", format_hint_query(&query)));
}

void check_column_types(const Input *input) {
    for (int i = 0; i < MAX_INPUT_COLUMNS; i++) {
        const Column *column = input->columns[i];
        if (column == nullptr)
            continue;
        bool is_id = is_id_role(get_column_spec(input, i)->role);
        if (is_id ? get_id_kind(column->type) == ID_NONE : !is_number_type(getBaseType(column->type)))
            report_column_type(input, column, ERRCODE_DATATYPE_MISMATCH,
                               psprintf("type %s, which %s", format_type_be(column->type),
                                        is_id ? "cannot be an id" : "is not a number"),
                               is_id ? "Ids are integers, text, uuid or bytea." : nullptr);
        if (is_nondeterministic(column))
            report_column_type(input, column, ERRCODE_FEATURE_NOT_SUPPORTED, "a nondeterministic collation",
                               "Ids are compared byte by byte, so each id needs one form, as from lower().");
    }
}

void report_kind_mismatch(const Input *input, int column, const Input *reference, int reference_index) {
    HintQuery query = build_converting_query(input);
    IdKind kind = get_column_id_kind(input, column),
           reference_kind = get_column_id_kind(reference, reference_index);
    if (input != reference)
        query.expressions[column] = kind == ID_TEXT || (kind == ID_INTEGER && reference_kind == ID_TEXT)
                                        ? psprintf("%s::%s", query.expressions[column],
                                                   format_type_be(get_id_kind_type(reference_kind)))
                                        : EXPRESSION_PLACEHOLDER;

    const Column *mismatched = input->columns[column], *expected = reference->columns[reference_index];
    ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
            errmsg("%s are of different kinds",
                   input->spec->columns[column].role == ROLE_NEURON ? "neurons" : "ids"),
            errdetail("Column \"%s\" of %s has type %s, but column \"%s\" of %s has type %s.",
                      mismatched->name, get_input_label(input), format_type_be(mismatched->type),
                      expected->name, get_input_label(reference), format_type_be(expected->type)),
            errhint("Pass a query for %s that converts them, such as %s.", input->spec->parameter_name,
                    format_hint_query(&query)));
}
