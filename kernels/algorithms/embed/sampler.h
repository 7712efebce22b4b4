/*
 * Draws positive samples: pairs of vertices within a window of a random walk. A sample is an Edge from a
 * vertex to its context. LINE's walks have one edge.
 *
 * Samples are drawn in runs of run_samples, and each run has its own random stream. They are therefore the
 * same on both devices, for any thread count and batch size.
 */
#ifndef GRAPHRANK_EMBED_SAMPLER_H
#define GRAPHRANK_EMBED_SAMPLER_H

#include "algorithms/embed/alias.h"
#include "algorithms/embed/options.h"
#include "graph/edge_list.h"

typedef struct {
    size_t vertex_count;
    size_t edge_count;
    const AliasEntry *start_table; /* by vertex: draws the first vertex of a walk */
    const uint64_t *offsets;       /* CSR offsets of the outgoing edges */
    const uint32_t *neighbors;     /* sorted within each row */
    const AliasEntry *edge_tables; /* by edge: an alias table for each row; nullptr without weights */
    const float *probabilities;    /* by edge: its fraction of the row's weight; weighted node2vec only */

    uint64_t seed;
    uint32_t walk_length;
    uint32_t window_size;
    uint32_t run_samples;
    bool has_symmetric_window; /* whether preceding vertices of the walk are contexts too */
    /* node2vec's 1/p and 1/q. */
    double return_bias;
    double outward_bias;
} Sampler;

/*
 * Consumes the edges of edge_list, and returns a sampler in host memory. Sets *degrees to a new host array
 * of weighted degrees, incoming plus outgoing. A degree is 0 only without an edge of positive weight.
 */
Sampler build_sampler(EdgeList *edge_list, const EmbedOptions *options, double **degrees);

/* Returns the device memory that upload_sampler() allocates for `sampler`. */
size_t get_sampler_bytes(const Sampler *sampler);

/* Returns a copy of `sampler` whose arrays are in device memory. */
[[nodiscard]] Sampler upload_sampler(Job *job, const Sampler *sampler);

/* Returns the length of the `walks` array that draw_samples() needs for run_count runs. */
static inline size_t get_walk_buffer_length(const Sampler *sampler, size_t run_count) {
    return run_count * (sampler->walk_length + 1);
}

/*
 * Fills `samples` with run_count runs, starting at first_run. `walks` is scratch space. All arrays,
 * including the sampler's, are in device memory.
 */
void draw_samples(Job *job, const Sampler *sampler, uint64_t first_run, size_t run_count, uint32_t *walks,
                  Edge *samples);

#endif
