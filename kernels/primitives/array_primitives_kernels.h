#include "primitives/parallel.h"

/* Counts key `i` if it is the first of its segment. */
HOST_DEVICE void count_segments_item(const KeyValueArrays *pairs, size_t i, size_t *segment_count) {
    *segment_count += i == 0 || pairs->keys[i] != pairs->keys[i - 1];
}

PARALLEL_REDUCE(count_segments, KeyValueArrays, size_t, count_segments_item, add_counts)
