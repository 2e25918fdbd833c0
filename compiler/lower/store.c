#include "compiler/lower/store.h"

#include "compiler/lower/codes.h"
#include "compiler/lower/compute.h"
#include "compiler/lower/reshape.h"
#include "compiler/lower/step.h"
#include "compiler/lower/words.h"

void npu_value_store(npu_lowering *l, const npu_value *to, const npu_value *from)
{
    if (npu_is_pair(to->term)) {
        npu_step_map(l, npu_words_low(l, to), npu_words_low(l, from), 0);
        npu_step_map(l, npu_words_high(l, to), npu_words_high(l, from), 0);
    } else {
        npu_step_map(l, to,
                     npu_is_pair(from->term)
                         ? npu_words_narrow(l, npu_copy(l->scope, from, 1, sizeof *from))
                         : from,
                     0);
    }
}

/* NULL unless all are quantized alike. */
static npu_value *concat_codes(npu_lowering *l, npu_value *const *parts, int count, int axis)
{
    npu_value **codes = NPU_NEW(l->scope, npu_value *, (size_t)count);
    npu_quantized first, q;
    if (!npu_quantized_match(l, &first, parts[0]))
        return NULL;
    for (int i = 0; i < count; i++) {
        if (!npu_quantized_match(l, &q, parts[i]) || q.codes->type != first.codes->type ||
            q.scale != first.scale || q.zero != first.zero)
            return NULL;
        codes[i] = q.codes;
    }
    return npu_quantized_value(l, &first, npu_value_concat(l, codes, count, axis));
}

npu_value *npu_value_concat(npu_lowering *l, npu_value *const *parts, int count, int axis)
{
    npu_shape shape = parts[0]->shape;
    for (int i = 1; i < count; i++)
        npu_shape_join(l->scope, &shape, &parts[i]->shape, axis);
    if (count == 1)
        return parts[0];
    npu_value *whole = concat_codes(l, parts, count, axis);
    if (whole)
        return whole;
    const npu_value *largest = parts[0];
    for (int i = 1; i < count; i++)
        if (parts[i]->shape.dims[axis] > largest->shape.dims[axis])
            largest = parts[i];
    whole = npu_value_new(l, largest->type, &shape, npu_order_of(l, largest));
    npu_concatenation joins = {whole, NPU_NEW(l->scope, npu_value, (size_t)count), count, axis,
                               l->origin};
    npu_value_storage(l, whole)->joins = npu_copy(l->scope, &joins, 1, sizeof joins);
    int64_t start = 0;
    for (int i = 0; i < count; i++) {
        joins.parts[i] = *parts[i];
        int64_t size = parts[i]->shape.dims[axis];
        npu_value_store(l, npu_value_slice(l, whole, axis, start, size), parts[i]);
        start += size;
    }
    return whole;
}

npu_value *npu_words_interleaved(npu_lowering *l, npu_dtype type, const npu_shape *shape)
{
    npu_shape both = {2, {npu_check_shape(l->scope, shape), 2}};
    npu_value *memory = npu_value_varying(l, NPU_I32, &both);
    return npu_words_join(l, type, npu_value_reshape(l, npu_value_slice(l, memory, 1, 0, 1), shape),
                          npu_value_reshape(l, npu_value_slice(l, memory, 1, 1, 1), shape),
                          NPU_ANY_PAIR);
}
