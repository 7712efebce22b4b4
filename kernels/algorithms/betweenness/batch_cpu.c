/* The level pass of batch.h on the CPU's thread pool. */
#include <string.h>
#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "algorithms/betweenness/batch.h"
#include "cpu/thread_pool.h"

constexpr size_t VERTICES_PER_TASK = 256;
constexpr size_t EDGES_PER_CHUNK = 256;

/* A neighbor's row of values, and the mask of the sources whose value is to be added. */
typedef struct {
    const double *values;
    uint64_t mask;
} Neighbor;

/* Adds the masked rows of `count` neighbors to sums[SOURCES_PER_GROUP], which starts at zero if is_first. */
typedef void (*AddRowsFunction)(double *sums, const Neighbor *neighbors, size_t count, bool is_first);

static void add_rows_by_bit(double *sums, const Neighbor *neighbors, size_t count, bool is_first) {
    if (is_first)
        memset(sums, 0, SOURCES_PER_GROUP * sizeof *sums);
    for (size_t i = 0; i < count; i++)
        for (uint64_t mask = neighbors[i].mask; mask != 0; mask &= mask - 1)
            sums[__builtin_ctzll(mask)] += neighbors[i].values[__builtin_ctzll(mask)];
}

#ifdef __x86_64__
/* An AddRowsFunction that keeps the sums in registers. Each byte of a mask controls one load. */
__attribute__((target("avx512f"))) static void add_rows_by_vector(double *sums, const Neighbor *neighbors,
                                                                  size_t count, bool is_first) {
    __m512d partial_sums[SOURCES_PER_GROUP / 8];
    for (int k = 0; k < SOURCES_PER_GROUP / 8; k++)
        partial_sums[k] = _mm512_maskz_loadu_pd(is_first ? 0 : 0xFF, sums + 8 * k);
    for (size_t i = 0; i < count; i++)
        for (int k = 0; k < SOURCES_PER_GROUP / 8; k++)
            partial_sums[k] +=
                _mm512_maskz_loadu_pd(((const uint8_t *)&neighbors[i].mask)[k], neighbors[i].values + 8 * k);
    for (int k = 0; k < SOURCES_PER_GROUP / 8; k++)
        _mm512_storeu_pd(sums + 8 * k, partial_sums[k]);
}
#endif

static AddRowsFunction choose_add_rows_function(void) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f"))
        return add_rows_by_vector;
#endif
    return add_rows_by_bit;
}

/*
 * Sets sums[source], for each source in source_mask, to the sum of the values of the neighbors of `vertex`
 * in pass->neighbor_level. Neighbors are filtered without a branch, because the condition is unpredictable.
 */
static void sum_neighbor_values(const LevelPass *pass, size_t group, size_t vertex, uint64_t source_mask,
                                double *sums) {
    const Adjacency *edges = &pass->adjacency.edges;
    const double *values = pass->values + group * pass->vertex_count * SOURCES_PER_GROUP;
    uint64_t begin = edges->offsets[vertex],
             end = pass->neighbor_level != nullptr ? edges->offsets[vertex + 1] : begin;
    uint64_t edge = begin;
    do {
        Neighbor selected[EDGES_PER_CHUNK];
        size_t count = 0;
        bool is_first = edge == begin;
        for (uint64_t chunk_end = min_size(end, edge + EDGES_PER_CHUNK); edge < chunk_end; edge++) {
            size_t neighbor = edges->neighbors[edge];
            uint64_t mask = pass->neighbor_level[neighbor * pass->group_count + group] & source_mask;
            selected[count] = (Neighbor){values + neighbor * SOURCES_PER_GROUP, mask};
            count += mask != 0;
        }
        choose_add_rows_function()(sums, selected, count, is_first);
    } while (edge < end);
}

/* Adds `term` to *score, which the tasks of other groups may update concurrently. */
static void add_score_atomically(double *score, double term) {
    uint64_t *address = (uint64_t *)score;
    for (uint64_t previous = LOAD_RELAXED(address), expected = ~previous; previous != expected;) {
        expected = previous;
        previous = compare_and_swap(address, expected, double_to_bits(bits_to_double(expected) + term));
    }
}

/* Runs the pass for one vertex and one group of sources. */
static void process_vertex(const LevelPass *pass, size_t group, size_t vertex) {
    uint64_t source_mask = pass->level[vertex * pass->group_count + group];
    if (source_mask == 0)
        return;
    alignas(64) double sums[SOURCES_PER_GROUP];
    double score = 0;
    sum_neighbor_values(pass, group, vertex, source_mask, sums);

    double *values = pass->values + (group * pass->vertex_count + vertex) * SOURCES_PER_GROUP;
    for (uint64_t mask = source_mask; mask != 0; mask &= mask - 1) {
        int source = __builtin_ctzll(mask);
        if (pass->is_backward)
            score += pass->source_weights[group * SOURCES_PER_GROUP + source] *
                     accumulate_dependency(&values[source], sums[source], pass->sizes[vertex]);
        else
            values[source] = sums[source];
    }
    if (score != 0)
        add_score_atomically(&pass->scores[vertex], score);
}

/* A Task on a LevelPass. Item i is vertex i % vertex_count in group i / vertex_count. */
static void process_vertex_range(void *data, size_t begin, size_t end, int worker_index) {
    const LevelPass pass = *(const LevelPass *)data;
    size_t group = begin / pass.vertex_count, vertex = begin % pass.vertex_count;
    for (size_t i = begin; i < end; i++) {
        process_vertex(&pass, group, vertex);
        if (++vertex == pass.vertex_count) {
            vertex = 0;
            group++;
        }
    }
}

void cpu_run_level_pass(Job *job, const LevelPass *pass) {
    run_parallel_loop(job, pass->group_count * pass->vertex_count, VERTICES_PER_TASK, process_vertex_range,
                      (void *)pass);
}
