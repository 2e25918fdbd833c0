/* The value of a term. It is written apart from the simulator's, which it serves to check. */
#ifndef NPU_COMPILER_IR_EVALUATE_H
#define NPU_COMPILER_IR_EVALUATE_H

#include "compiler/ir/ir.h"

/* Of a kind that has operands, from their bits. Those that it lacks are ignored. */
uint32_t npu_ir_evaluate(npu_ir_term_kind kind, uint32_t a, uint32_t b, uint32_t c);

/* The same for `count` of them. `values` overlaps no operand. */
void npu_ir_evaluate_lanes(npu_ir_term_kind kind, uint32_t *values, const uint32_t *a,
                           const uint32_t *b, const uint32_t *c, int count);

/* Whether a term that has a trap takes it, from its second and third operands. */
bool npu_ir_traps(npu_ir_term_kind kind, uint32_t b, uint32_t c);

#endif
