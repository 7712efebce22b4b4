/*
 * Arithmetic and memory access for code that gcc and nvcc both compile.
 *
 * Results are bit-identical on every device, because sums are taken in fixed point, which is associative, and
 * everything else is a single correctly rounded operation.
 */
#ifndef GRAPHRANK_RUNTIME_PORTABLE_H
#define GRAPHRANK_RUNTIME_PORTABLE_H

#include <math.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __CUDACC__
#define HOST_DEVICE __host__ __device__ __forceinline__
#else
#define HOST_DEVICE static inline __attribute__((always_inline))
#endif

/* The number of iterations by which a loop prefetches ahead. */
constexpr int PREFETCH_DISTANCE = 16;

typedef __int128 int128_t;

/* For bit casts between uint64_t and double. */
typedef union {
    uint64_t bits;
    double value;
} DoubleBits;

HOST_DEVICE double bits_to_double(uint64_t bits) {
    DoubleBits converter;
    converter.bits = bits;
    return converter.value;
}

HOST_DEVICE uint64_t double_to_bits(double value) {
    DoubleBits converter;
    converter.value = value;
    return converter.bits;
}

/* Returns the integer nearest to `value`, whose magnitude must be below 2^63. */
HOST_DEVICE int64_t round_to_fixed_point(double value) {
    return llrint(value);
}

/* Converts `integer` by halves, so that every device rounds it identically. */
HOST_DEVICE double int128_to_double(int128_t integer) {
    int128_t magnitude = integer < 0 ? -integer : integer;
    double value = (double)(uint64_t)(magnitude >> 64) * 0x1p64 + (double)(uint64_t)magnitude;
    return integer < 0 ? -value : value;
}

/* Returns `value` if `condition` holds and 0 otherwise, without a branch. */
HOST_DEVICE double select_or_zero(bool condition, double value) {
    return bits_to_double(double_to_bits(value) & -(uint64_t)condition);
}

HOST_DEVICE double max_double(double a, double b) {
    return a > b ? a : b;
}

HOST_DEVICE double min_double(double a, double b) {
    return a < b ? a : b;
}

/* A bijective hash in which every bit of the result depends on every bit of `bits`. */
HOST_DEVICE uint64_t hash_uint64(uint64_t bits) {
    bits = (bits ^ bits >> 32) * 0xD6E8FEB86659FD93;
    bits = (bits ^ bits >> 32) * 0xD6E8FEB86659FD93;
    return bits ^ bits >> 32;
}

/* Maps `hash` uniformly and monotonically onto [0, limit). */
HOST_DEVICE size_t hash_to_range(uint64_t hash, size_t limit) {
    return (size_t)((unsigned __int128)hash * limit >> 64);
}

#ifdef __CUDA_ARCH__
#define LOAD_RELAXED(address) (*(address))
#define STORE_RELAXED(address, value) (*(address) = (value))
#define PREFETCH(address) ((void)0)
#else
/* Accesses that may race with others in the same kernel. LOAD_RELAXED may return a stale value. */
#define LOAD_RELAXED(address) __atomic_load_n(address, __ATOMIC_RELAXED)
#define STORE_RELAXED(address, value) __atomic_store_n(address, value, __ATOMIC_RELAXED)
#define PREFETCH(address) __builtin_prefetch(address)
#endif

HOST_DEVICE void atomic_or(uint64_t *address, uint64_t bits) {
#ifdef __CUDA_ARCH__
    atomicOr((unsigned long long *)address, bits);
#else
    __atomic_fetch_or(address, bits, __ATOMIC_RELAXED);
#endif
}

/* Returns the previous value of *address. */
HOST_DEVICE uint64_t atomic_add(uint64_t *address, uint64_t addend) {
#ifdef __CUDA_ARCH__
    return atomicAdd((unsigned long long *)address, addend);
#else
    return __atomic_fetch_add(address, addend, __ATOMIC_RELAXED);
#endif
}

/* Returns the previous value of *address. */
HOST_DEVICE uint64_t atomic_and(uint64_t *address, uint64_t bits) {
#ifdef __CUDA_ARCH__
    return atomicAnd((unsigned long long *)address, bits);
#else
    return __atomic_fetch_and(address, bits, __ATOMIC_RELAXED);
#endif
}

/* Stores `value` if *address equals `expected`. Returns the previous value of *address. */
HOST_DEVICE uint64_t compare_and_swap(uint64_t *address, uint64_t expected, uint64_t value) {
#ifdef __CUDA_ARCH__
    return atomicCAS((unsigned long long *)address, expected, value);
#else
    __atomic_compare_exchange_n(address, &expected, value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
    return expected;
#endif
}

HOST_DEVICE uint32_t compare_and_swap_32(uint32_t *address, uint32_t expected, uint32_t value) {
#ifdef __CUDA_ARCH__
    return atomicCAS(address, expected, value);
#else
    __atomic_compare_exchange_n(address, &expected, value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
    return expected;
#endif
}

/* Stores `value` if it exceeds *address. Returns the previous value of *address. */
HOST_DEVICE uint64_t fetch_max(uint64_t *address, uint64_t value) {
#ifdef __CUDA_ARCH__
    return atomicMax((unsigned long long *)address, value);
#else
    uint64_t previous = LOAD_RELAXED(address);
    while (previous < value && !__atomic_compare_exchange_n(address, &previous, value, true, __ATOMIC_RELAXED,
                                                            __ATOMIC_RELAXED)) {
    }
    return previous;
#endif
}

/* Stores `value` if *address is zero. Returns the previous value of *address. */
HOST_DEVICE uint64_t compare_exchange_if_zero(uint64_t *address, uint64_t value) {
    uint64_t previous = LOAD_RELAXED(address);
    return previous != 0 ? previous : compare_and_swap(address, 0, value);
}

HOST_DEVICE int count_bits(uint64_t bits) {
#ifdef __CUDA_ARCH__
    return __popcll(bits);
#else
    return __builtin_popcountll(bits);
#endif
}

HOST_DEVICE size_t min_size(size_t a, size_t b) {
    return a < b ? a : b;
}

#endif
