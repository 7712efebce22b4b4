/*
 * Interns strings: maps each distinct string to a 64-bit key, so that kernels see integers for any id type.
 */
#ifndef GRAPHRANK_GRAPH_DICTIONARY_H
#define GRAPHRANK_GRAPH_DICTIONARY_H

#include <string.h>

#include "graph/chunk.h"
#include "runtime/job.h"

constexpr int STRING_SHARD_BITS = 6;
constexpr int STRING_SHARD_COUNT = 1 << STRING_SHARD_BITS;
constexpr int STRING_OFFSET_BITS = 21;

typedef struct __attribute__((packed)) {
    uint16_t length;
    char bytes[];
} InternedString;

typedef struct {
    char *bytes;
    size_t used_bytes;
} StringPage;

typedef struct {
    StringPage *pages;
    size_t page_count;
} StringPageTable;

/*
 * The interned strings. From the highest bits down, a key holds the page's index plus 1, the shard, and
 * the offset in the page. So no key is 0, and a key stays valid when the pages are copied to another address.
 */
typedef struct {
    StringPageTable shards[STRING_SHARD_COUNT];
} StringPool;

/* Returns the string of `key`, which must come from `pool`. */
static inline const InternedString *get_interned_string(const StringPool *pool, uint64_t key) {
    uint64_t page = key >> STRING_OFFSET_BITS;
    return (const InternedString
                *)(pool->shards[page % STRING_SHARD_COUNT].pages[page / STRING_SHARD_COUNT - 1].bytes +
                   key % (1 << STRING_OFFSET_BITS));
}

/* Compares the strings of keys `a` and `b` bytewise. Returns a negative, zero or positive value. */
static inline int compare_string_keys(const StringPool *pool, uint64_t a, uint64_t b) {
    const InternedString *first = get_interned_string(pool, a), *second = get_interned_string(pool, b);
    int order =
        memcmp(first->bytes, second->bytes, first->length < second->length ? first->length : second->length);
    return order != 0 ? order : first->length - second->length;
}

/* Sorts `count` distinct `keys` by their strings. The job must be on the CPU. */
void sort_string_keys(Job *job, const StringPool *pool, uint64_t *keys, size_t count);

typedef struct Dictionary Dictionary;

/* Returns an empty dictionary whose memory belongs to `job`, or NULL if the job has failed. */
Dictionary *create_dictionary(Job *job);

/* Returns the dictionary's strings, which may be read only while no thread is interning. */
const StringPool *get_string_pool(const Dictionary *dictionary);

/* Replaces each string reference in the rows of `chunk` by the string's key. Thread-safe. */
void intern_chunk_strings(Dictionary *dictionary, Chunk *chunk);

/* Frees the hash tables, which only interning needs. The keys and the pool stay valid. */
void close_dictionary(Dictionary *dictionary);

#endif
