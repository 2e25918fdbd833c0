/* Instructions in decoded form. isa/insns.def defines them. */
#ifndef NPU_ISA_INSN_H
#define NPU_ISA_INSN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* NPU_OP_ and the mnemonic in capitals, with '_' for '.': NPU_OP_FADD_S, NPU_OP_DMA_LOAD. */
typedef enum {
#define NPU_INSN(name, ...) NPU_OP_##name,
#include "isa/insns.def"
#undef NPU_INSN
    NPU_OPS
} npu_op;

typedef enum { NPU_RNE, NPU_RTZ, NPU_RDN, NPU_RUP, NPU_RMM, NPU_DYNAMIC = 7 } npu_rounding;

/* Sources of a lane instruction that are the control core's registers, the same for every PE. */
enum { NPU_SCALAR_RS1 = 1, NPU_SCALAR_RS2 = 2, NPU_SCALAR_RS3 = 4 };

/* Fields that an instruction does not have are zero. */
typedef struct {
    npu_op op;
    uint8_t rd, rs1, rs2, rs3, rs4;
    uint8_t rounding;
    int32_t imm; /* as it is used: a branch's offset in bytes, lui's value with 12 low zeros */
    /* The lane prefix. */
    bool on_lanes;
    uint8_t scalar_sources;
    uint8_t predicate; /* only PEs where this x register of theirs is not zero act; 0 for all */
    bool predicate_negated;
} npu_insn;

#endif
