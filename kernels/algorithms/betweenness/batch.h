/* The level pass, which dominates the time of batched betweenness (batch.c). Each device implements it. */
#ifndef GRAPHRANK_BETWEENNESS_BATCH_H
#define GRAPHRANK_BETWEENNESS_BATCH_H

#include "algorithms/betweenness/core.h"
#include "runtime/dispatch.h"

/* On the GPU, a vertex of higher degree is a hub, and a whole thread block processes it. */
constexpr uint64_t MAX_WARP_DEGREE = 512;

/* The incoming or outgoing edges of the core, and the vertices that are hubs in that direction. */
typedef struct {
    Adjacency edges;
    size_t hub_count;
    uint32_t *hubs;
} PassAdjacency;

/*
 * The arguments of a level pass. For each vertex, and each source for which the vertex is in `level`, the
 * pass sums the values of the neighbors in neighbor_level. In a forward pass the values are path counts, and
 * the sum becomes the vertex's. A backward pass gives the sum to accumulate_dependency() and adds to
 * `scores`.
 */
typedef struct {
    PassAdjacency adjacency;
    bool is_backward;
    size_t vertex_count;
    uint32_t group_count;
    const uint64_t *level;          /* by vertex and group: a bit for each source */
    const uint64_t *neighbor_level; /* likewise; nullptr beyond the deepest level */
    double *values;                 /* by group, vertex and source */

    /* For a backward pass; see TwoCore and Sources. */
    const double *sizes;
    const double *source_weights;
    double *scores;
} LevelPass;

/* Runs `pass`, whose arrays are in device memory. */
EXTERN_C void cpu_run_level_pass(Job *job, const LevelPass *pass);
EXTERN_C void cuda_run_level_pass(Job *job, const LevelPass *pass);

/*
 * Applies Brandes' recurrence to a vertex that represents target_count targets, and returns its dependency.
 * Replaces *path_count by the vertex's coefficient, (target_count + dependency) / *path_count. successor_sum
 * is the sum of the coefficients of its successors on shortest paths.
 */
HOST_DEVICE double accumulate_dependency(double *path_count, double successor_sum, double target_count) {
    double dependency = *path_count * successor_sum;
    *path_count = target_count / *path_count + successor_sum;
    return dependency;
}

#endif
