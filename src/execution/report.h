/* The statistics of a finished call, which last_run() returns. */
#ifndef GRAPHRANK_EXECUTION_REPORT_H
#define GRAPHRANK_EXECUTION_REPORT_H

#include "primitives/search_budget.h"
#include "runtime/job.h"

/* Its strings must be static, because it outlives the call. */
typedef struct {
    const char *algorithm;
    Oid role;
    Device device;
    uint64 node_count;
    uint64 link_count;
    int64 iteration_count; /* -1 if the algorithm reports neither iterations nor a residual */
    double residual;
    int worker_count; /* the maximum over the inputs */
    double phase_ms[PHASE_COUNT];
    uint64 host_bytes;
    uint64 device_bytes;
    bool is_streamed;
    const char *fallback_reason; /* why the build or the whole job fell back to the CPU, or NULL */
} CallReport;

/* Logs the counters in `work` at DEBUG1, unless it has no scans. Tests check them instead of timings. */
void report_search_work(const SearchWork *work);

/* Copies `report` for this backend's last_run(). */
void save_last_report(const CallReport *report);

#endif
