/* The entries of CPU_OPERATIONS that other files define, or that the stub and the mock GPU reuse. */
#ifndef GRAPHRANK_CPU_DEVICE_H
#define GRAPHRANK_CPU_DEVICE_H

#include "runtime/device_operations.h"

void cpu_copy(Job *job, void *destination, const void *source, size_t bytes);
void cpu_transfer(Job *job, CopyDirection direction, const Transfer *transfers, size_t count);
void cpu_clear(Job *job, void *memory, size_t bytes);

void cpu_sort(Job *job, SortBuffers *buffers, int begin_bit, int end_bit);
void cpu_compute_prefix_sum(Job *job, uint64_t *values, size_t count);
void cpu_reduce_segments(Job *job, KeyValueArrays input, KeyValueArrays output, ReductionOperator reduction);
size_t cpu_select_flagged(Job *job, const bool *flags, size_t count, uint32_t *indexes);
void cpu_select_top_k(Job *job, KeyValueArrays *pairs, size_t k);

#endif
