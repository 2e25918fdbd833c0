#include "compiler/backend/control_call.h"

#include <inttypes.h>

#include "base/math.h"
#include "base/units.h"
#include "isa/abi.h"
#include "isa/table.h"
#include "object/executable.h"

/* Between the largest pool of descriptors and the windows of kernels on the PEs. */
#define WORKSPACE_BASE 0x50000000u
enum { MAX_WORKSPACE_BYTES = 256 << 20 };
enum { WORD = 4 };

static void fit_tiling(npu_scope *scope, npu_ir_call *call, const char *node, npu_structure core)
{
    npu_ir_control *control = &call->control;
    if (control->tiler) {
        if (call->most_cores)
            core.num_cores = npu_min(core.num_cores, call->most_cores);
        control->tiler->run(scope, call, &core);
        control->array_size = (uint32_t)core.array_size;
        control->macs_per_pe = (uint32_t)core.macs_per_pe;
        control->lrm_bytes = (uint32_t)core.lrm_bytes;
        control->ocm_bytes = (uint32_t)core.ocm_bytes;
    }
    if (control->array_size &&
        (control->array_size != core.array_size || control->macs_per_pe != core.macs_per_pe ||
         control->lrm_bytes != core.lrm_bytes || control->ocm_bytes != core.ocm_bytes))
        npu_throw(scope, NPU_ERR_UNSUPPORTED,
                  "kernel %s of node '%s' was tiled for array_size %" PRIu32
                  ", macs_per_pe %" PRIu32
                  ", lrm_size %s and ocm_size %s, and an ELF does not hold its tiling library; "
                  "for other hardware, give the ONNX model with --custom-ops",
                  call->name, node, control->array_size, control->macs_per_pe,
                  npu_bytes_text(control->lrm_bytes).text, npu_bytes_text(control->ocm_bytes).text);
    if (control->workspace_bytes > MAX_WORKSPACE_BYTES)
        npu_throw(scope, NPU_ERR_UNSUPPORTED,
                  "kernel %s of node '%s' has a workspace of %" PRIu64 " bytes; at most %dMB fit",
                  call->name, node, control->workspace_bytes, MAX_WORKSPACE_BYTES >> 20);
}

/* Weights lie in the graph's order, so those before a near one are near too. */
static void mark_earlier_weights(npu_ir_graph *graph)
{
    bool is_near = false;
    for (size_t b = graph->buffers.count; b-- > 0;) {
        npu_ir_buffer *buffer = &graph->buffers.items[b];
        if (buffer->kind == NPU_IR_CONSTANT)
            is_near = buffer->is_near |= is_near;
    }
}

const npu_ir_graph *npu_fit_control_calls(npu_scope *scope, const npu_ir_graph *graph,
                                          const npu_structure *structure)
{
    if (!npu_ir_has_control_call(graph))
        return graph;
    npu_ir_graph *fitted = npu_copy(scope, graph, 1, sizeof *graph);
    fitted->ops.items = npu_copy(scope, graph->ops.items, graph->ops.count, sizeof(npu_ir_op));
    fitted->ops.capacity = graph->ops.count;
    fitted->buffers.items =
        npu_copy(scope, graph->buffers.items, graph->buffers.count, sizeof(npu_ir_buffer));
    fitted->buffers.capacity = graph->buffers.count;
    for (npu_ir_op *op = fitted->ops.items; op < NPU_END(fitted->ops); op++) {
        if (!npu_ir_calls_control_core(op))
            continue;
        op->call = npu_copy(scope, op->call, 1, sizeof *op->call);
        fit_tiling(scope, op->call, graph->regions.items[op->region].name, *structure);
        for (int i = 0; i < npu_ir_call_buffer_count(op); i++)
            fitted->buffers.items[npu_ir_call_buffer(op, i)].is_near = true;
    }
    mark_earlier_weights(fitted);
    return fitted;
}

/* The regions that the kernel's source names all become its node's. */
static void number_markers(npu_emitter *emitter, const npu_ir_control *control, uint32_t region)
{
    npu_emit_constant(emitter, NPU_T0, region);
    for (uint32_t i = 0; i < control->marker_count; i++) {
        npu_emit_constant(emitter, NPU_T1, control->markers + i * NPU_MARKER_BYTES);
        npu_emit(emitter, (npu_insn){NPU_OP_SW, .rs1 = NPU_T1, .rs2 = NPU_T0});
    }
}

void npu_emit_arguments(npu_emitter *emitter, const uint8_t *block, uint32_t offset, uint32_t size)
{
    for (int32_t at = (int32_t)offset; at < (int32_t)(offset + size); at += WORD) {
        uint32_t word;
        memcpy(&word, block + at, sizeof word);
        bool is_integer = at >= NPU_IR_INTEGER_ARGUMENTS && at < NPU_IR_STACK_ARGUMENTS;
        npu_emit_constant(
            emitter, is_integer ? NPU_A0 + (at - NPU_IR_INTEGER_ARGUMENTS) / WORD : NPU_T0, word);
        if (at < NPU_IR_INTEGER_ARGUMENTS)
            npu_emit(emitter, (npu_insn){NPU_OP_FMV_W_X, .rd = NPU_A0 + at / WORD, .rs1 = NPU_T0});
        else if (!is_integer)
            npu_emit(emitter, (npu_insn){NPU_OP_SW, .rs1 = NPU_SP, .rs2 = NPU_T0,
                                         .imm = at - NPU_IR_STACK_ARGUMENTS});
    }
}

void npu_emit_block_call(npu_emitter *emitter, uint32_t entry, int32_t step)
{
    npu_emit_constant(emitter, NPU_RA, entry);
    npu_emit(emitter, (npu_insn){NPU_OP_JALR, .rd = NPU_RA, .rs1 = NPU_RA});
    npu_emit(emitter,
             (npu_insn){NPU_OP_ADDI, .rd = NPU_BLOCK_INDEX, .rs1 = NPU_BLOCK_INDEX, .imm = step});
}

void npu_generate_control_call(npu_emitter *emitter, const npu_placed_op *placed, uint8_t *block)
{
    const npu_ir_op *op = placed->op;
    const npu_ir_call *call = op->call;
    for (int i = 0; i < npu_ir_call_buffer_count(op); i++) {
        uint32_t address =
            (uint32_t)placed->placement->homes[npu_ir_call_buffer(op, i)].ext_address;
        memcpy(block + call->pointers[i], &address, sizeof address);
    }
    if (call->control.has_workspace)
        memcpy(block + call->control.workspace_pointer, &(uint32_t){WORKSPACE_BASE}, WORD);
    emitter->max_lrm_bytes = emitter->structure->lrm_bytes;
    npu_emit_reset(emitter);
    if (call->core == 0)
        number_markers(emitter, &call->control, (uint32_t)op->region);
    /* The cores share the markers, and the workspace with the previous kernel. */
    if (emitter->structure->num_cores > 1)
        npu_emit_barrier(emitter, false);
    if (call->core >= call->cores)
        return;
    npu_emit_constant(emitter, NPU_SP,
                      NPU_STACK_TOP - call->core * NPU_STACK_BYTES -
                          (uint32_t)npu_round_up(call->block_bytes, NPU_STACK_ALIGN));
    npu_emit_constant(emitter, NPU_BLOCK_INDEX, call->core);
    npu_emit_constant(emitter, NPU_BLOCK_COUNT, call->global_size[0]);
    size_t loop = emitter->code.count;
    npu_emit_arguments(emitter, block, 0, call->block_bytes);
    npu_emit_block_call(emitter, call->entry, (int32_t)call->cores);
    npu_emit(emitter, (npu_insn){NPU_OP_MINU, .rd = NPU_BLOCK_INDEX, .rs1 = NPU_BLOCK_INDEX,
                                 .rs2 = NPU_BLOCK_COUNT});
    npu_emit_branch_back(emitter, NPU_BLOCK_INDEX, NPU_BLOCK_COUNT, loop);
    npu_emit_reset(emitter);
    npu_emit(emitter, (npu_insn){NPU_OP_CSRRW, .imm = NPU_CSR_FCSR});
}

void npu_add_control_memory(npu_scope *scope, npu_program *program, const npu_ir_graph *graph)
{
    if (!npu_ir_has_control_call(graph))
        return;
    uint64_t stack = NPU_STACK_BYTES - NPU_STACK_GUARD_BYTES, workspace = 0;
    for (int64_t core = 0; core < program->info.hw.structure.num_cores; core++)
        npu_program_add_segment(
            scope, program,
            (npu_segment){NPU_SEGMENT_WRITABLE,
                          NPU_STACK_TOP - (uint64_t)core * NPU_STACK_BYTES - stack, stack, NULL,
                          0});
    for (const npu_ir_op *op = graph->ops.items; op < NPU_END(graph->ops); op++)
        if (op->call && op->call->control.workspace_bytes > workspace)
            workspace = op->call->control.workspace_bytes;
    if (!workspace)
        return;
    program->workspace = WORKSPACE_BASE;
    program->info.summary.max_temp_ext_bytes += workspace;
    npu_program_add_segment(
        scope, program, (npu_segment){NPU_SEGMENT_WRITABLE, WORKSPACE_BASE, workspace, NULL, 0});
}
