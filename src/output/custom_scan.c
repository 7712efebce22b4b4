#include "postgres.h"

#include "access/sysattr.h"
#include "executor/executor.h"
#include "lib/ilist.h"
#include "miscadmin.h"
#include "nodes/extensible.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "optimizer/plancat.h"
#include "optimizer/restrictinfo.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/resowner.h"

#include "compat.h"
#include "output/custom_scan.h"
#include "output/planner_support.h"

typedef struct {
    CustomScanState node;
    SetExprState *call;
    Bitmapset *parameter_ids; /* of the PARAM_EXEC parameters in `call` */
    bool needs_backward_scan;

    /* After the function has run, its result is in either `rows` or `store`. */
    ResultRows rows;
    int64 position; /* in `rows`, from -1 to rows.count */
    Tuplestorestate *store;
    TupleTableSlot *stored_row;

    /* Valid while rows.context is not NULL. */
    dlist_node list_node;
    ResourceOwner owner;
    MemoryContextCallback reset_callback;
} GraphScan;

static GraphScan *calling_scan; /* the innermost scan that is in call_function() */
static dlist_head scans_with_rows = DLIST_STATIC_INIT(scans_with_rows);

/* The reset callback of rows.context. Removes the GraphScan `argument` from scans_with_rows. */
static void unregister_rows(void *argument) {
    GraphScan *scan = argument;
    dlist_delete(&scan->list_node);
    scan->rows = (ResultRows){};
}

/* Frees the result of `scan`, so that the next fetch calls the function again. */
static void release_rows(GraphScan *scan) {
    if (scan->rows.context != nullptr)
        MemoryContextDelete(scan->rows.context);
    if (scan->store != nullptr)
        tuplestore_end(scan->store);
    scan->store = nullptr;
}

/*
 * Frees the rows of the scans whose resource owner is aborting. A query that fails inside a function would
 * otherwise keep them until ROLLBACK.
 */
static void release_rows_on_abort(ResourceReleasePhase phase, bool is_commit, bool is_top_level,
                                  void *argument) {
    dlist_mutable_iter iterator;
    dlist_foreach_modify(iterator, &scans_with_rows) {
        GraphScan *scan = dlist_container(GraphScan, list_node, iterator.cur);
        if (!is_commit && phase == RESOURCE_RELEASE_AFTER_LOCKS && scan->owner == CurrentResourceOwner)
            release_rows(scan);
    }
}

bool is_called_by_scan(FunctionCallInfo fcinfo) {
    return calling_scan != nullptr && fcinfo->flinfo->fn_expr == (Node *)calling_scan->call->expr;
}

void transfer_rows_to_scan(ResultRows rows) {
    static bool is_registered;
    if (!is_registered)
        RegisterResourceReleaseCallback(release_rows_on_abort, nullptr);
    is_registered = true;

    GraphScan *scan = calling_scan;
    scan->rows = rows;
    scan->owner = CurrentResourceOwner;
    scan->reset_callback = (MemoryContextCallback){.func = unregister_rows, .arg = scan};
    dlist_push_head(&scans_with_rows, &scan->list_node);
    MemoryContextRegisterResetCallback(rows.context, &scan->reset_callback);
    MemoryContextSetParent(rows.context, scan->node.ss.ps.state->es_query_cxt);
}

/*
 * Runs the graph function, and sets scan->rows or scan->store. The executor's table function interface checks
 * the EXECUTE privilege and updates the function statistics.
 */
static void call_function(GraphScan *scan) {
    ScanState *state = &scan->node.ss;
    MemoryContext argument_context =
        AllocSetContextCreate(state->ps.state->es_query_cxt, "graphrank arguments", ALLOCSET_SMALL_SIZES);
    GraphScan *const outer_scan = calling_scan;
    PG_TRY();
    {
        calling_scan = scan;
        scan->store = ExecMakeTableFunctionResult(scan->call, state->ps.ps_ExprContext, argument_context,
                                                  state->ss_ScanTupleSlot->tts_tupleDescriptor,
                                                  scan->needs_backward_scan);
    }
    PG_FINALLY();
    {
        calling_scan = outer_scan;
    }
    PG_END_TRY();
    MemoryContextDelete(argument_context);
    if (scan->rows.context != nullptr) {
        tuplestore_end(scan->store);
        scan->store = nullptr;
    }
}

/* Stores in `slot` the next row in direction `step`, 1 or -1. Leaves it empty if there is none. */
static void make_next_row(GraphScan *scan, int step, TupleTableSlot *slot) {
    const ResultRows *rows = &scan->rows;
    MemoryContext outer_context =
        MemoryContextSwitchTo(scan->node.ss.ps.ps_ExprContext->ecxt_per_tuple_memory);
    for (scan->position += step; (uint64)scan->position < rows->count; scan->position += step) {
        if (rows->make_row(rows->data, scan->position, slot->tts_values, slot->tts_isnull)) {
            ExecStoreVirtualTuple(slot);
            break;
        }
        CHECK_FOR_INTERRUPTS();
    }
    scan->position = Max(Min(scan->position, (int64)rows->count), -1);
    MemoryContextSwitchTo(outer_context);
}

/* The access method for ExecScan(). Calls the function on first use. */
static TupleTableSlot *fetch_next_row(ScanState *state) {
    GraphScan *scan = (GraphScan *)state;
    if (unlikely(scan->rows.context == nullptr && scan->store == nullptr))
        call_function(scan);
    TupleTableSlot *slot = ExecClearTuple(state->ss_ScanTupleSlot);
    bool is_forward = !ScanDirectionIsBackward(state->ps.state->es_direction);
    if (scan->store == nullptr)
        make_next_row(scan, is_forward ? 1 : -1, slot);
    else if (tuplestore_gettupleslot(scan->store, is_forward, false, scan->stored_row))
        ExecCopySlot(slot, scan->stored_row);
    return slot;
}

/* The recheck method for ExecScan(). During EvalPlanQual, a node with no relation returns its rows here. */
static bool recheck_row(ScanState *state, TupleTableSlot *slot) {
    return !TTS_EMPTY(fetch_next_row(state));
}

static TupleTableSlot *execute_scan(CustomScanState *node) {
    return ExecScan(&node->ss, fetch_next_row, recheck_row);
}

/* Adds to *parameter_ids the parameters in `node` that the executor sets, not the client. */
static bool collect_parameter_ids(Node *node, Bitmapset **parameter_ids) {
    if (node != nullptr && IsA(node, Param) && ((Param *)node)->paramkind == PARAM_EXEC)
        *parameter_ids = bms_add_member(*parameter_ids, ((Param *)node)->paramid);
    return expression_tree_walker(node, collect_parameter_ids, parameter_ids);
}

static void begin_scan(CustomScanState *node, EState *executor_state, int flags) {
    GraphScan *scan = (GraphScan *)node;
    Expr *call = linitial(((CustomScan *)node->ss.ps.plan)->custom_exprs);
    scan->call = ExecInitTableFunctionResult(call, node->ss.ps.ps_ExprContext, &node->ss.ps);
    collect_parameter_ids((Node *)call, &scan->parameter_ids);
    scan->position = -1;
    scan->needs_backward_scan = (flags & EXEC_FLAG_BACKWARD) != 0;
    scan->stored_row = ExecInitExtraTupleSlot(executor_state, node->ss.ss_ScanTupleSlot->tts_tupleDescriptor,
                                              &TTSOpsMinimalTuple);
}

/* Rewinds the result, or discards it if a parameter of the function has changed. */
static void restart_scan(CustomScanState *node) {
    GraphScan *scan = (GraphScan *)node;
    if (bms_overlap(node->ss.ps.chgParam, scan->parameter_ids))
        release_rows(scan);
    if (scan->store != nullptr)
        tuplestore_rescan(scan->store);
    scan->position = -1;
    ExecScanReScan(&node->ss);
}

static void end_scan(CustomScanState *node) {
    release_rows((GraphScan *)node);
}

static void explain_scan(CustomScanState *node, List *ancestors, ExplainState *explain_state) {
    ExplainPropertyText("Function Name", get_func_name(((FuncExpr *)((GraphScan *)node)->call->expr)->funcid),
                        explain_state);
}

static Node *create_scan_state(CustomScan *plan) {
    static const CustomExecMethods methods = {"graphrank", begin_scan,   execute_scan,
                                              end_scan,    restart_scan, .ExplainCustomScan = explain_scan};
    GraphScan *scan = palloc0(sizeof *scan);
    NodeSetTag(scan, T_CustomScanState);
    scan->node.methods = &methods;
    return (Node *)scan;
}

static set_rel_pathlist_hook_type previous_hook;

static const CustomScanMethods PLAN_METHODS = {"graphrank", create_scan_state};

/* Converts `path` to a CustomScan whose only custom expression is the function call. */
static Plan *create_scan_plan(PlannerInfo *root, RelOptInfo *relation, CustomPath *path, List *target_list,
                              List *clauses, List *child_plans) {
    CustomScan *plan = makeNode(CustomScan);
    plan->scan.plan.targetlist = target_list;
    plan->scan.plan.qual = extract_actual_clauses(clauses, false);
    plan->flags = path->flags;
    plan->custom_exprs = list_make1(get_graph_function_call(root->simple_rte_array[relation->relid]));
    plan->custom_scan_tlist = build_physical_tlist(root, relation);
    plan->methods = &PLAN_METHODS;
    return &plan->scan.plan;
}

static const CustomPathMethods PATH_METHODS = {"graphrank", create_scan_plan};

/* Returns true if the query references the whole row of `relation`, as UPDATE and FOR UPDATE do. */
static bool uses_whole_row(const RelOptInfo *relation) {
    Bitmapset *used_attributes = nullptr;
    ListCell *cell;
    pull_varattnos((Node *)relation->reltarget->exprs, relation->relid, &used_attributes);
    foreach (cell, relation->baserestrictinfo)
        pull_varattnos((Node *)lfirst_node(RestrictInfo, cell)->clause, relation->relid, &used_attributes);
    return bms_is_member(0 - FirstLowInvalidHeapAttributeNumber, used_attributes);
}

/* Returns true if `relation` is a plain Function Scan of a graph function that this node supports. */
static bool can_replace_function_scan(const RelOptInfo *relation, const RangeTblEntry *entry) {
    Node *call = (Node *)get_graph_function_call(entry);
    return call != nullptr && !entry->funcordinality && !contain_subplans(call) &&
           bms_is_empty(relation->lateral_relids) && !uses_whole_row(relation) &&
           list_length(relation->pathlist) == 1 &&
           ((Path *)linitial(relation->pathlist))->pathtype == T_FunctionScan;
}

/* The set_rel_pathlist_hook. Replaces a supported Function Scan by a custom path of equal cost. */
static void replace_function_scan(PlannerInfo *root, RelOptInfo *relation, Index index,
                                  RangeTblEntry *entry) {
    if (previous_hook != nullptr)
        previous_hook(root, relation, index, entry);
    if (!can_replace_function_scan(relation, entry))
        return;
    CustomPath *path = makeNode(CustomPath);
    path->path = *(Path *)linitial(relation->pathlist);
    path->path.type = T_CustomPath;
    path->path.pathtype = T_CustomScan;
    path->path.parallel_safe = false;
    path->flags = CUSTOMPATH_SUPPORT_BACKWARD_SCAN | CUSTOMPATH_SUPPORT_PROJECTION;
    path->methods = &PATH_METHODS;
    relation->pathlist = list_make1(path);
}

void install_scan_hook(void) {
    RegisterCustomScanMethods(&PLAN_METHODS);
    previous_hook = set_rel_pathlist_hook;
    set_rel_pathlist_hook = replace_function_scan;
}
