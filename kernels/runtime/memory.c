/* Memory accounting and the allocation lists. The memory itself comes from the device's table. */
#include <stdlib.h>

#include "runtime/memory.h"
#include "runtime/portable.h"

typedef struct Allocation {
    struct Allocation *next;
    void *memory;
    size_t bytes;
    Device device;
    bool is_pinned_range; /* a registration of host memory with the GPU; `bytes` is 0 */
} Allocation;

/*
 * Adds `bytes` to the counters of `device`. Fails `job` and returns false if that exceeds the limit. The
 * caller must call release_memory() in either case.
 */
static bool reserve_memory(Job *job, Device device, size_t bytes) {
    ExecutionContext *execution = job->execution;
    bool is_gpu = device == DEVICE_GPU;
    uint64_t used_bytes = __atomic_add_fetch(is_gpu ? &execution->device_bytes : &execution->host_bytes,
                                             bytes, __ATOMIC_RELAXED);
    if (is_gpu
            ? used_bytes > execution->device_limit
            : __atomic_add_fetch(execution->server_bytes, bytes, __ATOMIC_RELAXED) > execution->host_limit) {
        fail_job(job, is_gpu ? STATUS_GPU_LIMIT : STATUS_HOST_LIMIT, nullptr);
        return false;
    }
    fetch_max(is_gpu ? &execution->device_peak : &execution->host_peak, used_bytes);
    return true;
}

/* Subtracts `bytes` from the counters of `device`. */
static void release_memory(Job *job, Device device, size_t bytes) {
    if (device == DEVICE_GPU) {
        __atomic_sub_fetch(&job->execution->device_bytes, bytes, __ATOMIC_RELAXED);
    } else {
        __atomic_sub_fetch(job->execution->server_bytes, bytes, __ATOMIC_RELAXED);
        __atomic_sub_fetch(&job->execution->host_bytes, bytes, __ATOMIC_RELAXED);
    }
}

/* Returns how many more bytes the limit of job->device allows. */
static size_t get_unreserved_bytes(const Job *job) {
    const ExecutionContext *execution = job->execution;
    if (job->device == DEVICE_GPU)
        return execution->device_limit - execution->device_bytes;
    uint64_t used_bytes = __atomic_load_n(execution->server_bytes, __ATOMIC_RELAXED);
    return used_bytes < execution->host_limit ? execution->host_limit - used_bytes : 0;
}

size_t get_available_bytes(Job *job) {
    size_t free_bytes = get_job_operations(job)->get_free_bytes(job);
    return min_size(free_bytes, get_unreserved_bytes(job));
}

static void register_allocation(AllocationList *list, Allocation *allocation) {
    pthread_mutex_lock(&list->lock);
    allocation->next = list->first;
    list->first = allocation;
    pthread_mutex_unlock(&list->lock);
}

/* Unlinks and returns the entry for `memory`, which must be in `list`. */
static Allocation *unregister_allocation(AllocationList *list, const void *memory) {
    pthread_mutex_lock(&list->lock);
    Allocation **link = &list->first;
    while ((*link)->memory != memory)
        link = &(*link)->next;
    Allocation *allocation = *link;
    *link = allocation->next;
    pthread_mutex_unlock(&list->lock);
    return allocation;
}

/* Returns `bytes` of zeroed memory on `device` that `job` owns, or NULL if `job` has failed. */
static void *allocate_array(Job *job, Device device, size_t bytes) {
    if (!is_job_ok(job))
        return nullptr;
    bytes = get_allocated_bytes(bytes);
    Allocation *allocation = reserve_memory(job, device, bytes) ? malloc(sizeof *allocation) : nullptr;
    void *memory = allocation != nullptr ? get_device_operations(device)->allocate(job, bytes) : nullptr;
    if (memory == nullptr) {
        fail_job(job, STATUS_HOST_MEMORY, nullptr);
        release_memory(job, device, bytes);
        free(allocation);
        return nullptr;
    }
    *allocation = (Allocation){.memory = memory, .bytes = bytes, .device = device};
    register_allocation(&job->allocations, allocation);
    return memory;
}

void *allocate_on_host(Job *job, size_t bytes) {
    return allocate_array(job, DEVICE_CPU, bytes);
}

void *allocate_on_device(Job *job, size_t bytes) {
    void *memory = allocate_array(job, job->device, bytes);
    if (memory == nullptr && job->device == DEVICE_GPU)
        __atomic_add_fetch(&job->refused_bytes, get_allocated_bytes(bytes), __ATOMIC_RELAXED);
    return memory;
}

void pin_host_memory(Job *job, const void *memory, size_t bytes) {
    if (bytes == 0 || !poll_job(job))
        return;
    Allocation *allocation = malloc(sizeof *allocation);
    if (allocation == nullptr || !GPU_OPERATIONS.pin(job, (void *)memory, bytes)) {
        fail_job(job, STATUS_HOST_MEMORY, nullptr);
        free(allocation);
        return;
    }
    *allocation = (Allocation){.memory = (void *)memory, .device = DEVICE_GPU, .is_pinned_range = true};
    register_allocation(&job->allocations, allocation);
    job->is_streamed = true;
}

void *allocate_from_arena(Job *job, Arena *arena, size_t bytes, size_t max_page_bytes) {
    if (bytes > arena->free_bytes) {
        size_t page_bytes = min_size(2 * arena->page_bytes + 4 * bytes, max_page_bytes);
        page_bytes = page_bytes > bytes ? page_bytes : bytes;
        char *page = allocate_on_host(job, page_bytes);
        if (page == nullptr)
            return nullptr;
        *arena = (Arena){page, page_bytes, page_bytes};
    }
    arena->next += bytes;
    arena->free_bytes -= bytes;
    return arena->next - bytes;
}

/* Frees or unpins the memory of `allocation`, which is in no list, and frees the entry. */
static void destroy_allocation(Job *job, Allocation *allocation) {
    const DeviceOperations *operations = get_device_operations(allocation->device);
    if (allocation->is_pinned_range)
        operations->unpin(job, allocation->memory);
    else
        operations->deallocate(job, allocation->memory, allocation->bytes);
    release_memory(job, allocation->device, allocation->bytes);
    free(allocation);
}

void free_array(Job *job, const void *memory) {
    if (memory != nullptr)
        destroy_allocation(job, unregister_allocation(&job->allocations, memory));
}

void transfer_allocation(AllocationList *old_owner, AllocationList *new_owner, const void *memory) {
    if (memory != nullptr)
        register_allocation(new_owner, unregister_allocation(old_owner, memory));
}

void free_allocations(Job *job, AllocationList *list, Device device) {
    for (Allocation **link = &list->first; *link != nullptr;) {
        Allocation *allocation = *link;
        if (allocation->device == device) {
            *link = allocation->next;
            destroy_allocation(job, allocation);
        } else {
            link = &allocation->next;
        }
    }
}
