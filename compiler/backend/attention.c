#include "compiler/backend/attention.h"

#include "base/math.h"
#include "compiler/backend/assembly.h"
#include "compiler/backend/attention_tiles.h"
#include "compiler/backend/offsets.h"

enum { WORD = 4 };

static npu_pass_shape shape_of(npu_emitter *emitter, const npu_attention_job *job)
{
    return (npu_pass_shape){emitter, job->placed->op, job->plan, job->block->extent,
                            job->kernel->operands[NPU_OUTPUT].type};
}

static npu_pass_code *code_for(npu_emitter *emitter, npu_attention_code *code,
                               const npu_attention_job *job)
{
    if (code->op != job->placed->op)
        code->shapes.count = 0;
    code->op = job->placed->op;
    for (npu_pass_code *shape = code->shapes.items; shape < NPU_END(code->shapes); shape++)
        if (memcmp(shape->extent, job->block->extent, sizeof shape->extent) == 0)
            return shape;
    npu_pass_code fresh = {0};
    memcpy(fresh.extent, job->block->extent, sizeof fresh.extent);
    NPU_PUSH(emitter->scope, &code->shapes, fresh);
    return NPU_END(code->shapes) - 1;
}

/* False if the code is there already, and is used again. Otherwise npu_emit_shared_end follows. */
static bool starts_anew(npu_emitter *emitter, uint32_t shared)
{
    if (shared)
        npu_emit_shared_again(emitter, shared);
    else
        npu_emit_shared_start(emitter);
    return !shared;
}

static uint32_t frame_word(npu_emitter *emitter, int word)
{
    return npu_emitter_add_variables(emitter, (uint32_t[NPU_FRAME_WORDS]){0}, NPU_FRAME_WORDS) +
           (uint32_t)word * WORD;
}

static void set_frame(npu_emitter *emitter, int word, int64_t value)
{
    npu_emit_set_variable(emitter, frame_word(emitter, word), (uint32_t)value);
}

static void wait_to_use(npu_emitter *emitter, npu_memory_kind memory, int64_t address,
                        int64_t bytes, bool writes)
{
    npu_claim claim = {
        .count = 1, .accesses = {{(uint64_t)address, (uint64_t)(address + bytes), memory, writes}}};
    npu_emit_claim(emitter, NPU_NO_QUEUE, &claim);
}

static void wait_for_buffer(npu_emitter *emitter, const npu_placed_op *placed, int32_t index)
{
    const npu_home *home = &placed->placement->homes[index];
    const npu_ir_buffer *buffer = &placed->graph->buffers.items[index];
    if (home->in_ocm)
        wait_to_use(emitter, NPU_IN_OCM, home->ocm_address, home->bytes, false);
    else
        wait_to_use(emitter, NPU_IN_EXTERNAL, (int64_t)home->ext_address,
                    buffer->count * npu_dtype_bytes(buffer->type), false);
}

static void give_inputs(npu_emitter *emitter, const npu_attention_job *job, npu_tile rows)
{
    const npu_ir_op *op = job->placed->op;
    const npu_attention_plan *plan = job->plan;
    for (int i = 0; i < NPU_IR_ATTENTION_INPUTS; i++) {
        if (!plan->inputs[i].type || !npu_moves_with_keys(i))
            continue;
        int64_t address = npu_block_start(job->placed, &op->inputs[i], job->block);
        set_frame(emitter, NPU_FRAME_INPUTS + 2 * i, address);
        if (plan->inputs[i].is_loaded)
            set_frame(emitter, NPU_FRAME_INPUTS + 2 * i + 1, address >> 32);
    }
    int64_t head = job->block->start[npu_ir_dim_of(op, NPU_IR_HEADS)];
    int64_t query = job->block->start[npu_ir_dim_of(op, NPU_IR_QUERIES)];
    int64_t earlier = rows.lane_start / job->block->extent[npu_ir_dim_of(op, NPU_IR_HEADS)];
    set_frame(emitter, NPU_FRAME_POSITION, op->attention.first + query + earlier);
    npu_pass_shape pass = shape_of(emitter, job);
    if (npu_has_several_passes(&pass))
        set_frame(emitter, NPU_FRAME_ROW, rows.lane_start);
    if (plan->ocm_bytes) {
        set_frame(emitter, NPU_FRAME_SLOTS, job->slots);
        set_frame(emitter, NPU_FRAME_PAUSES, true);
    }
    if (plan->keeps_tiles && !head && !query && !rows.lane_start)
        set_frame(emitter, NPU_FRAME_LOADED, 0);
    for (int i = 0; i < NPU_IR_ATTENTION_INPUTS; i++)
        if (plan->inputs[i].type && npu_moves_with_keys(i))
            wait_for_buffer(emitter, job->placed, op->inputs[i].buffer);
    wait_to_use(emitter, NPU_IN_OCM, job->slots, plan->ocm_bytes, true);
}

static void give_queries(const npu_pass_shape *pass, const npu_attention_job *job, npu_tile rows)
{
    npu_emitter *emitter = pass->emitter;
    const npu_attention_plan *plan = job->plan;
    const npu_operand *queries = &job->kernel->operands[NPU_IR_QUERY];
    const npu_operand *scales = &job->kernel->operands[NPU_IR_QUERY_SCALE];
    int64_t depth = npu_pass_extent(pass, NPU_IR_DEPTH);
    npu_flow flow = {npu_query_pattern(pass, queries, NPU_IR_DEPTH, plan->piece), queries->address};
    npu_emit_fill(emitter, &flow, rows, plan->lrm.query);
    if (plan->piece < depth) {
        set_frame(emitter, NPU_FRAME_INPUTS + 2 * NPU_IR_QUERY, queries->address);
        npu_pattern whole = npu_query_pattern(pass, queries, NPU_IR_DEPTH, depth);
        wait_to_use(emitter, NPU_IN_OCM, queries->address,
                    npu_pattern_ocm_range(&whole, rows, false, emitter->structure).end, false);
    }
    if (scales->type) {
        flow = (npu_flow){npu_query_pattern(pass, scales, NPU_IR_DEPTH, 1), scales->address};
        npu_emit_fill(emitter, &flow, rows, plan->lrm.query_scale);
    }
}

static void emit_tiles(const npu_pass_shape *pass, npu_pass_code *code,
                       const npu_attention_job *job)
{
    if (starts_anew(pass->emitter, code->tiles)) {
        npu_emit_tile_loop(pass, &job->kernel->operands[NPU_IR_QUERY]);
        code->tiles = npu_emit_shared_end(pass->emitter);
    }
}

static void begin_pass(npu_emitter *emitter, npu_attention_code *code, const npu_attention_job *job)
{
    const npu_ir_op *op = job->placed->op;
    npu_pass_shape pass = shape_of(emitter, job);
    npu_pass_code *own = code->current = code_for(emitter, code, job);
    give_queries(&pass, job, code->rows);
    give_inputs(emitter, job, code->rows);
    npu_emit_quantize_zero(emitter, 0);
    if (op->trap)
        npu_emit_offset(emitter, NPU_REG_USED, job->placed, job->block, op->attention.most_length);
    else
        npu_emit_constant(emitter, NPU_REG_USED, 0);
    npu_emit_constant(emitter, NPU_REG_FRAME, frame_word(emitter, 0));
    if (starts_anew(emitter, own->first_tile)) {
        npu_emit_first_tile(&pass);
        own->first_tile = npu_emit_shared_end(emitter);
    }
    /* With no result to clear, the start need not wait for the queries. */
    const npu_attention_plan *plan = job->plan;
    npu_emit_lane_claim(emitter, 0, plan->has_one_tile ? plan->lrm.query : plan->lrm.end);
    if (starts_anew(emitter, own->start)) {
        npu_emit_softmax_start(&pass);
        own->start = npu_emit_shared_end(emitter);
    }
    npu_emit_lane_claim(emitter, 0, plan->lrm.end);
    if (job->plan->ocm_bytes)
        emit_tiles(&pass, own, job);
    code->loads_before = emitter->hazards.queues[NPU_QUEUE_LOAD].issued;
}

void npu_end_attention(npu_emitter *emitter, npu_attention_code *code, const npu_attention_job *job)
{
    npu_pass_shape pass = shape_of(emitter, job);
    npu_pass_code *own = code->current;
    if (job->plan->ocm_bytes) {
        set_frame(emitter, NPU_FRAME_PAUSES, false);
        npu_emit_wait_for_loads(emitter, emitter->hazards.queues[NPU_QUEUE_LOAD].issued -
                                             code->loads_before);
    }
    emit_tiles(&pass, own, job);
    npu_emit_quantize_zero(emitter, job->placed->op->out_zero);
    if (starts_anew(emitter, own->end)) {
        npu_emit_softmax_end(&pass);
        own->end = npu_emit_shared_end(emitter);
    }
    npu_emit_lane_claim(emitter, 0, job->plan->lrm.end);
    const npu_operand *output = &job->kernel->operands[NPU_OUTPUT];
    npu_flow flow = {
        npu_query_pattern(&pass, output, NPU_IR_WIDTH, npu_pass_extent(&pass, NPU_IR_WIDTH)),
        output->address};
    npu_emit_drain(emitter, &flow, code->rows, job->plan->lrm.result);
    npu_emit_kernel_end(emitter);
}

void npu_begin_attention(npu_emitter *emitter, npu_attention_code *code,
                         const npu_attention_job *job)
{
    int64_t rows = npu_block_rows(job->placed->op, job->block->extent);
    npu_pass_shape pass = shape_of(emitter, job);
    uint32_t lanes = (uint32_t)npu_lanes_of(&pass);
    for (code->rows = (npu_tile){0};; code->rows.lane_start += lanes) {
        begin_pass(emitter, code, job);
        if (code->rows.lane_start + lanes >= rows)
            return;
        npu_end_attention(emitter, code, job);
    }
}
