/*
 * The state of one call of a graph function or of materialize(), and the checks that any phase may make on
 * it. call.h has the lifecycle that creates and destroys it.
 */
#ifndef GRAPHRANK_EXECUTION_CALL_STATE_H
#define GRAPHRANK_EXECUTION_CALL_STATE_H

#include "portability/instr_time.h"

#include "execution/progress.h"
#include "execution/report.h"
#include "graph/graph_builder.h"
#include "input/input.h"

/*
 * Sets `values` and `nulls` for row `index`, or returns false to omit that row. Memory that it allocates is
 * freed after the row is returned. `nulls` is initially false, and is not reset between rows.
 */
typedef bool (*RowMaker)(void *data, size_t index, Datum *values, bool *nulls);

/* The result of a graph function: up to `count` rows, generated from `data`, which `context` owns. */
typedef struct {
    MemoryContext context;
    size_t count;
    RowMaker make_row;
    void *data;
} ResultRows;

/* The states of device selection; device_selection.h lists the transitions. */
typedef enum { STATE_UNDECIDED, STATE_CPU, STATE_SPECULATIVE, STATE_GPU, STATE_STREAMING } DeviceState;

/* Substates of STATE_SPECULATIVE: whether a restart on the GPU is still possible, and CUDA is starting. */
typedef enum { SPECULATION_ENDED, SPECULATION_ACTIVE, SPECULATION_STARTING_CUDA } SpeculationState;

typedef struct CallState {
    ExecutionContext execution; /* must be first: the progress callback casts it to CallState */
    FunctionCallInfo fcinfo;
    Datum value; /* the return value, unless the function is set-returning */
    ResultRows result;
    bool is_result_for_scan; /* the custom scan takes `result` and `context` */
    MemoryContext context;
    MemoryContextCallback reset_callback;
    ErrorData *deferred_error; /* caught in the progress callback; rethrown by check_job() */

    Job input_job; /* owns the input rows, and finally the result arrays */
    Dictionary *dictionary;
    List *inputs; /* of Input * */
    Input *links;
    Input *nodes; /* may be NULL */
    Rows isolated_nodes;
    int reserved_worker_count;

    Job compute_job; /* builds the graph and runs the algorithm, on either device */
    GraphBuilder builder;
    Graph *graph; /* NULL until it is built */
    DeviceState device_state;
    int gpu_slot;
    SpeculationState speculation;

    /* An algorithm may set the following before compute_on_graph(). */
    size_t gpu_min_edge_count;  /* the edge count at which the GPU amortizes CUDA's startup */
    bool can_stream;            /* the algorithm calls move_job_to_gpu() after its build; default true */
    const char *slow_call_hint; /* the hint of the NOTICE about a long computation, or NULL for none */

    CallReport report;
    ProgressSlot *progress_slot;
    Progress local_progress; /* used while progress_slot is NULL */
    Progress last_progress;  /* as of the last progress callback */
    instr_time phase_start;
} CallState;

static inline IdKind get_call_id_kind(const CallState *call) {
    return get_column_id_kind(call->links, 0);
}

/*
 * Transfers `array`, which may be NULL, from the compute job to the input job. The compute job's other arrays
 * are freed before the first row is returned.
 */
void retain_result_array(CallState *call, const void *array);

/* Returns the time elapsed in the current phase. */
double get_phase_seconds(const CallState *call);

/* Publishes that `done` of `total` units of `phase` are complete, and checks for interrupts. */
void report_call_progress(CallState *call, Phase phase, uint64 done, uint64 total);

static inline void enter_phase(CallState *call, Phase phase) {
    report_call_progress(call, phase, 0, 0);
}

/* Calls report_call_progress() for every 256th row, so that a loop can call it for each. */
static inline void report_row_progress(CallState *call, Phase phase, uint64 done, uint64 total) {
    if (done % 256 == 1)
        report_call_progress(call, phase, done, total);
}

/* Raises the call's deferred error, a pending interrupt, or the error for the status of `job`, if any. */
void check_job(CallState *call, const Job *job);

/* Returns `bytes` of zeroed host memory that the input job owns. Raises an error on failure. */
void *allocate_for_call(CallState *call, size_t bytes);

#endif
