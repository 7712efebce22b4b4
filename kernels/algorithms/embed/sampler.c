/*
 * Builds a sampler: the device sorts the edges, and the host builds the alias tables. That costs little
 * compared with training, and leaves the sampler in host memory, where partitioned training needs it.
 */
#include <float.h>

#include "algorithms/embed/sampler_kernels.h"
#include "cpu/thread_pool.h"

constexpr size_t VERTICES_PER_TASK = 256;
/* In a shorter run, the setup would dominate the time. */
constexpr uint32_t MIN_RUN_SAMPLES = 64;

typedef struct {
    Job *job;
    const Sampler *sampler;
    double *weights;     /* by edge, later normalized within each row; nullptr without weights */
    double max_weight;   /* over all edges */
    double *out_weights; /* by vertex, in units of max_weight */
    AliasEntry *edge_tables;
    float *probabilities;
} TableBuildState;

/* Returns `array` if it is nullptr or the job is on the CPU, and otherwise moves it to the host. */
static void *ensure_on_host(Job *job, const void *array, size_t bytes) {
    return job->device == DEVICE_CPU || array == nullptr ? (void *)array : move_to_host(job, array, bytes);
}

/*
 * Sets the CSR arrays of `sampler` from the edges of nonzero weight in edge_list. Returns a host array of
 * their weights, or nullptr without weights.
 */
static double *build_sampler_adjacency(EdgeList *edge_list, bool directed, Sampler *sampler) {
    Job *job = edge_list->job;
    if (edge_list->values != nullptr)
        compact_edges(edge_list,
                      drop_zero_weight_edges(job, edge_list->edge_count,
                                             (WeightedEdges){edge_list->edges, edge_list->values}));
    Adjacency edges = build_outgoing_adjacency(edge_list, directed, true);
    sampler->vertex_count = edge_list->vertex_count;
    sampler->edge_count = edge_list->edge_count;
    sampler->offsets =
        ensure_on_host(job, edges.offsets, (edge_list->vertex_count + 1) * sizeof *edges.offsets);
    sampler->neighbors =
        ensure_on_host(job, edges.neighbors, edge_list->edge_count * sizeof *edges.neighbors);
    return ensure_on_host(job, edges.costs, edge_list->edge_count * sizeof *edges.costs);
}

static double find_max_weight(Job *job, const double *weights, NeighborRange range) {
    double max_weight = 0;
    for (uint64_t edge = range.begin; edge < range.end && poll_periodically(job, edge + 1); edge++)
        max_weight = max_double(max_weight, weights[edge]);
    return max_weight;
}

/*
 * Normalizes the weights of the edges of `vertex`, builds their alias table and sets out_weights[vertex].
 * The first of duplicate edges gets their total weight. Their order is arbitrary, so the sum is in fixed
 * point.
 */
static void build_edge_table(const TableBuildState *state, size_t vertex) {
    Job *job = state->job;
    const uint32_t *neighbors = state->sampler->neighbors;
    NeighborRange range = get_neighbor_range(state->sampler, (uint32_t)vertex);
    double *weights = state->weights, max_weight = find_max_weight(job, weights, range);
    int128_t total = 0, duplicate_sum = 0;
    /* NOLINTNEXTLINE(bugprone-inc-dec-in-conditions): && sequences the decrement before the poll */
    for (uint64_t edge = range.end; edge-- > range.begin && poll_periodically(job, edge + 1);) {
        duplicate_sum += round_to_fixed_point(weights[edge] / max_weight * 0x1p62);
        weights[edge] = 0;
        if (edge == range.begin || neighbors[edge - 1] != neighbors[edge]) {
            weights[edge] = int128_to_double(duplicate_sum);
            total += duplicate_sum;
            duplicate_sum = 0;
        }
    }
    double sum = int128_to_double(total);
    for (uint64_t edge = range.begin; edge < range.end && poll_periodically(job, edge + 1); edge++) {
        weights[edge] /= sum;
        if (state->probabilities != nullptr)
            state->probabilities[edge] = (float)weights[edge];
    }
    fill_alias_table(job, state->edge_tables + range.begin, weights + range.begin, range.end - range.begin);
    state->out_weights[vertex] = sum * 0x1p-62 * (max_weight / state->max_weight);
}

/* A Task on a TableBuildState: sets out_weights, and with weights the alias tables, of a vertex range. */
static void build_edge_tables(void *data, size_t begin, size_t end, int worker_index) {
    const TableBuildState *state = data;
    const uint64_t *offsets = state->sampler->offsets;
    for (size_t vertex = begin; vertex < end && is_job_ok(state->job); vertex++) {
        if (state->weights == nullptr)
            state->out_weights[vertex] = (double)(offsets[vertex + 1] - offsets[vertex]);
        else if (offsets[vertex] < offsets[vertex + 1])
            build_edge_table(state, vertex);
    }
}

/*
 * Returns a new host array of weighted degrees. A vertex with an edge gets at least DBL_MIN, even if the
 * ratio of its weight to max_weight underflows.
 */
static double *compute_weighted_degrees(const TableBuildState *state, bool directed) {
    Job *job = state->job;
    const Sampler *sampler = state->sampler;
    double *degrees = allocate_on_host(job, sampler->vertex_count * sizeof *degrees);
    for (size_t vertex = 0; vertex < sampler->vertex_count && poll_periodically(job, vertex); vertex++) {
        NeighborRange range = get_neighbor_range(sampler, (uint32_t)vertex);
        if (range.begin < range.end)
            degrees[vertex] += max_double(state->out_weights[vertex], DBL_MIN);
        for (uint64_t edge = range.begin; directed && edge < range.end && poll_periodically(job, edge);
             edge++)
            degrees[sampler->neighbors[edge]] +=
                state->weights != nullptr
                    ? max_double(state->out_weights[vertex] * state->weights[edge], DBL_MIN)
                    : 1;
    }
    return degrees;
}

/*
 * Returns a new alias table for the first vertex of a walk. LINE draws edges by weight, so it draws that
 * vertex by outgoing weight. The other methods draw uniformly from the vertices with outgoing edges, and
 * overwrite out_weights.
 */
static AliasEntry *build_start_table(const TableBuildState *state, EmbedMethod method) {
    Job *job = state->job;
    const Sampler *sampler = state->sampler;
    AliasEntry *start_table = allocate_on_host(job, sampler->vertex_count * sizeof *start_table);
    if (start_table == nullptr)
        return nullptr;
    for (size_t vertex = 0;
         method != METHOD_LINE && vertex < sampler->vertex_count && poll_periodically(job, vertex); vertex++)
        state->out_weights[vertex] = sampler->offsets[vertex] < sampler->offsets[vertex + 1];
    fill_alias_table(job, start_table, state->out_weights, sampler->vertex_count);
    return start_table;
}

/*
 * Returns a sampler with the walk parameters of `options`, and no arrays. run_samples is a multiple of the
 * number of samples in a complete walk.
 */
static Sampler configure_sampler(const EmbedOptions *options) {
    bool is_line = options->method == METHOD_LINE;
    uint32_t length = is_line ? 1 : options->walk_length, walk_samples = 0;
    Sampler sampler = {.seed = options->random_seed,
                       .walk_length = length,
                       .window_size = (uint32_t)min_size(options->window_size, length),
                       .has_symmetric_window = !is_line || !options->directed,
                       .return_bias = 1 / options->p,
                       .outward_bias = 1 / options->q};
    for (uint32_t position = 0; position <= length; position++) {
        ContextWindow window = get_context_window(&sampler, position, length + 1);
        walk_samples += window.last - window.first;
    }
    while (sampler.run_samples < MIN_RUN_SAMPLES)
        sampler.run_samples += walk_samples;
    return sampler;
}

Sampler build_sampler(EdgeList *edge_list, const EmbedOptions *options, double **degrees) {
    Job *job = edge_list->job;
    Sampler sampler = configure_sampler(options);
    TableBuildState state = {.job = job,
                             .sampler = &sampler,
                             .weights = build_sampler_adjacency(edge_list, options->directed, &sampler)};

    Device device = switch_device(job, DEVICE_CPU);
    state.out_weights = allocate_on_host(job, sampler.vertex_count * sizeof *state.out_weights);
    if (state.weights != nullptr) {
        state.max_weight =
            find_max_weight(job, state.weights, (NeighborRange){0, is_job_ok(job) ? sampler.edge_count : 0});
        sampler.edge_tables = state.edge_tables =
            allocate_on_host(job, sampler.edge_count * sizeof *state.edge_tables);
        if (options->method == METHOD_NODE2VEC)
            sampler.probabilities = state.probabilities =
                allocate_on_host(job, sampler.edge_count * sizeof *state.probabilities);
    }
    run_parallel_loop(job, sampler.vertex_count, VERTICES_PER_TASK, build_edge_tables, &state);
    *degrees = compute_weighted_degrees(&state, options->directed);
    sampler.start_table = build_start_table(&state, options->method);
    free_array(job, state.out_weights);
    free_array(job, state.weights);
    switch_device(job, device);
    return sampler;
}

static const void *upload_optional_array(Job *job, const void *array, size_t bytes) {
    return array != nullptr ? upload_array(job, array, bytes) : nullptr;
}

size_t get_sampler_bytes(const Sampler *sampler) {
    size_t edge_bytes = sizeof *sampler->neighbors +
                        (sampler->edge_tables != nullptr ? sizeof *sampler->edge_tables : 0) +
                        (sampler->probabilities != nullptr ? sizeof *sampler->probabilities : 0);
    return sampler->edge_count * edge_bytes +
           (sampler->vertex_count + 1) * (sizeof *sampler->start_table + sizeof *sampler->offsets);
}

Sampler upload_sampler(Job *job, const Sampler *sampler) {
    Sampler copy = *sampler;
    copy.start_table = upload_array(job, copy.start_table, copy.vertex_count * sizeof *copy.start_table);
    copy.offsets = upload_array(job, copy.offsets, (copy.vertex_count + 1) * sizeof *copy.offsets);
    copy.neighbors = upload_array(job, copy.neighbors, copy.edge_count * sizeof *copy.neighbors);
    copy.edge_tables =
        upload_optional_array(job, copy.edge_tables, copy.edge_count * sizeof *copy.edge_tables);
    copy.probabilities =
        upload_optional_array(job, copy.probabilities, copy.edge_count * sizeof *copy.probabilities);
    return copy;
}

void draw_samples(Job *job, const Sampler *sampler, uint64_t first_run, size_t run_count, uint32_t *walks,
                  Edge *samples) {
    uint32_t block_size = job->device == DEVICE_GPU ? RUNS_PER_ITEM : 1;
    draw_runs(job, (run_count + RUNS_PER_ITEM - 1) / RUNS_PER_ITEM,
              (BlockGrid){(uint32_t)(job->thread_count / block_size), block_size},
              (SamplingArgs){*sampler, first_run, run_count, walks, samples});
}
