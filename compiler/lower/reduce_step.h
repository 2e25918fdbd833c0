/* Reductions that are one op. `combine` is an IR reduction's. The result of a sum or product is
 * held in 32 bits, and not wrapped to a narrower type. */
#ifndef NPU_COMPILER_LOWER_REDUCE_STEP_H
#define NPU_COMPILER_LOWER_REDUCE_STEP_H

#include "compiler/lower/value.h"

/* npu_value_reduce, for a value that is no pair. */
npu_value *npu_reduce_word(npu_lowering *l, const npu_value *x, unsigned axes,
                           npu_ir_term_kind combine);

/* A window that slides along each of the axes from `first`. */
typedef struct {
    int first;
    struct npu_window_axis {
        int64_t kernel, stride, dilation, pad_before, pad_after, outputs;
    } axes[NPU_MAX_RANK];
} npu_window;

/* Outside the value, a window sees `pad`. */
npu_value *npu_value_slide(npu_lowering *l, npu_value *x, const npu_window *window,
                           npu_ir_term_kind combine, double pad);

/* For each window, the least of the int32 `labels` at which `x` equals that window's element of
 * `wanted` or is NaN, or INT32_MAX. All three are views. */
npu_value *npu_value_slide_find(npu_lowering *l, const npu_value *x, const npu_window *window,
                                const npu_value *wanted, const npu_value *labels);

#endif
