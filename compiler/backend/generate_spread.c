/* A reduction as a pipeline of steps, each a chunk of the elements of one tile of results. Every
 * lane keeps a running total, and after the last chunk the lanes of a group combine theirs. */
#include <math.h>

#include "base/math.h"
#include "compiler/backend/generate.h"
#include "compiler/backend/items.h"
#include "compiler/backend/lane_memory.h"
#include "compiler/ir/access.h"
#include "compiler/ir/term.h"
#include "isa/work.h"

#define STEP_OVERHEAD 30.0
enum { SERIAL_SUM = 64 };

typedef struct {
    npu_lane_code code;
    const npu_kernel *kernel;
    npu_kernel in_strips;
    const npu_structure *structure;
    int64_t length; /* instructions for an item */
    npu_dims results, elements;
    npu_item_record element, result;
    int lane_bits;
    int64_t items; /* of each lane, for one result */
    int64_t repeat, chunks, tiles;
} spread;

int64_t npu_sum_strip(const npu_ir_op *op, npu_dtype type)
{
    int first = __builtin_ctz(npu_expr_inputs(&op->element)), d = op->rank - 1;
    int64_t length = NPU_OCM_BANK_BYTES / npu_dtype_bytes(type);
    while (d >= 0 && (op->role[d] != NPU_IR_REDUCED_DIM || op->extent[d] == 1))
        d--;
    bool has_lines =
        d >= 0 && npu_ir_stride(&op->inputs[first], d) == 1 && op->extent[d] % length == 0;
    return has_lines && !npu_ir_has_traps(&op->element) ? length : 1;
}

static void start(spread *job, const npu_kernel *given, const npu_structure *structure)
{
    const npu_ir_op *op = given->op;
    npu_kernel *kernel = &job->in_strips;
    *job = (spread){.kernel = kernel, .in_strips = *given, .structure = structure};
    npu_dims reduced = npu_kernel_dims(kernel, NPU_IR_REDUCED_DIM);
    unsigned inputs = npu_expr_inputs(&op->element);
    int64_t line = inputs ? npu_sum_strip(op, given->operands[__builtin_ctz(inputs)].type) : 1;
    if (reduced.count && line > 1)
        npu_kernel_cut_strips(kernel, reduced.at[reduced.count - 1], line);
    npu_dims strip = npu_kernel_dims(kernel, NPU_IN_STRIP);
    job->length = npu_expr_length(&op->element) * strip.points;
    job->results = npu_kernel_dims(kernel, NPU_IR_PARALLEL);
    job->elements = npu_kernel_dims(kernel, NPU_IR_REDUCED_DIM);
    job->element = npu_item_record_of(kernel, inputs, inputs & npu_operands_moving(kernel, &strip),
                                      strip.points);
    job->result = npu_item_record_of(kernel, npu_expr_inputs(&op->result) | 1u << NPU_OUTPUT, 0, 1);
}

static int64_t result_buffer(const spread *job, int64_t tile)
{
    return tile % 2 * npu_round_up(job->result.bytes, 4);
}

static int64_t element_buffer(const spread *job, int64_t step)
{
    return 2 * result_buffer(job, 1) + step % 2 * npu_round_up(job->repeat * job->element.bytes, 4);
}

static void element_flow(npu_flow *flow, const spread *job, int input)
{
    const npu_operand *operand = &job->kernel->operands[input];
    npu_flow_start(flow, operand, job->lane_bits);
    flow->pattern.repeat = (uint32_t)job->repeat;
    flow->pattern.lrm_pitch = (uint32_t)job->element.bytes;
    npu_space_add_all(&flow->pattern.groups, operand, job->kernel, &job->results);
    npu_space_add_all(&flow->pattern.lanes, operand, job->kernel, &job->elements);
    npu_flow_add_strip(flow, job->kernel, operand);
}

/* Sets the layout for groups of this size, and returns its cycles. */
static double lay_out(spread *job, int lane_bits)
{
    int64_t length = job->length;
    int64_t room = ((job->structure->lrm_bytes - 2 * result_buffer(job, 1)) / 8 * 4) /
                   npu_max(1, job->element.bytes);
    job->lane_bits = lane_bits;
    job->items = npu_ceil_div(job->elements.points, 1LL << lane_bits);
    job->tiles = npu_ceil_div(job->results.points, npu_pe_count(job->structure) >> lane_bits);
    /* A chunk is at least an OCM line of each result's elements. */
    int64_t wanted = npu_max(npu_items_per_tile(job->items * job->tiles, room, (double)length),
                             NPU_OCM_BANK_BYTES >> lane_bits);
    job->chunks = npu_max(1, npu_ceil_div(job->items, npu_min(wanted, room)));
    job->repeat = npu_max(1, npu_ceil_div(job->items, job->chunks));
    job->chunks = npu_ceil_div(job->items, job->repeat);
    if (npu_kernel_is_partial(job->kernel) && job->tiles > 1)
        return INFINITY;

    double flows = 0;
    for (int i = 0; i < NPU_IR_MAX_INPUTS; i++) {
        if (!(job->element.operands >> i & 1))
            continue;
        npu_flow flow;
        element_flow(&flow, job, i);
        flows += npu_estimate_flow(&flow.pattern, job->structure, NULL);
    }
    double step = fmax(flows, (double)(job->repeat * length) + STEP_OVERHEAD);
    int64_t ending =
        npu_reduce_cycles(lane_bits, job->structure) + npu_expr_length(&job->kernel->op->result);
    return flows + (double)job->tiles * ((double)job->chunks * step + (double)ending);
}

int npu_fixed_lane_bits(const npu_ir_op *op, const npu_structure *structure)
{
    uint64_t elements = 1;
    for (int d = 0; d < op->rank; d++)
        elements *= op->role[d] == NPU_IR_REDUCED_DIM ? (uint64_t)op->extent[d] : 1;
    if (op->combine != NPU_IR_FADD)
        return -1;
    return elements <= SERIAL_SUM
               ? 0
               : (int)npu_min(npu_log2(elements) / 2, npu_log2((uint64_t)npu_pe_count(structure)));
}

/* Whether all its results' elements lie within each request, so that a block of only some results
 * would load as much. A sum that is too long for the OCM then takes as few lanes as holds them all.
 */
static bool shares_requests(const spread *job)
{
    if (!npu_kernel_is_partial(job->kernel) || job->results.count != 1 || !job->element.operands)
        return false;
    const npu_operand *first = &job->kernel->operands[__builtin_ctz(job->element.operands)];
    int64_t stride = first->dims[job->results.at[0]].stride;
    return stride > 0 && stride * job->results.points <= NPU_EXT_REQUEST_BYTES;
}

static double choose_layout(spread *job)
{
    int fixed = npu_fixed_lane_bits(job->kernel->op, job->structure);
    while (fixed > 0 && shares_requests(job) && isinf(lay_out(job, fixed)))
        fixed--;
    if (fixed >= 0)
        return lay_out(job, fixed);
    int widest = (int)npu_min(npu_log2((uint64_t)npu_pe_count(job->structure)),
                              npu_log2((uint64_t)job->elements.points * 2 - 1));
    if (!npu_lanes_can_combine(job->kernel->op->combine))
        widest = 0;
    int best = 0;
    double best_cycles = INFINITY;
    for (int bits = 0; bits <= widest; bits++) {
        double cycles = lay_out(job, bits);
        if (cycles < best_cycles) {
            best = bits;
            best_cycles = cycles;
        }
    }
    return lay_out(job, best);
}

double npu_spread_cycles(const npu_kernel *kernel, const npu_structure *structure)
{
    spread job;
    start(&job, kernel, structure);
    return choose_layout(&job);
}

static uint32_t first_group(const spread *job, int64_t tile)
{
    return (uint32_t)(tile * (npu_pe_count(job->structure) >> job->lane_bits));
}

/* The result's operands go to and from the first lane of each group. */
static void transfer_result(const spread *job, int operand, int64_t tile)
{
    const npu_operand *from = &job->kernel->operands[operand];
    npu_flow flow;
    npu_flow_start(&flow, from, job->lane_bits);
    npu_space_add_all(&flow.pattern.groups, from, job->kernel, &job->results);
    npu_tile at = {0, first_group(job, tile)};
    int64_t lrm = result_buffer(job, tile) + job->result.offsets[operand];
    if (operand == NPU_OUTPUT)
        npu_emit_drain(job->code.emitter, &flow, at, lrm);
    else
        npu_emit_fill(job->code.emitter, &flow, at, lrm);
}

static bool ends_a_result(const spread *job, int64_t step)
{
    return (step + 1) % job->chunks == 0 && !job->kernel->is_continued;
}

static void fill(const spread *job, int64_t step)
{
    int64_t tile = step / job->chunks;
    npu_tile at = {(uint32_t)(step % job->chunks * job->repeat << job->lane_bits),
                   first_group(job, tile)};
    for (int i = 0; i < NPU_IR_MAX_INPUTS; i++) {
        if (job->element.operands >> i & 1) {
            npu_flow flow;
            element_flow(&flow, job, i);
            npu_emit_fill(job->code.emitter, &flow, at,
                          element_buffer(job, step) + job->element.offsets[i]);
        }
        if (job->result.operands >> i & 1 && ends_a_result(job, step))
            transfer_result(job, i, tile);
    }
}

/* For an expression that the first `lanes` lanes of each of the tile's results compute. */
static void mark_busy(spread *job, const npu_ir_expr *expr, int64_t tile, int64_t lanes)
{
    job->code.has_idle_pes = npu_lane_mark_busy(&job->code, expr, job->lane_bits, lanes,
                                                job->results.points - first_group(job, tile));
}

static void add_item(void *user, int64_t bytes)
{
    spread *job = user;
    npu_item_record_select(&job->code, &job->element, bytes);
    npu_lane_add_element(&job->code, 0);
}

/* The last item, which only the first `lanes` lanes of each group have. */
static void add_ragged_item(spread *job, int64_t tile, int64_t lrm, int64_t lanes)
{
    npu_emitter *emitter = job->code.emitter;
    npu_lane_mark_first(emitter, NPU_LANE_PREDICATE, job->lane_bits, lanes);
    mark_busy(job, &job->kernel->op->element, tile, lanes);
    npu_emit_constant(emitter, NPU_REG_ITEM, (uint32_t)lrm);
    for (job->code.point = 0; job->code.point < job->code.strip; job->code.point++) {
        npu_item_record_select(&job->code, &job->element, 0);
        npu_lane_add_element(&job->code, NPU_LANE_PREDICATE);
    }
}

static void add_chunk(spread *job, int64_t step)
{
    int64_t lanes = 1LL << job->lane_bits;
    int64_t elements = npu_min(job->repeat * lanes,
                               job->elements.points - step % job->chunks * job->repeat * lanes);
    int64_t lrm = element_buffer(job, step);
    mark_busy(job, &job->kernel->op->element, step / job->chunks, lanes);
    npu_emit_lane_claim(job->code.emitter, lrm, npu_ceil_div(elements, lanes) * job->element.bytes);
    if (step % job->chunks == 0 && !job->kernel->continues)
        npu_lane_clear_total(&job->code);
    npu_emit_item_loop(&job->code, lrm, elements / lanes, job->element.bytes,
                       npu_expr_length(&job->kernel->op->element), add_item, NULL, job);
    if (elements % lanes)
        add_ragged_item(job, step / job->chunks, lrm + elements / lanes * job->element.bytes,
                        elements % lanes);
}

static void finish_result(spread *job, int64_t tile)
{
    npu_lane_combine_lanes(&job->code, job->lane_bits);
    mark_busy(job, &job->kernel->op->result, tile, 1);
    npu_emit_lane_claim(job->code.emitter, result_buffer(job, tile), job->result.bytes);
    npu_emit_constant(job->code.emitter, NPU_REG_ITEM, (uint32_t)result_buffer(job, tile));
    npu_item_record_select(&job->code, &job->result, 0);
    npu_lane_store_result(&job->code);
    transfer_result(job, NPU_OUTPUT, tile);
}

void npu_generate_spread(npu_emitter *emitter, const npu_kernel *kernel, npu_carry *carry)
{
    spread job;
    start(&job, kernel, emitter->structure);
    if (kernel->continues)
        lay_out(&job, carry->lane_bits);
    else
        choose_layout(&job);
    carry->lane_bits = job.lane_bits;

    job.code.emitter = emitter;
    fill(&job, 0);
    npu_lane_code_start(&job.code, emitter, job.kernel);
    for (int64_t step = 0; step < job.tiles * job.chunks; step++) {
        if (step + 1 < job.tiles * job.chunks)
            fill(&job, step + 1);
        add_chunk(&job, step);
        if (ends_a_result(&job, step))
            finish_result(&job, step / job.chunks);
    }
}

double npu_spread_issues(const npu_kernel *kernel, const npu_structure *structure)
{
    spread job;
    start(&job, kernel, structure);
    choose_layout(&job);
    double step = __builtin_popcount(job.element.operands);
    double ending = kernel->is_continued ? 0 : __builtin_popcount(job.result.operands);
    return (double)job.tiles * ((double)job.items / (double)job.repeat * step + ending);
}
