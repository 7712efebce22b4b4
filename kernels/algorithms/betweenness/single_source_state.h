/* The state of a single-source traversal, and the operations that its phases share. */
#ifndef GRAPHRANK_BETWEENNESS_SINGLE_SOURCE_STATE_H
#define GRAPHRANK_BETWEENNESS_SINGLE_SOURCE_STATE_H

#include "algorithms/betweenness/core.h"
#include "primitives/far_queue.h"
#include "primitives/thread_block.h"

/* Each block's arrays, of one uint32_t per vertex. The last three exist only with costs. */
typedef enum : int {
    ORDER,      /* the reached vertices, finally in level order */
    LEVEL_ENDS, /* by level: its end in ORDER */
    MARKS,      /* by vertex, in successive phases: queued flag, predecessor count, exponent */
    ARRAY_COUNT_WITHOUT_COSTS,
    ACTIVE = ARRAY_COUNT_WITHOUT_COSTS, /* the vertices to relax, and later those with near ties */
    NEAR_QUEUE,
    NEXT_NEAR_QUEUE,
    ARRAY_COUNT_WITH_COSTS
} VertexArrayId;

/* Indexes of the counters in BlockSharedState. */
typedef enum : int {
    ORDER_COUNT,
    HAS_PATH_COUNT_OVERFLOW,
    ACTIVE_COUNT,
    QUEUE_COUNT,
    RELAXATION_COUNT,
    IS_STOPPED,
    NEAR_TIE_COUNT,
    NEW_EDGE_COUNT
} BlockCounter;

/* Totals over all sources. */
typedef struct {
    SearchWork work;
    uint64_t has_length_overflow;
} TraversalTotals;

/* The arguments of a launch. Each block uses its own slice of vertex_states, vertex_arrays and keys. */
typedef struct {
    TwoCore core;
    Sources sources;
    VertexState *vertex_states; /* all zero between sources, as is MARKS */
    uint32_t *vertex_arrays;
    uint64_t *keys;     /* with costs: the far queue and length_errors; all zero between sources */
    FarQueue far_queue; /* without its arrays */
    TraversalTotals *totals;
    size_t stride; /* of each array */
    size_t key_stride;
    size_t score_stride; /* 0 if the blocks share one array of scores */
} TraversalArgs;

/* One thread's view of its block's traversal. */
typedef struct {
    const TwoCore *core;
    BlockSharedState *shared;
    VertexState *vertex_states;
    uint32_t *vertex_arrays;
    size_t stride;
    double *scores;
    double weight;
    bool has_costs;
    bool has_exponents;        /* whether MARKS has exponents of the path counts */
    uint32_t *queue;           /* receives the vertices whose distance has decreased */
    uint64_t max_queued_key;   /* the largest encoded distance that this thread has queued */
    uint32_t relaxation_count; /* of this thread, in the current iteration */
    CostFormat cost_format;
    FarQueue far_queue;
    TraversalTotals *totals;

    /* With floating-point costs; see find_predecessor_counts(). */
    uint64_t *length_errors; /* by vertex: the bits of a bound on its distance's rounding error */
    uint64_t *tie_ulps;      /* by vertex: the largest excess over its distance that is a tie */
    uint64_t near_tie_limit; /* a bound on tie_ulps */
    uint64_t max_tie_ulps;   /* near_tie_limit, or 0 while lengths compare exactly */
} BrandesState;

BLOCK_INLINE uint32_t *get_vertex_array(const BrandesState *state, VertexArrayId array_id) {
    return state->vertex_arrays + array_id * state->stride;
}

/* Appends `vertex` to `array`, whose length is in `counter`. */
BLOCK_INLINE void append_vertex(const BrandesState *state, uint32_t *array, BlockCounter counter,
                                uint32_t vertex) {
    block_append_if(true, array, &state->shared->counts[counter], vertex);
}

/* Returns `counter` between two barriers, so all threads of the block get the same value. */
BLOCK_INLINE uint32_t read_counter(const BrandesState *state, BlockCounter counter) {
    synchronize_block();
    uint32_t value = state->shared->counts[counter];
    synchronize_block();
    return value;
}

/* Returns whether `edge`, from a vertex at the encoded from_distance, ends a shortest path to `target`. */
BLOCK_INLINE bool is_on_shortest_path(const BrandesState *state, uint64_t from_distance, uint32_t target,
                                      const double *costs, uint64_t edge) {
    uint64_t to_distance = state->vertex_states[target].encoded_distance;
    if (!state->has_costs)
        return to_distance == from_distance - 1;
    uint64_t excess_ulps = to_distance - extend_length(state->cost_format, from_distance, costs[edge]);
    if (excess_ulps > state->max_tie_ulps)
        return false;
    return to_distance < from_distance && (excess_ulps == 0 || excess_ulps <= state->tie_ulps[target]);
}

BLOCK_INLINE VertexState load_vertex_state(BrandesState *state, uint32_t vertex) {
    return state->vertex_states[vertex];
}

BLOCK_INLINE void ignore_edge_sum(BrandesState *state, uint32_t vertex, VertexState vertex_state,
                                  double sum) {}

/* Returns whether the outgoing `edge` of the vertex with vertex_state ends a shortest path to `neighbor`. */
BLOCK_INLINE bool is_successor(const BrandesState *state, VertexState vertex_state, uint32_t neighbor,
                               uint64_t edge) {
    return is_on_shortest_path(state, vertex_state.encoded_distance, neighbor, state->core->outgoing.costs,
                               edge);
}

/* Decrements the predecessor count of `vertex` in MARKS, and appends it to ORDER at zero. */
BLOCK_INLINE void release_successor(BrandesState *state, uint32_t vertex) {
    if (block_fetch_add(&get_vertex_array(state, MARKS)[vertex], UINT32_MAX) == 1)
        append_vertex(state, get_vertex_array(state, ORDER), ORDER_COUNT, vertex);
}

#endif
