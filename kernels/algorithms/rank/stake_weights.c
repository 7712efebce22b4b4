#include "algorithms/rank/stake_weights.h"
#include "algorithms/rank/stake_weights_kernels.h"

/* Replaces the neuron keys in edge_list->values by indexes. Returns each stake's index, as a host array. */
static uint32_t *index_neurons(EdgeList *edge_list, const Stakes *stakes) {
    Job *job = edge_list->job;
    IdMap id_map = {};
    uint64_t *keys = upload_array(job, stakes->keys, stakes->count * sizeof *keys);
    uint32_t *indexes = allocate_on_device(job, stakes->count * sizeof *indexes);
    add_to_id_map(job, &id_map, (KeyColumns){.words = keys, .row_count = stakes->count, .width = 1}, indexes);

    uint32_t *neurons = allocate_on_device(job, edge_list->edge_count * sizeof *neurons);
    find_in_id_map(job, &id_map,
                   (KeyColumns){.words = edge_list->values, .row_count = edge_list->edge_count, .width = 1},
                   neurons);
    set_neuron_indexes(job, edge_list->edge_count,
                       (DeduplicationArgs){.values = edge_list->values,
                                           .neurons = neurons,
                                           .neuron_count = (uint32_t)stakes->count});

    uint32_t *stake_indexes = move_to_host(job, indexes, stakes->count * sizeof *indexes);
    free_array(job, neurons);
    free_array(job, id_map.slots);
    free_array(job, keys);
    return stake_indexes;
}

/* Keeps one edge for each distinct (source, target, value) in edge_list. */
static void remove_duplicates(EdgeList *edge_list) {
    Job *job = edge_list->job;
    DeduplicationArgs args = {.edges = edge_list->edges,
                              .values = edge_list->values,
                              .count = edge_list->edge_count,
                              .capacity = 2 * edge_list->edge_count,
                              .seed = job->execution->hash_seed};
    args.slots = allocate_on_device(job, args.capacity * sizeof *args.slots);
    size_t duplicate_count = mark_duplicates(job, edge_list->edge_count, args);
    free_array(job, args.slots);
    compact_edges(edge_list, duplicate_count);
}

/* Returns `stake` over `divisor`, by exact integer division if should_round_down. */
static double compute_edge_weight(const Stake *stake, uint64_t divisor, bool should_round_down) {
    if (!should_round_down || stake->amount >= MAX_EXACT_STAKE)
        return stake->amount / (double)divisor;
    int128_t quotient = stake->integer_part / divisor;
    return (double)quotient;
}

bool assign_stake_weights(EdgeList *edge_list, const Stakes *stakes, bool should_split,
                          bool should_round_down) {
    Job *job = edge_list->job;
    size_t bin_count = stakes->count + 1;
    uint32_t *indexes = index_neurons(edge_list, stakes);
    remove_duplicates(edge_list);

    uint64_t *device_edge_counts = count_edges_by_neuron(job, edge_list->edge_count, bin_count,
                                                         (StakeWeightArgs){.values = edge_list->values});
    uint64_t *edge_counts = move_to_host(job, device_edge_counts, bin_count * sizeof *device_edge_counts);
    double *neuron_weights = allocate_on_host(job, bin_count * sizeof *neuron_weights);
    bool has_stake = false;
    for (size_t i = 0; i < stakes->count && poll_periodically(job, i); i++) {
        uint32_t neuron = indexes[i];
        if (edge_counts[neuron] > 0)
            neuron_weights[neuron] = compute_edge_weight(
                &stakes->stakes[i], should_split ? edge_counts[neuron] : 1, should_round_down);
        has_stake |= neuron_weights[neuron] > 0;
    }
    double *device_weights = upload_array(job, neuron_weights, bin_count * sizeof *neuron_weights);
    set_edge_weights(job, edge_list->edge_count, (StakeWeightArgs){edge_list->values, device_weights});

    free_array(job, device_weights);
    free_array(job, neuron_weights);
    free_array(job, edge_counts);
    free_array(job, indexes);
    return has_stake;
}
