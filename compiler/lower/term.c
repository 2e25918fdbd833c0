#include "compiler/lower/term.h"

#include "base/math.h"
#include "base/text.h"
#include "compiler/ir/term.h"
#include <inttypes.h>

static npu_term *leaf(npu_lowering *l, int kind, uint32_t bits, const npu_view *view)
{
    npu_term term = {.kind = kind, .bits = bits, .view = view, .node = NPU_IR_NONE};
    return npu_copy(l->scope, &term, 1, sizeof term);
}

npu_term *npu_term_int(npu_lowering *l, int32_t value)
{
    return leaf(l, NPU_IR_CONST, (uint32_t)value, NULL);
}

npu_term *npu_term_float(npu_lowering *l, double value)
{
    return leaf(l, NPU_IR_FCONST, npu_float_bits((float)value), NULL);
}

npu_term *npu_term_load(npu_lowering *l, const npu_view *view, bool as_float)
{
    return leaf(l, as_float ? NPU_IR_FLOAD : NPU_IR_LOAD, 0,
                npu_copy(l->scope, view, 1, sizeof *view));
}

bool npu_term_is_float(const npu_term *term)
{
    return term->kind < NPU_IR_TERM_KINDS ? npu_ir_term_info(term->kind)->gives_float
                                          : term->kind == NPU_TERM_DEQUANTIZE;
}

bool npu_term_is_leaf(const npu_term *term)
{
    return !term->operands[0];
}

bool npu_term_is_number(const npu_term *term, double *value)
{
    if (term->kind == NPU_IR_FCONST)
        *value = npu_bits_float(term->bits);
    return term->kind == NPU_IR_FCONST;
}

bool npu_term_is(const npu_term *term, float value)
{
    return term->kind == NPU_IR_FCONST && npu_bits_float(term->bits) == value;
}

int32_t npu_earlier_origin(int32_t a, int32_t b)
{
    return a == NPU_IR_NONE || (b != NPU_IR_NONE && b < a) ? b : a;
}

npu_term *npu_term_of(npu_lowering *l, int kind, npu_term *a, npu_term *b, npu_term *c)
{
    npu_term term = {.kind = kind, .operands = {a, b, c}};
    term.node = kind < NPU_IR_TERM_KINDS ? l->origin : NPU_IR_NONE;
    for (int i = 0; i < 3 && term.operands[i]; i++)
        term.node = npu_earlier_origin(term.node, term.operands[i]->node);
    return npu_copy(l->scope, &term, 1, sizeof term);
}

uint32_t npu_add_trap(npu_lowering *l, npu_trap trap)
{
    trap.before = npu_format(l->scope, "%s node '%s': %s", npu_node_origin(l->node)->type,
                             l->node->label, trap.before);
    NPU_PUSH(l->scope, &l->ir->traps, trap);
    return (uint32_t)l->ir->traps.count;
}

npu_term *npu_term_add_trap(npu_lowering *l, npu_term *term, npu_trap trap)
{
    term->bits = npu_add_trap(l, trap);
    return term;
}

npu_trap npu_trap_of_range(npu_lowering *l, const char *what, int64_t least, int64_t most)
{
    return (npu_trap){
        npu_format(l->scope, "%s ", what), NPU_SHOW_SIGNED,
        npu_format(l->scope, " is out of range; expected %" PRId64 " to %" PRId64, least, most)};
}

static void visit(npu_lowering *l, npu_term_list *list, npu_term *term)
{
    if (term->visit == l->visit)
        return;
    term->visit = l->visit;
    for (int i = 0; i < 3 && term->operands[i]; i++)
        visit(l, list, term->operands[i]);
    term->place = (int32_t)list->count;
    NPU_PUSH(l->scope, list, term);
}

npu_term_list npu_term_flatten(npu_lowering *l, npu_term *root)
{
    l->flattened.count = 0;
    l->visit++;
    visit(l, &l->flattened, root);
    return l->flattened;
}

/* The next three give NPU_IR_NONE when there is no room. Equal views and terms are shared. */
static int add_view(npu_term_code *code, const npu_view *view, const npu_shape *shape)
{
    for (int i = 0; i < code->view_count; i++) {
        bool same =
            code->views[i]->storage == view->storage && code->views[i]->offset == view->offset;
        for (int d = 0; d < shape->rank; d++)
            same &= shape->dims[d] == 1 || code->views[i]->strides[d] == view->strides[d];
        if (same)
            return i;
    }
    if (code->view_count == NPU_IR_MAX_INPUTS)
        return NPU_IR_NONE;
    code->views[code->view_count] = view;
    return code->view_count++;
}

static int add_term(npu_term_code *code, int kind, const int operands[3], uint32_t value)
{
    npu_ir_term term = {.kind = (uint8_t)kind, .value = value};
    for (int i = 0; i < 3; i++) {
        if (operands[i] == NPU_IR_NONE)
            return NPU_IR_NONE;
        term.operands[i] = (uint8_t)operands[i];
    }
    for (int i = 0; i < code->term_count; i++)
        if (memcmp(&code->terms[i], &term, sizeof term) == 0)
            return i;
    if (code->term_count == NPU_IR_MAX_TERMS)
        return NPU_IR_NONE;
    code->terms[code->term_count] = term;
    return code->term_count++;
}

static int encode(npu_lowering *l, npu_term_code *code, npu_term *term, const npu_shape *shape)
{
    if (term->visit == l->visit)
        return term->place;
    int operands[3] = {0}, kind = term->kind;
    uint32_t value = term->bits;
    if (kind == NPU_TERM_DEQUANTIZE) {
        operands[0] = encode(l, code, term->operands[0], shape);
        if (!npu_term_is(term->operands[1], 0)) {
            operands[1] = encode(l, code, term->operands[1], shape);
            operands[0] = add_term(code, NPU_IR_FSUB, operands, 0);
        }
        if (npu_term_is(term->operands[2], 1)) {
            term->visit = l->visit;
            return term->place = operands[0];
        }
        operands[1] = encode(l, code, term->operands[2], shape);
        kind = NPU_IR_FMUL;
    } else if (term->view) {
        int input = add_view(code, term->view, shape);
        if (input == NPU_IR_NONE)
            return NPU_IR_NONE;
        value = (uint32_t)input;
    } else {
        for (int i = 0; i < 3 && term->operands[i]; i++)
            operands[i] = encode(l, code, term->operands[i], shape);
    }
    term->visit = l->visit;
    term->place = add_term(code, kind, operands, value);
    return term->place;
}

bool npu_term_encode(npu_lowering *l, npu_term_code *code, npu_term *root, const npu_shape *shape)
{
    code->term_count = code->view_count = 0;
    l->visit++;
    return encode(l, code, root, shape) != NPU_IR_NONE &&
           npu_ir_live_terms(&(npu_ir_expr){code->terms, code->term_count}) <=
               NPU_IR_MAX_LIVE_TERMS;
}
