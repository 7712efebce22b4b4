#include <string.h>

#include "cpu/frontier.h"

FrontierContext start_frontier(Job *job, const Traversal *graph) {
    return (FrontierContext){job, graph, graph->frontier, graph->next_frontier, 1};
}

/* Atomically adds `term` to *total and returns the previous value. For a term of 0 it only returns 0. */
static uint64_t add_if_nonzero(uint64_t *total, uint64_t term) {
    return term > 0 ? atomic_add(total, term) : 0;
}

void flush_local_queue(FrontierContext *context, LocalQueue *local_queue) {
    const AdvanceStats *stats = &local_queue->stats;
    memcpy(context->next_frontier + add_if_nonzero(&context->stats.queued_count, stats->queued_count),
           local_queue->queue, stats->queued_count * sizeof *local_queue->queue);
    add_if_nonzero(&context->stats.edge_count, stats->edge_count);
    add_if_nonzero(&context->stats.sum, stats->sum);
    add_if_nonzero(&context->stats.fetched_bytes, stats->fetched_bytes);
    fetch_max(&context->stats.maximum, stats->maximum);
    local_queue->stats = (AdvanceStats){};
}

AdvanceStats advance_frontier(FrontierContext *context, const void *state, AdvanceScope scope,
                              Task vertex_task, Task hub_task) {
    Job *job = context->job;
    context->state = state;
    context->scope = scope;
    context->hub_count = 0;
    context->stats = (AdvanceStats){};
    run_parallel_loop(job,
                      scope == SCOPE_ALL_VERTICES ? context->graph->vertex_count : context->frontier_size,
                      VERTICES_PER_TASK, vertex_task, context);
    for (size_t i = 0; i < context->hub_count; i++) {
        context->hub = &context->graph->hubs[i].range;
        run_parallel_loop(job, context->hub->end - context->hub->begin, MAX_CPU_RANGE_EDGES / 4, hub_task,
                          context);
    }
    job->streamed_bytes += context->stats.fetched_bytes;

    uint32_t *previous_frontier = context->frontier;
    context->frontier = context->next_frontier;
    context->next_frontier = previous_frontier;
    context->frontier_size = context->stats.queued_count = is_job_ok(job) ? context->stats.queued_count : 0;
    return context->stats;
}
