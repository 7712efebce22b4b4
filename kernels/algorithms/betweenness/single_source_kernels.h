/*
 * Brandes' algorithm for one source per thread block, in time proportional to the subgraph that it reaches.
 *
 * The vertices are sorted into levels such that every edge of a shortest path leads to a later level, and
 * paths are counted meanwhile. Without costs, that is a breadth-first search. With costs,
 * single_source_distances.h runs first, and a vertex joins a level after all its predecessors have.
 */
#include "algorithms/betweenness/batch.h"
#include "algorithms/betweenness/single_source_distances.h"

/* If a path count exceeds this, all are recomputed with a separate exponent for each vertex. */
constexpr double MAX_UNSCALED_PATH_COUNT = 0x1p900;

/* Sets HAS_PATH_COUNT_OVERFLOW if the path count in vertex_state exceeds MAX_UNSCALED_PATH_COUNT. */
BLOCK_INLINE void check_path_count_overflow(BrandesState *state, uint32_t vertex, VertexState vertex_state,
                                            double sum) {
    if (vertex_state.path_count > MAX_UNSCALED_PATH_COUNT)
        block_exchange(&state->shared->counts[HAS_PATH_COUNT_OVERFLOW], 1);
}

/*
 * Breadth-first step: appends `neighbor` to ORDER if it is unreached, and adds the path count in
 * vertex_state to its own if it is in the next level.
 */
BLOCK_INLINE double discover_edge(BrandesState *state, VertexState vertex_state, uint32_t neighbor,
                                  uint64_t edge) {
    VertexState *neighbor_state = &state->vertex_states[neighbor];
    uint64_t previous = neighbor_state->encoded_distance;
    bool is_new = block_compare_exchange_if_zero(&neighbor_state->encoded_distance, previous,
                                                 vertex_state.encoded_distance - 1);
    block_append_if(is_new, get_vertex_array(state, ORDER), &state->shared->counts[ORDER_COUNT], neighbor);
    block_add_if(previous < vertex_state.encoded_distance, &neighbor_state->path_count,
                 vertex_state.path_count);
    return 0;
}

BLOCK_ADVANCE(discover_level, BrandesState, load_vertex_state, discover_edge, check_path_count_overflow)

/* If `edge` is on a shortest path, adds the path count in vertex_state to `neighbor` and releases it. */
BLOCK_INLINE double release_edge(BrandesState *state, VertexState vertex_state, uint32_t neighbor,
                                 uint64_t edge) {
    if (is_successor(state, vertex_state, neighbor, edge)) {
        block_add_if(true, &state->vertex_states[neighbor].path_count, vertex_state.path_count);
        release_successor(state, neighbor);
    }
    return 0;
}

BLOCK_ADVANCE(release_level, BrandesState, load_vertex_state, release_edge, check_path_count_overflow)

/* Fills ORDER and LEVEL_ENDS, and counts paths. Returns the number of levels; level 0 is the source. */
BLOCK_INLINE uint32_t find_levels(ThreadBlock *block, BrandesState *state) {
    const uint32_t *order = get_vertex_array(state, ORDER);
    uint32_t level_count = 0;
    for (uint32_t begin = 0, end = 1; begin < end; level_count++) {
        if (THREAD_RANK(block) == 0)
            get_vertex_array(state, LEVEL_ENDS)[level_count] = end;
        if (state->has_costs)
            release_level(block, state, state->core->outgoing, order + begin, end - begin);
        else
            discover_level(block, state, state->core->outgoing, order + begin, end - begin);
        begin = end;
        end = read_counter(state, ORDER_COUNT);
    }
    return level_count;
}

BLOCK_INLINE int get_path_exponent(const BrandesState *state, uint32_t vertex) {
    return (int)get_vertex_array(state, MARKS)[vertex];
}

/*
 * Recomputes the path count of `vertex` from its predecessors, as a mantissa in [0.5, 1) and an exponent in
 * MARKS.
 */
BLOCK_INLINE void recount_paths(BrandesState *state, uint32_t vertex) {
    const Adjacency *edges = &state->core->incoming;
    double paths = 0;
    int exponent = 0, extra_exponent = 0;
    for (uint64_t edge = edges->offsets[vertex]; edge < edges->offsets[vertex + 1]; edge++) {
        uint32_t predecessor = edges->neighbors[edge];
        uint64_t encoded_distance = state->vertex_states[predecessor].encoded_distance;
        if (encoded_distance == 0 ||
            !is_on_shortest_path(state, encoded_distance, vertex, edges->costs, edge))
            continue;
        int predecessor_exponent = get_path_exponent(state, predecessor),
            max_exponent = predecessor_exponent > exponent ? predecessor_exponent : exponent;
        paths = ldexp(paths, exponent - max_exponent) +
                ldexp(state->vertex_states[predecessor].path_count, predecessor_exponent - max_exponent);
        exponent = max_exponent;
    }
    state->vertex_states[vertex].path_count = frexp(paths, &extra_exponent);
    get_vertex_array(state, MARKS)[vertex] = exponent + extra_exponent;
}

/* Returns the state of `vertex`, with its exponent instead of its path count, which its edges do not need. */
BLOCK_INLINE VertexState load_path_exponent(BrandesState *state, uint32_t vertex) {
    VertexState vertex_state = {state->vertex_states[vertex].encoded_distance,
                                state->has_exponents ? (double)get_path_exponent(state, vertex) : 0};
    return vertex_state;
}

/*
 * Returns the coefficient of `neighbor` (see accumulate_dependency()), or 0 if it is not a successor. Scales
 * it to the exponent in vertex_state, which is from load_path_exponent().
 */
BLOCK_INLINE double get_successor_coefficient(BrandesState *state, VertexState vertex_state,
                                              uint32_t neighbor, uint64_t edge) {
    bool is_on_path = is_successor(state, vertex_state, neighbor, edge);
    if (state->has_costs && !is_on_path)
        return 0;
    double coefficient = select_or_zero(is_on_path, state->vertex_states[neighbor].path_count);
    return state->has_exponents
               ? ldexp(coefficient, (int)vertex_state.path_count - get_path_exponent(state, neighbor))
               : coefficient;
}

/* Adds the dependency of `vertex` to its score. `sum` is the sum of its successors' coefficients. */
BLOCK_INLINE void add_vertex_dependency(BrandesState *state, uint32_t vertex, VertexState vertex_state,
                                        double sum) {
    double dependency =
        accumulate_dependency(&state->vertex_states[vertex].path_count, sum, state->core->sizes[vertex]);
    block_add_if(dependency != 0, &state->scores[vertex], state->weight * dependency);
}

BLOCK_ADVANCE(accumulate_level, BrandesState, load_path_exponent, get_successor_coefficient,
              add_vertex_dependency)

/*
 * Accumulates dependencies from the last of level_count levels back to level 1. First recounts the paths if
 * state->has_exponents.
 */
BLOCK_INLINE void add_dependencies(ThreadBlock *block, BrandesState *state, uint32_t level_count) {
    const uint32_t *order = get_vertex_array(state, ORDER), *ends = get_vertex_array(state, LEVEL_ENDS);
    for (uint32_t level = 1; state->has_exponents && level < level_count; level++) {
        FOR_EACH_IN_BLOCK (block, i, ends[level - 1], ends[level])
            recount_paths(state, order[i]);
        synchronize_block();
    }
    for (uint32_t level = level_count - 1; level > 0; level--) {
        accumulate_level(block, state, state->core->outgoing, order + ends[level - 1],
                         ends[level] - ends[level - 1]);
        synchronize_block();
    }
}

/* Zeroes the state of the reached_count vertices in ORDER, for the block's next source. */
BLOCK_INLINE void reset_vertex_states(ThreadBlock *block, BrandesState *state, uint32_t reached_count) {
    bool clears_all = reached_count > state->core->vertex_count / 4; /* sequential writes are then faster */
    VertexState unreached = {0, 0};
    FOR_EACH_IN_BLOCK (block, i, 0, clears_all ? state->core->vertex_count : reached_count) {
        uint32_t vertex = clears_all ? i : get_vertex_array(state, ORDER)[i];
        state->vertex_states[vertex] = unreached;
        if (state->has_exponents)
            get_vertex_array(state, MARKS)[vertex] = 0;
        if (state->max_tie_ulps != 0)
            state->length_errors[vertex] = state->tie_ulps[vertex] = 0;
    }
}

/* Adds the dependencies of source i to the block's scores. has_costs is constant in each caller. */
BLOCK_INLINE void traverse_from_source(const TraversalArgs *args, size_t i, ThreadBlock *block,
                                       bool has_costs) {
    uint32_t source = args->sources.vertex_indexes[i];
    BrandesState state = {&args->core,
                          block->shared,
                          args->vertex_states + block->index * args->stride,
                          args->vertex_arrays +
                              block->index * args->stride *
                                  (has_costs ? ARRAY_COUNT_WITH_COSTS : ARRAY_COUNT_WITHOUT_COSTS),
                          args->stride,
                          args->core.scores + block->index * args->score_stride,
                          args->sources.weights[i],
                          has_costs};
    if (THREAD_RANK(block) == 0) {
        VertexState source_state = {UINT64_MAX, 1};
        state.vertex_states[source] = source_state;
        get_vertex_array(&state, ORDER)[0] = source;
        state.shared->counts[ORDER_COUNT] = 1;
        state.shared->counts[HAS_PATH_COUNT_OVERFLOW] = state.shared->counts[NEAR_TIE_COUNT] = 0;
    }
    synchronize_block();

    if (has_costs) {
        uint64_t *keys = args->keys + block->index * args->key_stride;
        state.cost_format = args->core.cost_format;
        state.totals = args->totals;
        state.far_queue = args->far_queue;
        state.far_queue.leaf_keys = state.tie_ulps = keys; /* find_distances() leaves the queue zeroed */
        state.length_errors = keys + args->stride;
        state.far_queue.inner_keys = keys + 2 * args->stride;
        find_distances(block, &state, source);
        find_predecessor_counts(block, &state);
    }
    uint32_t level_count = find_levels(block, &state);
    state.has_exponents = state.shared->counts[HAS_PATH_COUNT_OVERFLOW] != 0;
    add_dependencies(block, &state, level_count);
    reset_vertex_states(block, &state, state.shared->counts[ORDER_COUNT]);
}

BLOCK_INLINE void traverse_unweighted_source(const TraversalArgs *args, size_t i, ThreadBlock *block) {
    traverse_from_source(args, i, block, false);
}

BLOCK_KERNEL(traverse_without_costs, TraversalArgs, traverse_unweighted_source)

BLOCK_INLINE void traverse_weighted_source(const TraversalArgs *args, size_t i, ThreadBlock *block) {
    traverse_from_source(args, i, block, true);
}

BLOCK_KERNEL(traverse_with_costs, TraversalArgs, traverse_weighted_source)

/* `count` arrays of partial scores, `stride` elements apart, to be added to `scores`. */
typedef struct {
    double *scores;
    const double *arrays;
    size_t stride;
    size_t count;
} PartialScores;

HOST_DEVICE void sum_partial_scores(const PartialScores *args, size_t vertex) {
    for (size_t array_index = 0; array_index < args->count; array_index++)
        args->scores[vertex] += args->arrays[array_index * args->stride + vertex];
}

PARALLEL_FOR(add_partial_scores, PartialScores, sum_partial_scores)
