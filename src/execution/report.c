/* The SQL functions last_run() and devices(). */
#include "postgres.h"

#include <math.h>

#include "funcapi.h"
#include "utils/builtins.h"

#include "execution/progress.h"
#include "execution/report.h"
#include "execution/server.h"
#include "execution/settings.h"

PG_FUNCTION_INFO_V1(graphrank_last_run);
PG_FUNCTION_INFO_V1(graphrank_devices);

constexpr int MAX_REPORT_COLUMNS = 16;

static const char *const DEVICE_NAMES[] = {[DEVICE_CPU] = "cpu", [DEVICE_GPU] = "gpu"};

static CallReport last_report;

void save_last_report(const CallReport *report) {
    last_report = *report;
}

void report_search_work(const SearchWork *work) {
    if (work->scan_count > 0)
        ereport(DEBUG1,
                errmsg_internal("search work: %llu edge relaxations, %llu queue scans, %llu idle work",
                                (unsigned long long)work->relaxation_count,
                                (unsigned long long)work->scan_count, (unsigned long long)work->idle_work));
}

typedef struct {
    int column_count;
    Datum values[MAX_REPORT_COLUMNS];
    bool nulls[MAX_REPORT_COLUMNS];
} ReportRow;

static void append_value(ReportRow *row, Datum value, bool is_null) {
    row->values[row->column_count] = value;
    row->nulls[row->column_count++] = is_null;
}

static void append_text(ReportRow *row, const char *text) {
    append_value(row, text != nullptr ? CStringGetTextDatum(text) : 0, text == nullptr);
}

static void append_count(ReportRow *row, uint64 count) {
    append_value(row, Int64GetDatum((int64)count), false);
}

static void append_milliseconds(ReportRow *row, double milliseconds) {
    append_value(row, Float8GetDatum(rint(milliseconds * 1000) / 1000), false);
}

/* Appends `row` to the result of `fcinfo`. Omits trailing columns that an older SQL version lacks. */
static void emit_row(FunctionCallInfo fcinfo, ReportRow *row) {
    ReturnSetInfo *result = (ReturnSetInfo *)fcinfo->resultinfo;
    if (result->setDesc->natts > row->column_count)
        elog(ERROR, "the function returns more columns than this library has");
    tuplestore_putvalues(result->setResult, result->setDesc, row->values, row->nulls);
}

/* Returns the last saved report, or no row if there is none that the current role may see. */
Datum graphrank_last_run(PG_FUNCTION_ARGS) {
    InitMaterializedSRF(fcinfo, 0);
    if (last_report.algorithm == nullptr || !can_see_role_activity(last_report.role))
        return (Datum)0;
    ReportRow row = {};
    append_text(&row, last_report.algorithm);
    append_text(&row, DEVICE_NAMES[last_report.device]);
    append_count(&row, last_report.node_count);
    append_count(&row, last_report.link_count);
    append_value(&row, Int64GetDatum(last_report.iteration_count), last_report.iteration_count < 0);
    append_value(&row, Float8GetDatum(last_report.residual),
                 last_report.iteration_count < 0 || isnan(last_report.residual));
    append_value(&row, Int32GetDatum(last_report.worker_count), false);
    append_milliseconds(&row, last_report.phase_ms[PHASE_WAIT]);
    append_milliseconds(&row, last_report.phase_ms[PHASE_PLAN] + last_report.phase_ms[PHASE_READ]);
    append_milliseconds(&row, last_report.phase_ms[PHASE_BUILD]);
    append_milliseconds(&row, last_report.phase_ms[PHASE_COMPUTE]);
    append_milliseconds(&row, last_report.phase_ms[PHASE_OUTPUT]);
    append_count(&row, last_report.host_bytes);
    append_count(&row, last_report.device_bytes);
    append_value(&row, BoolGetDatum(last_report.is_streamed), false);
    append_text(&row, last_report.fallback_reason);
    emit_row(fcinfo, &row);
    return (Datum)0;
}

/* Emits the row of devices() for `device`. `error_message` is NULL if the device is usable. */
static void emit_device_row(FunctionCallInfo fcinfo, Device device, const char *name, uint64 bytes,
                            const char *error_message) {
    ReportRow row = {};
    append_text(&row, DEVICE_NAMES[device]);
    append_value(&row, BoolGetDatum(error_message == nullptr), false);
    append_text(&row, error_message == nullptr ? name : nullptr);
    append_value(&row, Int64GetDatum((int64)bytes), error_message != nullptr);
    append_text(&row, error_message);
    emit_row(fcinfo, &row);
}

Datum graphrank_devices(PG_FUNCTION_ARGS) {
    InitMaterializedSRF(fcinfo, 0);
    int core_count = count_available_cores();
    emit_device_row(fcinfo, DEVICE_CPU, psprintf("%d core%s", core_count, core_count == 1 ? "" : "s"),
                    get_machine_memory_bytes(), nullptr);
    if (get_known_gpu_error() == nullptr)
        reserve_cuda_descriptors();
    GpuInfo gpu = describe_gpu();
    emit_device_row(fcinfo, DEVICE_GPU, gpu.name, gpu.memory_bytes, gpu.error_message);
    return (Datum)0;
}
