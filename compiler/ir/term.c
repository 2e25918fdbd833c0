#include "compiler/ir/term.h"

#include "base/math.h"

static const npu_ir_term_traits TRAITS[NPU_IR_TERM_KINDS] = {
#define TRAITS_ROW(name, operands, takes_float, gives_float)                                       \
    {#name, operands, takes_float, gives_float},
    NPU_IR_TERMS(TRAITS_ROW)
#undef TRAITS_ROW
};

const npu_ir_term_traits *npu_ir_term_info(npu_ir_term_kind kind)
{
    return &TRAITS[kind];
}

bool npu_ir_can_trap(npu_ir_term_kind kind)
{
    return kind == NPU_IR_TRAP || kind == NPU_IR_DIV || kind == NPU_IR_DIVU || kind == NPU_IR_REM ||
           kind == NPU_IR_REMU;
}

bool npu_ir_has_traps(const npu_ir_expr *expr)
{
    for (int t = 0; t < expr->count; t++)
        if (npu_ir_trap_of(&expr->terms[t]))
            return true;
    return false;
}

int npu_ir_live_terms(const npu_ir_expr *expr)
{
    bool needed[NPU_IR_MAX_TERMS] = {false};
    int live = 0, most = 0;
    for (int t = expr->count - 1; t >= 0; t--) {
        const npu_ir_term *term = &expr->terms[t];
        most = (int)npu_max(most, live + (!needed[t] && !npu_ir_is_constant(term)));
        live -= needed[t];
        for (int i = 0; i < TRAITS[term->kind].operands; i++) {
            uint8_t operand = term->operands[i];
            if (!npu_ir_is_constant(&expr->terms[operand]) && !needed[operand]) {
                needed[operand] = true;
                live++;
            }
        }
    }
    return most;
}

bool npu_ir_only_loads(const npu_ir_expr *expr, npu_dtype type)
{
    return expr->count == 1 &&
           expr->terms[0].kind == (npu_dtype_is_float(type) ? NPU_IR_FLOAD : NPU_IR_LOAD);
}

bool npu_ir_is_short_arithmetic(const npu_ir_expr *expr)
{
    enum { MOST_TERMS = 12 };
    static const bool ALLOWED[NPU_IR_TERM_KINDS] = {
        [NPU_IR_FLOAD] = true, [NPU_IR_FCONST] = true, [NPU_IR_FADD] = true, [NPU_IR_FSUB] = true,
        [NPU_IR_FMUL] = true,  [NPU_IR_FMA] = true,    [NPU_IR_FMIN] = true, [NPU_IR_FMAX] = true,
        [NPU_IR_FMINM] = true, [NPU_IR_FMAXM] = true};
    for (const npu_ir_term *term = expr->terms; term < expr->terms + expr->count; term++)
        if (!ALLOWED[term->kind])
            return false;
    return expr->count > 1 && expr->count <= MOST_TERMS;
}
