/* For the rules of operators that are made of others. A part has no type or shape until the rule
 * has returned, and its refusal is the whole's, so check what a user would not understand in its
 * terms. It has the meaning of opset 17, or of its first if that is later.
 *
 * A whole with MACs and without NPU_KEEPS_TYPES is converted part by part, and `quantize` writes
 * those: use only forms that hold from opset 13 on, and npu_part_size for the batch and sequence.
 * Any other is converted by its own traits. */
#ifndef NPU_COMPILER_OPS_KIT_PARTS_H
#define NPU_COMPILER_OPS_KIT_PARTS_H

#include "compiler/graph/build.h"
#include "compiler/ops/kit/infer.h"

static inline npu_edge *npu_part_result(const npu_node *part)
{
    return part->outputs.items[0];
}

/* Adds a part without attributes, and gives its result. */
#define NPU_OP(whole, op_type, ...) npu_part_result(NPU_PART(whole, op_type, NULL, __VA_ARGS__))

/* Makes a part's result an output of the whole, unless that is absent. Call it after the last use
 * of `result`. */
void npu_part_gives(npu_node *whole, size_t output, npu_edge *result);

/* Constants: a scalar of any type, and a list of int64. */
npu_edge *npu_part_number(npu_node *whole, npu_dtype type, float value);
npu_edge *npu_part_list(npu_node *whole, npu_shape values);
#define NPU_LIST(whole, ...) npu_part_list(whole, NPU_DIMS(__VA_ARGS__))

/* The size of an axis as a scalar, which stays right when a written file gets other shapes. */
npu_edge *npu_part_size(npu_node *whole, npu_edge *x, int axis);
/* The whole numbers [first, end), from such scalars. */
npu_edge *npu_part_range(npu_node *whole, npu_edge *first, npu_edge *end);

npu_edge *npu_part_cast(npu_node *whole, npu_edge *x, npu_dtype type);
npu_edge *npu_part_transpose(npu_node *whole, npu_edge *x, npu_shape perm);
npu_edge *npu_part_slice(npu_node *whole, npu_edge *x, int axis, int64_t first, int64_t count);
/* One index along an axis, which goes. */
npu_edge *npu_part_pick(npu_node *whole, npu_edge *x, int axis, int index);
npu_edge *npu_part_concat(npu_node *whole, npu_edge *a, npu_edge *b, int axis);
/* x + y, or x if y is NULL. */
npu_edge *npu_part_add(npu_node *whole, npu_edge *x, npu_edge *y);

#endif
