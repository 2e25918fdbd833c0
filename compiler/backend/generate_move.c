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
    int64_t pitch = npu_dtype_bytes(from->type) * (has_runs ? run : 1) *
                    npu_kernel_dims(kernel, NPU_IN_STRIP).points;
    npu_flow_of_points(flow, kernel, from, structure, repeat, pitch);
    if (run == 1)
        return;
    int last = kernel->rank - 1;
    flow->pattern.lanes.rank--;
    npu_space_add(&flow->pattern.lanes, from, last, kernel->extent[last] / run, run);
    if (has_runs)
        npu_space_add(&flow->pattern.inner, from, last, run, 1);
}

typedef struct {
    int64_t run, index_bytes; /* of an item */
    int64_t items, repeat;    /* in all, and of each PE in a tile */
} tiling;

static tiling choose_tiling(const npu_kernel *kernel, const npu_structure *structure)
{
    tiling t = {.run = run_length(kernel), .index_bytes = kernel->op->kind == NPU_IR_MAP ? 0 : 4};
    int64_t elements = t.run * npu_kernel_dims(kernel, NPU_IN_STRIP).points;
    int64_t item_bytes =
        elements * npu_dtype_bytes(kernel->operands[NPU_OUTPUT].type) + t.index_bytes;
    t.items = npu_kernel_dims(kernel, NPU_IR_PARALLEL).points / t.run;
    t.repeat =
        npu_min(npu_ceil_div(t.items, npu_pe_count(structure)), structure->lrm_bytes / item_bytes);
    return t;
}

/* Orders a copy's points for the bus, in strips if the source too moves along those. */
static void arrange_copy(npu_kernel *kernel, const npu_structure *structure)
{
    enum { LEAST_ITEMS_FOR_STRIPS = 32 };
    int64_t repeat = choose_tiling(kernel, structure).repeat;
    npu_arrange_points(kernel, structure, repeat, repeat);
    if (repeat < LEAST_ITEMS_FOR_STRIPS)
        return;
    npu_kernel cut = *kernel;
    npu_arrange_strips(&cut, structure, npu_bus_cycles_per_item(kernel, structure, repeat));
    npu_dims strip = npu_kernel_dims(&cut, NPU_IN_STRIP);
    if (npu_operands_moving(&cut, &strip) >> kernel->op->result.terms[0].value & 1)
        *kernel = cut;
}

double npu_move_issues(const npu_kernel *kernel, const npu_structure *structure)
{
    tiling t = choose_tiling(kernel, structure);
    return 2 * (double)npu_ceil_div(t.items, t.repeat * npu_pe_count(structure));
}

void npu_generate_move(npu_emitter *emitter, const npu_kernel *given)
{
    npu_kernel arranged = *given;
    const npu_kernel *kernel = &arranged;
    const npu_structure *structure = emitter->structure;
    npu_ir_op_kind kind = kernel->op->kind;
    if (kind == NPU_IR_MAP)
        arrange_copy(&arranged, structure);
    tiling t = choose_tiling(kernel, structure);
    int64_t lrm = t.repeat * t.index_bytes;

    npu_flow source;
    npu_flow target;
    npu_flow indices;
    flow_of_runs(&source, kernel, kind == NPU_IR_MAP ? (int)kernel->op->result.terms[0].value : 0,
                 structure, t.run, t.repeat);
    flow_of_runs(&target, kernel, NPU_OUTPUT, structure, t.run, t.repeat);
    if (t.index_bytes)
        flow_of_runs(&indices, kernel, INDICES, structure, t.run, t.repeat);
    for (int64_t first = 0; first < t.items; first += t.repeat * npu_pe_count(structure)) {
        npu_tile tile = {(uint32_t)first, 0};
        if (t.index_bytes)
            npu_emit_fill(emitter, &indices, tile, 0);
        npu_emit_indexed(emitter, kind == NPU_IR_GATHER ? NPU_OP_FILL_INDEXED : NPU_OP_FILL,
                         &source, tile, lrm, 0);
        npu_emit_indexed(emitter, kind == NPU_IR_SCATTER ? NPU_OP_DRAIN_INDEXED : NPU_OP_DRAIN,
                         &target, tile, lrm, 0);
    }
}
