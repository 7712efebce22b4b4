/* Ids of nodes and neurons. An integer is its own key; any other id has a key from the dictionary. */
#ifndef GRAPHRANK_OUTPUT_IDS_H
#define GRAPHRANK_OUTPUT_IDS_H

#include "fmgr.h"

#include "graph/dictionary.h"

typedef enum { ID_NONE, ID_INTEGER, ID_TEXT, ID_UUID, ID_BYTEA } IdKind;

/* Returns the kind of the ids of `type`, or ID_NONE if `type` cannot be an id. */
IdKind get_id_kind(Oid type);
/* Returns the type that can represent every id of `kind`. */
Oid get_id_kind_type(IdKind kind);

/* Compares the ids of two keys, as strcmp() does. `strings` is unused for ID_INTEGER. */
int compare_ids(IdKind kind, const StringPool *strings, uint64 first_key, uint64 second_key);
/* Returns the text representation of the id of `key`, in the current memory context. */
char *format_id(IdKind kind, const StringPool *strings, uint64 key);

/* Converts keys to values of `type`. */
typedef struct {
    IdKind kind;
    const StringPool *strings;
    Oid type;
    bool is_domain;
    FmgrInfo input_function; /* of a domain */
    Oid input_parameter;
} IdConverter;

/* Initializes `converter`. `type` must be a type of `kind`, or a text type. */
void initialize_id_converter(IdConverter *converter, IdKind kind, const StringPool *strings, Oid type);
/* Returns the id of `key`. Raises an error if it is out of range, or violates a domain's constraints. */
Datum convert_id(IdConverter *converter, uint64 key);

#endif
