#include "compiler/backend/backend.h"

#include "base/math.h"
#include "compiler/backend/generate.h"
#include "compiler/backend/schedule.h"
#include "compiler/backend/summary.h"
#include "compiler/ir/constant.h"

typedef struct {
    npu_emitter *emitter;
    const npu_ir_graph *graph;
    const npu_placement *placement;
    const npu_schedule *schedule;
    size_t next_load;
    npu_carry carry;
} generator;

static npu_placed_op op_of(const generator *state, const npu_task *task)
{
    return (npu_placed_op){state->graph, state->placement, &state->graph->ops.items[task->op]};
}

static void transfer(const generator *state, npu_op op, const npu_task *task, int operand)
{
    npu_placed_op placed = op_of(state, task);
    npu_operand unused;
    npu_footprint footprint;
    npu_block_operand(&unused, &footprint, &placed, operand, &task->block, false);
    npu_emit_transfers(state->emitter, op, &footprint, task->copies[operand],
                       (uint32_t)placed.op->region);
}

static void issue_loads(generator *state, int64_t before_task)
{
    const npu_schedule *schedule = state->schedule;
    for (; state->next_load < schedule->loads.count; state->next_load++) {
        const npu_load *load = &schedule->loads.items[state->next_load];
        if (load->issue_at > before_task)
            break;
        transfer(state, NPU_OP_DMA_LOAD, &schedule->tasks.items[load->task], load->operand);
    }
}

static void generate_task(generator *state, const npu_task *task)
{
    npu_placed_op placed = op_of(state, task);
    npu_kernel kernel = {0};
    for (int i = 0; i < NPU_OPERANDS; i++) {
        if (!npu_op_access(placed.op, i))
            continue;
        npu_footprint unused;
        npu_block_operand(&kernel.operands[i], &unused, &placed, i, &task->block, false);
        kernel.operands[i].address += task->copies[i];
    }
    npu_block_kernel(&kernel, placed.op, &task->block);
    npu_generate(state->emitter, &kernel, &state->carry);
    if (!kernel.is_continued && npu_operand_is_staged(&placed, NPU_OUTPUT))
        transfer(state, NPU_OP_DMA_STORE, task, NPU_OUTPUT);
}

static void generate_tasks(generator *state)
{
    int32_t region = 0;
    for (size_t t = 0; t < state->schedule->tasks.count; t++) {
        const npu_task *task = &state->schedule->tasks.items[t];
        if (state->graph->ops.items[task->op].region != region) {
            region = state->graph->ops.items[task->op].region;
            npu_emit_region(state->emitter, (uint32_t)region);
        }
        issue_loads(state, (int64_t)t);
        generate_task(state, task);
    }
    npu_emit_exit(state->emitter);
}

static npu_port *ports_of(npu_scope *scope, const npu_ir_graph *graph,
                          const npu_placement *placement, const npu_ir_port *from, size_t count)
{
    npu_port *ports = NPU_NEW(scope, npu_port, count);
    for (size_t i = 0; i < count; i++)
        ports[i] = (npu_port){from[i].name, from[i].type, graph->buffers.items[from[i].buffer].type,
                              from[i].shape, placement->homes[from[i].buffer].address};
    return ports;
}

static bool has_segment(const npu_ir_buffer *buffer)
{
    return buffer->kind == NPU_IR_CONSTANT && buffer->count;
}

static void add_segment(npu_program *program, npu_segment segment)
{
    if (segment.size)
        program->segments[program->segment_count++] = segment;
}

static void add_segments(npu_scope *scope, npu_program *program, const generator *state)
{
    const npu_emitter *emitter = state->emitter;
    uint64_t code_bytes = emitter->code.count * sizeof(uint32_t);
    uint64_t descriptor_bytes = emitter->descriptors.words.count * sizeof(uint32_t);
    program->segments = NPU_NEW(scope, npu_segment, 3 + state->graph->buffers.count);
    add_segment(program, (npu_segment){NPU_SEGMENT_CODE, NPU_TEXT_BASE, code_bytes,
                                       emitter->code.items, code_bytes});
    add_segment(program, (npu_segment){NPU_SEGMENT_READ_ONLY, NPU_DESCRIPTOR_BASE, descriptor_bytes,
                                       emitter->descriptors.words.items, descriptor_bytes});
    add_segment(program, (npu_segment){NPU_SEGMENT_WRITABLE, NPU_TENSOR_BASE,
                                       state->placement->tensors_end - NPU_TENSOR_BASE, NULL, 0});
    for (size_t b = 0; b < state->graph->buffers.count; b++) {
        const npu_home *home = &state->placement->homes[b];
        if (has_segment(&state->graph->buffers.items[b]))
            add_segment(program, (npu_segment){NPU_SEGMENT_WEIGHTS, home->address,
                                               (uint64_t)home->bytes, NULL, 0});
    }
}

npu_program *npu_backend_compile(npu_scope *scope, const npu_ir_graph *graph, const npu_hw *hw,
                                 const npu_backend_options *options)
{
    const npu_structure *structure = &hw->structure;
    npu_placement placement = npu_place_buffers(scope, graph, structure);
    npu_schedule schedule =
        npu_make_schedule(scope, graph, &placement, structure, !options->disable_prefetch);
    npu_emitter *emitter = NPU_NEW(scope, npu_emitter, 1);
    emitter->scope = scope;
    emitter->structure = structure;
    generator state = {emitter, graph, &placement, &schedule, .next_load = 0};
    generate_tasks(&state);

    npu_program *program = NPU_NEW(scope, npu_program, 1);
    *program = (npu_program){
        .info = npu_summarize(scope, graph, hw, &placement, &schedule),
        .entry = NPU_TEXT_BASE,
        .inputs = ports_of(scope, graph, &placement, graph->inputs.items, graph->inputs.count),
        .outputs = ports_of(scope, graph, &placement, graph->outputs.items, graph->outputs.count),
        .input_count = graph->inputs.count,
        .output_count = graph->outputs.count,
        .prefetch = !options->disable_prefetch,
    };
    program->info.summary.max_lrm_bytes = (uint64_t)emitter->max_lrm_bytes;
    add_segments(scope, program, &state);
    return program;
}

void npu_backend_attach_weights(npu_scope *scope, npu_program *program, npu_ir_graph *graph)
{
    npu_segment *segment = program->segments;
    for (size_t b = 0; b < graph->buffers.count; b++) {
        if (!has_segment(&graph->buffers.items[b]))
            continue;
        while (segment->kind != NPU_SEGMENT_WEIGHTS)
            segment++;
        segment->data = npu_ir_constant_bytes(scope, graph->buffers.items[b].constant);
        segment->data_size = segment->size;
        segment++;
    }
}
