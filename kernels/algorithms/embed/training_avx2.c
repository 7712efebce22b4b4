/* The training loops for x86-64 processors with AVX2. */
#include "algorithms/embed/training.h"

#ifdef __x86_64__
#define VECTOR_FLOATS 8
#include "algorithms/embed/training_loops.h"

__attribute__((target("avx2,prfchw"))) void train_with_avx2(void *batch, size_t begin, size_t end,
                                                            int worker_index) {
    train_samples(*(const TrainingBatch *)batch, begin, end);
}
#endif
