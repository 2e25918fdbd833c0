/* Flows run in order, so a move needs one buffer and no waits. */
#include "base/math.h"
#include "compiler/backend/generate.h"
#include "compiler/backend/items.h"

enum { INDICES = 1, MAX_RUN_BYTES = 64 };

/* Elements that share an index go to one PE as a run, which takes fewer bank accesses. */
static int64_t run_length(const npu_kernel *kernel)
{
    int last = kernel->rank - 1;
    if (kernel->op->kind == NPU_IR_MAP || last < 0 || kernel->operands[INDICES].dims[last].stride ||
        kernel->operands[INDICES].dims[last].guard)
        return 1;
    int64_t length = MAX_RUN_BYTES / npu_dtype_bytes(kernel->operands[NPU_OUTPUT].type);
    while (kernel->extent[last] % length)
        length--;
    return length;
}

static void flow_of_runs(npu_flow *flow, const npu_kernel *kernel, int operand,
                         const npu_structure *structure, int64_t run, int64_t repeat)
{
    const npu_operand *from = &kernel->operands[operand];
    bool has_runs = kernel->op->kind == NPU_IR_MAP || operand != INDICES;
    int64_t pitch = npu_dtype_bytes(from->type) * (has_runs ? run : 1);
    npu_flow_of_points(flow, kernel, from, structure, repeat, pitch);
    if (run == 1)
        return;
    int last = kernel->rank - 1;
    flow->pattern.lanes.rank--;
    npu_space_add(&flow->pattern.lanes, from, last, kernel->extent[last] / run, run);
    if (has_runs)
        npu_space_add(&flow->pattern.inner, from, last, run, 1);
}

void npu_generate_move(npu_emitter *emitter, const npu_kernel *given)
{
    npu_kernel arranged = *given;
    const npu_kernel *kernel = &arranged;
    const npu_structure *structure = emitter->structure;
    npu_ir_op_kind kind = kernel->op->kind;
    int64_t run = run_length(kernel);
    int64_t index_bytes = kind == NPU_IR_MAP ? 0 : 4;
    int64_t item_bytes = run * npu_dtype_bytes(kernel->operands[NPU_OUTPUT].type) + index_bytes;
    int64_t points = npu_kernel_dims(kernel, NPU_IR_PARALLEL).points / run;
    int64_t repeat =
        npu_min(npu_ceil_div(points, npu_pe_count(structure)), structure->lrm_bytes / item_bytes);
    int64_t lrm = repeat * index_bytes;
    if (kind == NPU_IR_MAP)
        npu_arrange_points(&arranged, structure, repeat, repeat);

    npu_flow source;
    npu_flow target;
    npu_flow indices;
    flow_of_runs(&source, kernel, kind == NPU_IR_MAP ? (int)kernel->op->result.terms[0].value : 0,
                 structure, run, repeat);
    flow_of_runs(&target, kernel, NPU_OUTPUT, structure, run, repeat);
    if (index_bytes)
        flow_of_runs(&indices, kernel, INDICES, structure, run, repeat);
    for (int64_t first = 0; first < points; first += repeat * npu_pe_count(structure)) {
        npu_tile tile = {(uint32_t)first, 0};
        if (index_bytes)
            npu_emit_fill(emitter, &indices, tile, 0);
        npu_emit_indexed(emitter, kind == NPU_IR_GATHER ? NPU_OP_FILL_INDEXED : NPU_OP_FILL,
                         &source, tile, lrm, 0);
        npu_emit_indexed(emitter, kind == NPU_IR_SCATTER ? NPU_OP_DRAIN_INDEXED : NPU_OP_DRAIN,
                         &target, tile, lrm, 0);
    }
}
