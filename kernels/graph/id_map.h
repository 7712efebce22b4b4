/* A hash table in device memory that maps 64-bit keys to consecutive indexes from 0, in any order. */
#ifndef GRAPHRANK_GRAPH_ID_MAP_H
#define GRAPHRANK_GRAPH_ID_MAP_H

#include "runtime/job.h"

/* The highest bit of a 32-bit index stays free for a flag. */
#ifndef MAX_VERTICES
#define MAX_VERTICES 2147483647
#endif

constexpr uint32_t NO_INDEX = UINT32_MAX;

typedef struct {
    uint64_t key;            /* 0 while the slot is empty */
    uint32_t index_plus_one; /* 0 until an index is assigned */
} IdMapSlot;

/* A zeroed IdMap is empty, and can be searched only after a call of add_to_id_map(). */
typedef struct {
    IdMapSlot *slots;
    size_t capacity; /* one more slot follows, for the key 0 */
    size_t count;
    uint64_t seed;
} IdMap;

/* Rows of `width` words in device memory. The keys are the first column, or the first two. */
typedef struct {
    const uint64_t *words;
    size_t row_count;
    unsigned width;
    bool has_two_columns;
} KeyColumns;

/*
 * Inserts the new keys, and writes the index of each key to the device array `indexes`. Fails the job above
 * MAX_VERTICES.
 */
void add_to_id_map(Job *job, IdMap *id_map, KeyColumns keys, uint32_t *indexes);

/* Writes the index of each key, or NO_INDEX if it is absent, to the device array `indexes`. */
void find_in_id_map(Job *job, const IdMap *id_map, KeyColumns keys, uint32_t *indexes);

/* Gives each key its index in ordered_keys. Returns a new device array that maps old indexes to new ones. */
uint32_t *reorder_id_map(Job *job, const IdMap *id_map, const uint64_t *ordered_keys);

/* Returns the keys by index, as a new device array. */
uint64_t *list_id_map_keys(Job *job, const IdMap *id_map);

#endif
