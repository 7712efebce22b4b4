#include "postgres.h"

#include "miscadmin.h"

#include "execution/call_state.h"
#include "execution/errors.h"

double get_phase_seconds(const CallState *call) {
    instr_time elapsed;
    INSTR_TIME_SET_CURRENT(elapsed);
    INSTR_TIME_SUBTRACT(elapsed, call->phase_start);
    return INSTR_TIME_GET_DOUBLE(elapsed);
}

void check_job(CallState *call, const Job *job) {
    if (call->deferred_error != nullptr)
        ReThrowError(call->deferred_error);
    CHECK_FOR_INTERRUPTS();
    if (get_job_status(job) == STATUS_UNKNOWN_VERTEX)
        ereport(
            ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("id \"%s\" is not a node of the graph",
                   format_id(get_call_id_kind(call), get_string_pool(call->dictionary), job->missing_key)),
            errhint("The nodes are the ids in links and in nodes."));
    report_status_error(get_job_status(job), job->reason);
}

void *allocate_for_call(CallState *call, size_t bytes) {
    void *memory = allocate_on_host(&call->input_job, bytes);
    check_job(call, &call->input_job);
    return memory;
}

void retain_result_array(CallState *call, const void *array) {
    transfer_allocation(&call->compute_job.allocations, &call->input_job.allocations, array);
}

void report_call_progress(CallState *call, Phase phase, uint64 done, uint64 total) {
    report_progress(&call->input_job, phase, done, total);
    check_job(call, &call->input_job);
}
