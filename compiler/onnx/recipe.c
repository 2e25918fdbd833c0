#include "compiler/onnx/recipe.h"

#include <string.h>

#include "base/math.h"
#include "compiler/ir/constant.h"
#include "compiler/ir/interpret.h"
#include "compiler/ir/verify.h"
#include "compiler/onnx/host.h"
#include "compiler/onnx/narrow.h"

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
    lone->source = l->graph;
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

static npu_ir_graph device_graph(npu_ir_buffer *buffers, const npu_lone_op *lone)
{
    for (size_t i = 0; i < lone->buffer_count; i++) {
        buffers[i] = lone->buffers[i];
        buffers[i].type = npu_narrow_type(buffers[i].type);
    }
    return (npu_ir_graph){
        .buffers = {buffers, lone->buffer_count, lone->buffer_count},
        .traps = {lone->source->traps.items, lone->source->traps.count, lone->source->traps.count}};
}

void npu_recipe_verify(npu_lowering *l, const npu_ir_op *op)
{
    npu_lone_op lone;
    npu_ir_buffer buffers[NPU_COUNT(lone.buffers)];
    npu_recipe_isolate(&lone, l, op);
    npu_ir_graph graph = device_graph(buffers, &lone);
    npu_ir_verify_op(l->scope, &graph, &lone.op);
}

static void run_in_32_bits(npu_scope *scope, const npu_lone_op *lone, void **data)
{
    npu_ir_buffer buffers[NPU_COUNT(lone->buffers)];
    npu_ir_graph graph = device_graph(buffers, lone);
    void *output = data[0];
    for (size_t i = 0; i < lone->buffer_count; i++) {
        if (buffers[i].type == lone->buffers[i].type)
            continue;
        void *narrowed = NPU_NEW(scope, int32_t, (size_t)buffers[i].count);
        npu_narrow_elements(scope, narrowed, data[i], &lone->buffers[i]);
        data[i] = narrowed;
    }
    npu_ir_interpret_op(scope, &graph, &lone->op, data);
    for (int64_t i = 0; data[0] != output && i < buffers[0].count; i++)
        npu_host_set_int(lone->buffers[0].type, output, i,
                         npu_host_int(buffers[0].type, data[0], i));
}

static void fill_folded(npu_scope *scope, void *elements, const void *context)
{
    const npu_recipe *from = context;
    const npu_ir_buffer *output = &from->ops[0].buffers[0];
    memset(elements, 0, (size_t)(output->count * npu_dtype_bytes(output->type)));
    for (const npu_lone_op *lone = from->ops; lone < from->ops + from->count; lone++) {
        void *data[NPU_COUNT(lone->buffers)] = {elements};
        bool is_wide = npu_dtype_bytes(output->type) == 8;
        for (size_t i = 1; i < lone->buffer_count; i++) {
            data[i] = (void *)npu_ir_constant_bytes(scope, lone->buffers[i].constant);
            is_wide |= npu_dtype_bytes(lone->buffers[i].type) == 8;
        }
        if (!is_wide || !npu_host_map(&lone->op, lone->buffers, data))
            run_in_32_bits(scope, lone, data);
    }
}

npu_ir_constant *npu_recipe_constant(npu_lowering *l, const npu_recipe *writers,
                                     const npu_ir_buffer *output)
{
    return npu_ir_constant_computed(l->scope, output->type, output->count,
                                    writers->count ? fill_folded : NULL, writers);
}
