/*
 * The macros of primitives/frontier.h on the CPU. The calling thread runs the search function, and each
 * advance is a loop on the thread pool.
 */
#ifndef GRAPHRANK_CPU_FRONTIER_H
#define GRAPHRANK_CPU_FRONTIER_H

#include "cpu/thread_pool.h"
#include "primitives/traversal.h"
#include "runtime/dispatch.h"

#define FRONTIER_INLINE HOST_DEVICE

constexpr int VERTICES_PER_TASK = 256;
constexpr int LOCAL_QUEUE_CAPACITY = 512;

typedef struct {
    Job *job;
    const Traversal *graph;
    uint32_t *frontier;
    uint32_t *next_frontier;
    size_t frontier_size;

    /* State of the current advance. */
    const void *state;
    AdvanceScope scope;
    const EdgeRange *hub;
    size_t hub_count;
    AdvanceStats stats;
} FrontierContext;

/* Per-task statistics and vertex queue, not yet flushed to next_frontier. */
typedef struct {
    AdvanceStats stats;
    uint32_t queue[LOCAL_QUEUE_CAPACITY];
} LocalQueue;

typedef uint32_t (*VertexFunction)(const void *state, uint32_t vertex, EdgeRange *range, AdvanceStats *stats);
typedef uint32_t (*EdgeFunction)(const void *state, const EdgeRange *range, uint32_t neighbor, uint64_t edge,
                                 AdvanceStats *stats);

/* Returns a context whose frontier is the first element of graph->frontier. */
FrontierContext start_frontier(Job *job, const Traversal *graph);

/* Appends the vertices of `local_queue` to next_frontier, merges its statistics, and empties it. */
void flush_local_queue(FrontierContext *context, LocalQueue *local_queue);

/*
 * Runs vertex_task over `scope`, then hub_task over the edges of each hub that it recorded. Swaps the
 * frontiers and returns the totals.
 */
AdvanceStats advance_frontier(FrontierContext *context, const void *state, AdvanceScope scope,
                              Task vertex_task, Task hub_task);

FRONTIER_INLINE bool is_first_thread(void) {
    return true;
}

/* Appends `vertex` to `local_queue` unless it is NO_VERTEX, and flushes the queue when it is full. */
FRONTIER_INLINE void enqueue_vertex(FrontierContext *context, LocalQueue *local_queue, uint32_t vertex) {
    if (vertex == NO_VERTEX)
        return;
    local_queue->queue[local_queue->stats.queued_count++] = vertex;
    if (local_queue->stats.queued_count == LOCAL_QUEUE_CAPACITY)
        flush_local_queue(context, local_queue);
}

/* Calls edge_function for each edge in `range`, and enqueues the results. */
FRONTIER_INLINE void visit_edge_range(FrontierContext *context, const void *state, const EdgeRange range,
                                      LocalQueue *local_queue, EdgeFunction edge_function) {
    const Traversal *graph = state;
    for (uint64_t edge = range.begin; edge < range.end; edge++)
        enqueue_vertex(
            context, local_queue,
            edge_function(state, &range, load_neighbor(&graph->edges, edge), edge, &local_queue->stats));
}

/* Visits the elements [begin, end) of the scope and their edges. Records hubs for visit_hub(). */
FRONTIER_INLINE void visit_vertices(FrontierContext *context, const void *state, size_t begin, size_t end,
                                    VertexFunction vertex_function, EdgeFunction edge_function) {
    const Traversal *graph = state;
    const uint32_t *vertices = context->scope == SCOPE_FRONTIER ? context->frontier : nullptr;
    LocalQueue local_queue;
    local_queue.stats = (AdvanceStats){};
    for (size_t i = begin; i < end; i++) {
        if (vertices != nullptr && i + PREFETCH_DISTANCE < end) {
            uint64_t upcoming_edge = graph->offsets[vertices[i + PREFETCH_DISTANCE / 2]];
            PREFETCH(&graph->offsets[vertices[i + PREFETCH_DISTANCE]]);
            PREFETCH(&graph->edges.resident.vertices[upcoming_edge]);
            if (graph->edges.resident.words != nullptr)
                PREFETCH(&graph->edges.resident.words[upcoming_edge]);
        }
        EdgeRange range = {};
        enqueue_vertex(context, &local_queue,
                       vertex_function(state, vertices != nullptr ? vertices[i] : (uint32_t)i, &range,
                                       &local_queue.stats));
        count_edge_range(graph, &range, &local_queue.stats);
        if (range.end - range.begin > MAX_CPU_RANGE_EDGES)
            graph->hubs[atomic_add(&context->hub_count, 1)].range = range;
        else
            visit_edge_range(context, state, range, &local_queue, edge_function);
    }
    flush_local_queue(context, &local_queue);
}

/* Visits the edges [begin, end) of context->hub, counted from its first edge. */
FRONTIER_INLINE void visit_hub(FrontierContext *context, const void *state, size_t begin, size_t end,
                               EdgeFunction edge_function) {
    const EdgeRange *hub = context->hub;
    LocalQueue local_queue;
    local_queue.stats = (AdvanceStats){};
    visit_edge_range(context, state,
                     (EdgeRange){hub->begin + begin, hub->begin + end, hub->payload, hub->vertex},
                     &local_queue, edge_function);
    flush_local_queue(context, &local_queue);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types */

#define ADVANCE(name, State, vertex_function, edge_function)                                              \
    static_assert(offsetof(State, graph) == 0, "graph must be the first member of State");                \
    FRONTIER_INLINE uint32_t name##_vertex_adapter(const void *state, uint32_t vertex, EdgeRange *range,  \
                                                   AdvanceStats *stats) {                                 \
        return vertex_function(state, vertex, range, stats);                                              \
    }                                                                                                     \
    FRONTIER_INLINE uint32_t name##_edge_adapter(const void *state, const EdgeRange *range,               \
                                                 uint32_t neighbor, uint64_t edge, AdvanceStats *stats) { \
        return edge_function(state, range, neighbor, edge, stats);                                        \
    }                                                                                                     \
    static void name##_vertex_task(void *context, size_t begin, size_t end, int worker_index) {           \
        const State state = *(const State *)((FrontierContext *)context)->state;                          \
        visit_vertices(context, &state, begin, end, name##_vertex_adapter, name##_edge_adapter);          \
    }                                                                                                     \
    static void name##_hub_task(void *context, size_t begin, size_t end, int worker_index) {              \
        const State state = *(const State *)((FrontierContext *)context)->state;                          \
        visit_hub(context, &state, begin, end, name##_edge_adapter);                                      \
    }                                                                                                     \
    static AdvanceStats name(FrontierContext *context, const State *state, AdvanceScope scope) {          \
        return advance_frontier(context, state, scope, name##_vertex_task, name##_hub_task);              \
    }

#define FRONTIER_KERNEL(name, State, search_function)                                           \
    EXTERN_C void cuda_##name(Job *job, State *state);                                          \
    static void cpu_##name(Job *job, State *state) {                                            \
        FrontierContext context = start_frontier(job, &state->graph);                           \
        if (report_progress(job, PHASE_COMPUTE, 0, 0))                                          \
            search_function(state, &context);                                                   \
    }                                                                                           \
    static void name(Job *job, State state) {                                                   \
        copy_memory(job, state.graph.frontier, &state.graph.source, sizeof state.graph.source); \
        DISPATCH(job, cpu_##name, cuda_##name, &state);                                         \
    }

/* NOLINTEND(bugprone-macro-parentheses) */

#endif
