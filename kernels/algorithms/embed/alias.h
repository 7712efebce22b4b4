/* Walker's alias method: a weighted draw takes one random number and one memory access. */
#ifndef GRAPHRANK_EMBED_ALIAS_H
#define GRAPHRANK_EMBED_ALIAS_H

#include "runtime/job.h"
#include "runtime/portable.h"

/* A uniformly chosen entry yields its own index with probability threshold / 2^32, and otherwise `alias`. */
typedef struct __attribute__((aligned(8))) {
    uint32_t threshold;
    uint32_t alias;
} AliasEntry;

/*
 * Fills the host array `table` from `count` weights, whose sum must be finite. An index of weight 0 is never
 * drawn, unless all weights are 0.
 */
void fill_alias_table(Job *job, AliasEntry *table, const double *weights, size_t count);

/*
 * Returns an index below `count`, drawn with 64 random `bits`. The high half of bits * count selects the
 * entry, and the low half is compared with its threshold.
 */
HOST_DEVICE uint32_t draw_from_alias_table(const AliasEntry *table, size_t count, uint64_t bits) {
    size_t index = hash_to_range(bits, count);
    AliasEntry entry = table[index];
    uint32_t index_mask = -(uint32_t)((uint32_t)(bits * count >> 32) < entry.threshold);
    return ((uint32_t)index & index_mask) | (entry.alias & ~index_mask);
}

#endif
