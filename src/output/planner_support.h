/* Tells the planner how many rows a graph function will return, and that their ids are distinct. */
#ifndef GRAPHRANK_OUTPUT_PLANNER_SUPPORT_H
#define GRAPHRANK_OUTPUT_PLANNER_SUPPORT_H

#include "nodes/parsenodes.h"

/* Installs the planner hook that marks a graph function's first column as unique. */
void install_statistics_hook(void);

/*
 * Returns the call if `entry` is a single call of a graph function, or NULL. Recognizes a function only after
 * the planner has called its support function.
 */
FuncExpr *get_graph_function_call(const RangeTblEntry *entry);

#endif
