/*
 * Transfers chunks from parallel workers to the leader through a ring of shared-memory slots. An aggregate's
 * state cannot: it is limited to 1 GB, and arrives only when the scan ends. The leader may be blocked in its
 * Gather node, so threads consume the slots.
 */
#ifndef GRAPHRANK_INPUT_RING_H
#define GRAPHRANK_INPUT_RING_H

#include "input/layout.h"

typedef struct Ring Ring;

/*
 * In the leader: creates and publishes a ring for `worker_count` workers, and starts its threads. Each thread
 * gets a copy of `consumer`, which must be unused.
 */
Ring *open_ring(const RowLayout *layout, int worker_count, const ChunkConsumer *consumer);
/*
 * Consumes the remaining chunks unless the job has failed, and detaches. Returns how many workers sent rows.
 */
int close_ring(Ring *ring);

/* In a worker: attaches to the leader's ring and returns its layout, or returns NULL if there is none. */
const RowLayout *attach_to_ring(void);
/* In an attached worker: waits for a free slot, and copies `chunk` to it. Raises the leader's job error. */
void send_chunk(const Chunk *chunk);

#endif
