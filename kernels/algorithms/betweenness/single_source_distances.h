/*
 * The first phases of a single-source traversal with costs. find_distances() computes distances by
 * delta-stepping (Meyer and Sanders, 2003). find_predecessor_counts() then determines which edges are on
 * shortest paths, including those whose lengths tie within their rounding errors.
 */
#ifndef GRAPHRANK_BETWEENNESS_SINGLE_SOURCE_DISTANCES_H
#define GRAPHRANK_BETWEENNESS_SINGLE_SOURCE_DISTANCES_H

#include "algorithms/betweenness/single_source_state.h"

BLOCK_INLINE void update_max_queued_key(BrandesState *state, uint64_t encoded_distance) {
    state->max_queued_key =
        state->max_queued_key > encoded_distance ? state->max_queued_key : encoded_distance;
}

/* Relaxes `edge`. If the distance of `neighbor` decreases, queues it, unless MARKS shows it is queued. */
BLOCK_INLINE double relax_edge(BrandesState *state, VertexState vertex_state, uint32_t neighbor,
                               uint64_t edge) {
    uint64_t encoded_distance =
        extend_length(state->cost_format, vertex_state.encoded_distance, state->core->outgoing.costs[edge]);
    state->relaxation_count++;
    if (encoded_distance <= state->vertex_states[neighbor].encoded_distance)
        return 0;
    if (block_fetch_max(&state->vertex_states[neighbor].encoded_distance, encoded_distance) == 0)
        append_vertex(state, get_vertex_array(state, ORDER), ORDER_COUNT, neighbor);
    if (block_exchange(&get_vertex_array(state, MARKS)[neighbor], 1) == 0)
        append_vertex(state, state->queue, QUEUE_COUNT, neighbor);
    update_max_queued_key(state, encoded_distance);
    return 0;
}

BLOCK_ADVANCE(relax_vertices, BrandesState, load_vertex_state, relax_edge, ignore_edge_sum)

/*
 * Moves those of the `count` vertices in `pending` whose key is at least bucket_min_key to ACTIVE, and the
 * others to state->queue. Returns the length of ACTIVE.
 */
BLOCK_INLINE uint32_t activate_vertices(ThreadBlock *block, BrandesState *state, const uint32_t *pending,
                                        uint32_t count, uint64_t bucket_min_key) {
    FOR_EACH_IN_BLOCK (block, i, 0, count) {
        uint32_t vertex = pending[i];
        if (state->vertex_states[vertex].encoded_distance >= bucket_min_key) {
            get_vertex_array(state, MARKS)[vertex] = 0;
            append_vertex(state, get_vertex_array(state, ACTIVE), ACTIVE_COUNT, vertex);
        } else {
            append_vertex(state, state->queue, QUEUE_COUNT, vertex);
            update_max_queued_key(state, state->vertex_states[vertex].encoded_distance);
        }
    }
    return read_counter(state, ACTIVE_COUNT);
}

/* The state of delta-stepping, which is the same in every thread. A key is an encoded distance. */
typedef struct {
    uint32_t *near_queue;
    uint32_t near_count;
    uint64_t near_key; /* of the nearest vertex in each queue, or 0 */
    uint64_t far_key;
    uint32_t credited_count; /* the prefix of ORDER for which the budget has received credit */
    SearchBudget budget;
} BucketSearch;

/* Returns the maximum of `key` over the threads of the block. */
BLOCK_INLINE uint64_t reduce_max_key(ThreadBlock *block, const BrandesState *state, uint64_t key) {
    if (THREAD_RANK(block) == 0)
        state->shared->max_key = 0;
    synchronize_block();
    block_fetch_max(&state->shared->max_key, key);
    synchronize_block();
    key = state->shared->max_key;
    synchronize_block();
    return key;
}

/* Sets `counter` to `value`, and synchronizes the block. */
BLOCK_INLINE void set_counter(ThreadBlock *block, const BrandesState *state, BlockCounter counter,
                              uint32_t value) {
    if (THREAD_RANK(block) == 0)
        state->shared->counts[counter] = value;
    synchronize_block();
}

/*
 * Grants search->budget credit for the newly reached vertices and their edges, so that the work limits are
 * proportional to the subgraph that the source reaches.
 */
BLOCK_INLINE void credit_reached_vertices(ThreadBlock *block, const BrandesState *state,
                                          BucketSearch *search) {
    const uint64_t *offsets = state->core->outgoing.offsets;
    uint32_t reached_count = state->shared->counts[ORDER_COUNT];
    if (reached_count == search->credited_count)
        return;
    set_counter(block, state, NEW_EDGE_COUNT, 0);
    uint32_t edge_count = 0;
    FOR_EACH_IN_BLOCK (block, i, search->credited_count, reached_count) {
        uint32_t vertex = get_vertex_array(state, ORDER)[i];
        edge_count += (uint32_t)(offsets[vertex + 1] - offsets[vertex]);
    }
    block_fetch_add(&state->shared->counts[NEW_EDGE_COUNT], edge_count);
    grant_search_credit(&search->budget, (uint64_t)read_counter(state, NEW_EDGE_COUNT) + reached_count -
                                             search->credited_count);
    search->credited_count = reached_count;
}

/* Moves the near queue's vertices beyond bucket_min_key to the far queue. */
BLOCK_INLINE void evict_later_buckets(ThreadBlock *block, BrandesState *state, BucketSearch *search,
                                      uint64_t bucket_min_key) {
    uint32_t *near_vertices = state->queue;
    uint64_t far_key = search->far_key;
    set_counter(block, state, QUEUE_COUNT, 0);
    FOR_EACH_IN_BLOCK (block, i, 0, search->near_count) {
        uint32_t vertex = search->near_queue[i];
        uint64_t key = state->vertex_states[vertex].encoded_distance;
        if (key >= bucket_min_key) {
            append_vertex(state, near_vertices, QUEUE_COUNT, vertex);
        } else {
            get_vertex_array(state, MARKS)[vertex] = 0;
            insert_far_vertex(&state->far_queue, vertex, key);
            far_key = far_key > key ? far_key : key;
        }
    }
    search->budget.work.scan_count += search->near_count;
    search->far_key = reduce_max_key(block, state, far_key);
    search->near_count = read_counter(state, QUEUE_COUNT);
    search->near_key = search->near_count > 0 ? search->near_key : 0;
    state->queue = search->near_queue;
    search->near_queue = near_vertices;
}

/* Appends the far queue's vertices within bucket_min_key to the near queue. Returns the entries scanned. */
BLOCK_INLINE uint64_t extract_bucket(ThreadBlock *block, const BrandesState *state, BucketSearch *search,
                                     uint64_t bucket_min_key) {
    FarExtraction extraction = {state->far_queue.level_count, nullptr, bucket_min_key};
    uint64_t root_key = 0, scan_count = 0;
    uint32_t extracted_count = 1;
    while (extraction.level-- > 0) {
        uint32_t *output = extraction.level == 0       ? search->near_queue + search->near_count
                           : extraction.level % 2 == 0 ? state->queue
                                                       : get_vertex_array(state, ACTIVE);
        set_counter(block, state, QUEUE_COUNT, 0);
        FOR_EACH_IN_BLOCK (block, item, 0, extracted_count * FAR_QUEUE_FANOUT) {
            uint32_t index;
            uint64_t key = extract_far_entry(&state->far_queue, &extraction, item, &index, &root_key);
            /* A vertex's entry is stale if a relaxation has put it in the near queue again. */
            if (key == 0 || (extraction.level == 0 && state->vertex_states[index].encoded_distance != key))
                continue;
            if (extraction.level == 0)
                get_vertex_array(state, MARKS)[index] = 1;
            append_vertex(state, output, QUEUE_COUNT, index);
        }
        scan_count += (uint64_t)extracted_count * FAR_QUEUE_FANOUT;
        extracted_count = read_counter(state, QUEUE_COUNT);
        extraction.parents = output;
    }
    search->near_count += extracted_count;
    search->far_key = reduce_max_key(block, state, root_key);
    search->budget.work.scan_count += scan_count;
    return scan_count;
}

/*
 * Relaxes the edges of the near queue's vertices within bucket_min_key, and charges the budget. Returns the
 * number of those vertices. Once the job has failed, empties both queues.
 */
BLOCK_INLINE uint32_t relax_bucket(ThreadBlock *block, BrandesState *state, BucketSearch *search,
                                   uint64_t bucket_min_key, double bucket_width) {
    BlockSharedState *shared = state->shared;
    if (THREAD_RANK(block) == 0) {
        shared->max_key = shared->counts[ACTIVE_COUNT] = shared->counts[QUEUE_COUNT] =
            shared->counts[RELAXATION_COUNT] = 0;
        shared->counts[IS_STOPPED] = !should_block_continue(block, search->near_count);
    }
    synchronize_block();
    state->max_queued_key = state->relaxation_count = 0;
    uint32_t active_count =
        activate_vertices(block, state, search->near_queue, search->near_count, bucket_min_key);
    relax_vertices(block, state, state->core->outgoing, get_vertex_array(state, ACTIVE), active_count);
    if (state->max_queued_key != 0)
        block_fetch_max(&shared->max_key, state->max_queued_key);
    if (state->relaxation_count != 0)
        block_fetch_add(&shared->counts[RELAXATION_COUNT], state->relaxation_count);

    synchronize_block();
    charge_search_iteration(&search->budget, bucket_width, search->near_count,
                            shared->counts[RELAXATION_COUNT], BLOCK_SIZE(block) - 1);
    search->near_key = shared->max_key;
    search->near_count = shared->counts[QUEUE_COUNT];
    if (shared->counts[IS_STOPPED])
        search->far_key = search->near_count = 0;
    synchronize_block();
    uint32_t *next_near_queue = state->queue;
    state->queue = search->near_queue;
    search->near_queue = next_near_queue;
    return active_count;
}

/*
 * Sets the encoded distance of each vertex that `source` reaches, and lists those vertices in ORDER. Adds
 * its work to state->totals. A wide bucket repeats relaxations and a narrow one repeats scans, so delta
 * adapts to the fraction of the scanned entries that were in the bucket.
 */
BLOCK_INLINE void find_distances(ThreadBlock *block, BrandesState *state, uint32_t source) {
    BucketSearch search = {get_vertex_array(state, NEAR_QUEUE), 1, UINT64_MAX};
    double delta = 0;
    if (THREAD_RANK(block) == 0)
        search.near_queue[0] = source;
    state->queue = get_vertex_array(state, NEXT_NEAR_QUEUE);

    while (search.near_count > 0 || search.far_key != 0) {
        if (search.budget.relaxation_credit <= 0 || search.budget.scan_credit < 0)
            credit_reached_vertices(block, state, &search);
        uint64_t bucket_start = search.near_key > search.far_key ? search.near_key : search.far_key;
        double bucket_width = limit_bucket_width(&search.budget, delta);
        uint64_t bucket_min_key = get_bucket_min_key(state->cost_format, bucket_start, bucket_width);
        uint64_t scan_count = 0;
        if (search.budget.scan_credit < 0 && search.near_count > 0)
            evict_later_buckets(block, state, &search, bucket_min_key);
        if (search.far_key >= bucket_min_key) {
            uint32_t near_count = search.near_count;
            scan_count = extract_bucket(block, state, &search, bucket_min_key);
            if (search.near_count == near_count && search.near_key < bucket_min_key)
                continue; /* the bucket had only stale entries */
        }

        scan_count += search.near_count;
        uint32_t active_count = relax_bucket(block, state, &search, bucket_min_key, bucket_width);
        if (bucket_width < delta || (active_count > scan_count / 2 && active_count > BLOCK_SIZE(block)))
            delta /= 2;
        else if (active_count < scan_count / 8 || delta == 0)
            delta = min_double(max_double(2 * delta, decode_length(state->cost_format, bucket_start) / 1024),
                               DBL_MAX);
    }
    if (THREAD_RANK(block) == 0) {
        atomic_add(&state->totals->work.relaxation_count, search.budget.work.relaxation_count);
        atomic_add(&state->totals->work.scan_count, search.budget.work.scan_count);
        atomic_add(&state->totals->work.idle_work, search.budget.work.idle_work);
    }
}

/*
 * Returns by how many ulps the path over `edge` exceeds the distance of `neighbor`, or 0 if that is more
 * than near_tie_limit.
 */
BLOCK_INLINE uint64_t get_near_tie_ulps(const BrandesState *state, VertexState vertex_state,
                                        uint32_t neighbor, uint64_t edge) {
    uint64_t to_distance = state->vertex_states[neighbor].encoded_distance;
    uint64_t excess_ulps = to_distance - extend_length(state->cost_format, vertex_state.encoded_distance,
                                                       state->core->outgoing.costs[edge]);
    return excess_ulps - 1 < state->near_tie_limit && to_distance < vertex_state.encoded_distance
               ? excess_ulps
               : 0;
}

/* Counts `edge` in MARKS if it is exactly on a shortest path. Returns 1 if it is a near tie, else 0. */
BLOCK_INLINE double count_predecessor(BrandesState *state, VertexState vertex_state, uint32_t neighbor,
                                      uint64_t edge) {
    if (get_near_tie_ulps(state, vertex_state, neighbor, edge) != 0)
        return 1;
    if (is_successor(state, vertex_state, neighbor, edge))
        block_fetch_add(&get_vertex_array(state, MARKS)[neighbor], 1);
    return 0;
}

/*
 * Appends `vertex` to ACTIVE if `sum`, the number of its near ties, is positive. Records in state->totals
 * whether its distance has overflowed.
 */
BLOCK_INLINE void record_near_ties(BrandesState *state, uint32_t vertex, VertexState vertex_state,
                                   double sum) {
    if (sum > 0)
        append_vertex(state, get_vertex_array(state, ACTIVE), NEAR_TIE_COUNT, vertex);
    if (vertex_state.encoded_distance == OVERFLOWED_LENGTH)
        atomic_or(&state->totals->has_length_overflow, 1);
}

BLOCK_ADVANCE(count_predecessors, BrandesState, load_vertex_state, count_predecessor, record_near_ties)

/* Returns the state of `vertex`, with the error bound of its distance instead of its path count. */
BLOCK_INLINE VertexState load_length_error(BrandesState *state, uint32_t vertex) {
    VertexState vertex_state = {state->vertex_states[vertex].encoded_distance,
                                bits_to_double(state->length_errors[vertex])};
    return vertex_state;
}

/* Returns the error bound of the path over `edge`. vertex_state is from load_length_error(). */
BLOCK_INLINE double extend_length_error(const BrandesState *state, VertexState vertex_state, uint64_t edge) {
    return vertex_state.path_count + compute_extension_error(state->cost_format,
                                                             vertex_state.encoded_distance,
                                                             state->core->outgoing.costs[edge]);
}

/* If `edge` is on a shortest path, raises the error bound of `neighbor` to that path's and releases it. */
BLOCK_INLINE double propagate_error(BrandesState *state, VertexState vertex_state, uint32_t neighbor,
                                    uint64_t edge) {
    if (is_successor(state, vertex_state, neighbor, edge)) {
        block_fetch_max(&state->length_errors[neighbor],
                        double_to_bits(extend_length_error(state, vertex_state, edge)));
        release_successor(state, neighbor);
    }
    return 0;
}

BLOCK_ADVANCE(propagate_errors, BrandesState, load_length_error, propagate_error, ignore_edge_sum)

/* Raises tie_ulps[neighbor] to the excess of the path over `edge`, if the error bounds cover that excess. */
BLOCK_INLINE double accept_tie(BrandesState *state, VertexState vertex_state, uint32_t neighbor,
                               uint64_t edge) {
    uint64_t excess_ulps = get_near_tie_ulps(state, vertex_state, neighbor, edge);
    if (excess_ulps == 0)
        return 0;
    uint64_t to_distance = state->vertex_states[neighbor].encoded_distance;
    if (bits_to_double(~(to_distance - excess_ulps)) - bits_to_double(~to_distance) <=
        extend_length_error(state, vertex_state, edge) + bits_to_double(state->length_errors[neighbor]))
        block_fetch_max(&state->tie_ulps[neighbor], excess_ulps);
    return 0;
}

BLOCK_ADVANCE(accept_ties, BrandesState, load_length_error, accept_tie, ignore_edge_sum)

/* Counts `edge` in MARKS if it is a near tie within tie_ulps[neighbor]. */
BLOCK_INLINE double count_tie(BrandesState *state, VertexState vertex_state, uint32_t neighbor,
                              uint64_t edge) {
    if (get_near_tie_ulps(state, vertex_state, neighbor, edge) != 0 &&
        is_successor(state, vertex_state, neighbor, edge))
        block_fetch_add(&get_vertex_array(state, MARKS)[neighbor], 1);
    return 0;
}

BLOCK_ADVANCE(count_ties, BrandesState, load_vertex_state, count_tie, ignore_edge_sum)

/*
 * Sets length_errors along the exactly shortest paths, in topological order. MARKS must count each vertex's
 * predecessors on those paths, and is preserved. Permutes the reached_count vertices of ORDER.
 */
BLOCK_INLINE void find_length_errors(ThreadBlock *block, BrandesState *state, uint32_t reached_count) {
    const uint32_t *order = get_vertex_array(state, ORDER);
    uint32_t *marks = get_vertex_array(state, MARKS), *saved_marks = get_vertex_array(state, NEAR_QUEUE);
    FOR_EACH_IN_BLOCK (block, i, 0, reached_count)
        saved_marks[order[i]] = marks[order[i]];
    set_counter(block, state, ORDER_COUNT, 1);
    for (uint32_t begin = 0, end = 1; begin < end;) {
        propagate_errors(block, state, state->core->outgoing, order + begin, end - begin);
        begin = end;
        end = read_counter(state, ORDER_COUNT);
    }
    FOR_EACH_IN_BLOCK (block, i, 0, reached_count)
        marks[order[i]] = saved_marks[order[i]];
}

/*
 * Sets MARKS to the number of predecessors on shortest paths, for each vertex that find_distances() reached.
 * Two floating-point lengths tie if they differ by no more than the sum of their error bounds, and tie_ulps
 * records which do. The bounds are computed only if some lengths are close enough to need them.
 */
BLOCK_INLINE void find_predecessor_counts(ThreadBlock *block, BrandesState *state) {
    uint32_t reached_count = read_counter(state, ORDER_COUNT);
    state->near_tie_limit = get_max_tie_ulps(state->cost_format, reached_count);
    count_predecessors(block, state, state->core->outgoing, get_vertex_array(state, ORDER), reached_count);
    uint32_t near_tie_count = read_counter(state, NEAR_TIE_COUNT);
    if (near_tie_count > 0) {
        find_length_errors(block, state, reached_count);
        accept_ties(block, state, state->core->outgoing, get_vertex_array(state, ACTIVE), near_tie_count);
        synchronize_block();
        state->max_tie_ulps = state->near_tie_limit;
        count_ties(block, state, state->core->outgoing, get_vertex_array(state, ACTIVE), near_tie_count);
    }
    set_counter(block, state, ORDER_COUNT, 1);
}

#endif
