/*
 * Kernels of the multi-source breadth-first search in batch.c. A vertex has one 64-bit mask for each group.
 */
#include "algorithms/betweenness/batch.h"
#include "primitives/parallel.h"

constexpr uint64_t MAX_SEGMENT_EDGES = 128;

/* A range of the incoming edges of `vertex`. Long rows are split, which bounds the work of an item. */
typedef struct {
    uint64_t begin;
    uint32_t vertex;
    uint32_t count;
} EdgeSegment;

/* The state of a search. The mask arrays are indexed by (vertex << group_bits) + group. */
typedef struct {
    Adjacency edges;
    uint32_t *hubs;
    EdgeSegment *segments;
    size_t vertex_count;
    unsigned group_bits; /* log2 of the number of groups */
    const uint32_t *sources;
    size_t source_count;
    uint64_t *visited;
    const uint64_t *frontier;
    uint64_t *next_frontier;
    double *values; /* see LevelPass */
} MultiSourceBfs;

HOST_DEVICE uint64_t get_bfs_degree(const MultiSourceBfs *bfs, size_t vertex) {
    return bfs->edges.offsets[vertex + 1] - bfs->edges.offsets[vertex];
}

HOST_DEVICE bool is_hub(const MultiSourceBfs *bfs, size_t vertex) {
    return get_bfs_degree(bfs, vertex) > MAX_WARP_DEGREE;
}

HOST_DEVICE void store_hub(const MultiSourceBfs *bfs, size_t vertex, size_t output_index) {
    bfs->hubs[output_index] = (uint32_t)vertex;
}

PARALLEL_SELECT(select_hubs, MultiSourceBfs, is_hub, store_hub)

/*
 * Writes the segments of `vertex`. A segment starts at the beginning of each row and at each multiple of
 * MAX_SEGMENT_EDGES, so the index of a row's first segment needs no prefix sum. Unused segments stay empty.
 */
HOST_DEVICE void split_row(const MultiSourceBfs *bfs, size_t vertex) {
    uint64_t begin = bfs->edges.offsets[vertex], end = bfs->edges.offsets[vertex + 1];
    for (EdgeSegment *segment = bfs->segments + vertex + begin / MAX_SEGMENT_EDGES; begin < end; segment++) {
        uint64_t count = min_size(end - begin, MAX_SEGMENT_EDGES - begin % MAX_SEGMENT_EDGES);
        segment->begin = begin;
        segment->vertex = (uint32_t)vertex;
        segment->count = (uint32_t)count;
        begin += count;
    }
}

PARALLEL_FOR(split_rows, MultiSourceBfs, split_row)

/* Sets the bit of source i at its own vertex, in visited and next_frontier. */
HOST_DEVICE void mark_batch_source(const MultiSourceBfs *bfs, size_t i) {
    size_t mask_index = ((size_t)bfs->sources[i] << bfs->group_bits) + i / SOURCES_PER_GROUP;
    bfs->visited[mask_index] = bfs->next_frontier[mask_index] = (uint64_t)1 << i % SOURCES_PER_GROUP;
}

PARALLEL_FOR(mark_batch_sources, MultiSourceBfs, mark_batch_source)

/* Sets the number of paths from source i to itself to 1. */
HOST_DEVICE void initialize_path_count(const MultiSourceBfs *bfs, size_t i) {
    size_t row = i / SOURCES_PER_GROUP * bfs->vertex_count + bfs->sources[i];
    bfs->values[row * SOURCES_PER_GROUP + i % SOURCES_PER_GROUP] = 1;
}

PARALLEL_FOR(initialize_path_counts, MultiSourceBfs, initialize_path_count)

/*
 * Bottom-up step for item i, a segment and a group: adds to the vertex's mask in next_frontier the sources
 * that have not visited it and have one of the segment's neighbors in their frontier.
 */
HOST_DEVICE void expand_segment(const MultiSourceBfs *bfs, size_t i) {
    EdgeSegment segment = bfs->segments[i >> bfs->group_bits];
    size_t group = i & (((size_t)1 << bfs->group_bits) - 1);
    if (segment.count == 0 || group * SOURCES_PER_GROUP >= bfs->source_count)
        return;
    size_t mask_index = ((size_t)segment.vertex << bfs->group_bits) + group;
    uint64_t group_mask =
        UINT64_MAX >>
        (SOURCES_PER_GROUP - min_size(bfs->source_count - group * SOURCES_PER_GROUP, SOURCES_PER_GROUP));
    uint64_t source_mask = group_mask & ~bfs->visited[mask_index], frontier_mask = 0;
    if (source_mask == 0)
        return;
    for (uint32_t k = 0; k < segment.count; k++)
        frontier_mask |=
            bfs->frontier[((size_t)bfs->edges.neighbors[segment.begin + k] << bfs->group_bits) + group];
    if ((frontier_mask & source_mask) != 0)
        atomic_or(&bfs->next_frontier[mask_index], frontier_mask & source_mask);
}

PARALLEL_FOR(expand_level, MultiSourceBfs, expand_segment)

typedef struct {
    size_t pair_count; /* of a source and a vertex that it reaches */
    size_t mask_count; /* nonzero masks */
} ReachStats;

/* Adds next_frontier[mask_index] to visited, and counts it in *reach. */
HOST_DEVICE void record_mask(const MultiSourceBfs *bfs, size_t mask_index, ReachStats *reach) {
    uint64_t mask = bfs->next_frontier[mask_index];
    if (mask != 0) {
        bfs->visited[mask_index] |= mask;
        reach->pair_count += count_bits(mask);
        reach->mask_count++;
    }
}

HOST_DEVICE void merge_reach_stats(ReachStats *reach, const ReachStats *other) {
    reach->pair_count += other->pair_count;
    reach->mask_count += other->mask_count;
}

PARALLEL_REDUCE(record_level, MultiSourceBfs, ReachStats, record_mask, merge_reach_stats)
