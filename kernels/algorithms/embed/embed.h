/*
 * Returns an embedding vector for each vertex, trained by skip-gram with negative sampling (Mikolov et al.,
 * 2013). The positive samples are edges in LINE (Tang et al., 2015), and pairs from random walks in DeepWalk
 * (Perozzi, Al-Rfou and Skiena, 2014) and node2vec (Grover and Leskovec, 2016).
 *
 * sampler.c draws the samples and training.c trains on them. partitioned.c handles graphs that exceed GPU
 * memory.
 */
#ifndef GRAPHRANK_EMBED_EMBED_H
#define GRAPHRANK_EMBED_EMBED_H

#include "algorithms/embed/options.h"
#include "graph/graph.h"

/* The result of compute_embeddings(). */
typedef struct {
    const float *vectors; /* a host array by vertex */
    size_t stride;        /* floats from one vector to the next */
    uint64_t epochs;
} Embeddings;

/*
 * Trains the vectors. The edge values of `graph`, if any, are weights, and it needs GRAPH_ORDERED. A vertex
 * without an edge of positive weight gets a zero vector.
 */
Embeddings compute_embeddings(Job *job, Graph *graph, const EmbedOptions *options);

#endif
