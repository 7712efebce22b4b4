/*
 * A batch of rows, as the process that reads them sends it to the job.
 *
 * A row is one to three 64-bit words. Rows fill a chunk from the front, and the strings of non-integer ids
 * fill it from the back.
 */
#ifndef GRAPHRANK_GRAPH_CHUNK_H
#define GRAPHRANK_GRAPH_CHUNK_H

#include <stdint.h>

constexpr int CHUNK_WORDS = 32766; /* 256 kB with the header */
constexpr int MAX_ROW_WIDTH = 3;
constexpr int MAX_STRING_BYTES = UINT16_MAX;

typedef enum {
    ROW_KIND_INPUT,
    ROW_KIND_ISOLATED_NODES, /* the remaining endpoint of each row with one NULL endpoint */
    ROW_KIND_COUNT
} RowKind;

typedef struct {
    uint64_t hash;
    uint16_t length;
    char bytes[];
} ChunkString;

typedef struct {
    uint32_t row_count;
    uint32_t strings_begin;  /* the index of the first word that holds strings */
    uint16_t kind;           /* a RowKind */
    uint16_t width;          /* words per row */
    uint32_t string_columns; /* mask of the columns that hold a ChunkString's word index, or 0 for none */
    uint64_t words[CHUNK_WORDS];
} Chunk;

#endif
