#include "compiler/lower/recipe.h"

#include <string.h>

#include "base/math.h"
#include "compiler/ir/constant.h"
#include "compiler/ir/interpret.h"
#include "compiler/ir/verify.h"

npu_recipe *npu_recipe_blank(npu_lowering *l, const npu_storage *storage)
{
    npu_recipe *writers = NPU_NEW(l->scope, npu_recipe, 1);
    for (npu_step *step = storage->last_writer; step; step = step->earlier_writer)
        writers->count++;
    writers->ops = NPU_NEW(l->scope, npu_lone_op, writers->count);
    return writers;
}

void npu_recipe_isolate(npu_lone_op *lone, const npu_lowering *l, const npu_ir_op *op)
{
    lone->source = l->ir;
    lone->op = *op;
    lone->op.inputs = lone->inputs;
    lone->op.output.buffer = 0;
    lone->buffers[0] = l->storages.items[op->output.buffer]->buffer;
    lone->buffer_count = 1;
    for (int i = 0; i < op->input_count; i++) {
        int32_t storage = op->inputs[i].buffer;
        lone->inputs[i] = op->inputs[i];
        if (storage == op->output.buffer) {
            lone->inputs[i].buffer = 0;
        } else if (storage != NPU_IR_NONE) {
            lone->inputs[i].buffer = (int32_t)lone->buffer_count;
            lone->buffers[lone->buffer_count++] = l->storages.items[storage]->buffer;
        }
    }
}

static npu_ir_graph graph_of(const npu_lone_op *lone)
{
    const npu_ir_graph *source = lone->source;
    return (npu_ir_graph){
        .buffers = {(npu_ir_buffer *)lone->buffers, lone->buffer_count, lone->buffer_count},
        .traps = {source->traps.items, source->traps.count, source->traps.count}};
}

void npu_recipe_verify(npu_lowering *l, const npu_ir_op *op)
{
    npu_lone_op lone;
    npu_recipe_isolate(&lone, l, op);
    npu_ir_graph graph = graph_of(&lone);
    npu_ir_verify_op(l->scope, &graph, &lone.op);
}

static void fill_folded(npu_scope *scope, void *elements, const void *context)
{
    const npu_recipe *from = context;
    const npu_ir_buffer *output = &from->ops[0].buffers[0];
    memset(elements, 0, (size_t)(output->count * npu_dtype_bytes(output->type)));
    for (const npu_lone_op *lone = from->ops; lone < from->ops + from->count; lone++) {
        void *data[NPU_COUNT(lone->buffers)] = {elements};
        for (size_t i = 1; i < lone->buffer_count; i++)
            data[i] = (void *)npu_ir_constant_bytes(scope, lone->buffers[i].constant);
        npu_ir_graph graph = graph_of(lone);
        npu_ir_interpret_op(scope, &graph, &lone->op, data);
    }
}

npu_ir_constant *npu_recipe_constant(npu_lowering *l, const npu_recipe *writers,
                                     const npu_ir_buffer *output)
{
    return npu_ir_constant_computed(l->scope, output->type, output->count,
                                    writers->count ? fill_folded : NULL, writers);
}
