/*
 * The macros of primitives/frontier.h as one cooperative kernel, with a grid barrier after each advance.
 *
 * A warp takes a batch of vertices and distributes their edges over its lanes. Hubs are deferred to a second
 * pass, in which all warps read them in aligned lines of 32 edges, the fastest way to read host memory.
 */
#ifndef GRAPHRANK_CUDA_FRONTIER_CUH
#define GRAPHRANK_CUDA_FRONTIER_CUH

#include <cooperative_groups.h>

#include "cuda/warp.cuh"

#define FRONTIER_INLINE __device__ __forceinline__

constexpr int FRONTIER_BLOCK_THREADS = 1024;
/* With fewer, a short frontier makes too many warps contend for the totals. */
constexpr unsigned MIN_VERTICES_PER_WARP = 4;
constexpr int LOCAL_QUEUE_CAPACITY = 4 * WARP_SIZE;
/* The hub count is packed above the line count, so that one atomic addition orders both alike. */
constexpr int LINE_BITS = 36;
constexpr uint64_t LINE_MASK = ((uint64_t)1 << LINE_BITS) - 1;

struct alignas(128) PaddedCounter {
    uint64_t value;
};

struct AdvanceTotals {
    PaddedCounter queued_count, edge_count, sum, maximum, hubs, is_stopped;
};

/* State in device memory that all threads share. The host sets `stop` to cancel. */
struct FrontierControl {
    /* Triple buffering: while some threads still read one, others add to the next and clear the third. */
    AdvanceTotals totals[3];
    uint64_t fetched_bytes;
    int exceeds_iteration_limit;
    int stop;
};

/* Each thread has its own copy. */
struct FrontierContext {
    FrontierControl *control;
    uint64_t max_iterations;
    uint32_t *frontier;
    uint32_t *next_frontier;
    uint32_t frontier_size;
    uint64_t iteration;
    uint64_t fetched_bytes;
};

/* Per-warp statistics and vertex queue, not yet flushed to next_frontier. */
struct LocalQueue {
    AdvanceTotals *totals;
    uint32_t *next_frontier;
    uint32_t *queue;
    unsigned queued_count;
    AdvanceStats stats; /* of this lane */
};

FRONTIER_INLINE bool is_first_thread() {
    return get_grid_thread_index() == 0;
}

FRONTIER_INLINE unsigned get_lane_index() {
    return threadIdx.x % WARP_SIZE;
}

/* Consecutive warps are on different multiprocessors, so that a short frontier is spread over all of them. */
FRONTIER_INLINE unsigned get_warp_index() {
    return threadIdx.x / WARP_SIZE * gridDim.x + blockIdx.x;
}

FRONTIER_INLINE unsigned get_warp_count() {
    return gridDim.x * (FRONTIER_BLOCK_THREADS / WARP_SIZE);
}

template <typename T> FRONTIER_INLINE T shuffle_from_lane(T value, unsigned lane) {
    return __shfl_sync(FULL_WARP_MASK, value, lane);
}

FRONTIER_INLINE bool is_stop_requested(const FrontierContext *context) {
    return __any_sync(FULL_WARP_MASK, *(const volatile int *)&context->control->stop);
}

/* Appends the vertices of `local_queue` to next_frontier. All lanes must call it. */
FRONTIER_INLINE void flush_queued_vertices(LocalQueue &local_queue) {
    uint64_t first = shuffle_from_lane(
        get_lane_index() == 0 ? atomic_add(&local_queue.totals->queued_count.value, local_queue.queued_count)
                              : 0,
        0);
    __syncwarp();
    for (unsigned i = get_lane_index(); i < local_queue.queued_count; i += WARP_SIZE)
        local_queue.next_frontier[first + i] = local_queue.queue[i];
    __syncwarp();
    local_queue.queued_count = 0;
}

/* Appends `vertex` unless it is NO_VERTEX, and flushes a nearly full queue. All lanes must call it. */
FRONTIER_INLINE void enqueue_vertex(LocalQueue &local_queue, uint32_t vertex) {
    unsigned lanes = __ballot_sync(FULL_WARP_MASK, vertex != NO_VERTEX);
    if (vertex != NO_VERTEX)
        local_queue.queue[local_queue.queued_count + __popc(lanes & ((1U << get_lane_index()) - 1))] = vertex;
    local_queue.queued_count += __popc(lanes);
    if (local_queue.queued_count > LOCAL_QUEUE_CAPACITY - WARP_SIZE)
        flush_queued_vertices(local_queue);
}

/* Merges the warp's statistics into the totals and flushes its vertices. All lanes must call it. */
FRONTIER_INLINE void flush_local_queue(FrontierContext *context, LocalQueue &local_queue) {
    uint64_t edge_count = warp_reduce_sum(local_queue.stats.edge_count),
             sum = warp_reduce_sum(local_queue.stats.sum);
    uint64_t maximum = warp_reduce_max(local_queue.stats.maximum);
    if (get_lane_index() == 0 && edge_count > 0)
        atomic_add(&local_queue.totals->edge_count.value, edge_count);
    if (get_lane_index() == 0 && sum > 0)
        atomic_add(&local_queue.totals->sum.value, sum);
    if (get_lane_index() == 0 && maximum > 0)
        fetch_max(&local_queue.totals->maximum.value, maximum);
    if (local_queue.queued_count > 0)
        flush_queued_vertices(local_queue);
    context->fetched_bytes += local_queue.stats.fetched_bytes;
    local_queue.stats = {};
}

/* Appends `range` to graph->hubs for each lane with is_hub, for visit_hubs(). */
FRONTIER_INLINE void record_hubs(const Traversal *graph, LocalQueue &local_queue, const EdgeRange &range,
                                 bool is_hub) {
    uint64_t packed_counts = is_hub ? ((uint64_t)1 << LINE_BITS) + (range.end + WARP_SIZE - 1) / WARP_SIZE -
                                          range.begin / WARP_SIZE
                                    : 0;
    uint64_t prefix_sum = warp_inclusive_sum(packed_counts);
    uint64_t hub_offset =
        get_lane_index() == WARP_SIZE - 1 ? atomic_add(&local_queue.totals->hubs.value, prefix_sum) : 0;
    hub_offset = shuffle_from_lane(hub_offset, WARP_SIZE - 1) + prefix_sum - packed_counts;
    if (is_hub)
        graph->hubs[hub_offset >> LINE_BITS] = {range, hub_offset & LINE_MASK};
}

/*
 * Visits the first `degree` edges of each lane's range. The ranges are concatenated, and each lane finds the
 * range of its edge by binary search over the prefix sums of the degrees.
 */
template <auto edge_function, typename State>
FRONTIER_INLINE void visit_edge_ranges(const State *state, LocalQueue &local_queue,
                                       const EdgeRange &lane_range, unsigned degree) {
    unsigned degree_prefix_sum = warp_inclusive_sum(degree),
             total_degree = shuffle_from_lane(degree_prefix_sum, WARP_SIZE - 1);
    uint64_t edge_base = lane_range.begin - (degree_prefix_sum - degree);
    for (unsigned i = get_lane_index(); i - get_lane_index() < total_degree; i += WARP_SIZE) {
        unsigned owner_lane = 0;
#pragma unroll
        for (unsigned stride = WARP_SIZE / 2; stride > 0; stride /= 2)
            owner_lane += shuffle_from_lane(degree_prefix_sum, owner_lane + stride - 1) <= i ? stride : 0;
        EdgeRange range = {0, 0, shuffle_from_lane(lane_range.payload, owner_lane),
                           shuffle_from_lane(lane_range.vertex, owner_lane)};
        uint64_t edge = shuffle_from_lane(edge_base, owner_lane) + i;
        enqueue_vertex(local_queue, i < total_degree ? edge_function(state, &range,
                                                                     load_neighbor(&state->graph.edges, edge),
                                                                     edge, &local_queue.stats)
                                                     : NO_VERTEX);
    }
}

/* Visits this warp's share of `scope` and the edges of those vertices, and records the hubs. */
template <auto vertex_function, auto edge_function, typename State>
FRONTIER_INLINE void visit_vertices(FrontierContext *context, const State *state, LocalQueue &local_queue,
                                    AdvanceScope scope) {
    uint32_t count =
        scope == SCOPE_ALL_VERTICES ? (uint32_t)state->graph.vertex_count : context->frontier_size;
    unsigned batch_size = min(max((count + get_warp_count() - 1) / get_warp_count(), MIN_VERTICES_PER_WARP),
                              (unsigned)WARP_SIZE);
    if (get_warp_index() * batch_size >= count)
        return;
    for (uint32_t first = get_warp_index() * batch_size;;) {
        uint32_t i = first + get_lane_index(), next_vertex = NO_VERTEX;
        EdgeRange range = {};
        if (get_lane_index() < batch_size && i < count)
            next_vertex = vertex_function(state, scope == SCOPE_FRONTIER ? context->frontier[i] : i, &range,
                                          &local_queue.stats);
        enqueue_vertex(local_queue, next_vertex);
        count_edge_range(&state->graph, &range, &local_queue.stats);

        bool is_hub = range.end - range.begin > MAX_GPU_RANGE_EDGES;
        if (__any_sync(FULL_WARP_MASK, is_hub))
            record_hubs(&state->graph, local_queue, range, is_hub);
        visit_edge_ranges<edge_function>(state, local_queue, range,
                                         is_hub ? 0 : (unsigned)(range.end - range.begin));
        first += get_warp_count() * batch_size;
        if (first >= count || is_stop_requested(context))
            break;
    }
    flush_local_queue(context, local_queue);
}

/* Visits this warp's contiguous share of the hubs' line_count lines. */
template <auto edge_function, typename State>
FRONTIER_INLINE void visit_hubs(FrontierContext *context, const State *state, LocalQueue &local_queue,
                                uint32_t hub_count, uint64_t line_count) {
    const Hub *hub = state->graph.hubs;
    uint64_t line = line_count * get_warp_index() / get_warp_count(),
             end_line = line_count * (get_warp_index() + 1) / get_warp_count();
    if (line == end_line)
        return;
    for (uint32_t remaining_count = hub_count; remaining_count > 1; remaining_count -= remaining_count / 2)
        hub += hub[remaining_count / 2].first_line <= line ? remaining_count / 2 : 0;

    for (; line < end_line; hub++) {
        EdgeRange range = hub->range;
        for (uint64_t first = (range.begin / WARP_SIZE + line - hub->first_line) * WARP_SIZE;
             first < range.end && line < end_line; first += WARP_SIZE) {
            uint64_t edge = first + get_lane_index();
            bool is_in_range = edge >= range.begin && edge < range.end;
            enqueue_vertex(local_queue, is_in_range ? edge_function(state, &range,
                                                                    load_neighbor(&state->graph.edges, edge),
                                                                    edge, &local_queue.stats)
                                                    : NO_VERTEX);
            if (++line % 256 == 0 && is_stop_requested(context))
                line = end_line;
        }
    }
    flush_local_queue(context, local_queue);
}

FRONTIER_INLINE uint32_t *get_warp_queue() {
    __shared__ uint32_t queues[FRONTIER_BLOCK_THREADS / WARP_SIZE][LOCAL_QUEUE_CAPACITY];
    return queues[threadIdx.x / WARP_SIZE];
}

/* Implements ADVANCE. All threads of the grid must call it, and all get the same totals. */
template <auto vertex_function, auto edge_function, typename State>
FRONTIER_INLINE AdvanceStats advance_frontier(FrontierContext *context, const State *state,
                                              AdvanceScope scope) {
    FrontierControl *control = context->control;
    AdvanceTotals *totals = &control->totals[context->iteration % 3],
                  *next = &control->totals[++context->iteration % 3];
    /* All threads must see the stop in the same iteration. The last warp is the most likely to be idle. */
    if (get_grid_thread_index() == get_grid_thread_count() - 1) {
        next->queued_count.value = next->edge_count.value = next->sum.value = next->maximum.value =
            next->hubs.value = 0;
        control->exceeds_iteration_limit = context->iteration > context->max_iterations;
        totals->is_stopped.value =
            context->iteration > context->max_iterations || *(const volatile int *)&control->stop;
    }

    LocalQueue local_queue = {totals, context->next_frontier, get_warp_queue()};
    visit_vertices<vertex_function, edge_function>(context, state, local_queue, scope);
    cooperative_groups::this_grid().sync();
    if (uint64_t hubs = totals->hubs.value) {
        visit_hubs<edge_function>(context, state, local_queue, (uint32_t)(hubs >> LINE_BITS),
                                  hubs & LINE_MASK);
        cooperative_groups::this_grid().sync();
    }

    context->next_frontier = context->frontier;
    context->frontier = local_queue.next_frontier;
    context->frontier_size = (uint32_t)(totals->queued_count.value & (totals->is_stopped.value - 1));
    return {context->frontier_size, totals->edge_count.value, totals->sum.value, totals->maximum.value};
}

template <auto search_function, typename State>
__global__ __launch_bounds__(FRONTIER_BLOCK_THREADS, 1) void frontier_kernel(State state,
                                                                             FrontierControl *control,
                                                                             uint64_t max_iterations) {
    FrontierContext context = {control, max_iterations, state.graph.frontier, state.graph.next_frontier, 1};
    search_function(&state, &context);
    uint64_t fetched_bytes = warp_reduce_sum(context.fetched_bytes);
    if (get_lane_index() == 0 && fetched_bytes > 0)
        atomic_add(&control->fetched_bytes, fetched_bytes);
}

/*
 * An iteration takes microseconds however little it does. Returns the count of iterations in whose time the
 * CPU would have done the whole job, or no limit if the job may not fall back.
 */
inline uint64_t get_gpu_iteration_limit(const Job *job, const Traversal *graph) {
    return job->execution->may_fall_back ? 10000 + graph->edges.count / 128 : UINT64_MAX;
}

/* Runs the search and waits for it. Fails the job with STATUS_GPU_ITERATION_LIMIT if it exceeds the limit. */
template <auto search_function, typename State> void launch_frontier_kernel(Job *job, State *state) {
    if (!poll_job(job))
        return;
    Gpu *gpu = job->gpu;
    auto control = (FrontierControl *)gpu->scratch;
    auto kernel = frontier_kernel<search_function, State>;
    uint64_t max_iterations = get_gpu_iteration_limit(job, &state->graph);
    void *arguments[] = {state, &control, &max_iterations};
    int blocks_per_processor = 0;
    cuda_clear(job, control, sizeof *control);
    cuda_check(job, cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks_per_processor, kernel,
                                                                  FRONTIER_BLOCK_THREADS, 0));
    if (!report_progress(job, PHASE_COMPUTE, 0, 0))
        return;
    cuda_check(job, cudaLaunchCooperativeKernel(kernel, gpu->multiprocessor_count * blocks_per_processor,
                                                FRONTIER_BLOCK_THREADS, arguments, 0, gpu->stream));
    cuda_wait_with_polling(job, &control->stop);

    FrontierControl final_control = {};
    copy_memory(job, &final_control, control, sizeof final_control);
    job->streamed_bytes += final_control.fetched_bytes;
    if (final_control.exceeds_iteration_limit)
        fail_job(job, STATUS_GPU_ITERATION_LIMIT, nullptr);
}

#define ADVANCE(name, State, vertex_function, edge_function)                                              \
    FRONTIER_INLINE AdvanceStats name(FrontierContext *context, const State *state, AdvanceScope scope) { \
        return advance_frontier<vertex_function, edge_function>(context, state, scope);                   \
    }

#define FRONTIER_KERNEL(name, State, search_function)        \
    EXTERN_C void cuda_##name(Job *job, State *state) {      \
        launch_frontier_kernel<search_function>(job, state); \
    }

#endif
