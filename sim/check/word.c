#include "sim/check/word.h"

#include "sim/arithmetic/operations.h"

/* `a` and `b` are the operands' tainted bits, and `x` and `y` their values. */
static uint32_t result_bits(npu_op op, uint32_t a, uint32_t b, uint32_t x, uint32_t y)
{
    switch (op) {
    case NPU_OP_AND:
    case NPU_OP_ANDI: return (a | b) & (a | x) & (b | y);
    case NPU_OP_ANDN: return (a | b) & (a | x) & (b | ~y);
    case NPU_OP_OR:
    case NPU_OP_ORI: return (a | b) & (a | ~x) & (b | ~y);
    case NPU_OP_XOR:
    case NPU_OP_XORI:
    case NPU_OP_FMV_X_W:
    case NPU_OP_FMV_W_X: return a | b;
    case NPU_OP_ADD:
    case NPU_OP_ADDI:
    case NPU_OP_SUB: return y || b ? (a | b) | -(a | b) : a; /* a carry goes only up */
    case NPU_OP_SLL:
    case NPU_OP_SLLI: return b ? UINT32_MAX : a << y % 32;
    case NPU_OP_SRL:
    case NPU_OP_SRLI: return b ? UINT32_MAX : a >> y % 32;
    case NPU_OP_SRA:
    case NPU_OP_SRAI: return b ? UINT32_MAX : (uint32_t)((int32_t)a >> y % 32);
    case NPU_OP_SEXT_B: return (uint32_t)(int8_t)a;
    case NPU_OP_SEXT_H: return (uint32_t)(int16_t)a;
    case NPU_OP_ZEXT_H: return a & UINT16_MAX;
    default: return UINT32_MAX;
    }
}

npu_tainted_word npu_taint_result(const npu_insn *insn, const npu_tainted_word sources[3],
                                  uint32_t x, uint32_t y)
{
    if (npu_op_table[insn->op].immediate)
        y = (uint32_t)insn->imm;
    return npu_tainted(
        result_bits(insn->op, sources[0].bits, sources[1].bits, x, y),
        npu_either(sources[0].taint, npu_either(sources[1].taint, sources[2].taint)));
}

npu_tainted_word npu_taint_access(const npu_insn *insn, const npu_shadow *shadow, uint64_t offset,
                                  npu_tainted_word stored, uint32_t pc)
{
    npu_immediate form = npu_op_table[insn->op].immediate;
    bool replaces =
        form != NPU_IMM_ORDER || insn->op == NPU_OP_AMOSWAP_W || insn->op == NPU_OP_SC_W;
    npu_tainted_word loaded = {0};
    for (uint32_t i = 0, size = npu_access_bytes(insn->op); i < size; i++) {
        npu_taint old = npu_shadow_byte(shadow, offset + i, pc);
        npu_taint fresh = stored.bits >> 8 * i & UINT8_MAX ? stored.taint : 0;
        loaded = (npu_tainted_word){loaded.bits | (old ? 0xffU << 8 * i : 0),
                                    npu_either(loaded.taint, old)};
        if (form != NPU_IMM_LOAD)
            npu_shadow_write(shadow, offset + i, 1, replaces ? fresh : npu_either(old, fresh));
    }
    bool extends = insn->op == NPU_OP_LB || insn->op == NPU_OP_LH;
    return npu_tainted(extends ? UINT32_MAX : loaded.bits,
                       insn->op == NPU_OP_SC_W ? 0 : loaded.taint);
}
