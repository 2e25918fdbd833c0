#include "compiler/backend/row_chains.h"

#include <math.h>
#include <stdlib.h>
#include <xxhash.h>

#include "base/math.h"
#include "compiler/backend/expression.h"
#include "compiler/backend/generate.h"
#include "compiler/backend/operands.h"
#include "compiler/backend/stages.h"
#include "compiler/ir/access.h"
#include "compiler/ir/term.h"

typedef struct {
    const npu_workload *work;
    const npu_placement *placement;
    const npu_costs *costs;
} chainer;

/* The ops so far, with all their accesses in the loops of the first. */
typedef struct {
    const npu_ir_op *first;
    npu_stages stages;
    npu_ir_access accesses[NPU_MOST_STAGE_VALUES];
    int writers[NPU_MOST_STAGE_VALUES]; /* stages; NPU_IR_NONE for an input */
    int inputs;
} chain;

static const npu_ir_buffer *buffer_of(const chainer *c, const npu_ir_access *access)
{
    return &c->work->graph.buffers.items[access->buffer];
}

static bool reduces_rows(const npu_ir_op *op)
{
    for (int d = 0; d < op->rank; d++)
        if ((op->role[d] == NPU_IR_REDUCED_DIM && op->extent[d] > 1) != (d == op->rank - 1))
            return false;
    return op->kind == NPU_IR_REDUCE && op->rank && npu_lanes_can_combine(op->combine) &&
           npu_expr_inputs(&op->element);
}

static bool is_simple(const npu_ir_expr *expr)
{
    return !npu_ir_has_traps(expr) && npu_ir_live_terms(expr) <= NPU_MOST_STAGE_LIVE_TERMS;
}

static bool may_be_stage(const chainer *c, const npu_ir_op *op)
{
    if (op->kind != NPU_IR_MAP && !(reduces_rows(op) && is_simple(&op->element)))
        return false;
    for (int i = 0; i < NPU_OPERANDS; i++) {
        const npu_ir_access *access = npu_op_access(op, i);
        if (access && (npu_access_is_padded(op, access) || access->choice_stride))
            return false;
    }
    const npu_ir_buffer *output = buffer_of(c, &op->output);
    /* A copy keeps a NaN's bits, which a lane's conversions would not. */
    bool copies_halves = npu_dtype_bytes(output->type) == 2 &&
                         npu_ir_only_loads(&op->result, output->type) &&
                         buffer_of(c, &op->inputs[op->result.terms->value])->type == output->type;
    return is_simple(&op->result) && !output->is_state && !output->is_near && !copies_halves;
}

/* From any buffer that the op has in common with the chain. */
static bool find_dims(int *dims, const chain *so_far, const npu_ir_op *op)
{
    const npu_ir_op *first = so_far->first;
    int column = first->rank - 1;
    for (int at = 0; at < so_far->stages.value_count * op->input_count; at++) {
        const npu_ir_access *known = &so_far->accesses[at / op->input_count];
        const npu_ir_access *read = &op->inputs[at % op->input_count];
        if (known->buffer != read->buffer || !npu_match_dims(dims, first, known, op, read))
            continue;
        bool has_rows = op->kind == NPU_IR_MAP || dims[column] == op->rank - 1;
        for (int d = 0; d < column; d++)
            has_rows &= first->extent[d] == 1 || dims[d] >= 0;
        if (has_rows)
            return true;
    }
    return false;
}

/* NPU_IR_NONE if rows could not be done one at a time, or if there is no room. */
static int value_for(const chainer *c, chain *so_far, const npu_ir_access *access, bool writes)
{
    npu_stages *stages = &so_far->stages;
    for (int v = 0; v < stages->value_count; v++) {
        if (so_far->accesses[v].buffer != access->buffer)
            continue;
        if (!writes && npu_same_elements(so_far->first, &so_far->accesses[v], access))
            return v;
        if (writes || so_far->writers[v] != NPU_IR_NONE)
            return NPU_IR_NONE;
    }
    if (!writes && so_far->inputs == NPU_SECOND_OUTPUT)
        return NPU_IR_NONE;
    int v = stages->value_count++;
    so_far->accesses[v] = *access;
    so_far->writers[v] = writes ? stages->count : NPU_IR_NONE;
    stages->values[v] =
        (npu_stage_value){buffer_of(c, access)->type, writes ? NPU_IR_NONE : so_far->inputs++,
                          NPU_IR_NONE, npu_ir_stride(access, so_far->first->rank - 1) != 0};
    return v;
}

/* A mask of the values, with one number for each row, that the stage needs inside its loop. */
static unsigned row_values_of(const npu_stages *stages, const npu_row_stage *stage)
{
    const npu_ir_expr *element = npu_stage_element(stages, stage);
    unsigned mask = 0;
    for (unsigned left = element ? npu_expr_inputs(element) : 0; left; left &= left - 1) {
        int v = stage->values[__builtin_ctz(left)];
        mask |= stages->values[v].is_wide ? 0 : 1u << v;
    }
    return mask;
}

/* Whether the stage can be in the last pass so far. */
static bool shares_pass(const chain *so_far, const npu_row_stage *stage)
{
    const npu_stages *stages = &so_far->stages;
    unsigned needed = row_values_of(stages, stage), held = needed;
    int totals = stage->op->kind == NPU_IR_REDUCE;
    for (const npu_row_stage *other = stages->stages; other < stage; other++) {
        if (other->pass != stages->passes - 1)
            continue;
        if (needed >> other->values[NPU_OUTPUT] & 1)
            return false;
        held |= row_values_of(stages, other);
        totals += other->op->kind == NPU_IR_REDUCE;
    }
    return stages->passes && totals <= NPU_MOST_PASS_TOTALS &&
           __builtin_popcount(held) <= NPU_MOST_PASS_ROW_VALUES;
}

static bool stores_codes(const npu_stages *stages, const npu_row_stage *stage)
{
    npu_dtype type = stages->values[stage->values[NPU_OUTPUT]].type;
    return type == NPU_I8 || type == NPU_U8;
}

/* The array has one quantize zero point, and all sums have the same lanes. */
static bool agrees(const chainer *c, npu_stages *stages, const npu_row_stage *stage)
{
    const npu_ir_op *op = stage->op;
    for (const npu_row_stage *other = stages->stages; other < stage; other++)
        if (stores_codes(stages, stage) && stores_codes(stages, other) &&
            other->op->out_zero != op->out_zero)
            return false;
    if (op->kind != NPU_IR_REDUCE || op->combine != NPU_IR_FADD)
        return true;
    int first = __builtin_ctz(npu_expr_inputs(&op->element));
    int64_t earlier = stages->sum_strip;
    stages->sum_lane_bits = npu_fixed_lane_bits(op, c->costs->structure);
    stages->sum_strip = npu_sum_strip(op, stages->values[stage->values[first]].type);
    return !earlier || earlier == stages->sum_strip;
}

static bool add_stage(const chainer *c, chain *so_far, const npu_ir_op *op, const int *dims)
{
    npu_stages *stages = &so_far->stages;
    npu_row_stage *stage = &stages->stages[stages->count];
    stage->op = op;
    for (int i = 0; i < NPU_OPERANDS; i++) {
        stage->values[i] = NPU_IR_NONE;
        if (!npu_op_access(op, i))
            continue;
        npu_ir_access access = npu_access_in_loops(so_far->first, dims, npu_op_access(op, i));
        stage->values[i] = value_for(c, so_far, &access, i == NPU_OUTPUT);
        if (stage->values[i] == NPU_IR_NONE)
            return false;
    }
    if (__builtin_popcount(row_values_of(stages, stage)) > NPU_MOST_PASS_ROW_VALUES ||
        !agrees(c, stages, stage))
        return false;
    stages->passes += !shares_pass(so_far, stage);
    stage->pass = stages->passes - 1;
    for (npu_stage_value *v = stages->values; v < stages->values + stages->value_count; v++)
        v->pass = v->pass == NPU_IR_NONE ? stage->pass : v->pass;
    stages->count++;
    return true;
}

/* A float16 is drained even if nothing else reads it, since that is how an overflow is noticed. */
static bool is_inner(const chainer *c, const chain *so_far, int v)
{
    const npu_ir_buffer *buffer = buffer_of(c, &so_far->accesses[v]);
    const npu_home *home = &c->placement->homes[so_far->accesses[v].buffer];
    int64_t first = so_far->first - c->work->graph.ops.items;
    return buffer->kind == NPU_IR_TEMPORARY && buffer->placement == NPU_IR_ANYWHERE &&
           buffer->type != NPU_F16 && home->first_op >= first &&
           home->last_op < first + so_far->stages.count;
}

/* False if there are too many. The first wide one may then overwrite an input. */
static bool choose_outputs(const chainer *c, chain *so_far)
{
    npu_stage_value *outputs[2];
    int count = 0;
    for (int v = 0; v < so_far->stages.value_count; v++) {
        if (so_far->writers[v] == NPU_IR_NONE)
            continue;
        so_far->stages.values[v].operand = NPU_IR_NONE;
        if (is_inner(c, so_far, v))
            continue;
        if (count == 2)
            return false;
        outputs[count++] = &so_far->stages.values[v];
    }
    int main = count == 2 && !outputs[0]->is_wide;
    for (int i = 0; i < count; i++)
        outputs[i]->operand = i == main ? NPU_OUTPUT : NPU_SECOND_OUTPUT;
    return count;
}

static uint64_t digest_of(const npu_stages *stages)
{
    uint64_t digest = (uint64_t)stages->sum_strip;
    for (const npu_row_stage *stage = stages->stages; stage < stages->stages + stages->count;
         stage++) {
        const npu_ir_op *op = stage->op;
        const int facts[] = {(int)op->kind,
                             (int)op->combine,
                             stage->pass,
                             npu_sums_products(op),
                             npu_expr_length(&op->element),
                             npu_expr_length(&op->result),
                             (int)npu_expr_inputs(&op->element),
                             (int)npu_expr_inputs(&op->result)};
        digest = XXH3_64bits_withSeed(facts, sizeof facts, digest);
        digest = XXH3_64bits_withSeed(stage->values, sizeof stage->values, digest);
    }
    for (const npu_stage_value *v = stages->values; v < stages->values + stages->value_count; v++) {
        const int facts[] = {(int)v->type, v->operand, v->is_wide};
        digest = XXH3_64bits_withSeed(facts, sizeof facts, digest);
    }
    return digest;
}

static void make_op(npu_slice *fused, chain *whole)
{
    fused->op = *whole->first;
    fused->op.inputs = fused->inputs;
    fused->op.input_count = NPU_OUTPUT;
    fused->op.result = fused->op.element = (npu_ir_expr){0};
    fused->op.stages = &whole->stages;
    whole->stages.digest = digest_of(&whole->stages);
    for (int i = 0; i < NPU_OUTPUT; i++)
        fused->inputs[i] = (npu_ir_access){.buffer = NPU_IR_NONE};
    for (int v = 0; v < whole->stages.value_count; v++) {
        int operand = whole->stages.values[v].operand;
        if (operand != NPU_IR_NONE)
            *(operand == NPU_OUTPUT ? &fused->op.output : &fused->inputs[operand]) =
                whole->accesses[v];
    }
}

/* Twice, with the gaps that are loaded too, in the room that is always left for blocks. */
static bool row_fits_ocm(const chainer *c, const npu_ir_op *op)
{
    int64_t bytes = 0;
    for (int i = 0; i < NPU_OPERANDS; i++) {
        const npu_ir_access *access = npu_op_access(op, i);
        if (!access)
            continue;
        int64_t step = llabs(npu_ir_stride(access, op->rank - 1)) *
                       npu_dtype_bytes(buffer_of(c, access)->type);
        bytes +=
            op->extent[op->rank - 1] * npu_min(step, NPU_EXT_REQUEST_BYTES) + NPU_EXT_REQUEST_BYTES;
    }
    return 2 * bytes <= npu_block_reserve(c->costs->structure);
}

static double spilled_bytes(const chainer *c, const npu_ir_op *op)
{
    double bytes = 0;
    for (int i = 0; i < NPU_OPERANDS; i++)
        if (npu_op_access(op, i) && !c->placement->homes[npu_op_access(op, i)->buffer].in_ocm)
            bytes += (double)npu_needed_bytes(&c->work->graph, op, i);
    return bytes;
}

static double work_of(const chainer *c, const npu_ir_op *op)
{
    npu_kernel kernel;
    double parts = npu_whole_kernel(&kernel, &c->work->graph, c->placement, op);
    return parts * npu_estimate_kernel(&kernel, c->costs);
}

/* In blocks of whole rows, two of which fit the OCM that is free at op `o`: few rows leave most of
 * the array idle. The search for blocks starts from the whole op, so that must be possible too. */
static double cycles_of(const chainer *c, const npu_ir_op *op, int32_t o)
{
    double bytes = spilled_bytes(c, op), blocks = 1;
    double excess = 2 * bytes / (double)(c->placement->staging_end - c->placement->resident_end[o]);
    npu_ir_op block = *op;
    for (int d = 0; d < op->rank - 1 && blocks < excess; d++) {
        block.extent[d] = npu_max(1, (int64_t)((double)op->extent[d] * blocks / excess));
        blocks *= (double)op->extent[d] / (double)block.extent[d];
    }
    double work = fmax(work_of(c, op), blocks > 1 ? blocks * work_of(c, &block) : 0);
    return fmax(work, npu_estimate_transfers(c->costs, bytes, 0));
}

/* INFINITY if it cannot be one op. */
static double fused_cycles(const chainer *c, chain *whole, int32_t o)
{
    int loops = 0;
    for (int s = 0; s < whole->stages.count; s++)
        loops += npu_stage_element(&whole->stages, &whole->stages.stages[s]) != NULL;
    if (loops < 2 || !choose_outputs(c, whole))
        return INFINITY;
    npu_slice fused;
    make_op(&fused, whole);
    return row_fits_ocm(c, &fused.op) ? cycles_of(c, &fused.op, o) : INFINITY;
}

/* Adds the next op. If it returns false, the chain is of no further use. */
static bool extend(const chainer *c, chain *so_far)
{
    const npu_ir_op *first = so_far->first, *op = first + so_far->stages.count;
    const int32_t *epochs = c->work->epochs.items + (first - c->work->graph.ops.items);
    int dims[NPU_IR_MAX_DIMS];
    for (int d = 0; d < first->rank; d++)
        dims[d] = d;
    return so_far->stages.count < NPU_MOST_STAGES && op < NPU_END(c->work->graph.ops) &&
           op->region == first->region && epochs[op - first] == epochs[0] && may_be_stage(c, op) &&
           (op == first || find_dims(dims, so_far, op)) && add_stage(c, so_far, op, dims);
}

/* Rows may leave PEs idle that a map alone would use, so the longest is not always the best. */
static bool find_chain(const chainer *c, chain *best, int32_t o)
{
    const npu_ir_op *first = &c->work->graph.ops.items[o];
    if (!reduces_rows(first))
        return false;
    chain so_far = {.first = first};
    double apart = 0, best_gain = 0;
    for (int counted = 0; extend(c, &so_far);) {
        double fused = fused_cycles(c, &so_far, o);
        while (isfinite(fused) && counted < so_far.stages.count)
            apart += cycles_of(c, first + counted++, o);
        if (apart - fused > best_gain) {
            best_gain = apart - fused;
            *best = so_far;
        }
    }
    return best->first == first;
}

bool npu_chain_rows(npu_scope *scope, npu_workload *work, const npu_placement *placement,
                    const npu_costs *costs)
{
    const chainer c = {work, placement, costs};
    int32_t o = 0, count = (int32_t)work->graph.ops.count;
    chain found = {0};
    while (o < count && !find_chain(&c, &found, o))
        o++;
    if (o == count)
        return false;
    npu_workload joined = npu_workload_start(scope, &work->graph);
    for (o = 0; o < count; o++) {
        if (!find_chain(&c, &found, o)) {
            npu_workload_add(scope, &joined, &work->graph.ops.items[o], work->epochs.items[o]);
            continue;
        }
        npu_slice fused;
        make_op(&fused, &found);
        fused.op.stages = npu_copy(scope, &found.stages, 1, sizeof found.stages);
        npu_workload_add(scope, &joined, &fused.op, work->epochs.items[o]);
        o += found.stages.count - 1;
    }
    joined.barriers = work->barriers;
    *work = joined;
    return true;
}
