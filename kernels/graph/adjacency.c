#include "graph/adjacency.h"
#include "graph/adjacency_kernels.h"
#include "primitives/array_primitives.h"

/* Sorts `edge_list` stably by target, and then by source if `by_source`. */
static SortedEdges sort_edges(EdgeList *edge_list, bool by_source) {
    uint32_t mask = get_vertex_mask(edge_list->vertex_count);
    sort_on_device(edge_list->job, &edge_list->edges, &edge_list->values, edge_list->edge_count,
                   make_edge(by_source ? mask : 0, mask));
    return (SortedEdges){
        .edges = edge_list->edges, .costs = edge_list->values, .count = edge_list->edge_count};
}

void simplify_edges(EdgeList *edge_list, bool directed) {
    Job *job = edge_list->job;
    size_t loop_count =
        normalize_edges(job, edge_list->edge_count, (EdgeNormalization){edge_list->edges, directed});
    /* DROPPED_EDGE sorts last, because only a self-loop has all bits of both vertex masks set. */
    sort_edges(edge_list, true);
    size_t non_loop_count = edge_list->edge_count - loop_count;

    /* Non-negative doubles are ordered like their bit patterns. */
    KeyValueArrays pairs = {edge_list->edges, edge_list->values, non_loop_count};
    reduce_segments(job, &pairs, REDUCTION_MINIMUM);
    edge_list->edges = pairs.keys;
    edge_list->values = pairs.values;
    edge_list->edge_count = pairs.count;

    if (!directed)
        symmetrize_edges(edge_list);
    else if (loop_count > 0 && pairs.count == non_loop_count) /* the arrays still hold the self-loops */
        resize_edge_list(edge_list, pairs.count, pairs.values != nullptr);
}

/* Returns the incoming edges of `edge_list` as CSR, whose `costs` alias edge_list->values. */
static Adjacency build_csr(EdgeList *edge_list, bool sort_neighbors) {
    Job *job = edge_list->job;
    SortedEdges sorted = sort_edges(edge_list, sort_neighbors);
    sorted.offset_count = edge_list->vertex_count + 1;
    sorted.offsets = allocate_on_device(job, sorted.offset_count * sizeof *sorted.offsets);
    sorted.neighbors = allocate_on_device(job, sorted.count * sizeof *sorted.neighbors);
    find_offsets(job, edge_list->vertex_count / VERTICES_PER_OFFSET_ITEM + 1, sorted);
    list_neighbors(job, sorted.count, sorted);
    return (Adjacency){sorted.offsets, sorted.neighbors, (const double *)sorted.costs};
}

Adjacency build_incoming_adjacency(EdgeList *edge_list) {
    Adjacency incoming = build_csr(edge_list, true);
    if (incoming.costs != nullptr) {
        double *costs = allocate_on_device(edge_list->job, edge_list->edge_count * sizeof *costs);
        copy_memory(edge_list->job, costs, incoming.costs, edge_list->edge_count * sizeof *costs);
        incoming.costs = costs;
    }
    return incoming;
}

Adjacency build_outgoing_adjacency(EdgeList *edge_list, bool directed, bool sort_neighbors) {
    (directed ? reverse_edges : symmetrize_edges)(edge_list);
    Adjacency outgoing = build_csr(edge_list, sort_neighbors);
    free_array(edge_list->job, edge_list->edges);
    edge_list->edges = edge_list->values = nullptr;
    return outgoing;
}

AdjacencyView get_outgoing_view(Job *job, Graph *graph, unsigned flags) {
    const AdjacencyView *cached = graph->views[VIEW_OUTGOING_ADJACENCY][flags];
    if (cached != nullptr)
        return *cached;
    EdgeList edge_list = copy_edges(job, graph, (flags & ADJACENCY_WITH_COSTS) != 0);
    Adjacency outgoing = build_outgoing_adjacency(&edge_list, (flags & ADJACENCY_UNDIRECTED) == 0,
                                                  (flags & ADJACENCY_SORTED) != 0);
    AdjacencyView view = {outgoing, edge_list.vertex_count, edge_list.edge_count};
    cache_view(job, graph, VIEW_OUTGOING_ADJACENCY, flags, &view, sizeof view,
               (const void *[]){outgoing.offsets, outgoing.neighbors, outgoing.costs}, 3);
    return view;
}
