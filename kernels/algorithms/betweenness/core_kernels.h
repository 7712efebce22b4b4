/* Kernels that prune leaves and renumber the core; see core.h. */
#include "graph/edge.h"
#include "primitives/parallel.h"

/* Sorts after the key of every vertex in the core. */
constexpr uint64_t OUTSIDE_CORE_KEY = (uint64_t)1 << 63;

typedef struct {
    Edge *edges;
    uint64_t *costs;
    const uint64_t *degrees; /* incoming */
    const uint64_t *anchors; /* the maximum of encode_anchor() over the out-neighbors */
    const uint32_t *sizes;   /* see LeafPruning */
    uint64_t *keys;
    uint64_t *vertices;    /* by core index: the vertex of the graph */
    uint32_t *permutation; /* the inverse of `vertices` */
    double *core_sizes;
    double cost_scale;
} CoreBuildArgs;

HOST_DEVICE uint32_t emit_degree_term(const CoreBuildArgs *args, size_t i, uint64_t *term) {
    *term = 1;
    return get_edge_target(args->edges[i]);
}

SCATTER_REDUCE(count_in_degrees, CoreBuildArgs, uint64_t, emit_degree_term, add_uint64, add_uint64_atomically)

/* Adds the source of edge i to its target's sum. At degree 1, that sum is the only neighbor. */
HOST_DEVICE uint32_t emit_neighbor_index(const CoreBuildArgs *args, size_t i, uint64_t *term) {
    *term = get_edge_source(args->edges[i]);
    return get_edge_target(args->edges[i]);
}

SCATTER_REDUCE(sum_neighbor_indexes, CoreBuildArgs, uint64_t, emit_neighbor_index, add_uint64,
               add_uint64_atomically)

/* Returns a key that orders vertices by in-degree, with `vertex` in its low 32 bits. */
HOST_DEVICE uint64_t encode_anchor(const CoreBuildArgs *args, uint32_t vertex) {
    return args->degrees[vertex] << 32 | vertex;
}

HOST_DEVICE uint32_t emit_anchor_candidate(const CoreBuildArgs *args, size_t i, uint64_t *term) {
    *term = encode_anchor(args, get_edge_target(args->edges[i]));
    return get_edge_source(args->edges[i]);
}

SCATTER_REDUCE(find_anchors, CoreBuildArgs, uint64_t, emit_anchor_candidate, max_uint64,
               max_uint64_atomically)

/* Returns the vertex of highest in-degree among `vertex` and its out-neighbors. */
HOST_DEVICE uint32_t get_anchor(const CoreBuildArgs *args, uint32_t vertex) {
    return args->anchors[vertex] > encode_anchor(args, vertex) ? (uint32_t)args->anchors[vertex] : vertex;
}

/* Sets the sort key of `vertex` to its anchor's anchor, then its anchor. Counts it if it is in the core. */
HOST_DEVICE void compute_anchor_key(const CoreBuildArgs *args, size_t vertex, size_t *core_vertex_count) {
    uint32_t anchor = get_anchor(args, (uint32_t)vertex);
    args->keys[vertex] =
        args->sizes[vertex] > 0 ? (uint64_t)get_anchor(args, anchor) << 32 | anchor : OUTSIDE_CORE_KEY;
    args->vertices[vertex] = vertex;
    *core_vertex_count += args->sizes[vertex] > 0;
}

PARALLEL_REDUCE(compute_anchor_keys, CoreBuildArgs, size_t, compute_anchor_key, add_counts)

HOST_DEVICE void renumber_core_vertex(const CoreBuildArgs *args, size_t core_index) {
    args->permutation[args->vertices[core_index]] = (uint32_t)core_index;
    args->core_sizes[core_index] = args->sizes[args->vertices[core_index]];
}

PARALLEL_FOR(renumber_core_vertices, CoreBuildArgs, renumber_core_vertex)

/* If no cost exceeds this, the length of a path cannot overflow. */
constexpr double MAX_SAFE_COST = 0x1p990;

HOST_DEVICE void count_unsafe_cost(const CoreBuildArgs *args, size_t i, size_t *count) {
    *count += bits_to_double(args->costs[i]) > MAX_SAFE_COST;
}

PARALLEL_REDUCE(count_unsafe_costs, CoreBuildArgs, size_t, count_unsafe_cost, add_counts)

/* Renumbers the endpoints of edge i and scales its cost, or drops it if an endpoint was pruned. */
HOST_DEVICE void renumber_core_edge(const CoreBuildArgs *args, size_t i, size_t *dropped_count) {
    uint32_t source = get_edge_source(args->edges[i]), target = get_edge_target(args->edges[i]);
    bool is_kept = args->sizes[source] > 0 && args->sizes[target] > 0;
    args->edges[i] = is_kept ? make_edge(args->permutation[source], args->permutation[target]) : DROPPED_EDGE;
    *dropped_count += !is_kept;
    if (args->cost_scale != 1)
        args->costs[i] = double_to_bits(bits_to_double(args->costs[i]) * args->cost_scale);
}

PARALLEL_REDUCE(renumber_core_edges, CoreBuildArgs, size_t, renumber_core_edge, add_counts)
