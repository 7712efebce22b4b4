/* Dispatch to an algorithm's own kernels. The runtime's functions are in device_operations.h. */
#ifndef GRAPHRANK_RUNTIME_DISPATCH_H
#define GRAPHRANK_RUNTIME_DISPATCH_H

#include "runtime/job.h"

#ifdef __cplusplus
#define EXTERN_C extern "C"
#else
#define EXTERN_C extern
#endif

/* Calls the function for the job's device, with `job` and the remaining arguments. */
#ifdef GRAPHRANK_CUDA
#define DISPATCH(job, cpu_function, cuda_function, ...) \
    ((job)->device == DEVICE_GPU ? cuda_function(job, __VA_ARGS__) : cpu_function(job, __VA_ARGS__))
#else
#define DISPATCH(job, cpu_function, cuda_function, ...) cpu_function(job, __VA_ARGS__)
#endif

#endif
