#include "isa/encoding.h"

#include "isa/table.h"

enum {
    HAS_RD = NPU_XD | NPU_FD,
    HAS_RS1 = NPU_X1 | NPU_F1 | NPU_U1,
    HAS_RS2 = NPU_X2 | NPU_F2,
    HAS_RS3 = NPU_X3 | NPU_F3,
    PREFIX_FIELDS = 31 << 7 | 7 << 12 | 1 << 20,
};

/* `width` bits of `value`, moved from bit `from` to bit `to`. */
static uint32_t move(uint32_t value, int from, int width, int to)
{
    return (value >> from & ((1U << width) - 1)) << to;
}

static int32_t sign_extend(uint32_t value, int width)
{
    return (int32_t)(value << (32 - width)) >> (32 - width);
}

/* `fields` is the word without its fixed bits. */
static int32_t extract_immediate(npu_immediate kind, uint32_t fields)
{
    switch (kind) {
    case NPU_IMM_NONE: return 0;
    case NPU_IMM_SIGNED:
    case NPU_IMM_LOAD: return (int32_t)fields >> 20;
    case NPU_IMM_STORE: return sign_extend(move(fields, 25, 7, 5) | move(fields, 7, 5, 0), 12);
    case NPU_IMM_BRANCH:
        return sign_extend(move(fields, 31, 1, 12) | move(fields, 7, 1, 11) |
                               move(fields, 25, 6, 5) | move(fields, 8, 4, 1),
                           13);
    case NPU_IMM_UPPER: return (int32_t)(fields & 0xfffff000U);
    case NPU_IMM_JUMP:
        return sign_extend(move(fields, 31, 1, 20) | move(fields, 12, 8, 12) |
                               move(fields, 20, 1, 11) | move(fields, 21, 10, 1),
                           21);
    case NPU_IMM_ORDER: return (int32_t)move(fields, 25, 2, 0);
    default: return (int32_t)(fields >> 20);
    }
}

static uint32_t place_immediate(npu_immediate kind, uint32_t imm)
{
    switch (kind) {
    case NPU_IMM_NONE: return 0;
    case NPU_IMM_STORE: return move(imm, 5, 7, 25) | move(imm, 0, 5, 7);
    case NPU_IMM_BRANCH:
        return move(imm, 12, 1, 31) | move(imm, 11, 1, 7) | move(imm, 5, 6, 25) |
               move(imm, 1, 4, 8);
    case NPU_IMM_UPPER: return imm & 0xfffff000U;
    case NPU_IMM_JUMP:
        return move(imm, 20, 1, 31) | move(imm, 12, 8, 12) | move(imm, 11, 1, 20) |
               move(imm, 1, 10, 21);
    case NPU_IMM_ORDER: return move(imm, 0, 2, 25);
    default: return imm << 20;
    }
}

static bool is_rounding(unsigned mode)
{
    return mode <= NPU_RMM || mode == NPU_DYNAMIC;
}

static bool encode_word(uint32_t *word, const npu_insn *insn, const npu_op_info *info)
{
    uint32_t immediate = place_immediate(info->immediate, (uint32_t)insn->imm) & ~info->mask;
    if (extract_immediate(info->immediate, immediate) != insn->imm ||
        (insn->rd | insn->rs1 | insn->rs2 | insn->rs3 | insn->rs4) > 31 ||
        !is_rounding(insn->rounding))
        return false;
    unsigned has = info->registers;
    *word = info->bits | immediate | (has & HAS_RD ? (uint32_t)insn->rd << 7 : 0) |
            (has & NPU_X4 ? (uint32_t)insn->rs4 << 7 : 0) |
            (has & NPU_RM ? (uint32_t)insn->rounding << 12 : 0) |
            (has & HAS_RS1 ? (uint32_t)insn->rs1 << 15 : 0) |
            (has & HAS_RS2 ? (uint32_t)insn->rs2 << 20 : 0) |
            (has & HAS_RS3 ? (uint32_t)insn->rs3 << 27 : 0);
    return true;
}

static bool exists_in_place(const npu_insn *insn, const npu_op_info *info)
{
    return info->place & (insn->on_lanes ? NPU_PLACE_LANES : NPU_PLACE_CORE);
}

/* Each instruction has one spelling, so that its text reassembles to the same words. */
static bool prefix_is_valid(const npu_insn *insn, const npu_op_info *info)
{
    return !(insn->scalar_sources & ~npu_op_sources(info)) && insn->predicate <= 31 &&
           (insn->predicate || !insn->predicate_negated);
}

size_t npu_insn_encode(uint32_t words[2], const npu_insn *insn)
{
    if ((unsigned)insn->op >= NPU_OPS)
        return 0;
    const npu_op_info *info = &npu_op_table[insn->op];
    if (!exists_in_place(insn, info) || !encode_word(&words[insn->on_lanes], insn, info))
        return 0;
    if (!insn->on_lanes)
        return 1;
    words[0] = NPU_PREFIX_OPCODE | (uint32_t)insn->predicate << 7 |
               (uint32_t)insn->scalar_sources << 12 | (uint32_t)insn->predicate_negated << 20;
    return prefix_is_valid(insn, info) ? 2 : 0;
}

static bool decode_word(npu_insn *insn, uint32_t word)
{
    insn->op = npu_op_of_word(word);
    if (insn->op == NPU_OPS)
        return false;
    const npu_op_info *info = &npu_op_table[insn->op];
    unsigned has = info->registers;
    insn->rd = has & HAS_RD ? word >> 7 & 31 : 0;
    insn->rs1 = has & HAS_RS1 ? word >> 15 & 31 : 0;
    insn->rs2 = has & HAS_RS2 ? word >> 20 & 31 : 0;
    insn->rs3 = has & HAS_RS3 ? word >> 27 : 0;
    insn->rs4 = has & NPU_X4 ? word >> 7 & 31 : 0;
    insn->rounding = has & NPU_RM ? word >> 12 & 7 : 0;
    insn->imm = extract_immediate(info->immediate, word & ~info->mask);
    return is_rounding(insn->rounding) && exists_in_place(insn, info);
}

size_t npu_insn_decode(npu_insn *insn, const uint32_t *words, size_t count)
{
    *insn = (npu_insn){0};
    if (count == 0)
        return 0;
    if ((words[0] & ~(uint32_t)PREFIX_FIELDS) != NPU_PREFIX_OPCODE)
        return decode_word(insn, words[0]) ? 1 : 0;
    insn->on_lanes = true;
    insn->predicate = words[0] >> 7 & 31;
    insn->scalar_sources = words[0] >> 12 & 7;
    insn->predicate_negated = words[0] >> 20 & 1;
    if (count < 2 || !decode_word(insn, words[1]))
        return 0;
    return prefix_is_valid(insn, &npu_op_table[insn->op]) ? 2 : 0;
}
