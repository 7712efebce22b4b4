/* Lock-free union-find. A parent is always a lower vertex than its child, so no cycle can form. */
#include "graph/edge.h"
#include "primitives/parallel.h"

typedef struct {
    uint32_t *parents;
    const Edge *edges;
    size_t count; /* of the edges to process, which are `stride` apart */
    size_t stride;
} UnionFindArgs;

HOST_DEVICE void initialize_parent(const UnionFindArgs *args, size_t vertex) {
    args->parents[vertex] = (uint32_t)vertex;
}

PARALLEL_FOR(initialize_parents, UnionFindArgs, initialize_parent)

/*
 * Returns the root of `vertex`, with path halving. A stale parent is still an ancestor, so races are benign.
 */
HOST_DEVICE uint32_t find_root(uint32_t *parents, uint32_t vertex) {
    for (uint32_t parent = LOAD_RELAXED(&parents[vertex]); parent != vertex;
         parent = LOAD_RELAXED(&parents[vertex])) {
        uint32_t grandparent = LOAD_RELAXED(&parents[parent]);
        if (grandparent != parent)
            STORE_RELAXED(&parents[vertex], grandparent);
        vertex = grandparent;
    }
    return vertex;
}

/* Merges the sets of the endpoints of edge i * stride, linking the higher root to the lower. */
HOST_DEVICE void union_edge_endpoints(const UnionFindArgs *args, size_t i) {
    uint32_t *parents = args->parents;
    if (i + PREFETCH_DISTANCE < args->count) {
        PREFETCH(&parents[get_edge_source(args->edges[(i + PREFETCH_DISTANCE) * args->stride])]);
        PREFETCH(&parents[get_edge_target(args->edges[(i + PREFETCH_DISTANCE) * args->stride])]);
    }
    Edge edge = args->edges[i * args->stride];
    uint32_t a = get_edge_source(edge), b = get_edge_target(edge);
    if (LOAD_RELAXED(&parents[a]) == LOAD_RELAXED(&parents[b]))
        return;
    while ((a = find_root(parents, a)) != (b = find_root(parents, b))) {
        uint32_t low = (uint32_t)min_size(a, b), high = a + b - low;
        a = compare_and_swap_32(&parents[high], high, low);
        b = low;
        if (a == high)
            return;
    }
}

PARALLEL_FOR(union_endpoints, UnionFindArgs, union_edge_endpoints)

/*
 * Points `vertex` to its root. Each item writes only its own parent, so the last write is the root. The
 * intermediate writes shorten the paths of concurrent items.
 */
HOST_DEVICE void compress_path(const UnionFindArgs *args, size_t vertex) {
    uint32_t parent = LOAD_RELAXED(&args->parents[vertex]);
    for (uint32_t ancestor; (ancestor = LOAD_RELAXED(&args->parents[parent])) != parent; parent = ancestor)
        STORE_RELAXED(&args->parents[vertex], ancestor);
}

PARALLEL_FOR(compress_paths, UnionFindArgs, compress_path)
