#include "compiler/backend/indirect.h"

#include "base/math.h"
#include "compiler/backend/estimate.h"
#include "compiler/backend/generate.h"
#include "compiler/ir/access.h"
#include "compiler/ir/body.h"
#include "object/program.h"

enum { INDICES = 1 };

/* Going indirect makes the timing depend on data, so it has to be this much faster. */
#define REQUIRED_GAIN 2.0

/* The loop's registers. Those of constants are free, as no expression is in progress. */
enum {
    INDEX = NPU_REG_SPARE,
    LOW,
    HIGH,
    DESCRIPTOR = NPU_REG_CONSTANTS,
    LIMIT,
    INDEX_STRIDE,
    INDEX_AT,
    ROW_AT,
    TABLE_LOW,
    TABLE_HIGH,
    LEFT,
    STEP,
};

typedef struct {
    npu_emitter *emitter;
    const npu_kernel *kernel;
    const npu_operand *rows, *indices;
    npu_op transfer;
    int64_t table;                    /* external address at index 0 */
    int64_t strides[NPU_IR_MAX_DIMS]; /* of the table, in bytes */
    npu_dims loops;                   /* the dimensions outside a row */
    bool is_routed;                   /* so that a timing-only run takes any row for each index */
} walk;

static int table_operand(const npu_ir_op *op)
{
    return op->kind == NPU_IR_GATHER ? 0 : NPU_OUTPUT;
}

bool npu_goes_indirect(const npu_placed_op *placed, const npu_costs *costs, int64_t room)
{
    const npu_ir_op *op = placed->op;
    if ((op->kind != NPU_IR_GATHER && op->kind != NPU_IR_SCATTER) ||
        placed->graph->buffers.items[op->inputs[INDICES].buffer].type != NPU_I32)
        return false;
    const npu_ir_access *table = npu_op_access(op, table_operand(op));
    const npu_ir_axis *axis = &table->axes[op->indexed_axis];
    int64_t element = npu_dtype_bytes(placed->graph->buffers.items[table->buffer].type);
    if (placed->placement->homes[table->buffer].in_ocm ||
        npu_access_is_padded(op, &op->inputs[0]) ||
        npu_access_is_padded(op, &op->inputs[INDICES]) || axis->size > INT32_MAX ||
        axis->stride * element > INT32_MAX)
        return false;
    if (axis->size * npu_min(axis->stride * element, NPU_EXT_REQUEST_BYTES) > room / 3)
        return true;
    double rows = 1;
    for (int d = 0; d < op->rank; d++)
        if (npu_ir_moves(op, &op->inputs[INDICES], d) || npu_ir_stride(table, d) >= axis->stride)
            rows *= (double)op->extent[d];
    npu_range span = npu_access_span(table, 0);
    double needed = (double)npu_needed_bytes(placed->graph, op, table_operand(op));
    return REQUIRED_GAIN *
               (rows * NPU_INDIRECT_ROW_CYCLES + npu_estimate_transfers(costs, needed, 0)) <
           npu_estimate_transfers(costs, (double)((span.end - span.begin) * element), 0);
}

/* A row is what one index selects, contiguous on both sides. Returns its bytes. */
static int64_t find_row(walk *state)
{
    const npu_kernel *kernel = state->kernel;
    unsigned alike = 0; /* on both sides */
    for (int d = 0; d < kernel->rank; d++)
        if (kernel->extent[d] > 1 && !state->indices->dims[d].stride &&
            state->strides[d] == state->rows->dims[d].stride)
            alike |= 1u << d;
    unsigned apart = alike;
    int64_t bytes =
        npu_ir_take_run(&apart, kernel->extent, state->strides, npu_dtype_bytes(state->rows->type));
    /* The longest of the others goes last, since it is the one that the program loops over. */
    npu_dims *loops = &state->loops;
    for (int d = 0; d < kernel->rank; d++) {
        if ((alike & ~apart) >> d & 1)
            continue;
        int at = loops->count++;
        for (; at > 0 && kernel->extent[loops->at[at - 1]] > kernel->extent[d]; at--)
            loops->at[at] = loops->at[at - 1];
        loops->at[at] = d;
        loops->points *= kernel->extent[d];
    }
    return bytes;
}

static void compute(npu_emitter *emitter, npu_op op, int rd, int rs1, int rs2)
{
    npu_emit(emitter, (npu_insn){.op = op, .rd = rd, .rs1 = rs1, .rs2 = rs2});
}

static void advance(npu_emitter *emitter, int reg, int64_t amount)
{
    if (!(uint32_t)amount)
        return;
    npu_emit_constant(emitter, STEP, (uint32_t)amount);
    compute(emitter, NPU_OP_ADD, reg, reg, STEP);
}

static void advance_table(npu_emitter *emitter, int64_t amount)
{
    advance(emitter, TABLE_LOW, amount);
    if ((uint32_t)amount) {
        compute(emitter, NPU_OP_SLTU, STEP, TABLE_LOW, STEP);
        compute(emitter, NPU_OP_ADD, TABLE_HIGH, TABLE_HIGH, STEP);
    }
    advance(emitter, TABLE_HIGH, (int64_t)((uint64_t)amount >> 32));
}

static void transfer_row(const walk *state)
{
    enum { SKIPPED_BYTES = 8 * 4 };
    npu_emitter *emitter = state->emitter;
    if (state->is_routed)
        npu_emit_constant(emitter, INDEX, 0);
    npu_emit(emitter, (npu_insn){.op = NPU_OP_LW, .rd = INDEX, .rs1 = INDEX_AT});
    npu_emit(emitter,
             (npu_insn){.op = NPU_OP_BGEU, .rs1 = INDEX, .rs2 = LIMIT, .imm = SKIPPED_BYTES});
    compute(emitter, NPU_OP_MUL, LOW, INDEX, INDEX_STRIDE);
    compute(emitter, NPU_OP_MULHU, HIGH, INDEX, INDEX_STRIDE);
    compute(emitter, NPU_OP_ADD, LOW, LOW, TABLE_LOW);
    compute(emitter, NPU_OP_SLTU, INDEX, LOW, TABLE_LOW);
    compute(emitter, NPU_OP_ADD, HIGH, HIGH, TABLE_HIGH);
    compute(emitter, NPU_OP_ADD, HIGH, HIGH, INDEX);
    npu_emit(emitter,
             (npu_insn){
                 .op = state->transfer, .rs1 = DESCRIPTOR, .rs2 = ROW_AT, .rs3 = LOW, .rs4 = HIGH});
}

/* One pass of the innermost loop. */
static void transfer_rows(const walk *state, int64_t pass)
{
    npu_emitter *emitter = state->emitter;
    int64_t index_at = NPU_OCM_WINDOW + state->indices->address;
    int64_t row_at = state->rows->address;
    int64_t table = state->table;
    for (int i = 0; i + 1 < state->loops.count; i++) {
        int d = state->loops.at[i];
        int64_t index = pass % state->kernel->extent[d];
        pass /= state->kernel->extent[d];
        index_at += index * state->indices->dims[d].stride;
        row_at += index * state->rows->dims[d].stride;
        table += index * state->strides[d];
    }
    npu_emit_constant(emitter, INDEX_AT, (uint32_t)index_at);
    npu_emit_constant(emitter, ROW_AT, (uint32_t)row_at);
    npu_emit_constant(emitter, TABLE_LOW, (uint32_t)table);
    npu_emit_constant(emitter, TABLE_HIGH, (uint32_t)((uint64_t)table >> 32));
    if (!state->loops.count) {
        transfer_row(state);
        return;
    }
    int d = state->loops.at[state->loops.count - 1];
    npu_emit_constant(emitter, LEFT, (uint32_t)state->kernel->extent[d]);
    size_t top = emitter->code.count;
    transfer_row(state);
    advance(emitter, INDEX_AT, state->indices->dims[d].stride);
    advance(emitter, ROW_AT, state->rows->dims[d].stride);
    advance_table(emitter, state->strides[d]);
    npu_emit(emitter, (npu_insn){.op = NPU_OP_ADDI, .rd = LEFT, .rs1 = LEFT, .imm = -1});
    npu_emit_branch_back(emitter, LEFT, 0, top);
}

/* For the rows whose index is out of range: a copy from an operand of which no element exists. */
static void fill_with_pad(npu_emitter *emitter, const npu_kernel *kernel)
{
    npu_ir_term load = {.kind = NPU_IR_LOAD};
    npu_ir_op copy = {.kind = NPU_IR_MAP, .result = {&load, 1}};
    npu_kernel padding = *kernel;
    padding.op = &copy;
    padding.operands[0] = (npu_operand){.type = kernel->operands[NPU_OUTPUT].type,
                                        .pad = kernel->op->inputs[0].pad,
                                        .guard_count = 1};
    npu_kernel_simplify(&padding);
    npu_generate_move(emitter, &padding);
}

void npu_generate_indirect(npu_emitter *emitter, const npu_kernel *kernel,
                           const npu_placed_op *placed, const npu_block *block)
{
    const npu_ir_op *op = placed->op;
    bool gathers = op->kind == NPU_IR_GATHER;
    const npu_ir_access *table = npu_op_access(op, table_operand(op));
    walk state = {.emitter = emitter,
                  .kernel = kernel,
                  .rows = &kernel->operands[gathers ? NPU_OUTPUT : 0],
                  .indices = &kernel->operands[INDICES],
                  .transfer = gathers ? NPU_OP_DMA_LOAD : NPU_OP_DMA_STORE,
                  .loops.points = 1,
                  .is_routed = npu_ir_region_routes(placed->graph, op)};
    int64_t element = npu_dtype_bytes(state.rows->type);
    state.table = (int64_t)placed->placement->homes[table->buffer].ext_address +
                  npu_access_first(table) * element;
    for (int d = 0; d < op->rank; d++) {
        state.strides[d] = npu_ir_stride(table, d) * element;
        state.table += block->start[d] * state.strides[d];
    }
    npu_dma_descriptor row = {(uint32_t)find_row(&state), 0, .count = {1, 1, 1}};
    const npu_ir_axis *axis = &table->axes[op->indexed_axis];

    if (gathers)
        fill_with_pad(emitter, kernel);
    npu_emit_constant(emitter, DESCRIPTOR, npu_emitter_add_dma(emitter, &row));
    npu_emit_constant(emitter, LIMIT, (uint32_t)axis->size);
    npu_emit_constant(emitter, INDEX_STRIDE, (uint32_t)(axis->stride * element));
    npu_emit_settle(emitter);
    int64_t passes =
        state.loops.points /
        (state.loops.count ? kernel->extent[state.loops.at[state.loops.count - 1]] : 1);
    for (int64_t pass = 0; pass < passes; pass++)
        transfer_rows(&state, pass);
    npu_emit(emitter, (npu_insn){.op = gathers ? NPU_OP_WAIT_LOAD : NPU_OP_WAIT_STORE});
}
