/* Arithmetic on the IR's accesses. */
#ifndef NPU_COMPILER_LOWER_ACCESS_H
#define NPU_COMPILER_LOWER_ACCESS_H

#include "compiler/lower/view.h"

/* An access without padding: point i is at offset + sum(i[d] * strides[d]). */
typedef struct {
    int32_t buffer, rank;
    int64_t offset;
    int64_t extent[NPU_IR_MAX_DIMS], strides[NPU_IR_MAX_DIMS];
} npu_affine;

/* Removes the moves that never reach another element or the pad. */
void npu_access_drop_idle_moves(const npu_ir_op *op, npu_ir_access *access);

/* False if the access reaches its pad. */
bool npu_access_flatten(npu_affine *out, const npu_ir_op *op, const npu_ir_access *access);

npu_affine npu_affine_of(const npu_view *view, const npu_shape *shape);

/* The element at a point, with the points numbered in row-major order. */
int64_t npu_affine_element(const npu_affine *affine, int64_t point);

/* Whether it reaches each of `count` elements exactly once, going forwards. */
bool npu_affine_covers(const npu_affine *affine, int64_t count);

/* `from` covers the buffer of `access`, and `to` has the same extents. Changes the access to reach,
 * for each element of `from`, that of `to` at the same point. False if strides cannot say that. */
bool npu_access_redirect(npu_ir_access *access, const npu_affine *from, const npu_affine *to);

/* The walk may leave the shape: a read then gives the access's `pad`. */
npu_ir_access npu_access_of(npu_lowering *l, const npu_view *view, const npu_shape *shape,
                            const npu_walk *walk);

#endif
