/* One output column of an input's table, query or array. */
#ifndef GRAPHRANK_INPUT_COLUMN_H
#define GRAPHRANK_INPUT_COLUMN_H

#include "access/attnum.h"

typedef struct {
    const char *name;
    Oid type;
    int32 type_modifier;
    Oid collation;
    int position;     /* 1-based */
    Oid source_table; /* InvalidOid unless it is a column of a relation */
    AttrNumber source_attribute;
    bool is_computed; /* it is an expression of the query */
    bool is_renamed;  /* its name was assigned by the query */
} Column;

#endif
