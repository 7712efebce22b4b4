/* Training on a GPU whose memory cannot hold all the vectors together with the sampler. */
#ifndef GRAPHRANK_EMBED_PARTITIONED_H
#define GRAPHRANK_EMBED_PARTITIONED_H

#include "algorithms/embed/sampler.h"
#include "algorithms/embed/training.h"

/*
 * Returns the trained vectors as a new host array. `sampler` and noise_weights, the weights by vertex for
 * drawing negatives, are in host memory. `trainer` has no arrays yet.
 */
float *train_in_partitions(Job *job, const Sampler *sampler, const double *noise_weights, Trainer trainer);

#endif
