#include "compiler/ir/reciprocal.h"

#include <math.h>
#include <string.h>

#include "base/math.h"
#include "compiler/ir/term.h"

enum { NEIGHBOURS = 3, ADDED_TERMS = 3 };

/* x / scale is about x * high + x * low. Neither is negative, so that rises with x. */
typedef struct {
    float high, low;
} reciprocal;

static float times(float x, reciprocal r)
{
    return r.low == 0 ? x * r.high : fmaf(x, r.high, x * r.low);
}

/* Both sides rise with x, so they agree everywhere if each step to the next code is at the same
 * float. */
static bool gives_same_codes(reciprocal r, float scale, int64_t lowest, int64_t highest)
{
    for (int64_t code = lowest; code < highest; code++) {
        uint32_t middle = npu_float_bits(((float)code + 0.5f) * scale);
        unsigned sides = 0;
        for (uint32_t bits = middle - NEIGHBOURS; bits != middle + NEIGHBOURS + 1; bits++) {
            float x = npu_bits_float(bits), exact = rintf(x / scale);
            if (rintf(times(x, r)) != exact)
                return false;
            sides |= exact > (float)code ? 2 : 1;
        }
        if (sides != 3)
            return false;
    }
    return true;
}

static bool find_reciprocal(reciprocal *r, float scale, int64_t lowest, int64_t highest)
{
    if (!(scale > 0x1p-60f && scale < 0x1p60f))
        return false;
    double exact = 1 / (double)scale;
    *r = (reciprocal){(float)exact, 0};
    if (gives_same_codes(*r, scale, lowest, highest))
        return true;
    r->high = r->high > exact ? nextafterf(r->high, 0) : r->high;
    r->low = (float)(exact - r->high);
    return gives_same_codes(*r, scale, lowest, highest);
}

static uint8_t append(npu_ir_expr *expr, npu_ir_term term)
{
    expr->terms[expr->count] = term;
    return (uint8_t)expr->count++;
}

static uint8_t append_number(npu_ir_expr *expr, float number)
{
    return append(expr, (npu_ir_term){NPU_IR_FCONST, .value = npu_float_bits(number)});
}

static bool is_operand(const npu_ir_expr *expr, int term)
{
    for (int t = term + 1; t < expr->count; t++)
        for (int k = 0; k < npu_ir_term_info(expr->terms[t].kind)->operands; k++)
            if (expr->terms[t].operands[k] == term)
                return true;
    return false;
}

/* In the place of its last term. */
static npu_ir_expr multiplied(npu_scope *scope, const npu_ir_expr *given, reciprocal r)
{
    npu_ir_term division = given->terms[given->count - 1];
    npu_ir_expr expr = {NPU_NEW(scope, npu_ir_term, (size_t)given->count + ADDED_TERMS),
                        given->count - 1};
    memcpy(expr.terms, given->terms, (size_t)expr.count * sizeof *expr.terms);
    if (division.operands[1] == expr.count - 1 && !is_operand(&expr, division.operands[1]))
        expr.count--;
    uint8_t x = division.operands[0], high = append_number(&expr, r.high);
    if (r.low == 0) {
        append(&expr, (npu_ir_term){NPU_IR_FMUL, .operands = {x, high}});
        return expr;
    }
    uint8_t low = append_number(&expr, r.low);
    uint8_t rest = append(&expr, (npu_ir_term){NPU_IR_FMUL, .operands = {x, low}});
    append(&expr, (npu_ir_term){NPU_IR_FMA, .operands = {x, high, rest}});
    return expr;
}

void npu_ir_use_reciprocals(npu_scope *scope, npu_ir_graph *graph)
{
    for (npu_ir_op *op = graph->ops.items; op < NPU_END(graph->ops); op++) {
        if (!op->result.count || op->result.count + ADDED_TERMS > NPU_IR_MAX_TERMS)
            continue;
        npu_dtype type = graph->buffers.items[op->output.buffer].type;
        const npu_ir_term *terms = op->result.terms, *last = &terms[op->result.count - 1];
        reciprocal r;
        if ((type == NPU_I8 || type == NPU_U8) && last->kind == NPU_IR_FDIV &&
            terms[last->operands[1]].kind == NPU_IR_FCONST &&
            last->operands[0] != last->operands[1] &&
            find_reciprocal(&r, npu_bits_float(terms[last->operands[1]].value),
                            npu_dtype_min(type) - op->out_zero, npu_dtype_max(type) - op->out_zero))
            op->result = multiplied(scope, &op->result, r);
    }
}
