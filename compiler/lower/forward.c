#include "compiler/lower/forward.h"

#include <math.h>

#include "base/math.h"
#include "compiler/ir/term.h"
#include "compiler/lower/access.h"
#include "compiler/lower/uses.h"

typedef struct {
    npu_lowering *l;
    npu_usage *usages; /* by storage */
} pass;

static npu_storage *storage_of(const pass *p, const npu_ir_access *access)
{
    return p->l->storages.items[access->buffer];
}

/* Whether a MAP reads each element of a temporary once. If so, gives that input and the output. */
static bool consumes(const pass *p, const npu_ir_op *map, int input, npu_affine *from,
                     npu_affine *to)
{
    const npu_storage *source = storage_of(p, &map->inputs[input]);
    return source->buffer.kind == NPU_IR_TEMPORARY && npu_is_written_once(source) &&
           npu_is_written_once(storage_of(p, &map->output)) &&
           npu_access_flatten(from, map, &map->inputs[input]) &&
           npu_access_flatten(to, map, &map->output) && from->buffer != to->buffer &&
           npu_affine_covers(from, source->buffer.count);
}

static void hand_over(const pass *p, npu_step *map, const npu_step *producer)
{
    map->removed = true;
    if (map->node != NPU_IR_NONE && producer->node < map->node)
        p->l->origins.items[map->node].joined = producer->node;
}

/* The reduction must have no expression yet, and no reader but the MAP. */
static bool can_take_expression(const pass *p, const npu_step *reduce, const npu_ir_op *map)
{
    const npu_ir_op *op = &reduce->op;
    return op->kind == NPU_IR_REDUCE && op->result.count == 1 && !reduce->earlier_writer &&
           !reduce->removed && p->usages[op->output.buffer].readers == 1 &&
           op->input_count + map->input_count - 1 <= NPU_IR_MAX_INPUTS;
}

/* The MAP's expression, with the reduction's result for one input. False if it is too large. */
static bool substitute(const pass *p, npu_ir_op *fused, const npu_ir_op *map, int input)
{
    npu_ir_term reduced = fused->result.terms[0];
    int plain_load = reduced.kind == NPU_IR_FREDUCED ? NPU_IR_FLOAD : NPU_IR_LOAD;
    int count = map->result.count;
    npu_ir_term *terms = NPU_NEW(p->l->scope, npu_ir_term, (size_t)count + 1);
    /* An integer result that is loaded as a float needs a term of its own, which goes first. */
    bool converts = false;
    for (int t = 0; t < count; t++)
        converts |= map->result.terms[t].kind == NPU_IR_FLOAD && plain_load == NPU_IR_LOAD &&
                    map->result.terms[t].value == (uint32_t)input;
    terms[0] = reduced;
    for (int t = 0; t < count; t++) {
        npu_ir_term term = map->result.terms[t];
        bool loads = term.kind == NPU_IR_LOAD || term.kind == NPU_IR_FLOAD;
        for (int i = 0; i < npu_ir_term_info(term.kind)->operands; i++)
            term.operands[i] += converts;
        if (loads && term.value == (uint32_t)input)
            term = term.kind == plain_load ? reduced : (npu_ir_term){.kind = NPU_IR_FROM_INT};
        else if (loads)
            term.value += (uint32_t)fused->input_count - (term.value > (uint32_t)input);
        terms[t + converts] = term;
    }
    fused->result = (npu_ir_expr){terms, count + converts};
    return fused->result.count <= NPU_IR_MAX_TERMS &&
           npu_ir_live_terms(&fused->result) <= NPU_IR_MAX_LIVE_TERMS;
}

/* Gives the reduction the MAP's other inputs, which must be ready when it runs. */
static bool adopt_inputs(const pass *p, npu_ir_op *fused, const npu_step *reduce,
                         const npu_ir_op *map, const npu_affine *from)
{
    fused->inputs = NPU_NEW(p->l->scope, npu_ir_access, NPU_IR_MAX_INPUTS);
    memcpy(fused->inputs, reduce->op.inputs, (size_t)fused->input_count * sizeof *fused->inputs);
    for (int i = 0; i < map->input_count; i++) {
        if (map->inputs[i].buffer == from->buffer)
            continue;
        const npu_step *writer = storage_of(p, &map->inputs[i])->last_writer;
        npu_ir_access *access = &fused->inputs[fused->input_count++];
        npu_affine other;
        *access = reduce->op.output;
        if ((writer && writer->index > reduce->index && storage_of(p, &map->inputs[i])->varies) ||
            !npu_access_flatten(&other, map, &map->inputs[i]) ||
            !npu_access_redirect(access, from, &other))
            return false;
        npu_access_drop_idle_moves(fused, access);
    }
    return true;
}

static void fuse_into_reduction(const pass *p, npu_step *map, int input)
{
    const npu_storage *source = storage_of(p, &map->op.inputs[input]);
    npu_step *reduce = source->last_writer;
    npu_affine from, to;
    bool is_unrounded = npu_dtype_bytes(source->buffer.type) >= 4 && source->buffer.type != NPU_U32;
    if (!reduce || reduce->body != map->body || source->ends_fusion || !is_unrounded ||
        !can_take_expression(p, reduce, &map->op) || !consumes(p, &map->op, input, &from, &to))
        return;
    npu_ir_op fused = reduce->op;
    if (!npu_access_redirect(&fused.output, &from, &to) ||
        !substitute(p, &fused, &map->op, input) ||
        !adopt_inputs(p, &fused, reduce, &map->op, &from))
        return;
    fused.out_zero = map->op.out_zero;
    reduce->op = fused;
    hand_over(p, map, reduce);
}

/* The number by which a MAP multiplies its one input before it stores 8-bit codes, or 0. */
static double quantizing_gain(const pass *p, const npu_ir_op *map)
{
    const npu_ir_term *t = map->result.terms;
    npu_dtype type = storage_of(p, &map->output)->buffer.type;
    if ((type != NPU_I8 && type != NPU_U8) || map->result.count != 3 || t[0].kind != NPU_IR_FLOAD ||
        t[1].kind != NPU_IR_FCONST || t[2].operands[0] != 0 || t[2].operands[1] != 1)
        return 0;
    double number = npu_bits_float(t[1].value);
    return t[2].kind == NPU_IR_FMUL ? number : t[2].kind == NPU_IR_FDIV ? 1 / number : 0;
}

static void fuse_into_attention(const pass *p, npu_step *map)
{
    double gain = quantizing_gain(p, &map->op);
    const npu_storage *source = gain > 0 ? storage_of(p, map->op.inputs) : NULL;
    npu_step *attend = source ? source->last_writer : NULL;
    npu_affine from, to;
    if (!attend || attend->op.kind != NPU_IR_ATTEND || attend->body != map->body ||
        source->ends_fusion || p->usages[map->op.inputs->buffer].readers != 1 ||
        !isnormal((float)(attend->op.attention.value_scale * gain)) ||
        !consumes(p, &map->op, 0, &from, &to) ||
        !npu_access_redirect(&attend->op.output, &from, &to))
        return;
    attend->op.attention.value_scale = (float)(attend->op.attention.value_scale * gain);
    attend->op.out_zero = map->op.out_zero;
    hand_over(p, map, attend);
}

static bool is_copy(const pass *p, const npu_ir_op *op)
{
    if (op->kind != NPU_IR_MAP || op->result.count != 1 || op->input_count != 1)
        return false;
    npu_dtype type = storage_of(p, &op->output)->buffer.type;
    return type == storage_of(p, op->inputs)->buffer.type &&
           npu_dtype_is_float(type) == (op->result.terms[0].kind == NPU_IR_FLOAD);
}

/* Other readers of the source should find the same elements contiguous, and not among the outputs,
 * which may be far away. */
static bool suits_other_readers(const pass *p, const npu_affine *from, const npu_affine *to)
{
    for (int d = 0; d < from->rank; d++)
        if (from->strides[d] == 1 && to->strides[d] != 1)
            return false;
    return p->l->storages.items[to->buffer]->buffer.kind != NPU_IR_OUTPUT;
}

/* Moves the source of a copy to where the copy would put it. */
static void forward_copy(const pass *p, npu_step *copy)
{
    npu_affine from, to;
    npu_usage *source = &p->usages[copy->op.inputs->buffer];
    if (source->is_stale || !consumes(p, &copy->op, 0, &from, &to) ||
        (source->readers > 1 && !suits_other_readers(p, &from, &to)))
        return;
    for (size_t i = 0; i < source->uses.count; i++) {
        npu_ir_access trial = *npu_use_access(source->uses.items[i]);
        const npu_step *user = source->uses.items[i].step;
        if (user->body != copy->body ||
            (user != copy && !npu_access_redirect(&trial, &from, &to))) {
            /* One attempt for each storage keeps the pass linear. */
            source->is_stale = true;
            return;
        }
    }
    for (size_t i = 0; i < source->uses.count; i++) {
        npu_use u = source->uses.items[i];
        if (u.step != copy)
            npu_access_redirect(npu_use_access(u), &from, &to);
        if (u.input == NPU_IR_NONE)
            hand_over(p, copy, u.step);
    }
    p->usages[to.buffer].is_stale = true;
}

void npu_forward_steps(npu_lowering *l)
{
    pass p = {l, npu_survey_uses(l)};
    for (size_t s = 0; s < l->steps.count; s++) {
        npu_step *step = l->steps.items[s];
        for (int i = 0; !step->removed && step->op.kind == NPU_IR_MAP && i < step->op.input_count;
             i++)
            fuse_into_reduction(&p, step, i);
        if (!step->removed && step->op.kind == NPU_IR_MAP)
            fuse_into_attention(&p, step);
    }
    p.usages = npu_survey_uses(l);
    /* Backwards, so that in a chain of copies each storage moves once, straight to the end. */
    for (size_t s = l->steps.count; s-- > 0;)
        if (!l->steps.items[s]->removed && is_copy(&p, &l->steps.items[s]->op))
            forward_copy(&p, l->steps.items[s]);
}
