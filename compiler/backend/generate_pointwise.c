/* Tiles alternate between the halves of the LRM: while the PEs work on one, flows drain and refill
 * the other. */
#include <math.h>

#include "base/math.h"
#include "compiler/backend/generate.h"
#include "compiler/backend/items.h"
#include "compiler/backend/lookup.h"
#include "compiler/backend/sliding.h"
#include "compiler/ir/term.h"

/* A window's code is unrolled in full. */
enum { MAX_WINDOW_INSTRUCTIONS = 400 };
/* With fewer, the last strips would leave too many PEs idle. */
enum { LEAST_ITEMS_FOR_STRIPS = 64 };
/* Shorter ones are better interleaved with their neighbours. */
enum { LEAST_STRIP_TO_HOLD = 8 };
enum { LONG_ITEM_INSTRUCTIONS = 64, ITEMS_FOR_ONE_WASTED = 40 };
enum { TABLE, INDICES };

typedef struct {
    npu_lane_code code;
    const npu_kernel *kernel;
    const npu_structure *structure;
    npu_dims window;
    npu_item_record record;
    int64_t items;              /* of each PE, in all */
    int64_t length;             /* instructions for an item */
    double bus_cycles;          /* for an item of every PE */
    int64_t repeat, room;       /* items in a tile, and the most that fit */
    int64_t table_bytes;        /* of a lookup, at the start of every LRM */
    const npu_sliding *sliding; /* if an item is a strip of windows */
} pointwise;

static bool plan(pointwise *job, const npu_kernel *kernel, const npu_structure *structure)
{
    const npu_ir_op *op = kernel->op;
    *job = (pointwise){.kernel = kernel, .structure = structure};
    job->window = npu_kernel_dims(kernel, NPU_IR_REDUCED_DIM);
    job->length = npu_expr_length(&op->result);
    unsigned used = npu_expr_inputs(&op->result) | 1u << NPU_OUTPUT;
    npu_dims strip = npu_kernel_dims(kernel, NPU_IN_STRIP);
    if (op->kind == NPU_IR_REDUCE) {
        job->length += job->window.points * npu_expr_length(&op->element) - 1;
        if (job->length > MAX_WINDOW_INSTRUCTIONS || npu_kernel_is_partial(kernel) ||
            npu_fixed_lane_bits(op, structure) > 0)
            return false;
        used |= npu_expr_inputs(&op->element);
    }
    if (npu_kernel_is_lookup(kernel)) {
        used |= 1u << INDICES;
        job->length = NPU_LOOKUP_INSTRUCTIONS;
        job->table_bytes = NPU_IR_LOOKUP_ENTRIES;
    }
    const npu_dims *inner = strip.count ? &strip : &job->window;
    job->record =
        npu_item_record_of(kernel, used, used & npu_operands_moving(kernel, inner), inner->points);
    job->items =
        npu_ceil_div(npu_kernel_dims(kernel, NPU_IR_PARALLEL).points, npu_pe_count(structure));
    int64_t room = (structure->lrm_bytes - job->table_bytes) / 2 / npu_max(job->record.bytes, 1);
    job->bus_cycles = (double)(job->record.bytes * structure->array_size) / NPU_OCM_BANK_BYTES;
    if (!room || job->record.bytes >= NPU_MAX_RECORD_BYTES)
        return false;
    job->room = room;
    job->repeat = npu_items_per_tile(job->items, room,
                                     fmin((double)(job->length * strip.points), job->bus_cycles));
    return true;
}

/* Goes on with a copy of the kernel, whose dimensions are in the best order for the bus. */
static void arrange(pointwise *job, npu_kernel *copy)
{
    *copy = *job->kernel;
    job->kernel = copy;
    job->repeat = npu_arrange_points(copy, job->structure, job->repeat, job->room);
    job->window = npu_kernel_dims(copy, NPU_IR_REDUCED_DIM);
}

/* Likewise, in strips, where flows would keep the PEs waiting or a strip would share an input. */
static void cut_strips(pointwise *job, npu_kernel *copy)
{
    const npu_ir_op *op = job->kernel->op;
    if (op->kind == NPU_IR_REDUCE || job->items < LEAST_ITEMS_FOR_STRIPS ||
        npu_ir_has_traps(&op->result))
        return;
    double cycles = npu_bus_cycles_per_item(job->kernel, job->structure, job->repeat);
    npu_dims last = {1, {job->kernel->rank - 1}, 1};
    bool has_row_inputs = job->record.operands & ~npu_operands_moving(job->kernel, &last);
    if (cycles < (double)job->length && !has_row_inputs)
        return;
    pointwise in_strips;
    *copy = *job->kernel;
    npu_arrange_strips(copy, job->structure, fmax(cycles, (double)job->length));
    if (copy->rank > job->kernel->rank && plan(&in_strips, copy, job->structure))
        *job = in_strips;
}

/* Goes on with strips of windows, if those gain. */
static void slide(pointwise *job, npu_sliding *strips)
{
    if (!npu_sliding_plan(strips, job->kernel, job->structure,
                          (double)job->items * fmax((double)job->length, job->bus_cycles)))
        return;
    job->sliding = strips;
    job->kernel = &strips->kernel;
    job->window = npu_kernel_dims(job->kernel, NPU_IR_REDUCED_DIM);
    job->record = strips->record;
    job->items = npu_ceil_div(npu_kernel_dims(job->kernel, NPU_IR_PARALLEL).points,
                              npu_pe_count(job->structure));
    job->room = job->structure->lrm_bytes / 2 / job->record.bytes;
    job->repeat = npu_items_per_tile(job->items, job->room, (double)job->record.bytes);
}

double npu_pointwise_cycles(const npu_kernel *kernel, const npu_structure *structure)
{
    pointwise job;
    if (!plan(&job, kernel, structure))
        return INFINITY;
    npu_kernel arranged;
    if (kernel->op->kind == NPU_IR_MAP) {
        arrange(&job, &arranged);
        job.bus_cycles =
            fmax(job.bus_cycles, npu_bus_cycles_per_item(&arranged, structure, job.repeat));
    }
    double length = (double)job.length * (job.length > NPU_LONGEST_INTERLEAVED ? 2 : 1);
    return (double)job.items * fmax(length, job.bus_cycles) +
           (double)job.repeat * fmin(length, job.bus_cycles);
}

double npu_pointwise_issues(const npu_kernel *kernel, const npu_structure *structure)
{
    pointwise job;
    npu_kernel arranged, in_strips;
    npu_sliding windows;
    plan(&job, kernel, structure);
    arrange(&job, &arranged);
    cut_strips(&job, &in_strips);
    slide(&job, &windows);
    return (double)job.items / (double)job.repeat * __builtin_popcount(job.record.operands);
}

static int64_t buffer_of(const pointwise *job, int64_t tile)
{
    return job->table_bytes + tile % 2 * npu_round_up(job->repeat * job->record.bytes, 4);
}

static void transfer(const pointwise *job, int operand, int64_t tile)
{
    const npu_operand *from = &job->kernel->operands[operand];
    npu_flow flow;
    npu_flow_of_points(&flow, job->kernel, from, job->structure, job->repeat, job->record.bytes);
    if (job->record.windowed >> operand & 1)
        npu_space_add_all(&flow.pattern.inner, from, job->kernel, &job->window);
    npu_tile at = {(uint32_t)(tile * job->repeat * npu_pe_count(job->structure)), 0};
    int64_t lrm = buffer_of(job, tile) + job->record.offsets[operand];
    if (operand == NPU_OUTPUT)
        npu_emit_drain(job->code.emitter, &flow, at, lrm);
    else
        npu_emit_fill(job->code.emitter, &flow, at, lrm);
}

static void fill(const pointwise *job, int64_t tile)
{
    for (int i = 0; i < NPU_IR_MAX_INPUTS; i++)
        if (job->record.operands >> i & 1)
            transfer(job, i, tile);
}

static void look_up_item(void *user, int64_t bytes)
{
    pointwise *job = user;
    npu_item_record_select(&job->code, &job->record, bytes);
    npu_emit_lookup(job->code.emitter, job->code.offsets[INDICES], job->code.offsets[NPU_OUTPUT]);
}

static void compute_item(void *user, int64_t bytes)
{
    pointwise *job = user;
    npu_item_record_select(&job->code, &job->record, bytes);
    for (int64_t e = 0; job->kernel->op->kind == NPU_IR_REDUCE && e < job->window.points; e++) {
        if (e == 0)
            npu_lane_first_element(&job->code);
        else
            npu_lane_add_element(&job->code, 0);
        for (int i = 0; i < NPU_IR_MAX_INPUTS; i++)
            if (job->record.windowed >> i & 1)
                job->code.offsets[i] += npu_dtype_bytes(job->kernel->operands[i].type);
    }
    npu_item_record_select(&job->code, &job->record, bytes);
    npu_lane_store_result(&job->code);
}

static void slide_item(void *user, int64_t bytes)
{
    const pointwise *job = user;
    npu_sliding_emit(job->code.emitter, job->sliding, bytes);
}

static void compute_ragged_item(void *user, int64_t bytes)
{
    pointwise *job = user;
    job->code.has_idle_pes = true;
    compute_item(job, bytes);
}

/* Whether the last item needs code of its own. */
static bool mark_last_item(pointwise *job)
{
    const npu_ir_op *op = job->kernel->op;
    int64_t busy = npu_kernel_dims(job->kernel, NPU_IR_PARALLEL).points -
                   (job->items - 1) * npu_pe_count(job->structure);
    return npu_lane_mark_busy(&job->code, &op->result, 0, 1, busy) ||
           npu_lane_mark_busy(&job->code, &op->element, 0, 1, busy);
}

/* A short last tile of long items runs the others' code, on what an earlier tile left, if that
 * wastes little. */
static int64_t items_to_compute(const pointwise *job, int64_t tile)
{
    const npu_ir_op *op = job->kernel->op;
    int64_t count = npu_min(job->repeat, job->items - tile * job->repeat);
    bool shares_code = tile >= 2 && job->length >= LONG_ITEM_INSTRUCTIONS &&
                       (job->repeat - count) * ITEMS_FOR_ONE_WASTED <= job->items &&
                       !npu_ir_has_traps(&op->result) && !npu_ir_has_traps(&op->element);
    return shares_code ? job->repeat : count;
}

void npu_generate_pointwise(npu_emitter *emitter, const npu_kernel *kernel)
{
    pointwise job;
    npu_kernel arranged, in_strips;
    npu_sliding windows;
    plan(&job, kernel, emitter->structure);
    arrange(&job, &arranged);
    cut_strips(&job, &in_strips);
    slide(&job, &windows);
    job.code.emitter = emitter;
    if (job.table_bytes)
        npu_emit_table(emitter, &kernel->operands[TABLE]);
    fill(&job, 0);
    npu_lane_code_start(&job.code, emitter, job.kernel);
    npu_item_body *body = job.table_bytes ? look_up_item : compute_item;
    int64_t length = job.length;
    if (job.sliding) {
        body = slide_item;
        length = NPU_LONGEST_INTERLEAVED + 1;
        job.code.strip = 1;
    }
    if (job.code.strip >= LEAST_STRIP_TO_HOLD)
        npu_lane_hold(&job.code, ~job.record.windowed, job.record.offsets);
    int64_t tiles = npu_ceil_div(job.items, job.repeat);
    bool is_ragged = false;
    for (int64_t tile = 0; tile < tiles; tile++) {
        if (tile + 1 < tiles)
            fill(&job, tile + 1);
        if (tile == 0) /* while the PEs would only wait for their data */
            is_ragged = mark_last_item(&job);
        int64_t count = items_to_compute(&job, tile);
        npu_emit_lane_claim(emitter, buffer_of(&job, tile), count * job.record.bytes);
        npu_emit_item_loop(&job.code, buffer_of(&job, tile), count, job.record.bytes, length, body,
                           is_ragged && tile + 1 == tiles ? compute_ragged_item : NULL, &job);
        transfer(&job, NPU_OUTPUT, tile);
    }
}
