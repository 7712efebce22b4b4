#include "primitives/parallel.h"

typedef struct {
    const uint64_t *offsets; /* of the outgoing edges */
    bool *is_source;
} SourceFlags;

/* Clears the flag of `vertex` if it has no outgoing edge. */
HOST_DEVICE void exclude_sink_vertices_item(const SourceFlags *args, size_t vertex) {
    args->is_source[vertex] &= args->offsets[vertex + 1] > args->offsets[vertex];
}

PARALLEL_FOR(exclude_sink_vertices, SourceFlags, exclude_sink_vertices_item)
