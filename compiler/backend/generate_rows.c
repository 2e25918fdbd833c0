/* Each group of lanes takes a row, and each lane every so many items of it. Tiles of rows alternate
 * between two halves of the LRM. A half has the values of which a row has one, and then an array
 * for each wide one, in the order in which passes need them. */
#include <assert.h>
#include <math.h>

#include "base/math.h"
#include "compiler/backend/generate.h"
#include "compiler/backend/interleave.h"
#include "compiler/backend/items.h"
#include "compiler/backend/lane_memory.h"
#include "compiler/backend/stages.h"
#include "compiler/ir/term.h"
#include "isa/work.h"

/* A lane keeps several totals of a reduction, so that none waits for the last addition. */
enum { PARTIAL_BITS = 2, PARTIALS = 1 << PARTIAL_BITS };
enum { LONGEST_ITEM = 16, SHORTEST_ITEM = 4, WORD = 4, LAST_TEMPORARY = 26 };
/* The cycles of a pass's call and loop, of a flow's instructions, and of a term that nothing
 * hides. */
#define PASS_OVERHEAD 20.0
#define FLOW_OVERHEAD 8.0
#define LONE_TERM 3.0

typedef struct {
    const npu_stages *chain;
    const npu_structure *structure;
    npu_kernel kernel;
    npu_dims rows;
    int column, lane_bits;
    int64_t item, items; /* its elements, and how many each lane has */
    int64_t pitch;       /* of items, which is the same in all arrays */
    int64_t tiles, half_bytes;
    int32_t offsets[NPU_MOST_STAGE_VALUES];
    int64_t pass_ends[NPU_MOST_STAGES]; /* of what each pass touches */
} row_layout;

static int64_t row_length(const row_layout *at)
{
    return at->kernel.extent[at->column];
}

static bool is_drained(const row_layout *at, const npu_stage_value *value)
{
    return npu_is_output(at->kernel.op, value->operand);
}

static bool is_float_sum(const npu_row_stage *stage)
{
    return stage->op->kind == NPU_IR_REDUCE && stage->op->combine == NPU_IR_FADD;
}

/* Those of a float sum stand for neighbouring lanes of the order that it must keep. */
static int partials_of(const row_layout *at, const npu_row_stage *stage)
{
    if (stage->op->kind != NPU_IR_REDUCE)
        return 0;
    if (is_float_sum(stage))
        return 1 << (at->chain->sum_lane_bits - at->lane_bits);
    return npu_ir_term_info(stage->op->combine)->gives_float ? PARTIALS : 1;
}

static int64_t item_for(const row_layout *at)
{
    const npu_stages *chain = at->chain;
    if (chain->sum_strip && chain->sum_lane_bits)
        return chain->sum_strip << (chain->sum_lane_bits - at->lane_bits);
    int64_t item = LONGEST_ITEM;
    while (item > SHORTEST_ITEM && row_length(at) % (item << at->lane_bits))
        item /= 2;
    return item;
}

/* False if the LRM, or a load's immediate, is too small. */
static bool lay_out(row_layout *at, int lane_bits)
{
    const npu_stages *chain = at->chain;
    at->lane_bits = lane_bits;
    at->item = item_for(at);
    at->items = npu_ceil_div(row_length(at), at->item << lane_bits);
    at->tiles = npu_ceil_div(at->rows.points, npu_pe_count(at->structure) >> lane_bits);
    at->pitch = at->half_bytes = 0;
    for (int v = 0; v < chain->value_count; v++) {
        const npu_stage_value *value = &chain->values[v];
        if (value->is_wide)
            at->pitch = npu_max(at->pitch, at->item * npu_dtype_bytes(value->type));
        /* What lies past the row's end would be taken for an overflow. */
        if (value->type == NPU_F16 && is_drained(at, value) && row_length(at) % at->item)
            return false;
        at->offsets[v] = (int32_t)at->half_bytes;
        at->half_bytes += value->is_wide ? 0 : WORD;
    }
    at->pitch = npu_round_up(at->pitch, WORD);
    int64_t room = npu_min(at->structure->lrm_bytes / npu_min(at->tiles, 2), NPU_MAX_RECORD_BYTES);
    for (int pass = 0; pass < chain->passes && at->half_bytes <= room; pass++) {
        for (int v = 0; v < chain->value_count && at->half_bytes <= room; v++) {
            if (!chain->values[v].is_wide || chain->values[v].pass != pass)
                continue;
            at->offsets[v] = (int32_t)at->half_bytes;
            at->half_bytes += at->items * at->pitch;
        }
        at->pass_ends[pass] = at->half_bytes;
    }
    return at->half_bytes <= room;
}

/* One that is the same for all rows stays in both halves. */
static bool is_kept(const row_layout *at, const npu_stage_value *value)
{
    return !is_drained(at, value) &&
           !(npu_operands_moving(&at->kernel, &at->rows) >> value->operand & 1);
}

/* All lanes get a row's own value, and the first gives it back. */
static void flow_of(npu_flow *flow, const row_layout *at, const npu_stage_value *value)
{
    npu_operand operand = at->kernel.operands[value->operand];
    if (value->is_wide && row_length(at) % at->item)
        npu_operand_bound(&operand, at->column, row_length(at));
    npu_flow_start(flow, &operand, at->lane_bits);
    npu_pattern *pattern = &flow->pattern;
    npu_space_add_all(&pattern->groups, &operand, &at->kernel, &at->rows);
    if (value->is_wide) {
        pattern->repeat = (uint32_t)at->items;
        pattern->lrm_pitch = (uint32_t)at->pitch;
        npu_space_add(&pattern->lanes, &operand, at->column, npu_ceil_div(row_length(at), at->item),
                      at->item);
        npu_space_add(&pattern->inner, &operand, at->column, at->item, 1);
    } else if (!is_drained(at, value)) {
        npu_space_add(&pattern->lanes, &operand, at->column, 1LL << at->lane_bits, 0);
    }
}

/* Instructions for one element. */
static int64_t pass_length(const row_layout *at, int pass)
{
    const npu_stages *chain = at->chain;
    int64_t length = 0;
    for (const npu_row_stage *stage = chain->stages; stage < chain->stages + chain->count;
         stage++) {
        const npu_ir_expr *element = stage->pass == pass ? npu_stage_element(chain, stage) : NULL;
        for (unsigned left = element ? npu_expr_inputs(element) : 0; left; left &= left - 1)
            length -= !chain->values[stage->values[__builtin_ctz(left)]].is_wide;
        if (element)
            length +=
                npu_expr_length(element) - (is_float_sum(stage) && npu_sums_products(stage->op));
    }
    return npu_max(length, 1);
}

static double lane_cycles(const row_layout *at)
{
    const npu_stages *chain = at->chain;
    double lengths[NPU_MOST_STAGES], cycles = 0;
    for (int pass = 0; pass < chain->passes; pass++)
        lengths[pass] = (double)pass_length(at, pass);
    for (const npu_row_stage *stage = chain->stages; stage < chain->stages + chain->count;
         stage++) {
        if (is_float_sum(stage) && partials_of(at, stage) == 1)
            lengths[stage->pass] = fmax(lengths[stage->pass], NPU_HIDDEN_LATENCY + 1);
        if (stage->op->kind == NPU_IR_REDUCE)
            cycles += (double)npu_reduce_cycles(at->lane_bits, at->structure) +
                      LONE_TERM * (at->lane_bits + partials_of(at, stage));
        if (!chain->values[stage->values[NPU_OUTPUT]].is_wide)
            cycles += LONE_TERM * npu_expr_length(&stage->op->result);
    }
    for (int pass = 0; pass < chain->passes; pass++)
        cycles += PASS_OVERHEAD + lengths[pass] * (double)(at->items * at->item);
    return cycles;
}

/* Nothing hides the first fills and the last drains. */
static double cycles_of(const row_layout *at)
{
    const npu_stages *chain = at->chain;
    double lanes = lane_cycles(at), flows = 0, once = 0, exposed = 0;
    for (const npu_stage_value *v = chain->values; v < chain->values + chain->value_count; v++) {
        if (v->operand == NPU_IR_NONE)
            continue;
        npu_flow flow;
        flow_of(&flow, at, v);
        double cycles = npu_estimate_flow(&flow.pattern, at->structure, NULL) + FLOW_OVERHEAD;
        *(is_kept(at, v) ? &once : &flows) += cycles;
        lanes += is_kept(at, v) ? 0 : FLOW_OVERHEAD;
        exposed += is_drained(at, v) || !v->pass ? cycles : 0;
    }
    double tiles = (double)at->tiles;
    return fmax(exposed + tiles * lanes, fmin(tiles, 2) * once + tiles * flows + lanes / 2);
}

/* Tries each number of lanes, with neighbouring groups along each dimension. */
static double choose_layout(row_layout *best, const npu_kernel *kernel,
                            const npu_structure *structure)
{
    const npu_stages *chain = kernel->op->stages;
    row_layout at = {chain, structure, *kernel, npu_kernel_dims(kernel, NPU_IR_PARALLEL),
                     .column = npu_kernel_dims(kernel, NPU_IN_ATOM).at[0]};
    int most = (int)npu_min(npu_log2((uint64_t)npu_pe_count(structure)),
                            npu_log2((uint64_t)row_length(&at)));
    most = chain->sum_strip ? chain->sum_lane_bits : most;
    int least = chain->sum_strip ? (int)npu_max(0, most - PARTIAL_BITS) : 0;
    double best_cycles = INFINITY;
    for (int turn = 0; turn < npu_max(at.rows.count, 1); turn++) {
        for (int bits = least; bits <= most; bits++) {
            if (!lay_out(&at, bits) || (double)at.tiles * lane_cycles(&at) >= best_cycles)
                continue;
            double cycles = cycles_of(&at);
            if (cycles < best_cycles) {
                *best = at;
                best_cycles = cycles;
            }
        }
        int slowest = at.rows.at[0];
        for (int i = 0; i < at.rows.count; i++)
            at.rows.at[i] = i + 1 < at.rows.count ? at.rows.at[i + 1] : slowest;
    }
    return best_cycles;
}

double npu_rows_cycles(const npu_kernel *kernel, const npu_structure *structure)
{
    row_layout at;
    return choose_layout(&at, kernel, structure);
}

double npu_rows_issues(const npu_kernel *kernel, const npu_structure *structure)
{
    row_layout at = {0};
    choose_layout(&at, kernel, structure);
    return 2 * (double)at.tiles;
}

/* ---- Code ---- */

typedef struct {
    const row_layout *at;
    const npu_kernel *kernels; /* by stage: its op and its operands' types */
    npu_lane_code code;
    int index;
    uint8_t totals[NPU_MOST_STAGES];           /* the first register of each stage's partials */
    uint8_t holders[2][NPU_MOST_STAGE_VALUES]; /* of values as integers and as floats; or 0 */
    bool is_ragged;
} row_pass;

#define EACH_STAGE(s, job)                                                                         \
    for (int s = 0; s < (job)->at->chain->count; s++)                                              \
        if ((job)->at->chain->stages[s].pass == (job)->index)

static uint8_t reserve(row_pass *job, int count)
{
    int first = LAST_TEMPORARY + 1 - __builtin_popcount(job->code.reserved) - count;
    job->code.reserved |= ((1u << count) - 1) << first;
    return (uint8_t)first;
}

static bool has_spare_register(const row_pass *job)
{
    return LAST_TEMPORARY - __builtin_popcount(job->code.reserved) > NPU_MOST_STAGE_LIVE_TERMS + 2;
}

static bool is_load(const npu_ir_term *term)
{
    return term->kind == NPU_IR_LOAD || term->kind == NPU_IR_FLOAD;
}

static bool gives_exact_float(const npu_stages *chain, const npu_row_stage *stage)
{
    const npu_ir_term *last = &stage->op->result.terms[stage->op->result.count - 1];
    return chain->values[stage->values[NPU_OUTPUT]].type == NPU_F32 && !npu_ir_is_constant(last) &&
           npu_ir_term_info(last->kind)->gives_float;
}

/* A row's own values get registers for the whole loop. So, for one element, does a wide value that
 * the pass would have twice. */
static void choose_registers(row_pass *job)
{
    const npu_stages *chain = job->at->chain;
    int uses[2][NPU_MOST_STAGE_VALUES] = {{0}};
    EACH_STAGE(s, job)
    {
        const npu_row_stage *stage = &chain->stages[s];
        const npu_ir_expr *element = npu_stage_element(chain, stage);
        job->totals[s] = reserve(job, partials_of(job->at, stage));
        for (int t = 0; element && t < element->count; t++)
            if (is_load(&element->terms[t]))
                uses[element->terms[t].kind == NPU_IR_FLOAD]
                    [stage->values[element->terms[t].value]]++;
        if (element == &stage->op->result && gives_exact_float(chain, stage))
            uses[true][stage->values[NPU_OUTPUT]]++;
    }
    for (int wide = 0; wide < 2; wide++) {
        for (int v = 0; v < chain->value_count; v++) {
            if (chain->values[v].is_wide != wide || (wide && !has_spare_register(job)))
                continue;
            uint8_t reg = uses[false][v] > wide || uses[true][v] > wide ? reserve(job, 1) : 0;
            for (int as_float = 0; as_float < 2; as_float++)
                job->holders[as_float][v] = uses[as_float][v] > wide ? reg : 0;
        }
    }
}

/* Points the lane code at a stage, for the element that is `point` in the item at `bytes`. */
static void select_stage(row_pass *job, int s, int64_t bytes, int64_t point, bool in_loop)
{
    const npu_stages *chain = job->at->chain;
    job->code.kernel = &job->kernels[s];
    for (int i = 0; i < NPU_OPERANDS; i++) {
        int v = chain->stages[s].values[i];
        if (v == NPU_IR_NONE)
            continue;
        job->code.offsets[i] =
            job->at->offsets[v] + (int32_t)(bytes + point * npu_dtype_bytes(chain->values[v].type));
        job->code.held[i].reg = in_loop ? job->holders[true][v] : 0;
        job->code.held[i].integer_reg = in_loop ? job->holders[false][v] : 0;
    }
}

/* `loaded` has a mask of values for each kind of register. */
static void load_shared(row_pass *job, const npu_row_stage *stage, unsigned *loaded)
{
    const npu_stages *chain = job->at->chain;
    const npu_ir_expr *element = npu_stage_element(chain, stage);
    for (const npu_ir_term *term = element->terms; term < element->terms + element->count; term++) {
        if (!is_load(term))
            continue;
        int v = stage->values[term->value];
        bool as_float = term->kind == NPU_IR_FLOAD;
        if (chain->values[v].is_wide && job->holders[as_float][v] && !(loaded[as_float] >> v & 1))
            npu_lane_load(job->code.emitter, chain->values[v].type, as_float,
                          job->holders[as_float][v], job->code.offsets[term->value]);
        loaded[as_float] |= 1u << v;
    }
}

/* Of the row's elements, those that are left for its last items. */
static int64_t last_elements(const row_layout *at)
{
    return row_length(at) - ((at->items - 1) * at->item << at->lane_bits);
}

/* The first lanes have a whole last item, and the next may have the start of one. */
static void mark_lanes(npu_emitter *emitter, const row_layout *at)
{
    int64_t whole = last_elements(at) / at->item;
    if (at->lane_bits && whole < 1LL << at->lane_bits) {
        npu_lane_mark_first(emitter, NPU_LANE_BUSY, at->lane_bits, whole);
        npu_lane_mark_first(emitter, NPU_LANE_PREDICATE, at->lane_bits, whole + 1);
    }
}

static void compute_element(void *user, int64_t bytes)
{
    row_pass *job = user;
    const row_layout *at = job->at;
    const npu_stages *chain = at->chain;
    /* Successive elements go to different totals of a sum. */
    int64_t turn = job->code.point, strip = chain->sum_lane_bits ? chain->sum_strip : at->item;
    int64_t strips = at->item / strip, point = turn % strips * strip + turn / strips;
    if (job->is_ragged && point >= last_elements(at))
        return;
    int predicate = !job->is_ragged || !at->lane_bits      ? 0
                    : point < last_elements(at) % at->item ? NPU_LANE_PREDICATE
                                                           : NPU_LANE_BUSY;
    unsigned loaded[2] = {0, 0};
    EACH_STAGE(s, job)
    {
        const npu_row_stage *stage = &chain->stages[s];
        if (!npu_stage_element(chain, stage))
            continue;
        select_stage(job, s, bytes, point, true);
        load_shared(job, stage, loaded);
        if (stage->op->kind == NPU_IR_REDUCE) {
            job->code.total = (uint8_t)(job->totals[s] + turn % partials_of(at, stage));
            npu_lane_add_element(&job->code, predicate);
            continue;
        }
        bool is_exact = gives_exact_float(chain, stage);
        npu_lane_store_result_from(&job->code, is_exact ? job->code.held[NPU_OUTPUT].reg : 0);
        loaded[true] |= (unsigned)is_exact << stage->values[NPU_OUTPUT];
    }
}

static void compute_ragged_element(void *user, int64_t bytes)
{
    row_pass *job = user;
    job->is_ragged = true;
    compute_element(job, bytes);
    job->is_ragged = false;
}

static void start_pass(row_pass *job, int64_t lrm)
{
    const npu_stages *chain = job->at->chain;
    npu_emit_constant(job->code.emitter, NPU_REG_ITEM, (uint32_t)lrm);
    for (int v = 0; v < chain->value_count; v++)
        for (int as_float = 0; as_float < 2; as_float++)
            if (!chain->values[v].is_wide && job->holders[as_float][v])
                npu_lane_load(job->code.emitter, chain->values[v].type, as_float,
                              job->holders[as_float][v], job->at->offsets[v]);
    EACH_STAGE(s, job)
    {
        job->code.kernel = &job->kernels[s];
        for (int i = 0; i < partials_of(job->at, &chain->stages[s]); i++) {
            job->code.total = (uint8_t)(job->totals[s] + i);
            npu_lane_clear_total(&job->code);
        }
    }
}

static void end_pass(row_pass *job, int64_t lrm)
{
    const npu_stages *chain = job->at->chain;
    EACH_STAGE(s, job)
    {
        const npu_row_stage *stage = &chain->stages[s];
        if (chain->values[stage->values[NPU_OUTPUT]].is_wide)
            continue;
        npu_emit_constant(job->code.emitter, NPU_REG_ITEM, (uint32_t)lrm);
        select_stage(job, s, 0, 0, false);
        job->code.total = job->totals[s];
        if (stage->op->kind == NPU_IR_REDUCE) {
            npu_lane_combine_totals(&job->code, partials_of(job->at, stage));
            npu_lane_combine_lanes(&job->code, job->at->lane_bits);
        }
        npu_lane_store_result(&job->code);
    }
}

static void run_pass(row_pass *job, int64_t lrm)
{
    const row_layout *at = job->at;
    npu_emit_lane_claim(job->code.emitter, lrm, at->pass_ends[job->index]);
    start_pass(job, lrm);
    bool is_ragged = last_elements(at) < at->item << at->lane_bits;
    npu_emit_item_loop(&job->code, lrm, at->items, at->pitch, pass_length(at, job->index),
                       compute_element, is_ragged ? compute_ragged_element : NULL, job);
    end_pass(job, lrm);
}

static int64_t half_of(const row_layout *at, int64_t tile)
{
    return tile % 2 * at->half_bytes;
}

/* In the order in which passes need them. */
static void transfer(npu_emitter *emitter, const row_layout *at, int64_t tile, bool drains)
{
    const npu_stages *chain = at->chain;
    npu_tile first = {0, (uint32_t)(tile * (npu_pe_count(at->structure) >> at->lane_bits))};
    for (int wide = 0; wide < 2; wide++) {
        for (int v = 0; v < chain->value_count; v++) {
            const npu_stage_value *value = &chain->values[v];
            if (value->operand == NPU_IR_NONE || value->is_wide != wide ||
                is_drained(at, value) != drains || (tile >= 2 && is_kept(at, value)))
                continue;
            npu_flow flow;
            flow_of(&flow, at, value);
            (drains ? npu_emit_drain : npu_emit_fill)(emitter, &flow, first,
                                                      half_of(at, tile) + at->offsets[v]);
        }
    }
}

void npu_generate_rows(npu_emitter *emitter, const npu_kernel *kernel)
{
    const npu_stages *chain = kernel->op->stages;
    row_layout at = {0};
    choose_layout(&at, kernel, emitter->structure);
    assert(at.chain);
    transfer(emitter, &at, 0, false);

    npu_kernel kernels[NPU_MOST_STAGES];
    npu_lane_code code = {.emitter = emitter, .strip = at.item};
    for (int s = 0; s < chain->count; s++) {
        const npu_row_stage *stage = &chain->stages[s];
        kernels[s].op = stage->op;
        for (int i = 0; i < NPU_OPERANDS; i++)
            kernels[s].operands[i].type = stage->values[i] == NPU_IR_NONE
                                              ? NPU_NO_TYPE
                                              : chain->values[stage->values[i]].type;
        npu_lane_code_add(&code, &kernels[s]);
    }
    mark_lanes(emitter, &at);
    row_pass passes[NPU_MOST_STAGES];
    for (int p = 0; p < chain->passes; p++) {
        passes[p] = (row_pass){&at, kernels, code, .index = p};
        choose_registers(&passes[p]);
    }
    for (int64_t tile = 0; tile < at.tiles; tile++) {
        if (tile + 1 < at.tiles)
            transfer(emitter, &at, tile + 1, false);
        for (int p = 0; p < chain->passes; p++)
            run_pass(&passes[p], half_of(&at, tile));
        transfer(emitter, &at, tile, true);
    }
}
