/* The kernels that build a TransitionMatrix. */
#include "graph/transition_matrix.h"
#include "primitives/parallel.h"

/* A sort key has the vertex in its high 32 bits, then this flag, then the out-degree class in 10 bits. */
constexpr int NO_IN_EDGE_FLAG = 1024;

typedef struct {
    Edge *edges;
    uint64_t *values;
    uint8_t *has_in_edge;
    const uint64_t *out_degrees;
    uint64_t *sort_keys;
    const uint64_t *max_weights; /* by source: the bits of its maximum weight */
    const int128_t *weight_sums; /* by source: the sum of its weights, with the maximum scaled to 2^62 */
    TransitionMatrix matrix;
} MatrixBuildArgs;

/* Counts edge `i` for its source, and sets has_in_edge for its target. */
HOST_DEVICE uint32_t count_out_edge(const MatrixBuildArgs *args, size_t i, uint64_t *term) {
    uint8_t *has_in_edge = &args->has_in_edge[get_edge_target(args->edges[i])];
    if (!LOAD_RELAXED(has_in_edge))
        STORE_RELAXED(has_in_edge, 1);
    *term = 1;
    return get_edge_source(args->edges[i]);
}

SCATTER_REDUCE(count_out_degrees, MatrixBuildArgs, uint64_t, count_out_edge, add_uint64,
               add_uint64_atomically)

/* The degree class is the exponent and four mantissa bits of the out-degree plus 1, in decreasing order. */
HOST_DEVICE void compute_sort_key(const MatrixBuildArgs *args, size_t vertex, size_t *row_count) {
    uint64_t degree_class =
        (double_to_bits((double)(args->out_degrees[vertex] + 1)) - double_to_bits(1)) >> 48;
    args->sort_keys[vertex] = vertex << 32 | (args->has_in_edge[vertex] ? 0 : NO_IN_EDGE_FLAG) |
                              (NO_IN_EDGE_FLAG - 1 - degree_class);
    *row_count += args->has_in_edge[vertex];
}

PARALLEL_REDUCE(compute_sort_keys, MatrixBuildArgs, size_t, compute_sort_key, add_counts)

/* Gives `index` to the vertex of the sorted key at `index`, and sets its inverse out-degree. */
HOST_DEVICE void assign_matrix_index(const MatrixBuildArgs *args, size_t index) {
    size_t vertex = args->sort_keys[index] >> 32;
    args->matrix.permutation[vertex] = (uint32_t)index;
    args->matrix.inverse_out_degrees[index] =
        args->out_degrees[vertex] > 0 ? 1 / (double)args->out_degrees[vertex] : 0;
}

PARALLEL_FOR(assign_matrix_indexes, MatrixBuildArgs, assign_matrix_index)

/* Non-negative doubles have the same order as their bits, so an integer maximum suffices. */
HOST_DEVICE uint32_t get_weight_bits(const MatrixBuildArgs *args, size_t i, uint64_t *term) {
    *term = args->values[i];
    return get_edge_source(args->edges[i]);
}

SCATTER_REDUCE(find_max_weights, MatrixBuildArgs, uint64_t, get_weight_bits, max_uint64,
               max_uint64_atomically)

/*
 * Scales weight `i` so that its source's maximum is 2^62. A scale per source preserves small weights when
 * other sources have huge ones.
 */
HOST_DEVICE uint32_t scale_weight(const MatrixBuildArgs *args, size_t i, int128_t *term) {
    uint32_t source = get_edge_source(args->edges[i]);
    double scaled = args->values[i] != 0
                        ? bits_to_double(args->values[i]) / bits_to_double(args->max_weights[source]) * 0x1p62
                        : 0;
    args->values[i] = double_to_bits(scaled);
    *term = round_to_fixed_point(scaled);
    return source;
}

SCATTER_REDUCE(sum_scaled_weights, MatrixBuildArgs, int128_t, scale_weight, add_int128, add_int128_atomically)

/* inverse_out_degrees temporarily holds the weight sums, until mark_dangling_vertices(). */
HOST_DEVICE void set_divisor(const MatrixBuildArgs *args, size_t index) {
    args->matrix.inverse_out_degrees[index] = int128_to_double(args->weight_sums[index]);
}

PARALLEL_FOR(set_divisors, MatrixBuildArgs, set_divisor)

HOST_DEVICE void divide_weight(const MatrixBuildArgs *args, size_t i) {
    if (args->values[i] != 0)
        args->values[i] = double_to_bits(bits_to_double(args->values[i]) /
                                         args->matrix.inverse_out_degrees[get_edge_source(args->edges[i])]);
}

PARALLEL_FOR(divide_weights, MatrixBuildArgs, divide_weight)

HOST_DEVICE void mark_dangling_vertex(const MatrixBuildArgs *args, size_t index) {
    args->matrix.inverse_out_degrees[index] = args->matrix.inverse_out_degrees[index] > 0;
}

PARALLEL_FOR(mark_dangling_vertices, MatrixBuildArgs, mark_dangling_vertex)

/* Writes sorted edge `i` to `sources`, and its row to first_rows if it starts a tile. */
HOST_DEVICE void compress_edge(const MatrixBuildArgs *args, size_t i) {
    uint32_t row = get_edge_target(args->edges[i]);
    bool is_last = i + 1 == args->matrix.edge_count || get_edge_target(args->edges[i + 1]) != row;
    args->matrix.sources[i] = get_edge_source(args->edges[i]) | (is_last ? ROW_END : 0);
    if (i % TILE_EDGES == 0)
        args->matrix.first_rows[i / TILE_EDGES] = row;
}

PARALLEL_FOR(compress_rows, MatrixBuildArgs, compress_edge)
