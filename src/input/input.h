/* An input argument: the table, query or array that its text denotes, and the columns to read from it. */
#ifndef GRAPHRANK_INPUT_INPUT_H
#define GRAPHRANK_INPUT_INPUT_H

#include "executor/spi.h"
#include "nodes/pg_list.h"

#include "graph/rows.h"
#include "input/column.h"
#include "output/ids.h"

constexpr int MAX_COLUMN_NAMES = 3;

/*
 * Indexes into Input.columns, after those of the spec, of the columns that decide in which directions a link
 * exists. COST_FILTER_COLUMN is the cost in a function that has no cost role.
 */
enum { COST_FILTER_COLUMN = MAX_ROW_WIDTH, REVERSE_COST_COLUMN, MAX_INPUT_COLUMNS };

typedef enum { ROLE_NODE, ROLE_NEURON, ROLE_STAKE, ROLE_WEIGHT, ROLE_COST, ROLE_POSITIVE_COST } ColumnRole;

static inline bool is_id_role(ColumnRole role) {
    return role == ROLE_NODE || role == ROLE_NEURON;
}

/* Returns true for the roles whose values are weights or costs. */
static inline bool is_measure_role(ColumnRole role) {
    return role == ROLE_WEIGHT || role == ROLE_COST || role == ROLE_POSITIVE_COST;
}

/* Describes one column that an algorithm reads. */
typedef struct {
    ColumnRole role;
    /* Accepted names, the canonical one first. A table's two endpoint names must have the same index. */
    const char *names[MAX_COLUMN_NAMES];
    bool is_optional; /* allowed only for the last column */
} ColumnSpec;

/* clang-format off */
#define NODE_ID {ROLE_NODE, {"cid", "id"}}
#define LINK_ENDS {ROLE_NODE, {"src", "source", "particle_from"}}, {ROLE_NODE, {"dst", "target", "particle_to"}}
/* clang-format on */

/* Describes an input parameter of a SQL function. */
typedef struct {
    const char *parameter_name; /* the parameter's name */
    const char *description;    /* completes "which columns are ..." */
    bool is_node_list;          /* it may be an array, and its text ids are parsed as the links' type */
    int width;                  /* the number of entries in `columns` */
    ColumnSpec columns[MAX_ROW_WIDTH];
} InputSpec;

static inline bool is_links_spec(const InputSpec *spec) {
    return spec->width > 1 && spec->columns[1].role == ROLE_NODE;
}

static inline bool has_cost_role(const InputSpec *spec) {
    return spec->columns[2].role == ROLE_COST || spec->columns[2].role == ROLE_POSITIVE_COST;
}

/* The specifications of `links` that several functions share. */
extern const InputSpec PLAIN_LINKS, WEIGHTED_LINKS;

typedef struct {
    const InputSpec *spec;
    const char *table_name; /* the quoted name, or NULL for a query or an array */
    const char *from_sql;   /* SQL for a FROM clause, without an alias */
    List *all_columns;      /* of Column * */
    List *relation_ids;     /* of the relations referenced directly or through views */

    int width;                                /* words per row */
    const Column *columns[MAX_INPUT_COLUMNS]; /* the chosen columns; NULL where absent */
    Oid types[MAX_INPUT_COLUMNS];             /* the base type, or the type that text is cast to */

    SPIPlanPtr plan;
    double estimated_rows;
    int planned_worker_count;

    uint64 null_neuron; /* the key that represents a NULL neuron in a link */
    Rows rows;
} Input;

/* Returns the description of entry `index` of input->columns, or NULL if the input cannot have that entry. */
const ColumnSpec *get_column_spec(const Input *input, int index);

static inline bool is_column_missing(const Input *input, int index) {
    return index < MAX_ROW_WIDTH && index < input->spec->width && input->columns[index] == nullptr &&
           !input->spec->columns[index].is_optional;
}

/* Returns the input as a FROM item. Its columns are c1, c2 and so on, since a query's names may repeat. */
char *format_from_item(const Input *input);

/*
 * Resolves `text` into the zeroed `input`, and locks its relations. Chooses no columns; see choose_columns().
 * Requires an SPI connection.
 */
void describe_input(Input *input, const InputSpec *spec, const char *text);

/* Returns true if `text` starts like an array literal: with a brace, or a bracket for its bounds. */
bool is_array_literal(const char *text);

/* Returns the parts of the qualified relation name `text`, or NIL if `text` is not a name. */
List *split_relation_name(const char *text);

/* Prepares `text` with `cursor_options`. Raises `error_message` unless it is one read-only query. */
SPIPlanPtr prepare_read_only_query(const char *error_message, const char *text, int cursor_options);

static inline struct CachedPlanSource *get_plan_source(SPIPlanPtr query) {
    return linitial(SPI_plan_get_plan_sources(query));
}

/* Chooses input->columns by the rules in docs/reference.md, and checks their types. In columns.c. */
void choose_columns(Input *input);

/* Chooses columns by name and then by position, but reports nothing. Returns true if none is missing. */
bool infer_columns(Input *input);

static inline IdKind get_column_id_kind(const Input *input, int column) {
    return get_id_kind(input->types[column]);
}

/*
 * Raises an error unless `column` of `input` has, or can be cast to, the id kind of `model_column` of
 * `model`.
 */
void match_id_kinds(Input *input, int column, const Input *model, int model_column);

#endif
