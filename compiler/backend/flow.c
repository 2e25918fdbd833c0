#include "compiler/backend/flow.h"

#include "compiler/ir/body.h"
#include "object/program.h"

enum { VALUE = NPU_REG_SPARE, WORD_BYTES = 4 };

/* No other code of a model uses these. */
static const uint8_t COUNTERS[NPU_IR_MAX_NESTED_LOOPS] = {31, 30, 4, 3, NPU_REG_CHOICE};

static void emit_address(npu_emitter *emitter, const npu_kernel *kernel, int operand)
{
    npu_emit_constant(emitter, VALUE,
                      (uint32_t)(NPU_OCM_WINDOW + kernel->operands[operand].address));
}

void npu_emit_pass_count(npu_emitter *emitter, npu_open_bodies *open, const npu_kernel *kernel)
{
    npu_emit_settle(emitter);
    if (!npu_ir_is_loop(kernel->op))
        return;
    bool begins = kernel->op->kind == NPU_IR_BEGIN;
    open->loops += begins;
    uint8_t counter = COUNTERS[open->loops - 1];
    npu_emit(
        emitter,
        (npu_insn){.op = NPU_OP_ADDI, .rd = counter, .rs1 = begins ? 0 : counter, .imm = !begins});
    emit_address(emitter, kernel, NPU_OUTPUT);
    npu_emit(emitter, (npu_insn){.op = NPU_OP_SW, .rs1 = VALUE, .rs2 = counter});
}

/* What a timing-only run keeps: each choice in turn, and after the even passes -1. */
static void emit_even_choice(npu_emitter *emitter, const npu_ir_op *op, uint8_t counter)
{
    enum { CHOICE = NPU_REG_CHOICE };
    npu_emit_constant(emitter, VALUE, (uint32_t)op->choices);
    npu_emit(emitter, (npu_insn){.op = NPU_OP_REMU, .rd = CHOICE, .rs1 = counter, .rs2 = VALUE});
    npu_emit_constant(emitter, VALUE, (uint32_t)op->even_passes);
    npu_emit(emitter, (npu_insn){.op = NPU_OP_SLTU, .rd = VALUE, .rs1 = counter, .rs2 = VALUE});
    npu_emit(emitter, (npu_insn){.op = NPU_OP_ADDI, .rd = VALUE, .rs1 = VALUE, .imm = -1});
    npu_emit(emitter, (npu_insn){.op = NPU_OP_OR, .rd = CHOICE, .rs1 = CHOICE, .rs2 = VALUE});
}

static void skip_jump_if_choice(npu_emitter *emitter, const npu_kernel *kernel, bool wanted)
{
    npu_emit(emitter, (npu_insn){.op = NPU_OP_LW, .rd = NPU_REG_CHOICE, .rs1 = VALUE});
    npu_emit_constant(emitter, VALUE, (uint32_t)kernel->op->choices);
    npu_emit(emitter, (npu_insn){.op = wanted ? NPU_OP_BLTU : NPU_OP_BGEU,
                                 .rs1 = NPU_REG_CHOICE,
                                 .rs2 = VALUE,
                                 .imm = (1 + NPU_FAR_JUMP_WORDS) * WORD_BYTES});
}

/* Skips the far jump that follows, if the op's condition is as wanted. */
static void skip_jump_if(npu_emitter *emitter, const npu_kernel *kernel, bool wanted)
{
    emit_address(emitter, kernel, 0);
    if (kernel->op->choices) {
        skip_jump_if_choice(emitter, kernel, wanted);
        return;
    }
    npu_emit(emitter,
             (npu_insn){.op = kernel->operands[0].type == NPU_BOOL ? NPU_OP_LBU : NPU_OP_LW,
                        .rd = VALUE,
                        .rs1 = VALUE});
    npu_emit(emitter, (npu_insn){.op = wanted != kernel->op->negates ? NPU_OP_BNE : NPU_OP_BEQ,
                                 .rs1 = VALUE,
                                 .imm = (1 + NPU_FAR_JUMP_WORDS) * WORD_BYTES});
}

static void emit_repeat(npu_emitter *emitter, const npu_kernel *kernel, uint8_t counter,
                        size_t start)
{
    const npu_ir_op *op = kernel->op;
    size_t out = 0;
    if (op->passes) {
        npu_emit_constant(emitter, VALUE, (uint32_t)op->passes);
        npu_emit(emitter, (npu_insn){.op = op->input_count ? NPU_OP_BNE : NPU_OP_BEQ,
                                     .rs1 = counter,
                                     .rs2 = VALUE,
                                     .imm = (1 + NPU_FAR_JUMP_WORDS) * WORD_BYTES});
        out = op->input_count ? npu_emit_far_jump(emitter, 0) : 0;
    }
    if (op->input_count)
        skip_jump_if(emitter, kernel, false);
    npu_emit_far_jump(emitter, start);
    if (out)
        npu_land_far_jump(emitter, out);
}

void npu_emit_jumps(npu_emitter *emitter, npu_open_bodies *open, const npu_kernel *kernel)
{
    const npu_ir_op *op = kernel->op;
    npu_emit_junction(emitter);
    if (op->choices)
        emit_even_choice(emitter, op, COUNTERS[open->loops - 1]);
    if (op->kind == NPU_IR_BEGIN) {
        if (op->input_count) {
            skip_jump_if(emitter, kernel, true);
            npu_emit_far_jump(emitter, 0);
        }
        NPU_PUSH(emitter->scope, &open->starts, emitter->code.count);
        return;
    }
    size_t start = open->starts.items[--open->starts.count];
    if (npu_ir_is_loop(op))
        emit_repeat(emitter, kernel, COUNTERS[--open->loops], start);
    if (npu_ir_partner(op)->input_count)
        npu_land_far_jump(emitter, start - NPU_FAR_JUMP_WORDS);
}
