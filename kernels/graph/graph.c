#include <string.h>

#include "graph/graph.h"
#include "runtime/gpu_context.h"

/* Makes `graph` the owner of array_count allocations of `job`. Elements of `arrays` may be NULL. */
static void transfer_arrays_to_graph(Job *job, Graph *graph, const void *const *arrays, size_t array_count) {
    for (size_t i = 0; i < array_count; i++)
        transfer_allocation(&job->allocations, &graph->allocations, arrays[i]);
}

Graph *create_graph(Job *job, Graph contents, const void *const *arrays, size_t array_count) {
    Graph *graph = allocate_on_host(job, sizeof *graph);
    if (graph == nullptr)
        return nullptr;
    *graph = contents;
    graph->reference_count = 1;
    graph->allocations = (AllocationList){PTHREAD_MUTEX_INITIALIZER};
    transfer_arrays_to_graph(job, graph, &(const void *){graph}, 1);
    transfer_arrays_to_graph(job, graph, arrays, array_count);
    if (graph->device == DEVICE_GPU)
        retain_gpu_context();
    return graph;
}

Graph *retain_graph(Graph *graph) {
    graph->reference_count++;
    return graph;
}

void release_graph(Job *job, Graph *graph) {
    if (graph == nullptr || --graph->reference_count > 0)
        return;
    Device device = graph->device;
    AllocationList allocations = {.first = graph->allocations.first}; /* the graph itself is among them */
    bind_gpu_context(job);
    free_allocations(job, &allocations, DEVICE_GPU);
    free_allocations(job, &allocations, DEVICE_CPU);
    if (device == DEVICE_GPU)
        release_gpu_context(job->execution);
}

uint32_t *find_vertices(Job *job, const Graph *graph, const Rows *rows) {
    uint64_t *keys = copy_row_column(rows, job, 0);
    uint64_t *device_keys = upload_array(job, keys, rows->count * sizeof *keys);
    uint32_t *device_vertices = allocate_on_device(job, rows->count * sizeof *device_vertices);
    find_in_id_map(job, &graph->id_map,
                   (KeyColumns){.words = device_keys, .row_count = rows->count, .width = 1}, device_vertices);
    uint32_t *vertices = move_to_host(job, device_vertices, rows->count * sizeof *vertices);

    for (size_t i = 0; i < rows->count && is_job_ok(job); i++) {
        if (vertices[i] == NO_INDEX) {
            job->missing_key = keys[i];
            fail_job(job, STATUS_UNKNOWN_VERTEX, nullptr);
        }
    }
    free_array(job, device_keys);
    free_array(job, keys);
    return vertices;
}

EdgeList borrow_edges(Job *job, const Graph *graph) {
    return (EdgeList){job, graph->vertex_count, graph->edge_count, (Edge *)graph->edges,
                      (uint64_t *)graph->values};
}

/*
 * Returns a per-edge `column`, or NULL, as an array of `job`: a copy, or itself if the graph is single-use.
 */
static uint64_t *copy_column(Job *job, Graph *graph, const uint64_t *column) {
    if (column == nullptr || (graph->flags & GRAPH_SINGLE_USE) != 0) {
        transfer_allocation(&graph->allocations, &job->allocations, column);
        return (uint64_t *)column;
    }
    uint64_t *copy = allocate_on_device(job, graph->edge_count * sizeof *copy);
    copy_memory(job, copy, column, graph->edge_count * sizeof *copy);
    return copy;
}

EdgeList copy_edges(Job *job, Graph *graph, bool with_values) {
    EdgeList edge_list = {job, graph->vertex_count, graph->edge_count, copy_column(job, graph, graph->edges),
                          with_values ? copy_column(job, graph, graph->values) : nullptr};
    if ((graph->flags & GRAPH_SINGLE_USE) != 0) {
        transfer_allocation(&graph->allocations, &job->allocations, graph->id_map.slots);
        free_array(job, graph->id_map.slots);
        if (!with_values)
            free_array(job, copy_column(job, graph, graph->values));
        graph->id_map = (IdMap){};
        graph->edges = graph->values = nullptr;
    }
    return edge_list;
}

const uint64_t *copy_vertex_keys(Job *job, Graph *graph) {
    if ((graph->flags & GRAPH_SINGLE_USE) != 0) {
        transfer_allocation(&graph->allocations, &job->allocations, graph->keys);
        return graph->keys;
    }
    uint64_t *keys = allocate_on_host(job, graph->vertex_count * sizeof *keys);
    copy_memory(job, keys, graph->keys, graph->vertex_count * sizeof *keys);
    return keys;
}

void cache_view(Job *job, Graph *graph, ViewKind kind, unsigned variant, const void *view, size_t view_bytes,
                const void *const *arrays, size_t array_count) {
    synchronize_device(job); /* another job's stream may read the view next */
    void *copy = allocate_on_host(job, view_bytes);
    if (copy == nullptr)
        return;
    graph->views[kind][variant] = memcpy(copy, view, view_bytes);
    transfer_arrays_to_graph(job, graph, &graph->views[kind][variant], 1);
    transfer_arrays_to_graph(job, graph, arrays, array_count);
}

/* An image is a graph as one block of position-independent memory, with each array aligned to this. */
constexpr int IMAGE_ALIGNMENT = 64;

/* The start of an image. Offsets are in bytes from here, and 0 for an absent array. */
typedef struct {
    uint64_t vertex_count;
    uint64_t edge_count;
    uint64_t flags;
    uint64_t slot_capacity;
    uint64_t hash_seed;
    uint64_t keys_offset;
    uint64_t edges_offset;
    uint64_t values_offset;
    uint64_t slots_offset;
    uint64_t page_counts[STRING_SHARD_COUNT]; /* all 0 for integer ids */
    uint64_t page_table_offset;               /* of a PageExtent for each page, shard by shard */
} ImageHeader;

typedef struct {
    uint64_t offset;
    uint64_t bytes;
} PageExtent;

typedef struct {
    Job *job;
    char *image; /* NULL to measure only */
    size_t bytes;
} ImageWriter;

/*
 * Reserves `bytes` and returns their offset. Copies `source`, on the host or the device, unless it is NULL.
 */
static uint64_t append_array(ImageWriter *writer, const void *source, size_t bytes) {
    uint64_t offset = writer->bytes;
    writer->bytes += (bytes + IMAGE_ALIGNMENT - 1) / IMAGE_ALIGNMENT * IMAGE_ALIGNMENT;
    if (writer->image != nullptr && source != nullptr)
        copy_memory(writer->job, writer->image + offset, source, bytes);
    return offset;
}

/* Appends the page table and the pages of `strings`, and records them in `header`. */
static void append_strings(ImageWriter *writer, ImageHeader *header, const StringPool *strings) {
    size_t page_count = 0;
    for (int shard = 0; shard < STRING_SHARD_COUNT; shard++)
        page_count += header->page_counts[shard] = strings->shards[shard].page_count;
    header->page_table_offset = append_array(writer, nullptr, page_count * sizeof(PageExtent));

    for (size_t shard = 0, index = 0; shard < STRING_SHARD_COUNT; shard++) {
        for (size_t i = 0; i < header->page_counts[shard]; i++, index++) {
            StringPage page = strings->shards[shard].pages[i];
            PageExtent extent = {append_array(writer, page.bytes, page.used_bytes), page.used_bytes};
            if (writer->image != nullptr)
                ((PageExtent *)(writer->image + header->page_table_offset))[index] = extent;
        }
    }
}

size_t write_graph_image(Job *job, const Graph *graph, void *image) {
    const IdMap *id_map = &graph->id_map;
    ImageWriter writer = {job, image};
    ImageHeader header = {graph->vertex_count, graph->edge_count, graph->flags & GRAPH_ORDERED,
                          id_map->capacity, id_map->seed};
    append_array(&writer, nullptr, sizeof header);
    header.keys_offset = append_array(&writer, graph->keys, graph->vertex_count * sizeof *graph->keys);
    header.edges_offset = append_array(&writer, graph->edges, graph->edge_count * sizeof *graph->edges);
    if (graph->values != nullptr)
        header.values_offset =
            append_array(&writer, graph->values, graph->edge_count * sizeof *graph->values);
    header.slots_offset = append_array(&writer, id_map->slots, (id_map->capacity + 1) * sizeof(IdMapSlot));
    if (graph->strings != nullptr)
        append_strings(&writer, &header, graph->strings);
    if (image != nullptr)
        memcpy(image, &header, sizeof header);
    return writer.bytes;
}

/* Returns a StringPool whose pages are in the image, in one allocation with its page tables. */
static StringPool *open_strings(Job *job, const ImageHeader *header) {
    size_t page_count = 0;
    for (int shard = 0; shard < STRING_SHARD_COUNT; shard++)
        page_count += header->page_counts[shard];
    StringPool *strings = allocate_on_host(job, sizeof *strings + page_count * sizeof(StringPage));
    if (strings == nullptr)
        return nullptr;

    const PageExtent *extents = (const PageExtent *)((const char *)header + header->page_table_offset);
    StringPage *pages = (StringPage *)(strings + 1);
    for (size_t i = 0; i < page_count; i++)
        pages[i] = (StringPage){(char *)header + extents[i].offset, extents[i].bytes};
    for (int shard = 0; shard < STRING_SHARD_COUNT; pages += header->page_counts[shard++])
        strings->shards[shard] = (StringPageTable){pages, header->page_counts[shard]};
    return strings;
}

Graph *open_graph_image(Job *job, const void *image) {
    const ImageHeader *header = image;
    const char *base = image;
    Graph contents = {.vertex_count = header->vertex_count,
                      .edge_count = header->edge_count,
                      .flags = header->flags,
                      .device = DEVICE_CPU,
                      .keys = (const uint64_t *)(base + header->keys_offset),
                      .strings = header->page_table_offset != 0 ? open_strings(job, header) : nullptr,
                      .edges = (const Edge *)(base + header->edges_offset),
                      .values = header->values_offset != 0 ? (const uint64_t *)(base + header->values_offset)
                                                           : nullptr,
                      .id_map = {(IdMapSlot *)(base + header->slots_offset), header->slot_capacity,
                                 header->vertex_count, header->hash_seed}};
    return create_graph(job, contents, &(const void *){contents.strings}, 1);
}
