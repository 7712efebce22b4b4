#include "postgres.h"

#include "access/sysattr.h"
#include "catalog/pg_constraint.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "input/column_origin.h"

static bool is_computed_output(Query *query, AttrNumber position, List *outer_queries);

/* Returns true if column `position` of a FROM item is an expression. `queries` starts with the item's query.
 */
static bool is_computed_in_entry(const RangeTblEntry *entry, AttrNumber position, List *queries) {
    if (entry->rtekind == RTE_SUBQUERY)
        return is_computed_output(entry->subquery, position, queries);
    if (entry->rtekind != RTE_CTE || entry->self_reference)
        return false;
    queries = list_copy_tail(queries, (int)entry->ctelevelsup);
    ListCell *cell;
    foreach (cell, linitial_node(Query, queries)->cteList) {
        const CommonTableExpr *cte = lfirst(cell);
        if (strcmp(cte->ctename, entry->ctename) == 0)
            return is_computed_output((Query *)cte->ctequery, position, queries);
    }
    return false;
}

/*
 * Returns true if output column `position` of `query` is an expression, in any branch of a set operation.
 * Columns of relations, functions and VALUES lists are data, not expressions.
 */
static bool is_computed_output(Query *query, AttrNumber position, List *outer_queries) {
    check_stack_depth();
    const TargetEntry *output = get_tle_by_resno(query->targetList, position);
    if (output == nullptr || OidIsValid(output->resorigtbl))
        return false;
    List *queries = lcons(query, list_copy(outer_queries));
    if (query->setOperations != nullptr) {
        ListCell *cell;
        foreach (cell, query->rtable)
            if (is_computed_in_entry(lfirst(cell), position, queries))
                return true;
        return false;
    }
    const Var *variable =
        (const Var *)strip_implicit_coercions(expand_grouping_columns(query, (Node *)output->expr));
    if (!IsA(variable, Var))
        return true;
    queries = list_copy_tail(queries, (int)variable->varlevelsup);
    return is_computed_in_entry(rt_fetch(variable->varno, linitial_node(Query, queries)->rtable),
                                variable->varattno, queries);
}

void find_column_origin(Column *column, Query *query) {
    const TargetEntry *output = get_tle_by_resno(query->targetList, (AttrNumber)column->position);
    column->is_computed = is_computed_output(query, output->resno, NIL);
    column->source_table = output->resorigtbl;
    column->source_attribute = output->resorigcol;
    const char *source_name = get_attname(output->resorigtbl, output->resorigcol, true);
    column->is_renamed =
        source_name != nullptr ? strcmp(source_name, column->name) != 0 : column->is_computed;
}

bool is_primary_key_column(const Column *column) {
    Oid constraint;
    return OidIsValid(column->source_table) &&
           bms_equal(get_primary_key_attnos(column->source_table, true, &constraint),
                     bms_make_singleton(column->source_attribute - FirstLowInvalidHeapAttributeNumber));
}
