/*
 * Partitioned training, as in GraphVite (Zhu, Xu, Qu and Tang, 2019). The vectors stay on the host, in
 * partitions. The CPU draws the samples of an episode into a pool, and sorts them into blocks by the
 * partitions of their two endpoints. The GPU trains one block at a time, with one vertex partition and one
 * context partition in its memory, and draws negatives from the latter. Meanwhile the CPU fills a second
 * pool.
 */
#include <string.h>

#include "algorithms/embed/partitioned.h"
#include "algorithms/embed/partitioned_kernels.h"
#include "cpu/thread_pool.h"

/* With more partitions, transferring the vectors would take longer than training them on the CPU. */
constexpr int MAX_PARTITION_BITS = 5;
/* Each block must be trained many times, or the last blocks override the updates of the first. */
constexpr size_t MIN_EPISODES = 32;
constexpr size_t BASE_POOL_BYTES = (size_t)128 << 20;
constexpr size_t MIN_BATCH_SAMPLES = (size_t)1 << 12;
constexpr size_t MAX_BATCH_SAMPLES = (size_t)1 << 22;
/* Pinning cannot be cancelled, so arrays are pinned in chunks of this size. */
constexpr size_t PIN_CHUNK_BYTES = (size_t)64 << 20;
constexpr size_t ROWS_PER_TASK = 1024;
constexpr size_t NO_PARTITION = SIZE_MAX;

typedef struct {
    Edge *keys;
    size_t count;
    size_t *block_offsets; /* by block, with a final element equal to count */
} SamplePool;

/* The state of the thread that fills a pool. It has its own CPU job, because the caller's drives the GPU. */
typedef struct {
    Job job;
    pthread_t thread;
    const Sampler *sampler;
    int partition_bits;
    uint64_t next_run;
    uint32_t *walks;
    Edge *unsorted;
    SamplePool *pool;
} SampleProducer;

/* The vertex or context vectors: all partitions on the host, and resident_partition on the GPU. */
typedef struct {
    float *host_vectors;
    float *device_vectors;
    size_t resident_partition;
} PartitionCache;

typedef struct {
    Job *job;
    Trainer trainer;
    int partition_bits;
    PartitionCache vertices;
    PartitionCache contexts;
    AliasEntry *noise_tables; /* on the host: an alias table for each partition */
    size_t batch_samples;
    Edge *batches[2];
} PartitionedTrainer;

static size_t get_partition_row_count(size_t vertex_count, int partition_bits) {
    return ((vertex_count - 1) >> partition_bits) + 1;
}

/* Returns the GPU memory for partitions of row_count rows and batches of batch_samples samples. */
static size_t compute_gpu_bytes(const Trainer *trainer, size_t row_count, size_t batch_samples) {
    return 2 * get_allocated_bytes(row_count * trainer->stride * sizeof(float)) +
           get_allocated_bytes(row_count * sizeof(AliasEntry)) +
           2 * get_allocated_bytes(batch_samples * sizeof(Edge)) +
           get_allocated_bytes(batch_samples * trainer->options->negatives * sizeof(uint32_t));
}

/*
 * Chooses the fewest partitions that fit in GPU memory, and then the largest batch. If nothing fits, the
 * allocations fail later and report the required size.
 */
static void plan_partitions(PartitionedTrainer *state, size_t vertex_count) {
    size_t available_bytes = get_available_bytes(state->job);
    Trainer *trainer = &state->trainer;
    for (trainer->row_count = vertex_count; state->partition_bits < MAX_PARTITION_BITS;
         trainer->row_count = get_partition_row_count(vertex_count, ++state->partition_bits)) {
        size_t min_batch_samples = min_size(MIN_BATCH_SAMPLES + trainer->row_count, MAX_BATCH_SAMPLES);
        if (compute_gpu_bytes(trainer, trainer->row_count, min_batch_samples) <= available_bytes)
            break;
    }
    state->batch_samples = MAX_BATCH_SAMPLES;
    while (state->batch_samples > MIN_BATCH_SAMPLES &&
           (compute_gpu_bytes(trainer, trainer->row_count, state->batch_samples) > available_bytes ||
            state->batch_samples > trainer->total_samples))
        state->batch_samples /= 2;
}

static void pin_in_chunks(Job *job, const void *array, size_t bytes) {
    for (size_t position = 0; position < bytes && is_job_ok(job); position += PIN_CHUNK_BYTES)
        pin_host_memory(job, (const char *)array + position, min_size(PIN_CHUNK_BYTES, bytes - position));
}

/*
 * Starts an asynchronous copy, split at the chunk boundaries of the pinned array. The host pointer,
 * `destination` or `source`, is `offset` bytes into an array that was passed to pin_in_chunks().
 */
static void copy_in_chunks(Job *job, void *destination, const void *source, size_t offset, size_t bytes) {
    for (size_t position = 0, chunk_bytes; position < bytes && poll_job(job); position += chunk_bytes) {
        if (position >= PIN_CHUNK_BYTES)
            synchronize_device(job);
        chunk_bytes = min_size(PIN_CHUNK_BYTES - (offset + position) % PIN_CHUNK_BYTES, bytes - position);
        copy_async(job, (char *)destination + position, (const char *)source + position, chunk_bytes);
    }
}

/*
 * Writes the resident partition of `cache` back to the host, and starts loading `partition` unless that is
 * NO_PARTITION.
 */
static void load_partition(const PartitionedTrainer *state, PartitionCache *cache, size_t partition) {
    Job *job = state->job;
    size_t float_count = state->trainer.row_count * state->trainer.stride,
           bytes = float_count * sizeof(float);
    if (partition == cache->resident_partition)
        return;
    if (cache->resident_partition != NO_PARTITION)
        copy_in_chunks(job, cache->host_vectors + cache->resident_partition * float_count,
                       cache->device_vectors, cache->resident_partition * bytes, bytes);
    synchronize_device(job);
    if (partition != NO_PARTITION)
        copy_in_chunks(job, cache->device_vectors, cache->host_vectors + partition * float_count,
                       partition * bytes, bytes);
    cache->resident_partition = partition;
}

/* Starts copying the pool's keys in [first, end), at most batch_samples of them, to `batch`. */
static void upload_batch(const PartitionedTrainer *state, const SamplePool *pool, size_t first, size_t end,
                         Edge *batch) {
    copy_in_chunks(state->job, batch, pool->keys + first, first * sizeof(Edge),
                   min_size(state->batch_samples, end - first) * sizeof(Edge));
}

/*
 * Trains on the block of `pool` for the two partitions. Each batch's upload overlaps training on the
 * previous one.
 */
static void train_block(PartitionedTrainer *state, const SamplePool *pool, size_t vertex_partition,
                        size_t context_partition) {
    Job *job = state->job;
    Trainer *trainer = &state->trainer;
    size_t block = context_partition << state->partition_bits | vertex_partition;
    size_t first = pool->block_offsets[block], end = pool->block_offsets[block + 1];
    if (first == end)
        return;
    if (context_partition != state->contexts.resident_partition)
        copy_memory(job, (AliasEntry *)trainer->noise_table,
                    state->noise_tables + context_partition * trainer->row_count,
                    trainer->row_count * sizeof(AliasEntry));
    load_partition(state, &state->contexts, context_partition);
    load_partition(state, &state->vertices, vertex_partition);
    upload_batch(state, pool, first, end, state->batches[0]);

    for (int buffer_index = 0; first < end && is_job_ok(job); buffer_index ^= 1) {
        size_t count = min_size(state->batch_samples, end - first);
        first += count;
        synchronize_device(job);
        upload_batch(state, pool, first, end, state->batches[buffer_index ^ 1]);
        decode_sample_keys(job, count, (SampleKeyArgs){state->batches[buffer_index], state->partition_bits});
        train_on_samples(job, trainer, state->batches[buffer_index], count);
    }
}

/* Trains on all blocks of `pool` in serpentine order, so consecutive blocks differ in only one partition. */
static void train_episode(PartitionedTrainer *state, const SamplePool *pool) {
    size_t partition_count = (size_t)1 << state->partition_bits;
    for (size_t context_partition = 0; context_partition < partition_count; context_partition++)
        for (size_t i = 0; i < partition_count && is_job_ok(state->job); i++)
            train_block(state, pool, context_partition % 2 == 0 ? i : partition_count - 1 - i,
                        context_partition);
}

/* Returns the index of the first key in the sorted `pool` whose block is at least `block`. */
static size_t find_block_offset(const SamplePool *pool, int partition_bits, size_t block) {
    size_t first = 0;
    for (size_t count = pool->count; count > 0; count /= 2)
        if (get_key_block(pool->keys[first + (count - 1) / 2], partition_bits) < block)
            first += (count + 1) / 2;
    return first;
}

/* The thread function of a SampleProducer: draws pool->count samples, and sorts their keys by block. */
static void *fill_pool(void *argument) {
    SampleProducer *producer = argument;
    Job *job = &producer->job;
    SamplePool *pool = producer->pool;
    int partition_bits = producer->partition_bits;
    size_t run_count = (pool->count + producer->sampler->run_samples - 1) / producer->sampler->run_samples;
    SortBuffers sort_buffers = {.keys = {partition_bits > 0 ? producer->unsorted : pool->keys, pool->keys},
                                .count = pool->count};
    draw_samples(job, producer->sampler, producer->next_run, run_count, producer->walks,
                 sort_buffers.keys[0]);
    producer->next_run += run_count;
    if (partition_bits > 0) {
        encode_sample_keys(job, pool->count, (SampleKeyArgs){sort_buffers.keys[0], partition_bits});
        CPU_OPERATIONS.sort(job, &sort_buffers, 32 - partition_bits, 32 + partition_bits);
    }
    if (sort_buffers.keys[0] != pool->keys)
        copy_memory(job, pool->keys, sort_buffers.keys[0], pool->count * sizeof(Edge));
    for (size_t block = 0; block <= (size_t)1 << 2 * partition_bits; block++)
        pool->block_offsets[block] = find_block_offset(pool, partition_bits, block);
    return nullptr;
}

/*
 * Starts a thread that fills `pool` with `count` samples. Returns false if count is 0 or the job has failed.
 */
static bool start_producer(Job *job, SampleProducer *producer, SamplePool *pool, size_t count) {
    pool->count = count;
    producer->pool = pool;
    if (count == 0 || !is_job_ok(job))
        return false;
    if (start_thread(&producer->thread, fill_pool, producer))
        return true;
    fail_job(job, STATUS_NO_THREAD, nullptr);
    return false;
}

/* Waits for the producer's thread, and propagates its failure to `job`. */
static void join_producer(Job *job, SampleProducer *producer) {
    join_thread_with_polling(job, producer->thread, &producer->job);
    if (!is_job_ok(&producer->job))
        fail_job(job, get_job_status(&producer->job), nullptr);
}

/*
 * Returns the number of runs in an episode. A pool as large as the vectors that an episode transfers
 * amortizes those transfers. The two pools and the unsorted samples may use half of the available host
 * memory.
 */
static size_t choose_episode_run_count(const PartitionedTrainer *state, SampleProducer *producer) {
    const Sampler *sampler = producer->sampler;
    size_t run_bytes =
        3 * sampler->run_samples * sizeof(Edge) + get_walk_buffer_length(sampler, 1) * sizeof(uint32_t);
    size_t vector_bytes =
        state->partition_bits > 0 ? 2 * sampler->vertex_count * state->trainer.stride * sizeof(float) : 0;
    size_t pool_bytes = vector_bytes > BASE_POOL_BYTES ? vector_bytes : BASE_POOL_BYTES;
    size_t sample_count = min_size(state->trainer.total_samples / MIN_EPISODES, pool_bytes / sizeof(Edge));
    return min_size(sample_count / sampler->run_samples,
                    get_available_bytes(&producer->job) / 2 / run_bytes) +
           1;
}

/* Trains on all samples. The GPU consumes one pool while the producer fills the other. */
static void train_episodes(PartitionedTrainer *state, const Sampler *sampler) {
    Job *job = state->job;
    SampleProducer producer = {.sampler = sampler, .partition_bits = state->partition_bits};
    start_job(&producer.job, job->execution, DEVICE_CPU);
    size_t run_count = choose_episode_run_count(state, &producer),
           capacity = run_count * sampler->run_samples;
    producer.walks =
        allocate_on_host(job, get_walk_buffer_length(sampler, run_count) * sizeof *producer.walks);
    producer.unsorted = allocate_on_host(job, state->partition_bits > 0 ? capacity * sizeof(Edge) : 0);
    SamplePool pools[2] = {};
    for (int i = 0; i < 2; i++) {
        pools[i].keys = allocate_on_host(job, capacity * sizeof(Edge));
        pools[i].block_offsets =
            allocate_on_host(job, (((size_t)1 << 2 * state->partition_bits) + 1) * sizeof(size_t));
        pin_in_chunks(job, pools[i].keys, capacity * sizeof(Edge));
    }

    report_progress(job, PHASE_COMPUTE, 0, state->trainer.total_samples);
    uint64_t remaining_samples = state->trainer.total_samples;
    for (int buffer_index = 0;
         is_job_ok(job) && state->trainer.trained_samples < state->trainer.total_samples; buffer_index ^= 1) {
        bool is_producing =
            start_producer(job, &producer, &pools[buffer_index], min_size(capacity, remaining_samples));
        remaining_samples -= pools[buffer_index].count;
        train_episode(state, &pools[buffer_index ^ 1]);
        if (is_producing)
            join_producer(job, &producer);
    }
    end_job(&producer.job);
    free_array(job, producer.unsorted);
    free_array(job, producer.walks);
}

typedef struct {
    const PartitionedTrainer *state;
    float *by_vertex;
    float *by_partition;
    bool is_to_partitions; /* copy by_vertex to by_partition, or else the reverse */
} PermutationArgs;

/* Returns the row of `vertex` in an array of all partitions. */
static size_t get_partitioned_index(const PartitionedTrainer *state, size_t vertex) {
    return get_partition((uint32_t)vertex, state->partition_bits) * state->trainer.row_count +
           get_partition_row((uint32_t)vertex, state->partition_bits);
}

/* A Task on PermutationArgs: copies the vectors of vertices [begin, end) between the two layouts. */
static void permute_rows(void *data, size_t begin, size_t end, int worker_index) {
    const PermutationArgs *args = data;
    size_t stride = args->state->trainer.stride;
    for (size_t vertex = begin; vertex < end; vertex++) {
        float *vertex_row = args->by_vertex + vertex * stride,
              *partitioned_row = args->by_partition + get_partitioned_index(args->state, vertex) * stride;
        memcpy(args->is_to_partitions ? partitioned_row : vertex_row,
               args->is_to_partitions ? vertex_row : partitioned_row, stride * sizeof(float));
    }
}

/*
 * Allocates, initializes and pins the host vectors, and builds noise_tables. The job must be on the CPU. The
 * context array is the scratch space for the vectors in vertex order, here and for the final result.
 */
static void initialize_partitions(PartitionedTrainer *state, size_t vertex_count,
                                  const double *noise_weights) {
    Job *job = state->job;
    size_t row_count = state->trainer.row_count, total_row_count = row_count << state->partition_bits;
    size_t bytes = total_row_count * state->trainer.stride * sizeof(float);
    state->vertices.host_vectors = allocate_on_host(job, bytes);
    state->contexts.host_vectors = allocate_on_host(job, bytes);
    initialize_vertex_vectors(job, &state->trainer, state->contexts.host_vectors, vertex_count);
    run_parallel_loop(
        job, vertex_count, ROWS_PER_TASK, permute_rows,
        &(PermutationArgs){state, state->contexts.host_vectors, state->vertices.host_vectors, true});
    clear_on_device(job, state->contexts.host_vectors, bytes);
    pin_in_chunks(job, state->vertices.host_vectors, bytes);
    pin_in_chunks(job, state->contexts.host_vectors, bytes);

    state->noise_tables = allocate_on_host(job, total_row_count * sizeof *state->noise_tables);
    double *weights = allocate_on_host(job, total_row_count * sizeof *weights);
    for (size_t vertex = 0; vertex < vertex_count && poll_periodically(job, vertex); vertex++)
        weights[get_partitioned_index(state, vertex)] = noise_weights[vertex];
    for (size_t first = 0; first < total_row_count && poll_job(job); first += row_count)
        fill_alias_table(job, state->noise_tables + first, weights + first, row_count);
    free_array(job, weights);
}

float *train_in_partitions(Job *job, const Sampler *sampler, const double *noise_weights, Trainer trainer) {
    PartitionedTrainer state = {.job = job, .trainer = trainer};
    plan_partitions(&state, sampler->vertex_count);
    size_t row_count = state.trainer.row_count;
    state.trainer.vertices = allocate_on_device(job, row_count * trainer.stride * sizeof(float));
    state.trainer.contexts = allocate_on_device(job, row_count * trainer.stride * sizeof(float));
    state.trainer.noise_table = allocate_on_device(job, row_count * sizeof(AliasEntry));
    state.trainer.negatives =
        allocate_on_device(job, state.batch_samples * trainer.options->negatives * sizeof(uint32_t));
    for (int i = 0; i < 2; i++)
        state.batches[i] = allocate_on_device(job, state.batch_samples * sizeof(Edge));
    state.vertices =
        (PartitionCache){.device_vectors = state.trainer.vertices, .resident_partition = NO_PARTITION};
    state.contexts =
        (PartitionCache){.device_vectors = state.trainer.contexts, .resident_partition = NO_PARTITION};
    if (!is_job_ok(job))
        return nullptr;

    switch_device(job, DEVICE_CPU);
    initialize_partitions(&state, sampler->vertex_count, noise_weights);
    switch_device(job, DEVICE_GPU);
    train_episodes(&state, sampler);
    load_partition(&state, &state.vertices, NO_PARTITION);
    load_partition(&state, &state.contexts, NO_PARTITION);

    switch_device(job, DEVICE_CPU);
    finalize_vertex_vectors(job, &trainer, state.vertices.host_vectors, state.contexts.host_vectors,
                            row_count << state.partition_bits);
    run_parallel_loop(
        job, sampler->vertex_count, ROWS_PER_TASK, permute_rows,
        &(PermutationArgs){&state, state.contexts.host_vectors, state.vertices.host_vectors, false});
    switch_device(job, DEVICE_GPU);
    return state.contexts.host_vectors;
}
