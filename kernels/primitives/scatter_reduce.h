/*
 * The operators of SCATTER_REDUCE, in pairs: `combine` returns the combination of two terms, and
 * `combine_atomically` adds a term to a bin that other threads may be updating. Their identity is 0.
 */
#ifndef GRAPHRANK_PRIMITIVES_SCATTER_REDUCE_H
#define GRAPHRANK_PRIMITIVES_SCATTER_REDUCE_H

#include "runtime/portable.h"

HOST_DEVICE uint64_t add_uint64(uint64_t a, uint64_t b) {
    return a + b;
}

HOST_DEVICE void add_uint64_atomically(uint64_t *bin, uint64_t term) {
    atomic_add(bin, term);
}

HOST_DEVICE int128_t add_int128(int128_t a, int128_t b) {
    return a + b;
}

/* Each addition that wraps the low half carries exactly once, so the sum is correct in any order. */
HOST_DEVICE void add_int128_atomically(int128_t *bin, int128_t term) {
    uint64_t *halves = (uint64_t *)bin, low = (uint64_t)term;
    uint64_t high = (uint64_t)(term >> 64) + (atomic_add(&halves[0], low) + low < low);
    if (high != 0)
        atomic_add(&halves[1], high);
}

HOST_DEVICE uint64_t max_uint64(uint64_t a, uint64_t b) {
    return a > b ? a : b;
}

HOST_DEVICE void max_uint64_atomically(uint64_t *bin, uint64_t term) {
    if (term > LOAD_RELAXED(bin))
        fetch_max(bin, term);
}

#endif
