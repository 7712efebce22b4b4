#include "graph/transition_matrix_kernels.h"

/* The bits of a sort key that determine the order. */
constexpr int SORT_KEY_MASK = 2 * NO_IN_EDGE_FLAG - 1;

/* Sets the permutation, row_count and inverse_out_degrees of args->matrix. */
static void compute_permutation(Job *job, MatrixBuildArgs *args) {
    TransitionMatrix *matrix = &args->matrix;
    size_t vertex_count = matrix->vertex_count;
    args->has_in_edge = allocate_on_device(job, vertex_count);
    args->out_degrees = count_out_degrees(job, matrix->edge_count, vertex_count, *args);
    args->sort_keys = allocate_on_device(job, vertex_count * sizeof *args->sort_keys);
    matrix->row_count = compute_sort_keys(job, vertex_count, *args);
    sort_on_device(job, &args->sort_keys, &(uint64_t *){nullptr}, vertex_count, SORT_KEY_MASK);

    matrix->permutation = allocate_on_device(job, vertex_count * sizeof *matrix->permutation);
    matrix->inverse_out_degrees = allocate_on_device(job, vertex_count * sizeof *matrix->inverse_out_degrees);
    assign_matrix_indexes(job, vertex_count, *args);
    free_array(job, args->sort_keys);
    free_array(job, args->out_degrees);
    free_array(job, args->has_in_edge);
}

/* Divides each weight by the sum of its source's weights, and sets inverse_out_degrees to 1 or 0. */
static void normalize_weights(Job *job, MatrixBuildArgs *args) {
    size_t vertex_count = args->matrix.vertex_count, edge_count = args->matrix.edge_count;
    args->max_weights = find_max_weights(job, edge_count, vertex_count, *args);
    args->weight_sums = sum_scaled_weights(job, edge_count, vertex_count, *args);
    set_divisors(job, vertex_count, *args);
    divide_weights(job, edge_count, *args);
    mark_dangling_vertices(job, vertex_count, *args);
    free_array(job, args->weight_sums);
    free_array(job, args->max_weights);
}

TransitionMatrix build_transition_matrix(EdgeList *edge_list) {
    Job *job = edge_list->job;
    size_t edge_count = edge_list->edge_count;
    MatrixBuildArgs args = {.edges = edge_list->edges,
                            .values = edge_list->values,
                            .matrix = {.vertex_count = edge_list->vertex_count, .edge_count = edge_count}};
    TransitionMatrix *matrix = &args.matrix;
    compute_permutation(job, &args);
    permute_vertices(edge_list, matrix->permutation);
    edge_list->edges = edge_list->values = nullptr;
    if (args.values != nullptr)
        normalize_weights(job, &args);

    /* Each row is also sorted by source, so that consecutive edges read the same cache lines. */
    sort_on_device(job, &args.edges, &args.values, edge_count,
                   make_edge(get_vertex_mask(matrix->vertex_count), get_vertex_mask(matrix->row_count)));

    matrix->weights = (double *)args.values;
    matrix->sources =
        allocate_on_device(job, (edge_count + CONTRIBUTION_PREFETCH_DISTANCE) * sizeof *matrix->sources);
    matrix->first_rows = allocate_on_device(job, (edge_count / TILE_EDGES + 1) * sizeof *matrix->first_rows);
    compress_rows(job, edge_count, args);
    free_array(job, args.edges);
    return *matrix;
}

TransitionMatrix get_transition_view(Job *job, Graph *graph, bool directed) {
    const TransitionMatrix *cached = graph->views[VIEW_TRANSITION_MATRIX][directed];
    if (cached != nullptr)
        return *cached;
    EdgeList edge_list = copy_edges(job, graph, true);
    if (!directed)
        symmetrize_edges(&edge_list);
    TransitionMatrix matrix = build_transition_matrix(&edge_list);
    cache_view(job, graph, VIEW_TRANSITION_MATRIX, directed, &matrix, sizeof matrix,
               (const void *[]){matrix.permutation, matrix.sources, matrix.weights, matrix.first_rows,
                                matrix.inverse_out_degrees},
               5);
    return matrix;
}

EdgeStore open_transition_matrix(Job *job, TransitionMatrix *matrix) {
    size_t tile_count = matrix->edge_count / TILE_EDGES + 1;
    matrix->permutation =
        ensure_on_device(job, matrix->permutation, matrix->vertex_count * sizeof *matrix->permutation);
    matrix->inverse_out_degrees = ensure_on_device(
        job, matrix->inverse_out_degrees, matrix->vertex_count * sizeof *matrix->inverse_out_degrees);
    matrix->first_rows = ensure_on_device(job, matrix->first_rows, tile_count * sizeof *matrix->first_rows);
    return open_edge_store(job, (EdgeColumns){matrix->sources, (const uint64_t *)matrix->weights},
                           matrix->edge_count, STORE_SCANNED);
}

typedef struct {
    const TransitionMatrix *matrix;
    const uint64_t *contributions;
    uint64_t *sums;
} MultiplyArgs;

/* Multiplies by the `count` edges from index `first`, which scan_edge_store() has put in device memory. */
static void multiply_partition(Job *job, EdgeColumns edges, size_t first, size_t count, void *data) {
    const MultiplyArgs *args = data;
    TransitionMatrix partition = *args->matrix;
    partition.edge_count = count;
    partition.sources = (uint32_t *)edges.vertices;
    partition.weights = (double *)edges.words;
    partition.first_rows += first / TILE_EDGES;
    DISPATCH(job, cpu_multiply_tiles, cuda_multiply_tiles, &partition, args->contributions, args->sums);
}

void multiply_transition_matrix(Job *job, const TransitionMatrix *matrix, const EdgeStore *edges,
                                const uint64_t *contributions, uint64_t *sums) {
    scan_edge_store(job, edges, multiply_partition, &(MultiplyArgs){matrix, contributions, sums});
}
