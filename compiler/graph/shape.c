#include "compiler/graph/shape.h"

#include <inttypes.h>

#include "base/elements.h"
#include "base/math.h"
#include "compiler/ir/verify.h"

static const char *other_type(npu_scope *scope, int64_t number)
{
    switch (number) {
    case 0: return "undefined";
    case 8: return "string";
    case 14: return "complex64";
    case 15: return "complex128";
    default: return npu_format(scope, "number %" PRId64, number);
    }
}

npu_dtype npu_check_type(npu_scope *scope, int64_t number, const char *name)
{
    npu_dtype type = number > 0 && number <= UINT8_MAX ? (npu_dtype)number : NPU_NO_TYPE;
    if (!npu_dtype_bytes(type))
        npu_throw(scope, NPU_ERR_UNSUPPORTED,
                  "'%s' has type %s; floats of 4 to 64 bits, integers of 2 to 64 bits and bool "
                  "work",
                  name, other_type(scope, number));
    return type;
}

void npu_check_rank(npu_scope *scope, size_t rank)
{
    if (rank > NPU_MAX_RANK)
        npu_throw(scope, NPU_ERR_UNSUPPORTED, "a tensor has rank %zu; the limit is %d", rank,
                  NPU_MAX_RANK);
}

int64_t npu_check_shape(npu_scope *scope, const npu_shape *shape)
{
    /* Bounding an empty tensor's other dimensions too keeps every partial product in range. */
    int64_t bound = 1;
    for (int d = 0; d < shape->rank; d++) {
        if (shape->dims[d] < 0)
            npu_throw(scope, NPU_ERR_INVALID, "a tensor has the negative dimension %" PRId64,
                      shape->dims[d]);
        if (__builtin_mul_overflow(bound, npu_max(shape->dims[d], 1), &bound) ||
            bound > NPU_IR_MAX_ELEMENTS)
            npu_throw(scope, NPU_ERR_UNSUPPORTED,
                      "a tensor has shape %s; the limit is %" PRId64 " elements",
                      npu_shape_text(shape).text, NPU_IR_MAX_ELEMENTS);
    }
    return npu_shape_count(shape);
}

npu_shape npu_shape_common(npu_scope *scope, const npu_shape *a, const npu_shape *b)
{
    npu_shape common = a->rank >= b->rank ? *a : *b;
    const npu_shape *other = a->rank >= b->rank ? b : a;
    for (int d = 0; d < other->rank; d++) {
        int64_t *dim = &common.dims[common.rank - other->rank + d];
        if (*dim == 1)
            *dim = other->dims[d];
        else if (other->dims[d] != 1 && other->dims[d] != *dim)
            npu_throw(scope, NPU_ERR_INVALID, "shapes %s and %s do not broadcast",
                      npu_shape_text(a).text, npu_shape_text(b).text);
    }
    npu_check_shape(scope, &common);
    return common;
}

void npu_shape_need_broadcast(npu_scope *scope, const npu_shape *from, const npu_shape *to)
{
    int added = to->rank - from->rank;
    bool fits = added >= 0;
    for (int d = 0; fits && d < from->rank; d++)
        fits = from->dims[d] == 1 || from->dims[d] == to->dims[added + d];
    if (!fits)
        npu_throw(scope, NPU_ERR_INVALID, "shape %s does not broadcast to %s",
                  npu_shape_text(from).text, npu_shape_text(to).text);
}

int64_t npu_shape_product(const npu_shape *shape, int first, int end)
{
    int64_t product = 1;
    for (int d = first; d < end; d++)
        product *= shape->dims[d];
    return product;
}

void npu_shape_insert(npu_scope *scope, npu_shape *shape, int axis, int64_t size)
{
    npu_check_rank(scope, (size_t)shape->rank + 1);
    for (int d = shape->rank++; d > axis; d--)
        shape->dims[d] = shape->dims[d - 1];
    shape->dims[axis] = size;
}

npu_shape npu_shape_without(const npu_shape *shape, unsigned axes)
{
    npu_shape rest = {0};
    for (int d = 0; d < shape->rank; d++)
        if (!(axes >> d & 1))
            rest.dims[rest.rank++] = shape->dims[d];
    return rest;
}

npu_shape npu_shape_aligned(npu_scope *scope, npu_shape shape, int axis, int rank)
{
    while (shape.rank < rank - axis)
        npu_shape_insert(scope, &shape, shape.rank, 1);
    return shape;
}

void npu_shape_join(npu_scope *scope, npu_shape *whole, const npu_shape *part, int axis)
{
    bool fits = part->rank == whole->rank;
    for (int d = 0; fits && d < whole->rank; d++)
        fits = d == axis || part->dims[d] == whole->dims[d];
    if (!fits)
        npu_throw(scope, NPU_ERR_INVALID, "shapes %s and %s cannot be joined on axis %d",
                  npu_shape_text(whole).text, npu_shape_text(part).text, axis);
    whole->dims[axis] += part->dims[axis];
    npu_check_shape(scope, whole);
}

npu_order npu_order_row_major(void)
{
    npu_order order;
    for (int d = 0; d < NPU_MAX_RANK; d++)
        order.axes[d] = (int8_t)d;
    return order;
}

npu_order npu_order_channels_last(int rank)
{
    npu_order order = npu_order_row_major();
    for (int d = 1; d < rank; d++)
        order.axes[d] = (int8_t)(d + 1 < rank ? d + 1 : 1);
    return order;
}

npu_order npu_order_inverse(npu_order order, int rank)
{
    npu_order inverse = npu_order_row_major();
    for (int d = 0; d < rank; d++)
        inverse.axes[order.axes[d]] = (int8_t)d;
    return inverse;
}

npu_order npu_order_by_falling(const int64_t *keys, int rank)
{
    npu_order order = npu_order_row_major();
    for (int d = 1; d < rank; d++) {
        int at = d;
        for (; at > 0 && keys[order.axes[at - 1]] < keys[d]; at--)
            order.axes[at] = order.axes[at - 1];
        order.axes[at] = (int8_t)d;
    }
    return order;
}

npu_shape npu_shape_transposed(const npu_shape *shape, npu_order order)
{
    npu_shape turned = {.rank = shape->rank};
    for (int d = 0; d < shape->rank; d++)
        turned.dims[d] = shape->dims[order.axes[d]];
    return turned;
}
