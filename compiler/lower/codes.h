/* The integer codes behind a dequantized value. */
#ifndef NPU_COMPILER_LOWER_CODES_H
#define NPU_COMPILER_LOWER_CODES_H

#include "compiler/lower/value.h"

/* A dequantized value with one constant zero point and one constant, positive scale. */
typedef struct {
    npu_value *codes; /* a view */
    double scale, zero;
    npu_dtype type; /* of the value */
} npu_quantized;

bool npu_quantized_match(npu_lowering *l, npu_quantized *out, const npu_value *value);

/* Other codes, dequantized the same way. */
npu_value *npu_quantized_value(npu_lowering *l, const npu_quantized *like, npu_value *codes);

/* `zero` and `scale` are numbers or loads. */
npu_value *npu_dequantized(npu_lowering *l, npu_value *codes, npu_term *zero, npu_term *scale,
                           npu_dtype type);

/* The test of npu_quantized_match, on a term. */
bool npu_has_fixed_parameters(const npu_term *term, double *scale, double *zero);

#endif
