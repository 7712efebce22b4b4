#include "runtime/residency.h"

/* Buffers displace resident edges, but each transfer has a fixed cost. These bound both overheads. */
constexpr size_t BUFFER_MEMORY_DIVISOR = 16;
constexpr size_t MAX_TRANSFERS_PER_SCAN = 512;

/* Returns the memory that `edge_count` edges take in the arrays of `request`. */
static size_t compute_edge_bytes(const EdgeMemoryRequest *request, size_t edge_count) {
    size_t bytes = 0;
    for (int i = 0; i < 2; i++)
        if (edge_count > 0 && request->item_bytes[i] > 0)
            bytes += get_allocated_bytes(edge_count * request->item_bytes[i]);
    return bytes;
}

/* Returns the capacity of one buffer in edges: a power of two from STORE_UNIT to MAX_BUFFER_EDGES. */
static size_t choose_buffer_size(const EdgeMemoryRequest *request, size_t available_bytes) {
    size_t buffer_edges = STORE_UNIT;
    while (buffer_edges < MAX_BUFFER_EDGES &&
           (buffer_edges * MAX_TRANSFERS_PER_SCAN < request->edge_count ||
            compute_edge_bytes(request, 2 * buffer_edges) <= available_bytes / BUFFER_MEMORY_DIVISOR))
        buffer_edges *= 2;
    return buffer_edges;
}

/* Returns the largest multiple of STORE_UNIT edges that fits in `available_bytes`, by binary search. */
static size_t find_max_resident_edges(const EdgeMemoryRequest *request, size_t available_bytes) {
    size_t low = 0, high = request->edge_count / STORE_UNIT + 1;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        *(compute_edge_bytes(request, middle * STORE_UNIT) <= available_bytes ? &low : &high) = middle;
    }
    return low * STORE_UNIT;
}

ResidencyPlan plan_residency(const EdgeMemoryRequest *request, size_t available_bytes) {
    size_t buffer_edges = request->needs_buffers ? choose_buffer_size(request, available_bytes) : 0;
    size_t buffer_bytes = 2 * compute_edge_bytes(request, buffer_edges),
           total_bytes = compute_edge_bytes(request, request->edge_count);
    if (total_bytes <= available_bytes || total_bytes <= buffer_bytes)
        return (ResidencyPlan){request->edge_count, 0};
    return (ResidencyPlan){
        find_max_resident_edges(request, available_bytes > buffer_bytes ? available_bytes - buffer_bytes : 0),
        buffer_edges};
}
