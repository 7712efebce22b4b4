/*
 * Wait-free linear probing. The item that inserts a key assigns its index. Items that find the key before
 * then get NO_INDEX, and resolve_pending_keys() looks them up again.
 */
#include "graph/id_map.h"
#include "primitives/parallel.h"

/*
 * Returns the value that a slot stores for `key`. 0 marks empty slots, so the key 0 is 1 in a dedicated slot.
 */
HOST_DEVICE uint64_t encode_key(uint64_t key) {
    return key != 0 ? key : 1;
}

HOST_DEVICE uint64_t get_slot_key(const IdMap *id_map, size_t slot) {
    return slot == id_map->capacity ? 0 : id_map->slots[slot].key;
}

HOST_DEVICE IdMapSlot *get_home_slot(const IdMap *id_map, uint64_t key) {
    return id_map->slots +
           (key != 0 ? hash_to_range(hash_uint64(key ^ id_map->seed), id_map->capacity) : id_map->capacity);
}

HOST_DEVICE IdMapSlot *get_next_slot(const IdMap *id_map, IdMapSlot *slot) {
    return slot + 1 == id_map->slots + id_map->capacity ? id_map->slots : slot + 1;
}

/* Returns the slot of `key`, and sets *is_new if this call inserted it. The table must have a free slot. */
HOST_DEVICE IdMapSlot *find_or_insert_slot(const IdMap *id_map, uint64_t key, bool *is_new) {
    for (IdMapSlot *slot = get_home_slot(id_map, key);; slot = get_next_slot(id_map, slot)) {
        uint64_t slot_key = compare_exchange_if_zero(&slot->key, encode_key(key));
        *is_new = slot_key == 0;
        if (slot_key == 0 || slot_key == encode_key(key))
            return slot;
    }
}

/* Returns the slot of `key`, or an empty slot if it is absent. */
HOST_DEVICE IdMapSlot *find_slot(const IdMap *id_map, uint64_t key) {
    for (IdMapSlot *slot = get_home_slot(id_map, key);; slot = get_next_slot(id_map, slot)) {
        uint64_t slot_key = LOAD_RELAXED(&slot->key);
        if (slot_key == 0 || slot_key == encode_key(key))
            return slot;
    }
}

typedef struct {
    IdMap id_map;
    KeyColumns keys;
    size_t count;
    uint32_t *indexes;
} LookupArgs;

HOST_DEVICE uint64_t get_input_key(const LookupArgs *args, size_t i) {
    const KeyColumns *keys = &args->keys;
    return keys->words[(i >> keys->has_two_columns) * keys->width + (i & keys->has_two_columns)];
}

HOST_DEVICE void prefetch_home_slot(const LookupArgs *args, size_t i) {
    if (i + 2 * PREFETCH_DISTANCE < args->count)
        PREFETCH(get_home_slot(&args->id_map, get_input_key(args, i + 2 * PREFETCH_DISTANCE)));
}

/* Inserts key `i` and writes its index, or NO_INDEX if it has none yet. Returns true if the key is new. */
HOST_DEVICE bool insert_key(const LookupArgs *args, size_t i) {
    bool is_new;
    prefetch_home_slot(args, i);
    args->indexes[i] =
        LOAD_RELAXED(&find_or_insert_slot(&args->id_map, get_input_key(args, i), &is_new)->index_plus_one) -
        1;
    return is_new;
}

HOST_DEVICE void assign_key_index(const LookupArgs *args, size_t i, size_t output_index) {
    uint32_t index = (uint32_t)(args->id_map.count + output_index);
    STORE_RELAXED(&find_slot(&args->id_map, get_input_key(args, i))->index_plus_one, index + 1);
    args->indexes[i] = index;
}

PARALLEL_SELECT(insert_keys, LookupArgs, insert_key, assign_key_index)

HOST_DEVICE void resolve_pending_key(const LookupArgs *args, size_t i) {
    if (i + 2 * PREFETCH_DISTANCE < args->count &&
        LOAD_RELAXED(&args->indexes[i + 2 * PREFETCH_DISTANCE]) == NO_INDEX)
        prefetch_home_slot(args, i);
    if (args->indexes[i] == NO_INDEX)
        STORE_RELAXED(&args->indexes[i],
                      find_slot(&args->id_map, get_input_key(args, i))->index_plus_one - 1);
}

PARALLEL_FOR(resolve_pending_keys, LookupArgs, resolve_pending_key)

HOST_DEVICE void find_key(const LookupArgs *args, size_t i) {
    prefetch_home_slot(args, i);
    args->indexes[i] = find_slot(&args->id_map, get_input_key(args, i))->index_plus_one - 1;
}

PARALLEL_FOR(find_keys, LookupArgs, find_key)

/* Gives key `i` the index `i`, and records that in `indexes` at its old index. */
HOST_DEVICE void reindex_key(const LookupArgs *args, size_t i) {
    prefetch_home_slot(args, i);
    IdMapSlot *slot = find_slot(&args->id_map, get_input_key(args, i));
    args->indexes[slot->index_plus_one - 1] = (uint32_t)i;
    slot->index_plus_one = (uint32_t)i + 1;
}

PARALLEL_FOR(reindex_keys, LookupArgs, reindex_key)

typedef struct {
    IdMap old_map;
    IdMap new_map;
} RehashArgs;

HOST_DEVICE void rehash_slot(const RehashArgs *args, size_t slot) {
    bool is_new;
    uint32_t index_plus_one = args->old_map.slots[slot].index_plus_one;
    if (index_plus_one != 0)
        find_or_insert_slot(&args->new_map, get_slot_key(&args->old_map, slot), &is_new)->index_plus_one =
            index_plus_one;
}

PARALLEL_FOR(rehash_slots, RehashArgs, rehash_slot)

typedef struct {
    IdMap id_map;
    uint64_t *keys;
} KeyListArgs;

HOST_DEVICE void list_slot_key(const KeyListArgs *args, size_t slot) {
    uint32_t index_plus_one = args->id_map.slots[slot].index_plus_one;
    if (index_plus_one != 0)
        args->keys[index_plus_one - 1] = get_slot_key(&args->id_map, slot);
}

PARALLEL_FOR(list_keys, KeyListArgs, list_slot_key)
