/* Resolves an input argument's text to a table, a query or an array. */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/namespace.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "parser/scansup.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/plancache.h"
#include "utils/rel.h"
#include "utils/varlena.h"

#include "input/column_origin.h"
#include "input/input.h"

const InputSpec PLAIN_LINKS = {"links", "the ends of a link", false, 2, {LINK_ENDS}};
const InputSpec WEIGHTED_LINKS = {
    "links", "the ends of a link", false, 3, {LINK_ENDS, {ROLE_WEIGHT, {"weight"}, true}}};

const ColumnSpec *get_column_spec(const Input *input, int index) {
    static const ColumnSpec COST = {ROLE_COST, {"cost"}, true},
                            REVERSE_COST = {ROLE_COST, {"reverse_cost"}, true};
    const InputSpec *spec = input->spec;
    if (index < spec->width)
        return &spec->columns[index];
    if (!is_links_spec(spec))
        return nullptr;
    if (index == COST_FILTER_COLUMN && !has_cost_role(spec))
        return &COST;
    return index == REVERSE_COST_COLUMN ? &REVERSE_COST : nullptr;
}

char *format_from_item(const Input *input) {
    StringInfo from = makeStringInfo();
    appendStringInfo(from, "%s AS %s(c1", input->from_sql, input->spec->parameter_name);
    for (int position = 2; position <= list_length(input->all_columns); position++)
        appendStringInfo(from, ", c%d", position);
    appendStringInfoChar(from, ')');
    return from->data;
}

/* Appends a copy of `column` to input->all_columns, and sets its position. */
static void add_column(Input *input, Column column) {
    column.position = list_length(input->all_columns) + 1;
    input->all_columns = lappend(input->all_columns, memcpy(palloc(sizeof column), &column, sizeof column));
}

static void add_columns(Input *input, TupleDesc descriptor) {
    for (int i = 0; i < descriptor->natts; i++) {
        Form_pg_attribute attribute = TupleDescAttr(descriptor, i);
        if (!attribute->attisdropped)
            add_column(input, (Column){.name = pstrdup(NameStr(attribute->attname)),
                                       .type = attribute->atttypid,
                                       .type_modifier = attribute->atttypmod,
                                       .collation = attribute->attcollation,
                                       .source_table = attribute->attrelid,
                                       .source_attribute = attribute->attnum});
    }
}

List *split_relation_name(const char *text) {
    /* SplitIdentifierString() would accept a query without spaces, such as VALUES(1,2). */
    bool is_quoted = false;
    for (const char *character = text; *character != '\0'; character++) {
        is_quoted ^= *character == '"';
        if (!is_quoted && strchr("(*{", *character) != nullptr)
            return NIL;
    }
    List *parts = NIL, *names = NIL;
    ListCell *part;
    if (!SplitIdentifierString(pstrdup(text), '.', &parts))
        return NIL;
    foreach (part, parts)
        names = lappend(names, makeString(lfirst(part)));
    return names;
}

/* Describes and locks the relation `name`. Requires the SELECT privilege on at least one column. */
static void open_table(Input *input, List *name) {
    Relation relation =
        relation_openrv_extended(makeRangeVarFromNameList(name), AccessShareLock, input->spec->is_node_list);
    if (relation == nullptr)
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
                errmsg("relation \"%s\" does not exist", NameListToString(name)),
                errhint("A string in %s is a table or a query. Pass ids as an array, such as ARRAY['id'].",
                        input->spec->parameter_name));
    Oid relation_id = RelationGetRelid(relation);
    const char *unqualified_name = RelationGetRelationName(relation);

    /* The executor makes the full check. This one keeps error messages from disclosing column names. */
    if (pg_class_aclcheck(relation_id, GetUserId(), ACL_SELECT) != ACLCHECK_OK &&
        pg_attribute_aclcheck_all(relation_id, GetUserId(), ACL_SELECT, ACLMASK_ANY) != ACLCHECK_OK)
        aclcheck_error(ACLCHECK_NO_PRIV, get_relkind_objtype(relation->rd_rel->relkind), unqualified_name);

    input->from_sql = quote_qualified_identifier(get_namespace_name_or_temp(RelationGetNamespace(relation)),
                                                 unqualified_name);
    input->table_name = RelationIsVisible(relation_id) ? quote_qualified_identifier(nullptr, unqualified_name)
                                                       : input->from_sql;
    add_columns(input, RelationGetDescr(relation));
    input->relation_ids = find_all_inheritors(relation_id, AccessShareLock, nullptr);
    if (relation->rd_rel->relkind == RELKIND_VIEW)
        input->relation_ids =
            get_plan_source(prepare_read_only_query("", psprintf("TABLE %s", input->from_sql), 0))
                ->relationOids;
    relation_close(relation, NoLock);
}

static bool is_read_only_query(const CachedPlanSource *source) {
    if (!IsA(source->raw_parse_tree->stmt, SelectStmt))
        return false;
    const Query *query = linitial(source->query_list);
    return query->commandType == CMD_SELECT && !query->hasModifyingCTE && query->rowMarks == NIL;
}

SPIPlanPtr prepare_read_only_query(const char *error_message, const char *text, int cursor_options) {
    SPIPlanPtr plan = SPI_prepare_cursor(text, 0, nullptr, cursor_options);
    if (plan == nullptr)
        elog(ERROR, "SPI_prepare_cursor failed: %s", SPI_result_code_string(SPI_result));
    if (list_length(SPI_plan_get_plan_sources(plan)) != 1 || !is_read_only_query(get_plan_source(plan)))
        ereport(
            ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("%s", error_message),
            errhint(
                "A query starts with SELECT, WITH, VALUES or TABLE, and neither changes nor locks rows."));
    return plan;
}

/*
 * Describes the query `text`. Parsing it on its own first ensures that it is one complete statement, which is
 * safe to embed in parentheses.
 */
static void open_query(Input *input, const char *text) {
    char *error_message =
        psprintf("%s must be the name of a table or one read-only query", input->spec->parameter_name);
    SPIPlanPtr plan = prepare_read_only_query(error_message, text, 0);
    const CachedPlanSource *source = get_plan_source(plan);
    const RawStmt *statement = source->raw_parse_tree;
    const char *start = text + Max(statement->stmt_location, 0);
    const char *query = statement->stmt_len > 0 ? pnstrdup(start, statement->stmt_len) : start;
    input->from_sql = psprintf("(%s%s)", query, strstr(query, "--") != nullptr ? "\n" : "");
    add_columns(input, source->resultDesc);
    ListCell *cell;
    foreach (cell, input->all_columns)
        find_column_origin(lfirst(cell), linitial(source->query_list));
    input->relation_ids = list_copy(source->relationOids);
    SPI_freeplan(plan);
}

/* Describes the array literal `text` as one text column. Raises an error unless the input is a node list. */
static void open_array(Input *input, const char *text) {
    if (!input->spec->is_node_list)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("%s cannot be an array", input->spec->parameter_name),
                errhint("Pass the name of a table, or a query such as VALUES (1, 2), (2, 3)."));
    input->from_sql = psprintf("(SELECT pg_catalog.unnest(%s::pg_catalog.text[]))", quote_literal_cstr(text));
    add_column(input, (Column){.name = input->spec->columns[0].names[0], .type = TEXTOID});
}

bool is_array_literal(const char *text) {
    while (scanner_isspace(*text))
        text++;
    return *text == '{' || *text == '[';
}

void describe_input(Input *input, const InputSpec *spec, const char *text) {
    input->spec = spec;

    List *name = split_relation_name(text);
    if (is_array_literal(text))
        open_array(input, text);
    else if (name != NIL)
        open_table(input, name);
    else
        open_query(input, text);
}
