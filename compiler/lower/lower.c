#include "compiler/lower/lower.h"

#include "base/low_bit.h"
#include "compiler/ir/assemble.h"
#include "compiler/ir/reciprocal.h"
#include "compiler/ir/tabulate.h"
#include "compiler/ir/verify.h"
#include "compiler/lower/coded_ports.h"
#include "compiler/lower/counted.h"
#include "compiler/lower/finish.h"
#include "compiler/lower/node.h"
#include "compiler/lower/state.h"
#include "compiler/lower/store.h"
#include "compiler/lower/wide.h"

/* The places of a tensor among the graph's outputs. */
typedef NPU_VEC(size_t) places;

/* `written` is what an output will hold, and NULL for an input. */
static npu_value *open_port(npu_lowering *l, npu_ir_port *port, npu_dtype type,
                            const npu_value *written)
{
    npu_value *value = npu_wide_port(l, type, &port->shape, written);
    port->buffer = (int32_t)l->storages.count - 1;
    npu_storage *storage = l->storages.items[port->buffer];
    storage->buffer.name = port->name;
    storage->buffer.kind = written ? NPU_IR_OUTPUT : NPU_IR_INPUT;
    return value;
}

static npu_ir_port port_of(const npu_edge *edge)
{
    return (npu_ir_port){.name = edge->name,
                         .type = npu_dtype_widened(edge->type),
                         .shape = edge->shape,
                         .codes = npu_dtype_is_low_bit(edge->type) ? edge->type : NPU_NO_TYPE};
}

static npu_value *read_input(npu_lowering *l, npu_ir_port *port, const npu_edge *edge)
{
    npu_dtype codes = npu_code_input(l, port, edge);
    npu_value *held = open_port(l, port, codes ? codes : npu_dtype_holder(edge->type), NULL);
    npu_quantized like = {held, port->coding.scale, port->coding.zero, edge->type};
    return codes ? npu_quantized_value(l, &like, held) : held;
}

static void write_output(npu_lowering *l, size_t index)
{
    const npu_edge *edge = l->graph->outputs.items[index];
    npu_ir_port *port = &l->ir->outputs.items[index];
    if (npu_lowered_of(l, edge)->state) {
        npu_state_connect(npu_lowered_of(l, edge)->state, port);
        return;
    }
    const npu_value *value = npu_code_output(l, port, npu_lower_edge(l, edge));
    npu_value_store(l, open_port(l, port, value->type, value), value);
    const npu_value *count = npu_lower_port_count(l, port, edge);
    if (!count)
        return;
    npu_ir_port own = {.name = npu_format(l->scope, "%s.count", port->name),
                       .type = NPU_I32,
                       .shape = count->shape};
    npu_value_store(l, open_port(l, &own, own.type, count), count);
    port->count_buffer = own.buffer;
}

/* An output is written at once, so that its producer can write it directly. */
static void lower_nodes(npu_lowering *l)
{
    const npu_graph *graph = l->graph;
    places *listed = NPU_NEW(l->scope, places, graph->edges.count);
    for (size_t i = 0; i < graph->outputs.count; i++) {
        NPU_PUSH(l->scope, &l->ir->outputs, port_of(graph->outputs.items[i]));
        NPU_PUSH(l->scope, &listed[graph->outputs.items[i]->index], i);
    }
    for (size_t n = 0; n < graph->nodes.count; n++) {
        npu_edges results = graph->nodes.items[n]->outputs;
        npu_lower_node(l, graph->nodes.items[n]);
        for (npu_edge **result = results.items; result < NPU_END(results); result++)
            for (size_t i = 0; *result && i < listed[(*result)->index].count; i++)
                write_output(l, listed[(*result)->index].items[i]);
    }
    l->node = NULL;
    l->count = NULL;
    l->origin = NPU_IR_NONE;
    for (size_t i = 0; i < graph->outputs.count; i++)
        if (!graph->outputs.items[i]->producer)
            write_output(l, i);
}

npu_ir_graph *npu_lower(npu_graph *graph)
{
    npu_scope *scope = graph->scope;
    npu_lowering *l = npu_lowering_new(graph);
    npu_ir_graph *ir = l->ir;
    ir->name = graph->name;
    ir->hash = graph->header.hash;
    ir->batch_size = graph->batch_size;
    for (size_t i = 0; i < graph->inputs.count; i++) {
        NPU_PUSH(scope, &ir->inputs, port_of(graph->inputs.items[i]));
        npu_lowered_of(l, graph->inputs.items[i])->value =
            read_input(l, &ir->inputs.items[i], graph->inputs.items[i]);
    }
    lower_nodes(l);
    for (size_t i = 0; i < graph->inputs.count; i++)
        if (graph->inputs.items[i]->decides_shape)
            ir->inputs.items[i].fixed =
                npu_ir_constant_elements(scope, graph->inputs.items[i]->elements);
    if (graph->has_narrowed)
        NPU_PUSH(scope, &ir->notices,
                 "the device has no float64: as --precision asks, float64 tensors are rounded to "
                 "float32 or less, and outputs are widened again");
    npu_finish_graph(l);
    npu_notice_float_ports(l);
    npu_ir_assemble_outputs(scope, ir);
    npu_ir_tabulate(scope, ir);
    npu_ir_use_reciprocals(scope, ir);
    npu_ir_verify(scope, ir);
    return ir;
}
