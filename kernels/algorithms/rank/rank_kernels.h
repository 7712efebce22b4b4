/* The kernels of rank.c. Vectors are in matrix order, unless a comment says otherwise. */
#include "graph/transition_matrix.h"
#include "primitives/parallel.h"

typedef struct {
    TransitionMatrix matrix;
    const double *previous_ranks;
    double *next_ranks;
    uint64_t *contributions;
    uint64_t *sums;
    double scale;     /* the fixed-point value of rank 1, in the new contributions and totals */
    double sum_scale; /* the damping divided by the scale of the contributions in `sums` */

    /* The teleport term of a vertex, to be multiplied by its personalization unless that is NULL. */
    double teleport_with_in_edge;
    double teleport_without_in_edge;
    const double *personalization;
} RankUpdateArgs;

/* Sums over the vertices in fixed point, and the maximum absolute change as a double. */
typedef struct {
    uint64_t total;
    uint64_t non_dangling_mass; /* the rank of vertices with an outgoing edge */
    uint64_t change;
    double max_change;
} RankTotals;

/* Writes the contribution of the vertex at `index` from its `rank`, and adds the rank to `totals`. */
HOST_DEVICE void set_contribution(const RankUpdateArgs *args, size_t index, double rank, RankTotals *totals) {
    double scaled_rank = rank * args->scale, inverse_out_degree = args->matrix.inverse_out_degrees[index];
    uint64_t fixed_point_rank = (uint64_t)round_to_fixed_point(scaled_rank);
    args->contributions[index] =
        compute_contribution(scaled_rank, inverse_out_degree, args->matrix.weights != nullptr);
    totals->total += fixed_point_rank;
    totals->non_dangling_mass += inverse_out_degree > 0 ? fixed_point_rank : 0;
}

/* Computes the next rank and contribution at `index` from its row's sum, and clears that sum. */
HOST_DEVICE void update_rank(const RankUpdateArgs *args, size_t index, RankTotals *totals) {
    bool has_in_edge = index < args->matrix.row_count;
    double rank = has_in_edge ? args->teleport_with_in_edge : args->teleport_without_in_edge;
    if (args->personalization != nullptr)
        rank *= args->personalization[index];
    if (has_in_edge)
        rank += (double)(int64_t)args->sums[index] * args->sum_scale;
    double change = fabs(rank - args->previous_ranks[index]);
    set_contribution(args, index, rank, totals);
    args->next_ranks[index] = rank;
    if (has_in_edge)
        args->sums[index] = 0; /* after the loads, which this store would delay */
    totals->change += (uint64_t)round_to_fixed_point(change * args->scale);
    totals->max_change = max_double(totals->max_change, change);
}

HOST_DEVICE void merge_rank_totals(RankTotals *totals, const RankTotals *other) {
    totals->total += other->total;
    totals->non_dangling_mass += other->non_dangling_mass;
    totals->change += other->change;
    totals->max_change = max_double(totals->max_change, other->max_change);
}

PARALLEL_REDUCE(update_ranks, RankUpdateArgs, RankTotals, update_rank, merge_rank_totals)

HOST_DEVICE void initialize_contribution(const RankUpdateArgs *args, size_t index, RankTotals *totals) {
    set_contribution(args, index, args->previous_ranks[index], totals);
}

PARALLEL_REDUCE(initialize_contributions, RankUpdateArgs, RankTotals, initialize_contribution,
                merge_rank_totals)

typedef struct {
    double *to;
    const double *from;
    const uint32_t *permutation;
    double value;
} VectorArgs;

HOST_DEVICE void fill_element(const VectorArgs *args, size_t index) {
    args->to[index] = args->value;
}

PARALLEL_FOR(fill_vector, VectorArgs, fill_element)

/* Copies an element from vertex order to matrix order. */
HOST_DEVICE void scatter_element(const VectorArgs *args, size_t vertex) {
    args->to[args->permutation[vertex]] = args->from[vertex];
}

PARALLEL_FOR(permute_to_matrix_order, VectorArgs, scatter_element)

/* Copies an element from matrix order to vertex order. */
HOST_DEVICE void gather_element(const VectorArgs *args, size_t vertex) {
    args->to[vertex] = args->from[args->permutation[vertex]];
}

PARALLEL_FOR(permute_to_vertex_order, VectorArgs, gather_element)

/* Reduced-rank extrapolation combines the iterates of this many consecutive iterations. */
constexpr int WINDOW_ITERATIONS = 5;

typedef struct {
    size_t count;
    double *iterates[WINDOW_ITERATIONS + 1]; /* in device memory; consecutive iterations */
    double max_changes[WINDOW_ITERATIONS];   /* the maximum absolute change of each iteration; nonzero */
} IterateWindow;

constexpr int GRAM_ELEMENT_COUNT = WINDOW_ITERATIONS * (WINDOW_ITERATIONS + 1) / 2;

typedef struct {
    IterateWindow window;
    double coefficients[WINDOW_ITERATIONS];
    double scale;
} ExtrapolationArgs;

/* The inner products of the window's changes: the lower triangle, in row-major order. */
typedef struct {
    int128_t products[GRAM_ELEMENT_COUNT];
} GramMatrix;

/* The coefficients scale each iteration's maximum change to 2^30, so a product is at most 2^60. */
HOST_DEVICE void add_gram_terms(const ExtrapolationArgs *args, size_t vertex, GramMatrix *gram) {
    double changes[WINDOW_ITERATIONS];
    for (int i = 0; i < WINDOW_ITERATIONS; i++)
        changes[i] =
            (args->window.iterates[i + 1][vertex] - args->window.iterates[i][vertex]) * args->coefficients[i];
    for (int i = 0; i < WINDOW_ITERATIONS; i++)
        for (int j = 0; j <= i; j++)
            gram->products[i * (i + 1) / 2 + j] += round_to_fixed_point(changes[i] * changes[j]);
}

HOST_DEVICE void merge_gram_matrices(GramMatrix *gram, const GramMatrix *other) {
    for (int i = 0; i < GRAM_ELEMENT_COUNT; i++)
        gram->products[i] += other->products[i];
}

PARALLEL_REDUCE(compute_gram_matrix, ExtrapolationArgs, GramMatrix, add_gram_terms, merge_gram_matrices)

typedef struct {
    int128_t change;
    int128_t total;
} CombinationTotals;

/* Saturates at 2^62, since a bad combination is unbounded. One saturated term is enough to reject it. */
HOST_DEVICE int64_t round_with_saturation(double value, double scale) {
    return round_to_fixed_point(min_double(value * scale, 0x1p62));
}

/*
 * Writes the combined rank of `vertex` to iterate 0. Clamping a negative rank to 0 can add twice its
 * magnitude to the residual.
 */
HOST_DEVICE void combine_vertex_iterates(const ExtrapolationArgs *args, size_t vertex,
                                         CombinationTotals *totals) {
    double rank = args->window.iterates[WINDOW_ITERATIONS][vertex], last_rank = rank, residual = 0;
    for (int i = 0; i < WINDOW_ITERATIONS; i++) {
        double next_rank = args->window.iterates[i + 1][vertex];
        rank += args->coefficients[i] * (next_rank - last_rank);
        residual += args->coefficients[i] * (next_rank - args->window.iterates[i][vertex]);
    }
    double clamped_rank = max_double(rank, 0);
    args->window.iterates[0][vertex] = clamped_rank;
    totals->change += round_with_saturation(fabs(residual) + 2 * (clamped_rank - rank), args->scale);
    totals->total += round_with_saturation(clamped_rank, args->scale * 0x1p-32);
}

HOST_DEVICE void merge_combination_totals(CombinationTotals *totals, const CombinationTotals *other) {
    totals->change += other->change;
    totals->total += other->total;
}

PARALLEL_REDUCE(combine_iterates, ExtrapolationArgs, CombinationTotals, combine_vertex_iterates,
                merge_combination_totals)
