/*
 * Edge arrays that may exceed GPU memory. As many edges as fit are resident in device memory, and the rest
 * stay in pinned host memory. A scan streams those through two buffers, and a traversal reads the ones that
 * it needs directly (zero-copy).
 */
#ifndef GRAPHRANK_RUNTIME_EDGE_STORE_H
#define GRAPHRANK_RUNTIME_EDGE_STORE_H

#include "runtime/job.h"
#include "runtime/portable.h"
#include "runtime/residency.h"

/* Arrays indexed by edge. Either may be NULL. */
typedef struct {
    const uint32_t *vertices;
    const uint64_t *words;
} EdgeColumns;

typedef enum { STORE_SCANNED, STORE_TRAVERSED } EdgeAccessPattern;

typedef struct {
    size_t count;
    ResidencyPlan plan;
    EdgeColumns resident;
    EdgeColumns pinned; /* indexed from edge 0, like `resident` */
    EdgeColumns buffers[2];
} EdgeStore;

/*
 * Returns a store of the `count` edges in `columns`, which are results of the build. It may use all remaining
 * device memory, so allocate everything else first.
 */
EdgeStore open_edge_store(Job *job, EdgeColumns columns, size_t count, EdgeAccessPattern access_pattern);

/* Launches kernels on `count` edges. edges[0] has the index `first_edge`, a multiple of STORE_UNIT. */
typedef void (*EdgeRangeTask)(Job *job, EdgeColumns edges, size_t first_edge, size_t count, void *data);

/* Calls `task`, with `data`, on ranges that cover each edge of `store` once, in unspecified order. */
void scan_edge_store(Job *job, const EdgeStore *store, EdgeRangeTask task, void *data);

HOST_DEVICE uint32_t load_neighbor(const EdgeStore *store, uint64_t edge) {
    return (edge < store->plan.resident_edges ? store->resident.vertices : store->pinned.vertices)[edge];
}

HOST_DEVICE uint64_t load_edge_value(const EdgeStore *store, uint64_t edge) {
    return (edge < store->plan.resident_edges ? store->resident.words : store->pinned.words)[edge];
}

/* Returns the bytes that reading the edges [begin, end) fetches from the host, in 32-byte sectors. */
HOST_DEVICE uint64_t count_fetched_bytes(const EdgeStore *store, uint64_t begin, uint64_t end) {
    begin = begin > store->plan.resident_edges ? begin : store->plan.resident_edges;
    if (begin >= end)
        return 0;
    return 32 *
           ((end + 7) / 8 - begin / 8 + (store->pinned.words != nullptr ? (end + 3) / 4 - begin / 4 : 0));
}

#endif
