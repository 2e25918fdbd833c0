#include "compiler/lower/contract.h"

#include <math.h>

#include "base/elements.h"
#include "compiler/ir/access.h"
#include "compiler/ir/constant.h"
#include "compiler/lower/absorb.h"
#include "compiler/lower/codes.h"
#include "compiler/lower/compute.h"
#include "compiler/lower/constant.h"
#include "compiler/lower/known.h"
#include "compiler/lower/long_sum.h"
#include "compiler/lower/memory.h"
#include "compiler/lower/reshape.h"
#include "compiler/lower/step.h"
#include "compiler/lower/store.h"

enum { MAX_CHANNELS = 1 << 22 };

/* A routed contraction absorbs nothing, and its channels are those of all its choices. */
static bool needs_tables(const npu_lowering *l, const npu_contraction *c)
{
    const npu_term *b = c->b.value->term;
    const npu_view *zeros = b->kind == NPU_TERM_DEQUANTIZE ? b->operands[1]->view : NULL;
    return !c->is_routed || (zeros && !l->storages.items[zeros->storage]->repeats);
}

static npu_epilogue plain_epilogue(npu_lowering *l, const npu_contraction *c)
{
    npu_epilogue e = {
        .channel_dims = c->channel_dims, .channels = 1, .min = -INFINITY, .max = INFINITY};
    for (int d = 0; d < c->loops.rank; d++)
        e.channels *= c->channel_dims >> d & 1 ? c->loops.extent[d] : 1;
    if (e.channels > MAX_CHANNELS || !needs_tables(l, c)) {
        e.channel_dims = 0;
        e.channels = 1;
    }
    e.scale = npu_epilogue_uniform(l, &e, 1);
    e.bias = npu_epilogue_uniform(l, &e, 0);
    return e;
}

static bool reads_contiguously(const npu_factor *factor, const npu_value *view)
{
    int axis = factor->order.axes[view->shape.rank - 1];
    return view->shape.dims[axis] == 1 || view->term->view->strides[axis] == 1;
}

static npu_ir_access place_factor(npu_lowering *l, const npu_contraction *c,
                                  const npu_factor *factor)
{
    npu_value *view = npu_value_materialize_as(l, factor->value, factor->order);
    const npu_storage *storage = npu_value_storage(l, view);
    bool stays = storage->varies && (reads_contiguously(factor, view) ||
                                     (storage->buffer.kind == NPU_IR_INPUT && !c->copies_inputs));
    if (!stays)
        view = npu_value_arrange(l, view, factor->order);
    return npu_access_of(l, view->term->view, &view->shape, &factor->walk);
}

/* Whether three or more products, from this one on, multiply by B, and nothing else reads it. */
static bool is_reused(const npu_lowering *l, const npu_value *b)
{
    if (!l->node || l->node->is_constant || l->input_count < 2 || b != l->inputs[1])
        return false;
    npu_nodes readers = l->node->inputs.items[1]->consumers;
    size_t products = 0;
    for (size_t i = readers.count; i-- > 0 && readers.items[i]->index >= l->node->index; products++)
        if (!readers.items[i]->macs)
            return false;
    return products > 2;
}

/* A constant is loaded anew for each op that reads it, as each step of an unrolled sequence would.
 * A copy stays in the OCM, if it fits. `b` is the factor as it was given, and becomes that copy. */
static void keep_reused_matrix(npu_lowering *l, npu_contraction *c, npu_value *b)
{
    npu_value *stored = c->b.value;
    const npu_ir_contraction *form = &c->loops.contraction;
    if (form->b_type || form->scale_type || (stored != b && b->term->kind != NPU_TERM_DEQUANTIZE))
        return;
    if (c->copies_inputs || c->is_routed || !npu_value_is_constant(l, b) || !is_reused(l, b))
        return;
    c->b.value = npu_value_new(l, stored->type, &stored->shape, c->b.order);
    npu_value_storage(l, c->b.value)->varies = true;
    npu_value_store(l, c->b.value, stored);
    npu_term *const *coded = b->term->operands;
    *b = stored == b ? *c->b.value : *npu_dequantized(l, c->b.value, coded[1], coded[2], b->type);
}

static bool has_products(const npu_contraction *c)
{
    return npu_shape_count(&c->shape) && npu_value_count(c->a.value) && npu_value_count(c->b.value);
}

/* Makes the loops an op, as yet without operands. */
static void start_op(npu_lowering *l, npu_ir_op *op)
{
    op->kind = NPU_IR_CONTRACT;
    op->input_count = NPU_IR_CONTRACT_INPUTS;
    op->inputs = NPU_NEW(l->scope, npu_ir_access, NPU_IR_CONTRACT_INPUTS);
    for (int i = 0; i < NPU_IR_CONTRACT_INPUTS; i++)
        op->inputs[i].buffer = NPU_IR_NONE;
}

static void place_operands(npu_lowering *l, npu_contraction *c, const npu_value *out)
{
    npu_ir_op *op = &c->loops;
    op->inputs[NPU_IR_A] = place_factor(l, c, &c->a);
    op->inputs[NPU_IR_A].pad = npu_step_pad_bits(c->a.value->type, op->contraction.a_zero);
    op->inputs[NPU_IR_B] = place_factor(l, c, &c->b);
    op->output = npu_access_of(l, out->term->view, &c->shape, &c->walk);
}

static npu_step *emit(npu_lowering *l, const npu_ir_op *op)
{
    npu_step *step = npu_step_emit(l, op);
    step->macs = 1;
    for (int d = 0; d < op->rank; d++)
        step->macs *= (uint64_t)op->extent[d];
    return step;
}

/* An integer contraction whose sums could wrap. Its parts have an axis for each dimension that is
 * not reduced. */
typedef struct {
    npu_shape shape, channels;
    npu_walk from_loops, to_result;
    npu_epilogue unscaled;
    double largest_product;
    npu_long_sum sum;
} long_contraction;

static void add_part(npu_lowering *l, long_contraction *whole, npu_ir_op op)
{
    npu_value *part = npu_value_new(l, NPU_I32, &whole->shape, npu_order_row_major());
    op.output = npu_access_of(l, part->term->view, &whole->shape, &whole->from_loops);
    npu_step *step = emit(l, &op);
    step->epilogue = &whole->unscaled;
    npu_epilogue_finish(l, step);
    npu_long_sum_add(l, &whole->sum, part);
}

/* Cuts the reduced dimensions from `d` on, as far as need be. */
static void add_parts(npu_lowering *l, long_contraction *whole, const npu_ir_op *op, int d)
{
    double largest = npu_contraction_depth(op) * whole->largest_product;
    if (largest <= INT32_MAX) {
        add_part(l, whole, *op);
        return;
    }
    while (op->role[d] != NPU_IR_REDUCED_DIM)
        d++;
    int64_t stride = npu_long_sum_stride(op->extent[d], largest / (double)op->extent[d]);
    for (int64_t start = 0; start < op->extent[d]; start += stride) {
        npu_ir_op part = *op;
        part.inputs = npu_copy(l->scope, op->inputs, (size_t)op->input_count, sizeof *op->inputs);
        part.extent[d] = npu_min(stride, op->extent[d] - start);
        for (npu_ir_access *factor = part.inputs; factor <= &part.inputs[NPU_IR_B]; factor++)
            if (factor->axis[d] != NPU_IR_NONE)
                factor->axes[factor->axis[d]].origin += start * factor->step[d];
        add_parts(l, whole, &part, d + 1);
    }
}

static void contract_in_parts(npu_lowering *l, const npu_contraction *c, const npu_epilogue *e,
                              const npu_value *out)
{
    const npu_ir_op *op = &c->loops;
    long_contraction whole = {.unscaled = *e,
                              .largest_product = e->largest_sum / npu_contraction_depth(op)};
    whole.unscaled.scale = npu_epilogue_uniform(l, e, 1);
    memcpy(whole.to_result.origin, c->walk.origin, sizeof c->walk.origin);
    for (int d = 0; d < op->rank; d++) {
        if (op->role[d] == NPU_IR_REDUCED_DIM || op->extent[d] == 1)
            continue;
        int axis = whole.shape.rank;
        npu_shape_insert(l->scope, &whole.shape, axis, op->extent[d]);
        npu_shape_insert(l->scope, &whole.channels, axis,
                         e->channel_dims >> d & 1 ? op->extent[d] : 1);
        npu_walk_move(&whole.from_loops, d, axis, 1);
        npu_walk_move(&whole.to_result, axis, c->walk.axis[d], c->walk.step[d]);
    }
    add_parts(l, &whole, op, 0);
    float *scales = NPU_NEW(l->scope, float, (size_t)e->channels);
    for (int64_t i = 0; i < e->channels; i++)
        scales[i] = (float)e->scale[i];
    npu_value *scale =
        npu_value_reshape(l, npu_value_list(l, NPU_F32, e->channels, scales), &whole.channels);
    npu_value_store(l, npu_value_walk(l, out, &whole.shape, &whole.to_result),
                    npu_value_binary(l, NPU_IR_FMUL, npu_long_sum_total(l, &whole.sum), scale));
}

/* Its tables are made for all choices, and then each operand is cut down to the first. */
static void leave_to_choice(npu_lowering *l, npu_step *step)
{
    npu_ir_op *op = &step->op;
    npu_epilogue_finish(l, step);
    for (npu_ir_access *in = op->inputs; in < op->inputs + op->input_count; in++) {
        if (in->buffer == NPU_IR_NONE || !npu_ir_moves(op, in, 0))
            continue;
        in->choice_stride = npu_ir_stride(in, 0);
        in->axes[in->axis[0]].size -= (op->extent[0] - 1) * in->step[0];
        in->axis[0] = NPU_IR_NONE;
        in->step[0] = 0;
    }
    l->storages.items[op->output.buffer]->written /= op->extent[0];
    op->extent[0] = 1;
}

/* Emits the op, whose depth may have been filled out from that of `given`. */
static void contract_whole(npu_lowering *l, const npu_contraction *c, const npu_epilogue *epilogue,
                           const npu_ir_op *given)
{
    npu_step *step = emit(l, &c->loops);
    step->macs = step->macs / (uint64_t)npu_contraction_depth(&c->loops) *
                 (c->is_uncounted ? 0 : (uint64_t)npu_contraction_depth(given));
    npu_epilogue *shared = c->rest_of ? step->earlier_writer->epilogue : NULL;
    step->epilogue = shared ? shared : npu_copy(l->scope, epilogue, 1, sizeof *epilogue);
    step->epilogue->largest_sum = fmax(step->epilogue->largest_sum, epilogue->largest_sum);
    /* What was summed in parts absorbs nothing, so neither may the rest of its result. */
    if (c->rest_of && !shared)
        npu_epilogue_finish(l, step);
    if (c->is_routed)
        leave_to_choice(l, step);
}

npu_value *npu_contract(npu_lowering *l, const npu_contraction *contraction)
{
    npu_contraction c = *contraction;
    npu_dtype type = c.a.value->type;
    if (!has_products(&c))
        return npu_value_broadcast(l, npu_value_scalar(l, type, 0), &c.shape);
    npu_epilogue epilogue = plain_epilogue(l, &c);
    start_op(l, &c.loops);
    npu_value *row_scales = npu_choose_factors(l, &c, &epilogue);
    npu_value *out =
        c.rest_of ? c.rest_of : npu_value_new(l, row_scales ? NPU_F32 : type, &c.shape, c.order);
    keep_reused_matrix(l, &c, contraction->b.value);
    place_operands(l, &c, out);
    if (epilogue.largest_sum > INT32_MAX)
        contract_in_parts(l, &c, &epilogue, out);
    else
        contract_whole(l, &c, &epilogue, &contraction->loops);
    return row_scales ? npu_value_of(l, type, &c.shape,
                                     npu_term2(l, NPU_IR_FMUL, out->term, row_scales->term))
                      : out;
}

static npu_ir_access table_access(npu_lowering *l, npu_value *table, const npu_shape *shape,
                                  const npu_walk *walk)
{
    table = npu_value_broadcast(l, npu_value_materialize(l, table), shape);
    return npu_access_of(l, table->term->view, shape, walk);
}

npu_value *npu_contract_integers(npu_lowering *l, const npu_contraction *contraction,
                                 npu_value *b_zero, npu_value *bias)
{
    npu_contraction c = *contraction;
    npu_value *out = npu_value_new(l, NPU_I32, &c.shape, c.order);
    if (!has_products(&c))
        return npu_value_broadcast(l, npu_value_scalar(l, NPU_I32, 0), &c.shape);
    start_op(l, &c.loops);
    keep_reused_matrix(l, &c, contraction->b.value);
    place_operands(l, &c, out);
    npu_ir_op *op = &c.loops;
    if (!b_zero->shape.rank && npu_value_is_constant(l, b_zero))
        op->contraction.b_zero = (int32_t)*npu_value_ints(l, b_zero, "a zero point");
    else
        op->inputs[NPU_IR_B_ZERO] = table_access(l, b_zero, &c.b.value->shape, &c.b.walk);
    if (bias)
        op->inputs[NPU_IR_BIAS] = table_access(l, bias, &c.shape, &c.walk);
    op->contraction.scale = 1;
    op->contraction.min = -INFINITY;
    op->contraction.max = INFINITY;
    npu_step *step = emit(l, op);
    step->macs = c.is_uncounted ? 0 : step->macs;
    return out;
}
