/*
 * An immutable, reference-counted graph: an edge list, the vertices' keys, and views that are built on demand
 * and cached. It belongs to no job, so any number of jobs may run on it, one at a time.
 *
 * Its arrays hold no pointers. write_graph_image() therefore only copies them, and another process can map
 * the image at any address.
 */
#ifndef GRAPHRANK_GRAPH_GRAPH_H
#define GRAPHRANK_GRAPH_GRAPH_H

#include "graph/edge_list.h"
#include "graph/id_map.h"
#include "graph/rows.h"

typedef enum {
    /* Vertices are indexed in the order of their ids. Otherwise their order differs from run to run. */
    GRAPH_ORDERED = 1,
    /* Only one job will run, so copy_edges() and copy_vertex_keys() move the arrays to save memory. */
    GRAPH_SINGLE_USE = 2,
} GraphFlag;

/* A view is identified by its kind and its variant: a mask of that kind's options, below this count. */
constexpr int VIEW_VARIANT_COUNT = 8;
typedef enum { VIEW_OUTGOING_ADJACENCY, VIEW_TRANSITION_MATRIX, VIEW_KIND_COUNT } ViewKind;

typedef struct {
    size_t vertex_count;
    size_t edge_count;
    unsigned flags;
    Device device;             /* that holds the edges, the id map and the views */
    const uint64_t *keys;      /* by vertex, on the host */
    const StringPool *strings; /* of the keys, or NULL for integer ids; must outlive the graph */

    /* The remaining fields are private. */
    const Edge *edges;
    const uint64_t *values;
    IdMap id_map;
    const void *views[VIEW_KIND_COUNT][VIEW_VARIANT_COUNT];
    int reference_count;
    AllocationList allocations;
} Graph;

/*
 * Returns a heap copy of `contents` with one reference, or NULL if the job has failed. The graph takes over
 * the `array_count` allocations in `arrays` from the job, and counts against the limits of the job's
 * ExecutionContext.
 */
Graph *create_graph(Job *job, Graph contents, const void *const *arrays, size_t array_count);

/* Adds a reference to `graph` and returns it. */
Graph *retain_graph(Graph *graph);

/*
 * Drops a reference to `graph`, which may be NULL, and frees it with the last one. `job` must have the
 * graph's device open, and may have failed.
 */
void release_graph(Job *job, Graph *graph);

/* Returns the vertex of each row's first key, as a new host array. Fails with STATUS_UNKNOWN_VERTEX. */
uint32_t *find_vertices(Job *job, const Graph *graph, const Rows *rows);

/* Returns the graph's own edges, which the caller must neither change nor free. */
EdgeList borrow_edges(Job *job, const Graph *graph);

/* Returns the edges in arrays of `job`. Afterwards, a single-use graph has only its keys. */
EdgeList copy_edges(Job *job, Graph *graph, bool with_values);

/* Returns the keys in a host array of `job`. */
const uint64_t *copy_vertex_keys(Job *job, Graph *graph);

/*
 * Caches a copy of the struct `view` in graph->views[kind][variant], unless the job has failed. The graph
 * takes over the `array_count` allocations in `arrays`.
 */
void cache_view(Job *job, Graph *graph, ViewKind kind, unsigned variant, const void *view, size_t view_bytes,
                const void *const *arrays, size_t array_count);

/*
 * Copies a graph and its strings to `image`, and returns the image's size. A NULL `image` only measures. The
 * graph must not be a single-use graph whose edges were moved.
 */
size_t write_graph_image(Job *job, const Graph *graph, void *image);

/* Returns a graph on the CPU that reads `image` in place, or NULL if the job has failed. */
Graph *open_graph_image(Job *job, const void *image);

#endif
