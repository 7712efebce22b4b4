/* Copying and sorting arrays through the table of the job's device. */
#include "runtime/arrays.h"

void copy_memory(Job *job, void *destination, const void *source, size_t bytes) {
    if (bytes > 0 && is_job_ok(job))
        get_job_operations(job)->copy(job, destination, source, bytes);
}

void transfer_arrays(Job *job, CopyDirection direction, const Transfer *transfers, size_t count) {
    if (is_job_ok(job))
        get_job_operations(job)->transfer(job, direction, transfers, count);
}

void clear_on_device(Job *job, void *memory, size_t bytes) {
    if (is_job_ok(job))
        get_job_operations(job)->clear(job, memory, bytes);
}

void copy_to_device(Job *job, void *destination, const void *source, size_t bytes) {
    transfer_arrays(job, HOST_TO_DEVICE, &(Transfer){destination, source, bytes}, 1);
}

void *upload_array(Job *job, const void *source, size_t bytes) {
    void *destination = allocate_on_device(job, bytes);
    copy_to_device(job, destination, source, bytes);
    return destination;
}

void *download_array(Job *job, const void *source, size_t bytes) {
    void *destination = allocate_on_host(job, bytes);
    transfer_arrays(job, DEVICE_TO_HOST, &(Transfer){destination, source, bytes}, 1);
    return destination;
}

void *move_to_host(Job *job, const void *source, size_t bytes) {
    void *destination = download_array(job, source, bytes);
    free_array(job, source);
    return destination;
}

void *ensure_on_device(Job *job, void *array, size_t bytes) {
    return job->returns_to_gpu ? upload_array(job, array, bytes) : array;
}

void copy_async(Job *job, void *destination, const void *source, size_t bytes) {
    if (bytes == 0 || !is_job_ok(job))
        return;
    GPU_OPERATIONS.copy_async(job, destination, source, bytes);
    job->streamed_bytes += bytes;
}

void synchronize_device(Job *job) {
    if (is_job_ok(job))
        get_job_operations(job)->synchronize(job);
}

void sort_on_device(Job *job, uint64_t **keys, uint64_t **values, size_t count, uint64_t mask) {
    if (count < 2 || mask == 0)
        return;
    SortBuffers buffers = {.keys = {*keys, allocate_on_device(job, count * sizeof **keys)}, .count = count};
    if (*values != nullptr) {
        buffers.values[0] = *values;
        buffers.values[1] = allocate_on_device(job, count * sizeof **values);
    }
    /* Sort once for each run of set bits in `mask`, from the least significant. */
    for (int begin_bit = 0; begin_bit < 64 && poll_job(job); begin_bit++) {
        int end_bit = begin_bit;
        while (end_bit < 64 && (mask >> end_bit & 1))
            end_bit++;
        if (end_bit > begin_bit)
            get_job_operations(job)->sort(job, &buffers, begin_bit, end_bit);
        begin_bit = end_bit;
    }
    *keys = buffers.keys[0];
    *values = buffers.values[0];
    free_array(job, buffers.keys[1]);
    free_array(job, buffers.values[1]);
}

void sort_on_host(Job *job, uint64_t **keys, uint64_t **values, size_t count) {
    uint64_t varying_bits = 0;
    bool is_sorted = true;
    for (size_t i = 1; i < count && poll_periodically(job, i - 1); i++) {
        varying_bits |= (*keys)[i] ^ (*keys)[0];
        is_sorted &= (*keys)[i - 1] <= (*keys)[i];
    }
    if (!is_sorted)
        sort_on_device(job, keys, values, count, UINT64_MAX >> __builtin_clzll(varying_bits));
}

void *grow_host_array(Job *job, void *array, size_t *capacity, size_t item_bytes) {
    size_t bytes = *capacity * item_bytes;
    *capacity = 2 * *capacity + 64;
    void *grown_array = allocate_on_host(job, *capacity * item_bytes);
    copy_memory(job, grown_array, array, bytes);
    free_array(job, array);
    return grown_array;
}
