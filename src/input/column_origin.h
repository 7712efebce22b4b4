/* Describes where each output column of an input query comes from. */
#ifndef GRAPHRANK_INPUT_COLUMN_ORIGIN_H
#define GRAPHRANK_INPUT_COLUMN_ORIGIN_H

#include "nodes/parsenodes.h"

#include "input/column.h"

/* Sets is_computed, is_renamed and the source table of `column`, an output column of `query`. */
void find_column_origin(Column *column, Query *query);

/* Returns true if `column` is by itself the primary key of the table that it is read from. */
bool is_primary_key_column(const Column *column);

#endif
