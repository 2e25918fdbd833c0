#include "compiler/lower/constant.h"

#include <string.h>

#include "compiler/lower/words.h"

/* A larger constant is a weight, and planning reads none. */
enum { MAX_BOUNDED_ELEMENTS = 1 << 16 };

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
    return npu_value_word_constant(
        l, name, shape,
        npu_ir_constant_computed(l->scope, NPU_I32, npu_shape_count(shape), fill_word,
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

static npu_value *pair_constant(npu_lowering *l, const char *name, const npu_shape *shape,
                                npu_ir_constant *constant)
{
    npu_bounds bounds = bounds_of(l, constant);
    npu_value *low = word_of_constant(l, name, shape, (constant_word){constant, 0});
    npu_value *high = npu_bounds_are_short(bounds)
                          ? NULL
                          : word_of_constant(l, name, shape, (constant_word){constant, 1});
    return npu_words_join(l, npu_ir_constant_type(constant), low, high, bounds);
}

npu_value *npu_value_constant(npu_lowering *l, const char *name, const npu_shape *shape,
                              npu_ir_constant *constant)
{
    return npu_dtype_bytes(npu_ir_constant_type(constant)) == 8
               ? pair_constant(l, name, shape, constant)
               : npu_value_word_constant(l, name, shape, constant);
}

npu_value *npu_value_list(npu_lowering *l, npu_dtype type, int64_t count, const void *elements)
{
    return npu_value_constant(l, NULL, &(npu_shape){1, {count}},
                              npu_ir_constant_borrow(l->scope, type, count, elements));
}
