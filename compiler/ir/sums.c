#include "compiler/ir/sums.h"

#include "base/math.h"
#include "base/simd.h"

enum { ROWS = NPU_IR_TILE_ROWS, COLUMNS = NPU_IR_TILE_COLUMNS };

typedef uint32_t integers __attribute__((vector_size(32)));
typedef float floats __attribute__((vector_size(32)));

enum { LANES = sizeof(floats) / sizeof(float), VECTORS = COLUMNS / LANES };

static NPU_ALWAYS_INLINE void sum_tile_as(npu_ir_tile_row *sums, const uint32_t *a,
                                          const uint32_t *b, size_t depth, bool is_float)
{
    integers whole[ROWS * VECTORS] = {0};
    floats real[ROWS * VECTORS] = {0};
    for (size_t k = 0; k < depth; k++) {
#pragma GCC unroll 8
        for (size_t i = 0; i < NPU_COUNT(real); i++) {
            integers y;
            memcpy(&y, b + k * COLUMNS + i % VECTORS * LANES, sizeof y);
            uint32_t x = a[i / VECTORS * depth + k];
            if (is_float)
                real[i] += npu_bits_float(x) * (floats)y;
            else
                whole[i] += x * y;
        }
    }
#pragma GCC unroll 8
    for (size_t i = 0; i < NPU_COUNT(real); i++) {
        integers total = is_float ? (integers)real[i] : whole[i];
        memcpy(&sums[i / VECTORS][i % VECTORS * LANES], &total, sizeof total);
    }
}

NPU_VECTORIZED(sum_tile,
               (npu_ir_tile_row * sums, const uint32_t *a, const uint32_t *b, size_t depth,
                bool is_float),
               (sums, a, b, depth, is_float))
{
    if (is_float)
        sum_tile_as(sums, a, b, depth, true);
    else
        sum_tile_as(sums, a, b, depth, false);
}

void npu_ir_sum_tile(npu_ir_tile_row sums[NPU_IR_TILE_ROWS], const uint32_t *a, const uint32_t *b,
                     size_t depth, bool is_float)
{
    sum_tile(sums, a, b, depth, is_float);
}

NPU_VECTORIZED(sum_wide,
               (float *sums, const float *a, const float *b, int64_t depth, int64_t pitch),
               (sums, a, b, depth, pitch))
{
    float totals[NPU_IR_WIDE_SUMS] = {0};
    for (int64_t k = 0; k < depth; k++) {
#pragma GCC unroll 8
        for (int c = 0; c < NPU_IR_WIDE_SUMS; c++)
            totals[c] += a[k] * b[k * pitch + c];
    }
    memcpy(sums, totals, sizeof totals);
}

void npu_ir_sum_wide(float *sums, const float *a, const float *b, int64_t depth, int64_t columns,
                     int64_t pitch)
{
    for (int64_t c = 0; c < columns; c += NPU_IR_WIDE_SUMS)
        sum_wide(sums + c, a, b + c, depth, pitch);
}
