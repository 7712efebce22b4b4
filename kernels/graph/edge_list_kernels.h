/* The kernels of edge_list.c. */
#include "graph/edge.h"
#include "primitives/parallel.h"

typedef struct {
    Edge *edges;
    const uint32_t *permutation;
} PermuteEndpointsArgs;

HOST_DEVICE void permute_edge_endpoints(const PermuteEndpointsArgs *args, size_t i) {
    Edge edge = args->edges[i];
    args->edges[i] =
        make_edge(args->permutation[get_edge_source(edge)], args->permutation[get_edge_target(edge)]);
}

PARALLEL_FOR(permute_endpoints, PermuteEndpointsArgs, permute_edge_endpoints)

typedef struct {
    const Edge *edges;
    const uint64_t *values;
    Edge *new_edges;
    uint64_t *new_values;
} EdgeCopyArgs;

/* Writes `edge`, with the value of input edge `i`, at output_index. */
HOST_DEVICE void write_output_edge(const EdgeCopyArgs *args, size_t i, size_t output_index, Edge edge) {
    args->new_edges[output_index] = edge;
    if (args->values != nullptr)
        args->new_values[output_index] = args->values[i];
}

HOST_DEVICE bool has_distinct_endpoints(const EdgeCopyArgs *args, size_t i) {
    return get_edge_source(args->edges[i]) != get_edge_target(args->edges[i]);
}

HOST_DEVICE void write_reversed_edge(const EdgeCopyArgs *args, size_t i, size_t output_index) {
    write_output_edge(args, i, output_index, reverse_edge(args->edges[i]));
}

PARALLEL_SELECT(append_reversed_edges, EdgeCopyArgs, has_distinct_endpoints, write_reversed_edge)

HOST_DEVICE void swap_edge_endpoints(const EdgeCopyArgs *args, size_t i) {
    args->new_edges[i] = reverse_edge(args->new_edges[i]);
}

PARALLEL_FOR(swap_endpoints, EdgeCopyArgs, swap_edge_endpoints)

HOST_DEVICE bool is_edge_retained(const EdgeCopyArgs *args, size_t i) {
    return args->edges[i] != DROPPED_EDGE;
}

HOST_DEVICE void copy_retained_edge(const EdgeCopyArgs *args, size_t i, size_t output_index) {
    write_output_edge(args, i, output_index, args->edges[i]);
}

PARALLEL_SELECT(copy_retained_edges, EdgeCopyArgs, is_edge_retained, copy_retained_edge)
