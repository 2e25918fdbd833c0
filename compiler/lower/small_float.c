#include "compiler/lower/small_float.h"

#include <math.h>

#include "compiler/ir/packed.h"
#include "compiler/lower/compute.h"
#include "compiler/lower/memory.h"

enum { FRACTION_BITS = 23, BIAS = 127, INFINITE = 0x7f800000, NO_EXPONENT = 0xff };

static npu_term *with(npu_lowering *l, int kind, npu_term *a, int32_t number)
{
    return npu_term2(l, kind, a, npu_term_int(l, number));
}

static npu_term *is_above(npu_lowering *l, npu_term *a, int32_t number)
{
    return npu_term2(l, NPU_IR_LT, npu_term_int(l, number), a);
}

static npu_term *number_if(npu_lowering *l, npu_term *condition, int32_t number, npu_term *other)
{
    return npu_term3(l, NPU_IR_SELECT, npu_term_int(l, number), other, condition);
}

static npu_term *real_if(npu_lowering *l, npu_term *condition, float number, npu_term *other)
{
    return npu_term3(l, NPU_IR_FSELECT, npu_term_float(l, number), other, condition);
}

static npu_term *decode_exponent(npu_lowering *l, npu_term *code)
{
    /* The least is a subnormal float32. */
    npu_term *bits =
        with(l, NPU_IR_MAX, with(l, NPU_IR_SHL, code, FRACTION_BITS), 1 << (FRACTION_BITS - 1));
    return real_if(l, with(l, NPU_IR_EQ, code, NO_EXPONENT), NAN,
                   npu_term1(l, NPU_IR_FROM_BITS, bits));
}

/* The fields go to a float32's places, and a factor corrects the bias, even of a subnormal. */
static npu_term *decode(npu_lowering *l, npu_term *code, const npu_small_float *format)
{
    npu_term *magnitude = with(l, NPU_IR_AND, code, format->sign - 1);
    npu_term *bits = with(l, NPU_IR_SHL, magnitude, FRACTION_BITS - format->fraction_bits);
    npu_term *x = npu_term2(l, NPU_IR_FMUL, npu_term1(l, NPU_IR_FROM_BITS, bits),
                            npu_term_float(l, ldexp(1, BIAS - format->bias)));
    if (format->has_infinity)
        x = real_if(l, is_above(l, magnitude, format->largest), INFINITY, x);
    if (format->nan)
        x = real_if(l,
                    format->nan == format->sign
                        ? with(l, NPU_IR_EQ, code, format->nan)
                        : is_above(l, magnitude, format->largest + format->has_infinity),
                    NAN, x);
    npu_term *sign = with(l, NPU_IR_SHL, code, 31 - npu_log2(format->sign));
    return npu_term2(l, NPU_IR_FCOPYSIGN, x, npu_term1(l, NPU_IR_FROM_BITS, sign));
}

static npu_value *decode_weight(npu_lowering *l, const npu_value *codes, npu_storage *stored)
{
    npu_view view = *codes->term->view;
    if (!stored->decoded) {
        stored->decoded =
            npu_value_word_constant(l, stored->buffer.name, &NPU_DIMS(stored->buffer.count),
                                    npu_ir_constant_decoded(l->scope, stored->buffer.constant));
        npu_value_storage(l, stored->decoded)->viewed = stored;
        npu_value_storage(l, stored->decoded)->codes = view.storage + 1;
    }
    view.storage = stored->decoded->term->view->storage;
    return npu_value_wrap(l, stored->decoded->type, &codes->shape, npu_term_load(l, &view, true));
}

npu_value *npu_value_decode(npu_lowering *l, npu_value *codes, npu_dtype type)
{
    npu_storage *stored = codes->term->view ? npu_value_storage(l, codes) : NULL;
    if (stored && npu_stored_type(stored) == type)
        return decode_weight(l, codes, stored);
    npu_term *code = npu_value_term(l, codes, &codes->shape);
    return npu_value_of(l, npu_decoded_type(type), &codes->shape,
                        type == NPU_F8_E8M0 ? decode_exponent(l, code)
                                            : decode(l, code, npu_small_float_of(type)));
}

/* `bits` are those of the magnitude. */
static npu_term *encode_exponent(npu_lowering *l, npu_term *bits, npu_encoding how)
{
    static const int32_t ADDED[] = {[NPU_EXPONENT_UP] = (1 << FRACTION_BITS) - 1,
                                    [NPU_EXPONENT_NEAREST] = 1 << (FRACTION_BITS - 1)};
    /* Up to there, only 2^-127 is near; above, a subnormal rounds as if its exponent were 0. */
    const int32_t least = how.rounding == NPU_EXPONENT_NEAREST ? (3 << (FRACTION_BITS - 2)) - 1
                                                               : 1 << (FRACTION_BITS - 1);
    npu_term *code =
        with(l, NPU_IR_SHRU, with(l, NPU_IR_ADD, bits, ADDED[how.rounding]), FRACTION_BITS);
    code = npu_term2(l, NPU_IR_MUL, code, is_above(l, bits, least));
    code = with(l, NPU_IR_MIN, code, NO_EXPONENT - how.saturates);
    return number_if(l, is_above(l, bits, INFINITE - 1), NO_EXPONENT, code);
}

/* The code of a magnitude, were there no largest. */
static npu_term *round_magnitude(npu_lowering *l, npu_term *bits, const npu_small_float *format)
{
    int shift = FRACTION_BITS - format->fraction_bits, rebias = (BIAS - format->bias)
                                                                << FRACTION_BITS;
    npu_term *is_odd = with(l, NPU_IR_AND, with(l, NPU_IR_SHRU, bits, shift), 1);
    npu_term *normal = with(l, NPU_IR_ADD, npu_term2(l, NPU_IR_ADD, bits, is_odd),
                            (1 << (shift - 1)) - 1 - rebias);
    npu_term *units =
        npu_term2(l, NPU_IR_FMUL, npu_term1(l, NPU_IR_FROM_BITS, bits),
                  npu_term_float(l, ldexp(1, format->bias - 1 + format->fraction_bits)));
    return npu_term3(l, NPU_IR_SELECT, with(l, NPU_IR_SHRU, normal, shift),
                     npu_term1(l, NPU_IR_TO_INT, npu_term1(l, NPU_IR_FROUND, units)),
                     is_above(l, bits, rebias + (1 << FRACTION_BITS) - 1));
}

static npu_term *encode(npu_lowering *l, npu_term *word, npu_term *bits, npu_encoding how)
{
    const npu_small_float *format = npu_small_float_of(how.type);
    npu_term *code = round_magnitude(l, bits, format);
    /* The code above the largest is an infinity or a NaN. */
    code = with(l, NPU_IR_MIN, code, format->largest + (!how.saturates && format->nan));
    npu_term *sign = with(l, NPU_IR_SHL, with(l, NPU_IR_SHRU, word, 31), npu_log2(format->sign));
    if (format->nan == format->sign)
        sign = npu_term2(l, NPU_IR_MUL, sign, is_above(l, code, 0));
    return number_if(l, is_above(l, bits, INFINITE), format->nan ? format->nan : format->sign,
                     npu_term2(l, NPU_IR_OR, code, sign));
}

npu_value *npu_value_encode(npu_lowering *l, npu_value *x, npu_encoding how)
{
    npu_term *word = npu_term1(l, NPU_IR_TO_BITS, npu_value_term(l, x, &x->shape));
    npu_term *bits = with(l, NPU_IR_AND, word, INT32_MAX);
    npu_term *code =
        how.type == NPU_F8_E8M0 ? encode_exponent(l, bits, how) : encode(l, word, bits, how);
    return npu_value_of(l, NPU_U8, &x->shape, code);
}
