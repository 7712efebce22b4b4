/* Builds an alias table without work lists, by one scan over the light items and one over the heavy items. */
#include "algorithms/embed/alias.h"

typedef struct {
    const double *weights;
    size_t count;
    double mean;
} WeightList;

/*
 * Returns the first index from i whose weight is above the mean if is_heavy, and otherwise at most the mean.
 * Returns list->count if there is none.
 */
static size_t find_next_item(const WeightList *list, size_t i, bool is_heavy) {
    while (i < list->count && (list->weights[i] > list->mean) != is_heavy)
        i++;
    return i;
}

/* Returns an entry that yields its own index with `probability`, clamped to [0, 1), and otherwise `alias`. */
static AliasEntry make_alias_entry(double probability, size_t alias) {
    return (AliasEntry){(uint32_t)min_double(max_double(probability, 0) * 0x1p32, UINT32_MAX),
                        (uint32_t)alias};
}

void fill_alias_table(Job *job, AliasEntry *table, const double *weights, size_t count) {
    double total = 0;
    for (size_t i = 0; i < count && poll_periodically(job, i + 1); i++) {
        total += weights[i];
        table[i] = make_alias_entry(1, i);
    }
    WeightList list = {weights, count, total / (double)count};
    size_t light = find_next_item(&list, 0, false), heavy = find_next_item(&list, 0, true);
    if (heavy == count || !is_job_ok(job))
        return;

    /*
     * A heavy item is the alias of light items until its residual weight is at most the mean. The next heavy
     * item then becomes its alias.
     */
    double residual = weights[heavy] / list.mean;
    for (size_t iteration = 1; poll_periodically(job, iteration); iteration++) {
        if (residual > 1) {
            if (light == count)
                return;
            double probability = weights[light] / list.mean;
            table[light] = make_alias_entry(probability, heavy);
            residual -= 1 - probability;
            light = find_next_item(&list, light + 1, false);
        } else {
            size_t next_heavy = find_next_item(&list, heavy + 1, true);
            if (next_heavy == count)
                return;
            table[heavy] = make_alias_entry(residual, next_heavy);
            residual = weights[next_heavy] / list.mean - (1 - residual);
            heavy = next_heavy;
        }
    }
}
