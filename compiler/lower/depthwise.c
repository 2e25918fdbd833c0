#include "compiler/lower/depthwise.h"

#include <math.h>
#include <string.h>

#include "base/math.h"
#include "compiler/ir/access.h"
#include "compiler/ir/constant.h"
#include "compiler/lower/access.h"
#include "compiler/lower/constant.h"

enum { USUAL_STEP = 16, USUAL_LINE = 16, LOOKUP_CYCLES = 3, MOST_RESULTS = 7 };
/* With fewer in a row, too few PEs would share a channel's weights. */
enum { LEAST_WIDE_WINDOWS = 4, LEAST_STRIDED_PIXELS = 100 };
/* Two for dilations or for a pack of channels, and one for neighbours. */
enum { MOST_NEW_DIMS = 3 };

/* Measured: waits around `requant`; the strips' halos and the weights; beats that span two rows. */
#define ARRAY_OVERHEAD 1.1
#define FLOW_OVERHEAD 1.2
#define EVEN_CROWDING 1.2

/* The dimensions that matter, and how the weights are laid out anew. For each channel, every row of
 * taps has `gap` zero taps before it, and the last has as many after it. In a pack of two channels,
 * each tap lies between zeros for the other one. */
typedef struct {
    int channel, y, x, tap_y, tap_x;
    int64_t channels, rows, taps, stride_y, stride_x;
    int64_t neighbours, pack, gap;
    npu_ir_constant *given;
    npu_affine at; /* in that */
    uint8_t zero;
} widening;

static int64_t first_tap(const widening *w)
{
    return (w->gap + 1) * w->pack - 1;
}

static int64_t channel_bytes(const widening *w)
{
    return first_tap(w) + w->rows * (w->taps + w->gap) * w->pack;
}

static void spread_weights(npu_scope *scope, void *elements, const void *context)
{
    const widening *w = context;
    const uint8_t *given = npu_ir_constant_bytes(scope, w->given);
    uint8_t *to = memset(elements, w->zero, (size_t)(w->channels * channel_bytes(w)));
    for (int64_t c = 0; c < w->channels; c++, to += channel_bytes(w))
        for (int64_t y = 0; y < w->rows; y++)
            for (int64_t x = 0; x < w->taps; x++)
                to[first_tap(w) + (y * (w->taps + w->gap) + x) * w->pack] =
                    given[w->at.offset + c * w->at.strides[w->channel] +
                          y * w->at.strides[w->tap_y] + x * w->at.strides[w->tap_x]];
}

/* The row dimension that moves the window along a tap's axis, or NPU_IR_NONE. */
static int position_for(const npu_ir_op *op, int tap)
{
    const npu_ir_access *a = &op->inputs[NPU_IR_A];
    for (int d = 0; d < op->rank && a->axis[tap] != NPU_IR_NONE && a->step[tap] > 0; d++)
        if (op->role[d] == NPU_IR_ROW && op->extent[d] > 1 && a->axis[d] == a->axis[tap] &&
            a->step[d] > 0)
            return d;
    return NPU_IR_NONE;
}

/* False unless the op has one channel dimension, no columns, and a window of two. */
static bool find_dims(widening *w, const npu_ir_op *op)
{
    int counts[] = {0, 0, 0, 0}; /* by role */
    *w = (widening){0};
    for (int d = 0; d < op->rank; d++) {
        if (op->extent[d] == 1)
            continue;
        counts[op->role[d]]++;
        if (op->role[d] == NPU_IR_PARALLEL) {
            w->channel = d;
        } else if (op->role[d] == NPU_IR_REDUCED_DIM) {
            w->tap_y = w->tap_x;
            w->tap_x = d;
        }
    }
    if (counts[NPU_IR_PARALLEL] != 1 || counts[NPU_IR_COLUMN] || counts[NPU_IR_REDUCED_DIM] != 2 ||
        counts[NPU_IR_ROW] + MOST_NEW_DIMS > NPU_IR_MAX_DIMS_OF_A_ROLE ||
        op->rank + MOST_NEW_DIMS > NPU_IR_MAX_DIMS)
        return false;
    w->y = position_for(op, w->tap_y);
    w->x = position_for(op, w->tap_x);
    return w->y != NPU_IR_NONE && w->x != NPU_IR_NONE && w->x != w->y &&
           npu_ir_stride(&op->inputs[NPU_IR_A], w->channel) == 1;
}

static bool has_plain_codes(const npu_lowering *l, const npu_ir_op *op)
{
    const npu_ir_buffer *a = &l->storages.items[op->inputs[NPU_IR_A].buffer]->buffer;
    const npu_ir_buffer *b = &l->storages.items[op->inputs[NPU_IR_B].buffer]->buffer;
    return npu_dtype_bytes(a->type) == 1 && npu_dtype_bytes(b->type) == 1 &&
           b->kind == NPU_IR_CONSTANT && !op->inputs[NPU_IR_B].choice_stride &&
           !op->contraction.b_type && !op->contraction.scale_type &&
           op->inputs[NPU_IR_B_ZERO].buffer == NPU_IR_NONE;
}

/* The product of a result's cycles on two kinds of array: a small one, whose PEs' ports limit the
 * flows, and a larger one, whose bus has a byte for each PE. */
static double cost_of(const widening *w, int64_t neighbours, int64_t pack, bool has_lookup)
{
    int64_t apart = neighbours * w->stride_x, taps = w->taps + apart - w->stride_x;
    double array = ARRAY_OVERHEAD * (double)(npu_ceil_div(w->rows * taps * pack, USUAL_STEP) + 1 +
                                             (has_lookup ? LOOKUP_CYCLES : 0));
    /* Windows that are an even number of pixels apart use all banks only with that many lines. */
    int64_t lines = npu_ceil_div(w->channels, USUAL_LINE);
    if (neighbours % 4 == 0 && lines % 4)
        return INFINITY;
    double crowding = (double)npu_round_up(lines, apart & -apart) / (double)lines *
                      (neighbours % 2 ? 1 : EVEN_CROWDING);
    double filled = (double)(w->stride_y * taps) / (double)neighbours;
    double port = FLOW_OVERHEAD * (filled + 1) / (double)pack;
    double bus = FLOW_OVERHEAD * (filled * crowding + 1);
    return fmax(array, fmax(port, bus / 2)) * fmax(array, bus);
}

static void choose_window(widening *w, const npu_ir_op *op, bool is_dilated, bool has_lookup)
{
    int64_t width = op->extent[w->x];
    bool may_pack = w->stride_x > 1 && !is_dilated && w->channels % 2 == 0 && w->channels > 2;
    double least = INFINITY;
    w->neighbours = w->pack = 1;
    /* A stride would double the weights, which on a small map take as long to load as to use. */
    if (w->stride_x > 1 && width * op->extent[w->y] < LEAST_STRIDED_PIXELS)
        return;
    for (int64_t pack = 1; pack <= 1 + may_pack; pack++) {
        for (int64_t neighbours = 1; neighbours * pack <= MOST_RESULTS; neighbours++) {
            bool fits = width % neighbours == 0 &&
                        (neighbours <= 3 || width / neighbours >= LEAST_WIDE_WINDOWS) &&
                        (neighbours == 1 || w->stride_x < w->taps);
            double cost = fits ? cost_of(w, neighbours, pack, has_lookup) : INFINITY;
            if (cost < least) {
                least = cost;
                w->neighbours = neighbours;
                w->pack = pack;
            }
        }
    }
}

static void hold_still(npu_ir_access *access, int d)
{
    access->axis[d] = NPU_IR_NONE;
    access->step[d] = 0;
}

/* A dimension along which nothing moves yet. */
static int add_dim(npu_ir_op *op, int64_t extent, npu_ir_role role)
{
    int d = op->rank++;
    op->extent[d] = extent;
    op->role[d] = (uint8_t)role;
    hold_still(&op->output, d);
    for (int i = 0; i < op->input_count; i++)
        hold_still(&op->inputs[i], d);
    return d;
}

static void split_moves(npu_ir_access *access, int outer, int inner, int64_t extent)
{
    access->axis[inner] = access->axis[outer];
    access->step[inner] = access->step[outer];
    access->step[outer] *= (int32_t)extent;
}

/* Gives the `extent` fastest indices of `d` to a new dimension, which it returns. */
static int split_dim(npu_ir_op *op, int d, int64_t extent, npu_ir_role role)
{
    int inner = add_dim(op, extent, role);
    op->extent[d] /= extent;
    split_moves(&op->output, d, inner, extent);
    for (int i = 0; i < op->input_count; i++)
        split_moves(&op->inputs[i], d, inner, extent);
    return inner;
}

/* A convolution, and the map of its results or NULL. To become an epilogue, that map must keep the
 * same loops. */
typedef struct {
    npu_ir_op *op, *map;
} layer;

static int split_results(layer at, int d, int64_t extent, npu_ir_role role)
{
    for (int m = 0; at.map && m < at.map->rank; m++) {
        if (at.map->extent[m] == at.op->extent[d] &&
            npu_ir_stride(at.map->inputs, m) == npu_ir_stride(&at.op->output, d)) {
            split_dim(at.map, m, extent, NPU_IR_PARALLEL);
            break;
        }
    }
    return split_dim(at.op, d, extent, role);
}

/* Results that are a dilation apart share their taps. Returns the taps from one such window to the
 * next, or all of them if none are shared. */
static int64_t undilate(layer at, int d, int tap)
{
    const npu_ir_access *a = &at.op->inputs[NPU_IR_A];
    int64_t phases = a->step[tap] / npu_gcd(a->step[tap], a->step[d]);
    if (at.op->extent[d] % phases || at.op->extent[d] == phases)
        return at.op->extent[tap];
    if (phases > 1)
        split_results(at, d, phases, NPU_IR_ROW);
    return npu_min(a->step[d] / a->step[tap], at.op->extent[tap]);
}

static void widen_window(npu_lowering *l, layer at, const widening *w)
{
    npu_ir_op *op = at.op;
    npu_ir_access *a = &op->inputs[NPU_IR_A];
    npu_walk walk = {.origin = {0, first_tap(w)}};
    op->extent[w->tap_x] += w->gap;
    npu_walk_move(&walk, w->tap_y, 1, op->extent[w->tap_x] * w->pack);
    npu_walk_move(&walk, w->tap_x, 1, w->pack);
    if (w->neighbours > 1) {
        int neighbour = split_results(at, w->x, w->neighbours, NPU_IR_COLUMN);
        hold_still(a, neighbour);
        npu_walk_move(&walk, neighbour, 1, -w->stride_x * w->pack);
    }
    npu_shape shape = {2, {w->channels / w->pack, w->pack * channel_bytes(w)}};
    npu_walk_move(&walk, w->channel, 0, 1);
    if (w->pack > 1) {
        int own = split_results(at, w->channel, w->pack, NPU_IR_COLUMN);
        int other = add_dim(op, w->pack, NPU_IR_REDUCED_DIM);
        a->axis[other] = a->axis[own];
        a->step[other] = a->step[own];
        hold_still(a, own);
        npu_walk_move(&walk, own, 1, channel_bytes(w) - 1);
        npu_walk_move(&walk, other, 1, 1);
    }
    const npu_ir_buffer *given = &l->storages.items[w->at.buffer]->buffer;
    npu_value *weights = npu_value_word_constant(
        l, given->name, &shape,
        npu_ir_constant_computed(l->scope, given->type, npu_shape_count(&shape), spread_weights,
                                 npu_copy(l->scope, w, 1, sizeof *w)));
    op->inputs[NPU_IR_B] = npu_access_of(l, weights->term->view, &shape, &walk);
}

/* Steps may share their accesses. */
static void own_accesses(npu_lowering *l, npu_ir_op *op)
{
    op->inputs = npu_copy(l->scope, op->inputs, (size_t)op->input_count, sizeof *op->inputs);
    for (int i = 0; i < op->input_count; i++)
        if (op->inputs[i].buffer != NPU_IR_NONE)
            npu_access_drop_idle_moves(op, &op->inputs[i]);
}

static void widen(npu_lowering *l, layer at)
{
    npu_ir_op *op = at.op;
    widening w;
    if (!has_plain_codes(l, op) || !find_dims(&w, op) ||
        !npu_access_flatten(&w.at, op, &op->inputs[NPU_IR_B]))
        return;
    own_accesses(l, op);
    if (at.map)
        own_accesses(l, at.map);
    w.channels = op->extent[w.channel];
    w.rows = op->extent[w.tap_y];
    w.taps = op->extent[w.tap_x];
    int rank = op->rank;
    w.stride_y = undilate(at, w.y, w.tap_y);
    w.stride_x = undilate(at, w.x, w.tap_x);
    choose_window(&w, op, op->rank > rank, at.map);
    if (w.neighbours * w.pack == 1)
        return;
    w.gap = (w.neighbours - 1) * w.stride_x;
    w.given = l->storages.items[w.at.buffer]->buffer.constant;
    w.zero = (uint8_t)op->contraction.b_zero;
    widen_window(l, at, &w);
}

static bool maps_results(const npu_step *next, const npu_step *step)
{
    return next && next->node == step->node && next->op.kind == NPU_IR_MAP &&
           next->op.input_count == 1 && next->op.inputs->buffer == step->op.output.buffer &&
           next->op.rank + MOST_NEW_DIMS <= NPU_IR_MAX_DIMS_OF_A_ROLE;
}

void npu_widen_depthwise(npu_lowering *l)
{
    npu_step *next = NULL;
    for (size_t s = l->steps.count; s-- > 0;) {
        npu_step *step = l->steps.items[s];
        if (step->removed)
            continue;
        if (step->op.kind == NPU_IR_CONTRACT)
            widen(l, (layer){&step->op, maps_results(next, step) ? &next->op : NULL});
        next = step;
    }
}
