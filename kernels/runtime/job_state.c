/* A job's failure, cancellation and progress, and its background threads. */
#include "runtime/job_state.h"
#include "runtime/gpu_context.h"

void fail_job(Job *job, Status status, const char *reason) {
    int expected = STATUS_SUCCESS;
    if (__atomic_compare_exchange_n(&job->status, &expected, status, false, __ATOMIC_RELAXED,
                                    __ATOMIC_RELAXED))
        job->reason = reason;
}

bool poll_job(Job *job) {
    ExecutionContext *execution = job->execution;
    if (is_job_ok(job) && pthread_equal(pthread_self(), execution->owner) && !execution->report(execution))
        fail_job(job, STATUS_CANCELLED, nullptr);
    return is_job_ok(job);
}

bool report_progress(Job *job, Phase phase, uint64_t done, uint64_t total) {
    *job->execution->progress = (Progress){phase, done, total};
    return poll_job(job);
}

struct timespec get_deadline(clockid_t clock, long milliseconds) {
    constexpr long NANOSECONDS_PER_SECOND = 1000000000;
    struct timespec now;
    clock_gettime(clock, &now);
    long nanoseconds = now.tv_nsec + milliseconds * 1000000;
    return (struct timespec){now.tv_sec + nanoseconds / NANOSECONDS_PER_SECOND,
                             nanoseconds % NANOSECONDS_PER_SECOND};
}

sigset_t block_all_signals(void) {
    sigset_t all_signals, previous_mask;
    sigfillset(&all_signals);
    pthread_sigmask(SIG_SETMASK, &all_signals, &previous_mask);
    return previous_mask;
}

bool start_thread(pthread_t *thread, void *(*run)(void *), void *argument) {
    sigset_t previous_mask = block_all_signals();
    bool is_started = pthread_create(thread, nullptr, run, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &previous_mask, nullptr);
    return is_started;
}

void join_thread_with_polling(Job *job, pthread_t thread, Job *thread_job) {
    struct timespec deadline;
    do {
        if (!poll_job(job))
            fail_job(thread_job, STATUS_CANCELLED, nullptr);
        deadline = get_deadline(CLOCK_REALTIME, 10);
    } while (pthread_timedjoin_np(thread, nullptr, &deadline) != 0);
    bind_gpu_context(thread_job); /* the thread may have opened the GPU */
}
