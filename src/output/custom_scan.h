/*
 * A plan node that replaces the Function Scan of a graph function. It generates each row on demand from the
 * call's result arrays, whereas a Function Scan first writes all rows to a tuplestore, which may spill to
 * disk.
 */
#ifndef GRAPHRANK_OUTPUT_CUSTOM_SCAN_H
#define GRAPHRANK_OUTPUT_CUSTOM_SCAN_H

#include "execution/call_state.h"

/* Registers the node, and the planner hook that substitutes it. */
void install_scan_hook(void);

/*
 * Returns true if this node is the caller of `fcinfo`. The function may then end with
 * transfer_rows_to_scan(), and leave its tuplestore empty.
 */
bool is_called_by_scan(FunctionCallInfo fcinfo);
/* Makes the calling node the owner of rows.context. After an error, the caller still owns it. */
void transfer_rows_to_scan(ResultRows rows);

#endif
