#include "primitives/traversal.h"

Traversal open_traversal(Job *job, const AdjacencyView *view, uint32_t source) {
    Adjacency outgoing = view->adjacency;
    size_t vertex_count = view->vertex_count;
    size_t max_hub_count =
        min_size(vertex_count,
                 view->edge_count / (job->device == DEVICE_GPU ? MAX_GPU_RANGE_EDGES : MAX_CPU_RANGE_EDGES));
    Traversal traversal = {.vertex_count = vertex_count,
                           .offsets = ensure_on_device(job, (void *)outgoing.offsets,
                                                       (vertex_count + 1) * sizeof *outgoing.offsets),
                           .source = source,
                           .frontier = allocate_on_device(job, vertex_count * sizeof(uint32_t)),
                           .next_frontier = allocate_on_device(job, vertex_count * sizeof(uint32_t)),
                           .hubs = allocate_on_device(job, max_hub_count * sizeof(Hub))};
    traversal.edges =
        open_edge_store(job, (EdgeColumns){outgoing.neighbors, (const uint64_t *)outgoing.costs},
                        view->edge_count, STORE_TRAVERSED);
    return traversal;
}
