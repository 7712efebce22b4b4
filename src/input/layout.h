/* Describes how an input's values are converted to rows. It has no pointers, because workers copy it. */
#ifndef GRAPHRANK_INPUT_LAYOUT_H
#define GRAPHRANK_INPUT_LAYOUT_H

#include "input/input.h"

typedef struct {
    int width;       /* words per row, which come from the first values */
    int value_count; /* the number of arguments of the aggregate */
    int cost_index;  /* index among the values, or 0 if there is no such column */
    int reverse_cost_index;
    bool has_integer_costs; /* rows hold costs as integers, not as doubles; set by start_row_writer() */
    ColumnRole roles[MAX_ROW_WIDTH];
    Oid types[MAX_INPUT_COLUMNS];
    uint32 string_columns; /* a bit mask, as in Chunk */
    uint64 null_neuron;
    uint64 hash_seed;
    char parameter_name[NAMEDATALEN];
    char last_column_name[NAMEDATALEN]; /* for errors about a weight or a stake */
} RowLayout;

static inline bool is_links_layout(const RowLayout *layout) {
    return layout->width > 1 && layout->roles[1] == ROLE_NODE;
}

#endif
