/*
 * Adds the dependencies of sources to the core's scores, with one source per thread block. This covers what
 * batch.c does not: edges with costs, graphs of large diameter, and sources that reach few vertices.
 */
#include <time.h>

#include "algorithms/betweenness/single_source_kernels.h"

/* Progress is reported between launches, but blocks are idle at the end of each. */
constexpr double TARGET_LAUNCH_SECONDS = 0.25;

static double get_monotonic_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

/*
 * Returns a grid with as many blocks as source_count, the device's threads and half of the available memory
 * allow, at block_bytes each. On the GPU the block size is about the size of a level of a planar graph, and
 * larger if the blocks are too few to fill the device.
 */
static BlockGrid choose_block_grid(Job *job, const TwoCore *core, size_t source_count, size_t block_bytes) {
    size_t max_block_count = min_size(source_count, get_available_bytes(job) / 2 / block_bytes),
           block_size = 1;
    max_block_count = max_block_count > 0 ? max_block_count : 1;
    if (job->device == DEVICE_GPU) {
        block_size = 32;
        while (block_size < 1024 && (4 * block_size * block_size < core->edge_count ||
                                     2 * block_size * max_block_count < job->thread_count))
            block_size *= 2;
    }
    /* The kernels' register usage limits occupancy to half of the GPU's threads. */
    size_t thread_count = job->device == DEVICE_GPU ? (job->thread_count + 1) / 2 : job->thread_count;
    return (BlockGrid){(uint32_t)min_size(max_block_count, (thread_count + block_size - 1) / block_size),
                       (uint32_t)block_size};
}

SearchWork traverse_single_sources(Job *job, const TwoCore *core, Sources sources, size_t completed_count) {
    if (completed_count == sources.count)
        return (SearchWork){};
    bool has_costs = core->outgoing.costs != nullptr;
    size_t stride = (core->vertex_count / 32 + 1) * 32;
    size_t array_bytes =
        stride * (has_costs ? ARRAY_COUNT_WITH_COSTS : ARRAY_COUNT_WITHOUT_COSTS) * sizeof(uint32_t);
    FarQueue far_queue = plan_far_queue(core->vertex_count);
    size_t key_stride = has_costs ? 2 * stride + get_far_level_offset(&far_queue, far_queue.level_count) : 0;
    /* GPU blocks add atomically to one array of scores. Each CPU thread has its own array. */
    size_t score_stride = job->device == DEVICE_GPU ? 0 : stride;
    BlockGrid grid = choose_block_grid(job, core, sources.count - completed_count,
                                       stride * sizeof(VertexState) + array_bytes +
                                           key_stride * sizeof(uint64_t) + score_stride * sizeof(double));
    PartialScores partial_scores = {core->scores, nullptr, score_stride, score_stride > 0 ? grid.count : 1};

    TraversalArgs args = {.core = *core,
                          .vertex_states = allocate_on_device(job, grid.count * stride * sizeof(VertexState)),
                          .vertex_arrays = allocate_on_device(job, grid.count * array_bytes),
                          .keys = allocate_on_device(job, grid.count * key_stride * sizeof(uint64_t)),
                          .far_queue = far_queue,
                          .totals = allocate_on_device(job, sizeof(TraversalTotals)),
                          .stride = stride,
                          .key_stride = key_stride,
                          .score_stride = score_stride};
    partial_scores.arrays = args.core.scores =
        allocate_on_device(job, partial_scores.count * stride * sizeof(double));

    TraversalTotals totals = {};
    for (size_t sources_per_launch = grid.count;
         completed_count < sources.count &&
         report_progress(job, PHASE_COMPUTE, completed_count, sources.count);) {
        double start_seconds = get_monotonic_seconds();
        args.sources = (Sources){min_size(sources_per_launch, sources.count - completed_count),
                                 sources.vertex_indexes + completed_count, sources.weights + completed_count};
        (has_costs ? traverse_with_costs : traverse_without_costs)(job, args.sources.count, grid, args);
        copy_memory(job, &totals, args.totals, sizeof totals);
        if (totals.has_length_overflow)
            fail_job(job, STATUS_PATH_LENGTH_OVERFLOW, nullptr);
        completed_count += args.sources.count;
        if (get_monotonic_seconds() - start_seconds < TARGET_LAUNCH_SECONDS ||
            sources_per_launch < 4 * (size_t)grid.count)
            sources_per_launch *= 4;
    }
    add_partial_scores(job, core->vertex_count, partial_scores);
    return totals.work;
}
