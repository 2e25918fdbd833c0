/* Turns a draft into instructions: gives registers to operands and variables. */
#ifndef NPU_COMPILER_BACKEND_ENCODE_H
#define NPU_COMPILER_BACKEND_ENCODE_H

#include "compiler/backend/routine.h"

/* The calls must be settled. A routine's code lies where it is first called. */
void npu_encode_draft(npu_code_words *code, npu_trap_sites *trap_sites, const npu_draft *draft,
                      npu_routines *routines);

#endif
