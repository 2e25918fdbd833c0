/* A float weight as 8- or 4-bit codes. They are made only when a run or a file needs them. */
#ifndef NPU_COMPILER_CONVERT_WEIGHT_CODES_H
#define NPU_COMPILER_CONVERT_WEIGHT_CODES_H

#include "compiler/convert/editor.h"
#include "compiler/convert/matrix.h"

/* A rotation mixes so many neighbouring channels, by the orthogonal Hadamard matrix. */
enum { NPU_ROTATED_CHANNELS = 16 };

static inline float npu_rotation_element(int row, int column)
{
    return __builtin_parity((unsigned)(row & column)) ? -0.25F : 0.25F;
}

typedef struct {
    int bits;
    int64_t block; /* a divisor of the depth; 0, with 8 bits, for a scale a row */
    npu_dtype scale_type;
    npu_ir_constant *smoothing; /* is applied first; or NULL */
    bool rotates;
} npu_code_format;

/* The tensors of a DequantizeLinear. They have the depth as their last axis, as the MACs read it.
 */
typedef struct {
    const char *stem, *codes, *scales, *zeros;
    npu_dtype type; /* of the scales */
    int rank;
    int64_t block;
} npu_weight_codes;

/* `axis` is that of the matrix's depth in its tensor. */
npu_weight_codes npu_add_weight_codes(npu_editor *editor, const npu_matrix *matrix, int axis,
                                      npu_code_format format);

/* Adds nodes that give their values in that type, with the depth moved to `axis`. */
const char *npu_add_dequantized(npu_editor *editor, const npu_weight_codes *codes, int axis,
                                npu_dtype type);

#endif
