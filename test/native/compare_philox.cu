/* Prints values from kernels/runtime/random.h next to those of cuRAND's Philox. Runs without a GPU. */
#include <inttypes.h>
#include <stdio.h>

#define QUALIFIERS static __forceinline__ __host__ __device__
#include <curand_kernel.h>

#include "runtime/random.h"

int main() {
    for (uint64_t seed : {(uint64_t)0, (uint64_t)1, hash_uint64(1), UINT64_MAX})
        for (uint64_t stream : {(uint64_t)0, (uint64_t)7, hash_uint64(2), UINT64_MAX})
            for (uint64_t offset : {(uint64_t)0, ((uint64_t)1 << 33) - 4}) {
                RandomStream actual_state = {seed, stream, offset, 0};
                curandStatePhilox4_32_10_t expected_state;
                curand_init(seed, stream, 2 * offset, &expected_state);
                for (int i = 0; i < 10; i++) {
                    uint64_t low = curand(&expected_state), high = curand(&expected_state);
                    printf("%016" PRIx64 " %016" PRIx64 "\n", draw_random_bits(&actual_state),
                           high << 32 | low);
                }
            }
}
