/*
 * Tells a NULL that is written as `seeds` or `sources` from one that is computed or bound. The planner folds
 * both into the same constant, so the support function replaces the second kind with a marker value.
 */
#ifndef GRAPHRANK_FUNCTIONS_NULL_ARGUMENTS_H
#define GRAPHRANK_FUNCTIONS_NULL_ARGUMENTS_H

#include "nodes/supportnodes.h"

/* Returns the call with an argument that yields the marker in place of NULL, or NULL to leave the call as is.
 */
Node *mark_computed_null(const SupportRequestSimplify *request);

#endif
