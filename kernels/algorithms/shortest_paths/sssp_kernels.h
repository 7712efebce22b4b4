/*
 * Delta-stepping with an adaptive bucket width delta. The current bucket is the queued vertices within delta
 * of the nearest, and each iteration relaxes their edges.
 *
 * The frontier is the near queue: the vertices whose distance has decreased since their edges were relaxed.
 * Those of later buckets stay in it while rescanning them is cheap, and otherwise move to the far queue.
 * search_budget.h bounds the relaxations and the rescans.
 */
#include <float.h>

#include "algorithms/shortest_paths/bfs.h"
#include "primitives/far_queue.h"
#include "primitives/frontier.h"

/* Set in a vertex's encoded distance while it is in the current or the next frontier. */
constexpr uint64_t QUEUED_FLAG = (uint64_t)1;

typedef struct {
    Traversal graph;
    uint64_t *encoded_distance;
    uint64_t *depths_and_parents;
    FarQueue far_queue; /* its leaf_keys alias depths_and_parents, which it leaves zeroed */
    FarExtraction extraction;
    SearchWork *work;
    uint64_t min_parallel_work; /* edges that an iteration needs to occupy the threads */
    uint64_t idle_work;         /* see charge_search_iteration() */
    uint64_t bucket_min_key;    /* the minimum encoded distance in the current bucket */
    bool has_depths;            /* depths_and_parents holds the depths in the shortest-path DAG */
} SsspState;

/*
 * Dequeues `vertex` and sets *range if it is in the current bucket. Otherwise keeps it in the frontier and
 * counts it in stats->sum. stats->maximum becomes the key of the nearest vertex in the next frontier.
 */
FRONTIER_INLINE uint32_t expand_bucket_vertex(const SsspState *state, uint32_t vertex, EdgeRange *range,
                                              AdvanceStats *stats) {
    uint64_t encoded_distance = LOAD_RELAXED(&state->encoded_distance[vertex]);
    if (encoded_distance < state->bucket_min_key) {
        stats->sum++;
        update_max_stat(stats, encoded_distance);
        return vertex;
    }
    *range = get_edge_range(&state->graph, vertex, 0);
    range->payload = atomic_and(&state->encoded_distance[vertex], ~QUEUED_FLAG);
    return NO_VERTEX;
}

/* Relaxes `edge` from the distance in range->payload. Returns `neighbor` if it must be enqueued. */
FRONTIER_INLINE uint32_t relax_edge(const SsspState *state, const EdgeRange *range, uint32_t neighbor,
                                    uint64_t edge, AdvanceStats *stats) {
    uint64_t encoded_distance = extend_encoded_distance(&state->graph.edges, edge, range->payload);
    if (encoded_distance <= LOAD_RELAXED(&state->encoded_distance[neighbor]))
        return NO_VERTEX;
    uint64_t previous = fetch_max(&state->encoded_distance[neighbor], encoded_distance | QUEUED_FLAG);
    if (previous > encoded_distance)
        return NO_VERTEX;
    update_max_stat(stats, encoded_distance);
    return previous & QUEUED_FLAG ? NO_VERTEX : neighbor;
}

ADVANCE(relax_bucket, SsspState, expand_bucket_vertex, relax_edge)

/* Moves a vertex of a later bucket to the far queue. stats->maximum is the key of the nearest one moved. */
FRONTIER_INLINE uint32_t evict_vertex(const SsspState *state, uint32_t vertex, EdgeRange *range,
                                      AdvanceStats *stats) {
    uint64_t key = state->encoded_distance[vertex] & ~QUEUED_FLAG;
    if (key >= state->bucket_min_key)
        return vertex;
    state->encoded_distance[vertex] = key;
    insert_far_vertex(&state->far_queue, vertex, key);
    update_max_stat(stats, key);
    return NO_VERTEX;
}

/* The edge function of advances that set no edge range. */
FRONTIER_INLINE uint32_t skip_edge(const SsspState *state, const EdgeRange *range, uint32_t neighbor,
                                   uint64_t edge, AdvanceStats *stats) {
    return NO_VERTEX;
}

ADVANCE(evict_far_vertices, SsspState, evict_vertex, skip_edge)

/* Returns far-queue entry `item` if it is in the current bucket. stats->maximum covers the other entries. */
FRONTIER_INLINE uint32_t extract_entry(const SsspState *state, uint32_t item, EdgeRange *range,
                                       AdvanceStats *stats) {
    uint32_t index;
    uint64_t key = extract_far_entry(&state->far_queue, &state->extraction, item, &index, &stats->maximum);
    if (key == 0)
        return NO_VERTEX;
    if (state->extraction.level > 0)
        return index;
    /* The entry is stale if a relaxation has put the vertex in the near queue again. */
    if (state->encoded_distance[index] != key)
        return NO_VERTEX;
    state->encoded_distance[index] = key | QUEUED_FLAG;
    return index;
}

ADVANCE(extract_far_level, SsspState, extract_entry, skip_edge)

/* Appends the far queue's vertices of the current bucket to the frontier. Returns its new root key. */
FRONTIER_INLINE uint64_t extract_bucket(SsspState *state, FrontierContext *context, SearchWork *work) {
    uint32_t *near_queue = context->frontier, *scratch = context->next_frontier;
    uint32_t near_count = (uint32_t)context->frontier_size;
    uint64_t root_key = 0, extracted_count = 1;
    state->extraction.parents = nullptr;
    state->extraction.min_key = state->bucket_min_key;
    for (uint32_t level = state->far_queue.level_count; level-- > 0;) {
        /* Inner levels alternate between the halves of scratch. */
        uint32_t *output =
            level == 0 ? near_queue + near_count : scratch + level % 2 * (state->graph.vertex_count / 2);
        state->extraction.level = level;
        context->next_frontier = output;
        context->frontier_size = (uint32_t)(extracted_count * FAR_QUEUE_FANOUT);
        work->scan_count += context->frontier_size;
        AdvanceStats stats = extract_far_level(context, state, SCOPE_INDEXES);
        root_key = root_key > stats.maximum ? root_key : stats.maximum;
        extracted_count = stats.queued_count;
        state->extraction.parents = output;
    }
    context->frontier = near_queue;
    context->next_frontier = scratch;
    context->frontier_size = (uint32_t)(near_count + extracted_count);
    return root_key;
}

typedef struct {
    double delta;
    uint64_t excess_relaxations; /* over the targets of earlier iterations */
} BucketWidth;

/*
 * Adapts delta, whatever the scale of the costs, so that an iteration relaxes about target_count edges. It
 * grows only once excess_relaxations is 0, and then to at least next_gap, the distance from this bucket's
 * start to the next one's. A negative next_gap means that a wider bucket would have held no more vertices.
 */
FRONTIER_INLINE void adapt_bucket_width(BucketWidth *width, uint64_t relaxation_count, uint64_t target_count,
                                        double next_gap) {
    uint64_t total = width->excess_relaxations + relaxation_count;
    width->excess_relaxations = total > target_count ? total - target_count : 0;
    if (relaxation_count > target_count)
        width->delta /= 2;
    else if (2 * relaxation_count < target_count && width->excess_relaxations == 0 && next_gap >= 0)
        width->delta = min_double(max_double(next_gap, 2 * width->delta), DBL_MAX);
}

/* Sets the encoded distance of every vertex that the source reaches, and *state->work. */
FRONTIER_INLINE void run_delta_stepping(SsspState *state, FrontierContext *context) {
    uint64_t graph_size = state->graph.edges.count + state->graph.vertex_count;
    uint64_t mean_degree = graph_size / state->graph.vertex_count;
    uint64_t near_key = encode_distance(0), far_key = 0; /* of the nearest vertex in each queue */
    BucketWidth width = {0, 0};
    SearchBudget budget = {};
    grant_search_credit(&budget, graph_size);

    while (context->frontier_size > 0 || far_key != 0) {
        double bucket_start = decode_distance(near_key > far_key ? near_key : far_key);
        double bucket_width = limit_bucket_width(&budget, width.delta);
        state->bucket_min_key = encode_distance(bucket_start + bucket_width);
        uint64_t previous_scan_count = budget.work.scan_count;
        if (budget.scan_credit < 0 && context->frontier_size > 0) {
            budget.work.scan_count += context->frontier_size;
            uint64_t evicted_key = evict_far_vertices(context, state, SCOPE_FRONTIER).maximum;
            far_key = far_key > evicted_key ? far_key : evicted_key;
            near_key = context->frontier_size > 0 ? near_key : 0;
        }
        if (far_key >= state->bucket_min_key) {
            uint64_t near_count = context->frontier_size;
            previous_scan_count = budget.work.scan_count;
            far_key = extract_bucket(state, context, &budget.work);
            if (context->frontier_size == near_count && near_key < state->bucket_min_key)
                continue; /* the bucket had only stale entries */
        }

        uint64_t near_count = context->frontier_size,
                 scan_count = near_count + budget.work.scan_count - previous_scan_count;
        AdvanceStats stats = relax_bucket(context, state, SCOPE_FRONTIER);
        charge_search_iteration(&budget, bucket_width, near_count, stats.edge_count, state->idle_work);
        near_key = stats.queued_count > 0 ? stats.maximum : 0;

        /* Balance relaxations against scans. Only the first half of the credit is spent to occupy threads. */
        bool has_spare_credit =
            budget.relaxation_credit > (int64_t)(RELAXATION_CREDIT_FACTOR / 2 * graph_size);
        uint64_t target_count =
            scan_count * mean_degree / 4 + (has_spare_credit ? state->min_parallel_work : state->idle_work);
        double next_gap = decode_distance(near_key > far_key ? near_key : far_key) - bucket_start;
        adapt_bucket_width(&width, stats.edge_count, budget.relaxation_credit > 0 ? target_count : 0,
                           stats.sum > 0 || far_key != 0 ? next_gap : -1);
    }
    if (is_first_thread())
        *state->work = budget.work;
}

FRONTIER_KERNEL(find_distances, SsspState, run_delta_stepping)

FRONTIER_INLINE uint32_t expand_reached_vertex(const SsspState *state, uint32_t vertex, EdgeRange *range,
                                               AdvanceStats *stats) {
    if (state->encoded_distance[vertex] != 0)
        *range = get_edge_range(&state->graph, vertex, state->encoded_distance[vertex]);
    return NO_VERTEX;
}

/*
 * Makes range->vertex the parent of `neighbor` if `edge` is tight and `neighbor` has no lower parent. With
 * has_depths, a parent at the same distance must also have a lower depth.
 */
FRONTIER_INLINE uint32_t update_parent(const SsspState *state, const EdgeRange *range, uint32_t neighbor,
                                       uint64_t edge, AdvanceStats *stats) {
    uint64_t encoded_distance = state->encoded_distance[neighbor];
    if (!is_tight_edge(&state->graph.edges, edge, range->payload, encoded_distance) ||
        neighbor == range->vertex)
        return NO_VERTEX;
    uint32_t depth = 0;
    if (state->has_depths) {
        depth = get_depth(LOAD_RELAXED(&state->depths_and_parents[neighbor]));
        if (encoded_distance == range->payload &&
            get_depth(LOAD_RELAXED(&state->depths_and_parents[range->vertex])) >= depth)
            return NO_VERTEX;
    }
    fetch_max(&state->depths_and_parents[neighbor], pack_depth_and_parent(depth, range->vertex));
    return NO_VERTEX;
}

ADVANCE(update_parents, SsspState, expand_reached_vertex, update_parent)

FRONTIER_INLINE void run_parent_search(SsspState *state, FrontierContext *context) {
    update_parents(context, state, SCOPE_ALL_VERTICES);
}

FRONTIER_KERNEL(find_parents, SsspState, run_parent_search)
