/* A second extension that uses CUDA. Like most, it uses the primary context and leaves it current. */
#include "postgres.h"

#include <dlfcn.h>

#include "fmgr.h"

PG_MODULE_MAGIC;
PG_FUNCTION_INFO_V1(store_on_gpu);
PG_FUNCTION_INFO_V1(load_from_gpu);

static uintptr_t device_address;

/* Calls the driver's function `name`, whose arguments are all integers or pointers, and raises its error. */
static void call_driver(const char *name, uintptr_t first, uintptr_t second, uintptr_t third) {
    int (*function)(uintptr_t, uintptr_t, uintptr_t) = dlsym(dlopen("libcuda.so.1", RTLD_LAZY), name);
    int result = function(first, second, third);
    if (result != 0)
        elog(ERROR, "%s failed with error %d", name, result);
}

/* Makes the primary context current, and stores the integer argument in new device memory. */
Datum store_on_gpu(PG_FUNCTION_ARGS) {
    int32 value = PG_GETARG_INT32(0);
    uintptr_t context = 0;
    call_driver("cuInit", 0, 0, 0);
    call_driver("cuDevicePrimaryCtxRetain", (uintptr_t)&context, 0, 0);
    call_driver("cuCtxSetCurrent", context, 0, 0);
    call_driver("cuMemAlloc_v2", (uintptr_t)&device_address, sizeof value, 0);
    call_driver("cuMemcpyHtoD_v2", device_address, (uintptr_t)&value, sizeof value);
    PG_RETURN_VOID();
}

/* Returns the integer that store_on_gpu() stored. Fails unless that context is still current and intact. */
Datum load_from_gpu(PG_FUNCTION_ARGS) {
    int32 value = 0;
    call_driver("cuMemcpyDtoH_v2", (uintptr_t)&value, device_address, sizeof value);
    PG_RETURN_INT32(value);
}
