/* Reads a SQL function's arguments by name. An optional argument that is NULL or undeclared has its default.
 */
#ifndef GRAPHRANK_FUNCTIONS_ARGUMENTS_H
#define GRAPHRANK_FUNCTIONS_ARGUMENTS_H

#include "fmgr.h"
#include "nodes/bitmapset.h"

typedef struct {
    FunctionCallInfo fcinfo;
    char **names; /* of the parameters; looked up on first use */
    Bitmapset *read_indexes;
} Arguments;

typedef struct {
    Datum value;
    Oid type;
} TypedValue;

/* Returns the index of the function's input parameter `name`, or -1. */
int find_parameter_index(Oid function, const char *name);

TypedValue get_required_value(Arguments *arguments, const char *name);
char *get_required_text(Arguments *arguments, const char *name);

/* Also reads an argument of type node_set, which is stored as text. */
char *get_optional_text(Arguments *arguments, const char *name);
bool get_optional_bool(Arguments *arguments, const char *name, bool default_value);
/* Raises an error unless the value is in [0, upper_bound). */
double get_optional_real(Arguments *arguments, const char *name, double default_value, double upper_bound);
int64 get_optional_integer(Arguments *arguments, const char *name, int64 default_value, int64 minimum);

typedef enum {
    PARAMETER_BOOLEAN,
    PARAMETER_INTEGER,    /* in [minimum, maximum], stored in 4 or 8 bytes */
    PARAMETER_REAL,       /* in [0, maximum); `minimum` is unused */
    PARAMETER_REAL_RANGE, /* in [minimum, maximum] */
    PARAMETER_CHOICE,     /* one of `names` in any letter case, stored as its index */
} ParameterKind;

/* An optional scalar argument, and the field of an algorithm's state that receives it. */
typedef struct {
    const char *name;
    size_t offset;
    size_t bytes;
    ParameterKind kind;
    union {
        struct {
            bool default_value;
        } boolean;
        struct {
            int64 default_value, minimum, maximum;
        } integer;
        struct {
            double default_value, minimum, maximum;
        } real;
        struct {
            int default_value;
            const char *const *names; /* ended by NULL */
        } choice;
    };
} Parameter;

/* A Parameter's offset and bytes. */
#define STATE_FIELD(State, field) offsetof(State, field), sizeof(((State *)nullptr)->field)

/* Validates each of `parameters`, which is NULL or ends with a NULL name, and stores it in `state`. */
void read_parameters(Arguments *arguments, const Parameter *parameters, void *state);

/* Raises an error if the SQL declaration has a parameter that was never read, and so would have no effect. */
void check_all_arguments_read(const Arguments *arguments);

/* Returns the node_set that stands for a computed NULL: one zero byte, which no text can contain. */
Datum make_computed_null_marker(void);

/* Returns `seeds` or `sources` as text, or NULL for every node. Raises an error for a computed NULL. */
char *get_start_nodes(Arguments *arguments, const char *name);

/* Returns the type of the argument id_type, or text without it. Raises an error if its value is not NULL. */
Oid get_id_type(Arguments *arguments);

/* Returns the SQL for this call to the function `function_name`, with `id_type` in place of its own. */
char *format_call(Arguments *arguments, const char *function_name, Oid id_type);

#endif
