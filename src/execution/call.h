/*
 * The lifecycle of a call. The `body` of execute_call() runs these steps in order, then sets call->result:
 *
 *     open_links, open_call_input...  plan_inputs  read_call_input...  compute_on_graph
 *
 * The call's memory context owns its jobs. Deleting it releases their memory, threads and GPU,
 * whether the call returns, fails or is terminated. A scan that takes the result takes the context too.
 */
#ifndef GRAPHRANK_EXECUTION_CALL_H
#define GRAPHRANK_EXECUTION_CALL_H

#include "execution/call_state.h"

/*
 * Creates a CallState for `fcinfo`, runs `body` with an SPI connection, delivers call->result, and returns
 * call->value. `algorithm` is a static string, the name that `progress` and last_run() show.
 */
Datum execute_call(FunctionCallInfo fcinfo, const char *algorithm, void (*body)(CallState *call));

/* Opens the arguments `links`, which `spec` describes, and `nodes`, which may be NULL. */
void open_links(CallState *call, const InputSpec *spec, const char *links, const char *nodes);
/*
 * Resolves the argument `text`, locks its relations, and chooses the columns of `spec`. The call owns the
 * result. If `spec` is a node list, the links must be open.
 */
Input *open_call_input(CallState *call, const InputSpec *spec, const char *text);

/* Plans all open inputs. They are read in the active snapshot, which is the calling statement's. */
void plan_inputs(CallState *call);
/* Reads the planned `input` into input->rows, and closes those. */
void read_call_input(CallState *call, Input *input);

/*
 * Must not call PostgreSQL. Is called again after a device change, so it must overwrite its results in
 * `data`.
 */
typedef void (*Algorithm)(Job *job, Graph *graph, void *data);

/*
 * Reads the links and nodes, builds a graph with `graph_flags`, runs `algorithm` with `data`, and releases
 * the GPU. Returns the key of each vertex, in an array that the compute job owns. Raises the job's error.
 */
const uint64 *compute_on_graph(CallState *call, Algorithm algorithm, void *data, unsigned graph_flags);

#endif
