/*
 * Fault injection for a build with FAULTS=1. After SET graphrank.fault = KIND and SET graphrank.fault_index =
 * N, the Nth fault point of that kind in this process fails:
 *
 *     allocation       an allocation by the C library or PostgreSQL, or the creation of a thread
 *     cuda             a call to the CUDA runtime; with the mock GPU, a poll
 *     illegal_access   a kernel writes to an invalid address, before a poll of a job on the GPU
 *     cancel           the backend receives SIGINT just before a poll
 *
 * SHOW graphrank.fault_index returns four numbers: the fault points remaining until the fault, and the
 * process's live heap blocks, mapped bytes and GPU resources.
 */
#include "postgres.h"

#include <signal.h>

#include "storage/dsm.h"
#include "utils/guc.h"

#define FAULTS_IMPLEMENTATION
#include "faults.h"
#include "faults_kernels.h"

typedef enum { FAULT_ALLOCATION, FAULT_CUDA, FAULT_ILLEGAL_ACCESS, FAULT_CANCEL } FaultKind;

static int fault_kind, fault_index;
static long armed_fault, remaining_fault_points, live_block_count, live_mapped_bytes, live_gpu_resource_count;

/* Counts a fault point of `kind`, and returns true if it is the one to fail. Thread-safe. */
static bool should_inject_fault(FaultKind kind) {
    return LOAD_RELAXED(&armed_fault) == kind && LOAD_RELAXED(&remaining_fault_points) > 0 &&
           __atomic_sub_fetch(&remaining_fault_points, 1, __ATOMIC_RELAXED) == 0;
}

static void add_to_counter(long *counter, long delta) {
    __atomic_add_fetch(counter, delta, __ATOMIC_RELAXED);
}

void *faulty_calloc(size_t item_count, size_t bytes) {
    void *memory = should_inject_fault(FAULT_ALLOCATION) ? nullptr : calloc(item_count, bytes);
    add_to_counter(&live_block_count, memory != nullptr);
    return memory;
}

void faulty_free(void *memory) {
    add_to_counter(&live_block_count, -(memory != nullptr));
    free(memory);
}

void *faulty_mmap(size_t bytes, int protection, int flags) {
    void *memory =
        should_inject_fault(FAULT_ALLOCATION) ? MAP_FAILED : mmap(nullptr, bytes, protection, flags, -1, 0);
    add_to_counter(&live_mapped_bytes, memory != MAP_FAILED ? (long)bytes : 0);
    return memory;
}

int faulty_munmap(void *memory, size_t bytes) {
    add_to_counter(&live_mapped_bytes, -(long)bytes);
    return munmap(memory, bytes);
}

bool should_fail_thread_creation(void) {
    return should_inject_fault(FAULT_ALLOCATION);
}

static void inject_palloc_fault(void) {
    if (should_inject_fault(FAULT_ALLOCATION))
        ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"));
}

/* The fault points of a poll of `job`: a cancellation, and on the GPU a failure or an illegal access. */
static void inject_poll_faults(Job *job) {
    if (pthread_equal(pthread_self(), job->execution->owner) && should_inject_fault(FAULT_CANCEL))
        raise(SIGINT);
    if (job->device != DEVICE_GPU || !pthread_equal(pthread_self(), job->execution->owner) ||
        job->execution->progress->phase < PHASE_BUILD || !is_job_ok(job))
        return;
#ifndef GRAPHRANK_CUDA
    if (should_inject_fault(FAULT_CUDA))
        fail_job(job, STATUS_GPU_FAULT, "injected fault");
#endif
    if (job->gpu_thread_count > 0 && should_inject_fault(FAULT_ILLEGAL_ACCESS))
        write_illegal_address(job, 1, (IllegalWrite){nullptr});
}

static void assign_fault_index(int new_index, void *extra) {
    STORE_RELAXED(&armed_fault, fault_kind);
    STORE_RELAXED(&remaining_fault_points, new_index);
}

static const char *show_fault_state(void) {
    return psprintf("%ld %ld %ld %ld", LOAD_RELAXED(&remaining_fault_points), LOAD_RELAXED(&live_block_count),
                    LOAD_RELAXED(&live_mapped_bytes), LOAD_RELAXED(&live_gpu_resource_count));
}

static void define_fault_settings(void) {
    static const struct config_enum_entry fault_kinds[] = {{"allocation", FAULT_ALLOCATION},
                                                           {"cuda", FAULT_CUDA},
                                                           {"illegal_access", FAULT_ILLEGAL_ACCESS},
                                                           {"cancel", FAULT_CANCEL},
                                                           {nullptr}};
    DefineCustomEnumVariable("graphrank.fault", "The kind of fault to inject.", nullptr, &fault_kind,
                             FAULT_ALLOCATION, fault_kinds, PGC_SUSET, 0, nullptr, nullptr, nullptr);
    DefineCustomIntVariable("graphrank.fault_at", "The index of the fault point that fails, from 1.", nullptr,
                            &fault_index, 0, 0, PG_INT32_MAX, PGC_SUSET, 0, nullptr, assign_fault_index,
                            show_fault_state);
}

/* NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses): the linker chooses these names */

/* Defines the linker's wrapper of `name`, which runs `hook` first. faults.mk finds uses that start a line. */
#define WRAP(name, Result, parameters, arguments, hook) \
    Result __real_##name parameters;                    \
    Result __wrap_##name parameters;                    \
    Result __wrap_##name parameters {                   \
        hook;                                           \
        return __real_##name arguments;                 \
    }

/* clang-format off */
WRAP(define_settings, void, (void), (), define_fault_settings())
WRAP(poll_job, bool, (Job *job), (job), inject_poll_faults(job))
WRAP(report_progress, bool, (Job *job, Phase phase, uint64_t done, uint64_t total), (job, phase, done, total), inject_poll_faults(job))
WRAP(palloc, void *, (Size bytes), (bytes), inject_palloc_fault())
WRAP(palloc0, void *, (Size bytes), (bytes), inject_palloc_fault())
WRAP(MemoryContextAlloc, void *, (MemoryContext context, Size bytes), (context, bytes), inject_palloc_fault())
WRAP(MemoryContextAllocZero, void *, (MemoryContext context, Size bytes), (context, bytes), inject_palloc_fault())
WRAP(dsm_create, dsm_segment *, (Size bytes, int flags), (bytes, flags), inject_palloc_fault())

#ifdef GRAPHRANK_CUDA
constexpr int CUDA_ERROR_MEMORY_ALLOCATION = 2;
constexpr int CUDA_ERROR_UNKNOWN = 999;

/*
 * CUDA's headers conflict with PostgreSQL's, but the ABI passes every argument of these functions like an
 * integer. A call that acquires a resource (`resource_delta` > 0) is skipped when it fails with `error`. Any
 * other is made, and then reported as failed.
 */
#define WRAP_CUDA(name, error, resource_delta) \
    int __real_##name(long, long, long, long, long, long, long, long); \
    int __wrap_##name(long, long, long, long, long, long, long, long); \
    int __wrap_##name(long a, long b, long c, long d, long e, long f, long g, long h) { \
        bool is_injected = should_inject_fault(FAULT_CUDA); \
        int result = is_injected && (resource_delta) > 0 ? (error) : __real_##name(a, b, c, d, e, f, g, h); \
        add_to_counter(&live_gpu_resource_count, (resource_delta) < 0 ? -(a != 0) : result == 0 ? (resource_delta) : 0); \
        return is_injected ? (error) : result; \
    }

WRAP_CUDA(cudaMalloc, CUDA_ERROR_MEMORY_ALLOCATION, 1)
WRAP_CUDA(cudaFree, CUDA_ERROR_UNKNOWN, -1)
WRAP_CUDA(cudaHostRegister, CUDA_ERROR_MEMORY_ALLOCATION, 1)
WRAP_CUDA(cudaHostUnregister, CUDA_ERROR_UNKNOWN, -1)
WRAP_CUDA(cudaStreamCreateWithFlags, CUDA_ERROR_UNKNOWN, 1)
WRAP_CUDA(cudaStreamDestroy, CUDA_ERROR_UNKNOWN, -1)
WRAP_CUDA(cudaDeviceGetAttribute, CUDA_ERROR_UNKNOWN, 0)
WRAP_CUDA(cudaFuncSetAttribute, CUDA_ERROR_UNKNOWN, 0)
WRAP_CUDA(cudaGetDeviceCount, CUDA_ERROR_UNKNOWN, 0)
WRAP_CUDA(cudaGetLastError, CUDA_ERROR_UNKNOWN, 0)
WRAP_CUDA(cudaLaunchCooperativeKernel, CUDA_ERROR_UNKNOWN, 0)
WRAP_CUDA(cudaMemGetInfo, CUDA_ERROR_UNKNOWN, 0)
WRAP_CUDA(cudaMemcpyAsync, CUDA_ERROR_UNKNOWN, 0)
WRAP_CUDA(cudaMemsetAsync, CUDA_ERROR_UNKNOWN, 0)
WRAP_CUDA(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, CUDA_ERROR_UNKNOWN, 0)
WRAP_CUDA(cudaPeekAtLastError, CUDA_ERROR_UNKNOWN, 0)
WRAP_CUDA(cudaStreamQuery, CUDA_ERROR_UNKNOWN, 0)
WRAP_CUDA(cudaStreamSynchronize, CUDA_ERROR_UNKNOWN, 0)
#endif
/* clang-format on */

/* NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses) */
