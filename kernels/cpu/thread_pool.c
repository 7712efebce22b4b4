/*
 * A pool that starts threads when a loop first needs them. The calling thread is worker 0, and never
 * waits for a thread that has not woken yet, so a loaded machine only makes a loop less parallel.
 */
#include "cpu/thread_pool.h"
#include "runtime/gpu_context.h"

typedef struct {
    Job *job;
    Task task;
    void *data;
    size_t count;
    size_t grain_size;
    size_t next_item;
} ParallelLoop;

typedef struct ThreadPool {
    pthread_mutex_t lock;
    pthread_cond_t work_available;
    pthread_cond_t workers_idle;
    ParallelLoop *loop;
    int unclaimed_worker_count; /* also the next worker index of `loop` to be claimed */
    int busy_count;
    bool is_stopping;
    int thread_count;
    pthread_t threads[MAX_THREADS];
} ThreadPool;

/* Runs tasks of `loop` until none is left or the job fails. */
static void run_tasks(ParallelLoop *loop, int worker_index) {
    while (poll_job(loop->job)) {
        size_t begin = __atomic_fetch_add(&loop->next_item, loop->grain_size, __ATOMIC_RELAXED);
        if (begin >= loop->count)
            break;
        size_t remaining_count = loop->count - begin;
        loop->task(loop->data, begin,
                   begin + (remaining_count < loop->grain_size ? remaining_count : loop->grain_size),
                   worker_index);
    }
}

/* The main function of a pool thread. `argument` is its ThreadPool. */
static void *run_worker(void *argument) {
    ThreadPool *pool = argument;
    pthread_mutex_lock(&pool->lock);
    while (!pool->is_stopping) {
        if (pool->unclaimed_worker_count == 0) {
            pthread_cond_wait(&pool->work_available, &pool->lock);
            continue;
        }
        ParallelLoop *loop = pool->loop;
        int worker_index = pool->unclaimed_worker_count--;
        pool->busy_count++;
        pthread_mutex_unlock(&pool->lock);
        bind_gpu_context(loop->job);
        run_tasks(loop, worker_index);
        pthread_mutex_lock(&pool->lock);
        if (--pool->busy_count == 0)
            pthread_cond_signal(&pool->workers_idle);
    }
    pthread_mutex_unlock(&pool->lock);
    return nullptr;
}

/* Returns job->pool with up to `thread_count` threads started, or NULL if it cannot be allocated. */
static ThreadPool *ensure_thread_pool(Job *job, int thread_count) {
    if (job->pool == nullptr) {
        job->pool = allocate_on_host(job, sizeof(ThreadPool));
        if (job->pool == nullptr)
            return nullptr;
        *job->pool = (ThreadPool){.lock = PTHREAD_MUTEX_INITIALIZER,
                                  .work_available = PTHREAD_COND_INITIALIZER,
                                  .workers_idle = PTHREAD_COND_INITIALIZER};
    }
    ThreadPool *pool = job->pool;
    while (pool->thread_count < thread_count &&
           start_thread(&pool->threads[pool->thread_count], run_worker, pool))
        pool->thread_count++;
    return pool;
}

int choose_worker_count(const Job *job, size_t count, size_t grain_size) {
    size_t full_task_count = count / grain_size;
    if (full_task_count >= job->thread_count)
        return (int)job->thread_count;
    return full_task_count > 0 ? (int)full_task_count : 1;
}

void run_on_workers(Job *job, size_t count, size_t grain_size, int worker_count, Task task, void *data) {
    ParallelLoop loop = {job, task, data, count, grain_size, 0};
    ThreadPool *pool = worker_count > 1 ? ensure_thread_pool(job, worker_count - 1) : nullptr;
    if (pool == nullptr) {
        run_tasks(&loop, 0);
        return;
    }
    pthread_mutex_lock(&pool->lock);
    pool->loop = &loop;
    pool->unclaimed_worker_count = worker_count - 1;
    pthread_mutex_unlock(&pool->lock);
    pthread_cond_broadcast(&pool->work_available);

    run_tasks(&loop, 0);

    pthread_mutex_lock(&pool->lock);
    pool->unclaimed_worker_count = 0;
    while (pool->busy_count > 0) {
        /* Another worker's task may be long, and only this thread can detect a cancellation. */
        struct timespec deadline = get_deadline(CLOCK_REALTIME, 10);
        if (pthread_cond_timedwait(&pool->workers_idle, &pool->lock, &deadline) == 0)
            continue;
        pthread_mutex_unlock(&pool->lock);
        poll_job(job);
        pthread_mutex_lock(&pool->lock);
    }
    pool->loop = nullptr;
    pthread_mutex_unlock(&pool->lock);
}

void stop_thread_pool(Job *job) {
    ThreadPool *pool = job->pool;
    if (pool == nullptr)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->is_stopping = true;
    pthread_mutex_unlock(&pool->lock);
    pthread_cond_broadcast(&pool->work_available);
    for (int i = 0; i < pool->thread_count; i++)
        pthread_join(pool->threads[i], nullptr);
    job->pool = nullptr;
}
