/*
 * A sharded hash table with linear probing and a lock per shard. A chunk's strings are grouped by shard
 * first, so that a lock is acquired once for many strings and their cache misses overlap.
 */
#include <stdlib.h>
#include <string.h>

#include "cpu/thread_pool.h"
#include "graph/dictionary.h"
#include "runtime/portable.h"

constexpr size_t MAX_PAGE_BYTES = (size_t)1 << STRING_OFFSET_BITS;

typedef struct {
    uint64_t hash;
    uint64_t key; /* 0 while the entry is empty */
} Entry;

typedef struct {
    pthread_mutex_t lock;
    Entry *entries;
    size_t capacity; /* a power of two */
    size_t count;
    Arena strings;
    size_t page_capacity; /* of its page table */
    char padding[32];     /* keeps the locks in separate cache lines */
} Shard;

struct Dictionary {
    Job *job;
    StringPool pool;
    Shard shards[STRING_SHARD_COUNT];
};

Dictionary *create_dictionary(Job *job) {
    Dictionary *dictionary = allocate_on_host(job, sizeof *dictionary);
    if (dictionary == nullptr)
        return nullptr;
    dictionary->job = job;
    for (int i = 0; i < STRING_SHARD_COUNT; i++)
        pthread_mutex_init(&dictionary->shards[i].lock, nullptr);
    return dictionary;
}

const StringPool *get_string_pool(const Dictionary *dictionary) {
    return &dictionary->pool;
}

void close_dictionary(Dictionary *dictionary) {
    for (int i = 0; i < STRING_SHARD_COUNT; i++) {
        free_array(dictionary->job, dictionary->shards[i].entries);
        dictionary->shards[i].entries = nullptr;
    }
}

static Entry *get_home_entry(const Shard *shard, uint64_t hash) {
    return &shard->entries[hash & (shard->capacity - 1)];
}

static Entry *get_next_entry(const Shard *shard, Entry *entry) {
    return entry + 1 == shard->entries + shard->capacity ? shard->entries : entry + 1;
}

/* Grows `shard` so that additional_count more entries keep its load at most 3/4. Returns false on failure. */
static bool reserve_entries(Job *job, Shard *shard, size_t additional_count) {
    size_t capacity = shard->capacity > 0 ? shard->capacity : 8;
    while (shard->count + additional_count > capacity / 4 * 3)
        capacity *= 2;
    if (capacity == shard->capacity)
        return true;

    Shard grown = {.entries = allocate_on_host(job, capacity * sizeof(Entry)), .capacity = capacity};
    if (grown.entries == nullptr)
        return false;
    for (size_t i = 0; i < shard->capacity; i++) {
        if (shard->entries[i].key == 0)
            continue;
        Entry *entry = get_home_entry(&grown, shard->entries[i].hash);
        while (entry->key != 0)
            entry = get_next_entry(&grown, entry);
        *entry = shard->entries[i];
    }
    free_array(job, shard->entries);
    shard->entries = grown.entries;
    shard->capacity = capacity;
    return true;
}

/* Appends `page` to a shard's page table. Returns false if the job has failed. */
static bool add_page(Job *job, Shard *shard, StringPageTable *table, char *page) {
    if (table->page_count == shard->page_capacity) {
        size_t capacity = 2 * table->page_count + 4;
        StringPage *pages = allocate_on_host(job, capacity * sizeof *pages);
        if (pages == nullptr)
            return false;
        for (size_t i = 0; i < table->page_count; i++)
            pages[i] = table->pages[i];
        free_array(job, table->pages);
        table->pages = pages;
        shard->page_capacity = capacity;
    }
    table->pages[table->page_count++] = (StringPage){page};
    return true;
}

/* Copies a string into the pages of a shard. Returns its key, or 0 if the job has failed. */
static uint64_t store_string(Dictionary *dictionary, int shard_index, const ChunkString *string) {
    Shard *shard = &dictionary->shards[shard_index];
    StringPageTable *table = &dictionary->pool.shards[shard_index];
    size_t bytes = sizeof(InternedString) + string->length;
    bool needs_page = bytes > shard->strings.free_bytes;
    InternedString *stored = allocate_from_arena(dictionary->job, &shard->strings, bytes, MAX_PAGE_BYTES);
    if (stored == nullptr || (needs_page && !add_page(dictionary->job, shard, table, (char *)stored))) {
        shard->strings = (Arena){};
        return 0;
    }
    stored->length = string->length;
    memcpy(stored->bytes, string->bytes, string->length);
    StringPage *page = &table->pages[table->page_count - 1];
    page->used_bytes += bytes;
    return (table->page_count * STRING_SHARD_COUNT + shard_index) << STRING_OFFSET_BITS |
           (page->used_bytes - bytes);
}

/* Returns the key of `string`, inserting it if it is new. The shard must be locked and have a free entry. */
static uint64_t intern_string(Dictionary *dictionary, int shard_index, const ChunkString *string) {
    Shard *shard = &dictionary->shards[shard_index];
    Entry *entry = get_home_entry(shard, string->hash);
    for (; entry->key != 0; entry = get_next_entry(shard, entry)) {
        if (entry->hash != string->hash)
            continue;
        const InternedString *stored = get_interned_string(&dictionary->pool, entry->key);
        if (stored->length == string->length && memcmp(stored->bytes, string->bytes, string->length) == 0)
            return entry->key;
    }
    *entry = (Entry){string->hash, store_string(dictionary, shard_index, string)};
    shard->count++;
    return entry->key;
}

/* Returns the string to which chunk->words[word_index] refers. */
static const ChunkString *get_chunk_string(const Chunk *chunk, size_t word_index) {
    return (const ChunkString *)&chunk->words[chunk->words[word_index]];
}

/* Interns the strings of `count` word_indexes of `chunk`, which all belong to one locked shard. */
static void intern_group(Dictionary *dictionary, int shard_index, Chunk *chunk, const uint16_t *word_indexes,
                         size_t count) {
    Shard *shard = &dictionary->shards[shard_index];
    if (!reserve_entries(dictionary->job, shard, count))
        return;
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(get_home_entry(shard, get_chunk_string(chunk, word_indexes[i])->hash));
    for (size_t i = 0; i < count; i++) {
        uint64_t key = get_home_entry(shard, get_chunk_string(chunk, word_indexes[i])->hash)->key;
        if (key != 0) {
            const char *candidate = (const char *)get_interned_string(&dictionary->pool, key);
            __builtin_prefetch(candidate);
            __builtin_prefetch(candidate + get_chunk_string(chunk, word_indexes[i])->length);
        }
    }
    for (size_t i = 0; i < count; i++)
        chunk->words[word_indexes[i]] =
            intern_string(dictionary, shard_index, get_chunk_string(chunk, word_indexes[i]));
}

/*
 * Counting-sorts the indexes of the words that refer to strings into word_indexes, by shard. Shard s gets the
 * range from shard_offsets[s] to shard_offsets[s + 1].
 */
static void group_by_shard(const Chunk *chunk, uint16_t *word_indexes,
                           size_t shard_offsets[STRING_SHARD_COUNT + 1]) {
    uint8_t shards[CHUNK_WORDS];
    size_t word_count = (size_t)chunk->row_count * chunk->width, write_offsets[STRING_SHARD_COUNT + 1] = {};
    for (size_t word_index = 0, column = 0; word_index < word_count; word_index++) {
        bool is_string = (chunk->string_columns >> column & 1) && chunk->words[word_index] != 0;
        shards[word_index] = is_string ? get_chunk_string(chunk, word_index)->hash >> (64 - STRING_SHARD_BITS)
                                       : STRING_SHARD_COUNT;
        write_offsets[shards[word_index]]++;
        column = column + 1 == chunk->width ? 0 : column + 1;
    }
    for (size_t shard = 0, total = 0; shard <= STRING_SHARD_COUNT; shard++) {
        shard_offsets[shard] = total;
        total += write_offsets[shard];
        write_offsets[shard] = shard_offsets[shard];
    }
    for (size_t word_index = 0; word_index < word_count; word_index++)
        word_indexes[write_offsets[shards[word_index]]++] = (uint16_t)word_index;
}

void intern_chunk_strings(Dictionary *dictionary, Chunk *chunk) {
    uint16_t word_indexes[CHUNK_WORDS];
    size_t shard_offsets[STRING_SHARD_COUNT + 1];
    group_by_shard(chunk, word_indexes, shard_offsets);

    /* The first pass skips locked shards, and the second waits for them. */
    bool is_done[STRING_SHARD_COUNT] = {};
    for (int pass = 0; pass < 2; pass++) {
        for (int i = 0; i < STRING_SHARD_COUNT; i++) {
            Shard *shard = &dictionary->shards[i];
            size_t count = shard_offsets[i + 1] - shard_offsets[i];
            if (count == 0 || is_done[i] ||
                (pass == 0 ? pthread_mutex_trylock(&shard->lock) : pthread_mutex_lock(&shard->lock)) != 0)
                continue;
            intern_group(dictionary, i, chunk, word_indexes + shard_offsets[i], count);
            pthread_mutex_unlock(&shard->lock);
            is_done[i] = true;
        }
    }
}

/* Keys are sorted by most-significant-digit radix sort, and ranges below MIN_RADIX_KEYS by comparison. */
constexpr int DIGIT_BYTES = 7;
constexpr int MIN_RADIX_KEYS = 2048;

/* Keys whose strings share their first prefix_bytes. */
typedef struct {
    const StringPool *pool;
    uint64_t *keys;
    size_t count;
    size_t prefix_bytes;
} KeyRange;

typedef struct {
    KeyRange range;
    uint64_t *digits;
} DigitArgs;

/*
 * Extracts the digit after the common prefix of each key in [begin, end). The lowest byte holds the remaining
 * length, which distinguishes a string that ends from one that continues with zeros.
 */
static void read_digits(void *data, size_t begin, size_t end, int worker_index) {
    const DigitArgs *args = data;
    for (size_t i = begin; i < end; i++) {
        const InternedString *string = get_interned_string(args->range.pool, args->range.keys[i]);
        size_t remaining_bytes = string->length - args->range.prefix_bytes;
        uint64_t bytes = 0;
        PREFETCH(
            get_interned_string(args->range.pool, args->range.keys[min_size(i + PREFETCH_DISTANCE, end - 1)])
                ->bytes +
            args->range.prefix_bytes);
        memcpy(&bytes, string->bytes + args->range.prefix_bytes, min_size(remaining_bytes, DIGIT_BYTES));
        args->digits[i] = __builtin_bswap64(bytes) | min_size(remaining_bytes, DIGIT_BYTES + 1);
    }
}

/* Sorts `range` by its next digit. Returns the sorted digits as a new array. */
static uint64_t *sort_by_digit(Job *job, KeyRange range) {
    size_t bytes = range.count * sizeof *range.keys;
    uint64_t *digits = allocate_on_host(job, bytes), *keys = download_array(job, range.keys, bytes);
    run_parallel_loop(job, range.count, DEFAULT_GRAIN_SIZE, read_digits, &(DigitArgs){range, digits});
    if (is_job_ok(job))
        sort_on_host(job, &digits, &keys, range.count);
    copy_memory(job, range.keys, keys, bytes);
    free_array(job, keys);
    return digits;
}

static int compare_keys(const void *a, const void *b, void *pool) {
    return compare_string_keys(pool, *(const uint64_t *)a, *(const uint64_t *)b);
}

/* Sorts `range` by comparison and returns true if it has fewer than MIN_RADIX_KEYS keys. */
static bool sort_short_range(Job *job, KeyRange range) {
    if (range.count > 1 && range.count < MIN_RADIX_KEYS && poll_job(job))
        qsort_r(range.keys, range.count, sizeof *range.keys, compare_keys, (void *)range.pool);
    return range.count < MIN_RADIX_KEYS;
}

void sort_string_keys(Job *job, const StringPool *pool, uint64_t *keys, size_t count) {
    if (sort_short_range(job, (KeyRange){pool, keys, count}))
        return;
    KeyRange *stack = allocate_on_host(job, count / MIN_RADIX_KEYS * sizeof *stack);
    size_t stack_size = 0;
    if (is_job_ok(job))
        stack[stack_size++] = (KeyRange){pool, keys, count};

    while (stack_size > 0 && is_job_ok(job)) {
        KeyRange range = stack[--stack_size];
        uint64_t *digits = sort_by_digit(job, range);
        for (size_t begin = 0, end = 1; end <= range.count && poll_periodically(job, end - 1); end++) {
            if (end < range.count && digits[end] == digits[begin])
                continue;
            KeyRange subrange = {pool, range.keys + begin, end - begin, range.prefix_bytes + DIGIT_BYTES};
            if (!sort_short_range(job, subrange))
                stack[stack_size++] = subrange;
            begin = end;
        }
        free_array(job, digits);
    }
    free_array(job, stack);
}
