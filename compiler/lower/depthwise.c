#include "compiler/lower/depthwise.h"

#include <string.h>

#include "base/math.h"
#include "compiler/ir/access.h"
#include "compiler/ir/constant.h"
#include "compiler/lower/access.h"
#include "compiler/lower/constant.h"

enum { USUAL_STEP = 16, USUAL_LINE = 16 };

/* The dimensions that matter, and how the weights are laid out anew. For each channel, every row of
 * taps has `gap` zeros before it, and the last has as many after it. */
typedef struct {
    int channel, column, x, tap_y, tap_x;
    int64_t channels, rows, taps, neighbours, gap;
    npu_ir_constant *given;
    npu_affine at; /* in that */
    uint8_t zero;
} widening;

static int64_t channel_bytes(const widening *w)
{
    return w->rows * (w->taps + w->gap) + w->gap;
}

static void spread_weights(npu_scope *scope, void *elements, const void *context)
{
    const widening *w = context;
    const uint8_t *given = npu_ir_constant_bytes(scope, w->given);
    uint8_t *to = memset(elements, w->zero, (size_t)(w->channels * channel_bytes(w)));
    for (int64_t c = 0; c < w->channels; c++, to += channel_bytes(w))
        for (int64_t y = 0; y < w->rows; y++)
            for (int64_t x = 0; x < w->taps; x++)
                to[w->gap + y * (w->taps + w->gap) + x] =
                    given[w->at.offset + c * w->at.strides[w->channel] +
                          y * w->at.strides[w->tap_y] + x * w->at.strides[w->tap_x]];
}

/* False unless the op has one channel dimension, no columns, and a window of two. */
static bool find_dims(widening *w, const npu_ir_op *op)
{
    int counts[] = {0, 0, 0, 0}; /* by role */
    *w = (widening){.column = NPU_IR_NONE};
    for (int d = 0; d < op->rank; d++) {
        w->column = op->role[d] == NPU_IR_COLUMN ? d : w->column;
        if (op->extent[d] == 1)
            continue;
        counts[op->role[d]]++;
        if (op->role[d] == NPU_IR_PARALLEL) {
            w->channel = d;
        } else if (op->role[d] == NPU_IR_ROW) {
            w->x = d;
        } else {
            w->tap_y = w->tap_x;
            w->tap_x = d;
        }
    }
    const npu_ir_access *a = &op->inputs[NPU_IR_A];
    return counts[NPU_IR_PARALLEL] == 1 && counts[NPU_IR_ROW] > 1 && !counts[NPU_IR_COLUMN] &&
           counts[NPU_IR_REDUCED_DIM] == 2 && w->column != NPU_IR_NONE &&
           npu_ir_stride(a, w->channel) == 1 && a->axis[w->x] != NPU_IR_NONE &&
           a->axis[w->x] == a->axis[w->tap_x] && a->step[w->x] == 1 && a->step[w->tap_x] == 1;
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

/* The most that divide the row and take no further step; 1 if none do. */
static int64_t neighbours_of(const widening *w, int64_t width)
{
    int64_t steps = npu_ceil_div(w->rows * w->taps, USUAL_STEP), neighbours = 3;
    while (neighbours > 1 &&
           (width % neighbours || w->rows * (w->taps + neighbours - 1) > steps * USUAL_STEP))
        neighbours--;
    /* Pairs of these would leave the OCM's banks unevenly used. */
    bool crowds = w->channels % (USUAL_LINE / 2) || w->channels == USUAL_LINE;
    return neighbours == 2 && crowds ? 1 : neighbours;
}

static npu_ir_access wide_weights(npu_lowering *l, const npu_step *step, const widening *w)
{
    const npu_ir_buffer *given = &l->storages.items[w->at.buffer]->buffer;
    npu_shape shape = {2, {w->channels, channel_bytes(w)}};
    npu_walk walk = {.origin = {0, w->gap}};
    npu_walk_move(&walk, w->channel, 0, 1);
    npu_walk_move(&walk, w->column, 1, -1);
    npu_walk_move(&walk, w->tap_y, 1, step->op.extent[w->tap_x]);
    npu_walk_move(&walk, w->tap_x, 1, 1);
    npu_value *weights = npu_value_word_constant(
        l, given->name, &shape,
        npu_ir_constant_computed(l->scope, given->type, npu_shape_count(&shape), spread_weights,
                                 npu_copy(l->scope, w, 1, sizeof *w)));
    return npu_access_of(l, weights->term->view, &shape, &walk);
}

static void widen(npu_lowering *l, npu_step *step)
{
    npu_ir_op *op = &step->op;
    widening w;
    if (!has_plain_codes(l, op) || !find_dims(&w, op) ||
        !npu_access_flatten(&w.at, op, &op->inputs[NPU_IR_B]))
        return;
    w.channels = op->extent[w.channel];
    w.rows = op->extent[w.tap_y];
    w.taps = op->extent[w.tap_x];
    w.neighbours = neighbours_of(&w, op->extent[w.x]);
    if (w.neighbours == 1)
        return;
    w.gap = w.neighbours - 1;
    w.given = l->storages.items[w.at.buffer]->buffer.constant;
    w.zero = (uint8_t)op->contraction.b_zero;

    op->inputs = npu_copy(l->scope, op->inputs, (size_t)op->input_count, sizeof *op->inputs);
    for (int i = 0; i < op->input_count; i++)
        if (op->inputs[i].buffer != NPU_IR_NONE)
            npu_access_drop_idle_moves(op, &op->inputs[i]);
    op->extent[w.x] /= w.neighbours;
    op->extent[w.column] = w.neighbours;
    op->extent[w.tap_x] += w.gap;
    op->output.axis[w.column] = op->output.axis[w.x];
    op->output.step[w.column] = op->output.step[w.x];
    op->output.step[w.x] *= (int32_t)w.neighbours;
    op->inputs[NPU_IR_A].step[w.x] = (int32_t)w.neighbours;
    op->inputs[NPU_IR_B] = wide_weights(l, step, &w);
}

void npu_widen_depthwise(npu_lowering *l)
{
    const npu_step *next = NULL;
    for (size_t s = l->steps.count; s-- > 0;) {
        npu_step *step = l->steps.items[s];
        if (step->removed)
            continue;
        /* An epilogue hides the flows. */
        if (step->op.kind == NPU_IR_CONTRACT && !(next && next->node == step->node))
            widen(l, step);
        next = step;
    }
}
