/*
 * The process's CUDA context. It occupies hundreds of megabytes of GPU memory and backends live for days, so
 * between jobs a context thread manages it. That thread may create it before a job, and destroys it after an
 * idle timeout. Creation and teardown then add less to a statement's latency, and consecutive calls share one
 * context. The number of idle contexts on the server is limited, or many backends would exhaust GPU memory.
 *
 * It is not the device's primary context, which every other CUDA user in the process shares, and which
 * the runtime can release only by destroying it. So nothing may call cudaSetDevice() or cudaDeviceReset().
 */
#include <cuda.h>
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "cuda/gpu.cuh"

namespace {

constexpr long CONTEXT_IDLE_TIMEOUT_MS = 250;

/* Guards reference_count, and the start and stop of the context thread. */
pthread_mutex_t lifecycle_lock = PTHREAD_MUTEX_INITIALIZER;
int reference_count; /* of jobs and graphs */
bool has_context_thread;
pthread_t context_thread;
int *idle_context_count;
int max_idle_contexts;

/* Requests to the context thread, and its state. request_lock guards them. */
pthread_mutex_t request_lock = PTHREAD_MUTEX_INITIALIZER;
pthread_cond_t request_changed = PTHREAD_COND_INITIALIZER;
bool is_context_requested; /* for another CONTEXT_IDLE_TIMEOUT_MS */
bool is_stop_requested;
bool has_thread_exited;

/* Changed only by the context thread, or under lifecycle_lock while there is none. */
CUcontext context;
bool is_ready;
const char *sticky_error;

void set_sticky_error(const char *error_message) {
    __atomic_store_n(&sticky_error, error_message, __ATOMIC_RELAXED);
}

void set_context_ready(bool value) {
    __atomic_store_n(&is_ready, value, __ATOMIC_RELAXED);
}

/* Returns the driver library's handle, or NULL if it is not installed. */
void *load_driver() {
    static void *const library = dlopen("libcuda.so.1", RTLD_LAZY);
    return library;
}

/* The driver's context functions. Use it only after cuda_find_gpu() has succeeded. */
struct Driver {
    template <typename Function> static Function *find_function(const char *name) {
        return reinterpret_cast<Function *>(dlsym(load_driver(), name));
    }

    using CreateContext = CUresult(CUcontext *, unsigned flags, CUdevice);
    CreateContext *create_context = find_function<CreateContext>("cuCtxCreate_v2");
    decltype(cuCtxDestroy) *destroy_context = find_function<decltype(cuCtxDestroy)>("cuCtxDestroy_v2");
    decltype(cuCtxGetCurrent) *get_context = find_function<decltype(cuCtxGetCurrent)>("cuCtxGetCurrent");
    decltype(cuCtxPushCurrent) *push_context =
        find_function<decltype(cuCtxPushCurrent)>("cuCtxPushCurrent_v2");
    decltype(cuCtxPopCurrent) *pop_context = find_function<decltype(cuCtxPopCurrent)>("cuCtxPopCurrent_v2");
};

const Driver &get_driver() {
    static const Driver driver;
    return driver;
}

/* Returns true if `context` exists and is the calling thread's current one. */
bool is_context_current() {
    CUcontext current = nullptr;
    return context != nullptr && get_driver().get_context(&current) == CUDA_SUCCESS && current == context;
}

/* Restores the calling thread's previous context, if `context` is its current one. */
void unbind_context() {
    CUcontext popped;
    if (is_context_current())
        get_driver().pop_context(&popped);
}

/* Creates `context` unless it exists, and leaves the calling thread's current context unchanged. */
cudaError_t create_context() {
    if (context != nullptr)
        return cudaSuccess;
    CUcontext created;
    CUresult result = get_driver().create_context(&created, 0, 0);
    if (result != CUDA_SUCCESS)
        return static_cast<cudaError_t>(result); /* both APIs number their errors alike */
    context = created;
    cudaFree(nullptr); /* initializes the runtime's state for the context */
    unbind_context();
    return cudaSuccess;
}

void ensure_context_ready() {
    if (!cuda_is_context_ready())
        set_context_ready(cuda_find_gpu() == nullptr && create_context() == cudaSuccess);
}

void destroy_context() {
    set_context_ready(false);
    if (context != nullptr)
        get_driver().destroy_context(context);
    context = nullptr;
}

/*
 * Returns true if the library has code for compute capability `major`.`minor`. GPU_IMAGES, from the Makefile,
 * lists its images, as in "elf90 ptx90". Machine code runs on later minor versions of its major version, and
 * PTX on every later version.
 */
bool has_code_for_capability(int major, int minor) {
    char kind[4];
    int version, length;
    for (const char *image = GPU_IMAGES; sscanf(image, " %3s%d%n", kind, &version, &length) == 2;
         image += length)
        if (version <= major * 10 + minor && (strcmp(kind, "ptx") == 0 || version / 10 == major))
            return true;
    return false;
}

/* Returns why device 0 cannot be used, or NULL. Creates no context. */
const char *probe_device() {
    int count = 0, major = 0, minor = 0;
    cudaError_t error = cudaGetDeviceCount(&count);
    if (error == cudaSuccess)
        error = cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0);
    if (error == cudaSuccess)
        error = cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, 0);
    if (error != cudaSuccess)
        return cudaGetErrorString(error);
    return has_code_for_capability(major, minor)
               ? nullptr
               : "graphrank was built without code for this GPU's compute capability";
}

/* Calls `action` with request_lock released. The caller holds that lock. */
void call_unlocked(void (*action)()) {
    pthread_mutex_unlock(&request_lock);
    action();
    pthread_mutex_lock(&request_lock);
}

/* Waits for a request or for the idle timeout. The caller holds request_lock. */
void wait_for_request() {
    timespec deadline = get_deadline(CLOCK_MONOTONIC, CONTEXT_IDLE_TIMEOUT_MS);
    while (!is_stop_requested && !is_context_requested &&
           pthread_cond_clockwait(&request_changed, &request_lock, CLOCK_MONOTONIC, &deadline) == 0) {
    }
}

/*
 * The context thread's main function. Keeps the context while requests arrive within the idle timeout, then
 * destroys it and exits. A stop request makes it exit at once, and leave the context as it is.
 */
void *run_context_thread(void *) {
    bool may_stay_idle = __atomic_fetch_add(idle_context_count, 1, __ATOMIC_RELAXED) < max_idle_contexts;
    pthread_mutex_lock(&request_lock);
    while (!is_stop_requested && (cuda_is_context_ready() || (may_stay_idle && is_context_requested))) {
        if (may_stay_idle && is_context_requested) {
            is_context_requested = false;
            call_unlocked(ensure_context_ready);
            if (cuda_is_context_ready())
                wait_for_request();
        } else {
            call_unlocked(destroy_context);
        }
    }
    has_thread_exited = true;
    pthread_mutex_unlock(&request_lock);
    __atomic_fetch_sub(idle_context_count, 1, __ATOMIC_RELAXED);
    return nullptr;
}

/* Sets *request_flag and wakes the context thread. Returns false if that has exited. */
bool signal_context_thread(bool *request_flag) {
    pthread_mutex_lock(&request_lock);
    *request_flag = true;
    bool is_running = !has_thread_exited;
    pthread_cond_signal(&request_changed);
    pthread_mutex_unlock(&request_lock);
    return is_running;
}

/* Joins the context thread, if there is one. The caller holds lifecycle_lock. */
void stop_context_thread() {
    if (!has_context_thread)
        return;
    signal_context_thread(&is_stop_requested);
    pthread_join(context_thread, nullptr);
    has_context_thread = false;
}

/* Starts the context thread, under lifecycle_lock. Unless `should_retain`, it destroys the context. */
void start_context_thread(const ExecutionContext *execution, bool should_retain) {
    idle_context_count = execution->server_idle_contexts;
    max_idle_contexts = execution->max_idle_contexts;
    is_context_requested = should_retain;
    is_stop_requested = has_thread_exited = false;
    has_context_thread = start_thread(&context_thread, run_context_thread, nullptr);
}

} // namespace

const char *cuda_get_known_error(void) {
    return load_driver() != nullptr ? __atomic_load_n(&sticky_error, __ATOMIC_RELAXED)
                                    : "no NVIDIA driver is installed";
}

const char *cuda_find_gpu() {
    if (const char *error_message = cuda_get_known_error() == nullptr ? probe_device() : nullptr)
        set_sticky_error(error_message);
    return cuda_get_known_error();
}

void cuda_record_sticky_error(void) {
    set_sticky_error("an earlier GPU fault keeps this connection from using the GPU");
}

GpuInfo cuda_get_info(void) {
    sigset_t previous_mask = block_all_signals(); /* the driver starts threads */
    GpuInfo info = {cuda_find_gpu(), "", 0};
    if (info.error_message == nullptr) {
        cudaDeviceProp properties;
        cudaError_t error = cudaGetDeviceProperties(&properties, 0);
        if (error == cudaSuccess) {
            memcpy(info.name, properties.name, sizeof info.name);
            info.memory_bytes = properties.totalGlobalMem;
        } else {
            info.error_message = cudaGetErrorString(error);
        }
    }
    pthread_sigmask(SIG_SETMASK, &previous_mask, nullptr);
    return info;
}

void cuda_shut_down(void) {
    pthread_mutex_lock(&lifecycle_lock);
    stop_context_thread();
    pthread_mutex_unlock(&lifecycle_lock);
}

/* Does nothing if lifecycle_lock is held, because a job of an outer call is then initializing CUDA. */
void cuda_prepare_context(const ExecutionContext *execution) {
    if (pthread_mutex_trylock(&lifecycle_lock) != 0)
        return;
    if (reference_count == 0 && !(has_context_thread && signal_context_thread(&is_context_requested))) {
        stop_context_thread();
        start_context_thread(execution, true);
    }
    pthread_mutex_unlock(&lifecycle_lock);
}

bool cuda_is_context_ready(void) {
    return __atomic_load_n(&is_ready, __ATOMIC_RELAXED);
}

cudaError_t cuda_enter_context(void) {
    pthread_mutex_lock(&lifecycle_lock);
    stop_context_thread();
    reference_count++;
    cudaError_t error = create_context();
    pthread_mutex_unlock(&lifecycle_lock);
    return error;
}

void cuda_bind_context(Job *job) {
    if (job->gpu != nullptr && job->gpu->has_context && !is_context_current())
        cuda_check(job, static_cast<cudaError_t>(get_driver().push_context(context)));
}

void cuda_leave_context(const ExecutionContext *execution) {
    unbind_context();
    cuda_release_context(execution);
}

void cuda_retain_context(void) {
    pthread_mutex_lock(&lifecycle_lock);
    reference_count++;
    pthread_mutex_unlock(&lifecycle_lock);
}

void cuda_release_context(const ExecutionContext *execution) {
    pthread_mutex_lock(&lifecycle_lock);
    if (--reference_count == 0) {
        set_context_ready(context != nullptr);
        start_context_thread(execution, cuda_get_known_error() == nullptr);
        if (!has_context_thread)
            destroy_context();
    }
    pthread_mutex_unlock(&lifecycle_lock);
}
