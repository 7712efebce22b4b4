/* The rows of an input in host memory, as 64-bit words, in no particular order. */
#ifndef GRAPHRANK_GRAPH_ROWS_H
#define GRAPHRANK_GRAPH_ROWS_H

#include "graph/dictionary.h"

/* Even after symmetrize_edges(), this many edges fit the counters of a GPU frontier search. */
#ifndef MAX_ROWS
#define MAX_ROWS 30000000000
#endif

constexpr size_t MAX_BLOCK_BYTES = (size_t)8 << 20;

typedef struct RowBlock {
    struct RowBlock *next;
    size_t count;
    size_t capacity;
    uint64_t words[];
} RowBlock;

/* A linked list of complete blocks. One thread may traverse it while others append to it. */
typedef struct {
    Job *job;  /* owns the blocks */
    int width; /* words per row */
    size_t count;
    RowBlock *first;
    RowBlock *last;
    bool is_closed;
    pthread_mutex_t lock;
    pthread_cond_t changed; /* signaled when `count` or is_closed changes */
} Rows;

/* Makes `rows` an empty list of rows of `width` words, whose blocks will belong to `job`. */
void initialize_rows(Rows *rows, Job *job, int width);

/* Marks `rows` as complete, and wakes the thread in wait_for_rows(). */
void close_rows(Rows *rows);

/* Waits until `rows` has at least `count` rows or is closed. Returns the row count. */
size_t wait_for_rows(Rows *rows, size_t count);

/* Frees the blocks of `rows`, which must be closed. rows->count is unchanged. */
void free_rows(Rows *rows);

/* Returns `column` of `rows`, which must be closed, as a new host array of `job`. */
uint64_t *copy_row_column(const Rows *rows, Job *job, int column);

/* Converts chunks to rows. Each thread has its own. */
typedef struct {
    Dictionary *dictionary;
    Rows *rows[ROW_KIND_COUNT];
    RowBlock *open_blocks[ROW_KIND_COUNT];
    size_t consumed_bytes[ROW_KIND_COUNT];
} ChunkConsumer;

/* Interns the strings of `chunk`, which overwrites its words, and appends its rows to the open block. */
void consume_chunk(ChunkConsumer *consumer, Chunk *chunk);

/* Appends the partly filled blocks to their Rows. */
void finish_chunk_consumer(ChunkConsumer *consumer);

#endif
