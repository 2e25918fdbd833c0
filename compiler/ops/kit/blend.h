/* Enlarging by a whole factor, as a product. Each input and its neighbours give a block of outputs,
 * which are the columns. That reads an input once for all of them, and can quantize its results. */
#ifndef NPU_COMPILER_OPS_KIT_BLEND_H
#define NPU_COMPILER_OPS_KIT_BLEND_H

#include "compiler/ops/kit/sampling.h"

/* Output i * factor + p is the sum over t of weights[i][p][t] times input i + first + t. */
typedef struct {
    int axis;
    int64_t inputs, factor, first, taps;
    float *weights;
} npu_blend;

/* False unless the samples are such a filter, and a short one. */
bool npu_blend_plan(npu_lowering *l, npu_blend *blend, int axis, const npu_sampled_axis *sizes,
                    const npu_axis_samples *samples);

/* A blend has weights of zero, which would spread a NaN or an infinity further than the filter
 * does. True if `x` is float32, and comes from integers in a way that gives neither. */
bool npu_may_blend(npu_lowering *l, const npu_value *x);

/* In these, `x` is best row-major, and the result is. */
npu_value *npu_blend_axis(npu_lowering *l, npu_value *x, const npu_blend *blend);
/* Both at once, in integers. NULL unless `x` has 8-bit codes, and bytes hold the weights exactly.
 */
npu_value *npu_blend_codes(npu_lowering *l, npu_value *x, const npu_blend *outer,
                           const npu_blend *inner);

#endif
