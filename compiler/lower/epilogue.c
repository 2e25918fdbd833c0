#include "compiler/lower/epilogue.h"

#include <math.h>

double *npu_epilogue_table(npu_lowering *l, const npu_epilogue *epilogue, double number)
{
    double *table = NPU_NEW(l->scope, double, (size_t)epilogue->channels);
    for (int64_t c = 0; number != 0 && c < epilogue->channels; c++)
        table[c] = number;
    return table;
}

const double *npu_epilogue_uniform(npu_lowering *l, const npu_epilogue *epilogue, double number)
{
    if (number != 0 && number != 1)
        return npu_epilogue_table(l, epilogue, number);
    __typeof__(l->ones) *shared = number == 1 ? &l->ones : &l->zeros;
    if (shared->count < (size_t)epilogue->channels) {
        shared->items = npu_epilogue_table(l, epilogue, number);
        shared->count = shared->capacity = (size_t)epilogue->channels;
    }
    return shared->items;
}

static bool is_uniform(const double *numbers, int64_t count)
{
    for (int64_t i = 1; i < count; i++)
        if (numbers[i] != numbers[0])
            return false;
    return true;
}

static void add_table(npu_lowering *l, npu_step *step, int input, npu_dtype type,
                      const double *numbers)
{
    static const char *const NAMES[] = {
        [NPU_IR_BIAS] = "bias", [NPU_IR_SCALE] = "scale", [NPU_IR_B_ZERO] = "zero_point"};
    const npu_epilogue *e = step->epilogue;
    void *elements = npu_alloc(l->scope, (size_t)e->channels, (size_t)npu_dtype_bytes(type));
    for (int64_t c = 0; c < e->channels; c++) {
        if (type == NPU_F32)
            ((float *)elements)[c] = (float)numbers[c];
        else
            npu_set_element_integer(elements, type, c, llrint(numbers[c]));
    }
    npu_shape shape = {0};
    npu_walk walk = {0};
    for (int d = 0; d < step->op.rank; d++) {
        if (e->channel_dims >> d & 1 && step->op.extent[d] > 1) {
            npu_walk_move(&walk, d, shape.rank, 1);
            shape.dims[shape.rank++] = step->op.extent[d];
        }
    }
    npu_value *table = npu_value_word_constant(
        l, npu_format(l->scope, "%s.%s", l->origins.items[step->node].node->label, NAMES[input]),
        &shape, npu_ir_constant_borrow(l->scope, type, e->channels, elements));
    step->op.inputs[input] = npu_access_of(l, table->term->view, &shape, &walk);
}

static void add_bias(npu_lowering *l, npu_step *step)
{
    const npu_epilogue *e = step->epilogue;
    double *addends = npu_epilogue_table(l, e, 0);
    for (int64_t i = 0; i < e->channels; i++)
        addends[i] = npu_epilogue_addend(e, i);
    if (addends[0] != 0 || !is_uniform(addends, e->channels))
        add_table(l, step, NPU_IR_BIAS, e->is_integer ? NPU_I32 : NPU_F32, addends);
}

void npu_epilogue_finish(npu_lowering *l, npu_step *step)
{
    npu_epilogue *e = step->epilogue;
    if (!e)
        return;
    npu_ir_contraction *c = &step->op.contraction;
    c->min = (float)e->min;
    c->max = (float)e->max;
    if (e->bias[0] != 0 || !is_uniform(e->bias, e->channels))
        add_bias(l, step);
    c->scale = 1;
    if (is_uniform(e->scale, e->channels))
        c->scale = (float)e->scale[0];
    else
        add_table(l, step, NPU_IR_SCALE, NPU_F32, e->scale);
    if (e->b_zero && is_uniform(e->b_zero, e->channels))
        c->b_zero = (int32_t)e->b_zero[0];
    else if (e->b_zero)
        add_table(l, step, NPU_IR_B_ZERO,
                  l->storages.items[step->op.inputs[NPU_IR_B].buffer]->buffer.type, e->b_zero);
    step->epilogue = NULL;
}
