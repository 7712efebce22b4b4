#include "postgres.h"

#include <semaphore.h>

#include "miscadmin.h"
#include "storage/dsm.h"

#include "execution/errors.h"
#include "execution/postmaster_death.h"
#include "execution/server.h"
#include "input/ring.h"

constexpr int SLOTS_PER_WORKER = 3;
constexpr int MAX_SLOTS = 48; /* 12 MB, since containers may have only 64 MB of /dev/shm */

typedef enum : int { SLOT_FREE, SLOT_BUSY, SLOT_FULL } SlotState;

typedef struct {
    RowLayout layout;
    sem_t free_slots;
    sem_t full_slots;
    int status; /* of the leader's job */
    bool is_closing;
    int sender_count;
    int slot_count;
    SlotState states[MAX_SLOTS];
    Chunk slots[FLEXIBLE_ARRAY_MEMBER];
} SharedRing;

struct Ring {
    dsm_segment *segment; /* NULL once detached */
    SharedRing *shared;
    ChunkConsumer consumer;
    Job *job;
    int thread_count;
    pthread_t threads[MAX_SLOTS];
};

/* Changes a slot from `state` to SLOT_BUSY and returns its index. Returns -1 if one pass finds none. */
static int acquire_slot(SharedRing *shared, SlotState state) {
    for (int slot = 0; slot < shared->slot_count; slot++) {
        SlotState expected = state;
        if (__atomic_load_n(&shared->states[slot], __ATOMIC_RELAXED) == state &&
            __atomic_compare_exchange_n(&shared->states[slot], &expected, SLOT_BUSY, false, __ATOMIC_ACQUIRE,
                                        __ATOMIC_RELAXED))
            return slot;
    }
    return -1;
}

/* Changes the busy `slot` to `state`, and posts that state's semaphore. */
static void release_slot(SharedRing *shared, int slot, SlotState state) {
    __atomic_store_n(&shared->states[slot], state, __ATOMIC_RELEASE);
    sem_post(state == SLOT_FULL ? &shared->full_slots : &shared->free_slots);
}

/* Acquires a full slot and returns its index. Returns -1 once the ring is closing and is empty or failed. */
static int wait_for_full_slot(const Ring *ring) {
    while (sem_wait(&ring->shared->full_slots) != 0) {
    }
    for (;;) {
        bool is_closing = __atomic_load_n(&ring->shared->is_closing, __ATOMIC_ACQUIRE);
        int slot = is_closing && !is_job_ok(ring->job) ? -1 : acquire_slot(ring->shared, SLOT_FULL);
        if (slot >= 0 || is_closing)
            return slot;
    }
}

/* Consumes the chunks of the Ring `argument` until it closes. Must not call PostgreSQL. */
static void *run_consumer_thread(void *argument) {
    const Ring *ring = argument;
    ChunkConsumer consumer = ring->consumer;
    for (int slot; (slot = wait_for_full_slot(ring)) >= 0;) {
        consume_chunk(&consumer, &ring->shared->slots[slot]);
        if (!is_job_ok(ring->job))
            __atomic_store_n(&ring->shared->status, get_job_status(ring->job), __ATOMIC_RELAXED);
        release_slot(ring->shared, slot, SLOT_FREE);
    }
    finish_chunk_consumer(&consumer);
    return nullptr;
}

/* Marks `ring` as closing, and joins its threads. */
static void stop_consumer_threads(Ring *ring) {
    __atomic_store_n(&ring->shared->is_closing, true, __ATOMIC_RELEASE);
    for (int i = 0; i < ring->thread_count; i++)
        sem_post(&ring->shared->full_slots);
    for (int i = 0; i < ring->thread_count; i++)
        pthread_join(ring->threads[i], nullptr);
    ring->thread_count = 0;
}

/*
 * The detach callback of the Ring `argument`. It stops any remaining threads, because a backend that exits
 * during a read unmaps the segment before it releases anything else.
 */
static void stop_ring_on_detach(dsm_segment *segment, Datum argument) {
    Ring *ring = (Ring *)DatumGetPointer(argument);
    if (ring->thread_count > 0) {
        fail_job(ring->job, STATUS_CANCELLED, nullptr);
        stop_consumer_threads(ring);
    }
    publish_ring_handle(DSM_HANDLE_INVALID);
    ring->segment = nullptr;
}

Ring *open_ring(const RowLayout *layout, int worker_count, const ChunkConsumer *consumer) {
    int slot_count = Min(worker_count * SLOTS_PER_WORKER, MAX_SLOTS);
    Ring *ring = palloc0(sizeof *ring);
    ring->consumer = *consumer;
    ring->job = consumer->rows[ROW_KIND_INPUT]->job;
    ring->segment = dsm_create(offsetof(SharedRing, slots) + slot_count * sizeof(Chunk), 0);
    ring->shared = dsm_segment_address(ring->segment);
    *ring->shared = (SharedRing){.layout = *layout, .slot_count = slot_count};
    sem_init(&ring->shared->free_slots, true, slot_count);
    sem_init(&ring->shared->full_slots, true, 0);
    on_dsm_detach(ring->segment, stop_ring_on_detach, PointerGetDatum(ring));
    publish_ring_handle(dsm_segment_handle(ring->segment));

    /* Strings need dictionary lookups. If threads only copy, more of them just compete with the workers. */
    int workers_per_thread = layout->string_columns != 0 ? 2 : 4;
    int max_thread_count = Min((worker_count + workers_per_thread - 1) / workers_per_thread, slot_count);
    while (ring->thread_count < max_thread_count &&
           start_thread(&ring->threads[ring->thread_count], run_consumer_thread, ring))
        ring->thread_count++;
    if (ring->thread_count == 0) {
        close_ring(ring);
        report_status_error(STATUS_NO_THREAD, nullptr);
    }
    return ring;
}

int close_ring(Ring *ring) {
    if (ring->segment == nullptr)
        return 0;
    stop_consumer_threads(ring);
    int sender_count = ring->shared->sender_count;
    dsm_detach(ring->segment);
    return sender_count;
}

/* A worker serves one query, so it keeps its mapping until it exits. */
static SharedRing *attached_ring;

const RowLayout *attach_to_ring(void) {
    if (attached_ring == nullptr) {
        install_postmaster_death_handler(); /* not installed by _PG_init() if preloaded */
        dsm_handle handle = get_leader_ring_handle();
        dsm_segment *segment = handle != DSM_HANDLE_INVALID ? dsm_attach(handle) : nullptr;
        if (segment == nullptr)
            return nullptr;
        dsm_pin_mapping(segment);
        attached_ring = dsm_segment_address(segment);
        __atomic_add_fetch(&attached_ring->sender_count, 1, __ATOMIC_RELAXED);
    }
    return &attached_ring->layout;
}

void send_chunk(const Chunk *chunk) {
    /* A signal interrupts sem_timedwait(). The timeout covers a signal that arrives just before the call. */
    for (bool has_slot = false; !has_slot;) {
        CHECK_FOR_INTERRUPTS();
        report_status_error(__atomic_load_n(&attached_ring->status, __ATOMIC_RELAXED), nullptr);
        struct timespec deadline = get_deadline(CLOCK_REALTIME, 20);
        has_slot = sem_timedwait(&attached_ring->free_slots, &deadline) == 0;
    }
    int slot;
    while ((slot = acquire_slot(attached_ring, SLOT_FREE)) < 0) {
    }
    attached_ring->slots[slot] = *chunk;
    release_slot(attached_ring, slot, SLOT_FULL);
}
