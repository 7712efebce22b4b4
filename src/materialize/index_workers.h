/*
 * Parallel workers that insert B-tree entries for the leader. An index entry has no transaction id, so a
 * worker may insert one that needs no uniqueness check.
 */
#ifndef GRAPHRANK_MATERIALIZE_INDEX_WORKERS_H
#define GRAPHRANK_MATERIALIZE_INDEX_WORKERS_H

#include "utils/rel.h"

typedef struct IndexWorkers IndexWorkers;

/*
 * Starts workers to insert `entry_count` entries into `index`, passing `is_key_unchanged` to index_insert().
 * Returns NULL if entry_count is below the parallelism threshold, or no worker can be used. Otherwise the
 * leader is in parallel mode until finish_index_workers().
 */
IndexWorkers *start_index_workers(Relation table, Relation index, size_t entry_count, bool is_key_unchanged);

/*
 * Queues the entry (`values`, `nulls`) for the heap row `tid`. Callers should send entries in index order, so
 * that the workers write to disjoint pages.
 */
void send_index_entry(IndexWorkers *workers, Datum *values, bool *nulls, ItemPointerData tid);

/* Sends the last batch, waits for `workers` and exits parallel mode. Raises any error of a worker. */
void finish_index_workers(IndexWorkers *workers);

#endif
