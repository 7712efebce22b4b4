/* Compatibility macros for the APIs that differ between PostgreSQL 15 and 18. */
#ifndef GRAPHRANK_COMPAT_H
#define GRAPHRANK_COMPAT_H

#include "access/tableam.h"
#include "catalog/pg_class.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "utils/acl.h"

#if PG_VERSION_NUM >= 180000
#include "commands/explain_format.h"
#define find_index_conflict(table_info, slot, state, conflict_tid, index_oids) \
    (!ExecCheckIndexConstraints(table_info, slot, state, conflict_tid, &(ItemPointerData){0}, index_oids))
#else
#define find_index_conflict(table_info, slot, state, conflict_tid, index_oids) \
    (!ExecCheckIndexConstraints(table_info, slot, state, conflict_tid, index_oids))
#endif

#if PG_VERSION_NUM >= 160000
typedef TU_UpdateIndexes IndexesToUpdate;
/* TU_Summarizing is a heap-only update too. A BRIN index that is being built concurrently causes it. */
#define needs_btree_entries(indexes) ((indexes) == TU_All)
#define has_statement_privileges(statement) \
    ExecCheckPermissions((statement)->rtable, (statement)->permInfos, false)
#define is_relation_owner(relation, role) object_ownercheck(RelationRelationId, relation, role)
#else
typedef bool IndexesToUpdate;
#define needs_btree_entries(indexes) (indexes)
#define has_statement_privileges(statement) ExecCheckRTPerms((statement)->rtable, false)
#define is_relation_owner(relation, role) pg_class_ownercheck(relation, role)
#endif

/* From PostgreSQL 18 on, a GROUP BY expression appears in the target list as a Var. */
#if PG_VERSION_NUM >= 180000
#include "optimizer/optimizer.h"
#define expand_grouping_columns(query, node) flatten_group_exprs(nullptr, query, node)
#else
#define expand_grouping_columns(query, node) (node)
#endif

/* PostgreSQL 15 declares a walker as bool (*)(), which in C23 takes no arguments. */
#if PG_VERSION_NUM < 160000
#define expression_tree_walker(node, walker, context) \
    expression_tree_walker(node, (bool (*)())(void (*)())(walker), context)
#define query_tree_walker(query, walker, context, flags) \
    query_tree_walker(query, (bool (*)())(void (*)())(walker), context, flags)
#endif

#endif
