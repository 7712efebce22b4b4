/* Kernels that draw random walks and their samples; see sampler.h. */
#include "algorithms/embed/sampler.h"
#include "primitives/thread_block.h"
#include "runtime/random.h"

/* The number of runs that a thread block draws at a time. */
constexpr size_t RUNS_PER_ITEM = 64;
/* The cost of one proposal, in the units of should_block_continue(). */
constexpr uint64_t PROPOSAL_WORK = 16;

typedef struct {
    Edge *edges;
    const uint64_t *weights;
} WeightedEdges;

HOST_DEVICE void drop_edge_if_zero_weight(const WeightedEdges *args, size_t i, size_t *dropped_count) {
    if (bits_to_double(args->weights[i]) == 0) {
        args->edges[i] = DROPPED_EDGE;
        ++*dropped_count;
    }
}

PARALLEL_REDUCE(drop_zero_weight_edges, WeightedEdges, size_t, drop_edge_if_zero_weight, add_counts)

/* The indexes of a vertex's outgoing edges. */
typedef struct {
    uint64_t begin;
    uint64_t end;
} NeighborRange;

HOST_DEVICE NeighborRange get_neighbor_range(const Sampler *sampler, uint32_t vertex) {
    NeighborRange range = {sampler->offsets[vertex], sampler->offsets[vertex + 1]};
    return range;
}

/*
 * Returns the first edge in `range` whose neighbor is at least `vertex`, or else the last edge. `range` must
 * not be empty.
 */
HOST_DEVICE uint64_t find_neighbor_edge(const Sampler *sampler, NeighborRange range, uint32_t vertex) {
    uint64_t first = range.begin;
    for (uint64_t count = range.end - range.begin; count > 1; count -= count / 2)
        first += (count / 2) & -(uint64_t)(sampler->neighbors[first + count / 2 - 1] < vertex);
    return first;
}

/* Returns the probability that choose_neighbor() returns `vertex` for `range`. */
HOST_DEVICE double get_neighbor_probability(const Sampler *sampler, NeighborRange range, uint32_t vertex) {
    uint64_t first = find_neighbor_edge(sampler, range, vertex);
    if (sampler->neighbors[first] != vertex)
        return 0;
    if (sampler->probabilities != nullptr)
        return sampler->probabilities[first];
    uint64_t end = sampler->neighbors[range.end - 1] == vertex
                       ? range.end
                       : find_neighbor_edge(sampler, range, vertex + 1);
    return (double)(end - first) / (double)(range.end - range.begin);
}

/* Returns a neighbor from the nonempty `range`, drawn in proportion to the edge weights. */
HOST_DEVICE uint32_t choose_neighbor(const Sampler *sampler, NeighborRange range, RandomStream *random) {
    uint64_t bits = draw_random_bits(random), degree = range.end - range.begin;
    size_t chosen = sampler->edge_tables != nullptr
                        ? draw_from_alias_table(sampler->edge_tables + range.begin, degree, bits)
                        : hash_to_range(bits, degree);
    return sampler->neighbors[range.begin + chosen];
}

/* The previous vertex of a walk, and the edges of the previous and current vertices. */
typedef struct {
    uint32_t previous;
    NeighborRange previous_edges;
    NeighborRange current_edges;
} WalkState;

/* Returns the factor by which node2vec multiplies the weight of the edge to `vertex`. */
HOST_DEVICE double get_node2vec_bias(const Sampler *sampler, const WalkState *state, uint32_t vertex) {
    if (vertex == state->previous)
        return sampler->return_bias;
    return sampler->neighbors[find_neighbor_edge(sampler, state->previous_edges, vertex)] == vertex
               ? 1
               : sampler->outward_bias;
}

/* Returns a neighbor drawn from the biased weights, by weighted reservoir sampling over the current edges. */
BLOCK_INLINE uint32_t choose_by_scan(const Sampler *sampler, const WalkState *state, RandomStream *random,
                                     ThreadBlock *block) {
    uint32_t chosen = sampler->neighbors[state->current_edges.begin];
    double total = 0;
    for (uint64_t edge = state->current_edges.begin; edge < state->current_edges.end; edge++) {
        if (!should_block_continue(block, PROPOSAL_WORK))
            break;
        uint32_t vertex = sampler->neighbors[edge];
        double weight = get_node2vec_bias(sampler, state, vertex) *
                        (sampler->probabilities != nullptr ? sampler->probabilities[edge] : 1);
        total += weight;
        if (draw_random_fraction(random) * total < weight)
            chosen = vertex;
    }
    return chosen;
}

/*
 * Returns a neighbor drawn from the biased weights by rejection sampling, which needs no table for each pair
 * of edges. The part of return_bias above the other biases has a separate area, so a small p causes no
 * rejections. After as many rejections as there are edges, choose_by_scan() is cheaper, and has the same
 * distribution.
 */
BLOCK_INLINE uint32_t choose_with_bias(const Sampler *sampler, const WalkState *state, RandomStream *random,
                                       ThreadBlock *block) {
    double max_bias = max_double(sampler->outward_bias, 1), min_bias = min_double(sampler->outward_bias, 1),
           excess_return_area = 0;
    if (sampler->return_bias > max_bias)
        excess_return_area = (sampler->return_bias - max_bias) *
                             get_neighbor_probability(sampler, state->current_edges, state->previous);

    for (uint64_t remaining_attempts = state->current_edges.end - state->current_edges.begin;
         remaining_attempts > 0; remaining_attempts--) {
        double height = draw_random_fraction(random) * (max_bias + excess_return_area);
        if (height >= max_bias && excess_return_area > 0)
            return state->previous;
        uint32_t vertex = choose_neighbor(sampler, state->current_edges, random);
        bool is_below_min_bias = height < min_bias && vertex != state->previous;
        if (is_below_min_bias || height < get_node2vec_bias(sampler, state, vertex) ||
            !should_block_continue(block, PROPOSAL_WORK))
            return vertex;
    }
    return choose_by_scan(sampler, state, random, block);
}

/* Writes up to walk_length + 1 vertices to `walk`, and returns their count. A dangling vertex ends a walk. */
BLOCK_INLINE uint32_t draw_walk(const Sampler *sampler, uint32_t *walk, RandomStream *random,
                                ThreadBlock *block) {
    bool is_biased = sampler->return_bias != 1 || sampler->outward_bias != 1;
    uint32_t vertex =
                 draw_from_alias_table(sampler->start_table, sampler->vertex_count, draw_random_bits(random)),
             count = 0;
    WalkState state = {0, {0, 0}, {0, 0}};
    for (walk[count++] = vertex; count <= sampler->walk_length; walk[count++] = vertex) {
        state.previous_edges = state.current_edges;
        state.current_edges = get_neighbor_range(sampler, vertex);
        uint64_t degree = state.current_edges.end - state.current_edges.begin;
        if (degree == 0)
            break;
        uint32_t next = is_biased && count > 1 && degree > 1
                            ? choose_with_bias(sampler, &state, random, block)
                            : choose_neighbor(sampler, state.current_edges, random);
        state.previous = vertex;
        vertex = next;
    }
    return count;
}

/* Positions in a walk. A vertex's contexts are the other vertices from `first` to `last`, inclusive. */
typedef struct {
    uint32_t first;
    uint32_t last;
} ContextWindow;

/*
 * Returns the window of `position` in a walk of `count` vertices. Its radius cycles from window_size down to
 * 1. Nearer vertices are thus contexts more often, in the proportions of word2vec's random window, and all
 * complete walks have the same number of samples.
 */
HOST_DEVICE ContextWindow get_context_window(const Sampler *sampler, uint32_t position, uint32_t count) {
    /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): window_size is at least 1 */
    uint32_t radius = sampler->window_size - position % sampler->window_size;
    ContextWindow window = {sampler->has_symmetric_window ? position - (uint32_t)min_size(position, radius)
                                                          : position,
                            (uint32_t)min_size(position + radius, count - 1)};
    return window;
}

/*
 * Writes the samples of the `count` vertices in `walk` to [next, end), and returns the end of the output.
 * The samples of a vertex are consecutive, so that training loads its vector once.
 */
HOST_DEVICE Edge *write_walk_samples(const Sampler *sampler, const uint32_t *walk, uint32_t count, Edge *next,
                                     const Edge *end) {
    for (uint32_t i = 0; i < count; i++) {
        ContextWindow window = get_context_window(sampler, i, count);
        for (uint32_t k = window.first; k < window.last && next < end; k++)
            *next++ = make_edge(walk[i], walk[k + (k >= i)]);
    }
    return next;
}

typedef struct {
    Sampler sampler;
    uint64_t first_run;
    size_t run_count;
    uint32_t *walks;
    Edge *samples;
} SamplingArgs;

/* Draws up to RUNS_PER_ITEM runs, one per thread, starting at run item_index * RUNS_PER_ITEM of the batch. */
BLOCK_INLINE void draw_run_range(const SamplingArgs *args, size_t item_index, ThreadBlock *block) {
    const Sampler *sampler = &args->sampler;
    size_t first = item_index * RUNS_PER_ITEM;
    FOR_EACH_IN_BLOCK (block, i, 0, min_size(RUNS_PER_ITEM, args->run_count - first)) {
        RandomStream random = {sampler->seed, args->first_run + first + i, 0, 0};
        uint32_t *walk = args->walks + (first + i) * (sampler->walk_length + 1);
        Edge *next = args->samples + (first + i) * sampler->run_samples, *end = next + sampler->run_samples;
        while (next < end && should_block_continue(block, PROPOSAL_WORK * sampler->walk_length))
            next = write_walk_samples(sampler, walk, draw_walk(sampler, walk, &random, block), next, end);
    }
}

BLOCK_KERNEL(draw_runs, SamplingArgs, draw_run_range)
