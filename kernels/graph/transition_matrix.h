/*
 * The sparse matrix of a PageRank iteration, with a row of incoming edges per vertex.
 *
 * Vertices are permuted to matrix indexes. Those with an incoming edge come first, so that no row is empty.
 * Within both groups they are ordered by decreasing class of out-degree, so that the most frequently read
 * contributions share cache lines. The format is CSR with an end-of-row flag instead of offsets, which allows
 * tiles of equal edge count whatever the degrees.
 */
#ifndef GRAPHRANK_GRAPH_TRANSITION_MATRIX_H
#define GRAPHRANK_GRAPH_TRANSITION_MATRIX_H

#include "graph/graph.h"
#include "runtime/dispatch.h"
#include "runtime/edge_store.h"

constexpr int TILE_EDGES = STORE_UNIT;
/* `sources` has this many spare elements, so that prefetching needs no bounds check. */
constexpr int CONTRIBUTION_PREFETCH_DISTANCE = 64;
constexpr uint32_t ROW_END = (uint32_t)1 << 31;

typedef struct {
    size_t vertex_count;
    size_t row_count; /* vertices with an incoming edge */
    size_t edge_count;
    uint32_t *permutation;       /* by vertex: its matrix index */
    uint32_t *sources;           /* by edge: its source's index, with ROW_END on the last edge of a row */
    double *weights;             /* by edge: its fraction of the source's total weight; NULL if unweighted */
    uint32_t *first_rows;        /* by tile: the row of its first edge */
    double *inverse_out_degrees; /* by index: 0 if dangling; else 1 if weighted, or 1 / out-degree */
} TransitionMatrix;

/* Returns the matrix of edge_list, whose arrays it consumes. The list's values, if any, are weights. */
TransitionMatrix build_transition_matrix(EdgeList *edge_list);

/* Returns the matrix of the graph's edges and weights. The graph caches and owns it. */
TransitionMatrix get_transition_view(Job *job, Graph *graph, bool directed);

/*
 * Points the per-vertex and per-tile arrays of `matrix` to memory of the job's device, and returns its edges.
 * Call it after the other allocations: the edges use the remaining device memory.
 */
EdgeStore open_transition_matrix(Job *job, TransitionMatrix *matrix);

/*
 * Returns a vertex's element of the input vector, from its rank times the fixed-point scale: the fixed-point
 * term of each outgoing edge, or if is_weighted the bits of scaled_rank.
 */
HOST_DEVICE uint64_t compute_contribution(double scaled_rank, double inverse_out_degree, bool is_weighted) {
    return is_weighted ? double_to_bits(scaled_rank)
                       : (uint64_t)round_to_fixed_point(scaled_rank * inverse_out_degree);
}

/* Returns the fixed-point term of an edge of a weighted matrix. */
HOST_DEVICE uint64_t compute_weighted_term(uint64_t contribution, double weight) {
    return (uint64_t)round_to_fixed_point(bits_to_double(contribution) * weight);
}

/* Writes the product of `matrix` and `contributions` to `sums`, which must be row_count zeros. */
void multiply_transition_matrix(Job *job, const TransitionMatrix *matrix, const EdgeStore *edges,
                                const uint64_t *contributions, uint64_t *sums);

/* Each adds the product of a partition of whole tiles, in device memory, to `sums`. */
EXTERN_C void cpu_multiply_tiles(Job *job, const TransitionMatrix *matrix, const uint64_t *contributions,
                                 uint64_t *sums);
EXTERN_C void cuda_multiply_tiles(Job *job, const TransitionMatrix *matrix, const uint64_t *contributions,
                                  uint64_t *sums);

#endif
