/*
 * Path lengths in betweenness: their encoding, their sums and their rounding errors.
 *
 * A length is encoded as the complement of its bits, so a larger value is shorter and 0 means unreached. The
 * bits are those of a uint64_t with integer costs, and otherwise of a double.
 */
#ifndef GRAPHRANK_BETWEENNESS_PATH_LENGTHS_H
#define GRAPHRANK_BETWEENNESS_PATH_LENGTHS_H

#include <float.h>

#include "runtime/portable.h"

/* The input type of the costs. The bits of a cost are a uint64_t for COST_INTEGER, and otherwise a double. */
typedef enum { COST_FLOAT8, COST_FLOAT4, COST_INTEGER } CostType;

typedef struct {
    CostType type;
    double scale; /* a power of two that floating-point costs were multiplied by */
} CostFormat;

/* The encoding of every integer length above UINT64_MAX - 2. */
constexpr uint64_t OVERFLOWED_LENGTH = 1;

/* Returns the length that encoded_length represents, rounded to a double. */
HOST_DEVICE double decode_length(CostFormat format, uint64_t encoded_length) {
    return format.type == COST_INTEGER ? (double)~encoded_length : bits_to_double(~encoded_length);
}

/*
 * Returns the encoded sum of encoded_length and a positive cost. The sum is always strictly longer: a cost
 * that rounding would lose adds one ulp. Extending OVERFLOWED_LENGTH returns 0, which means unreached.
 */
HOST_DEVICE uint64_t extend_length(CostFormat format, uint64_t encoded_length, double cost) {
    uint64_t sum = format.type == COST_INTEGER
                       ? encoded_length - min_size(double_to_bits(cost), encoded_length - OVERFLOWED_LENGTH)
                       : ~double_to_bits(bits_to_double(~encoded_length) + cost);
    return min_size(sum, encoded_length - 1);
}

/* Returns the encoded end of the bucket that starts at encoded_length and has `width`, which may be 0. */
HOST_DEVICE uint64_t get_bucket_min_key(CostFormat format, uint64_t encoded_length, double width) {
    if (format.type == COST_INTEGER)
        return encoded_length -
               min_size((uint64_t)min_double(width, 0x1p63), encoded_length - OVERFLOWED_LENGTH);
    return ~double_to_bits(bits_to_double(~encoded_length) + width);
}

/* Returns the largest relative error of rounding a number to a floating-point cost. */
HOST_DEVICE double get_unit_roundoff(CostFormat format) {
    return format.type == COST_FLOAT4 ? FLT_EPSILON / 2 : DBL_EPSILON / 2;
}

/*
 * Returns a bound on the error that extend_length() adds with a floating-point cost: the sum's actual
 * rounding error plus the cost's representation error. Whole costs up to 2^53, or 2^24 for COST_FLOAT4, are
 * exact.
 */
HOST_DEVICE double compute_extension_error(CostFormat format, uint64_t encoded_length, double cost) {
    double length = bits_to_double(~encoded_length),
           sum = bits_to_double(~extend_length(format, encoded_length, cost));
    double input_cost = cost / format.scale, unit_roundoff = get_unit_roundoff(format);
    bool is_exact = input_cost == floor(input_cost) && input_cost * unit_roundoff <= 1;
    return fabs(sum - max_double(length, cost) - min_double(length, cost)) +
           (is_exact ? 0 : cost * unit_roundoff);
}

/*
 * Returns a bound on the difference between the encoded lengths of two paths that tie, if each has at most
 * edge_count edges. A sum errs by at most one ulp, which halves across a power of two.
 */
HOST_DEVICE uint64_t get_max_tie_ulps(CostFormat format, uint64_t edge_count) {
    return format.type == COST_INTEGER ? 0
                                       : 4 * (edge_count + (uint64_t)(get_unit_roundoff(format) * 0x1p53));
}

#endif
