#include "graph/id_map_kernels.h"

/* Grows `id_map` so that its load is at most 3/4 after additional_count more keys. */
static void reserve_slots(Job *job, IdMap *id_map, size_t additional_count) {
    size_t required_count = id_map->count + additional_count + 1;
    if (required_count <= id_map->capacity / 4 * 3)
        return;
    IdMap grown = {.capacity = 3 * id_map->count + 2 * additional_count + 8,
                   .count = id_map->count,
                   .seed = job->execution->hash_seed};
    grown.slots = allocate_on_device(job, (grown.capacity + 1) * sizeof(IdMapSlot));
    if (id_map->slots != nullptr)
        rehash_slots(job, id_map->capacity + 1, (RehashArgs){*id_map, grown});
    free_array(job, id_map->slots);
    *id_map = grown;
}

void add_to_id_map(Job *job, IdMap *id_map, KeyColumns keys, uint32_t *indexes) {
    size_t count = keys.row_count << keys.has_two_columns;
    reserve_slots(job, id_map, count);
    LookupArgs args = {*id_map, keys, count, indexes};
    size_t added_count = insert_keys(job, count, args);
    if (added_count > 0)
        resolve_pending_keys(job, count, args);
    id_map->count += added_count;
    if (id_map->count > MAX_VERTICES)
        fail_job(job, STATUS_TOO_MANY_VERTICES, nullptr);
}

void find_in_id_map(Job *job, const IdMap *id_map, KeyColumns keys, uint32_t *indexes) {
    size_t count = keys.row_count << keys.has_two_columns;
    find_keys(job, count, (LookupArgs){*id_map, keys, count, indexes});
}

uint32_t *reorder_id_map(Job *job, const IdMap *id_map, const uint64_t *ordered_keys) {
    size_t count = id_map->count;
    uint32_t *indexes = allocate_on_device(job, count * sizeof *indexes);
    reindex_keys(
        job, count,
        (LookupArgs){*id_map, {.words = ordered_keys, .row_count = count, .width = 1}, count, indexes});
    return indexes;
}

uint64_t *list_id_map_keys(Job *job, const IdMap *id_map) {
    uint64_t *keys = allocate_on_device(job, id_map->count * sizeof *keys);
    list_keys(job, id_map->capacity + 1, (KeyListArgs){*id_map, keys});
    return keys;
}
