#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_class.h"
#include "nodes/makefuncs.h"
#include "optimizer/pathnode.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "input/snapshot.h"

void add_relations_to_plan(PlannerInfo *root, const List *relation_ids) {
    ListCell *cell;
    foreach (cell, relation_ids) {
        const char *name = get_rel_name(lfirst_oid(cell));
        if (name == nullptr || root->simple_rte_array == nullptr)
            continue;
        RangeTblEntry *entry = makeNode(RangeTblEntry);
        entry->rtekind = RTE_RELATION;
        entry->relid = lfirst_oid(cell);
        entry->relkind = get_rel_relkind(entry->relid);
        entry->rellockmode = AccessShareLock;
        entry->eref = makeAlias(name, NIL);
        root->parse->rtable = lappend(root->parse->rtable, entry);
        expand_planner_arrays(root, 1);
        root->simple_rte_array[list_length(root->parse->rtable)] = entry;
    }
}

/* Returns true if the active snapshot sees the locked table with its current relfilenode. */
static bool matches_snapshot_relfilenode(Relation catalog, Oid table) {
    ScanKeyData key;
    ScanKeyInit(&key, Anum_pg_class_oid, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(table));
    SysScanDesc scan = systable_beginscan(catalog, ClassOidIndexId, true, GetActiveSnapshot(), 1, &key);
    HeapTuple visible = systable_getnext(scan);
    bool is_same =
        visible != nullptr && ((Form_pg_class)GETSTRUCT(visible))->relfilenode ==
                                  GetSysCacheOid1(RELOID, Anum_pg_class_relfilenode, ObjectIdGetDatum(table));
    systable_endscan(scan);
    return is_same;
}

void check_tables_match_snapshot(const PlannedStmt *statement) {
    Relation catalog = table_open(RelationRelationId, AccessShareLock);
    ListCell *cell;
    foreach (cell, statement->rtable) {
        const RangeTblEntry *entry = lfirst(cell);
        if (entry->rtekind == RTE_RELATION && RELKIND_HAS_TABLE_AM(entry->relkind) &&
            !matches_snapshot_relfilenode(catalog, entry->relid))
            ereport(
                ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
                errmsg("could not serialize access to \"%s\"", get_rel_name(entry->relid)),
                errdetail("It was created, truncated or rewritten after the statement's snapshot was taken."),
                errhint("Retry the transaction, or lock the table in an earlier statement."));
    }
    table_close(catalog, AccessShareLock);
}
