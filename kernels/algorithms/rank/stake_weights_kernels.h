/* The kernels of stake_weights.c. */
#include "graph/edge.h"
#include "primitives/parallel.h"

/* A slot of the cyberlink hash set holds 24 bits of the hash above the edge's index plus 1. */
constexpr uint64_t INDEX_MASK = ((uint64_t)1 << 40) - 1;

typedef struct {
    Edge *edges;
    uint64_t *values;
    const uint32_t *neurons;
    uint32_t neuron_count;
    size_t count;
    uint64_t *slots;
    size_t capacity;
    uint64_t seed;
} DeduplicationArgs;

/* All neurons without a stake get the index neuron_count. */
HOST_DEVICE void set_neuron_index(const DeduplicationArgs *args, size_t i) {
    args->values[i] = args->neurons[i] < args->neuron_count ? args->neurons[i] : args->neuron_count;
}

PARALLEL_FOR(set_neuron_indexes, DeduplicationArgs, set_neuron_index)

HOST_DEVICE uint64_t hash_cyberlink(const DeduplicationArgs *args, size_t i) {
    return hash_uint64(hash_uint64(LOAD_RELAXED(&args->edges[i]) ^ args->seed) + args->values[i]);
}

/* Inserts cyberlink `i` into the hash set. If an equal one is there, marks it DROPPED_EDGE and counts it. */
HOST_DEVICE void mark_duplicate(const DeduplicationArgs *args, size_t i, size_t *duplicate_count) {
    if (i + PREFETCH_DISTANCE < args->count)
        PREFETCH(&args->slots[hash_to_range(hash_cyberlink(args, i + PREFETCH_DISTANCE), args->capacity)]);
    uint64_t hash = hash_cyberlink(args, i), tag = hash << 40;
    for (size_t slot = hash_to_range(hash, args->capacity);;
         slot = slot + 1 == args->capacity ? 0 : slot + 1) {
        uint64_t previous = compare_exchange_if_zero(&args->slots[slot], tag | (i + 1));
        if (previous == 0)
            return;
        size_t other_index = (previous & INDEX_MASK) - 1;
        if ((previous & ~INDEX_MASK) == tag && args->edges[other_index] == args->edges[i] &&
            args->values[other_index] == args->values[i]) {
            STORE_RELAXED(&args->edges[i], DROPPED_EDGE);
            ++*duplicate_count;
            return;
        }
    }
}

PARALLEL_REDUCE(mark_duplicates, DeduplicationArgs, size_t, mark_duplicate, add_counts)

typedef struct {
    uint64_t *values;
    const double *neuron_weights;
} StakeWeightArgs;

HOST_DEVICE uint32_t count_neuron_edge(const StakeWeightArgs *args, size_t i, uint64_t *term) {
    *term = 1;
    return (uint32_t)args->values[i];
}

SCATTER_REDUCE(count_edges_by_neuron, StakeWeightArgs, uint64_t, count_neuron_edge, add_uint64,
               add_uint64_atomically)

HOST_DEVICE void set_edge_weight(const StakeWeightArgs *args, size_t i) {
    args->values[i] = double_to_bits(args->neuron_weights[args->values[i]]);
}

PARALLEL_FOR(set_edge_weights, StakeWeightArgs, set_edge_weight)
