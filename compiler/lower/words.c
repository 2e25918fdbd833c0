#include "compiler/lower/words.h"

#include <math.h>
#include <string.h>

#include "base/elements.h"
#include "compiler/ir/constant.h"

/* A larger constant is a weight, and planning reads none. */
enum { MAX_BOUNDED_ELEMENTS = 1 << 16 };

static npu_value *word_of(npu_lowering *l, const npu_value *x, npu_term *word)
{
    return npu_value_of(l, NPU_I32, &x->shape, word);
}

npu_value *npu_words_low(npu_lowering *l, const npu_value *x)
{
    return word_of(l, x, npu_pair_low(x->term));
}

npu_value *npu_words_high(npu_lowering *l, const npu_value *x)
{
    return word_of(l, x, npu_pair_high(l, x->term));
}

npu_value *npu_words_join(npu_lowering *l, npu_dtype type, const npu_value *low,
                          const npu_value *high, npu_bounds bounds)
{
    return npu_value_of(l, type, &low->shape,
                        npu_pair_of(l, low->term, high ? high->term : NULL, bounds));
}

typedef struct {
    npu_ir_constant *whole;
    int64_t word;
} constant_word;

static void fill_word(npu_scope *scope, void *elements, const void *context)
{
    const constant_word *from = context;
    const uint8_t *bytes = npu_ir_constant_bytes(scope, from->whole);
    for (int64_t i = 0, count = npu_ir_constant_count(from->whole); i < count; i++)
        memcpy((int32_t *)elements + i, bytes + 8 * i + 4 * from->word, 4);
}

static npu_value *word_of_constant(npu_lowering *l, const char *name, const npu_shape *shape,
                                   constant_word from)
{
    return npu_value_constant(l, name, shape,
                              npu_ir_constant_computed(l->scope, NPU_I32, npu_shape_count(shape),
                                                       fill_word,
                                                       npu_copy(l->scope, &from, 1, sizeof from)));
}

static npu_bounds bounds_of(npu_lowering *l, npu_ir_constant *constant)
{
    int64_t count = npu_ir_constant_count(constant);
    if (npu_ir_constant_type(constant) == NPU_F64 || count > MAX_BOUNDED_ELEMENTS)
        return NPU_ANY_PAIR;
    const void *bytes = npu_ir_constant_bytes(l->scope, constant);
    npu_bounds bounds = {0};
    for (int64_t i = 0; i < count; i++) {
        double number = npu_element_value(bytes, NPU_I64, i);
        bounds = npu_bounds_union(bounds, (npu_bounds){number, number});
    }
    return bounds;
}

npu_value *npu_words_constant(npu_lowering *l, const char *name, const npu_shape *shape,
                              npu_ir_constant *constant)
{
    npu_bounds bounds = bounds_of(l, constant);
    npu_value *low = word_of_constant(l, name, shape, (constant_word){constant, 0});
    npu_value *high = npu_bounds_are_short(bounds)
                          ? NULL
                          : word_of_constant(l, name, shape, (constant_word){constant, 1});
    return npu_words_join(l, npu_ir_constant_type(constant), low, high, bounds);
}

npu_value *npu_words_interleaved(npu_lowering *l, npu_dtype type, const npu_shape *shape)
{
    npu_shape both = {2, {npu_check_shape(l->scope, shape), 2}};
    npu_value *memory = npu_value_varying(l, NPU_I32, &both);
    return npu_words_join(l, type, npu_value_reshape(l, npu_value_slice(l, memory, 1, 0, 1), shape),
                          npu_value_reshape(l, npu_value_slice(l, memory, 1, 1, 1), shape),
                          NPU_ANY_PAIR);
}

npu_value *npu_words_widen(npu_lowering *l, npu_value *x)
{
    if (npu_is_pair(x->term))
        return x;
    return npu_value_of(l, x->type, &x->shape,
                        x->type == NPU_F64 ? npu_double_from_float(l, x->term)
                                           : npu_pair_extend(l, x->term, x->type));
}

npu_value *npu_words_narrow(npu_lowering *l, npu_value *x)
{
    if (!npu_is_pair(x->term))
        return x;
    npu_value *narrow = npu_value_of(l, x->type, &x->shape,
                                     x->type == NPU_F64 ? npu_double_to_float(l, x->term)
                                                        : npu_pair_narrow(l, x->term, x->type));
    narrow->exact = x;
    return narrow;
}
