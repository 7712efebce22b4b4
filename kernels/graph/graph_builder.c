#include "graph/graph_builder.h"
#include "graph/graph_builder_kernels.h"
#include "runtime/dispatch.h"

/*
 * The GPU processes up to MAX_BATCH_BLOCKS blocks at once. A batch stops growing at 1 / BATCH_SIZE_DIVISOR of
 * the available rows, which keeps the staging buffer small relative to the graph.
 */
constexpr int MAX_BATCH_BLOCKS = 8;
constexpr int BATCH_SIZE_DIVISOR = 16;

void start_graph_builder(GraphBuilder *builder, Job *job, Rows *edge_rows, const StringPool *strings) {
    *builder = (GraphBuilder){.edge_list = {job}, .rows = edge_rows, .strings = strings};
}

static void reserve_edges(GraphBuilder *builder, size_t capacity) {
    resize_edge_list(&builder->edge_list, capacity, builder->rows->width == 3);
    builder->capacity = capacity;
}

/* Consecutive row blocks. On the CPU, block_count is always 1. */
typedef struct {
    const RowBlock *first;
    size_t block_count;
    size_t row_count;
} BlockBatch;

static BlockBatch make_single_block_batch(const RowBlock *block) {
    return (BlockBatch){block, 1, block->count};
}

/* Returns the keys of `batch`, whose rows have `width` words, in device memory. Valid until the next call. */
static KeyColumns stage_batch(GraphBuilder *builder, BlockBatch batch, int width) {
    KeyColumns keys = {batch.first->words, batch.row_count, width, width > 1};
    if (builder->edge_list.job->device == DEVICE_CPU)
        return keys;
    size_t bytes = batch.row_count * width * sizeof(uint64_t);
    if (bytes > builder->staging_bytes) {
        free_array(builder->edge_list.job, builder->staging_buffer);
        builder->staging_bytes = min_size(2 * bytes, MAX_BATCH_BLOCKS * MAX_BLOCK_BYTES);
        builder->staging_buffer = allocate_on_device(builder->edge_list.job, builder->staging_bytes);
    }
    Transfer transfers[MAX_BATCH_BLOCKS];
    const RowBlock *block = nullptr;
    for (size_t i = 0, word_offset = 0; i < batch.block_count && is_job_ok(builder->edge_list.job);
         i++, word_offset += block->count * width) {
        block = i == 0 ? batch.first : block->next;
        transfers[i] = (Transfer){builder->staging_buffer + word_offset, block->words,
                                  block->count * width * sizeof(uint64_t)};
    }
    transfer_arrays(builder->edge_list.job, HOST_TO_DEVICE, transfers, batch.block_count);
    keys.words = builder->staging_buffer;
    return keys;
}

/* Appends the rows of `batch` to the edge list, which must have the capacity, and adds their vertices. */
static void add_edges(GraphBuilder *builder, BlockBatch batch) {
    KeyColumns keys = stage_batch(builder, batch, builder->rows->width);
    if (!is_job_ok(builder->edge_list.job))
        return;
    add_to_id_map(builder->edge_list.job, &builder->id_map, keys,
                  (uint32_t *)(builder->edge_list.edges + builder->edge_list.edge_count));
    if (builder->edge_list.values != nullptr)
        copy_edge_values(
            builder->edge_list.job, batch.row_count,
            (EdgeValueArgs){keys.words, builder->edge_list.values + builder->edge_list.edge_count});
    builder->edge_list.edge_count += batch.row_count;
}

/* Adds the keys of `block`, whose rows have one word, as vertices. */
static void add_vertices(GraphBuilder *builder, const RowBlock *block) {
    uint32_t *indexes = allocate_on_device(builder->edge_list.job, block->count * sizeof *indexes);
    add_to_id_map(builder->edge_list.job, &builder->id_map,
                  stage_batch(builder, make_single_block_batch(block), 1), indexes);
    free_array(builder->edge_list.job, indexes);
}

/* Waits for min_row_count rows, opens the GPU, and adds batches of edges until the rows are closed. */
static void *run_upload_thread(void *argument) {
    GraphBuilder *builder = argument;
    Rows *rows = builder->rows;
    if (wait_for_rows(rows, builder->min_row_count) < builder->min_row_count ||
        !is_job_ok(builder->edge_list.job))
        return nullptr;
    open_job_gpu(builder->edge_list.job);

    for (const RowBlock *block = nullptr; is_job_ok(builder->edge_list.job);) {
        size_t available_count = wait_for_rows(rows, builder->edge_list.edge_count + 1);
        if (available_count == builder->edge_list.edge_count)
            break;
        block = block == nullptr ? rows->first : block->next;
        BlockBatch batch = make_single_block_batch(block);
        for (; batch.block_count < MAX_BATCH_BLOCKS &&
               batch.row_count < min_size(available_count - builder->edge_list.edge_count,
                                          available_count / BATCH_SIZE_DIVISOR);
             batch.block_count++) {
            block = block->next;
            batch.row_count += block->count;
        }
        if (builder->edge_list.edge_count + batch.row_count > builder->capacity)
            reserve_edges(builder, available_count + available_count / 4);
        add_edges(builder, batch);
    }
    return nullptr;
}

void start_upload_thread(GraphBuilder *builder, size_t min_row_count) {
    builder->min_row_count = min_row_count;
    builder->has_upload_thread = start_thread(&builder->upload_thread, run_upload_thread, builder);
    if (!builder->has_upload_thread)
        fail_job(builder->edge_list.job, STATUS_NO_THREAD, nullptr);
}

void cancel_upload_thread(GraphBuilder *builder) {
    if (!builder->has_upload_thread)
        return;
    fail_job(builder->edge_list.job, STATUS_CANCELLED, nullptr);
    close_rows(builder->rows);
    pthread_join(builder->upload_thread, nullptr);
    builder->has_upload_thread = false;
}

static void join_upload_thread(GraphBuilder *builder) {
    if (builder->has_upload_thread)
        join_thread_with_polling(builder->edge_list.job, builder->upload_thread, builder->edge_list.job);
    builder->has_upload_thread = false;
}

/* Adds all edges. Frees each row block after use, unless builder->keeps_rows. */
static void add_edges_on_cpu(GraphBuilder *builder) {
    Rows *rows = builder->rows;
    reserve_edges(builder, rows->count);
    for (RowBlock *block = rows->first;
         block != nullptr &&
         report_progress(builder->edge_list.job, PHASE_BUILD, builder->edge_list.edge_count, rows->count);) {
        add_edges(builder, make_single_block_batch(block));
        block = block->next;
        if (!builder->keeps_rows) {
            free_array(rows->job, rows->first);
            rows->first = block;
        }
    }
}

/* Sorts the device array *keys as signed integers, skipping the high bits that all keys share. */
static void sort_integer_keys(Job *job, uint64_t **keys, size_t count) {
    BitMasks masks = flip_sign_bits(job, count, (SignFlipArgs){*keys});
    uint64_t varying_bits = masks.ones & masks.zeros;
    sort_on_device(job, keys, &(uint64_t *){nullptr}, count,
                   varying_bits != 0 ? UINT64_MAX >> __builtin_clzll(varying_bits) : 0);
    flip_sign_bits(job, count, (SignFlipArgs){*keys});
}

/* Sorts the device array `keys` by their strings, on the CPU because the strings are in host memory. */
static void sort_string_keys_on_host(Job *job, const StringPool *strings, uint64_t *keys, size_t count) {
    uint64_t *sorted = download_array(job, keys, count * sizeof *keys);
    Device device = switch_device(job, DEVICE_CPU);
    sort_string_keys(job, strings, sorted, count);
    switch_device(job, device);
    copy_to_device(job, keys, sorted, count * sizeof *keys);
    free_array(job, sorted);
}

/* Sorts *keys, the device array of keys by vertex, by id, and permutes the vertices to match. */
static void order_vertices(GraphBuilder *builder, uint64_t **keys) {
    Job *job = builder->edge_list.job;
    if (builder->strings != nullptr)
        sort_string_keys_on_host(job, builder->strings, *keys, builder->edge_list.vertex_count);
    else
        sort_integer_keys(job, keys, builder->edge_list.vertex_count);
    uint32_t *permutation = reorder_id_map(job, &builder->id_map, *keys);
    permute_vertices(&builder->edge_list, permutation);
    free_array(job, permutation);
}

Graph *finish_graph(GraphBuilder *builder, const Rows *isolated_rows, unsigned flags) {
    EdgeList *edge_list = &builder->edge_list;
    Job *job = edge_list->job;
    report_progress(job, PHASE_BUILD, 0, builder->rows->count);
    if (job->device == DEVICE_GPU)
        join_upload_thread(builder);
    else
        add_edges_on_cpu(builder);
    for (const RowBlock *block = isolated_rows->first; block != nullptr && is_job_ok(job);
         block = block->next)
        add_vertices(builder, block);
    /* Allocates the id map's table even if there are no vertices, so that it can be searched. */
    add_to_id_map(job, &builder->id_map, (KeyColumns){}, nullptr);
    free_array(job, builder->staging_buffer);
    edge_list->vertex_count = builder->id_map.count;

    uint64_t *keys = list_id_map_keys(job, &builder->id_map);
    if ((flags & GRAPH_ORDERED) != 0)
        order_vertices(builder, &keys);
    Graph contents = {.vertex_count = edge_list->vertex_count,
                      .edge_count = edge_list->edge_count,
                      .flags = flags,
                      .device = job->device,
                      .keys = move_to_host(job, keys, edge_list->vertex_count * sizeof *keys),
                      .strings = builder->strings,
                      .edges = edge_list->edges,
                      .values = edge_list->values,
                      .id_map = builder->id_map};
    return create_graph(
        job, contents,
        (const void *[]){contents.keys, edge_list->edges, edge_list->values, contents.id_map.slots}, 4);
}
