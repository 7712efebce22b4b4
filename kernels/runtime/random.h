/*
 * Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011). A random number depends only on the seed, the stream
 * and a counter, so any thread on either device can generate any part of a sequence.
 * Streams are cuRAND's subsequences.
 */
#ifndef GRAPHRANK_RUNTIME_RANDOM_H
#define GRAPHRANK_RUNTIME_RANDOM_H

#include "runtime/portable.h"

typedef struct {
    uint64_t first;
    uint64_t second;
} RandomPair;

/* Returns the 128 random bits at index `counter` of `stream`. */
HOST_DEVICE RandomPair draw_random_pair(uint64_t seed, uint64_t stream, uint64_t counter) {
    uint32_t a = (uint32_t)counter, b = (uint32_t)(counter >> 32);
    uint32_t c = (uint32_t)stream, d = (uint32_t)(stream >> 32);
    uint32_t low_key = (uint32_t)seed, high_key = (uint32_t)(seed >> 32);
    for (int round = 0; round < 10; round++) {
        uint64_t first_product = (uint64_t)a * 0xD2511F53, second_product = (uint64_t)c * 0xCD9E8D57;
        a = (uint32_t)(second_product >> 32) ^ b ^ low_key;
        b = (uint32_t)second_product;
        c = (uint32_t)(first_product >> 32) ^ d ^ high_key;
        d = (uint32_t)first_product;
        low_key += 0x9E3779B9;
        high_key += 0xBB67AE85;
    }
    RandomPair pair = {(uint64_t)b << 32 | a, (uint64_t)d << 32 | c};
    return pair;
}

/* A sequential reader of one stream. Set `seed` and `stream`, and zero the rest. */
typedef struct {
    uint64_t seed;
    uint64_t stream;
    uint64_t draw_count;
    uint64_t buffered_bits;
} RandomStream;

/* Returns the next 64 bits of `random`. */
HOST_DEVICE uint64_t draw_random_bits(RandomStream *random) {
    if (random->draw_count++ % 2 == 1)
        return random->buffered_bits;
    RandomPair pair = draw_random_pair(random->seed, random->stream, random->draw_count / 2);
    random->buffered_bits = pair.second;
    return pair.first;
}

/* Returns a uniform number in [0, 1). */
HOST_DEVICE double draw_random_fraction(RandomStream *random) {
    return (double)(draw_random_bits(random) >> 11) * 0x1p-53;
}

#endif
