/* The CPU's table of functions, with its memory allocation and copies. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "cpu/device.h"
#include "cpu/thread_pool.h"

constexpr size_t COPY_GRAIN_BYTES = (size_t)2 << 20;

/*
 * Maps `bytes`, a multiple of HUGE_PAGE_BYTES, at an aligned address, or returns NULL. Huge pages are over
 * three times cheaper to fault in, and reduce the TLB misses of random access.
 */
static void *map_huge_pages(size_t bytes) {
    char *mapping =
        mmap(nullptr, bytes + HUGE_PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED)
        return nullptr;
    size_t padding = -(uintptr_t)mapping % HUGE_PAGE_BYTES;
    if (padding > 0)
        munmap(mapping, padding);
    munmap(mapping + padding + bytes, HUGE_PAGE_BYTES - padding);
    madvise(mapping + padding, bytes, MADV_HUGEPAGE);
    return mapping + padding;
}

static void *cpu_allocate(Job *job, size_t bytes) {
    return bytes >= HUGE_PAGE_BYTES ? map_huge_pages(bytes) : calloc(1, bytes);
}

static void cpu_deallocate(Job *job, void *memory, size_t bytes) {
    if (bytes >= HUGE_PAGE_BYTES)
        munmap(memory, bytes);
    else
        free(memory);
}

/* Only the configured limit bounds host memory. */
static size_t cpu_get_free_bytes(Job *job) {
    return SIZE_MAX;
}

static void copy_range(void *data, size_t begin, size_t end, int worker_index) {
    const Transfer *transfer = data;
    memcpy((char *)transfer->destination + begin, (const char *)transfer->source + begin, end - begin);
}

void cpu_copy(Job *job, void *destination, const void *source, size_t bytes) {
    run_parallel_loop(job, bytes, COPY_GRAIN_BYTES, copy_range, &(Transfer){destination, source, bytes});
}

void cpu_transfer(Job *job, CopyDirection direction, const Transfer *transfers, size_t count) {
    for (size_t i = 0; i < count; i++)
        cpu_copy(job, transfers[i].destination, transfers[i].source, transfers[i].bytes);
}

static void clear_range(void *memory, size_t begin, size_t end, int worker_index) {
    memset((char *)memory + begin, 0, end - begin);
}

void cpu_clear(Job *job, void *memory, size_t bytes) {
    run_parallel_loop(job, bytes, COPY_GRAIN_BYTES, clear_range, memory);
}

/* Every CPU operation is synchronous. */
static void cpu_synchronize(Job *job) {}

const DeviceOperations CPU_OPERATIONS = {
    .allocate = cpu_allocate,
    .deallocate = cpu_deallocate,
    .get_free_bytes = cpu_get_free_bytes,
    .copy = cpu_copy,
    .transfer = cpu_transfer,
    .clear = cpu_clear,
    .synchronize = cpu_synchronize,
    .sort = cpu_sort,
    .compute_prefix_sum = cpu_compute_prefix_sum,
    .reduce_segments = cpu_reduce_segments,
    .select_flagged = cpu_select_flagged,
    .select_top_k = cpu_select_top_k,
};
