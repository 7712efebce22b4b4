/* The kernels of graph_builder.c. */
#include "primitives/parallel.h"

typedef struct {
    const uint64_t *rows;
    uint64_t *values;
} EdgeValueArgs;

/* Copies the third word of `row`: the edge's weight, cost or neuron key. */
HOST_DEVICE void copy_edge_value(const EdgeValueArgs *args, size_t row) {
    args->values[row] = args->rows[3 * row + 2];
}

PARALLEL_FOR(copy_edge_values, EdgeValueArgs, copy_edge_value)

typedef struct {
    uint64_t *keys;
} SignFlipArgs;

/* The bits that are 1 in some key, and the bits that are 0 in some key. */
typedef struct {
    uint64_t ones;
    uint64_t zeros;
} BitMasks;

/* Converts key `i` between signed and unsigned order, and accumulates its new bits in `masks`. */
HOST_DEVICE void flip_sign_bit(const SignFlipArgs *args, size_t i, BitMasks *masks) {
    uint64_t key = args->keys[i] ^= (uint64_t)1 << 63;
    masks->ones |= key;
    masks->zeros |= ~key;
}

HOST_DEVICE void merge_bit_masks(BitMasks *masks, const BitMasks *other) {
    masks->ones |= other->ones;
    masks->zeros |= other->zeros;
}

PARALLEL_REDUCE(flip_sign_bits, SignFlipArgs, BitMasks, flip_sign_bit, merge_bit_masks)
