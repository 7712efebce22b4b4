/* Executes an input's plan, and consumes the chunks that the leader and its workers produce. */
#ifndef GRAPHRANK_INPUT_READ_H
#define GRAPHRANK_INPUT_READ_H

#include "input/layout.h"

/*
 * Pushes a snapshot, which under READ COMMITTED is a new one. Call it after acquiring locks: a table that was
 * truncated and refilled during the lock wait is empty in an older snapshot.
 */
void push_new_snapshot(void);

/* Executes `query` in the active snapshot, as in a read-only transaction. `receiver` may be NULL. */
void execute_read_only(SPIPlanPtr query, DestReceiver *receiver);

/*
 * Reads the planned `input` in the active snapshot into `consumer`, which must be unused. Returns the number
 * of parallel workers that sent rows.
 */
int read_input(const Input *input, ChunkConsumer consumer);

/* Identifies the read that collect() belongs to, in the leader or a worker. */
typedef struct {
    RowLayout layout;
    uint64 sequence_number; /* unique among the reads that this process leads; 0 in a worker */
} ReadState;

/* Returns the innermost read of this process or of its leader. Raises an error if there is none. */
ReadState get_current_read(void);
/* Consumes `chunk` if this process leads `read`, and otherwise sends it to the leader. May modify it. */
void deliver_chunk(const ReadState *read, Chunk *chunk);

#endif
