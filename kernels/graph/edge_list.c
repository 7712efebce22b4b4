#include "graph/edge_list.h"
#include "graph/edge_list_kernels.h"

/* Returns a copy of `column` with `capacity` elements, and frees `column`. */
static uint64_t *resize_column(const EdgeList *edge_list, uint64_t *column, size_t capacity) {
    uint64_t *resized = allocate_on_device(edge_list->job, capacity * sizeof *resized);
    copy_memory(edge_list->job, resized, column, edge_list->edge_count * sizeof *resized);
    free_array(edge_list->job, column);
    return resized;
}

void resize_edge_list(EdgeList *edge_list, size_t capacity, bool has_values) {
    edge_list->edges = resize_column(edge_list, edge_list->edges, capacity);
    if (has_values)
        edge_list->values = resize_column(edge_list, edge_list->values, capacity);
}

void symmetrize_edges(EdgeList *edge_list) {
    size_t count = edge_list->edge_count;
    resize_edge_list(edge_list, 2 * count, edge_list->values != nullptr);
    if (!is_job_ok(edge_list->job))
        return;
    uint64_t *new_values = edge_list->values != nullptr ? edge_list->values + count : nullptr;
    edge_list->edge_count += append_reversed_edges(
        edge_list->job, count,
        (EdgeCopyArgs){edge_list->edges, edge_list->values, edge_list->edges + count, new_values});
}

void reverse_edges(EdgeList *edge_list) {
    swap_endpoints(edge_list->job, edge_list->edge_count, (EdgeCopyArgs){.new_edges = edge_list->edges});
}

void permute_vertices(EdgeList *edge_list, const uint32_t *permutation) {
    permute_endpoints(edge_list->job, edge_list->edge_count,
                      (PermuteEndpointsArgs){edge_list->edges, permutation});
}

void compact_edges(EdgeList *edge_list, size_t dropped_count) {
    Job *job = edge_list->job;
    if (dropped_count == 0)
        return;
    size_t kept_count = edge_list->edge_count - dropped_count;
    EdgeCopyArgs args = {
        edge_list->edges, edge_list->values, allocate_on_device(job, kept_count * sizeof(Edge)),
        edge_list->values != nullptr ? allocate_on_device(job, kept_count * sizeof(uint64_t)) : nullptr};
    copy_retained_edges(job, edge_list->edge_count, args);
    free_array(job, edge_list->edges);
    free_array(job, edge_list->values);
    edge_list->edges = args.new_edges;
    edge_list->values = args.new_values;
    edge_list->edge_count = kept_count;
}
