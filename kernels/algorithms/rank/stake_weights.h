/* Converts cyberlinks, which are edges labeled with a neuron, to edges weighted by that neuron's stake. */
#ifndef GRAPHRANK_RANK_STAKE_WEIGHTS_H
#define GRAPHRANK_RANK_STAKE_WEIGHTS_H

#include "graph/graph.h"

/* From this amount up, rounding a stake's quotient down does not change its value as a double. */
constexpr double MAX_EXACT_STAKE = 0x1p126;

typedef struct {
    double amount;
    int128_t integer_part; /* the amount rounded down, exactly, if it is below MAX_EXACT_STAKE */
} Stake;

/* Host arrays with one element per neuron. */
typedef struct {
    size_t count;
    uint64_t *keys;
    Stake *stakes;
} Stakes;

/*
 * Removes duplicates of (source, target, neuron) from edge_list, then replaces each edge's value, a neuron's
 * key, by that neuron's stake: divided by its edge count if should_split, and rounded down if
 * should_round_down. Returns true if any edge has a positive weight.
 */
bool assign_stake_weights(EdgeList *edge_list, const Stakes *stakes, bool should_split,
                          bool should_round_down);

#endif
