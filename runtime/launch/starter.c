#include "runtime/launch/starter.h"

#include "isa/executable.h"
#include "runtime/launch/plan.h"

enum { A0 = 10, A7 = 17, LINUX_EXIT = 93 };

void npu_starter_put(npu_starter *code, npu_insn insn)
{
    uint32_t words[2];
    size_t count = npu_insn_encode(words, &insn);
    for (size_t i = 0; i < count; i++)
        NPU_PUSH(code->scope, &code->words, words[i]);
}

void npu_starter_constant(npu_starter *code, uint8_t rd, uint32_t value)
{
    uint32_t upper = (value + 0x800) & ~0xfffU;
    int32_t lower = (int32_t)(value - upper);
    if (upper)
        npu_starter_put(code, (npu_insn){NPU_OP_LUI, .rd = rd, .imm = (int32_t)upper});
    if (lower || !upper)
        npu_starter_put(code,
                        (npu_insn){NPU_OP_ADDI, .rd = rd, .rs1 = upper ? rd : 0, .imm = lower});
}

void npu_starter_exit(npu_starter *code)
{
    npu_starter_constant(code, A0, 0);
    npu_starter_constant(code, A7, LINUX_EXIT);
    npu_starter_put(code, (npu_insn){.op = NPU_OP_ECALL});
}

void npu_starter_install(const npu_starter *code, npu_program *program)
{
    uint64_t bytes = code->words.count * sizeof *code->words.items;
    npu_program_add_segment(
        code->scope, program,
        (npu_segment){NPU_SEGMENT_CODE, NPU_STARTER_BASE, bytes, code->words.items, bytes});
    program->entry = NPU_STARTER_BASE;
}
