#include "postgres.h"

#include "cpu/thread_pool.h"
#include "execution/device_selection.h"
#include "execution/errors.h"
#include "execution/server.h"
#include "execution/settings.h"

/* Below this edge count, the CPU is faster even if CUDA is initialized. */
constexpr size_t SPECULATION_MIN_EDGE_COUNT = 50000;
/* Below this edge count, CUDA starts only after a CPU phase has taken CUDA_INIT_DELAY_SECONDS. */
constexpr size_t CUDA_INIT_MIN_EDGE_COUNT = 750000;
static const double CUDA_INIT_DELAY_SECONDS = 0.04;
/* The approximate time of a speculative job on the GPU, once CUDA is initialized. */
static const double GPU_RESTART_SECONDS = 0.02;

/* The call that holds this backend's GPU slot. Nested calls share the slot, to avoid a self-deadlock. */
static const CallState *gpu_slot_owner;

/*
 * Joins the upload thread of `call` at process exit. After the postmaster's death, the abort of a parallel
 * read raises a second FATAL error, and the process exits without releasing the call.
 */
static void cancel_upload_on_detach(dsm_segment *segment, Datum call) {
    cancel_upload_thread(&((CallState *)DatumGetPointer(call))->builder);
}

static size_t get_gpu_min_edge_count(const CallState *call) {
    return settings.device == DEVICE_SETTING_GPU ? 0 : call->gpu_min_edge_count;
}

/* Returns true if the GPU should run `edge_count` edges. Raises an error if it is required but unusable. */
static bool should_select_gpu(const CallState *call, double edge_count) {
    if (settings.device == DEVICE_SETTING_CPU || edge_count < (double)get_gpu_min_edge_count(call))
        return false;
    const char *gpu_error = get_known_gpu_error();
    if (gpu_error != nullptr && settings.device == DEVICE_SETTING_GPU)
        report_status_error(STATUS_NO_GPU, gpu_error);
    return gpu_error == nullptr;
}

/* Ends the compute job and releases its graph. The GPU slot is kept. */
static void end_compute_job(CallState *call) {
    cancel_upload_thread(&call->builder);
    if (call->compute_job.execution != nullptr)
        cancel_on_dsm_detach(get_server_segment(), cancel_upload_on_detach, PointerGetDatum(call));
    fail_job(&call->compute_job, STATUS_CANCELLED, nullptr);
    stop_thread_pool(&call->compute_job); /* at backend exit, its threads may still be reading the graph */
    release_graph(&call->compute_job, call->graph);
    call->graph = nullptr;
    end_job(&call->compute_job);
}

static void release_call_gpu_slot(CallState *call) {
    if (gpu_slot_owner == call) {
        gpu_slot_owner = nullptr;
        release_gpu_slot(call->gpu_slot);
    }
}

/* Starts a new compute job for `state`. On the GPU, its upload begins once `min_row_count` rows are read. */
static void enter_state(CallState *call, DeviceState state, size_t min_row_count) {
    end_compute_job(call);
    if (state == STATE_CPU || state == STATE_SPECULATIVE) {
        release_call_gpu_slot(call);
    } else if (gpu_slot_owner == nullptr) {
        enter_phase(call, PHASE_WAIT);
        call->gpu_slot = acquire_gpu_slot();
        gpu_slot_owner = call;
    }
    call->device_state = state;
    call->speculation = state == STATE_SPECULATIVE ? SPECULATION_ACTIVE : SPECULATION_ENDED;
    start_job(&call->compute_job, &call->execution, state == STATE_GPU ? DEVICE_GPU : DEVICE_CPU);
    call->compute_job.returns_to_gpu = state == STATE_STREAMING;
    start_graph_builder(&call->builder, &call->compute_job, &call->links->rows,
                        get_call_id_kind(call) != ID_INTEGER ? get_string_pool(call->dictionary) : nullptr);
    call->builder.keeps_rows = state == STATE_SPECULATIVE;
    if (state != STATE_CPU)
        reserve_cuda_descriptors();
    if (state == STATE_GPU) {
        on_dsm_detach(get_server_segment(), cancel_upload_on_detach, PointerGetDatum(call));
        start_upload_thread(&call->builder, min_row_count);
    }
}

void prepare_expected_device(const CallState *call) {
    if (settings.device != DEVICE_SETTING_CPU &&
        call->links->estimated_rows >= (double)Min(call->gpu_min_edge_count, CUDA_INIT_MIN_EDGE_COUNT)) {
        reserve_cuda_descriptors();
        prepare_gpu_context(&call->execution);
    }
}

void select_device_before_read(CallState *call) {
    /* The estimate can be far too high, so the upload waits for a quarter of the threshold. */
    if (should_select_gpu(call, call->links->estimated_rows))
        enter_state(call, STATE_GPU, get_gpu_min_edge_count(call) / 4);
}

/*
 * Returns true if the input rows, which a restart needs, are small enough that retaining them will not make
 * the job exceed memory_limit.
 */
static bool has_memory_for_speculation(CallState *call) {
    const Rows *rows = &call->links->rows;
    return rows->count * rows->width * sizeof(uint64) < get_available_bytes(&call->input_job) / 16;
}

void select_device_after_read(CallState *call) {
    size_t edge_count = call->links->rows.count;
    if (call->device_state == STATE_GPU && edge_count >= call->builder.min_row_count)
        return;
    if (call->device_state == STATE_UNDECIDED && should_select_gpu(call, (double)edge_count))
        enter_state(call, STATE_GPU, 0);
    else if (settings.device == DEVICE_SETTING_AUTO && edge_count >= SPECULATION_MIN_EDGE_COUNT &&
             has_memory_for_speculation(call) && get_known_gpu_error() == nullptr)
        enter_state(call, STATE_SPECULATIVE, 0);
    else
        enter_state(call, STATE_CPU, 0);
}

/* Returns true if the job's extrapolated remaining time is below GPU_RESTART_SECONDS. */
static bool is_cpu_faster_than_restart(const CallState *call) {
    const Progress *progress = &call->last_progress;
    if (progress->phase != PHASE_COMPUTE || progress->done == 0 || progress->total < progress->done)
        return progress->phase == PHASE_OUTPUT;
    return get_phase_seconds(call) * (double)(progress->total - progress->done) <
           GPU_RESTART_SECONDS * (double)progress->done;
}

bool should_restart_on_gpu(CallState *call) {
    if (call->speculation == SPECULATION_ACTIVE && !is_cpu_faster_than_restart(call) &&
        (call->links->rows.count >= CUDA_INIT_MIN_EDGE_COUNT ||
         get_phase_seconds(call) > CUDA_INIT_DELAY_SECONDS)) {
        prepare_gpu_context(&call->execution);
        call->speculation = SPECULATION_STARTING_CUDA;
    }
    return call->speculation == SPECULATION_STARTING_CUDA && is_gpu_context_ready() &&
           !is_cpu_faster_than_restart(call);
}

void restart_on_gpu(CallState *call) {
    call->speculation = SPECULATION_ENDED;
    if (gpu_slot_owner == nullptr) {
        call->gpu_slot = try_acquire_gpu_slot();
        if (call->gpu_slot >= 0)
            gpu_slot_owner = call;
    }
    if (gpu_slot_owner != nullptr)
        fail_job(&call->compute_job, STATUS_RESTART_ON_GPU, nullptr);
}

/* Records `status` as the reason for a CPU fallback, with a WARNING if it is a GPU fault. */
static void record_fallback(CallState *call, Status status) {
    if (status == STATUS_GPU_FAULT)
        ereport(WARNING, errmsg("the GPU failed, so the computation runs on the CPU"),
                errdetail("Reason: %s.", call->compute_job.reason));
    call->report.fallback_reason = get_status_message(status);
}

bool select_device_after_job(CallState *call) {
    const Job *job = &call->compute_job;
    Status status = get_job_status(job);
    call->speculation = SPECULATION_ENDED;
    switch (call->device_state) {
    case STATE_SPECULATIVE:
        if (status != STATUS_RESTART_ON_GPU)
            return false;
        enter_state(call, STATE_GPU, 0);
        return true;
    case STATE_GPU:
        if (is_gpu_memory_error(status) && call->can_stream) {
            call->report.fallback_reason = "the graph is too large to build on the GPU";
            enter_state(call, STATE_STREAMING, 0);
            return true;
        }
        if (status < STATUS_NO_GPU || !call->execution.may_fall_back)
            return false;
        record_fallback(call, status);
        enter_state(call, STATE_CPU, 0);
        return true;
    case STATE_STREAMING:
        if (is_gpu_memory_error(status))
            report_gpu_memory_error(status, call->execution.device_bytes + job->refused_bytes);
        return false;
    default:
        return false;
    }
}

void record_device_in_report(CallState *call) {
    const Job *job = &call->compute_job;
    if (job->fallback_status != STATUS_SUCCESS)
        record_fallback(call, job->fallback_status);
    call->report.device = job->device;
    call->report.is_streamed = job->is_streamed;
    if (job->is_streamed)
        ereport(DEBUG1, errmsg_internal("%llu bytes were streamed", (unsigned long long)job->streamed_bytes));
}

void release_device(CallState *call) {
    release_graph(&call->compute_job, call->graph);
    call->graph = nullptr;
    release_job_gpu(&call->compute_job);
    release_call_gpu_slot(call);
}

void end_device_selection(CallState *call) {
    end_compute_job(call);
    if (gpu_slot_owner == call)
        gpu_slot_owner = nullptr;
}
