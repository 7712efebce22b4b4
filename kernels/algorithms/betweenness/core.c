/* Leaf pruning, and the construction of the core; see core.h. */
#include "algorithms/betweenness/core.h"
#include "algorithms/betweenness/core_kernels.h"
#include "algorithms/components/components.h"

/* Host arrays by vertex. The totals of a component are indexed by its label. */
typedef struct {
    uint64_t *degrees;
    uint64_t *neighbor_sums;
    uint32_t *labels;
    uint32_t *component_sizes;
    uint32_t *component_source_counts;
} PruningState;

/*
 * Merges `leaf` into its only neighbor, and returns that parent. Every path that leaves the leaf's subtree
 * passes through the parent or ends there.
 */
static size_t prune_leaf(const PruningState *state, LeafPruning *pruning, size_t leaf) {
    size_t parent = state->neighbor_sums[leaf];
    double outside_target_count = state->component_sizes[state->labels[leaf]] - pruning->sizes[leaf] - 1;
    pruning->scores[parent] += pruning->source_counts[leaf] * outside_target_count;
    pruning->sizes[parent] += pruning->sizes[leaf];
    pruning->source_counts[parent] += pruning->source_counts[leaf];
    state->neighbor_sums[parent] -= leaf;
    state->degrees[parent]--;
    state->degrees[leaf] = 0;
    return parent;
}

/* Prunes leaves until none is left, and completes `pruning`. Expects subtrees of one vertex each. */
static void prune_trees(Job *job, const PruningState *state, LeafPruning *pruning, size_t vertex_count) {
    for (size_t vertex = 0; vertex < vertex_count && poll_periodically(job, vertex); vertex++) {
        state->component_sizes[state->labels[vertex]]++;
        state->component_source_counts[state->labels[vertex]] += pruning->source_counts[vertex];
    }
    for (size_t vertex = 0, pruned_count = 0; vertex < vertex_count && poll_periodically(job, vertex);
         vertex++)
        for (size_t leaf = vertex; state->degrees[leaf] == 1 && poll_periodically(job, pruned_count++);)
            leaf = prune_leaf(state, pruning, leaf);

    /* Every path from outside a vertex's subtree to one of its descendants passes through the vertex. */
    for (size_t vertex = 0; vertex < vertex_count && poll_periodically(job, vertex); vertex++) {
        double outside_source_count =
            state->component_source_counts[state->labels[vertex]] - pruning->source_counts[vertex];
        pruning->scores[vertex] += outside_source_count * (pruning->sizes[vertex] - 1);
        if (state->degrees[vertex] == 0)
            pruning->sizes[vertex] = 0;
    }
}

LeafPruning prune_leaves(const EdgeList *edge_list, const bool *is_source, bool directed) {
    Job *job = edge_list->job;
    size_t vertex_count = edge_list->vertex_count, edge_count = edge_list->edge_count,
           count_bytes = vertex_count * sizeof(uint32_t);
    LeafPruning pruning = {allocate_on_host(job, count_bytes), allocate_on_host(job, count_bytes),
                           allocate_on_host(job, vertex_count * sizeof(double))};
    for (size_t vertex = 0; vertex < vertex_count && poll_periodically(job, vertex); vertex++) {
        pruning.sizes[vertex] = 1;
        pruning.source_counts[vertex] = is_source[vertex];
    }
    if (directed)
        return pruning;

    CoreBuildArgs args = {.edges = edge_list->edges};
    size_t sum_bytes = vertex_count * sizeof(uint64_t);
    PruningState state = {
        move_to_host(job, count_in_degrees(job, edge_count, vertex_count, args), sum_bytes),
        move_to_host(job, sum_neighbor_indexes(job, edge_count, vertex_count, args), sum_bytes),
        move_to_host(job, label_components(edge_list, PHASE_BUILD), count_bytes),
        allocate_on_host(job, count_bytes), allocate_on_host(job, count_bytes)};
    prune_trees(job, &state, &pruning, vertex_count);
    free_array(job, state.component_source_counts);
    free_array(job, state.component_sizes);
    free_array(job, state.labels);
    free_array(job, state.neighbor_sums);
    free_array(job, state.degrees);
    return pruning;
}

/*
 * Sets args->vertices to all vertices, with the core's first and sorted by anchor. Returns the core's size.
 *
 * Vertices with an edge to the same hub have similar distances to all others. As sources of one group they
 * need the same edges in the same passes, and as neighbors they are read at about the same time.
 */
static size_t sort_by_anchor(const EdgeList *edge_list, CoreBuildArgs *args) {
    Job *job = edge_list->job;
    size_t vertex_count = edge_list->vertex_count;
    args->degrees = count_in_degrees(job, edge_list->edge_count, vertex_count, *args);
    args->anchors = find_anchors(job, edge_list->edge_count, vertex_count, *args);
    args->keys = allocate_on_device(job, vertex_count * sizeof *args->keys);
    args->vertices = allocate_on_device(job, vertex_count * sizeof *args->vertices);
    size_t core_vertex_count = compute_anchor_keys(job, vertex_count, *args);
    uint64_t mask =
        core_vertex_count > 0
            ? make_edge(get_vertex_mask(vertex_count), get_vertex_mask(vertex_count)) | OUTSIDE_CORE_KEY
            : 0;
    sort_on_device(job, &args->keys, &args->vertices, vertex_count, mask);
    free_array(job, args->keys);
    free_array(job, args->anchors);
    free_array(job, args->degrees);
    return core_vertex_count;
}

TwoCore build_core(EdgeList *edge_list, const LeafPruning *pruning, bool directed, CostType cost_type,
                   const uint64_t **vertices) {
    Job *job = edge_list->job;
    CoreBuildArgs args = {.edges = edge_list->edges,
                          .costs = edge_list->values,
                          .sizes =
                              upload_array(job, pruning->sizes, edge_list->vertex_count * sizeof(uint32_t))};
    size_t count = sort_by_anchor(edge_list, &args);
    args.permutation = allocate_on_device(job, edge_list->vertex_count * sizeof *args.permutation);
    args.core_sizes = allocate_on_device(job, count * sizeof *args.core_sizes);
    renumber_core_vertices(job, count, args);
    *vertices = move_to_host(job, args.vertices, count * sizeof **vertices);

    bool may_overflow = edge_list->values != nullptr && cost_type != COST_INTEGER &&
                        count_unsafe_costs(job, edge_list->edge_count, args) > 0;
    args.cost_scale = may_overflow ? MAX_SAFE_COST * 0x1p-1024 : 1;
    compact_edges(edge_list, renumber_core_edges(job, edge_list->edge_count, args));
    free_array(job, args.permutation);
    free_array(job, args.sizes);

    EdgeList core_edges = {.job = job,
                           .vertex_count = count,
                           .edge_count = edge_list->edge_count,
                           .edges = edge_list->edges,
                           .values = edge_list->values};
    edge_list->edges = edge_list->values = nullptr;
    TwoCore core = {.vertex_count = count,
                    .edge_count = core_edges.edge_count,
                    .incoming = build_incoming_adjacency(&core_edges),
                    .sizes = args.core_sizes,
                    .cost_format = {cost_type, args.cost_scale},
                    .scores = allocate_on_device(job, count * sizeof(double))};
    core.outgoing = core.incoming;
    if (directed) {
        reverse_edges(&core_edges);
        core.outgoing = build_incoming_adjacency(&core_edges);
    }
    free_array(job, core_edges.edges);
    free_array(job, core_edges.values);
    return core;
}
