#include "runtime/edge_store.h"

/* Pinning is not interruptible, so it is done in ranges. A buffer is always filled from a single range. */
constexpr size_t EDGES_PER_PINNED_RANGE = 4 * MAX_BUFFER_EDGES;

typedef void (*CopyFunction)(Job *job, void *destination, const void *source, size_t bytes);

static EdgeColumns offset_columns(EdgeColumns columns, size_t first_edge) {
    return (EdgeColumns){columns.vertices != nullptr ? columns.vertices + first_edge : nullptr,
                         columns.words != nullptr ? columns.words + first_edge : nullptr};
}

/* Allocates `count` elements in device memory for each column that `prototype` has. */
static EdgeColumns allocate_columns(Job *job, EdgeColumns prototype, size_t count) {
    return (EdgeColumns){prototype.vertices != nullptr && count > 0
                             ? allocate_on_device(job, count * sizeof *prototype.vertices)
                             : nullptr,
                         prototype.words != nullptr && count > 0
                             ? allocate_on_device(job, count * sizeof *prototype.words)
                             : nullptr};
}

static void copy_columns(Job *job, CopyFunction copy, EdgeColumns destination, EdgeColumns source,
                         size_t count) {
    if (destination.vertices != nullptr)
        copy(job, (void *)destination.vertices, source.vertices, count * sizeof *source.vertices);
    if (destination.words != nullptr)
        copy(job, (void *)destination.words, source.words, count * sizeof *source.words);
}

/* A CopyFunction that pins `memory` and copies nothing. */
static void pin_range(Job *job, void *memory, const void *unused_source, size_t bytes) {
    pin_host_memory(job, memory, bytes);
}

/* Applies `copy` to the edges [begin, end), and polls between ranges. */
static void copy_column_range(Job *job, CopyFunction copy, EdgeColumns destination, EdgeColumns source,
                              size_t begin, size_t end) {
    for (size_t first_edge = begin; first_edge < end && poll_job(job); first_edge += EDGES_PER_PINNED_RANGE)
        copy_columns(job, copy, offset_columns(destination, first_edge), offset_columns(source, first_edge),
                     min_size(EDGES_PER_PINNED_RANGE, end - first_edge));
}

EdgeStore open_edge_store(Job *job, EdgeColumns columns, size_t count, EdgeAccessPattern access_pattern) {
    if (!job->returns_to_gpu)
        return (EdgeStore){count, {count, 0}, columns, columns};

    EdgeMemoryRequest request = {count,
                                 {columns.vertices != nullptr ? sizeof *columns.vertices : 0,
                                  columns.words != nullptr ? sizeof *columns.words : 0},
                                 access_pattern == STORE_SCANNED};
    EdgeStore store = {
        .count = count, .plan = plan_residency(&request, get_available_bytes(job)), .pinned = columns};
    for (int i = 0; i < 2; i++)
        store.buffers[i] = allocate_columns(job, columns, store.plan.buffer_edges);
    store.resident = allocate_columns(job, columns, store.plan.resident_edges);
    copy_column_range(job, copy_to_device, store.resident, columns, 0, store.plan.resident_edges);
    copy_column_range(job, pin_range, columns, columns, store.plan.resident_edges, count);
    synchronize_device(job);
    return store;
}

/*
 * While one buffer is being filled, the device processes the other and a share of the resident edges. The bus
 * is the bottleneck, and this way it never idles while the resident edges are processed.
 */
void scan_edge_store(Job *job, const EdgeStore *store, EdgeRangeTask task, void *data) {
    size_t resident_count = store->plan.resident_edges, buffer_size = store->plan.buffer_edges;
    if (resident_count == store->count) {
        task(job, store->resident, 0, resident_count, data);
        return;
    }
    size_t transfer_count = (store->count - resident_count + buffer_size - 1) / buffer_size;
    size_t resident_per_transfer = (resident_count / transfer_count / STORE_UNIT + 1) * STORE_UNIT;
    for (size_t i = 0; i <= transfer_count && poll_job(job); i++) {
        size_t streamed_begin = resident_count + i * buffer_size, resident_begin = i * resident_per_transfer;
        if (i < transfer_count)
            copy_columns(job, copy_async, store->buffers[i % 2],
                         offset_columns(store->pinned, streamed_begin),
                         min_size(buffer_size, store->count - streamed_begin));
        if (i > 0)
            task(job, store->buffers[(i - 1) % 2], streamed_begin - buffer_size,
                 min_size(buffer_size, store->count - (streamed_begin - buffer_size)), data);
        if (resident_begin < resident_count)
            task(job, offset_columns(store->resident, resident_begin), resident_begin,
                 min_size(resident_per_transfer, resident_count - resident_begin), data);
        synchronize_device(job);
    }
}
