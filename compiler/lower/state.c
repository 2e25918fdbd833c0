#include "compiler/lower/state.h"

#include <inttypes.h>

#include "base/low_bit.h"
#include "compiler/lower/compute.h"
#include "compiler/lower/known.h"
#include "compiler/lower/memory.h"
#include "compiler/lower/node.h"
#include "compiler/lower/operator.h"
#include "compiler/lower/reshape.h"
#include "compiler/lower/step.h"
#include "compiler/lower/store.h"

static npu_value *new_buffer(npu_lowering *l, npu_dtype type, const npu_shape *shape,
                             npu_order order)
{
    npu_value *value = npu_value_new(l, type, shape, order);
    npu_storage *storage = npu_value_storage(l, value);
    storage->buffer.kind = NPU_IR_OUTPUT;
    storage->buffer.is_state = storage->varies = storage->is_variable = storage->shared = true;
    return value;
}

npu_state *npu_state_new(npu_lowering *l, npu_dtype type, const npu_shape *shape,
                         npu_state_layout layout, bool has_scales)
{
    npu_shape whole = npu_state_shape(&layout, shape);
    npu_order order = npu_order_row_major();
    if (layout.is_transposed) {
        order.axes[layout.axis] = (int8_t)(layout.axis + 1);
        order.axes[layout.axis + 1] = (int8_t)layout.axis;
    }
    npu_state *state = NPU_NEW(l->scope, npu_state, 1);
    *state = (npu_state){layout, .rows = new_buffer(l, type, &whole, order)};
    whole.dims[whole.rank - 1] = 1;
    if (has_scales)
        state->scales = new_buffer(l, NPU_F32, &whole, npu_order_row_major());
    return state;
}

static npu_ir_port *port_of(const npu_lowering *l, const npu_edge *edge)
{
    for (size_t i = 0; i < l->ir->inputs.count; i++)
        if (l->graph->inputs.items[i] == edge)
            return &l->ir->inputs.items[i];
    return NULL;
}

bool npu_state_can_take(const npu_lowering *l, size_t input)
{
    const npu_edge *edge = l->node->inputs.items[input];
    int readers = 0;
    for (npu_node **node = edge->consumers.items; node < NPU_END(edge->consumers); node++)
        for (size_t i = 0; i < (*node)->inputs.count; i++)
            readers += (*node)->inputs.items[i] == edge && npu_reads_elements(*node, i);
    return readers == 1 && !edge->is_output && !edge->decides_shape && !l->body &&
           !l->graph->narrows_ports && npu_dtype_bytes(edge->type) <= 4 &&
           !npu_dtype_is_low_bit(edge->type) && port_of(l, edge);
}

void npu_state_connect(const npu_state *state, npu_ir_port *port)
{
    port->buffer = state->rows->term->view->storage;
    port->layout = state->layout;
    port->has_scales = state->scales;
    port->scale_buffer = state->scales ? state->scales->term->view->storage : 0;
}

void npu_state_take(npu_lowering *l, const npu_state *state, size_t input, size_t output)
{
    npu_ir_port *port = port_of(l, l->node->inputs.items[input]);
    npu_state_connect(state, port);
    npu_value_storage(l, state->rows)->buffer.name = port->name;
    if (npu_node_output(l->node, output))
        npu_lowered_of(l, l->node->outputs.items[output])->state = state;
}

/* Nodes share it, since a timing-only run computes all that comes before the last one is made. */
static npu_value *offset_in_memory(npu_lowering *l, size_t input)
{
    npu_lowered *lowered = npu_lowered_of(l, l->node->inputs.items[input]);
    if (lowered->offset)
        return lowered->offset;
    npu_value *given = l->inputs[input];
    npu_shape list = NPU_DIMS(npu_value_count(given));
    npu_value *value =
        npu_value_reshape(l, npu_value_of(l, NPU_I32, &given->shape, given->term), &list);
    if (!npu_value_is_view(l, value) || npu_value_is_constant(l, value) ||
        value->term->view->strides[0] < 0) {
        npu_value *copy = npu_value_varying(l, NPU_I32, &list);
        npu_value_store(l, copy, value);
        value = copy;
    }
    lowered->offset = l->body ? NULL : value;
    return value;
}

npu_offset npu_offset_of(npu_lowering *l, size_t input, int64_t most, const char *what)
{
    npu_value *given = l->inputs[input];
    npu_trap trap = npu_trap_of_range(l, what, 0, most);
    if (npu_value_count(given) == 1 && npu_value_is_constant(l, given)) {
        int64_t known = *npu_value_ints(l, given, what);
        if (known < 0 || known > most)
            NPU_INVALID(l, "%s%" PRId64 "%s", trap.before, known, trap.after);
        return (npu_offset){.most = known};
    }
    return (npu_offset){offset_in_memory(l, input), most, npu_add_trap(l, trap)};
}

npu_ir_access npu_offset_access(npu_lowering *l, npu_offset offset)
{
    npu_walk walk = {0};
    npu_walk_move(&walk, 0, 0, npu_value_count(offset.value) > 1);
    return npu_access_of(l, offset.value->term->view, &offset.value->shape, &walk);
}

void npu_state_write(npu_lowering *l, const npu_value *to, npu_value *from, int axis,
                     npu_offset offset)
{
    const npu_shape *shape = &from->shape;
    if (!npu_value_count(from))
        return;
    npu_order order = npu_order_of(l, to);
    int64_t stride = to->term->view->strides[axis];
    to = npu_value_slice(l, to, axis, offset.value ? 0 : offset.most, shape->dims[axis]);
    if (!offset.value) {
        npu_value_store(l, to, from);
        return;
    }
    npu_ir_op op = {.kind = NPU_IR_SCATTER, .input_count = 2, .trap = offset.trap};
    npu_walk walk = npu_walk_identity(shape->rank);
    for (int d = 0; d < shape->rank; d++)
        npu_step_dim(l, &op, shape->dims[d], NPU_IR_PARALLEL);
    npu_ir_access inputs[] = {
        npu_access_of(l, npu_value_arrange(l, from, order)->term->view, shape, &walk),
        npu_offset_access(l, offset)};
    op.inputs = npu_copy(l->scope, inputs, NPU_COUNT(inputs), sizeof *inputs);
    op.output = npu_access_of(l, to->term->view, shape, &walk);
    op.indexed_axis = op.output.rank++;
    op.output.axes[op.indexed_axis] = (npu_ir_axis){offset.most + 1, stride, 0};
    npu_step_emit(l, &op);
}
