/*
 * The far queue of delta-stepping: the vertices of all later buckets, as a tournament tree over the vertex
 * indexes (Dong, Gu, Sun and Zhang, "Efficient Stepping Algorithms and Implementations for Parallel Shortest
 * Paths", 2021). A bucket of any width is extracted in FAR_QUEUE_FANOUT * level_count operations per vertex
 * at most, however many vertices remain in the queue.
 *
 * A key is an encoded distance: larger is nearer, and 0 is an empty entry. Level 0 has an entry a vertex, and
 * an entry of a higher level holds the maximum of its children. The caller keeps the root's key.
 * A drained queue is all zero. Insertions may run concurrently, and so may the extractions of one level.
 */
#ifndef GRAPHRANK_PRIMITIVES_FAR_QUEUE_H
#define GRAPHRANK_PRIMITIVES_FAR_QUEUE_H

#include "runtime/portable.h"

constexpr int FAR_QUEUE_FANOUT_BITS = 5;
constexpr unsigned FAR_QUEUE_FANOUT = 1U << FAR_QUEUE_FANOUT_BITS;

typedef struct {
    uint64_t *leaf_keys;
    uint64_t *inner_keys; /* levels 1 to level_count - 1, concatenated */
    uint32_t vertex_count;
    uint32_t level_count; /* without the root */
} FarQueue;

HOST_DEVICE uint32_t get_far_level_size(const FarQueue *queue, uint32_t level) {
    return (uint32_t)((uint64_t)(queue->vertex_count - 1) >> level * FAR_QUEUE_FANOUT_BITS) + 1;
}

/* Returns the index in inner_keys at which `level` (at least 1) starts. For level_count, the array's size. */
HOST_DEVICE size_t get_far_level_offset(const FarQueue *queue, uint32_t level) {
    size_t offset = 0;
    for (uint32_t lower_level = 1; lower_level < level; lower_level++)
        offset += get_far_level_size(queue, lower_level);
    return offset;
}

/* Returns a queue for vertex_count vertices, whose arrays the caller must set to zeroed memory. */
static inline FarQueue plan_far_queue(size_t vertex_count) {
    FarQueue queue = {nullptr, nullptr, vertex_count > 0 ? (uint32_t)vertex_count : 1, 1};
    while (get_far_level_size(&queue, queue.level_count) > 1)
        queue.level_count++;
    return queue;
}

/* Raises the ancestors of entry `index` of `level` to at least `key`. */
HOST_DEVICE void propagate_far_key(const FarQueue *queue, uint32_t level, uint32_t index, uint64_t key) {
    uint64_t *keys = queue->inner_keys + get_far_level_offset(queue, level + 1);
    while (++level < queue->level_count) {
        index /= FAR_QUEUE_FANOUT;
        if (fetch_max(&keys[index], key) >= key)
            return;
        keys += get_far_level_size(queue, level);
    }
}

/* Inserts `vertex`, or raises its key. */
HOST_DEVICE void insert_far_vertex(const FarQueue *queue, uint32_t vertex, uint64_t key) {
    queue->leaf_keys[vertex] = key;
    propagate_far_key(queue, 0, vertex, key);
}

/* The extraction of a bucket at one level. Levels run from the top down, with barriers between. */
typedef struct {
    uint32_t level;
    const uint32_t *parents; /* the entries extracted from level + 1; NULL at the top level */
    uint64_t min_key;        /* of the bucket */
} FarExtraction;

/*
 * Tests child number `item` of the extraction's parents, which have FAR_QUEUE_FANOUT items each, and sets
 * *index to its index in the level. If it is in the bucket, clears it and returns its key. Otherwise restores
 * its key in the ancestors and in *root_key, and returns 0.
 */
HOST_DEVICE uint64_t extract_far_entry(const FarQueue *queue, const FarExtraction *extraction, uint32_t item,
                                       uint32_t *index, uint64_t *root_key) {
    uint32_t level = extraction->level;
    uint32_t parent = extraction->parents != nullptr ? extraction->parents[item / FAR_QUEUE_FANOUT] : 0;
    *index = parent * FAR_QUEUE_FANOUT + item % FAR_QUEUE_FANOUT;
    if (*index >= get_far_level_size(queue, level))
        return 0;
    uint64_t *keys = level == 0 ? queue->leaf_keys : queue->inner_keys + get_far_level_offset(queue, level);
    uint64_t key = keys[*index];
    if (key >= extraction->min_key) {
        keys[*index] = 0;
        return key;
    }
    if (key != 0) {
        propagate_far_key(queue, level, *index, key);
        *root_key = *root_key > key ? *root_key : key;
    }
    return 0;
}

#endif
