#include "compiler/lower/recompute.h"

#include "compiler/ir/term.h"
#include "compiler/lower/access.h"
#include "compiler/lower/uses.h"

enum { MOST_READERS = 2, MOST_OPERATIONS = 2 };

static npu_storage *storage_of(const npu_lowering *l, const npu_ir_access *access)
{
    return l->storages.items[access->buffer];
}

static bool is_cheap(const npu_ir_expr *expr)
{
    int operations = 0;
    for (const npu_ir_term *term = expr->terms; term < expr->terms + expr->count; term++) {
        if (term->kind == NPU_IR_FMUL || term->kind == NPU_IR_FADD || term->kind == NPU_IR_FSUB ||
            term->kind == NPU_IR_FMA)
            operations++;
        else if (term->kind != NPU_IR_FLOAD && term->kind != NPU_IR_FCONST)
            return false;
    }
    return operations && operations <= MOST_OPERATIONS;
}

/* Whether its inputs keep their values, and all are small but for one temporary in its layout. */
static bool has_one_large_input(const npu_lowering *l, const npu_step *map,
                                const npu_affine *result)
{
    int large = 0;
    for (int i = 0; i < map->op.input_count; i++) {
        const npu_storage *source = storage_of(l, &map->op.inputs[i]);
        npu_affine at;
        if (source->is_variable || source->buffer.is_state ||
            (source->last_writer && source->last_writer->index > map->index) ||
            !npu_access_flatten(&at, &map->op, &map->op.inputs[i]))
            return false;
        bool repeats = false, is_transposed = false;
        for (int d = 0; d < at.rank; d++) {
            repeats |= at.extent[d] > 1 && !at.strides[d];
            is_transposed |= result->strides[d] == 1 && at.strides[d] != 1;
        }
        if (!repeats && (is_transposed || source->buffer.kind != NPU_IR_TEMPORARY))
            return false;
        large += !repeats;
    }
    return large == 1;
}

/* `places` gives each of the map's inputs its number among the reader's. */
static bool splice(npu_lowering *l, npu_ir_expr *expr, int input, const npu_ir_expr *map,
                   const int *places)
{
    npu_ir_term *terms = NPU_NEW(l->scope, npu_ir_term, (size_t)expr->count + (size_t)map->count);
    uint8_t moved[NPU_IR_MAX_TERMS];
    int count = 0, result = NPU_IR_NONE;
    for (int t = 0; t < expr->count; t++) {
        npu_ir_term term = expr->terms[t];
        if (term.kind != NPU_IR_FLOAD || term.value != (uint32_t)input) {
            for (int k = 0; k < npu_ir_term_info(term.kind)->operands; k++)
                term.operands[k] = moved[term.operands[k]];
            moved[t] = (uint8_t)count;
            terms[count++] = term;
            continue;
        }
        for (int m = 0, first = count; result == NPU_IR_NONE && m < map->count; m++) {
            term = map->terms[m];
            for (int k = 0; k < npu_ir_term_info(term.kind)->operands; k++)
                term.operands[k] += (uint8_t)first;
            term.value = term.kind == NPU_IR_FLOAD ? (uint32_t)places[term.value] : term.value;
            terms[count++] = term;
        }
        result = result == NPU_IR_NONE ? count - 1 : result;
        moved[t] = (uint8_t)result;
    }
    *expr = (npu_ir_expr){terms, count};
    return count <= NPU_IR_MAX_TERMS && npu_ir_live_terms(expr) <= NPU_IR_MAX_LIVE_TERMS;
}

static bool reach_the_same(const npu_ir_op *op, const npu_ir_access *a, const npu_ir_access *b)
{
    npu_affine x, y;
    return npu_access_flatten(&x, op, a) && npu_access_flatten(&y, op, b) && x.buffer == y.buffer &&
           x.offset == y.offset && memcmp(x.strides, y.strides, sizeof x.strides) == 0;
}

/* Changes a copy of a reader, whose inputs have room for the most. */
static bool take_in(npu_lowering *l, npu_ir_op *reader, int input, const npu_ir_op *map,
                    const npu_affine *result)
{
    const npu_ir_access old = reader->inputs[input];
    int places[NPU_IR_MAX_INPUTS];
    bool is_replaced = false;
    for (int i = 0; i < map->input_count; i++) {
        npu_affine source;
        npu_ir_access access = old;
        npu_access_flatten(&source, map, &map->inputs[i]);
        if (!npu_access_redirect(&access, result, &source))
            return false;
        npu_access_drop_idle_moves(reader, &access);
        int place = 0;
        while (place < reader->input_count &&
               !reach_the_same(reader, &reader->inputs[place], &access))
            place++;
        if (place == reader->input_count && !is_replaced) {
            place = input;
            is_replaced = true;
        }
        if (place == NPU_IR_MAX_INPUTS)
            return false;
        reader->input_count += place == reader->input_count;
        reader->inputs[places[i] = place] = access;
    }
    return is_replaced && splice(l, &reader->result, input, &map->result, places) &&
           (reader->kind != NPU_IR_REDUCE ||
            splice(l, &reader->element, input, &map->result, places));
}

/* In lanes, and no element more than once. */
static bool reads_plainly(const npu_lowering *l, npu_use use, const npu_step *map)
{
    const npu_ir_op *op = &use.step->op;
    npu_affine at;
    double points = 1;
    for (int d = 0; d < op->rank; d++)
        points *= (double)op->extent[d];
    return (op->kind == NPU_IR_MAP || op->kind == NPU_IR_REDUCE) && use.step->body == map->body &&
           npu_access_flatten(&at, op, npu_use_access(use)) &&
           points <= (double)storage_of(l, &map->op.output)->buffer.count;
}

static void recompute(npu_lowering *l, npu_step *map, const npu_usage *usage)
{
    const npu_storage *stored = storage_of(l, &map->op.output);
    npu_affine result;
    if (stored->buffer.kind != NPU_IR_TEMPORARY || stored->buffer.type != NPU_F32 ||
        stored->buffer.placement != NPU_IR_ANYWHERE || stored->ends_fusion ||
        !npu_is_written_once(stored) || usage->is_stale || usage->readers > MOST_READERS ||
        !is_cheap(&map->op.result) || !npu_access_flatten(&result, &map->op, &map->op.output) ||
        !npu_affine_covers(&result, stored->buffer.count) || !has_one_large_input(l, map, &result))
        return;
    npu_step *readers[MOST_READERS];
    npu_ir_op changed[MOST_READERS];
    int count = 0;
    for (const npu_use *use = usage->uses.items; use < NPU_END(usage->uses); use++) {
        if (use->input == NPU_IR_NONE)
            continue;
        if (!reads_plainly(l, *use, map))
            return;
        /* A step's uses follow one another. */
        if (!count || readers[count - 1] != use->step) {
            const npu_ir_op *op = &use->step->op;
            readers[count] = use->step;
            changed[count] = *op;
            changed[count].inputs = NPU_NEW(l->scope, npu_ir_access, NPU_IR_MAX_INPUTS);
            memcpy(changed[count++].inputs, op->inputs,
                   (size_t)op->input_count * sizeof *op->inputs);
        }
        if (!take_in(l, &changed[count - 1], use->input, &map->op, &result))
            return;
    }
    for (int i = 0; i < count; i++)
        readers[i]->op = changed[i];
    map->removed = true;
}

void npu_recompute_cheap_maps(npu_lowering *l)
{
    const npu_usage *usages = npu_survey_uses(l);
    for (npu_step **step = l->steps.items; step < NPU_END(l->steps); step++)
        if (!(*step)->removed && (*step)->op.kind == NPU_IR_MAP)
            recompute(l, *step, &usages[(*step)->op.output.buffer]);
}
