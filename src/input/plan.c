#include "postgres.h"

#include "access/xact.h"
#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "optimizer/cost.h"
#include "optimizer/paths.h"
#include "optimizer/plancat.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/plancache.h"

#include "input/plan.h"
#include "input/snapshot.h"

static get_relation_info_hook_type previous_hook;
static int max_worker_count = -1;   /* for the input being planned; -1 outside plan_input() */
static double partition_page_count; /* of the partitions seen so far in this plan */

/*
 * The get_relation_info_hook. The planner adds a worker each time a table triples. The read dominates the
 * statement and scales with the cores, so this assigns one worker per min_parallel_table_scan_size. The sizes
 * of partitions are summed.
 */
static void set_relation_worker_count(PlannerInfo *root, Oid relation_id, bool is_parent,
                                      RelOptInfo *relation) {
    if (previous_hook != nullptr)
        previous_hook(root, relation_id, is_parent, relation);
    if (max_worker_count < 0 || is_parent || relation->rel_parallel_workers != -1)
        return;
    double page_count = relation->pages;
    if (relation->reloptkind == RELOPT_OTHER_MEMBER_REL)
        page_count = partition_page_count += page_count;
    double worker_count = page_count / Max(min_parallel_table_scan_size, 1);
    if (worker_count >= 1)
        relation->rel_parallel_workers = (int)Min(worker_count, max_worker_count);
}

void install_worker_count_hook(void) {
    previous_hook = get_relation_info_hook;
    get_relation_info_hook = set_relation_worker_count;
}

/*
 * Returns the query that passes the chosen columns of `input` to collect(). `needs_fence` adds OFFSET 0,
 * which prevents aggregate pushdown.
 */
static char *format_collect_query(const Input *input, bool needs_fence) {
    StringInfo arguments = makeStringInfo();
    for (int i = 0; i < MAX_INPUT_COLUMNS; i++) {
        if (input->columns[i] == nullptr)
            continue;
        appendStringInfo(arguments, "%sc%d", i > 0 ? ", " : "", input->columns[i]->position);
        if (input->types[i] != getBaseType(input->columns[i]->type))
            appendStringInfo(arguments, "::%s", format_type_be_qualified(input->types[i]));
    }

    if (needs_fence)
        return psprintf("SELECT graphrank.collect(%s) FROM (SELECT %s FROM %s OFFSET 0) fenced",
                        arguments->data, arguments->data, format_from_item(input));
    return psprintf("SELECT graphrank.collect(%s) FROM %s", arguments->data, format_from_item(input));
}

/* Sets estimated_rows and planned_worker_count of `input` from `statement`. */
static void record_plan_estimates(Input *input, const PlannedStmt *statement) {
    const Plan *child_plan = statement->planTree->lefttree;
    double parallel_divisor = 1;
    input->planned_worker_count = statement->parallelModeNeeded ? Max(max_worker_count, 1) : 0;
    if (child_plan != nullptr && IsA(child_plan, Gather) && IsA(child_plan->lefttree, Agg)) {
        input->planned_worker_count = ((const Gather *)child_plan)->num_workers;
        /* The formula of the planner's get_parallel_divisor(). */
        parallel_divisor = input->planned_worker_count + Max(1 - 0.3 * input->planned_worker_count, 0);
        child_plan = child_plan->lefttree->lefttree;
    }
    input->estimated_rows = child_plan != nullptr ? child_plan->plan_rows * parallel_divisor : 0;
}

void set_local_option(const char *name, int value) {
    set_config_option(name, psprintf("%d", value), PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0,
                      false);
}

/* Sets input->plan and its estimates. Returns false if the aggregate would run on a foreign server. */
static bool prepare_local_plan(Input *input, bool needs_fence) {
    int cursor_options = IsInParallelMode() ? 0 : CURSOR_OPT_PARALLEL_OK;
    input->plan = SPI_prepare_cursor(format_collect_query(input, needs_fence), 0, nullptr, cursor_options);
    if (input->plan == nullptr)
        elog(ERROR, "SPI_prepare_cursor failed: %s", SPI_result_code_string(SPI_result));

    /* SPI keeps this plan, and executes it later. */
    CachedPlan *cached_plan = SPI_plan_get_cached_plan(input->plan);
    const PlannedStmt *statement = linitial(cached_plan->stmt_list);
    bool is_local = !IsA(statement->planTree, ForeignScan);
    check_tables_match_snapshot(statement);
    record_plan_estimates(input, statement);
    ReleaseCachedPlan(cached_plan, nullptr);

    /* A serial plan gets no ring, so replanning before execution must not add workers. */
    if (input->planned_worker_count == 0)
        get_plan_source(input->plan)->cursor_options &= ~CURSOR_OPT_PARALLEL_OK;
    return is_local;
}

void plan_input(Input *input, int worker_limit) {
    int nest_level = NewGUCNestLevel();
    set_local_option("max_parallel_workers_per_gather", Min(worker_limit, max_parallel_workers));
    set_local_option("jit", false); /* compiling in every worker takes longer than it saves */
    const int outer_worker_count = max_worker_count;
    const bool was_read_only = XactReadOnly;
    max_worker_count = max_parallel_workers_per_gather;
    XactReadOnly = true; /* the planner calls immutable functions */
    partition_page_count = 0;
    PG_TRY();
    {
        if (!prepare_local_plan(input, false))
            prepare_local_plan(input, true);
    }
    PG_FINALLY();
    {
        max_worker_count = outer_worker_count;
        XactReadOnly = was_read_only;
    }
    PG_END_TRY();
    AtEOXact_GUC(true, nest_level);
}
