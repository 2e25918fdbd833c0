#include "compiler/lower/codes.h"

#include <math.h>

#include "compiler/lower/fit.h"
#include "compiler/lower/memory.h"

npu_value *npu_dequantized(npu_lowering *l, npu_value *codes, npu_term *zero, npu_term *scale,
                           npu_dtype type)
{
    npu_term *load = npu_term_load(l, npu_value_materialize(l, codes)->term->view, true);
    return npu_value_of(l, type, &codes->shape,
                        npu_term_of(l, NPU_TERM_DEQUANTIZE, load, zero, scale));
}

npu_value *npu_quantized_value(npu_lowering *l, const npu_quantized *like, npu_value *codes)
{
    return npu_dequantized(l, codes, npu_term_float(l, like->zero), npu_term_float(l, like->scale),
                           like->type);
}

/* The codes of any value whose term is NPU_TERM_DEQUANTIZE. */
static npu_value *quantized_codes(npu_lowering *l, const npu_value *value)
{
    const npu_view *view = value->term->operands[0]->view;
    npu_dtype type = l->storages.items[view->storage]->buffer.type;
    return npu_value_of(l, type, &value->shape, npu_term_load(l, view, npu_dtype_is_float(type)));
}

bool npu_has_fixed_parameters(const npu_term *term, double *scale, double *zero)
{
    return term->kind == NPU_TERM_DEQUANTIZE && npu_term_is_number(term->operands[1], zero) &&
           npu_term_is_number(term->operands[2], scale) && *scale > 0 && isfinite(*scale);
}

bool npu_quantized_match(npu_lowering *l, npu_quantized *out, const npu_value *value)
{
    if (!npu_has_fixed_parameters(value->term, &out->scale, &out->zero))
        return false;
    out->codes = quantized_codes(l, value);
    out->type = value->type;
    return !npu_dtype_is_float(out->codes->type);
}
