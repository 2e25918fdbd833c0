/* What each computation means, for the control core and the PEs alike. A row gives an instruction's
 * result from its sources `a` and `b`. sim/arithmetic/softfloat.h has those that round. */
#ifndef NPU_SIM_ARITHMETIC_OPERATIONS_H
#define NPU_SIM_ARITHMETIC_OPERATIONS_H

#include "isa/table.h"
#include "sim/arithmetic/float_bits.h"

/* Division by zero gives all ones, and overflow gives the dividend. */
static NPU_ALWAYS_INLINE uint32_t npu_quotient(uint32_t a, uint32_t b)
{
    if (b == 0)
        return UINT32_MAX;
    return b == UINT32_MAX ? -a : (uint32_t)((int32_t)a / (int32_t)b);
}

static NPU_ALWAYS_INLINE uint32_t npu_rotate_right(uint32_t a, uint32_t bits)
{
    return a >> (bits & 31) | a << (-bits & 31);
}

static NPU_ALWAYS_INLINE uint32_t npu_or_within_bytes(uint32_t a)
{
    uint32_t nonzero = (((a & 0x7f7f7f7fU) + 0x7f7f7f7fU) | a) & 0x80808080U;
    return (nonzero >> 7) * 0xff;
}

/* clang-format off */
#define NPU_INTEGER_OPERATIONS(X)                                                                  \
    X(ADD, a + b)                                                                                  \
    X(SUB, a - b)                                                                                  \
    X(SLL, a << (b & 31))                                                                          \
    X(SRL, a >> (b & 31))                                                                          \
    X(SRA, (uint32_t)((int32_t)a >> (b & 31)))                                                     \
    X(SLT, (int32_t)a < (int32_t)b)                                                                \
    X(SLTU, a < b)                                                                                 \
    X(XOR, a ^ b)                                                                                  \
    X(OR, a | b)                                                                                   \
    X(AND, a & b)                                                                                  \
    X(MUL, a * b)                                                                                  \
    X(MULH, (uint32_t)((int64_t)(int32_t)a * (int32_t)b >> 32))                                    \
    X(MULHSU, (uint32_t)((int64_t)(int32_t)a * b >> 32))                                           \
    X(MULHU, (uint32_t)((uint64_t)a * b >> 32))                                                    \
    X(DIV, npu_quotient(a, b))                                                                     \
    X(DIVU, b ? a / b : UINT32_MAX)                                                                \
    X(REM, a - npu_quotient(a, b) * b)                                                             \
    X(REMU, b ? a % b : a)                                                                         \
    X(ANDN, a & ~b)                                                                                \
    X(ORN, a | ~b)                                                                                 \
    X(XNOR, ~(a ^ b))                                                                              \
    X(MIN, (int32_t)a < (int32_t)b ? a : b)                                                        \
    X(MINU, a < b ? a : b)                                                                         \
    X(MAX, (int32_t)a > (int32_t)b ? a : b)                                                        \
    X(MAXU, a > b ? a : b)                                                                         \
    X(ROL, npu_rotate_right(a, -b))                                                                \
    X(ROR, npu_rotate_right(a, b))                                                                 \
    X(CLZ, a ? (uint32_t)__builtin_clz(a) : 32)                                                    \
    X(CTZ, a ? (uint32_t)__builtin_ctz(a) : 32)                                                    \
    X(CPOP, (uint32_t)__builtin_popcount(a))                                                       \
    X(SEXT_B, (uint32_t)((int32_t)(a << 24) >> 24))                                                \
    X(SEXT_H, (uint32_t)((int32_t)(a << 16) >> 16))                                                \
    X(ZEXT_H, a & 0xffff)                                                                          \
    X(ORC_B, npu_or_within_bytes(a))                                                               \
    X(REV8, __builtin_bswap32(a))

/* The first instruction gives what the second does, in a PE where it does not trap. */
#define NPU_TRAPPING_FORMS(X)                                                                      \
    X(TRAP_GEU, FMV_X_W) X(DIV_TRAP, DIV) X(DIVU_TRAP, DIVU) X(REM_TRAP, REM) X(REMU_TRAP, REMU)

/* The first instruction is the second, with its immediate as `b`. */
#define NPU_IMMEDIATE_FORMS(X)                                                                     \
    X(LUI, ADD) X(ADDI, ADD) X(SLTI, SLT) X(SLTIU, SLTU) X(XORI, XOR) X(ORI, OR) X(ANDI, AND)      \
    X(SLLI, SLL) X(SRLI, SRL) X(SRAI, SRA) X(RORI, ROR)

/* These raise no flag. */
#define NPU_SIGN_OPERATIONS_OF(X, T, f)                                                            \
    X(FSGNJ_##T, npu_with_sign(f, a, npu_unbox(f, b)))                                             \
    X(FSGNJN_##T, npu_with_sign(f, a, ~npu_unbox(f, b)))                                           \
    X(FSGNJX_##T, npu_with_sign(f, a, npu_unbox(f, a) ^ npu_unbox(f, b)))                          \
    X(FCLASS_##T, npu_classify(f, a))
#define NPU_FLOAT_MOVES(X)                                                                         \
    NPU_SIGN_OPERATIONS_OF(X, S, NPU_SINGLE)                                                       \
    NPU_SIGN_OPERATIONS_OF(X, H, NPU_HALF)                                                         \
    X(FMV_X_W, a)                                                                                  \
    X(FMV_W_X, a)                                                                                  \
    X(FMV_X_H, (uint32_t)((int32_t)(a << 16) >> 16))                                               \
    X(FMV_H_X, npu_box(NPU_HALF, a))

/* On the control core, a signaling NaN makes these invalid. */
#define NPU_QUIET_COMPARISONS(X, T, f)                                                             \
    X(FMIN_##T, npu_extreme(f, a, b, false))                                                       \
    X(FMAX_##T, npu_extreme(f, a, b, true))                                                        \
    X(FEQ_##T, npu_compare(f, a, b, NPU_EQUAL))

/* And any NaN makes these invalid. */
#define NPU_SIGNALING_COMPARISONS(X, T, f)                                                         \
    X(FLT_##T, npu_compare(f, a, b, NPU_LESS))                                                     \
    X(FLE_##T, npu_compare(f, a, b, NPU_LESS | NPU_EQUAL))

/* The register that a load makes of `a`, whose low bytes are those in memory. */
#define NPU_LOADS(X)                                                                               \
    X(LB, (uint32_t)((int32_t)(a << 24) >> 24))                                                    \
    X(LBU, a & 0xff)                                                                               \
    X(LH, (uint32_t)((int32_t)(a << 16) >> 16))                                                    \
    X(LHU, a & 0xffff)                                                                             \
    X(LW, a)                                                                                       \
    X(FLH, npu_box(NPU_HALF, a))                                                                   \
    X(FLW, a)                                                                                      \
    X(FLQ_B, npu_float_bits((float)((int32_t)(a << 24) >> 24)))                                    \
    X(FLQ_BU, npu_float_bits((float)(int32_t)(a & 0xff)))

/* Each stores the low bytes of `b`. */
#define NPU_STORES(X) X(SB) X(SH) X(SW) X(FSH) X(FSW)

/* Whether a branch is taken. */
#define NPU_BRANCHES(X)                                                                            \
    X(BEQ, a == b)                                                                                 \
    X(BNE, a != b)                                                                                 \
    X(BLT, (int32_t)a < (int32_t)b)                                                                \
    X(BGE, (int32_t)a >= (int32_t)b)                                                               \
    X(BLTU, a < b)                                                                                 \
    X(BGEU, a >= b)
/* clang-format on */

static inline npu_op npu_register_form(npu_op op)
{
    static const uint8_t forms[NPU_OPS] = {
#define FORM(immediate, base) [NPU_OP_##immediate] = NPU_OP_##base,
        NPU_IMMEDIATE_FORMS(FORM)
#undef FORM
    };
    return forms[op] ? forms[op] : op;
}

/* What an atomic leaves in memory. */
static inline uint32_t npu_atomic_result(npu_op op, uint32_t old, uint32_t operand)
{
    switch (op) {
    case NPU_OP_AMOADD_W: return old + operand;
    case NPU_OP_AMOXOR_W: return old ^ operand;
    case NPU_OP_AMOAND_W: return old & operand;
    case NPU_OP_AMOOR_W: return old | operand;
    case NPU_OP_AMOMIN_W: return (uint32_t)npu_min((int32_t)old, (int32_t)operand);
    case NPU_OP_AMOMAX_W: return (uint32_t)npu_max((int32_t)old, (int32_t)operand);
    case NPU_OP_AMOMINU_W: return (uint32_t)npu_min(old, operand);
    case NPU_OP_AMOMAXU_W: return (uint32_t)npu_max(old, operand);
    default: return operand;
    }
}

/* Of a load, store or atomic. */
static inline uint32_t npu_access_bytes(npu_op op)
{
    switch (op) {
    case NPU_OP_LB:
    case NPU_OP_LBU:
    case NPU_OP_SB:
    case NPU_OP_FLQ_B:
    case NPU_OP_FLQ_BU:
    case NPU_OP_FSQ_B:
    case NPU_OP_FSQ_BU: return 1;
    case NPU_OP_LH:
    case NPU_OP_LHU:
    case NPU_OP_SH:
    case NPU_OP_FLH:
    case NPU_OP_FSH: return 2;
    default: return 4;
    }
}

/* What it adds to its base. An atomic's immediate is its ordering instead. */
static inline uint32_t npu_access_offset(const npu_insn *insn)
{
    return npu_op_table[insn->op].immediate == NPU_IMM_ORDER ? 0 : (uint32_t)insn->imm;
}

#endif
