/* Arithmetic on shapes and types. What is past a limit, or does not fit, is thrown. */
#ifndef NPU_COMPILER_GRAPH_SHAPE_H
#define NPU_COMPILER_GRAPH_SHAPE_H

#include "base/elements.h"
#include "base/scope.h"
#include "base/tensor.h"

/* A declared rank or dimension that the source leaves open. */
enum { NPU_OPEN = -1 };

#define NPU_DIMS(...)                                                                              \
    ((npu_shape){(int)(sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)), {__VA_ARGS__}})

/* The type of that number, if gpnpu computes with it. `name` is the tensor's, for the message. */
npu_dtype npu_check_type(npu_scope *scope, int64_t number, const char *name);

void npu_check_rank(npu_scope *scope, size_t rank);
/* Gives the number of elements. */
int64_t npu_check_shape(npu_scope *scope, const npu_shape *shape);

/* The shape that both broadcast to. */
npu_shape npu_shape_common(npu_scope *scope, const npu_shape *a, const npu_shape *b);
void npu_shape_need_broadcast(npu_scope *scope, const npu_shape *from, const npu_shape *to);
/* Of the dimensions [first, end). */
int64_t npu_shape_product(const npu_shape *shape, int first, int end);
/* Adds a dimension before `axis`, which may be the rank. */
void npu_shape_insert(npu_scope *scope, npu_shape *shape, int axis, int64_t size);
/* Without the axes whose bits are set. */
npu_shape npu_shape_without(const npu_shape *shape, unsigned axes);
/* With trailing axes of size 1, so that its first falls on `axis` of a tensor of that rank. */
npu_shape npu_shape_aligned(npu_scope *scope, npu_shape shape, int axis, int rank);
/* Lengthens `whole` by a part that follows it along `axis`. */
void npu_shape_join(npu_scope *scope, npu_shape *whole, const npu_shape *part, int axis);

/* An order of axes. As a layout it goes from the outermost in memory to the contiguous one. */
typedef struct {
    int8_t axes[NPU_MAX_RANK];
} npu_order;

npu_order npu_order_row_major(void);
npu_order npu_order_channels_last(int rank);
npu_order npu_order_inverse(npu_order order, int rank);
/* Axes with equal keys keep their order. */
npu_order npu_order_by_falling(const int64_t *keys, int rank);
/* Axis d of the result is order.axes[d]. */
npu_shape npu_shape_transposed(const npu_shape *shape, npu_order order);

#endif
