#include "compiler/ops/kit/blend.h"

#include <math.h>
#include <string.h>

#include "base/math.h"
#include "compiler/lower/codes.h"
#include "compiler/lower/constant.h"
#include "compiler/lower/contract.h"
#include "compiler/lower/epilogue.h"
#include "compiler/lower/quantize.h"
#include "compiler/lower/reshape.h"
#include "compiler/lower/step.h"

/* Each zone is an op. The first and last rows are usually one each, and the rest another. */
enum { MOST_TAPS = 5, MOST_ZONES = 4, MOST_RANK = 5, MOST_WEIGHTS = 1 << 20 };

bool npu_blend_plan(npu_lowering *l, npu_blend *blend, int axis, const npu_sampled_axis *sizes,
                    const npu_axis_samples *samples)
{
    int64_t outputs = sizes->outputs, factor = outputs / sizes->inputs, low = 0, high = 0;
    if (!samples->weights || factor < 2 || outputs % sizes->inputs ||
        outputs * MOST_TAPS > MOST_WEIGHTS)
        return false;
    for (int64_t at = 0; at < samples->taps * outputs; at++) {
        int64_t offset = samples->indices[at] - at % outputs / factor;
        low = samples->weights[at] != 0 ? npu_min(low, offset) : low;
        high = samples->weights[at] != 0 ? npu_max(high, offset) : high;
    }
    int64_t taps = high - low + 1;
    if (taps > MOST_TAPS)
        return false;
    *blend = (npu_blend){axis, sizes->inputs, factor,
                         low,  taps,          NPU_NEW(l->scope, float, (size_t)(outputs * taps))};
    for (int64_t at = 0; at < samples->taps * outputs; at++) {
        int64_t output = at % outputs;
        if (samples->weights[at] != 0)
            blend->weights[output * taps + samples->indices[at] - output / factor - low] +=
                samples->weights[at];
    }
    return true;
}

/* No sum of 32-bit integers overflows with a scale or a bias up to this. */
#define LARGEST_FACTOR 0x1p64

static bool has_integer_sums(const npu_lowering *l, const npu_value *x)
{
    const npu_step *writer = npu_value_is_view(l, x) ? npu_value_storage(l, x)->last_writer : NULL;
    const npu_epilogue *e = writer ? writer->epilogue : NULL;
    if (!e || !e->is_integer || writer->op.inputs[NPU_IR_SCALE].buffer != NPU_IR_NONE ||
        writer->op.contraction.scale_type || e->min == INFINITY || e->max == -INFINITY)
        return false;
    for (const npu_step *part = writer; part; part = part->earlier_writer)
        if (part->epilogue != e)
            return false;
    for (int64_t c = 0; c < e->channels; c++)
        if (!(fabs(e->scale[c]) <= LARGEST_FACTOR && fabs(e->bias[c]) <= LARGEST_FACTOR))
            return false;
    return true;
}

bool npu_may_blend(npu_lowering *l, const npu_value *x)
{
    npu_quantized q;
    if (x->type != NPU_F32 || x->shape.rank > MOST_RANK || npu_value_is_constant(l, x))
        return false;
    return npu_quantized_match(l, &q, x)
               ? npu_dtype_bytes(q.codes->type) == 1 && q.scale <= LARGEST_FACTOR
               : has_integer_sums(l, x);
}

/* Its loops go over `x`, and B has an axis for each that is not a row dimension, in their order. */
typedef struct {
    npu_contraction c;
    npu_shape weights;
} blending;

static blending start_blending(npu_value *x)
{
    npu_order order = npu_order_row_major();
    return (blending){.c = {.a = {x, .order = order},
                            .b = {.order = order},
                            .shape = x->shape,
                            .order = order,
                            .is_uncounted = true}};
}

static void add_loop(npu_lowering *l, blending *b, int axis, int64_t extent, npu_ir_role role,
                     int64_t output_step)
{
    int d = npu_step_dim(l, &b->c.loops, extent, role);
    if (role != NPU_IR_COLUMN)
        npu_walk_move(&b->c.a.walk, d, axis, 1);
    if (role != NPU_IR_REDUCED_DIM)
        npu_walk_move(&b->c.walk, d, axis, output_step);
    if (role != NPU_IR_ROW) {
        npu_walk_move(&b->c.b.walk, d, b->weights.rank, 1);
        b->weights.dims[b->weights.rank++] = extent;
    }
}

static void add_columns(npu_lowering *l, blending *b, const npu_blend *blend)
{
    add_loop(l, b, blend->axis, blend->factor, NPU_IR_COLUMN, 1);
    b->c.shape.dims[blend->axis] *= blend->factor;
}

static void add_taps(npu_lowering *l, blending *b, const npu_blend *blend)
{
    add_loop(l, b, blend->axis, blend->taps, NPU_IR_REDUCED_DIM, 0);
    b->c.a.walk.origin[blend->axis] += blend->first;
}

static npu_value *table_of(npu_lowering *l, const blending *b, npu_dtype type, const void *weights)
{
    return npu_value_reshape(l, npu_value_list(l, type, npu_shape_count(&b->weights), weights),
                             &b->weights);
}

npu_value *npu_blend_axis(npu_lowering *l, npu_value *x, const npu_blend *blend)
{
    blending b = start_blending(x);
    for (int axis = 0; axis < x->shape.rank; axis++)
        add_loop(l, &b, axis, x->shape.dims[axis],
                 axis == blend->axis ? NPU_IR_PARALLEL : NPU_IR_ROW,
                 axis == blend->axis ? blend->factor : 1);
    add_columns(l, &b, blend);
    add_taps(l, &b, blend);
    b.c.b.value = table_of(l, &b, NPU_F32, blend->weights);
    return npu_contract(l, &b.c);
}

static int64_t weights_per_input(const npu_blend *blend)
{
    return blend->factor * blend->taps;
}

/* The least power of two that makes all weights whole, or one that is too large for a byte. */
static int denominator_of(const npu_blend *blend)
{
    int denominator = 1;
    for (int64_t i = 0; i < blend->inputs * weights_per_input(blend); i++) {
        float weight = blend->weights[i];
        while (denominator <= INT8_MAX &&
               (fabsf(weight) > 1 || fmodf(weight * (float)denominator, 1) != 0))
            denominator *= 2;
    }
    return denominator;
}

/* The end of the inputs from `first` on that have the same weights. */
static int64_t zone_end(const npu_blend *blend, int64_t first)
{
    int64_t each = weights_per_input(blend), end = first + 1;
    while (end < blend->inputs &&
           !memcmp(blend->weights + first * each, blend->weights + end * each,
                   (size_t)each * sizeof(float)))
        end++;
    return end;
}

/* As [inner input][outer phase][inner phase][outer tap][inner tap]. */
static int8_t *products_of(npu_lowering *l, const npu_blend *outer, int64_t row,
                           const npu_blend *inner, int denominator)
{
    int64_t count = inner->inputs * weights_per_input(inner) * weights_per_input(outer);
    int8_t *products = NPU_NEW(l->scope, int8_t, (size_t)count), *next = products;
    for (int64_t i = 0; i < inner->inputs; i++)
        for (int64_t y = row * outer->factor; y < (row + 1) * outer->factor; y++)
            for (int64_t x = i * inner->factor; x < (i + 1) * inner->factor; x++)
                for (int64_t s = 0; s < outer->taps; s++)
                    for (int64_t t = 0; t < inner->taps; t++)
                        *next++ =
                            (int8_t)(outer->weights[y * outer->taps + s] *
                                     inner->weights[x * inner->taps + t] * (float)denominator);
    return products;
}

npu_value *npu_blend_codes(npu_lowering *l, npu_value *x, const npu_blend *outer,
                           const npu_blend *inner)
{
    npu_quantized q;
    int denominator = denominator_of(outer) * denominator_of(inner), zones = 0;
    for (int64_t row = 0; row < outer->inputs; row = zone_end(outer, row))
        zones++;
    if (!npu_quantized_match(l, &q, x) || denominator > INT8_MAX || zones > MOST_ZONES ||
        inner->inputs * weights_per_input(inner) * weights_per_input(outer) > MOST_WEIGHTS)
        return NULL;
    npu_value *y = NULL;
    for (int64_t row = 0; row < outer->inputs; row = zone_end(outer, row)) {
        blending b = start_blending(x);
        for (int axis = 0; axis < x->shape.rank; axis++) {
            if (axis == outer->axis)
                add_loop(l, &b, axis, zone_end(outer, row) - row, NPU_IR_ROW, outer->factor);
            else if (axis == inner->axis)
                add_loop(l, &b, axis, inner->inputs, NPU_IR_PARALLEL, inner->factor);
            else
                add_loop(l, &b, axis, x->shape.dims[axis], NPU_IR_ROW, 1);
        }
        b.c.a.walk.origin[outer->axis] = row;
        b.c.walk.origin[outer->axis] = row * outer->factor;
        add_columns(l, &b, outer);
        add_columns(l, &b, inner);
        add_taps(l, &b, outer);
        add_taps(l, &b, inner);
        npu_value *codes = table_of(l, &b, NPU_I8, products_of(l, outer, row, inner, denominator));
        b.c.b.value =
            npu_dequantize(l, codes, npu_value_scalar(l, NPU_F32, 1.0 / denominator), NULL);
        b.c.rest_of = y;
        y = npu_contract(l, &b.c);
    }
    return y;
}
