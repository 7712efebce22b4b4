/*
 * A call reads the snapshot of its statement. TRUNCATE and table rewrites are not MVCC-safe, so the inputs
 * must be locked before that snapshot is taken, or checked afterwards.
 */
#ifndef GRAPHRANK_INPUT_SNAPSHOT_H
#define GRAPHRANK_INPUT_SNAPSHOT_H

#include "nodes/pathnodes.h"
#include "nodes/plannodes.h"

/* Adds locked relations to the range table of `root`, so that a cached plan locks them before each execution.
 */
void add_relations_to_plan(PlannerInfo *root, const List *relation_ids);

/* Raises SQLSTATE 40001 if a table of `statement` has another relfilenode than it had in the active snapshot.
 */
void check_tables_match_snapshot(const PlannedStmt *statement);

#endif
