/*
 * Weakly connected components. Returns the lowest vertex of each vertex's component.
 *
 * The method is concurrent union-find on the unsorted edge list, with sampling after Afforest (Sutton,
 * Ben-Nun and Barak, "Optimizing Parallel Graph Connectivity Computation via Subgraph Sampling", 2018). A
 * sample of the edges connects most of any large component. After path compression, most other edges cost two
 * reads.
 */
#include "algorithms/components/components.h"
#include "algorithms/components/components_kernels.h"
#include "runtime/edge_store.h"

constexpr int SAMPLES_PER_VERTEX = 2;

static void union_partition(Job *job, EdgeColumns edges, size_t first, size_t count, void *parents) {
    union_endpoints(job, count, (UnionFindArgs){parents, edges.words, count, 1});
}

uint32_t *label_components(const EdgeList *edge_list, Phase phase) {
    Job *job = edge_list->job;
    size_t vertex_count = edge_list->vertex_count, sample_count = SAMPLES_PER_VERTEX * vertex_count;
    UnionFindArgs args = {.parents = allocate_on_device(job, vertex_count * sizeof *args.parents),
                          .count = sample_count};
    EdgeStore store =
        open_edge_store(job, (EdgeColumns){.words = edge_list->edges}, edge_list->edge_count, STORE_SCANNED);
    initialize_parents(job, vertex_count, args);
    report_progress(job, phase, 0, 0);

    if (is_job_ok(job) && store.plan.resident_edges > 2 * sample_count) {
        args.edges = store.resident.words;
        args.stride = store.plan.resident_edges / sample_count;
        union_endpoints(job, sample_count, args);
        compress_paths(job, vertex_count, args);
    }
    scan_edge_store(job, &store, union_partition, args.parents);
    compress_paths(job, vertex_count, args);
    synchronize_device(job);
    return args.parents;
}

const uint32_t *compute_components(Job *job, const Graph *graph) {
    const EdgeList edge_list = borrow_edges(job, graph);
    const uint32_t *labels;
    move_job_to_gpu(job);
    do {
        labels = label_components(&edge_list, PHASE_COMPUTE);
        report_progress(job, PHASE_OUTPUT, 0, graph->vertex_count);
        labels = download_array(job, labels, graph->vertex_count * sizeof *labels);
    } while (fall_back_to_cpu(job));
    return labels;
}
