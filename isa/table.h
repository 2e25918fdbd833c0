/* The rows of isa/insns.def as data. */
#ifndef NPU_ISA_TABLE_H
#define NPU_ISA_TABLE_H

#include "isa/insn.h"

/* The register fields that an instruction has: X for an integer register, F for a float one. */
enum {
    NPU_XD = 1 << 0,
    NPU_X1 = 1 << 1,
    NPU_X2 = 1 << 2,
    NPU_X3 = 1 << 3,
    NPU_X4 = 1 << 4, /* lies where rd would */
    NPU_FD = 1 << 5,
    NPU_F1 = 1 << 6,
    NPU_F2 = 1 << 7,
    NPU_F3 = 1 << 8,
    NPU_U1 = 1 << 9,  /* rs1 is a number, not a register */
    NPU_RM = 1 << 10, /* a rounding mode */
};

typedef enum {
    NPU_IMM_NONE,
    NPU_IMM_SIGNED, /* RISC-V's I */
    NPU_IMM_LOAD,   /* the same, written imm(rs1) */
    NPU_IMM_STORE,  /* S */
    NPU_IMM_BRANCH, /* B */
    NPU_IMM_UPPER,  /* U */
    NPU_IMM_JUMP,   /* J */
    NPU_IMM_U4,     /* unsigned, from bit 20 up */
    NPU_IMM_U5,
    NPU_IMM_U6,
    NPU_IMM_U8,
    NPU_IMM_CSR,
    NPU_IMM_FENCE, /* the predecessor and successor sets */
    NPU_IMM_ORDER, /* an atomic's aq and rl */
} npu_immediate;

typedef enum {
    NPU_CLASS_ALU,
    NPU_CLASS_MULTIPLY,
    NPU_CLASS_DIVIDE,
    NPU_CLASS_FLOAT,
    NPU_CLASS_SPECIAL,
    NPU_CLASS_MEMORY,
    NPU_CLASS_LINK,
    NPU_CLASS_BRANCH,
    NPU_CLASS_SYSTEM,
    NPU_CLASS_ARRAY,
} npu_class;

/* Whether an instruction exists without the lane prefix, with it, or both ways. */
enum { NPU_PLACE_CORE = 1, NPU_PLACE_LANES = 2, NPU_PLACE_BOTH = 3 };

typedef struct {
    char mnemonic[16];
    uint32_t bits, mask; /* a word is this instruction if (word & mask) == bits */
    uint16_t registers;
    uint8_t immediate, op_class, place;
} npu_op_info;

extern const npu_op_info npu_op_table[NPU_OPS];

/* The lane prefix is an I-type word: rd is the predicate, funct3 the scalar sources, and an
 * immediate of 1 negates the predicate. */
enum { NPU_PREFIX_OPCODE = 0x0b };

/* The instruction that one word is, or NPU_OPS. */
npu_op npu_op_of_word(uint32_t word);

/* Whether a PE's data can make the instruction end the run. */
static inline bool npu_op_traps(npu_op op)
{
    return op >= NPU_OP_TRAP_GEU && op <= NPU_OP_REMU_TRAP;
}

/* Those of NPU_SCALAR_RS1, 2 and 3 that the instruction has as sources. */
static inline unsigned npu_op_sources(const npu_op_info *info)
{
    return (info->registers / NPU_X1 | info->registers / NPU_F1) & 7U;
}

/* These number both register files as one: x0 to x31, then f0 to f31. An operand that the
 * instruction does not have is x0. */
enum { NPU_FIRST_FLOAT = 32, NPU_REGISTERS = 64 };

static inline uint8_t npu_result_register(const npu_insn *insn)
{
    return insn->rd + (npu_op_table[insn->op].registers & NPU_FD ? NPU_FIRST_FLOAT : 0);
}

/* `index` is 0 for rs1, up to 3 for rs4. */
static inline uint8_t npu_source_register(const npu_insn *insn, int index)
{
    unsigned registers = npu_op_table[insn->op].registers;
    const uint8_t fields[] = {insn->rs1, insn->rs2, insn->rs3, insn->rs4};
    if (index < 3 && registers & NPU_F1 << index)
        return fields[index] + NPU_FIRST_FLOAT;
    return registers & NPU_X1 << index ? fields[index] : 0;
}

enum {
    NPU_CSR_FFLAGS = 0x001,
    NPU_CSR_FRM = 0x002,
    NPU_CSR_FCSR = 0x003,
    NPU_CSR_CYCLE = 0xc00,
    NPU_CSR_INSTRET = 0xc02,
    NPU_CSR_CYCLEH = 0xc80,
    NPU_CSR_INSTRETH = 0xc82,
    /* Only a work-item reads these. All but the last are followed by dimensions 1 and 2. */
    NPU_CSR_GLOBAL_ID = 0xcc0,
    NPU_CSR_LOCAL_ID = 0xcc4,
    NPU_CSR_GROUP_ID = 0xcc8,
    NPU_CSR_GLOBAL_SIZE = 0xccc,
    NPU_CSR_LOCAL_SIZE = 0xcd0,
    NPU_CSR_GROUP_COUNT = 0xcd4,
    NPU_CSR_GLOBAL_OFFSET = 0xcd8,
    NPU_CSR_WORK_DIMS = 0xcdc,
    NPU_CSR_STRUCTURE = 0xfc0, /* and the next four: the fields of npu_structure, in order */
    NPU_CSR_MHARTID = 0xf14,
};

#endif
