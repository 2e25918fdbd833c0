/* What the machine and generated code share with compiled code: the conventions of RISC-V and
 * Linux. */
#ifndef NPU_ISA_ABI_H
#define NPU_ISA_ABI_H

#include "isa/insn.h"

enum {
    NPU_RA = 1,
    NPU_SP,
    NPU_GP,
    NPU_TP,
    NPU_T0,
    NPU_T1,
    NPU_A0 = 10,
    NPU_A1,
    NPU_A2,
    NPU_A7 = 17,
};

/* Where a control-core kernel finds its block's index and the count. Compiled code leaves them
 * alone. */
enum { NPU_BLOCK_INDEX = NPU_TP, NPU_BLOCK_COUNT = NPU_GP };

enum { NPU_STACK_ALIGN = 16 };

enum { NPU_LINUX_WRITE = 64, NPU_LINUX_EXIT = 93, NPU_LINUX_EXIT_GROUP = 94, NPU_LINUX_EBADF = 9 };

enum { NPU_STANDARD_OUTPUT = 1, NPU_STANDARD_ERROR = 2 };

/* The pseudo-instruction `li`. Returns how many instructions it takes. */
static inline int npu_load_immediate(npu_insn insns[2], uint8_t rd, uint32_t value)
{
    uint32_t upper = (value + 0x800) & ~0xfffU;
    int count = 0;
    if (upper)
        insns[count++] = (npu_insn){NPU_OP_LUI, .rd = rd, .imm = (int32_t)upper};
    if (value != upper || !upper)
        insns[count++] = (npu_insn){NPU_OP_ADDI, .rd = rd, .rs1 = upper ? rd : 0,
                                    .imm = (int32_t)(value - upper)};
    return count;
}

#endif
