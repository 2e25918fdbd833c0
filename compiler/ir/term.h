/* What is known of each kind of term. */
#ifndef NPU_COMPILER_IR_TERM_H
#define NPU_COMPILER_IR_TERM_H

#include "compiler/ir/ir.h"

typedef struct {
    const char *name; /* as in NPU_IR_TERMS: "FADD" */
    int operands;
    bool takes_float, gives_float;
} npu_ir_term_traits;

/* `kind` is less than NPU_IR_TERM_KINDS. */
const npu_ir_term_traits *npu_ir_term_info(npu_ir_term_kind kind);

static inline bool npu_ir_is_constant(const npu_ir_term *term)
{
    return term->kind == NPU_IR_CONST || term->kind == NPU_IR_FCONST;
}

/* 0, or 1 + the index of its trap. */
static inline uint32_t npu_ir_trap_of(const npu_ir_term *term)
{
    return npu_ir_term_info(term->kind)->operands ? term->value : 0;
}

bool npu_ir_can_trap(npu_ir_term_kind kind);
bool npu_ir_has_traps(const npu_ir_expr *expr);

/* The most terms, constants aside, that have been computed and are still needed, at any point. The
 * expression has at most NPU_IR_MAX_TERMS terms, and their operands are earlier terms. */
int npu_ir_live_terms(const npu_ir_expr *expr);

/* Whether it is a few float loads, sums, products and bounds. */
bool npu_ir_is_short_arithmetic(const npu_ir_expr *expr);

/* Whether the expression is one load that would leave an input of this type as it is. */
bool npu_ir_only_loads(const npu_ir_expr *expr, npu_dtype type);

#endif
