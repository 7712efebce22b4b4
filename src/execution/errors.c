#include "postgres.h"

#include "utils/guc.h"

#include "execution/errors.h"
#include "graph/id_map.h"
#include "graph/rows.h"

static const char CPU_DEVICE_HINT[] = "Set graphrank.device to auto or cpu.";

static const struct {
    int sqlstate;
    const char *message;
    const char *setting; /* the name of the exceeded limit, or NULL */
    const char *hint;
} STATUS_ERRORS[] = {
    [STATUS_CANCELLED] = {ERRCODE_QUERY_CANCELED, "the computation was cancelled"},
    [STATUS_HOST_LIMIT] = {ERRCODE_CONFIGURATION_LIMIT_EXCEEDED,
                           "the computation needs more memory than graphrank.memory_limit allows",
                           "graphrank.memory_limit",
                           "All running computations share the limit. Raise it, or run fewer at once."},
    [STATUS_HOST_MEMORY] = {ERRCODE_OUT_OF_MEMORY, "out of memory", nullptr,
                            "Lower graphrank.memory_limit to the amount of memory that is available."},
    [STATUS_NO_THREAD] = {ERRCODE_INSUFFICIENT_RESOURCES, "could not start a thread", nullptr,
                          "Check the server's limit on processes."},
    [STATUS_TOO_MANY_VERTICES] = {ERRCODE_PROGRAM_LIMIT_EXCEEDED,
                                  "a graph may have at most " CppAsString2(
                                      MAX_VERTICES) " nodes, and as many neurons"},
    [STATUS_TOO_MANY_ROWS] = {ERRCODE_PROGRAM_LIMIT_EXCEEDED,
                              "an input may have at most " CppAsString2(MAX_ROWS) " rows"},
    [STATUS_UNKNOWN_VERTEX] = {ERRCODE_INVALID_PARAMETER_VALUE, "an id is not a node of the graph"},
    [STATUS_PATH_LENGTH_OVERFLOW] =
        {ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE,
         "the length of a shortest path exceeds 18446744073709551613, the limit for integer costs", nullptr,
         "Pass a query that scales the costs down or casts them to double precision."},
    [STATUS_RESTART_ON_GPU] = {ERRCODE_INTERNAL_ERROR, "the computation was restarted on the GPU"},
    [STATUS_NO_GPU] = {ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, "no GPU is usable", nullptr,
                       CPU_DEVICE_HINT},
    [STATUS_GPU_LIMIT] = {ERRCODE_CONFIGURATION_LIMIT_EXCEEDED,
                          "the computation needs more memory than graphrank.gpu_memory_limit allows",
                          "graphrank.gpu_memory_limit", CPU_DEVICE_HINT},
    [STATUS_GPU_MEMORY] = {ERRCODE_OUT_OF_MEMORY, "the computation needs more memory than is free on the GPU",
                           nullptr, CPU_DEVICE_HINT},
    [STATUS_GPU_FAULT] = {ERRCODE_SYSTEM_ERROR, "the GPU failed", nullptr, CPU_DEVICE_HINT},
    [STATUS_GPU_ITERATION_LIMIT] = {ERRCODE_INTERNAL_ERROR,
                                    "traversal exceeded the GPU limit on frontier iterations"},
};

const char *get_status_message(Status status) {
    return STATUS_ERRORS[status].message;
}

/* Raises the error for `status`. The detail has the exceeded limit and `extra_detail`, which may be NULL. */
[[noreturn]] static void raise_status_error(Status status, const char *extra_detail) {
    const char *setting = STATUS_ERRORS[status].setting, *hint = STATUS_ERRORS[status].hint,
               *detail = extra_detail;
    if (setting != nullptr)
        detail = psprintf("The limit is %s.%s%s", GetConfigOptionByName(setting, nullptr, false),
                          extra_detail != nullptr ? " " : "", extra_detail != nullptr ? extra_detail : "");
    ereport(ERROR, errcode(STATUS_ERRORS[status].sqlstate), errmsg("%s", STATUS_ERRORS[status].message),
            detail != nullptr ? errdetail("%s", detail) : 0, hint != nullptr ? errhint("%s", hint) : 0);
}

void report_status_error(Status status, const char *reason) {
    if (status != STATUS_SUCCESS)
        raise_status_error(status, reason != nullptr ? psprintf("Reason: %s.", reason) : nullptr);
}

void report_gpu_memory_error(Status status, uint64 required_bytes) {
    raise_status_error(status, psprintf("It needs %llukB on the GPU, with the rest in host memory.",
                                        (unsigned long long)(required_bytes + 1023) / 1024));
}
