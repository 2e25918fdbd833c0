#include "compiler/lower/fit.h"

#include "compiler/lower/pair.h"
#include "compiler/lower/step.h"

npu_value *npu_value_spill(npu_lowering *l, npu_value *value, npu_order order)
{
    if (npu_value_is_view(l, value))
        return value;
    npu_value *memory = npu_value_new(l, value->type, &value->shape, order);
    npu_step_map(l, memory, value, 0);
    value->term = memory->term;
    return value;
}

static npu_term *largest_operand(npu_lowering *l, const npu_term *term)
{
    npu_term *largest = NULL;
    size_t most = 0;
    for (int i = 0; i < 3 && term->operands[i]; i++) {
        size_t size = npu_term_flatten(l, term->operands[i]).count;
        if (size > most) {
            most = size;
            largest = term->operands[i];
        }
    }
    return largest;
}

static void split_to_fit(npu_lowering *l, const npu_shape *shape, npu_term *term)
{
    npu_term_code code;
    while (!npu_term_encode(l, &code, term, shape)) {
        npu_term *part = term;
        do
            part = largest_operand(l, part);
        while (!npu_term_encode(l, &code, part, shape));
        npu_dtype part_type = npu_term_is_float(part) ? NPU_F32 : NPU_I32;
        npu_value *value = npu_value_wrap(l, part_type, shape, part);
        /* In place, so that every use of the part sees the load. */
        *part = *npu_value_spill(l, value, npu_order_of(l, value))->term;
    }
}

npu_value *npu_value_of(npu_lowering *l, npu_dtype type, const npu_shape *shape, npu_term *term)
{
    npu_check_shape(l->scope, shape);
    if (!npu_is_pair(term))
        split_to_fit(l, shape, term);
    for (int i = 0; npu_is_pair(term) && term->operands[i]; i++)
        split_to_fit(l, shape, term->operands[i]);
    return npu_value_wrap(l, type, shape, term);
}
