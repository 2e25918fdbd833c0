#include "isa/table.h"

/* The table's short names. */
enum {
    XD = NPU_XD,
    X1 = NPU_X1,
    X2 = NPU_X2,
    X3 = NPU_X3,
    X4 = NPU_X4,
    FD = NPU_FD,
    F1 = NPU_F1,
    F2 = NPU_F2,
    F3 = NPU_F3,
    U1 = NPU_U1,
    RM = NPU_RM,
};

#define FIELD_NONE 0U
#define FIELD_SIGNED 0xfff00000U
#define FIELD_LOAD 0xfff00000U
#define FIELD_STORE 0xfe000f80U
#define FIELD_BRANCH 0xfe000f80U
#define FIELD_UPPER 0xfffff000U
#define FIELD_JUMP 0xfffff000U
#define FIELD_U4 0x00f00000U
#define FIELD_U5 0x01f00000U
#define FIELD_U6 0x03f00000U
#define FIELD_U8 0x0ff00000U
#define FIELD_CSR 0xfff00000U
#define FIELD_FENCE 0x0ff00000U
#define FIELD_ORDER 0x06000000U

#define FIELD_IF(registers, any, field) ((registers) & (any) ? (field) : 0U)
#define REGISTER_FIELDS(registers)                                                                 \
    (FIELD_IF(registers, XD | FD | X4, 31U << 7) | FIELD_IF(registers, RM, 7U << 12) |             \
     FIELD_IF(registers, X1 | F1 | U1, 31U << 15) | FIELD_IF(registers, X2 | F2, 31U << 20) |      \
     FIELD_IF(registers, X3 | F3, 31U << 27))

const npu_op_info npu_op_table[NPU_OPS] = {
#define NPU_INSN(name, mnemonic, bits, registers, immediate, op_class, place)                      \
    {mnemonic,                                                                                     \
     bits,                                                                                         \
     ~(REGISTER_FIELDS(registers) | FIELD_##immediate),                                            \
     registers,                                                                                    \
     NPU_IMM_##immediate,                                                                          \
     NPU_CLASS_##op_class,                                                                         \
     NPU_PLACE_##place},
#include "isa/insns.def"
#undef NPU_INSN
};

/* With a constant `opcode` the compiler keeps only that opcode's rows. */
static inline __attribute__((always_inline)) npu_op match(uint32_t word, uint32_t opcode)
{
#define NPU_INSN(name, mnemonic, bits, ...)                                                        \
    if (((bits)&0x7f) == opcode && (word & npu_op_table[NPU_OP_##name].mask) == (bits))            \
        return NPU_OP_##name;
#include "isa/insns.def"
#undef NPU_INSN
    return NPU_OPS;
}

/* Compiled models are mostly these opcodes, and most of their instructions run only once. */
npu_op npu_op_of_word(uint32_t word)
{
    switch (word & 0x7f) {
    case 0x13: return match(word, 0x13);
    case 0x2b: return match(word, 0x2b);
    case 0x37: return match(word, 0x37);
    case 0x53: return match(word, 0x53);
    case 0x5b: return match(word, 0x5b);
    case 0x7b: return match(word, 0x7b);
    default: return match(word, word & 0x7f);
    }
}
