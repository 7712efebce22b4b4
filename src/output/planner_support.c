#include "postgres.h"

#include <math.h>

#include "access/xact.h"
#include "access/xlog.h"
#include "nodes/supportnodes.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/plancache.h"
#include "utils/selfuncs.h"

#include "compat.h"
#include "execution/subtransaction.h"
#include "functions/arguments.h"
#include "functions/null_arguments.h"
#include "input/input.h"
#include "input/snapshot.h"
#include "output/planner_support.h"

PG_FUNCTION_INFO_V1(graphrank_estimate);

constexpr double UNKNOWN_ROWS = -1;
/* If `top` is at most this, it is the estimate, and the links are not planned. */
constexpr double SMALL_RESULT_ROWS = 1000;
/* Bounds the node estimate from below: ANALYZE underestimates the distinct ids of a skewed graph. */
constexpr double MAX_LINKS_PER_NODE = 50;

static Oid support_function;
static get_relation_stats_hook_type previous_hook;

FuncExpr *get_graph_function_call(const RangeTblEntry *entry) {
    if (!OidIsValid(support_function) || entry->rtekind != RTE_FUNCTION || list_length(entry->functions) != 1)
        return nullptr;
    FuncExpr *call = (FuncExpr *)((const RangeTblFunction *)linitial(entry->functions))->funcexpr;
    return IsA(call, FuncExpr) && get_func_support(call->funcid) == support_function ? call : nullptr;
}

static bool mark_id_column_unique(PlannerInfo *root, RangeTblEntry *entry, AttrNumber column,
                                  VariableStatData *statistics) {
    if (column == 1 && get_graph_function_call(entry) != nullptr)
        statistics->isunique = true;
    return previous_hook != nullptr && previous_hook(root, entry, column, statistics);
}

void install_statistics_hook(void) {
    previous_hook = get_relation_stats_hook;
    get_relation_stats_hook = mark_id_column_unique;
}

/* Returns the argument of `call` for the parameter `name`, or NULL if there is no such parameter. */
static Node *find_argument(const FuncExpr *call, const char *name) {
    int index = find_parameter_index(call->funcid, name);
    return index >= 0 ? list_nth(call->args, index) : nullptr;
}

static bool is_non_null_constant(const Node *value) {
    return value != nullptr && IsA(value, Const) && !((const Const *)value)->constisnull;
}

/* Returns the value of the argument `top`, or INFINITY unless it is a non-NULL constant. */
static double get_row_limit(const Node *top) {
    return is_non_null_constant(top) ? (double)DatumGetInt64(((const Const *)top)->constvalue) : INFINITY;
}

/*
 * Estimates the node count from the planner's estimates of the rows and distinct endpoints of `links`.
 * Returns UNKNOWN_ROWS if the endpoint columns are not found, or the current role may not EXPLAIN the query.
 */
static double estimate_node_count(Input *links) {
    if (!infer_columns(links))
        return UNKNOWN_ROWS;
    const char *query = psprintf("SELECT FROM %s GROUP BY GROUPING SETS (c%d, c%d)", format_from_item(links),
                                 links->columns[0]->position, links->columns[1]->position);
    CachedPlan *cached_plan = SPI_plan_get_cached_plan(prepare_read_only_query("", query, 0));
    const PlannedStmt *statement = linitial(cached_plan->stmt_list);
    const Plan *grouping_plan = statement->planTree;
    double link_count = grouping_plan->lefttree != nullptr ? grouping_plan->lefttree->plan_rows : 0;
    return has_statement_privileges(statement)
               ? Max(grouping_plan->plan_rows, link_count / MAX_LINKS_PER_NODE)
               : UNKNOWN_ROWS;
}

/*
 * Locks the relations of each input whose text is known, and estimates request->rows from `links` if it is
 * UNKNOWN_ROWS. This evaluates the arguments' stable functions.
 */
static void inspect_inputs(SupportRequestRows *request) {
    static const char *const PARAMETERS[] = {"links", "stakes", "nodes", "seeds", "sources"};
    const FuncExpr *call = (const FuncExpr *)request->node;
    MemoryContext planner_context = CurrentMemoryContext;
    SPI_connect();
    for (size_t i = 0; i < lengthof(PARAMETERS); i++) {
        const Node *value = estimate_expression_value(request->root, find_argument(call, PARAMETERS[i]));
        const char *input_text =
            is_non_null_constant(value) ? TextDatumGetCString(((const Const *)value)->constvalue) : "";
        if (*input_text == '\0' || is_array_literal(input_text))
            continue;
        Input input = {};
        describe_input(&input, &PLAIN_LINKS, input_text);
        if (i == 0 && request->rows == UNKNOWN_ROWS) {
            double top = get_row_limit(estimate_expression_value(request->root, find_argument(call, "top")));
            double node_count = estimate_node_count(&input);
            request->rows = Min(top, node_count);
        }
        MemoryContext spi_context = MemoryContextSwitchTo(planner_context);
        add_relations_to_plan(request->root, input.relation_ids);
        MemoryContextSwitchTo(spi_context);
    }
    SPI_finish();
}

/* Returns true if `sqlstate` is a cancellation, a lock or serialization failure, or a lack of resources. */
static bool is_statement_level_error(int sqlstate) {
    int category = ERRCODE_TO_CATEGORY(sqlstate);
    return category == ERRCODE_OPERATOR_INTERVENTION || category == ERRCODE_TRANSACTION_ROLLBACK ||
           category == ERRCODE_INSUFFICIENT_RESOURCES || sqlstate == ERRCODE_LOCK_NOT_AVAILABLE;
}

/* Must run in a subtransaction, whose end restores XactReadOnly. */
static void inspect_inputs_read_only(void *request) {
    XactReadOnly = true;
    inspect_inputs(request);
}

/*
 * Runs inspect_inputs(), and rethrows only statement-level errors. An invalid input is reported at execution,
 * because the plan may never call the function.
 */
static void inspect_inputs_in_subtransaction(SupportRequestRows *request) {
    ErrorData *error = run_in_subtransaction(inspect_inputs_read_only, request);
    if (error != nullptr && is_statement_level_error(error->sqlerrcode))
        ReThrowError(error);
}

/*
 * Sets request->rows to an estimate or UNKNOWN_ROWS. Calls that are nested in an input are not inspected. On
 * a standby there is no subtransaction, because a recovery conflict within one terminates the connection.
 */
static void estimate_rows(SupportRequestRows *request) {
    static bool is_inspecting;
    double top = get_row_limit(find_argument((const FuncExpr *)request->node, "top"));
    request->rows = top <= SMALL_RESULT_ROWS ? top : UNKNOWN_ROWS;
    if (is_inspecting || IsInParallelMode())
        return;
    PG_TRY();
    {
        is_inspecting = true;
        if (RecoveryInProgress())
            inspect_inputs(request);
        else
            inspect_inputs_in_subtransaction(request);
    }
    PG_FINALLY();
    {
        is_inspecting = false;
    }
    PG_END_TRY();
}

/* The planner support function of every graph function. Handles row and simplification requests. */
Datum graphrank_estimate(PG_FUNCTION_ARGS) {
    SupportRequestRows *request = (SupportRequestRows *)PG_GETARG_POINTER(0);
    support_function = fcinfo->flinfo->fn_oid;
    if (IsA(request, SupportRequestSimplify))
        PG_RETURN_POINTER(mark_computed_null((SupportRequestSimplify *)request));
    if (!IsA(request, SupportRequestRows) || request->root == nullptr || !IsA(request->node, FuncExpr))
        return (Datum)0;
    estimate_rows(request);
    PG_RETURN_POINTER(request->rows >= 0 ? request : nullptr);
}
