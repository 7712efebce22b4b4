/* An edge in one word: the target vertex in the high 32 bits, and the source vertex in the low 32 bits. */
#ifndef GRAPHRANK_GRAPH_EDGE_H
#define GRAPHRANK_GRAPH_EDGE_H

#include "runtime/portable.h"

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "a little-endian target is required: add_to_id_map() writes an edge as two 32-bit halves, source first"
#endif

typedef uint64_t Edge;

/* Marks an edge for removal by compact_edges(). */
constexpr Edge DROPPED_EDGE = UINT64_MAX;

HOST_DEVICE Edge make_edge(uint32_t source, uint32_t target) {
    return (Edge)target << 32 | source;
}

HOST_DEVICE uint32_t get_edge_source(Edge edge) {
    return (uint32_t)edge;
}

HOST_DEVICE uint32_t get_edge_target(Edge edge) {
    return (uint32_t)(edge >> 32);
}

HOST_DEVICE Edge reverse_edge(Edge edge) {
    return make_edge(get_edge_target(edge), get_edge_source(edge));
}

/* Returns the mask of the bits that a vertex below vertex_count may have set. */
static inline uint32_t get_vertex_mask(size_t vertex_count) {
    return vertex_count > 1 ? UINT32_MAX >> __builtin_clz((uint32_t)vertex_count - 1) : 0;
}

#endif
