/* The parameters of compute_embeddings(), and their limits. */
#ifndef GRAPHRANK_EMBED_OPTIONS_H
#define GRAPHRANK_EMBED_OPTIONS_H

#include <stdint.h>

constexpr int MAX_DIMENSIONS = 1024;
constexpr int MAX_WALK_LENGTH = 1000;
constexpr int MAX_WINDOW_SIZE = 100;
constexpr int MAX_NEGATIVES = 30;
constexpr double MIN_LEARNING_RATE = 1e-6;
/* The product of this and any edge count that fits in memory fits in 64 bits. */
constexpr int MAX_EPOCHS = 10000000;
/* Limits p, q and their inverses. The farther they are from 1, the more proposals a walk rejects. */
constexpr double MAX_BIAS = 1000.0;

typedef enum { METHOD_LINE, METHOD_DEEPWALK, METHOD_NODE2VEC, METHOD_COUNT } EmbedMethod;

typedef struct {
    EmbedMethod method;
    bool directed;
    uint32_t dimensions;
    uint64_t epochs; /* 0 for a default that depends on the graph */
    uint32_t walk_length;
    uint32_t window_size;
    uint32_t negatives;   /* per positive sample */
    double learning_rate; /* at most 1 */
    double p;             /* node2vec's return parameter */
    double q;             /* node2vec's in-out parameter */
    uint64_t random_seed;
} EmbedOptions;

#endif
