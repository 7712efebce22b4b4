/* Chooses an input's columns: by their standard names, then by other conventional names, then by position. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "input/column_errors.h"
#include "input/column_origin.h"

constexpr unsigned ENDPOINT_COLUMNS_MASK = 3;

/* The conventional pairs of words for the endpoints of a link. */
static const char *const ENDPOINT_WORDS[][2] = {
    {"from", "to"},       {"start", "end"},          {"src", "dst"},
    {"source", "target"}, {"source", "destination"}, {"src", "dest"}};

/* An assignment of columns to the entries of an InputSpec. NULL entries are missing. */
typedef struct {
    const Column *columns[MAX_ROW_WIDTH];
} ColumnMapping;

/* Returns the index of the column's name among the names of `spec`, or -1. */
static int find_name_index(const Column *column, const ColumnSpec *spec) {
    for (int i = 0; i < MAX_COLUMN_NAMES && spec->names[i] != nullptr; i++)
        if (pg_strcasecmp(column->name, spec->names[i]) == 0)
            return i;
    return -1;
}

static bool has_name(const Column *column, const char *name) {
    return pg_strcasecmp(column->name, name) == 0;
}

static bool has_measure_name(const Column *column) {
    return has_name(column, "weight") || has_name(column, "cost") || has_name(column, "reverse_cost");
}

/* Returns true if punctuation or a change to upper case lies between character[-1] and character[0]. */
static bool is_word_boundary(const char *character) {
    unsigned char before = character[-1], after = character[0];
    return ispunct(before) || isspace(before) || ispunct(after) || isspace(after) ||
           (islower(before) && isupper(after));
}

/* Returns the column's name in lower case, without ASCII punctuation and spaces. */
static char *normalize_name(const Column *column) {
    char *normalized = palloc0(NAMEDATALEN), *end = normalized;
    for (const char *character = column->name; *character != '\0'; character++)
        if (IS_HIGHBIT_SET(*character) || isalnum((unsigned char)*character))
            *end++ = (char)pg_ascii_tolower(*character);
    return normalized;
}

/* Returns true if `word` is the first or the last word of the column's name, as in to_user or tenantId. */
static bool has_first_or_last_word(const Column *column, const char *word) {
    const char *name = column->name;
    size_t length = strlen(name), word_length = strlen(word);
    if (length <= word_length)
        return has_name(column, word);
    const char *last = name + length - word_length;
    return (pg_strncasecmp(name, word, word_length) == 0 && is_word_boundary(name + word_length)) ||
           (pg_strcasecmp(last, word) == 0 && is_word_boundary(last));
}

/* Returns true if the column's name suggests end `end_index` of a link: 0 for the source, 1 for the target.
 */
static bool has_endpoint_word(const Column *column, int end_index) {
    for (size_t i = 0; i < lengthof(ENDPOINT_WORDS); i++)
        if (has_first_or_last_word(column, ENDPOINT_WORDS[i][end_index]))
            return true;
    return false;
}

/* Returns true if the column has the default name of an aggregate that yields a quantity. */
static bool has_aggregate_name(const Column *column) {
    return has_name(column, "count") || has_name(column, "sum") || has_name(column, "avg");
}

/* Returns true if the column's name is one that identifies the rows of a table of links. */
static bool has_row_identifier_name(const Column *column) {
    static const char *const NAMES[] = {"id",    "gid",    "fid",    "ogcfid", "objectid",
                                        "rowid", "edgeid", "linkid", "osmid",  "rownumber"};
    const char *name = normalize_name(column);
    for (size_t i = 0; i < lengthof(NAMES); i++)
        if (strcmp(name, NAMES[i]) == 0)
            return true;
    return false;
}

/* Returns true if `column` identifies something, and so must not be assigned to an entry with `role`. */
static bool is_identifier_for_role(const Column *column, ColumnRole role, const ColumnMapping *mapping) {
    if (role == ROLE_NODE)
        return false;
    if (has_row_identifier_name(column) ||
        (column->source_table == mapping->columns[0]->source_table && is_primary_key_column(column)))
        return true;
    return role != ROLE_NEURON && (has_first_or_last_word(column, "id") || has_name(column, "neuron"));
}

static bool contains_column(const Column *const *columns, int count, const Column *column) {
    for (int i = 0; i < count; i++)
        if (columns[i] == column)
            return true;
    return false;
}

static ColumnMapping get_mapping(const Input *input) {
    ColumnMapping mapping;
    memcpy(mapping.columns, input->columns, sizeof mapping.columns);
    return mapping;
}

static void set_mapping(Input *input, const ColumnMapping *mapping) {
    memcpy(input->columns, mapping->columns, sizeof mapping->columns);
}

/* Returns a phrase such as "a as src, b as dst and no cost". */
static char *describe_mapping(const InputSpec *spec, const ColumnMapping *mapping) {
    int count = spec->width - spec->columns[spec->width - 1].is_optional;
    StringInfo phrase = makeStringInfo();
    for (int i = 0; i < count && i < MAX_ROW_WIDTH; i++) {
        const Column *column = mapping->columns[i];
        appendStringInfo(phrase, "%s%s %s",
                         i == 0           ? ""
                         : i == count - 1 ? " and "
                                          : ", ",
                         column != nullptr ? psprintf("%s as", quote_identifier(column->name)) : "no",
                         spec->columns[i].names[0]);
    }
    return phrase->data;
}

[[noreturn]] static void report_ambiguous_mapping(const Input *input, const ColumnMapping *first,
                                                  const ColumnMapping *second) {
    report_unknown_columns(input, ERRCODE_AMBIGUOUS_COLUMN, ENDPOINT_COLUMNS_MASK,
                           psprintf("It could be read with %s, or with %s.",
                                    describe_mapping(input->spec, first),
                                    describe_mapping(input->spec, second)));
}

/*
 * Sets each entry of input->columns whose name is among the input's columns. Returns a sentence on the first
 * conflict and sets the bits of the conflicting entries in *conflict_mask, or returns NULL.
 */
static const char *choose_by_name(Input *input, unsigned *conflict_mask) {
    const char *conflict = nullptr;
    ListCell *cell;
    foreach (cell, input->all_columns) {
        const Column *column = lfirst(cell);
        for (int i = 0; i < MAX_INPUT_COLUMNS; i++) {
            const ColumnSpec *spec = get_column_spec(input, i);
            if (spec == nullptr || find_name_index(column, spec) < 0)
                continue;
            if (input->columns[i] == nullptr) {
                input->columns[i] = column;
                continue;
            }
            *conflict_mask |= 1U << i;
            if (conflict == nullptr)
                conflict = psprintf("Both %s and %s could be %s.", quote_identifier(input->columns[i]->name),
                                    quote_identifier(column->name), spec->names[0]);
        }
    }
    const Column *source = input->columns[0], *target = input->columns[1];
    if (conflict == nullptr && input->table_name != nullptr && is_links_spec(input->spec) &&
        source != nullptr && target != nullptr &&
        find_name_index(source, &input->spec->columns[0]) !=
            find_name_index(target, &input->spec->columns[1])) {
        *conflict_mask = ENDPOINT_COLUMNS_MASK;
        conflict = psprintf("The names %s and %s are not a pair.", quote_identifier(source->name),
                            quote_identifier(target->name));
    }
    return conflict;
}

/* Returns true if two normalized names are one of the conventional pairs for the endpoints of a link. */
static bool is_name_pair(const char *source, const char *target) {
    for (size_t i = 0; i < lengthof(ENDPOINT_WORDS); i++) {
        size_t source_length = strlen(ENDPOINT_WORDS[i][0]), target_length = strlen(ENDPOINT_WORDS[i][1]);
        if (strncmp(source, ENDPOINT_WORDS[i][0], source_length) != 0 ||
            strncmp(target, ENDPOINT_WORDS[i][1], target_length) != 0)
            continue;
        const char *suffix = source + source_length;
        if (strcmp(suffix, target + target_length) == 0 &&
            (*suffix == '\0' || strcmp(suffix, "id") == 0 || strcmp(suffix, "node") == 0 ||
             strcmp(suffix, "nodeid") == 0))
            return true;
    }
    return false;
}

/* Stores a mapping for each of the first two conventional pairs of names in `pairs`, and returns their count.
 */
static int find_name_pairs(const Input *input, ColumnMapping pairs[2]) {
    int count = 0, column_count = list_length(input->all_columns);
    if (!is_links_spec(input->spec) || (input->columns[0] != nullptr && input->columns[1] != nullptr))
        return 0;
    char **names = palloc((column_count + 1) * sizeof *names);
    for (int i = 0; i < column_count; i++)
        names[i] = normalize_name(list_nth(input->all_columns, i));
    for (int source = 0; source < column_count; source++)
        for (int target = 0; target < column_count && count < 2; target++)
            if (is_name_pair(names[source], names[target]))
                pairs[count++] = (ColumnMapping){{list_nth(input->all_columns, source),
                                                  list_nth(input->all_columns, target), input->columns[2]}};
    return count;
}

/*
 * Fills the missing entries of `mapping`, in order, with the columns that it does not use, apart from
 * `excluded` and those named as measures. Returns the count of such columns minus the count of missing
 * entries.
 */
static int fill_by_position(const Input *input, ColumnMapping *mapping, const Column *excluded) {
    const InputSpec *spec = input->spec;
    bool is_stakes = spec->columns[spec->width - 1].role == ROLE_STAKE;
    List *unused = NIL;
    ListCell *cell;
    foreach (cell, input->all_columns) {
        Column *column = lfirst(cell);
        if (column != excluded && !contains_column(mapping->columns, spec->width, column) &&
            (is_stakes || !has_measure_name(column)))
            unused = lappend(unused, column);
    }
    int missing_count = 0;
    for (int i = 0; i < spec->width; i++) {
        if (mapping->columns[i] != nullptr || spec->columns[i].is_optional)
            continue;
        if (missing_count < list_length(unused))
            mapping->columns[i] = list_nth(unused, missing_count);
        missing_count++;
    }
    return list_length(unused) - missing_count;
}

static bool has_endpoints_of_one_kind(const ColumnMapping *mapping) {
    IdKind kind = get_id_kind(mapping->columns[0]->type);
    return kind != ID_NONE && kind == get_id_kind(mapping->columns[1]->type);
}

/*
 * Raises an error if `mapping`, which fills an end by position, has a plausible alternative. input->columns
 * holds the columns that were found by name.
 */
static void check_positional_endpoints(const Input *input, const ColumnMapping *mapping) {
    bool is_third_missing = is_column_missing(input, 2);
    const Column *named_endpoint = input->columns[input->columns[0] == nullptr];
    const Column *first = linitial(input->all_columns);

    /* SELECT id, a, b: the first column may identify the row, and then the third entry has no column. */
    if (is_third_missing && first != named_endpoint && contains_column(mapping->columns, 2, first) &&
        (has_row_identifier_name(first) || is_primary_key_column(first))) {
        ColumnMapping shifted = get_mapping(input);
        fill_by_position(input, &shifted, first);
        if (has_endpoints_of_one_kind(&shifted))
            report_ambiguous_mapping(input, mapping, &shifted);
    }

    /* SELECT to_user, payer: a word in the name and the position disagree. */
    for (int end = 0; end < 2; end++) {
        const Column *column = mapping->columns[end];
        if (column == named_endpoint || !has_endpoint_word(column, !end) || has_endpoint_word(column, end) ||
            input->columns[!end] != nullptr)
            continue;
        ColumnMapping by_word = get_mapping(input);
        by_word.columns[!end] = column;
        if (end == 1 && is_third_missing && has_endpoint_word(mapping->columns[2], 1))
            by_word.columns[1] = mapping->columns[2];
        fill_by_position(input, &by_word, nullptr);
        if (has_endpoints_of_one_kind(&by_word))
            report_ambiguous_mapping(input, mapping, &by_word);
    }

    /* SELECT a, source: the name and the position disagree. An alias decides, if only one end is left. */
    if (named_endpoint != nullptr && (is_third_missing || !named_endpoint->is_renamed)) {
        ColumnMapping ordered = {{nullptr, nullptr, input->columns[2]}};
        fill_by_position(input, &ordered, nullptr);
        if (memcmp(&ordered, mapping, sizeof ordered) != 0 && has_endpoints_of_one_kind(&ordered))
            report_ambiguous_mapping(input, mapping, &ordered);
    }
}

/* Completes input->columns after choose_by_name(), or raises an error. */
static void choose_remaining_columns(Input *input) {
    const InputSpec *spec = input->spec;
    ColumnMapping mapping = get_mapping(input), pairs[2];
    bool is_complete = input->table_name == nullptr && fill_by_position(input, &mapping, nullptr) == 0;
    int pair_count = find_name_pairs(input, pairs);
    if (pair_count == 2)
        report_ambiguous_mapping(input, &pairs[0], &pairs[1]);
    if (pair_count == 1) {
        ColumnMapping by_names = pairs[0];
        bool is_complete_by_names =
            input->table_name == nullptr && fill_by_position(input, &by_names, nullptr) == 0;
        if (is_complete && memcmp(&by_names, &mapping, sizeof mapping) != 0)
            report_ambiguous_mapping(input, &by_names, &mapping);
        set_mapping(input, &pairs[0]);
        if (!is_column_missing(input, 2))
            return;
        mapping = by_names;
        is_complete = is_complete_by_names;
    }
    if (!is_complete)
        report_unknown_columns(input, ERRCODE_UNDEFINED_COLUMN, 0, nullptr);

    int last = spec->width - 1;
    if (last > 0 && is_column_missing(input, last) &&
        is_identifier_for_role(mapping.columns[last], spec->columns[last].role, &mapping))
        report_unknown_columns(input, ERRCODE_UNDEFINED_COLUMN, 0,
                               psprintf("There is no %s: %s is an identifier.", spec->columns[last].names[0],
                                        quote_identifier(mapping.columns[last]->name)));
    for (int i = 0; i < MAX_ROW_WIDTH && is_links_spec(spec); i++) {
        const Column *column = mapping.columns[i];
        if (is_column_missing(input, i) && is_id_role(spec->columns[i].role) && column->is_computed &&
            has_aggregate_name(column))
            report_unknown_columns(input, ERRCODE_UNDEFINED_COLUMN, 0,
                                   psprintf("%s is a quantity, not an id.", quote_identifier(column->name)));
    }
    if (is_links_spec(spec) && (input->columns[0] == nullptr || input->columns[1] == nullptr))
        check_positional_endpoints(input, &mapping);
    set_mapping(input, &mapping);
}

bool infer_columns(Input *input) {
    unsigned conflict_mask = 0;
    choose_by_name(input, &conflict_mask);
    ColumnMapping mappings[2] = {get_mapping(input)};
    find_name_pairs(input, mappings);
    bool is_complete = fill_by_position(input, &mappings[0], nullptr) >= 0;
    set_mapping(input, &mappings[0]);
    return is_complete;
}

/* Returns true if `cost` can hold infinity and the role may read it. */
static bool can_filter_by_cost(const Column *cost) {
    int32 modifier = cost->type_modifier;
    Oid type = getBaseTypeAndTypmod(cost->type, &modifier);
    Oid table = cost->source_table;
    return (type == FLOAT8OID || type == FLOAT4OID || (type == NUMERICOID && modifier < 0)) &&
           (!OidIsValid(table) || pg_class_aclcheck(table, GetUserId(), ACL_SELECT) == ACLCHECK_OK ||
            pg_attribute_aclcheck(table, cost->source_attribute, GetUserId(), ACL_SELECT) == ACLCHECK_OK);
}

/* Keeps the columns that decide in which directions a link exists only where they can have an effect. */
static void choose_direction_columns(Input *input) {
    const Column *cost = input->columns[has_cost_role(input->spec) ? 2 : COST_FILTER_COLUMN];
    if (cost == nullptr)
        input->columns[REVERSE_COST_COLUMN] = nullptr;
    else if (input->columns[REVERSE_COST_COLUMN] == nullptr && !can_filter_by_cost(cost))
        input->columns[COST_FILTER_COLUMN] = nullptr;
}

/* Sends a NOTICE for each unused column, or raises an error for one that may be an unnamed weight or cost. */
static void report_unused_columns(const Input *input) {
    const ColumnSpec *last = &input->spec->columns[input->spec->width - 1];
    int used_count = input->columns[REVERSE_COST_COLUMN] != nullptr ? MAX_INPUT_COLUMNS : MAX_ROW_WIDTH;
    ListCell *cell;
    foreach (cell, input->all_columns) {
        const Column *column = lfirst(cell);
        if (contains_column(input->columns, used_count, column))
            continue;
        if (is_measure_role(last->role) && is_computed_number(column) && !has_measure_name(column) &&
            !has_name(column, "neuron"))
            report_unnamed_measure(input, column);
        bool may_be_measure =
            has_measure_name(column) || (input->width < input->spec->width && has_aggregate_name(column));
        if (input->table_name == nullptr || may_be_measure)
            ereport(NOTICE, errmsg("column \"%s\" of %s is not used", column->name, get_input_label(input)),
                    column == input->columns[COST_FILTER_COLUMN]
                        ? errdetail("It only excludes links whose cost is infinite.")
                        : 0);
    }
}

void choose_columns(Input *input) {
    unsigned conflict_mask = 0;
    const char *conflict = choose_by_name(input, &conflict_mask);
    if (conflict != nullptr)
        report_unknown_columns(input, ERRCODE_AMBIGUOUS_COLUMN, conflict_mask, conflict);
    if (is_column_missing(input, 0) || is_column_missing(input, 1) || is_column_missing(input, 2))
        choose_remaining_columns(input);
    choose_direction_columns(input);
    check_column_types(input);

    for (int i = 0; i < MAX_INPUT_COLUMNS; i++) {
        if (input->columns[i] == nullptr)
            continue;
        input->types[i] = getBaseType(input->columns[i]->type);
        input->width += i < MAX_ROW_WIDTH;
    }
    report_unused_columns(input);
}

void match_id_kinds(Input *input, int column, const Input *reference, int reference_index) {
    IdKind kind = get_column_id_kind(input, column),
           reference_kind = get_column_id_kind(reference, reference_index);
    if (kind == reference_kind)
        return;
    if (kind != ID_TEXT || !input->spec->is_node_list)
        report_kind_mismatch(input, column, reference, reference_index);
    input->types[column] = get_id_kind_type(reference_kind);
}
