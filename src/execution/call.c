#include "postgres.h"

#include "common/pg_prng.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "cpu/thread_pool.h"
#include "execution/call.h"
#include "execution/device_selection.h"
#include "execution/errors.h"
#include "execution/postmaster_death.h"
#include "execution/server.h"
#include "execution/settings.h"
#include "execution/shared_state.h"
#include "input/plan.h"
#include "input/read.h"
#include "output/custom_scan.h"
#include "output/result_rows.h"

static const InputSpec NODES = {"nodes", "the nodes", true, 1, {NODE_ID}};

/* A phase's duration is extrapolated only after this time. */
constexpr int MIN_ESTIMATION_SECONDS = 2;
/* A longer expected duration causes a NOTICE. */
constexpr int SLOW_CALL_SECONDS = 60;
/* A scan takes a result only while at most memory_limit / SCAN_MEMORY_DIVISOR is in use. */
constexpr int SCAN_MEMORY_DIVISOR = 8;

/* Adds the elapsed time to the last reported phase, and restarts the timer. */
static void record_phase_time(CallState *call) {
    call->report.phase_ms[call->last_progress.phase] += get_phase_seconds(call) * 1000;
    INSTR_TIME_SET_CURRENT(call->phase_start);
}

/* Sends one NOTICE with slow_call_hint if the phase is expected to take SLOW_CALL_SECONDS or longer. */
static void notify_if_slow(CallState *call) {
    const Progress *progress = call->execution.progress;
    double elapsed = get_phase_seconds(call),
           expected_seconds = elapsed * (double)progress->total / (double)progress->done;
    if (elapsed < MIN_ESTIMATION_SECONDS || expected_seconds < SLOW_CALL_SECONDS)
        return;
    char *duration = expected_seconds < 120    ? psprintf("%.0f seconds", expected_seconds)
                     : expected_seconds < 7200 ? psprintf("%.0f minutes", expected_seconds / 60)
                                               : psprintf("%.0f hours", expected_seconds / 3600);
    HOLD_INTERRUPTS();
    ereport(NOTICE, errmsg("%s will take about %s", call->report.algorithm, duration),
            errhint("%s", call->slow_call_hint));
    RESUME_INTERRUPTS();
    call->slow_call_hint = nullptr;
}

static void check_for_interrupts(CallState *call) {
    CHECK_FOR_INTERRUPTS();
}

/*
 * Runs `action`, and saves any error in call->deferred_error, because no longjmp may unwind through the code
 * in kernels/. check_job() rethrows it.
 */
static void defer_error(CallState *call, void (*action)(CallState *call)) {
    MemoryContext context = CurrentMemoryContext;
    PG_TRY();
    {
        action(call);
    }
    PG_CATCH();
    {
        MemoryContextSwitchTo(context);
        call->deferred_error = CopyErrorData();
        FlushErrorState();
    }
    PG_END_TRY();
}

/*
 * The ExecutionContext's progress callback. Times the phases and handles interrupts. Returns false to cancel
 * the job, and never raises an error.
 */
static bool handle_progress(ExecutionContext *execution) {
    CallState *call = (CallState *)execution;
    Progress progress = *execution->progress;
    /* Termination, which the postmaster's death also requests, is deferred until check_job(). */
    if (call->deferred_error != nullptr || ProcDiePending)
        return false;
    if (progress.phase != call->last_progress.phase)
        record_phase_time(call);
    else if (call->slow_call_hint != nullptr && progress.phase == PHASE_COMPUTE &&
             progress.done > call->last_progress.done)
        defer_error(call, notify_if_slow);
    call->last_progress = progress;
    if (call->speculation != SPECULATION_ENDED && call->deferred_error == nullptr &&
        should_restart_on_gpu(call))
        defer_error(call, restart_on_gpu);
    if (InterruptPending)
        defer_error(call, check_for_interrupts);
    return call->deferred_error == nullptr;
}

/* Removes the call from the view `progress`. */
static void unpublish_progress(CallState *call) {
    release_progress_slot(call->progress_slot);
    call->progress_slot = nullptr;
    call->execution.progress = &call->local_progress;
}

/* Releases the jobs, workers and progress slot of the CallState `argument`. Idempotent. */
static void release_call(void *argument) {
    CallState *call = argument;
    end_device_selection(call);
    end_job(&call->input_job);
    release_read_workers(&call->reserved_worker_count);
    unpublish_progress(call);
}

/* Returns a new call in its own memory context, whose deletion runs release_call(). */
static CallState *create_call(FunctionCallInfo fcinfo, const char *algorithm) {
    install_postmaster_death_handler(); /* not installed by _PG_init() if preloaded */
    MemoryContext context =
        AllocSetContextCreate(CurTransactionContext, "graphrank call", ALLOCSET_DEFAULT_SIZES);
    CallState *call = MemoryContextAlloc(context, sizeof *call);
    *call = (CallState){
        .execution = {.threads = settings.threads,
                      .may_fall_back = settings.device == DEVICE_SETTING_AUTO,
                      .hash_seed = pg_prng_uint64(&pg_global_prng_state),
                      .server_bytes = get_host_byte_counter(),
                      .host_limit = (uint64)settings.memory_limit_kb * 1024,
                      .device_limit = settings.gpu_memory_limit_kb < 0
                                          ? UINT64_MAX
                                          : (uint64)settings.gpu_memory_limit_kb * 1024,
                      .server_idle_contexts = get_idle_context_counter(),
                      .max_idle_contexts = settings.max_gpu_jobs,
                      .report = handle_progress,
                      .owner = pthread_self()},
        .fcinfo = fcinfo,
        .context = context,
        .reset_callback = {.func = release_call, .arg = call},
        .gpu_min_edge_count = 1000000 + (size_t)settings.threads * 300000,
        .can_stream = true,
        .report = {.algorithm = algorithm, .role = GetUserId(), .iteration_count = -1},
    };
    INSTR_TIME_SET_CURRENT(call->phase_start);
    MemoryContextRegisterResetCallback(context, &call->reset_callback);
    call->progress_slot = acquire_progress_slot(algorithm);
    call->execution.progress =
        call->progress_slot != nullptr ? &call->progress_slot->progress : &call->local_progress;
    start_job(&call->input_job, &call->execution, DEVICE_CPU);
    initialize_rows(&call->isolated_nodes, &call->input_job, 1);
    return call;
}

/* Frees the compute job, the input rows and the threads. The dictionary and the retained arrays stay. */
static void release_intermediate_state(CallState *call) {
    ListCell *cell;
    end_device_selection(call);
    foreach (cell, call->inputs)
        free_rows(&((Input *)lfirst(cell))->rows);
    free_rows(&call->isolated_nodes);
    stop_thread_pool(&call->input_job);
}

/*
 * Returns true if the custom scan may take the result. A cursor or a slow client can hold it indefinitely, so
 * such results are restricted to a fraction of memory_limit.
 */
static bool can_transfer_result_to_scan(CallState *call) {
    return is_called_by_scan(call->fcinfo) &&
           get_available_bytes(&call->input_job) >=
               call->execution.host_limit - call->execution.host_limit / SCAN_MEMORY_DIVISOR;
}

/* Writes the result to the tuplestore unless the scan takes it, and saves the report for last_run(). */
static void finish_call(CallState *call) {
    if (call->result.make_row != nullptr) {
        release_intermediate_state(call);
        call->is_result_for_scan = can_transfer_result_to_scan(call);
        if (!call->is_result_for_scan)
            write_result_to_tuplestore(call);
    }
    if (call->is_result_for_scan)
        unpublish_progress(call);
    else
        release_call(call);
    record_phase_time(call);
    call->report.host_bytes = call->execution.host_peak;
    call->report.device_bytes = call->execution.device_peak;
    if (call->links != nullptr)
        save_last_report(&call->report);
}

Datum execute_call(FunctionCallInfo fcinfo, const char *algorithm, void (*body)(CallState *call)) {
    CallState *const call = create_call(fcinfo, algorithm);
    MemoryContext outer_context = CurrentMemoryContext;

    /* An aborted transaction keeps its memory until ROLLBACK, so an error deletes the context here. */
    PG_TRY();
    {
        SPI_connect();
        body(call);
        finish_call(call);
        SPI_finish();
        if (call->is_result_for_scan)
            transfer_rows_to_scan(call->result);
    }
    PG_CATCH();
    {
        MemoryContextSwitchTo(outer_context);
        MemoryContextDelete(call->context);
        PG_RE_THROW();
    }
    PG_END_TRY();
    Datum value = call->value;
    if (!call->is_result_for_scan)
        MemoryContextDelete(call->context);
    return value;
}

Input *open_call_input(CallState *call, const InputSpec *spec, const char *text) {
    /* Threads use input->rows until call->context is deleted, which may outlive SPI's context. */
    Input *input = MemoryContextAllocZero(call->context, sizeof *input);
    describe_input(input, spec, text);
    choose_columns(input);
    if (spec->is_node_list)
        match_id_kinds(input, 0, call->links, 0);
    initialize_rows(&input->rows, &call->input_job, input->width);
    call->inputs = lappend(call->inputs, input);
    return input;
}

void open_links(CallState *call, const InputSpec *spec, const char *links, const char *nodes) {
    call->dictionary = create_dictionary(&call->input_job);
    check_job(call, &call->input_job);
    call->links = open_call_input(call, spec, links);
    match_id_kinds(call->links, 1, call->links, 0);
    /* Non-integer ids are slower to read, so more of CUDA's startup overlaps the read. */
    if (get_call_id_kind(call) != ID_INTEGER)
        call->gpu_min_edge_count /= 2;
    if (nodes != nullptr)
        call->nodes = open_call_input(call, &NODES, nodes);
}

void plan_inputs(CallState *call) {
    ListCell *cell;
    foreach (cell, call->inputs)
        plan_input(lfirst(cell), settings.threads - 1);
    prepare_expected_device(call);
}

/*
 * Reserves parallel workers and appends `input` to `rows`. Replans if fewer workers are available, because a
 * plan allocates shared memory for each planned worker.
 */
static void read_input_into_rows(CallState *call, Input *input, Rows *rows) {
    call->reserved_worker_count = reserve_read_workers(input->planned_worker_count);
    if (call->reserved_worker_count < input->planned_worker_count)
        plan_input(input, call->reserved_worker_count);
    report_call_progress(call, PHASE_READ, 0, (uint64)Min(input->estimated_rows, 1e18));
    int worker_count = read_input(input, (ChunkConsumer){call->dictionary, {rows, &call->isolated_nodes}});
    release_read_workers(&call->reserved_worker_count);
    call->report.worker_count = Max(call->report.worker_count, worker_count);
}

void read_call_input(CallState *call, Input *input) {
    read_input_into_rows(call, input, &input->rows);
    close_rows(&input->rows);
}

const uint64 *compute_on_graph(CallState *call, Algorithm algorithm, void *data, unsigned graph_flags) {
    select_device_before_read(call);
    read_call_input(call, call->links);
    if (call->nodes != nullptr)
        read_input_into_rows(call, call->nodes, &call->isolated_nodes);
    close_dictionary(call->dictionary);

    select_device_after_read(call);
    do {
        call->graph = finish_graph(&call->builder, &call->isolated_nodes, graph_flags | GRAPH_SINGLE_USE);
        if (call->graph != nullptr)
            algorithm(&call->compute_job, call->graph, data);
    } while (select_device_after_job(call));

    const uint64 *keys = nullptr;
    if (call->graph != nullptr) {
        call->report.node_count = call->graph->vertex_count;
        keys = copy_vertex_keys(&call->compute_job, call->graph);
    }
    release_device(call);
    check_job(call, &call->compute_job);

    record_device_in_report(call);
    call->report.link_count = call->links->rows.count;
    enter_phase(call, PHASE_OUTPUT);
    return keys;
}
