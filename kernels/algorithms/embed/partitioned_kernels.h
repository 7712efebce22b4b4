/* The assignment of vertices to partitions, and the sort keys of samples; see partitioned.c. */
#include "graph/edge.h"
#include "primitives/parallel.h"

/*
 * Returns the partition of `vertex`. Each aligned range of 2^partition_bits vertices has one vertex in each
 * partition. A hash permutes them, so that a pattern in the ids does not unbalance the partitions.
 */
HOST_DEVICE uint32_t get_partition(uint32_t vertex, int partition_bits) {
    return (vertex ^ (uint32_t)hash_uint64(vertex >> partition_bits)) & ((1U << partition_bits) - 1);
}

HOST_DEVICE uint32_t get_partition_row(uint32_t vertex, int partition_bits) {
    return vertex >> partition_bits;
}

typedef struct {
    Edge *samples;
    int partition_bits;
} SampleKeyArgs;

/*
 * Returns the block of `key`: its context partition and vertex partition. From the most significant bit, a
 * key has the context's row, the context's partition, the vertex's partition and the vertex's row.
 */
HOST_DEVICE size_t get_key_block(uint64_t key, int partition_bits) {
    return key >> (32 - partition_bits) & ((1U << 2 * partition_bits) - 1);
}

/* Replaces sample i by its key. */
HOST_DEVICE void encode_sample_key(const SampleKeyArgs *args, size_t i) {
    uint32_t vertex = get_edge_source(args->samples[i]), context = get_edge_target(args->samples[i]);
    int partition_bits = args->partition_bits;
    uint64_t context_bits =
        get_partition_row(context, partition_bits) << partition_bits | get_partition(context, partition_bits);
    args->samples[i] = (context_bits << partition_bits | get_partition(vertex, partition_bits))
                           << (32 - partition_bits) |
                       get_partition_row(vertex, partition_bits);
}

PARALLEL_FOR(encode_sample_keys, SampleKeyArgs, encode_sample_key)

/* Replaces key i by a sample whose endpoints are rows within their partitions. */
HOST_DEVICE void decode_sample_key(const SampleKeyArgs *args, size_t i) {
    uint64_t key = args->samples[i];
    args->samples[i] = make_edge((uint32_t)key & UINT32_MAX >> args->partition_bits,
                                 (uint32_t)(key >> (32 + args->partition_bits)));
}

PARALLEL_FOR(decode_sample_keys, SampleKeyArgs, decode_sample_key)
