#include "compiler/lower/reduce.h"

#include <inttypes.h>
#include <math.h>

#include "compiler/lower/compute.h"
#include "compiler/lower/memory.h"
#include "compiler/lower/store.h"
#include "compiler/lower/view.h"
#include "compiler/lower/words.h"

/* Each word of it is read several times. */
static npu_value *shared_copy(npu_lowering *l, const npu_value *x)
{
    return npu_value_share(l, npu_copy(l->scope, x, 1, sizeof *x));
}

/* The low words are summed in pieces so narrow that no sum wraps. */
npu_value *npu_words_sum(npu_lowering *l, const npu_value *x, int64_t taps, npu_word_sum *sum,
                         const void *context)
{
    npu_bounds bounds = {fmin(x->term->bounds.least, 0) * (double)taps,
                         fmax(x->term->bounds.most, 0) * (double)taps};
    if (npu_bounds_are_short(bounds))
        return npu_words_join(l, x->type, sum(l, npu_words_low(l, x), context), NULL, bounds);
    if (taps > INT32_MAX)
        NPU_UNSUPPORTED(l, "it sums %" PRId64 " elements of %s; the limit is %d", taps,
                        npu_dtype_name(x->type), INT32_MAX);
    x = shared_copy(l, x);
    int width = __builtin_clz((unsigned)taps);
    npu_value *high = sum(l, npu_words_high(l, x), context);
    npu_term *total = npu_pair_of(l, WORD(0), high->term, NPU_ANY_PAIR);
    for (int first = 0; first < 32; first += width) {
        npu_term *piece =
            WIDE2(AND, WIDE2(SHRU, npu_pair_low(x->term), WORD(first)), WORD((1U << width) - 1));
        npu_value *part = sum(l, npu_value_of(l, NPU_I32, &x->shape, piece), context);
        total = WIDE2(ADD, WIDE2(SHL, npu_pair_extend(l, part->term, NPU_U32), WORD(first)), total);
    }
    return npu_value_of(l, x->type, &high->shape,
                        npu_pair_of(l, npu_pair_low(total), npu_pair_high(l, total), bounds));
}

static npu_value *sum_over_axes(npu_lowering *l, npu_value *word, const void *axes)
{
    return npu_reduce_word(l, word, *(const unsigned *)axes, NPU_IR_ADD);
}

/* The best high word, and then the best low word of the elements that have it. */
static npu_value *extreme(npu_lowering *l, const npu_value *x, unsigned axes,
                          npu_ir_term_kind combine)
{
    npu_bounds bounds = x->term->bounds;
    if (npu_pair_is_short(x->term) && npu_value_count(x) &&
        (x->type == NPU_I64 || bounds.least >= 0))
        return npu_words_join(l, x->type, npu_reduce_word(l, npu_words_low(l, x), axes, combine),
                              NULL, bounds);
    x = shared_copy(l, x);
    npu_term *top_bit = WORD(INT32_MIN), *high_flip = x->type == NPU_U64 ? top_bit : WORD(0);
    npu_term *high = WIDE2(XOR, npu_pair_high(l, x->term), high_flip);
    npu_value *best = npu_reduce_word(l, npu_value_of(l, NPU_I32, &x->shape, high), axes, combine);
    npu_term *low =
        WIDE_IF(WIDE2(XOR, high, npu_value_term(l, npu_value_share(l, best), &x->shape)),
                WORD(combine == NPU_IR_MAX ? INT32_MIN : INT32_MAX),
                WIDE2(XOR, npu_pair_low(x->term), top_bit));
    npu_value *rest = npu_reduce_word(l, npu_value_of(l, NPU_I32, &x->shape, low), axes, combine);
    return npu_value_of(l, x->type, &best->shape,
                        npu_pair_of(l, WIDE2(XOR, rest->term, top_bit),
                                    WIDE2(XOR, best->term, high_flip),
                                    npu_value_count(x) ? bounds : NPU_ANY_PAIR));
}

/* Moved along the axis by `span`, which is negative for towards its start, with `fill` behind. */
static npu_value *moved_word(npu_lowering *l, npu_value *word, int axis, int64_t span, int fill)
{
    npu_shape gap = word->shape;
    gap.dims[axis] = npu_max(span, -span);
    npu_value *parts[2];
    parts[span < 0] = npu_value_broadcast(l, npu_value_scalar(l, NPU_I32, fill), &gap);
    parts[span >= 0] =
        npu_value_slice(l, word, axis, npu_max(-span, 0), word->shape.dims[axis] - gap.dims[axis]);
    return npu_value_concat(l, parts, 2, axis);
}

static npu_value *moved_past_ones(npu_lowering *l, npu_value *x, int axis, int64_t span)
{
    npu_value_share(l, x);
    return npu_words_join(l, x->type, moved_word(l, npu_words_low(l, x), axis, span, 1),
                          moved_word(l, npu_words_high(l, x), axis, span, 0),
                          npu_bounds_union(x->term->bounds, (npu_bounds){1, 1}));
}

npu_value *npu_words_running_product(npu_lowering *l, npu_value *x, int axis, bool exclusive,
                                     bool reverse)
{
    int64_t size = x->shape.dims[axis], direction = reverse ? -1 : 1;
    if (exclusive && size)
        x = moved_past_ones(l, x, axis, direction);
    for (int64_t span = 1; span < size; span *= 2)
        x = npu_value_binary(l, NPU_IR_MUL, x, moved_past_ones(l, x, axis, direction * span));
    return x;
}

/* Each pass multiplies the two halves, and sets an odd element aside. */
static npu_value *product_along(npu_lowering *l, npu_value *x, int axis)
{
    npu_value *aside = NULL;
    for (int64_t size = x->shape.dims[axis];; size /= 2) {
        npu_value *last = npu_value_slice(l, npu_value_share(l, x), axis, size - 1, 1);
        if (size % 2)
            aside = aside ? npu_value_binary(l, NPU_IR_MUL, aside, last) : last;
        if (size == 1)
            return aside;
        x = npu_value_binary(l, NPU_IR_MUL, npu_value_slice(l, x, axis, 0, size / 2),
                             npu_value_slice(l, x, axis, size / 2, size / 2));
    }
}

static npu_value *product(npu_lowering *l, npu_value *x, unsigned axes)
{
    for (int d = 0; d < x->shape.rank; d++) {
        if (!(axes >> d & 1))
            continue;
        npu_shape shape = x->shape;
        shape.dims[d] = 1;
        x = x->shape.dims[d] ? product_along(l, x, d)
                             : npu_value_of(l, x->type, &shape, npu_pair_number(l, 1));
    }
    return x;
}

npu_value *npu_value_reduce(npu_lowering *l, const npu_value *x, unsigned axes,
                            npu_ir_term_kind combine)
{
    if (!npu_is_pair(x->term))
        return npu_reduce_word(l, x, axes, combine);
    npu_shape reduced = npu_shape_without(&x->shape, ~axes);
    if (combine == NPU_IR_ADD)
        return npu_words_sum(l, x, npu_shape_count(&reduced), sum_over_axes, &axes);
    return combine == NPU_IR_MUL ? product(l, shared_copy(l, x), axes)
                                 : extreme(l, x, axes, combine);
}
