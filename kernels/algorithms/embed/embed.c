/* Embedding on one device: alternates between drawing a batch of samples and training on it. */
#include <string.h>

#include "algorithms/embed/embed.h"
#include "algorithms/embed/partitioned.h"

constexpr double NOISE_EXPONENT = 0.75;
constexpr double FOREST_EPOCHS = 4000;
constexpr double SMALL_GRAPH_EPOCHS = 500;
constexpr double SMALL_GRAPH_SAMPLES = 1e8;

/* Batch sizes for one negative per sample. A batch fits in the CPU's caches, or takes a GPU milliseconds. */
constexpr size_t BATCH_SAMPLES_PER_THREAD = (size_t)1 << 18;
constexpr size_t MAX_GPU_BATCH_SAMPLES = (size_t)1 << 24;
constexpr size_t MIN_GPU_BATCH_SAMPLES = (size_t)1 << 20;

/*
 * Returns the default number of epochs. A vertex needs a few thousand samples to converge from its random
 * initial vector, and that number grows with about the square root of its degree. A forest therefore gets
 * FOREST_EPOCHS, and a denser graph fewer.
 */
static uint64_t compute_default_epochs(size_t vertex_count, size_t edge_count) {
    double required_epochs = FOREST_EPOCHS * sqrt((double)vertex_count / (double)edge_count);
    return (uint64_t)ceil(max_double(
        required_epochs, min_double(SMALL_GRAPH_EPOCHS, SMALL_GRAPH_SAMPLES / (double)edge_count)));
}

/* Replaces `degrees` by the weights for drawing negatives. Returns the number of vertices with an edge. */
static size_t convert_to_noise_weights(Job *job, double *degrees, size_t vertex_count) {
    size_t non_isolated_count = 0;
    for (size_t vertex = 0; vertex < vertex_count && poll_periodically(job, vertex); vertex++) {
        degrees[vertex] = pow(degrees[vertex], NOISE_EXPONENT);
        non_isolated_count += degrees[vertex] > 0;
    }
    return non_isolated_count;
}

/* Returns the GPU memory that train_vectors() allocates for batches of run_count runs. */
static size_t compute_gpu_bytes(const Sampler *sampler, const Trainer *trainer, size_t run_count) {
    size_t vertex_count = sampler->vertex_count, sample_count = run_count * sampler->run_samples;
    return get_sampler_bytes(sampler) +
           2 * get_allocated_bytes(vertex_count * trainer->stride * sizeof(float)) +
           get_allocated_bytes(vertex_count * sizeof(AliasEntry)) +
           get_allocated_bytes(sample_count * sizeof(Edge)) +
           get_allocated_bytes(sample_count * trainer->options->negatives * sizeof(uint32_t)) +
           get_allocated_bytes(get_walk_buffer_length(sampler, run_count) * sizeof(uint32_t));
}

/*
 * Returns the number of runs in a batch. Returns 0 if GPU memory cannot hold the sampler, the vectors and a
 * batch large enough to amortize its kernel launches.
 */
static size_t choose_batch_run_count(Job *job, const Sampler *sampler, const Trainer *trainer) {
    bool on_gpu = job->device == DEVICE_GPU;
    size_t sample_count = on_gpu ? MAX_GPU_BATCH_SAMPLES : job->thread_count * BATCH_SAMPLES_PER_THREAD;
    sample_count = min_size(2 * sample_count / (1 + trainer->options->negatives), trainer->total_samples);
    size_t run_count = sample_count / sampler->run_samples + 1;
    for (size_t available_bytes = get_available_bytes(job);
         on_gpu && compute_gpu_bytes(sampler, trainer, run_count) > available_bytes; run_count /= 2)
        if (run_count * sampler->run_samples < 2 * MIN_GPU_BATCH_SAMPLES)
            return 0;
    return run_count;
}

/* Returns a new alias table in device memory, built from the host array noise_weights. */
static const AliasEntry *build_noise_table(Job *job, const double *noise_weights, size_t vertex_count) {
    AliasEntry *table = allocate_on_host(job, vertex_count * sizeof *table);
    if (table != nullptr)
        fill_alias_table(job, table, noise_weights, vertex_count);
    const AliasEntry *device_table = upload_array(job, table, vertex_count * sizeof *table);
    free_array(job, table);
    return device_table;
}

/* Trains on the job's device, in partitions if necessary, and returns the vectors as a host array. */
static float *train_vectors(Job *job, Sampler sampler, const double *noise_weights, Trainer trainer) {
    size_t run_count = choose_batch_run_count(job, &sampler, &trainer),
           batch_samples = run_count * sampler.run_samples;
    if (run_count == 0)
        return train_in_partitions(job, &sampler, noise_weights, trainer);

    size_t vertex_count = trainer.row_count = sampler.vertex_count,
           bytes = vertex_count * trainer.stride * sizeof(float);
    if (job->device == DEVICE_GPU)
        sampler = upload_sampler(job, &sampler);
    trainer.noise_table = build_noise_table(job, noise_weights, vertex_count);
    trainer.vertices = allocate_on_device(job, bytes);
    trainer.contexts = allocate_on_device(job, bytes);
    trainer.negatives =
        allocate_on_device(job, batch_samples * trainer.options->negatives * sizeof(uint32_t));
    uint32_t *walks = allocate_on_device(job, get_walk_buffer_length(&sampler, run_count) * sizeof *walks);
    Edge *samples = allocate_on_device(job, batch_samples * sizeof *samples);
    initialize_vertex_vectors(job, &trainer, trainer.vertices, vertex_count);

    report_progress(job, PHASE_COMPUTE, 0, trainer.total_samples);
    for (uint64_t run = 0; trainer.trained_samples < trainer.total_samples && is_job_ok(job);
         run += run_count) {
        size_t count = min_size(batch_samples, trainer.total_samples - trainer.trained_samples);
        draw_samples(job, &sampler, run, (count - 1) / sampler.run_samples + 1, walks, samples);
        train_on_samples(job, &trainer, samples, count);
    }
    finalize_vertex_vectors(job, &trainer, trainer.vertices, trainer.contexts, vertex_count);
    report_progress(job, PHASE_OUTPUT, 0, vertex_count);
    free_array(job, trainer.contexts);
    return job->device == DEVICE_GPU ? download_array(job, trainer.vertices, bytes) : trainer.vertices;
}

Embeddings compute_embeddings(Job *job, Graph *graph, const EmbedOptions *options) {
    size_t vertex_count = graph->vertex_count, edge_count = graph->edge_count;
    Embeddings result = {.stride = (options->dimensions + CACHE_LINE_FLOATS - 1) / CACHE_LINE_FLOATS *
                                   CACHE_LINE_FLOATS};
    if (vertex_count == 0)
        return result;
    EdgeList edge_list = copy_edges(job, graph, true);
    double *noise_weights;
    Sampler sampler = build_sampler(&edge_list, options, &noise_weights);
    size_t non_isolated_count = convert_to_noise_weights(job, noise_weights, vertex_count);
    if (non_isolated_count > 0)
        result.epochs =
            options->epochs > 0 ? options->epochs : compute_default_epochs(non_isolated_count, edge_count);
    Trainer trainer = {
        .options = options, .total_samples = result.epochs * edge_count, .stride = result.stride};

    float *vectors;
    move_job_to_gpu(job);
    do
        vectors = train_vectors(job, sampler, noise_weights, trainer);
    while (fall_back_to_cpu(job));

    for (size_t vertex = 0; vertex < vertex_count && poll_periodically(job, vertex); vertex++)
        if (noise_weights[vertex] == 0)
            memset(vectors + vertex * result.stride, 0, result.stride * sizeof *vectors);
    result.vectors = vectors;
    return result;
}
