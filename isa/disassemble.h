/* One instruction as text, in the syntax of docs/isa.md. */
#ifndef NPU_ISA_DISASSEMBLE_H
#define NPU_ISA_DISASSEMBLE_H

#include "isa/insn.h"

typedef struct {
    char text[64];
} npu_insn_text;

/* The text keeps every bit of the instruction: it has no aliases, and no absolute targets. */
npu_insn_text npu_disassemble(const npu_insn *insn);

/* How the instruction is written, with its fields' names for operands: "lw rd, imm(rs1)". */
npu_insn_text npu_op_syntax(npu_op op);

/* 0 to 31 for a name such as "t0" or "x5", 32 to 63 for a float register's, and otherwise -1. */
int npu_register_named(const char *name);
const char *npu_register_name(uint32_t number);

#endif
