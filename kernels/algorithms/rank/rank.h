/* cyber-rank and PageRank, as docs/reference.md defines them. */
#ifndef GRAPHRANK_RANK_RANK_H
#define GRAPHRANK_RANK_RANK_H

#include "algorithms/rank/stake_weights.h"

typedef struct {
    double damping;
    double tolerance;
    int64_t max_iterations;

    /* `stakes` selects cyber-rank, and is NULL for PageRank. */
    const Stakes *stakes;
    bool split_stake;
    bool chain_rules;

    bool directed;
    const Rows *seeds; /* rows of a key and an optional weight, not all 0; or NULL */
} RankOptions;

typedef enum { RANK_DONE, RANK_OUT_OF_ITERATIONS, RANK_STALLED } RankOutcome;

typedef struct {
    const double *ranks; /* by vertex, on the host */
    RankOutcome outcome;
    int64_t iterations;
    double residual;  /* of the last iteration, in the same norm as the tolerance */
    bool lacks_stake; /* no edge has a positive stake, so `ranks` is NULL */
} RankResult;

/*
 * Returns the rank of each vertex of `graph`, in an array of `job`. Fails the job if a seed is not a vertex.
 */
RankResult compute_ranks(Job *job, Graph *graph, const RankOptions *options);

#endif
