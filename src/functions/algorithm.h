/*
 * Describes a graph algorithm to the one SQL entry point, which does the rest: it parses the arguments, reads
 * the inputs, builds the graph, selects the device, applies `top` and returns the rows.
 */
#ifndef GRAPHRANK_FUNCTIONS_ALGORITHM_H
#define GRAPHRANK_FUNCTIONS_ALGORITHM_H

#include "functions/arguments.h"
#include "output/result_rows.h"

/* How the argument of an algorithm's extra input is interpreted. */
typedef enum {
    EXTRA_INPUT_REQUIRED,    /* a table or query */
    EXTRA_INPUT_START_NODES, /* an optional node_set; a computed NULL is an error */
    EXTRA_INPUT_SINGLE_ID,   /* a required id */
} ExtraInputKind;

/*
 * Each function gets the call's `state`: state_bytes of zeroed memory that hold the parameters, and last
 * until the last row is returned. `extra` is NULL if the call has no extra input.
 */
typedef struct {
    const char *name; /* of the SQL function */
    size_t state_bytes;
    const Parameter *parameters; /* besides the inputs, id_type and top; NULL or ended by a NULL name */
    const InputSpec *links;
    const InputSpec *extra_input; /* or NULL */
    ExtraInputKind extra_input_kind;
    bool needs_ordered_vertices; /* numbered in the order of their ids */
    bool needs_resident_edges;   /* cannot stream edges to the GPU */

    /* Optional. Runs before any read. Checks the arguments, and may adjust the call's GPU threshold. */
    void (*prepare)(CallState *call, void *state, Input *extra);
    /* Required with an extra input. Runs after that is read, and before the links are. */
    void (*use_extra_input)(CallState *call, void *state, const Input *extra);
    /* Calls nothing in PostgreSQL. Runs again after a device change, so it must overwrite its results. */
    void (*compute)(Job *job, Graph *graph, void *state);
    /* Raises the algorithm's own errors, fills in call->report, and describes the result. */
    VertexResult (*finish)(CallState *call, void *state);
} AlgorithmDescriptor;

extern const AlgorithmDescriptor BETWEENNESS_ALGORITHM, BFS_ALGORITHM, COMPONENTS_ALGORITHM,
    CYBER_RANK_ALGORITHM, EMBED_ALGORITHM, PAGERANK_ALGORITHM, SSSP_ALGORITHM;

#endif
