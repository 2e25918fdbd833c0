#include "compiler/lower/quantize.h"

#include <math.h>

#include "compiler/lower/absorb.h"
#include "compiler/lower/codes.h"
#include "compiler/lower/compute.h"
#include "compiler/lower/gate.h"
#include "compiler/lower/known.h"
#include "compiler/lower/memory.h"
#include "compiler/lower/step.h"
#include "compiler/lower/store.h"

enum { MAX_COMPARED_ELEMENTS = 1 << 16 };

/* A scale or zero point as a float term. A table of equal numbers becomes one, if it may be read.
 */
static npu_term *read_parameter(npu_lowering *l, npu_value *value, const npu_shape *shape,
                                bool may_read)
{
    if (!value)
        return npu_term_float(l, 0);
    const npu_view *view =
        npu_value_broadcast(l, npu_value_materialize(l, value), shape)->term->view;
    int64_t count = npu_value_count(value);
    may_read &= !l->storages.items[view->storage]->repeats;
    if (count && count <= (may_read ? MAX_COMPARED_ELEMENTS : 1) &&
        npu_value_is_constant(l, value)) {
        const double *numbers = npu_value_reals(l, value, "a scale or zero point");
        while (count > 1 && numbers[count - 1] == numbers[0])
            count--;
        if (count == 1)
            return npu_term_float(l, numbers[0]);
    }
    return npu_term_load(l, view, true);
}

static npu_term *parameter(npu_lowering *l, npu_value *value, const npu_shape *shape)
{
    return read_parameter(l, value, shape, true);
}

/* A matrix's scales may take the whole matrix to compute, and planning reads no weights. */
npu_value *npu_dequantize(npu_lowering *l, npu_value *codes, npu_value *scale, npu_value *zero)
{
    npu_term *zero_term = parameter(l, zero, &codes->shape);
    bool is_matrix = codes->shape.rank > 1 && npu_value_is_constant(l, codes);
    return npu_dequantized(l, codes, zero_term, read_parameter(l, scale, &codes->shape, !is_matrix),
                           scale->type);
}

/* constant + the sum of factor * code */
typedef struct {
    npu_term *codes[NPU_IR_MAX_INPUTS];
    double factors[NPU_IR_MAX_INPUTS];
    int count;
    double constant;
} linear_form;

static bool add_linear(linear_form *form, const npu_term *term, double factor);

static bool add_product(linear_form *form, npu_term *const *x, double factor)
{
    double number;
    if (npu_term_is_number(x[1], &number))
        return add_linear(form, x[0], factor * number);
    return npu_term_is_number(x[0], &number) && add_linear(form, x[1], factor * number);
}

static bool add_linear(linear_form *form, const npu_term *term, double factor)
{
    npu_term *const *x = term->operands;
    double number, zero;
    if (npu_term_is_number(term, &number)) {
        form->constant += factor * number;
        return true;
    }
    if (npu_has_fixed_parameters(term, &number, &zero) && form->count < NPU_IR_MAX_INPUTS) {
        form->codes[form->count] = x[0];
        form->factors[form->count++] = factor * number;
        form->constant -= factor * number * zero;
        return true;
    }
    switch (term->kind) {
    case NPU_IR_FADD: return add_linear(form, x[0], factor) && add_linear(form, x[1], factor);
    case NPU_IR_FSUB: return add_linear(form, x[0], factor) && add_linear(form, x[1], -factor);
    case NPU_IR_FMUL: return add_product(form, x, factor);
    case NPU_IR_FMA: return add_product(form, x, factor) && add_linear(form, x[2], factor);
    default: return false;
    }
}

/* term * factor with one FMA for each code, or NULL if the term is not linear in codes. */
static npu_term *scaled_codes(npu_lowering *l, const npu_term *term, double factor)
{
    linear_form form = {0};
    if (!add_linear(&form, term, factor) || !form.count || !isfinite((float)form.constant))
        return NULL;
    npu_term *sum = npu_term_float(l, form.constant);
    for (int i = 0; i < form.count; i++) {
        npu_term *product =
            npu_term2(l, NPU_IR_FMUL, form.codes[i], npu_term_float(l, form.factors[i]));
        sum = npu_term2(l, NPU_IR_FADD, product, sum);
    }
    return sum;
}

/* The range, before the zero point, outside which the store saturates. */
typedef struct {
    double low, high;
} saturation;

/* Codes less their mean, perhaps scaled and shifted: a normalization. */
static bool is_normalized(const npu_term *term)
{
    const npu_term *first = term->operands[0];
    if (term->kind == NPU_IR_FSUB)
        return first->kind == NPU_TERM_DEQUANTIZE && term->operands[1]->kind == NPU_IR_FLOAD;
    return (term->kind == NPU_IR_FMUL || term->kind == NPU_IR_FMA) && is_normalized(first);
}

/* A load of a constant, times a number, as the load of another; or NULL. */
static npu_term *scaled_constant(npu_lowering *l, npu_term *term, const npu_shape *shape,
                                 double factor)
{
    if (term->kind != NPU_IR_FLOAD)
        return NULL;
    npu_shape own = *shape;
    for (int d = 0; d < own.rank; d++)
        own.dims[d] = term->view->strides[d] ? own.dims[d] : 1;
    npu_value *value = npu_value_of(l, NPU_F32, &own, term);
    if (!npu_value_is_constant(l, value))
        return NULL;
    value = npu_value_binary(l, NPU_IR_FMUL, value, npu_value_scalar(l, NPU_F32, factor));
    return npu_value_broadcast(l, value, shape)->term;
}

/* The gain and the shift take the factor, if they are constants. */
static npu_term *scaled_norm(npu_lowering *l, npu_term *term, const npu_shape *shape, double factor)
{
    npu_term *const *x = term->operands;
    npu_term *gain = term->kind == NPU_IR_FMA ? scaled_constant(l, x[1], shape, factor) : NULL;
    npu_term *shift = gain ? scaled_constant(l, x[2], shape, factor) : NULL;
    return shift ? npu_term3(l, NPU_IR_FMA, x[0], gain, shift)
                 : npu_term2(l, NPU_IR_FMUL, term, npu_term_float(l, factor));
}

/* x * slope where x is negative, and else x. */
static bool is_leaky(const npu_term *term)
{
    npu_term *const *x = term->operands;
    return term->kind == NPU_IR_FSELECT && x[0]->kind == NPU_IR_FMUL && x[0]->operands[0] == x[1] &&
           x[2]->kind == NPU_IR_FLT && x[2]->operands[0] == x[1] &&
           npu_term_is(x[2]->operands[1], 0);
}

/* term / scale. What derives from codes is already rounded, so there the division may be folded
 * into their scales. Of other floats it stays exact. */
static npu_term *divided(npu_lowering *l, npu_term *term, const npu_shape *shape, double scale,
                         saturation range)
{
    double bound;
    if ((term->kind == NPU_IR_FMAXM || term->kind == NPU_IR_FMINM) &&
        npu_term_is_number(term->operands[1], &bound)) {
        bound = (float)(bound / scale);
        bool is_idle =
            term->kind == NPU_IR_FMAXM ? rint(bound) <= range.low : rint(bound) >= range.high;
        npu_term *inner = divided(l, term->operands[0], shape, scale, range);
        return is_idle ? inner : npu_term2(l, term->kind, inner, npu_term_float(l, bound));
    }
    npu_term *linear = scaled_codes(l, term, 1 / scale);
    if (linear)
        return linear;
    npu_term *const *x = term->operands;
    if (is_leaky(term) && (linear = scaled_codes(l, x[1], 1 / scale)))
        return npu_term_of(l, NPU_IR_FSELECT, npu_term2(l, NPU_IR_FMUL, linear, x[0]->operands[1]),
                           linear, npu_term2(l, NPU_IR_FLT, linear, x[2]->operands[1]));
    for (int i = 0; term->kind == NPU_IR_FMUL && i < 2; i++)
        if ((linear = scaled_codes(l, term->operands[i], 1 / scale)))
            return npu_term2(l, NPU_IR_FMUL, linear, term->operands[!i]);
    if (term->kind != NPU_IR_FSUB && is_normalized(term) && isnormal((float)(1 / scale)))
        return scaled_norm(l, term, shape, 1 / scale);
    return npu_term2(l, NPU_IR_FDIV, term, npu_term_float(l, scale));
}

static npu_value *store_codes(npu_lowering *l, const npu_value *x, npu_term *term, npu_dtype type,
                              int32_t zero)
{
    npu_value *scaled = npu_value_of(l, NPU_F32, &x->shape, term);
    npu_value *codes = npu_value_new(l, type, &x->shape, npu_order_of(l, x));
    /* The step belongs to the node whose arithmetic it holds, however that was rewritten. */
    npu_term root = *scaled->term;
    root.node = x->term->node;
    scaled->term = &root;
    npu_step_map(l, codes, scaled, zero);
    return codes;
}

static npu_value *quantize_whole(npu_lowering *l, npu_value *x, npu_value *scale, npu_value *zero,
                                 npu_dtype type)
{
    npu_term *divisor = parameter(l, scale, &x->shape), *offset = parameter(l, zero, &x->shape);
    npu_term *quotient = npu_term2(l, NPU_IR_FDIV, x->term, divisor);
    double step, zero_point;
    if (!npu_term_is_number(offset, &zero_point)) {
        npu_term *rounded = npu_term1(l, NPU_IR_FROUND, quotient);
        return store_codes(l, x, npu_term2(l, NPU_IR_FADD, rounded, offset), type, 0);
    }
    npu_value *codes = npu_contract_absorb_quantized(
        l, &(npu_value){x->type, x->shape, .term = quotient}, type, (int32_t)zero_point);
    if (codes)
        return codes;
    if (npu_term_is_number(divisor, &step) && step > 0 && isfinite(step)) {
        npu_quantized q;
        if (npu_quantized_match(l, &q, x) && q.codes->type == type && q.scale == step &&
            q.zero == zero_point)
            return q.codes;
        if ((codes = npu_quantize_gated(l, x, step, type, (int32_t)zero_point)))
            return codes;
        saturation range = {(double)npu_dtype_min(type) - zero_point,
                            (double)npu_dtype_max(type) - zero_point};
        quotient = divided(l, x->term, &x->shape, step, range);
    }
    return store_codes(l, x, quotient, type, (int32_t)zero_point);
}

/* NULL unless x is a concatenation that nothing else reads. */
static const npu_concatenation *sole_concatenation(const npu_lowering *l, const npu_value *x)
{
    const npu_storage *storage = x->term->view ? npu_value_storage(l, x) : NULL;
    return storage && storage->joins && storage->joins->whole == x && !storage->shared
               ? storage->joins
               : NULL;
}

npu_value *npu_quantize(npu_lowering *l, npu_value *x, npu_value *scale, npu_value *zero,
                        npu_dtype type)
{
    const npu_concatenation *joins = sole_concatenation(l, x);
    if (!joins || scale->shape.rank || (zero && zero->shape.rank))
        return quantize_whole(l, x, scale, zero, type);
    /* Joining the parts' codes leaves the floats unread, so they are never written. */
    npu_value **codes = NPU_NEW(l->scope, npu_value *, (size_t)joins->count);
    int32_t own_node = l->origin;
    l->origin = joins->node;
    for (int i = 0; i < joins->count; i++)
        codes[i] = quantize_whole(l, &joins->parts[i], scale, zero, type);
    npu_value *whole = npu_value_concat(l, codes, joins->count, joins->axis);
    l->origin = own_node;
    l->origins.items[own_node].joined = joins->node;
    return whole;
}
