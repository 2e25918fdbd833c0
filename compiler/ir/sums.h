/* The interpreter's sums of products. Each is added in order, with every product rounded, so the
 * host's vector instructions change no bit. */
#ifndef NPU_COMPILER_IR_SUMS_H
#define NPU_COMPILER_IR_SUMS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { NPU_IR_TILE_ROWS = 4, NPU_IR_TILE_COLUMNS = 16, NPU_IR_WIDE_SUMS = 64 };

typedef uint32_t npu_ir_tile_row[NPU_IR_TILE_COLUMNS];

/* sums[r][c] = Σ a[r * depth + k] * b[k][c], of floats or of wrapping integers. */
void npu_ir_sum_tile(npu_ir_tile_row sums[NPU_IR_TILE_ROWS], const uint32_t *a, const uint32_t *b,
                     size_t depth, bool is_float);

/* sums[c] = Σ a[k] * b[k * pitch + c]. It rounds `columns` up to a multiple of NPU_IR_WIDE_SUMS. */
void npu_ir_sum_wide(float *sums, const float *a, const float *b, int64_t depth, int64_t columns,
                     int64_t pitch);

#endif
