/* A job's pool of CPU threads, and parallel loops on it. */
#ifndef GRAPHRANK_CPU_THREAD_POOL_H
#define GRAPHRANK_CPU_THREAD_POOL_H

#include "runtime/arrays.h"

constexpr int MAX_THREADS = 256;

/* Cheap items per task. A task then takes much longer than a thread's wakeup, yet cancellation is prompt. */
constexpr size_t DEFAULT_GRAIN_SIZE = 16384;

/* Processes the items [begin, end). Concurrent tasks have different values of `worker_index`. */
typedef void (*Task)(void *data, size_t begin, size_t end, int worker_index);

/* Returns how many workers `count` items occupy in tasks of `grain_size`: 1 to job->thread_count. */
int choose_worker_count(const Job *job, size_t count, size_t grain_size);

/*
 * Calls `task` on the items [0, count), in ranges that begin at the multiples of `grain_size`, on at most
 * `worker_count` threads. Polls before each task, and starts none once `job` has failed.
 */
void run_on_workers(Job *job, size_t count, size_t grain_size, int worker_count, Task task, void *data);

static inline void run_parallel_loop(Job *job, size_t count, size_t grain_size, Task task, void *data) {
    run_on_workers(job, count, grain_size, choose_worker_count(job, count, grain_size), task, data);
}

/* Joins the threads of job->pool, if any. A later loop starts new ones. */
void stop_thread_pool(Job *job);

#endif
