#include "compiler/lower/store.h"

#include "compiler/lower/codes.h"
#include "compiler/lower/compute.h"
#include "compiler/lower/reshape.h"
#include "compiler/lower/step.h"
#include "compiler/lower/uses.h"
#include "compiler/lower/view.h"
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

/* Whether it only moves the pieces of one tensor, which keeps its contents, as a roll does. */
static bool rearranges(const npu_lowering *l, const npu_concatenation *joins)
{
    for (const npu_value *part = joins->parts; part < joins->parts + joins->count; part++)
        if (!npu_value_is_view(l, part) ||
            part->term->view->storage != joins->parts->term->view->storage)
            return false;
    const npu_storage *source = npu_value_storage(l, joins->parts);
    return source->varies && !source->is_variable && !source->buffer.is_state &&
           npu_is_written_once(npu_value_storage(l, joins->whole));
}

/* The rearrangement along another axis of which the value is a slice along this one; or NULL. */
static const npu_concatenation *sliced_rearrangement(const npu_lowering *l, const npu_value *value,
                                                     int axis, int64_t *start)
{
    const npu_concatenation *joins =
        npu_value_is_view(l, value) ? npu_value_storage(l, value)->joins : NULL;
    if (!joins || joins->axis == axis || joins->whole->shape.rank != value->shape.rank ||
        !npu_value_count(value) || !rearranges(l, joins))
        return NULL;
    const npu_view *own = value->term->view, *whole = joins->whole->term->view;
    const int64_t *dims = joins->whole->shape.dims;
    for (int d = 0; d < value->shape.rank; d++)
        if ((d != axis && value->shape.dims[d] != dims[d]) ||
            (value->shape.dims[d] > 1 && own->strides[d] != whole->strides[d]))
            return NULL;
    int64_t offset = own->offset - whole->offset, stride = whole->strides[axis];
    if (stride <= 0 || offset % stride || offset / stride + value->shape.dims[axis] > dims[axis])
        return NULL;
    *start = offset / stride;
    return joins;
}

/* A roll along two axes thus copies each element once. */
static void store_part(npu_lowering *l, const npu_value *to, const npu_value *part, int axis)
{
    int64_t start = 0, done = 0;
    const npu_concatenation *joins = sliced_rearrangement(l, part, axis, &start);
    if (!joins)
        npu_value_store(l, to, part);
    for (int i = 0; joins && i < joins->count; i++) {
        int64_t size = joins->parts[i].shape.dims[joins->axis];
        npu_value *piece =
            npu_value_slice(l, &joins->parts[i], axis, start, part->shape.dims[axis]);
        npu_value_store(l, npu_value_slice(l, to, joins->axis, done, size), piece);
        done += size;
    }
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
        store_part(l, npu_value_slice(l, whole, axis, start, size), parts[i], axis);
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
