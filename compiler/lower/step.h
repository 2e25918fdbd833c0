/* Emitting loop nests. */
#ifndef NPU_COMPILER_LOWER_STEP_H
#define NPU_COMPILER_LOWER_STEP_H

#include "compiler/lower/value.h"

/* Adds an innermost dimension to an op, and returns its number. */
int npu_step_dim(npu_lowering *l, npu_ir_op *op, int64_t extent, npu_ir_role role);

/* The walk may leave the shape: a read then gives the access's `pad`. */
npu_ir_access npu_step_access(npu_lowering *l, const npu_view *view, const npu_shape *shape,
                              const npu_walk *walk);

/* Gives the op an input for each view of the value, and returns the value's expression. */
npu_ir_expr npu_step_read(npu_lowering *l, npu_ir_op *op, const npu_value *value,
                          const npu_walk *walk);

/* Checks the op and appends it to the current node's region. NULL if it has no points. */
npu_step *npu_step_emit(npu_lowering *l, const npu_ir_op *op);

/* npu_value_store, with the zero point for a float that is stored as an integer. */
void npu_step_map(npu_lowering *l, const npu_value *to, const npu_value *from, int32_t out_zero);

/* Reductions. `combine` is an IR reduction's. The result of a sum or product is held in 32 bits,
 * or of a pair in 64, and not wrapped to a narrower type. */

/* Over the axes whose bits are set, which stay with size 1. The value's expression is fused in. */
npu_value *npu_value_reduce(npu_lowering *l, const npu_value *x, unsigned axes,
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

/* The bits of an element of a type of at most 32 bits. */
uint32_t npu_step_pad_bits(npu_dtype type, double value);

#endif
