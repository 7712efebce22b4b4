/* The kernel with which faults.c injects an illegal memory access. */
#include "primitives/parallel.h"

typedef struct {
    int *address;
} IllegalWrite;

HOST_DEVICE void write_illegal_address_item(const IllegalWrite *args, size_t i) {
    args->address[i] = 1;
}

PARALLEL_FOR(write_illegal_address, IllegalWrite, write_illegal_address_item)
