#include "compiler/lower/reshape.h"

#include "compiler/lower/codes.h"
#include "compiler/lower/memory.h"
#include "compiler/lower/view.h"

npu_value *npu_value_reshape(npu_lowering *l, npu_value *value, const npu_shape *shape)
{
    if (npu_check_shape(l->scope, shape) != npu_value_count(value))
        NPU_INVALID(l, "shape %s cannot become %s", npu_shape_text(&value->shape).text,
                    npu_shape_text(shape).text);
    npu_value *reshaped = npu_value_restride(l, value, shape);
    if (reshaped)
        return reshaped;
    npu_quantized q;
    if (npu_quantized_match(l, &q, value))
        return npu_quantized_value(l, &q, npu_value_reshape(l, q.codes, shape));
    value = npu_value_arrange(l, value, npu_order_for_reshape(l, value, shape));
    return npu_value_restride(l, value, shape);
}

npu_value *npu_value_align(npu_lowering *l, npu_value *value, int axis, int rank)
{
    npu_shape shape = npu_shape_aligned(l->scope, value->shape, axis, rank);
    return npu_value_reshape(l, value, &shape);
}
