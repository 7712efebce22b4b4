#include "postgres.h"

#include "catalog/pg_type.h"
#include "fmgr.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "nodes/pathnodes.h"
#include "nodes/plannodes.h"
#include "optimizer/optimizer.h"
#include "utils/syscache.h"

#include "compat.h"
#include "functions/arguments.h"
#include "functions/null_arguments.h"

/* A search for calls to `function` in a query level whose expressions are not folded yet. */
typedef struct {
    PlannerInfo *root;
    Oid function;
    int parameter_index;
} CallSearch;

static bool is_null_constant(const Node *node) {
    return IsA(node, Const) && ((const Const *)node)->constisnull;
}

static Node *strip_casts(Node *node) {
    for (;;) {
        if (IsA(node, RelabelType))
            node = (Node *)((RelabelType *)node)->arg;
        else if (IsA(node, CoerceViaIO))
            node = (Node *)((CoerceViaIO *)node)->arg;
        else if (IsA(node, FuncExpr) && ((FuncExpr *)node)->funcformat == COERCE_IMPLICIT_CAST)
            node = linitial(((FuncExpr *)node)->args);
        else
            return node;
    }
}

/* Returns the argument that a parsed call has for a parameter, by position or by name, or NULL. */
static Node *find_written_argument(const FuncExpr *call, int parameter_index) {
    ListCell *cell;
    foreach (cell, call->args) {
        const NamedArgExpr *named = lfirst(cell);
        if (IsA(named, NamedArgExpr) ? named->argnumber == parameter_index
                                     : foreach_current_index(cell) == parameter_index)
            return IsA(named, NamedArgExpr) ? (Node *)named->arg : lfirst(cell);
    }
    return nullptr;
}

/*
 * Returns true if `argument` folds to NULL without being a written NULL. Inlining a SQL function substitutes
 * its folded parameters, so after any inlining only an untyped NULL is known to be written.
 */
static bool is_computed_null(PlannerInfo *root, Node *argument) {
    bool has_inlined_function = false;
    ListCell *cell;
    foreach (cell, root->glob->invalItems)
        has_inlined_function |= lfirst_node(PlanInvalItem, cell)->cacheId == PROCOID;
    return !is_null_constant(has_inlined_function ? argument : strip_casts(argument)) &&
           is_null_constant(eval_const_expressions(root, argument));
}

static bool contains_computed_null(Node *node, void *context) {
    const CallSearch *search = context;
    if (node != nullptr && IsA(node, FuncExpr) && ((FuncExpr *)node)->funcid == search->function) {
        Node *argument = find_written_argument((FuncExpr *)node, search->parameter_index);
        if (argument != nullptr && is_computed_null(search->root, argument))
            return true;
    }
    return expression_tree_walker(node, contains_computed_null, context);
}

/*
 * The request has only the folded arguments, and the query still has the parsed call. If one query level
 * calls the function with both kinds of NULL, both calls are marked; the statement fails in either case.
 */
Node *mark_computed_null(const SupportRequestSimplify *request) {
    CallSearch search = {request->root, request->fcall->funcid};
    search.parameter_index =
        Max(find_parameter_index(search.function, "seeds"), find_parameter_index(search.function, "sources"));
    if (search.parameter_index < 0 || search.root == nullptr || search.root->parse == nullptr)
        return nullptr;

    /* The signatures of SQL 0.1 and 0.2 take text, and any NULL there means every node. */
    Node *argument = list_nth(request->fcall->args, search.parameter_index);
    Oid type = exprType(argument);
    if (type == TEXTOID || (IsA(argument, Const) &&
                            !(is_null_constant(argument) &&
                              query_tree_walker(search.root->parse, contains_computed_null, &search, 0))))
        return nullptr;

    CoalesceExpr *marked = makeNode(CoalesceExpr);
    Datum marker = make_computed_null_marker();
    marked->coalescetype = type;
    marked->args = list_make2(argument, makeConst(type, -1, InvalidOid, -1, marker, false, false));
    marked->location = -1;
    FuncExpr *call = copyObject(request->fcall);
    lfirst(list_nth_cell(call->args, search.parameter_index)) =
        eval_const_expressions(search.root, (Node *)marked);
    return (Node *)call;
}
