/* The values that operators take and give. A value is an expression over views, and costs nothing
 * until something needs it in memory. What derives only from constants is folded, and then only if
 * its elements are asked for. */
#ifndef NPU_COMPILER_LOWER_VALUE_H
#define NPU_COMPILER_LOWER_VALUE_H

#include "base/math.h"
#include "compiler/lower/term.h"

struct npu_value {
    npu_dtype type; /* ONNX's; one of 64 bits has a pair as its term, or fits a word: see words.h */
    npu_shape shape;
    npu_term *term;
    npu_value *exact; /* what it was narrowed from, or NULL */
};

/* How the dimensions of a loop nest, or the axes of a new shape, move through a value. On each axis
 * the index is origin + the sum of step * i. A zeroed walk stays at the first element. */
typedef struct {
    int8_t axis[NPU_IR_MAX_DIMS];
    int64_t step[NPU_IR_MAX_DIMS];
    int64_t origin[NPU_MAX_RANK];
} npu_walk;

/* Making values (value.c) */

/* `term` must suit `shape`, and be a float if and only if the type is. An integer must be in the
 * type's range: see npu_term_wrap. An expression too large for one op is split. */
npu_value *npu_value_of(npu_lowering *l, npu_dtype type, const npu_shape *shape, npu_term *term);

/* The value's term, broadcast to `shape`, to build on. */
npu_term *npu_value_term(npu_lowering *l, npu_value *value, const npu_shape *shape);

/* Broadcasts both and applies a term kind. The result has a's type. */
npu_value *npu_value_binary(npu_lowering *l, int kind, npu_value *a, npu_value *b);

npu_value *npu_value_scalar(npu_lowering *l, npu_dtype type, double number);
npu_value *npu_value_constant(npu_lowering *l, const char *name, const npu_shape *shape,
                              npu_ir_constant *constant);
/* A constant of `count` elements in one dimension. They must last as long as the arena. */
npu_value *npu_value_list(npu_lowering *l, npu_dtype type, int64_t count, const void *elements);

/* Memory (value.c) */

/* Fresh memory, for npu_value_store or a step to fill, whole or in parts. */
npu_value *npu_value_new(npu_lowering *l, npu_dtype type, const npu_shape *shape, npu_order order);

/* The same, row-major, and never folded: it is filled when the model runs. */
npu_value *npu_value_varying(npu_lowering *l, npu_dtype type, const npu_shape *shape);

/* `to` is a view of fresh memory, with the shape of `from`. */
void npu_value_store(npu_lowering *l, const npu_value *to, const npu_value *from);

npu_storage *npu_value_storage(const npu_lowering *l, const npu_value *view);
bool npu_value_is_constant(npu_lowering *l, const npu_value *value);

/* These return their argument, changed to an equal value. The first makes it a view, or a
 * pair of views. */
npu_value *npu_value_materialize(npu_lowering *l, npu_value *value);
/* Call before using a value in several steps, so that it is computed once. */
npu_value *npu_value_share(npu_lowering *l, npu_value *value);
npu_value *npu_value_share_as(npu_lowering *l, npu_value *value, npu_order order);
/* Makes it a view, with that layout if it was none. */
npu_value *npu_value_materialize_as(npu_lowering *l, npu_value *value, npu_order order);

/* An equal view that is dense in that order. The copy, if one is needed, is often removed later by
 * having the producer write that way. */
npu_value *npu_value_arrange(npu_lowering *l, npu_value *value, npu_order order);

/* The elements in row-major order (known.c). The value must be known when compiling; `what` names
 * it for the message if it is not. */
const int64_t *npu_value_ints(npu_lowering *l, npu_value *value, const char *what);
const double *npu_value_reals(npu_lowering *l, npu_value *value, const char *what);

/* Those of a constant of any size, made only when asked for. They have the value's type, or 32 bits
 * of it where it is no pair. */
npu_ir_constant *npu_value_elements(npu_lowering *l, npu_value *value);

/* The layout of what the value reads (layout.c). */
npu_order npu_order_of(npu_lowering *l, const npu_value *value);

static inline int64_t npu_value_count(const npu_value *value)
{
    return npu_shape_count(&value->shape);
}

/* Views (view.c). They are free, except for a reshape that strides cannot express. */

static inline void npu_walk_move(npu_walk *walk, int dim, int axis, int64_t step)
{
    walk->axis[dim] = (int8_t)axis;
    walk->step[dim] = step;
}

/* Dimension d moves along axis d. */
npu_walk npu_walk_identity(int rank);

/* Any strided view: transposed, sliced, reversed, repeated. The walk must stay inside the value. */
npu_value *npu_value_walk(npu_lowering *l, const npu_value *value, const npu_shape *shape,
                          const npu_walk *walk);
npu_value *npu_value_broadcast(npu_lowering *l, npu_value *value, const npu_shape *shape);
/* Axis d of the result is the value's order.axes[d]. */
npu_value *npu_value_transpose(npu_lowering *l, const npu_value *value, npu_order order);
npu_value *npu_value_slice(npu_lowering *l, const npu_value *value, int axis, int64_t start,
                           int64_t count);
npu_value *npu_value_reshape(npu_lowering *l, npu_value *value, const npu_shape *shape);
/* Gives it trailing axes of size 1, so that its first falls on `axis` of a tensor of that rank. */
npu_value *npu_value_align(npu_lowering *l, npu_value *value, int axis, int rank);
npu_value *npu_value_concat(npu_lowering *l, npu_value *const *parts, int count, int axis);

#endif
