/* Adds up each neuron's rows of the stakes input, exactly. */
#ifndef GRAPHRANK_FUNCTIONS_STAKES_H
#define GRAPHRANK_FUNCTIONS_STAKES_H

#include "algorithms/rank/stake_weights.h"
#include "execution/call_state.h"

/* Returns each neuron's total over the rows of `input`, in the order of the neurons' keys. */
Stakes sum_stakes(CallState *call, const Input *input);

/* Returns a key that belongs to no neuron in `stakes`. */
uint64 find_unused_neuron_key(const Stakes *stakes);

#endif
