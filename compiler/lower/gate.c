#include "compiler/lower/gate.h"

#include <math.h>

#include "compiler/lower/access.h"
#include "compiler/lower/codes.h"
#include "compiler/lower/compute.h"
#include "compiler/lower/constant.h"
#include "compiler/lower/memory.h"
#include "compiler/lower/step.h"

enum { SAMPLE, CHANNEL, RANK = 4 };
/* The scales take an op of their own, and each block of channels a beat. */
enum { LEAST_ELEMENTS = 1 << 14, LEAST_PIXELS = 32, LEAST_BLOCK = 4, MOST_BLOCK = 16 };

static bool is_by_channel(const npu_term *gate, const npu_shape *shape)
{
    double scale, zero;
    const npu_view *view = npu_has_fixed_parameters(gate, &scale, &zero) ? gate->operands[0]->view
                           : gate->kind == NPU_IR_FLOAD                  ? gate->view
                                                                         : NULL;
    for (int axis = CHANNEL + 1; view && axis < RANK; axis++)
        if (shape->dims[axis] > 1 && view->strides[axis])
            return false;
    return view;
}

static npu_ir_access identity_of(npu_lowering *l, int64_t size, int column, int depth)
{
    int8_t *ones = NPU_NEW(l->scope, int8_t, (size_t)(size * size));
    for (int64_t i = 0; i < size; i++)
        ones[i * size + i] = 1;
    npu_shape shape = NPU_DIMS(size, size);
    npu_view view = npu_dense_view(&shape, npu_order_row_major());
    view.storage = npu_value_list(l, NPU_I8, size * size, ones)->term->view->storage;
    npu_walk walk = {0};
    npu_walk_move(&walk, column, 0, 1);
    npu_walk_move(&walk, depth, 1, 1);
    return npu_access_of(l, &view, &shape, &walk);
}

/* `scales` is [sample][channel][1][1], and `block` divides the channels. */
static void multiply(npu_lowering *l, const npu_value *out, const npu_quantized *q,
                     const npu_value *scales, int64_t block, int32_t zero)
{
    const npu_shape *shape = &out->shape;
    npu_ir_op op = {
        .kind = NPU_IR_CONTRACT,
        .inputs = NPU_NEW(l->scope, npu_ir_access, NPU_IR_CONTRACT_INPUTS),
        .input_count = NPU_IR_CONTRACT_INPUTS,
        .out_zero = zero,
        .contraction = {.a_zero = (int32_t)q->zero, .scale = 1, .min = -INFINITY, .max = INFINITY}};
    for (int axis = 0; axis < RANK; axis++)
        npu_step_dim(l, &op, shape->dims[axis] / (axis == CHANNEL ? block : 1),
                     axis > CHANNEL ? NPU_IR_ROW : NPU_IR_PARALLEL);
    int column = npu_step_dim(l, &op, block, NPU_IR_COLUMN);
    int depth = npu_step_dim(l, &op, block, NPU_IR_REDUCED_DIM);
    npu_walk results = npu_walk_identity(RANK), channels = npu_walk_identity(CHANNEL + 1);
    results.step[CHANNEL] = channels.step[CHANNEL] = block;
    npu_walk codes = results;
    npu_walk_move(&codes, depth, CHANNEL, 1);
    npu_walk_move(&results, column, CHANNEL, 1);
    npu_walk_move(&channels, column, CHANNEL, 1);
    for (int i = 0; i < NPU_IR_CONTRACT_INPUTS; i++)
        op.inputs[i].buffer = NPU_IR_NONE;
    op.inputs[NPU_IR_A] = npu_access_of(l, q->codes->term->view, shape, &codes);
    op.inputs[NPU_IR_B] = identity_of(l, block, column, depth);
    op.inputs[NPU_IR_SCALE] = npu_access_of(l, scales->term->view, &scales->shape, &channels);
    op.output = npu_access_of(l, out->term->view, shape, &results);
    npu_step_emit(l, &op);
}

npu_value *npu_quantize_gated(npu_lowering *l, const npu_value *x, double step, npu_dtype type,
                              int32_t zero)
{
    const npu_shape *shape = &x->shape;
    if (x->term->kind != NPU_IR_FMUL || x->type != NPU_F32 || shape->rank != RANK ||
        npu_dtype_bytes(type) != 1 || npu_value_count(x) < LEAST_ELEMENTS ||
        npu_shape_product(shape, CHANNEL + 1, RANK) < LEAST_PIXELS)
        return NULL;
    int at = is_by_channel(x->term->operands[0], shape);
    npu_term *gate = x->term->operands[!at];
    npu_quantized q;
    int64_t block = MOST_BLOCK;
    while (shape->dims[CHANNEL] % block)
        block--;
    if (block < LEAST_BLOCK || !is_by_channel(gate, shape) ||
        !npu_quantized_match(l, &q, npu_value_wrap(l, NPU_F32, shape, x->term->operands[at])) ||
        npu_dtype_bytes(q.codes->type) != 1 || q.codes->term->view->strides[CHANNEL] != 1 ||
        npu_value_is_constant(l, q.codes) || !isnormal((float)(q.scale / step)))
        return NULL;
    npu_shape channels = NPU_DIMS(shape->dims[SAMPLE], shape->dims[CHANNEL], 1, 1);
    npu_value *scales = npu_value_of(
        l, NPU_F32, &channels, npu_term2(l, NPU_IR_FMUL, gate, npu_term_float(l, q.scale / step)));
    npu_value_storage(l, npu_value_materialize(l, scales))->is_parameter = true;
    npu_value *out = npu_value_new(l, type, shape, npu_order_of(l, q.codes));
    multiply(l, out, &q, scales, block, zero);
    return out;
}
