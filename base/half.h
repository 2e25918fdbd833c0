/* Where float16 ends. */
#ifndef NPU_BASE_HALF_H
#define NPU_BASE_HALF_H

#include <stdbool.h>
#include <stdint.h>

/* From here a float32 rounds to infinity. */
#define NPU_LEAST_INFINITE_HALF 65520.0F

static inline bool npu_f16_is_infinite(uint32_t bits)
{
    return (bits & 0x7fff) == 0x7c00;
}

#endif
