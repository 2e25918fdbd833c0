#include "compiler/lower/known.h"

#include <inttypes.h>

#include "base/elements.h"
#include "compiler/graph/limits.h"
#include "compiler/lower/access.h"
#include "compiler/lower/fold.h"
#include "compiler/lower/memory.h"
#include "compiler/lower/words.h"

/* Where a value's elements are on the host. */
typedef struct {
    npu_dtype type;
    const void *bytes;
    npu_affine at;
    int64_t count;
} known;

static known find_elements(npu_lowering *l, npu_value *value, const char *what)
{
    known k = {.count = npu_value_count(value)};
    if (k.count > NPU_MAX_READ_ELEMENTS)
        NPU_UNSUPPORTED(l, "%s has %" PRId64 " elements; the limit is %d", what, k.count,
                        NPU_MAX_READ_ELEMENTS);
    if (!k.count)
        return k;
    npu_storage *storage = npu_value_storage(l, npu_value_materialize(l, value));
    if (storage->varies)
        NPU_UNSUPPORTED(l, "%s must be a constant", what);
    k.type = storage->buffer.type;
    k.bytes = npu_ir_constant_bytes(l->scope, npu_fold_for_reading(l, storage));
    k.at = npu_affine_of(value->term->view, &value->shape);
    return k;
}

static int64_t *integers_of(npu_lowering *l, npu_value *value, const char *what)
{
    if (npu_is_pair(value->term)) {
        int64_t *numbers = integers_of(l, npu_words_low(l, npu_value_materialize(l, value)), what);
        if (npu_pair_is_short(value->term))
            return numbers;
        const int64_t *high = integers_of(l, npu_words_high(l, value), what);
        for (int64_t i = npu_value_count(value); i-- > 0;)
            numbers[i] = (int64_t)((uint64_t)high[i] << 32 | (uint32_t)numbers[i]);
        return numbers;
    }
    known k = find_elements(l, value, what);
    int64_t *numbers = NPU_NEW(l->scope, int64_t, (size_t)k.count);
    for (int64_t i = 0; i < k.count; i++)
        numbers[i] = npu_element_integer(k.bytes, k.type, npu_affine_element(&k.at, i));
    return numbers;
}

const int64_t *npu_value_ints(npu_lowering *l, npu_value *value, const char *what)
{
    if (npu_dtype_is_float(value->type))
        NPU_INVALID(l, "%s has type %s; expected integers", what, npu_dtype_name(value->type));
    return integers_of(l, value->exact ? value->exact : value, what);
}

const double *npu_value_reals(npu_lowering *l, npu_value *value, const char *what)
{
    value = value->exact ? value->exact : value;
    const int64_t *bits = npu_is_pair(value->term) ? integers_of(l, value, what) : NULL;
    known k = bits ? (known){.count = npu_value_count(value)} : find_elements(l, value, what);
    double *numbers = NPU_NEW(l->scope, double, (size_t)k.count);
    for (int64_t i = 0; i < k.count; i++)
        numbers[i] = bits ? npu_element_value(bits, value->type, i)
                          : npu_element_value(k.bytes, k.type, npu_affine_element(&k.at, i));
    return numbers;
}

static void fill_joined(npu_scope *scope, void *elements, const void *context)
{
    npu_ir_constant *const *words = context;
    for (int64_t word = 0; word < 2; word++) {
        const int32_t *from = npu_ir_constant_elements(scope, words[word]);
        for (int64_t i = npu_ir_constant_count(words[word]); i-- > 0;)
            ((int32_t *)elements)[2 * i + word] = from[i];
    }
}

npu_ir_constant *npu_value_elements(npu_lowering *l, npu_value *value)
{
    if (npu_is_pair(npu_value_materialize(l, value)->term)) {
        npu_ir_constant *words[] = {npu_value_elements(l, npu_words_low(l, value)),
                                    npu_value_elements(l, npu_words_high(l, value))};
        return npu_ir_constant_computed(l->scope, value->type, npu_value_count(value), fill_joined,
                                        npu_copy(l->scope, words, 1, sizeof words));
    }
    const npu_view *view = value->term->view;
    return npu_ir_constant_view(l->scope, npu_fold_for_reading(l, npu_value_storage(l, value)),
                                &value->shape, view->strides, view->offset);
}
