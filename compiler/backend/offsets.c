#include "compiler/backend/offsets.h"

#include "compiler/backend/assembly.h"
#include "compiler/backend/attention_pass.h"
#include "compiler/backend/early_end.h"
#include "compiler/ir/access.h"

const npu_ir_access *npu_offset_input(const npu_ir_op *op)
{
    return &op->inputs[op->kind == NPU_IR_ATTEND ? NPU_IR_LENGTH : 1];
}

/* One DMA has one offset, and no negative stride. */
static void limit_displaced_blocks(npu_ir_op *op)
{
    for (int d = 0; d < op->rank; d++)
        op->largest_block[d] = npu_ir_moves(op, npu_offset_input(op), d) ||
                               npu_ir_stride(op->inputs, d) < 0 ||
                               npu_ir_stride(&op->output, d) < 0;
}

const npu_ir_graph *npu_fit_offsets(npu_scope *scope, const npu_ir_graph *graph,
                                    const npu_structure *structure)
{
    graph = npu_fit_early_end(scope, graph);
    const npu_ir_op *first = graph->ops.items;
    while (first < NPU_END(graph->ops) && !first->trap && first->kind != NPU_IR_ATTEND)
        first++;
    if (first == NPU_END(graph->ops))
        return graph;
    npu_ir_graph *fitted = npu_copy(scope, graph, 1, sizeof *graph);
    fitted->ops.items = npu_copy(scope, graph->ops.items, graph->ops.count, sizeof(npu_ir_op));
    fitted->buffers.items =
        npu_copy(scope, graph->buffers.items, graph->buffers.count, sizeof(npu_ir_buffer));
    for (npu_ir_op *op = fitted->ops.items; op < NPU_END(fitted->ops); op++) {
        if (op->kind == NPU_IR_ATTEND)
            npu_choose_splits(op, graph, structure);
        else if (op->trap)
            limit_displaced_blocks(op);
        if (!op->trap)
            continue;
        npu_ir_buffer *buffer = &fitted->buffers.items[npu_offset_input(op)->buffer];
        buffer->kind = buffer->kind == NPU_IR_TEMPORARY ? NPU_IR_OUTPUT : buffer->kind;
        buffer->placement = NPU_IR_ANYWHERE;
        buffer->is_near = true;
    }
    return fitted;
}

int64_t npu_block_start(const npu_placed_op *placed, const npu_ir_access *access,
                        const npu_block *block)
{
    const npu_home *home = &placed->placement->homes[access->buffer];
    npu_dtype type = placed->graph->buffers.items[access->buffer].type;
    int64_t element = npu_access_first(access);
    for (int d = 0; d < placed->op->rank; d++)
        element += block->start[d] * npu_ir_stride(access, d);
    return home->in_ocm ? home->ocm_address + npu_home_offset(home, type, element)
                        : (int64_t)home->ext_address + element * npu_dtype_bytes(type);
}

void npu_emit_offset(npu_emitter *emitter, int rd, const npu_placed_op *placed,
                     const npu_block *block, int64_t most)
{
    enum { LIMIT = NPU_REG_SPARE };
    uint64_t address = (uint64_t)npu_block_start(placed, npu_offset_input(placed->op), block);
    npu_emit_claim(
        emitter, NPU_NO_QUEUE,
        &(npu_claim){.count = 1, .accesses = {{address, address + 4, NPU_IN_EXTERNAL, false}}});
    npu_emit_constant(emitter, rd, (uint32_t)address);
    npu_emit_immediate(emitter, NPU_OP_LW, rd, rd, 0);
    npu_emit_constant(emitter, LIMIT, (uint32_t)most + 1);
    npu_emit_trap_site(emitter, placed->op->trap - 1);
    npu_emit(emitter,
             (npu_insn){NPU_OP_TRAP_GEU, .rs1 = (uint8_t)rd, .rs2 = (uint8_t)rd, .rs3 = LIMIT,
                        .on_lanes = true,
                        .scalar_sources = NPU_SCALAR_RS1 | NPU_SCALAR_RS2 | NPU_SCALAR_RS3});
}
