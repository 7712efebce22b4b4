/*
 * The table of functions behind which the runtime uses a device. cpu/device.c defines CPU_OPERATIONS. A build
 * links one definition of GPU_OPERATIONS: cuda/device.cu, cuda/stub.c or test/native/mock_gpu.c. The
 * implementations of an entry NAME are cpu_NAME, cuda_NAME, stub_NAME and mock_NAME.
 *
 * Algorithms call the wrappers in memory.h, arrays.h, gpu_context.h and primitives/array_primitives.h, which
 * state the full contracts. An entry reports errors with fail_job().
 */
#ifndef GRAPHRANK_RUNTIME_DEVICE_OPERATIONS_H
#define GRAPHRANK_RUNTIME_DEVICE_OPERATIONS_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct Job Job;
typedef struct ExecutionContext ExecutionContext;

typedef enum { DEVICE_CPU, DEVICE_GPU } Device;

typedef enum { HOST_TO_DEVICE, DEVICE_TO_HOST } CopyDirection;

/* One copy between host memory and device memory. */
typedef struct {
    void *destination;
    const void *source;
    size_t bytes;
} Transfer;

/* The double buffers of a radix sort. Element 0 of each pair holds the data, before and after. */
typedef struct {
    uint64_t *keys[2];
    uint64_t *values[2]; /* NULL to sort keys only */
    size_t count;
} SortBuffers;

/* Key-value pairs as two arrays in device memory. */
typedef struct {
    uint64_t *keys;
    uint64_t *values; /* NULL if there are only keys */
    size_t count;
} KeyValueArrays;

/* Operators on unsigned 64-bit integers. Both are associative: a sum wraps modulo 2^64. */
typedef enum { REDUCTION_MINIMUM, REDUCTION_SUM } ReductionOperator;

typedef struct {
    const char *error_message; /* NULL if the GPU is usable */
    char name[256];
    uint64_t memory_bytes;
} GpuInfo;

typedef struct {
    /* Memory. `allocate` returns zeroed memory or NULL, and `deallocate` gets the same `bytes`. */
    void *(*allocate)(Job *job, size_t bytes);
    void (*deallocate)(Job *job, void *memory, size_t bytes);
    size_t (*get_free_bytes)(Job *job); /* ignores the job's limits; SIZE_MAX if unknown */

    /* Copies. */
    void (*copy)(Job *job, void *destination, const void *source, size_t bytes);
    void (*transfer)(Job *job, CopyDirection direction, const Transfer *transfers, size_t count);
    void (*clear)(Job *job, void *memory, size_t bytes);
    void (*synchronize)(Job *job);

    /* Primitives. The wrappers call them only for a non-empty input and a job that has not failed. */
    void (*sort)(Job *job, SortBuffers *buffers, int begin_bit, int end_bit);
    void (*compute_prefix_sum)(Job *job, uint64_t *values, size_t count);
    /* output.count is the number of segments in `input`. */
    void (*reduce_segments)(Job *job, KeyValueArrays input, KeyValueArrays output,
                            ReductionOperator reduction);
    size_t (*select_flagged)(Job *job, const bool *flags, size_t count, uint32_t *indexes);
    void (*select_top_k)(Job *job, KeyValueArrays *pairs, size_t k); /* 0 < k <= pairs->count */

    /* The remaining entries are NULL in CPU_OPERATIONS. First, streaming from host memory. */
    bool (*pin)(Job *job, void *memory, size_t bytes);
    void (*unpin)(Job *job, void *memory);
    void (*copy_async)(Job *job, void *destination, const void *source, size_t bytes);

    /* A job's use of the GPU. `close_job` follows if `open_job` has set job->gpu, and resets it. */
    void (*open_job)(Job *job);
    void (*close_job)(Job *job);
    void (*bind_context)(Job *job);

    /* The process's GPU context. */
    const char *(*get_known_error)(void);
    GpuInfo (*get_info)(void);
    void (*prepare_context)(const ExecutionContext *execution);
    bool (*is_context_ready)(void);
    void (*retain_context)(void);
    void (*release_context)(const ExecutionContext *execution);
    void (*shut_down)(void);
} DeviceOperations;

extern const DeviceOperations CPU_OPERATIONS;
extern const DeviceOperations GPU_OPERATIONS;

static inline const DeviceOperations *get_device_operations(Device device) {
    return device == DEVICE_GPU ? &GPU_OPERATIONS : &CPU_OPERATIONS;
}

#ifdef __cplusplus
}
#endif

#endif
