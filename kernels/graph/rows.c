#include <string.h>

#include "graph/rows.h"

void initialize_rows(Rows *rows, Job *job, int width) {
    *rows = (Rows){
        .job = job, .width = width, .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
}

void close_rows(Rows *rows) {
    pthread_mutex_lock(&rows->lock);
    rows->is_closed = true;
    pthread_cond_broadcast(&rows->changed);
    pthread_mutex_unlock(&rows->lock);
}

size_t wait_for_rows(Rows *rows, size_t count) {
    pthread_mutex_lock(&rows->lock);
    while (rows->count < count && !rows->is_closed)
        pthread_cond_wait(&rows->changed, &rows->lock);
    count = rows->count;
    pthread_mutex_unlock(&rows->lock);
    return count;
}

void free_rows(Rows *rows) {
    while (rows->first != nullptr) {
        RowBlock *block = rows->first;
        rows->first = block->next;
        free_array(rows->job, block);
    }
}

uint64_t *copy_row_column(const Rows *rows, Job *job, int column) {
    uint64_t *words = allocate_on_host(job, rows->count * sizeof *words);
    size_t copied_count = 0;
    for (const RowBlock *block = rows->first; block != nullptr && poll_job(job); block = block->next)
        for (size_t i = 0; i < block->count; i++)
            words[copied_count++] = block->words[i * rows->width + column];
    return words;
}

/* Appends the consumer's open block of `kind`, if any, to its Rows. Fails the job above MAX_ROWS. */
static void publish_block(ChunkConsumer *consumer, RowKind kind) {
    Rows *rows = consumer->rows[kind];
    RowBlock *block = consumer->open_blocks[kind];
    if (block == nullptr)
        return;
    pthread_mutex_lock(&rows->lock);
    *(rows->last != nullptr ? &rows->last->next : &rows->first) = block;
    rows->last = block;
    rows->count += block->count;
    if (rows->count > MAX_ROWS)
        fail_job(rows->job, STATUS_TOO_MANY_ROWS, nullptr);
    pthread_cond_broadcast(&rows->changed);
    pthread_mutex_unlock(&rows->lock);
    consumer->open_blocks[kind] = nullptr;
}

/*
 * Opens a block of `kind`, or returns NULL if the job has failed. Its size is that of all earlier blocks or
 * min_bytes, up to MAX_BLOCK_BYTES, so that a small input takes little memory and a large one few blocks.
 */
static RowBlock *allocate_block(ChunkConsumer *consumer, RowKind kind, size_t min_bytes) {
    Rows *rows = consumer->rows[kind];
    size_t bytes = sizeof(RowBlock) +
                   (consumer->consumed_bytes[kind] > min_bytes ? consumer->consumed_bytes[kind] : min_bytes);
    if (bytes > MAX_BLOCK_BYTES)
        bytes = MAX_BLOCK_BYTES;
    RowBlock *block = allocate_on_host(rows->job, bytes);
    if (block != nullptr)
        block->capacity = (bytes - sizeof(RowBlock)) / (rows->width * sizeof(uint64_t));
    return consumer->open_blocks[kind] = block;
}

void consume_chunk(ChunkConsumer *consumer, Chunk *chunk) {
    RowKind kind = chunk->kind;
    size_t row_bytes = chunk->width * sizeof(uint64_t);
    add_progress(consumer->rows[kind]->job, chunk->row_count);
    if (chunk->string_columns != 0)
        intern_chunk_strings(consumer->dictionary, chunk);

    for (size_t consumed_count = 0;
         consumed_count < chunk->row_count && is_job_ok(consumer->rows[kind]->job);) {
        size_t count = chunk->row_count - consumed_count;
        RowBlock *block = consumer->open_blocks[kind];
        if (block == nullptr)
            block = allocate_block(consumer, kind, count * row_bytes);
        if (block == nullptr)
            return;
        if (count > block->capacity - block->count)
            count = block->capacity - block->count;
        memcpy(block->words + block->count * chunk->width, chunk->words + consumed_count * chunk->width,
               count * row_bytes);
        block->count += count;
        consumed_count += count;
        consumer->consumed_bytes[kind] += count * row_bytes;
        if (block->count == block->capacity)
            publish_block(consumer, kind);
    }
}

void finish_chunk_consumer(ChunkConsumer *consumer) {
    for (RowKind kind = 0; kind < ROW_KIND_COUNT; kind++)
        publish_block(consumer, kind);
}
