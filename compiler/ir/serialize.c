#include "compiler/ir/serialize.h"

#include "base/elements.h"
#include "base/math.h"
#include "compiler/ir/call.h"
#include "compiler/ir/term.h"
#include "hw/program_info.h"

static void put_access(npu_writer *out, const npu_ir_op *op, const npu_ir_access *access)
{
    npu_put_signed(out, access->buffer);
    if (access->buffer == NPU_IR_NONE)
        return;
    npu_put_signed(out, access->offset);
    npu_put_varint(out, access->pad);
    npu_put_varint(out, (uint64_t)access->rank);
    for (int a = 0; a < access->rank; a++) {
        npu_put_signed(out, access->axes[a].size);
        npu_put_signed(out, access->axes[a].stride);
        npu_put_signed(out, access->axes[a].origin);
    }
    for (int d = 0; d < op->rank; d++) {
        npu_put_u8(out, (uint8_t)access->axis[d]);
        if (access->axis[d] != NPU_IR_NONE)
            npu_put_signed(out, access->step[d]);
    }
}

static void put_expr(npu_writer *out, const npu_ir_expr *expr)
{
    npu_put_varint(out, (uint64_t)expr->count);
    for (int t = 0; t < expr->count; t++) {
        const npu_ir_term *term = &expr->terms[t];
        int operands = npu_ir_term_info(term->kind)->operands;
        npu_put_varint(out, term->kind);
        npu_put_bytes(out, term->operands, (size_t)operands);
        if (!operands || npu_ir_can_trap(term->kind))
            npu_put_varint(out, term->value);
    }
}

static void put_attention(npu_writer *out, const npu_ir_attention *attention)
{
    npu_put_float(out, attention->scale);
    npu_put_float(out, attention->softcap);
    npu_put_float(out, attention->value_scale);
    for (size_t i = 0; i < NPU_COUNT(attention->zeros); i++)
        npu_put_signed(out, attention->zeros[i]);
    npu_put_u8(out, (uint8_t)attention->weight_type);
    npu_put_signed(out, attention->most_length);
    npu_put_signed(out, attention->first);
    npu_put_signed(out, attention->window);
    npu_put_u8(out, attention->is_causal);
    npu_put_u8(out, attention->is_unguarded);
}

static void put_op(npu_writer *out, const npu_ir_op *op)
{
    npu_put_varint(out, op->kind);
    npu_put_signed(out, op->region);
    npu_put_varint(out, (uint64_t)op->rank);
    for (int d = 0; d < op->rank; d++) {
        npu_put_signed(out, op->extent[d]);
        npu_put_u8(out, op->role[d]);
    }
    put_access(out, op, &op->output);
    npu_put_varint(out, (uint64_t)op->input_count);
    for (int i = 0; i < op->input_count; i++)
        put_access(out, op, &op->inputs[i]);
    npu_put_signed(out, op->out_zero);
    switch (op->kind) {
    case NPU_IR_MAP: put_expr(out, &op->result); break;
    case NPU_IR_REDUCE:
        npu_put_varint(out, op->combine);
        put_expr(out, &op->element);
        put_expr(out, &op->result);
        break;
    case NPU_IR_CONTRACT:
        npu_put_signed(out, op->contraction.a_zero);
        npu_put_signed(out, op->contraction.b_zero);
        npu_put_float(out, op->contraction.scale);
        npu_put_float(out, op->contraction.min);
        npu_put_float(out, op->contraction.max);
        npu_put_u8(out, (uint8_t)op->contraction.b_type);
        npu_put_u8(out, (uint8_t)op->contraction.scale_type);
        npu_put_u8(out, (uint8_t)op->contraction.atom_dims);
        for (int d = 0; d < op->rank; d++)
            npu_put_signed(out, op->largest_block[d]);
        for (int i = 0; i < op->input_count; i++)
            npu_put_signed(out, op->inputs[i].choice_stride);
        break;
    case NPU_IR_GATHER:
    case NPU_IR_SCATTER: npu_put_signed(out, op->indexed_axis); break;
    case NPU_IR_CALL: npu_ir_call_write(out, op); break;
    case NPU_IR_BEGIN:
    case NPU_IR_END:
        npu_put_signed(out, op->passes);
        npu_put_u8(out, op->negates);
        npu_put_signed(out, op->choices);
        npu_put_signed(out, op->even_passes);
        break;
    case NPU_IR_ATTEND: put_attention(out, &op->attention); break;
    }
    if (op->kind == NPU_IR_SCATTER || op->kind == NPU_IR_ATTEND)
        npu_put_varint(out, op->trap);
}

static void put_buffer(npu_writer *out, const npu_ir_buffer *buffer)
{
    npu_put_string(out, buffer->name);
    npu_put_u8(out, (uint8_t)buffer->kind);
    npu_put_u8(out, (uint8_t)buffer->type);
    npu_put_signed(out, buffer->count);
    npu_put_u8(out, (uint8_t)buffer->placement);
    npu_put_u8(out, buffer->is_state);
}

static void put_ports(npu_writer *out, const npu_ir_graph *graph, const npu_ir_port *ports,
                      size_t count)
{
    npu_put_varint(out, count);
    for (size_t i = 0; i < count; i++) {
        npu_put_string(out, ports[i].name);
        npu_put_u8(out, (uint8_t)(ports[i].codes ? ports[i].codes : ports[i].type));
        npu_put_signed(out, ports[i].buffer);
        npu_put_varint(out, (uint64_t)ports[i].shape.rank);
        for (int d = 0; d < ports[i].shape.rank; d++)
            npu_put_signed(out, ports[i].shape.dims[d]);
        npu_put_elements(out, ports[i].fixed, ports[i].type, &ports[i].shape);
        bool is_coded = ports[i].coding.scale > 0;
        npu_put_u8(out, (uint8_t)(ports[i].is_counted | is_coded << 1));
        if (is_coded)
            npu_coding_write(out, ports[i].coding);
        if (ports[i].is_counted) {
            npu_put_signed(out, ports[i].counted_axis);
            npu_put_signed(out, ports[i].count_buffer);
        }
        if (graph->buffers.items[ports[i].buffer].is_state) {
            npu_put_signed(out, ports[i].has_scales ? ports[i].scale_buffer : NPU_IR_NONE);
            npu_state_layout_write(out, &ports[i].layout);
        }
    }
}

const void *npu_ir_serialize(npu_scope *scope, const npu_ir_graph *graph, size_t *size)
{
    npu_writer out = {0};
    npu_put_varint(&out, NPU_IR_FORMAT_VERSION);
    npu_put_varint(&out, graph->notices.count);
    for (size_t i = 0; i < graph->notices.count; i++)
        npu_put_string(&out, graph->notices.items[i]);
    npu_put_varint(&out, graph->assumptions);
    if (graph->assumptions & NPU_IR_SAME_INPUTS)
        npu_put_u64(&out, graph->inputs_hash);
    /* Terms are numbered by this list of names, so that the enum is free to change. */
    npu_put_varint(&out, NPU_IR_TERM_KINDS);
    for (int kind = 0; kind < NPU_IR_TERM_KINDS; kind++)
        npu_put_string(&out, npu_ir_term_info(kind)->name);
    npu_put_string(&out, graph->name);
    npu_put_u64(&out, graph->hash);
    npu_put_signed(&out, graph->batch_size);
    npu_put_varint(&out, graph->buffers.count);
    for (size_t i = 0; i < graph->buffers.count; i++)
        put_buffer(&out, &graph->buffers.items[i]);
    put_ports(&out, graph, graph->inputs.items, graph->inputs.count);
    put_ports(&out, graph, graph->outputs.items, graph->outputs.count);
    npu_put_varint(&out, graph->regions.count);
    for (size_t i = 0; i < graph->regions.count; i++)
        npu_region_info_write(&out, &graph->regions.items[i]);
    npu_put_varint(&out, graph->ops.count);
    for (size_t i = 0; i < graph->ops.count; i++)
        put_op(&out, &graph->ops.items[i]);
    npu_put_varint(&out, graph->traps.count);
    for (size_t i = 0; i < graph->traps.count; i++)
        npu_trap_write(&out, &graph->traps.items[i]);
    const void *bytes = npu_writer_finish(&out, size, scope->arena);
    if (!bytes)
        npu_throw_memory(scope);
    return bytes;
}
