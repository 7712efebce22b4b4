/*
 * A job's state, and the functions for failure, cancellation and progress.
 *
 * The status is sticky. After the first failure, allocations return NULL and kernels do nothing, so code
 * needs no error branches and checks is_job_ok() only before it dereferences an array itself.
 */
#ifndef GRAPHRANK_RUNTIME_JOB_STATE_H
#define GRAPHRANK_RUNTIME_JOB_STATE_H

#include <pthread.h>
#include <signal.h>
#include <time.h>

#include "runtime/device_operations.h"
#include "runtime/status.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The limits, counters and callback that the jobs of one call share. The caller initializes it. */
struct ExecutionContext {
    int threads;        /* the maximum number of CPU threads */
    bool may_fall_back; /* from the GPU to the CPU */
    uint64_t hash_seed; /* secret, so that input cannot be crafted to collide in hash tables */

    uint64_t *server_bytes; /* host memory allocated by all calls on the server */
    uint64_t host_limit;    /* on *server_bytes */
    uint64_t device_limit;  /* on device_bytes */
    uint64_t host_bytes;
    uint64_t device_bytes;
    uint64_t host_peak;
    uint64_t device_peak;
    int *server_idle_contexts; /* count of idle GPU contexts. Must stay valid until shut_down_gpu() */
    int max_idle_contexts;

    /* The callback for progress and cancellation. It runs on the thread `owner` only; false cancels. */
    bool (*report)(ExecutionContext *execution);
    pthread_t owner;
    Progress *progress; /* other processes may read it concurrently */
};

/* The allocations of one owner: a job or a graph. */
typedef struct {
    pthread_mutex_t lock;
    struct Allocation *first;
} AllocationList;

struct Job {
    ExecutionContext *execution;
    Device device;       /* runs the kernels and holds new arrays */
    size_t thread_count; /* that `device` runs concurrently */

    int status;           /* a Status; read it with get_job_status() */
    const char *reason;   /* a static string, for the GPU statuses */
    uint64_t missing_key; /* for STATUS_UNKNOWN_VERTEX */

    bool returns_to_gpu;     /* the graph is built on the CPU only because the build exceeds GPU memory */
    Status fallback_status;  /* the failure that fall_back_to_cpu() cleared */
    bool is_streamed;        /* the GPU reads part of the data from pinned host memory */
    uint64_t streamed_bytes; /* read that way */

    AllocationList allocations;
    uint64_t refused_bytes; /* the total of the GPU allocations that failed */
    size_t gpu_thread_count;
    struct ThreadPool *pool;
    struct Gpu *gpu; /* defined by the GPU implementation; NULL unless the GPU is open */
};

static inline const DeviceOperations *get_job_operations(const Job *job) {
    return get_device_operations(job->device);
}

/* Records `status` and `reason` unless `job` has already failed. Thread-safe. */
void fail_job(Job *job, Status status, const char *reason);

static inline Status get_job_status(const Job *job) {
    return (Status)__atomic_load_n(&job->status, __ATOMIC_RELAXED);
}

static inline bool is_job_ok(const Job *job) {
    return get_job_status(job) == STATUS_SUCCESS;
}

/* On the owner thread, runs the callback, which may cancel `job`. On any thread, returns is_job_ok(). */
bool poll_job(Job *job);

/* Publishes `phase`, `done` and `total`, and returns poll_job(). */
bool report_progress(Job *job, Phase phase, uint64_t done, uint64_t total);

/* Adds `increment` to the progress counter. Thread-safe. */
static inline void add_progress(Job *job, uint64_t increment) {
    __atomic_fetch_add(&job->execution->progress->done, increment, __ATOMIC_RELAXED);
}

/* A condition for sequential loops: polls at every 65536th `iteration`, from 0. Returns false on failure. */
static inline bool poll_periodically(Job *job, size_t iteration) {
    return iteration % 65536 != 0 || poll_job(job);
}

/* Returns the time on `clock` in `milliseconds` from now. */
struct timespec get_deadline(clockid_t clock, long milliseconds);

/* Blocks all signals in the calling thread, and returns its previous mask. */
sigset_t block_all_signals(void);

/* Starts a thread that calls `run(argument)` with all signals blocked. Returns false on failure. */
bool start_thread(pthread_t *thread, void *(*run)(void *), void *argument);

/* Joins `thread`, which works for `thread_job`, and polls `job` meanwhile. If `job` fails, cancels both. */
void join_thread_with_polling(Job *job, pthread_t thread, Job *thread_job);

#ifdef __cplusplus
}
#endif

#endif
