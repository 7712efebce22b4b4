/*
 * Adds the dependencies of batches of sources to the core's scores, for unweighted graphs of small diameter.
 *
 * A multi-source breadth-first search (Then et al., "The More the Merrier: Efficient Multi-Source Graph
 * Traversal", 2014) stores the levels of every source as bit masks. One forward pass per level then counts
 * the shortest paths of all sources, and one backward pass per level accumulates their dependencies.
 */
#include "algorithms/betweenness/batch_kernels.h"

/* A deeper search spends most of its time on levels that are nearly empty. */
constexpr int MAX_DEPTH = 64;
/* A pass scans every vertex, so the average source must reach 1 / MAX_INVERSE_REACH of them. */
constexpr size_t MAX_INVERSE_REACH = 32;
/* Sources share work only where they reach a vertex at the same level. */
constexpr size_t MAX_LEVELS_PER_VERTEX = 12;
/* The number of (vertex, group) pairs in a pass that keeps one of the device's threads busy. */
#define PAIRS_PER_THREAD(job) ((job)->device == DEVICE_GPU ? 16 : 4096)
constexpr int MAX_GROUP_BITS = 6;

typedef struct {
    Job *job;
    const TwoCore *core;
    MultiSourceBfs bfs;
    size_t segment_count;
    PassAdjacency incoming;
    PassAdjacency outgoing;
    uint64_t *levels[MAX_DEPTH + 2];
    size_t mask_bytes; /* of a level, as allocated */
} BatchState;

/* Returns `edges` with a new device array of their hubs. */
static PassAdjacency build_pass_adjacency(Job *job, const TwoCore *core, Adjacency edges) {
    uint32_t *hubs = allocate_on_device(job, core->edge_count / MAX_WARP_DEGREE * sizeof *hubs);
    return (PassAdjacency){
        edges, select_hubs(job, core->vertex_count, (MultiSourceBfs){.edges = edges, .hubs = hubs}), hubs};
}

/* Returns levels[depth] with its first mask_count masks zeroed. Allocates it on first use. */
static uint64_t *clear_level(BatchState *state, int depth, size_t mask_count) {
    if (state->levels[depth] == nullptr)
        state->levels[depth] = allocate_on_device(state->job, state->mask_bytes);
    else
        clear_on_device(state->job, state->levels[depth], mask_count * sizeof(uint64_t));
    return state->levels[depth];
}

/*
 * Returns the greatest depth, up to MAX_DEPTH, at which no path count can exceed 2^1000 and so overflow a
 * double. The product of the levels' sizes bounds a path count.
 */
static int compute_max_depth(size_t vertex_count) {
    int depth = MAX_DEPTH;
    while (depth * log2((double)vertex_count / depth) > 1000)
        depth--;
    return depth;
}

/*
 * Fills state->levels for the sources in state->bfs, and adds to *reach. Returns the depth of the last
 * level, or -1 if it exceeds compute_max_depth().
 */
static int find_levels(BatchState *state, ReachStats *reach) {
    Job *job = state->job;
    MultiSourceBfs *bfs = &state->bfs;
    size_t mask_count = bfs->vertex_count << bfs->group_bits;
    clear_on_device(job, bfs->visited, mask_count * sizeof(uint64_t));
    bfs->next_frontier = clear_level(state, 0, mask_count);
    mark_batch_sources(job, bfs->source_count, *bfs);

    for (int depth = 0, max_depth = compute_max_depth(bfs->vertex_count); depth <= max_depth; depth++) {
        bfs->frontier = bfs->next_frontier;
        bfs->next_frontier = clear_level(state, depth + 1, mask_count);
        expand_level(job, state->segment_count << bfs->group_bits, *bfs);
        ReachStats level_reach = record_level(job, mask_count, *bfs);
        if (level_reach.pair_count == 0)
            return depth;
        merge_reach_stats(reach, &level_reach);
    }
    return -1;
}

/* Returns whether `reach` satisfies MAX_INVERSE_REACH and MAX_LEVELS_PER_VERTEX. */
static bool is_batching_efficient(const MultiSourceBfs *bfs, ReachStats reach) {
    return reach.pair_count * MAX_INVERSE_REACH >= bfs->source_count * bfs->vertex_count &&
           reach.pair_count * MAX_LEVELS_PER_VERTEX >= bfs->source_count * reach.mask_count;
}

/*
 * Runs the forward and backward passes over levels 1 to last_level. Adds the dependencies of each source,
 * times its element of source_weights, to the core's scores.
 */
static void add_dependencies(BatchState *state, int last_level, const double *source_weights) {
    Job *job = state->job;
    if (state->bfs.values == nullptr)
        state->bfs.values = allocate_on_device(job, state->mask_bytes * SOURCES_PER_GROUP);
    initialize_path_counts(job, state->bfs.source_count, state->bfs);

    LevelPass pass = {.adjacency = state->incoming,
                      .vertex_count = state->core->vertex_count,
                      .group_count = 1U << state->bfs.group_bits,
                      .values = state->bfs.values,
                      .sizes = state->core->sizes,
                      .source_weights = source_weights,
                      .scores = state->core->scores};
    for (int depth = 1; depth <= last_level && poll_job(job); depth++) {
        pass.level = state->levels[depth];
        pass.neighbor_level = state->levels[depth - 1];
        DISPATCH(job, cpu_run_level_pass, cuda_run_level_pass, &pass);
    }
    pass.adjacency = state->outgoing;
    pass.is_backward = true;
    for (int depth = last_level; depth >= 1 && poll_job(job); depth--) {
        pass.level = state->levels[depth];
        pass.neighbor_level = depth < last_level ? state->levels[depth + 1] : nullptr;
        DISPATCH(job, cpu_run_level_pass, cuda_run_level_pass, &pass);
    }
}

/* Returns log2 of the number of groups that source_count sources need, rounded up. */
static unsigned compute_group_bits(size_t source_count) {
    unsigned bits = 0;
    while ((size_t)SOURCES_PER_GROUP << bits < source_count)
        bits++;
    return bits;
}

/*
 * Returns log2 of the number of groups in a batch: enough to keep the device busy, within half of the
 * available memory. Returns -1 if not even one group fits.
 */
static int choose_group_bits(Job *job, const TwoCore *core, size_t source_count) {
    size_t group_bytes = core->vertex_count * (SOURCES_PER_GROUP + MAX_DEPTH + 3) * sizeof(double);
    size_t max_bytes = get_available_bytes(job) / 2;
    int bits = (int)min_size(compute_group_bits(source_count), MAX_GROUP_BITS);
    while (bits > 0 && core->vertex_count << bits > 2 * job->thread_count * PAIRS_PER_THREAD(job))
        bits--;
    while (bits >= 0 && group_bytes << bits > max_bytes)
        bits--;
    return bits;
}

/* Allocates the state for batches of up to 2^group_bits groups, and splits the core's rows. */
static BatchState create_batch_state(Job *job, const TwoCore *core, int group_bits) {
    BatchState state = {.job = job,
                        .core = core,
                        .bfs = {.edges = core->incoming, .vertex_count = core->vertex_count},
                        .segment_count = core->vertex_count + core->edge_count / MAX_SEGMENT_EDGES,
                        .incoming = build_pass_adjacency(job, core, core->incoming),
                        .outgoing = build_pass_adjacency(job, core, core->outgoing),
                        .mask_bytes = (core->vertex_count << group_bits) * sizeof(uint64_t)};
    state.bfs.segments = allocate_on_device(job, state.segment_count * sizeof(EdgeSegment));
    state.bfs.visited = allocate_on_device(job, state.mask_bytes);
    split_rows(job, core->vertex_count, state.bfs);
    return state;
}

static void free_batch_state(BatchState *state) {
    Job *job = state->job;
    for (int depth = 0; depth < MAX_DEPTH + 2; depth++)
        free_array(job, state->levels[depth]);
    free_array(job, state->bfs.values);
    free_array(job, state->bfs.visited);
    free_array(job, state->bfs.segments);
    free_array(job, state->outgoing.hubs);
    free_array(job, state->incoming.hubs);
}

size_t traverse_in_batches(Job *job, const TwoCore *core, Sources sources) {
    int group_bits = core->outgoing.costs == nullptr && sources.count > 0
                         ? choose_group_bits(job, core, sources.count)
                         : -1;
    if (group_bits < 0)
        return 0;
    BatchState state = create_batch_state(job, core, group_bits);
    MultiSourceBfs *bfs = &state.bfs;

    /* The first group samples all the sources, and runs alone to test whether batching is efficient. */
    size_t completed_count = 0;
    while (completed_count < sources.count &&
           report_progress(job, PHASE_COMPUTE, completed_count, sources.count)) {
        bfs->sources = sources.vertex_indexes + completed_count;
        bfs->source_count = min_size(sources.count - completed_count,
                                     (size_t)SOURCES_PER_GROUP << (completed_count > 0 ? group_bits : 0));
        bfs->group_bits = compute_group_bits(bfs->source_count);
        ReachStats reach = {};
        int last_level = find_levels(&state, &reach);
        if (last_level < 0 || (completed_count == 0 && !is_batching_efficient(bfs, reach)))
            break;
        add_dependencies(&state, last_level, sources.weights + completed_count);
        completed_count += bfs->source_count;
    }
    free_batch_state(&state);
    return completed_count;
}
