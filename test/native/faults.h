/* Included first in each C file of kernels/ in a build with FAULTS=1, to count and fail its allocations. */
#ifndef GRAPHRANK_FAULTS_H
#define GRAPHRANK_FAULTS_H

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

void *faulty_calloc(size_t item_count, size_t item_bytes);
void faulty_free(void *memory);
void *faulty_mmap(size_t bytes, int protection, int flags);
int faulty_munmap(void *memory, size_t bytes);
bool should_fail_thread_creation(void);

#ifndef FAULTS_IMPLEMENTATION
#define malloc(bytes) faulty_calloc(1, bytes)
#define calloc faulty_calloc
#define free faulty_free
#define mmap(address, bytes, protection, flags, descriptor, offset) faulty_mmap(bytes, protection, flags)
#define munmap faulty_munmap
#define pthread_create(...) (should_fail_thread_creation() ? -1 : pthread_create(__VA_ARGS__))
#endif

#endif
