/* Training on the CPU's thread pool, with the widest SIMD instructions that the processor supports. */
#define VECTOR_FLOATS 4
#include "algorithms/embed/training_loops.h"
#include "cpu/thread_pool.h"

constexpr size_t SAMPLES_PER_TASK = 2048;
/* With fewer rows per thread, contention for cache lines cancels the gain. */
constexpr size_t MIN_ROWS_PER_THREAD = 512;

void train_with_baseline_isa(void *batch, size_t begin, size_t end, int worker_index) {
    train_samples(*(const TrainingBatch *)batch, begin, end);
}

static Task choose_training_task(void) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f"))
        return train_with_avx512;
    if (__builtin_cpu_supports("avx2"))
        return train_with_avx2;
#endif
    return train_with_baseline_isa;
}

void cpu_train_batch(Job *job, const TrainingBatch *batch) {
    int worker_count = (int)min_size(choose_worker_count(job, batch->count, SAMPLES_PER_TASK),
                                     choose_worker_count(job, batch->row_count, MIN_ROWS_PER_THREAD));
    run_on_workers(job, batch->count, SAMPLES_PER_TASK, worker_count, choose_training_task(), (void *)batch);
}
