#include "compiler/ops/kit/scatter_reduce.h"

#include "compiler/lower/memory.h"
#include "compiler/lower/positions.h"
#include "compiler/lower/reduce.h"
#include "compiler/lower/store.h"
#include "compiler/lower/words.h"
#include "compiler/ops/kit/axes.h"
#include "compiler/ops/kit/cast.h"
#include "compiler/ops/kit/extreme.h"
#include "compiler/ops/kit/formula.h"
#include "compiler/ops/kit/lookup.h"
#include "compiler/ops/kit/radix_sort.h"

/* With no more elements or updates than this along the axis, comparing all pairs is faster. */
enum { MAX_COMPARED = 128 };

typedef struct {
    npu_lowering *l;
    int axis;
    npu_scatter_reduction reduction;
    npu_ir_term_kind kind;
} combiner;

static bool picks(const combiner *c)
{
    return c->reduction >= NPU_SCATTER_MAXIMIZES;
}

/* What leaves an element as it is. */
static npu_value *idle_update(const combiner *c, npu_value *element)
{
    return picks(c) ? element
                    : npu_value_scalar(c->l, element->type, c->reduction == NPU_SCATTER_MULTIPLIES);
}

static npu_value *totals_by_comparing(const combiner *c, npu_value *data, npu_value *indices,
                                      npu_value *updates)
{
    npu_lowering *l = c->l;
    int axis = c->axis;
    npu_value *places = npu_value_positions(l, data->shape.dims[axis], axis, data->shape.rank + 1);
    npu_value *targets = npu_ops_unsqueeze(l, npu_value_share(l, indices), axis);
    npu_value *offered = npu_ops_unsqueeze(l, npu_value_share(l, updates), axis);
    npu_value *idle = idle_update(c, npu_ops_unsqueeze(l, data, axis + 1));
    npu_shape pairs = npu_shape_common(l->scope, &offered->shape, &places->shape);
    npu_term *hits = EQUAL(npu_value_term(l, targets, &pairs), npu_value_term(l, places, &pairs));
    npu_value *terms = npu_value_of(
        l, data->type, &pairs,
        CHOOSE(hits, npu_value_term(l, offered, &pairs), npu_value_term(l, idle, &pairs)));
    unsigned along = 2U << axis;
    npu_value *total = picks(c)
                           ? npu_ops_extreme(l, terms, along, c->reduction == NPU_SCATTER_MAXIMIZES)
                           : npu_value_reduce(l, terms, along, c->kind);
    return npu_ops_squeeze(l, total, along);
}

/* A key for each place along the axis, and the values that it stands for. */
typedef struct {
    npu_value *keys, *values;
} runs;

static runs every_other(const combiner *c, runs r, int64_t first, int64_t count)
{
    npu_walk walk = npu_walk_identity(r.values->shape.rank);
    npu_shape keys = r.keys->shape, values = r.values->shape;
    walk.origin[c->axis] = first;
    walk.step[c->axis] = 2;
    keys.dims[c->axis] = values.dims[c->axis] = count;
    return (runs){npu_value_walk(c->l, r.keys, &keys, &walk),
                  npu_value_walk(c->l, r.values, &values, &walk)};
}

/* The later values, combined with the earlier ones that are of the same run. */
static npu_value *joined(const combiner *c, runs earlier, runs later)
{
    npu_lowering *l = c->l;
    const npu_shape *shape = &later.values->shape;
    npu_term *is_one_run =
        EQUAL(npu_value_term(l, earlier.keys, shape), npu_value_term(l, later.keys, shape));
    npu_term *own = later.values->term;
    npu_term *both = npu_term2(l, c->kind, earlier.values->term, own);
    return npu_value_of(l, later.values->type, shape, CHOOSE(is_one_run, both, own));
}

/* Each value combined with those before it in its run. Pairs are combined first, which halves the
 * length, so the work is linear. */
static npu_value *scan_runs(const combiner *c, runs r)
{
    npu_lowering *l = c->l;
    const npu_shape *shape = &r.values->shape;
    int64_t count = shape->dims[c->axis], pairs = count / 2, rest = (count - 1) / 2;
    if (count == 1)
        return r.values;
    runs odd = every_other(c, r, 1, pairs);
    odd.values = npu_value_share(l, joined(c, every_other(c, r, 0, pairs), odd));
    odd.keys = npu_ops_copy(l, odd.keys);
    odd.values = scan_runs(c, odd);
    runs before = {npu_value_slice(l, odd.keys, c->axis, 0, rest),
                   npu_value_slice(l, odd.values, c->axis, 0, rest)};
    runs y = {r.keys, npu_is_pair(r.values->term)
                          ? npu_words_interleaved(l, r.values->type, shape)
                          : npu_value_new(l, r.values->type, shape, npu_order_row_major())};
    npu_value_store(l, every_other(c, y, 0, 1).values, every_other(c, r, 0, 1).values);
    npu_value_store(l, every_other(c, y, 1, pairs).values, odd.values);
    if (rest)
        npu_value_store(l, every_other(c, y, 2, rest).values,
                        joined(c, before, every_other(c, r, 2, rest)));
    return y.values;
}

/* The key at the end of each run, and elsewhere -1. */
static npu_value *run_ends(const combiner *c, npu_value *keys)
{
    npu_lowering *l = c->l;
    int64_t last = keys->shape.dims[c->axis] - 1;
    npu_value *own = npu_value_slice(l, keys, c->axis, 0, last);
    npu_term *next = npu_value_slice(l, keys, c->axis, 1, last)->term;
    npu_value *parts[] = {
        npu_value_of(l, NPU_I32, &own->shape, CHOOSE(EQUAL(own->term, next), WHOLE(-1), own->term)),
        npu_value_slice(l, keys, c->axis, last, 1)};
    return npu_value_concat(l, parts, NPU_COUNT(parts), c->axis);
}

/* Indices that were expanded along other axes are sorted once. */
static npu_value *without_repeats(const combiner *c, npu_value *indices)
{
    for (int d = 0; d < indices->shape.rank; d++)
        if (d != c->axis && !npu_ops_moves_along(c->l, indices, d, false))
            indices = npu_value_slice(c->l, indices, d, 0, 1);
    return indices;
}

static npu_value *gather_words(const combiner *c, npu_value *x, npu_value *places)
{
    npu_lowering *l = c->l;
    if (!npu_is_pair(x->term))
        return npu_ops_gather_elements(l, x, npu_value_broadcast(l, places, &x->shape), c->axis);
    npu_value *low = gather_words(c, npu_words_low(l, x), places);
    return npu_words_join(l, x->type, low, gather_words(c, npu_words_high(l, x), places),
                          NPU_ANY_PAIR);
}

static npu_value *scatter_words(const combiner *c, npu_value *data, npu_value *places, npu_value *x)
{
    npu_lowering *l = c->l;
    if (!npu_is_pair(x->term))
        return npu_ops_scatter(l, data, places, x, c->axis);
    data = npu_words_widen(l, data);
    npu_value *low = scatter_words(c, npu_words_low(l, data), places, npu_words_low(l, x));
    npu_value *high = scatter_words(c, npu_words_high(l, data), places, npu_words_high(l, x));
    return npu_words_join(l, x->type, low, high, NPU_ANY_PAIR);
}

static npu_value *totals_by_sorting(const combiner *c, npu_value *data, npu_value *indices,
                                    npu_value *updates)
{
    npu_lowering *l = c->l;
    int bits = npu_log2((uint64_t)data->shape.dims[c->axis] - 1) + 1;
    npu_sorted sorted = npu_radix_sort(l, without_repeats(c, indices), c->axis, bits);
    runs r = {sorted.keys, gather_words(c, npu_value_share(l, updates), sorted.places)};
    /* Partial results are neither rounded nor wrapped to a narrow type. */
    npu_dtype type = npu_dtype_is_float(data->type)    ? NPU_F32
                     : npu_dtype_bytes(data->type) < 4 ? NPU_I32
                                                       : data->type;
    r.values = npu_ops_retype(l, r.values, type);
    npu_value *idle = npu_ops_retype(l, idle_update(c, data), type);
    return scatter_words(c, npu_value_broadcast(l, idle, &data->shape), run_ends(c, sorted.keys),
                         scan_runs(c, r));
}

static npu_value *sums(npu_lowering *l, npu_value *data, npu_value *indices, npu_value *updates,
                       int axis, npu_dtype type)
{
    return npu_value_share(l, npu_ops_scatter_reduce(l, npu_ops_cast(l, data, type), indices,
                                                     npu_ops_cast(l, updates, type), axis,
                                                     NPU_SCATTER_ADDS));
}

/* A word of the integer plus 2^63 if it is signed, which leaves none negative. */
static npu_value *raised_word(npu_lowering *l, npu_value *x, bool is_high)
{
    npu_value *wide =
        npu_words_widen(l, npu_ops_cast(l, x, x->type == NPU_U64 ? NPU_U64 : NPU_I64));
    npu_term *word = is_high ? npu_pair_high(l, wide->term) : npu_pair_low(wide->term);
    return npu_value_of(l, NPU_U32, &x->shape,
                        OP2(XOR, word, WHOLE(is_high && x->type != NPU_U64 ? INT32_MIN : 0)));
}

/* An integer mean is a long division of the words' sums, so nothing wraps. It rounds down. */
static npu_value *average(npu_lowering *l, npu_value *data, npu_value *indices, npu_value *updates,
                          int axis)
{
    npu_value *one = npu_value_scalar(l, NPU_I32, 1);
    npu_value_share(l, data);
    npu_value_share(l, indices);
    npu_value_share(l, updates);
    npu_value *counts = sums(l, npu_value_broadcast(l, one, &data->shape), indices,
                             npu_value_broadcast(l, one, &updates->shape), axis, NPU_I32);
    if (npu_dtype_is_float(data->type)) {
        npu_value *y =
            npu_value_binary(l, NPU_IR_FDIV, sums(l, data, indices, updates, axis, NPU_F32),
                             npu_ops_cast(l, counts, NPU_F32));
        return npu_ops_retype(l, y, data->type);
    }
    npu_term *words[2];
    for (int i = 0; i < 2; i++)
        words[i] =
            sums(l, raised_word(l, data, i), indices, raised_word(l, updates, i), axis, NPU_U64)
                ->term;
    npu_term *count = npu_pair_extend(l, counts->term, NPU_U32);
    npu_term *rest = OP2(ADD, OP2(SHL, OP2(REMU, words[1], count), WHOLE(32)), words[0]);
    npu_term *mean =
        OP2(ADD, OP2(SHL, OP2(DIVU, words[1], count), WHOLE(32)), OP2(DIVU, rest, count));
    if (data->type != NPU_U64)
        mean = OP2(XOR, mean, npu_pair_number(l, INT64_MIN));
    return npu_ops_cast(l, npu_value_of(l, NPU_U64, &data->shape, mean), data->type);
}

npu_value *npu_ops_scatter_reduce(npu_lowering *l, npu_value *data, npu_value *indices,
                                  npu_value *updates, int axis, npu_scatter_reduction reduction)
{
    static const npu_kinds KINDS[] = {
        [NPU_SCATTER_ADDS] = {NPU_IR_FADD, NPU_IR_ADD, NPU_IR_ADD},
        [NPU_SCATTER_MULTIPLIES] = {NPU_IR_FMUL, NPU_IR_MUL, NPU_IR_MUL},
        [NPU_SCATTER_MAXIMIZES] = {NPU_IR_FMAXM, NPU_IR_MAX, NPU_IR_MAXU},
        [NPU_SCATTER_MINIMIZES] = {NPU_IR_FMINM, NPU_IR_MIN, NPU_IR_MINU}};
    if (reduction == NPU_SCATTER_AVERAGES)
        return average(l, data, indices, updates, axis);
    /* The sum of bools is their maximum. */
    if (data->type == NPU_BOOL && reduction == NPU_SCATTER_ADDS)
        reduction = NPU_SCATTER_MAXIMIZES;
    combiner c = {l, axis, reduction, npu_kinds_for(KINDS[reduction], data->type)};
    npu_value_share(l, data);
    npu_value *totals = npu_min(data->shape.dims[axis], updates->shape.dims[axis]) <= MAX_COMPARED
                            ? totals_by_comparing(&c, data, indices, updates)
                            : totals_by_sorting(&c, data, indices, updates);
    npu_value *y = npu_value_binary(l, c.kind, data, totals);
    return npu_value_of(l, y->type, &y->shape, npu_term_wrap(l, y->term, y->type));
}
