#include "toolchain/launch/starter.h"

#include "isa/abi.h"
#include "isa/encoding.h"
#include "object/executable.h"

void npu_starter_put(npu_starter *code, npu_insn insn)
{
    uint32_t words[2];
    size_t count = npu_insn_encode(words, &insn);
    for (size_t i = 0; i < count; i++)
        NPU_PUSH(code->scope, &code->words, words[i]);
}

void npu_starter_constant(npu_starter *code, uint8_t rd, uint32_t value)
{
    npu_insn insns[2];
    for (int i = 0, count = npu_load_immediate(insns, rd, value); i < count; i++)
        npu_starter_put(code, insns[i]);
}

void npu_starter_exit(npu_starter *code)
{
    npu_starter_constant(code, NPU_A0, 0);
    npu_starter_constant(code, NPU_A7, NPU_EXIT_CALL);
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
