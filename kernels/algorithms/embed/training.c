/* The device-independent part of training; see training.h. */
#include "algorithms/embed/training_kernels.h"

constexpr float WEIGHT_DECAY = 0.005F;
/* LINE repeats the same few pairs, and overfits without stronger regularization. */
constexpr float LINE_WEIGHT_DECAY = 0.015F;

void initialize_vertex_vectors(Job *job, const Trainer *trainer, float *vertices, size_t row_count) {
    const EmbedOptions *options = trainer->options;
    randomize_vectors(job, row_count * trainer->stride / 4,
                      (VectorInitArgs){options->random_seed, vertices, trainer->stride, options->dimensions});
}

/*
 * LINE's vertex vectors are similar only if the vertices share neighbors, and that of a dangling vertex is
 * never trained. Adding its context vector makes a vertex similar to its neighbors too.
 */
void finalize_vertex_vectors(Job *job, const Trainer *trainer, float *vertices, const float *contexts,
                             size_t row_count) {
    if (trainer->options->method == METHOD_LINE)
        add_contexts(job, row_count * trainer->stride, (VectorSumArgs){vertices, contexts});
}

void train_on_samples(Job *job, Trainer *trainer, const Edge *samples, size_t count) {
    const EmbedOptions *options = trainer->options;
    size_t negative_count = count * options->negatives;
    draw_negatives(job, negative_count / 2 + 1,
                   (NegativeSamplingArgs){options->random_seed, trainer->noise_table, trainer->row_count,
                                          trainer->trained_samples * options->negatives, negative_count,
                                          trainer->negatives});

    double rate_decrement = options->learning_rate / (double)trainer->total_samples;
    TrainingBatch batch = {.vertices = trainer->vertices,
                           .contexts = trainer->contexts,
                           .row_count = trainer->row_count,
                           .stride = trainer->stride,
                           .samples = samples,
                           .count = count,
                           .negatives = trainer->negatives,
                           .negatives_per_sample = options->negatives,
                           .decay = options->method == METHOD_LINE ? LINE_WEIGHT_DECAY : WEIGHT_DECAY,
                           .first_rate =
                               rate_decrement * (double)(trainer->total_samples - trainer->trained_samples),
                           .rate_decrement = rate_decrement};
    if (is_job_ok(job))
        DISPATCH(job, cpu_train_batch, cuda_train_batch, &batch);
    trainer->trained_samples += count;
    report_progress(job, PHASE_COMPUTE, trainer->trained_samples, trainer->total_samples);
}
