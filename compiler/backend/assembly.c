#include "compiler/backend/assembly.h"

#include <assert.h>

#include "base/math.h"

enum { DESCRIPTOR = NPU_REG_SPARE, WORD, SPARE, WORD_BYTES = 4 };

void npu_emit_add(npu_emitter *emitter, int rd, int rs1, int64_t constant)
{
    if (!npu_fits_immediate((uint32_t)constant)) {
        npu_emit_constant(emitter, SPARE, (uint32_t)constant);
        npu_emit_registers(emitter, NPU_OP_ADD, rd, rs1, SPARE);
    } else if (constant || rd != rs1) {
        npu_emit_immediate(emitter, NPU_OP_ADDI, rd, rs1, (int32_t)constant);
    }
}

void npu_emit_multiply(npu_emitter *emitter, int rd, int rs1, int64_t constant)
{
    if (constant <= 0 || constant & (constant - 1)) {
        npu_emit_constant(emitter, SPARE, (uint32_t)constant);
        npu_emit_registers(emitter, NPU_OP_MUL, rd, rs1, SPARE);
    } else if (constant > 1 || rd != rs1) {
        npu_emit_immediate(emitter, NPU_OP_SLLI, rd, rs1, npu_log2((uint64_t)constant));
    }
}

void npu_emit_displace(npu_emitter *emitter, int low, int index, uint32_t bytes)
{
    int high = low + 1;
    npu_emit_constant(emitter, SPARE, bytes);
    npu_emit_registers(emitter, NPU_OP_MULHU, SPARE, index, SPARE);
    npu_emit_registers(emitter, NPU_OP_ADD, high, high, SPARE);
    npu_emit_multiply(emitter, SPARE, index, bytes);
    npu_emit_registers(emitter, NPU_OP_ADD, low, low, SPARE);
    npu_emit_registers(emitter, NPU_OP_SLTU, SPARE, low, SPARE);
    npu_emit_registers(emitter, NPU_OP_ADD, high, high, SPARE);
}

static npu_op opposite(npu_op branch)
{
    switch (branch) {
    case NPU_OP_BEQ: return NPU_OP_BNE;
    case NPU_OP_BNE: return NPU_OP_BEQ;
    case NPU_OP_BLT: return NPU_OP_BGE;
    default: assert(branch == NPU_OP_BGE); return NPU_OP_BLT;
    }
}

/* A branch round a jump, since the code between may be long. */
size_t npu_emit_skip(npu_emitter *emitter, npu_op op, int rs1, int rs2)
{
    npu_emit(emitter, (npu_insn){opposite(op), .rs1 = (uint8_t)rs1, .rs2 = (uint8_t)rs2,
                                 .imm = 2 * WORD_BYTES});
    npu_emit(emitter, (npu_insn){.op = NPU_OP_EBREAK});
    return emitter->code.count - 1;
}

void npu_land_skip(npu_emitter *emitter, size_t place)
{
    size_t here = emitter->code.count;
    emitter->code.count = place;
    npu_emit_immediate(emitter, NPU_OP_JAL, 0, 0, (int64_t)(here - place) * WORD_BYTES);
    emitter->code.count = here;
}

void npu_emit_variable_descriptor(npu_emitter *emitter, npu_describe_fn *describe,
                                  const void *context, int first, int second)
{
    enum { BASE = NPU_PROBED_EXTENT };
    uint32_t words[NPU_DESCRIPTOR_MAX_WORDS], moved[2][NPU_DESCRIPTOR_MAX_WORDS];
    size_t count = describe(words, context, (int64_t[]){BASE, BASE});
    describe(moved[0], context, (int64_t[]){BASE + 1, BASE});
    describe(moved[1], context, (int64_t[]){BASE, BASE + 1});
    npu_emit_constant(emitter, DESCRIPTOR, npu_emitter_add_variables(emitter, words, count));
    for (size_t w = 0; w < count; w++) {
        bool by_second = moved[1][w] != words[w];
        int32_t gain = (int32_t)(moved[by_second][w] - words[w]);
        int32_t rest = (int32_t)(words[w] - BASE * (uint32_t)gain);
        int value = by_second ? second : first;
        assert(!by_second || moved[0][w] == words[w]);
        if (!gain)
            continue;
        if (gain != 1 || rest) {
            npu_emit_multiply(emitter, WORD, value, gain);
            npu_emit_add(emitter, WORD, WORD, rest);
            value = WORD;
        }
        npu_emit(emitter, (npu_insn){NPU_OP_SW, .rs1 = DESCRIPTOR, .rs2 = (uint8_t)value,
                                     .imm = (int32_t)w * WORD_BYTES});
    }
}
