#include "compiler/backend/backend.h"
#include "compiler/backend/memo.h"

#include <string.h>

#include "base/math.h"
#include "base/scratch.h"
#include "compiler/backend/call.h"
#include "compiler/backend/control_call.h"
#include "compiler/backend/dependence.h"
#include "compiler/backend/plan_check.h"
#include "compiler/backend/summary.h"
#include "compiler/ir/access.h"
#include "compiler/ir/constant.h"
#include "isa/table.h"

enum { CORE = NPU_REG_SPARE, TARGET };

/* Jumps into a table that has a far jump for each core, and returns where that table starts. */
static size_t emit_dispatch(npu_emitter *emitter)
{
    npu_emit(emitter, (npu_insn){.op = NPU_OP_CSRRS, .rd = CORE, .imm = NPU_CSR_MHARTID});
    npu_emit(emitter, (npu_insn){.op = NPU_OP_SLLI, .rd = CORE, .rs1 = CORE, .imm = 3});
    npu_emit(emitter, (npu_insn){.op = NPU_OP_AUIPC, .rd = TARGET});
    npu_emit(emitter, (npu_insn){.op = NPU_OP_ADD, .rd = TARGET, .rs1 = TARGET, .rs2 = CORE});
    npu_emit(emitter, (npu_insn){.op = NPU_OP_JALR, .rs1 = TARGET, .imm = 12});
    size_t table = emitter->code.count;
    for (int i = 0; i < emitter->structure->num_cores * NPU_FAR_JUMP_WORDS; i++)
        npu_emit(emitter, (npu_insn){.op = NPU_OP_EBREAK});
    return table;
}

static void emit_cores(npu_emitter *emitter, const npu_core_plan *plans, bool steady_state)
{
    size_t cores = (size_t)emitter->structure->num_cores;
    size_t table = cores > 1 ? emit_dispatch(emitter) : 0;
    for (size_t core = 0; core < cores; core++) {
        if (cores > 1)
            npu_land_far_jump(emitter, table + core * NPU_FAR_JUMP_WORDS);
        if (steady_state) {
            npu_emit_warm_up(emitter, &plans[core]);
            npu_emit_barrier(emitter, false);
        }
        npu_emit_frame(emitter, plans, core);
    }
}

static npu_port *ports_of(npu_scope *scope, const npu_ir_graph *graph, const npu_home *homes,
                          const bool *deciding, const npu_ir_port *from, size_t count)
{
    npu_port *ports = NPU_NEW(scope, npu_port, count);
    for (size_t i = 0; i < count; i++)
        ports[i] = (npu_port){
            .name = from[i].name,
            .type = from[i].type,
            .device_type = npu_ir_port_type(graph, &from[i]),
            .shape = from[i].shape,
            .fixed = from[i].fixed,
            .address = homes[from[i].buffer].ext_address,
            .count_address = from[i].is_counted ? homes[from[i].count_buffer].ext_address : 0,
            .counted_axis = from[i].counted_axis,
            .is_state = graph->buffers.items[from[i].buffer].is_state,
            .layout = from[i].layout,
            .coding = from[i].coding,
            .scale_address = from[i].has_scales ? homes[from[i].scale_buffer].ext_address : 0,
            .decides_timing = deciding[from[i].buffer]};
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

/* Each weight has a segment of its own, and so has each near tensor. */
static void add_buffer_segments(npu_program *program, const npu_ir_graph *graph,
                                const npu_placement *placement, bool near)
{
    for (size_t b = 0; b < graph->buffers.count; b++) {
        const npu_ir_buffer *buffer = &graph->buffers.items[b];
        uint64_t bytes = (uint64_t)(buffer->count * npu_dtype_bytes(buffer->type));
        npu_segment_kind kind = has_segment(buffer) ? NPU_SEGMENT_WEIGHTS : NPU_SEGMENT_WRITABLE;
        if (buffer->is_near == near && (near || has_segment(buffer)))
            add_segment(program,
                        (npu_segment){kind, placement->homes[b].ext_address, bytes, NULL, 0});
    }
}

static void add_segments(npu_program *program, const npu_emitter *emitter,
                         const npu_ir_graph *graph, const npu_placement *placement,
                         uint64_t spill_bytes)
{
    uint64_t code_bytes = emitter->code.count * sizeof(uint32_t);
    uint64_t descriptor_bytes = emitter->descriptors.words.count * sizeof(uint32_t);
    uint64_t tensor_bytes = placement->common_end + spill_bytes - NPU_TENSOR_BASE;
    program->segments = NPU_NEW(emitter->scope, npu_segment, 5 + graph->buffers.count);
    add_segment(program, (npu_segment){NPU_SEGMENT_CODE, NPU_TEXT_BASE, code_bytes,
                                       emitter->code.items, code_bytes});
    add_segment(program, (npu_segment){NPU_SEGMENT_READ_ONLY, NPU_DESCRIPTOR_BASE, descriptor_bytes,
                                       emitter->descriptors.words.items, descriptor_bytes});
    uint64_t variable_bytes = emitter->variables.words.count * sizeof(uint32_t);
    add_segment(program, (npu_segment){NPU_SEGMENT_WRITABLE, NPU_VARIABLE_BASE, variable_bytes,
                                       emitter->variables.words.items, variable_bytes});
    add_buffer_segments(program, graph, placement, true);
    add_segment(program,
                (npu_segment){NPU_SEGMENT_WRITABLE, NPU_TENSOR_BASE, tensor_bytes, NULL, 0});
    add_buffer_segments(program, graph, placement, false);
    add_segment(program, (npu_segment){NPU_SEGMENT_WRITABLE, NPU_STATE_BASE,
                                       placement->state_end - NPU_STATE_BASE, NULL, 0});
}

static const bool *by_weight(npu_scope *scope, const npu_ir_graph *graph, const bool *by_buffer)
{
    bool *flags = NPU_NEW(scope, bool, graph->buffers.count), *next = flags;
    for (size_t b = 0; b < graph->buffers.count; b++)
        if (has_segment(&graph->buffers.items[b]))
            *next++ = by_buffer[b];
    return flags;
}

npu_program *npu_backend_emit(npu_scope *scope, npu_plan *plan, const npu_hw *hw)
{
    const npu_structure *structure = &plan->recipe.structure;
    const npu_backend_options *options = &plan->options;
    const npu_ir_graph *graph = plan->graph;
    npu_plan_schedule(scope, plan);
    npu_scratch checks = npu_scratch_begin(scope);
    npu_check_plans(scope, plan->cores, structure);
    npu_scratch_end(checks);
    npu_scratch drafts = npu_scratch_begin(scope);
    npu_emitter *emitter = NPU_NEW(scope, npu_emitter, 1);
    emitter->scope = scope;
    emitter->structure = structure;
    emitter->memo = plan->costs.memo;
    emit_cores(emitter, plan->cores, options->steady_state);
    npu_scratch_leave(drafts);
    NPU_COPY_ITEMS(scope, &emitter->code);
    NPU_COPY_ITEMS(scope, &emitter->descriptors.words);
    NPU_COPY_ITEMS(scope, &emitter->variables.words);
    NPU_COPY_ITEMS(scope, &emitter->trap_sites);

    const npu_placement *common = &plan->cores->placement;
    npu_program_info info = npu_summarize(scope, plan, hw);
    const bool *deciding = npu_deciding_buffers(scope, graph, info.regions);
    info.steady_state = options->steady_state;
    info.summary.max_lrm_bytes = (uint64_t)emitter->max_lrm_bytes;
    npu_program *program = NPU_NEW(scope, npu_program, 1);
    *program = (npu_program){
        .info = info,
        .entry = NPU_TEXT_BASE,
        .inputs = ports_of(scope, graph, common->homes, deciding, graph->inputs.items,
                           graph->inputs.count),
        .outputs = ports_of(scope, graph, common->homes, deciding, graph->outputs.items,
                            graph->outputs.count),
        .input_count = graph->inputs.count,
        .output_count = graph->outputs.count,
        .prefetch = !options->disable_prefetch,
        .deciding_weights = by_weight(scope, graph, deciding),
        .traps = {graph->traps.items, emitter->trap_sites.items, graph->traps.count,
                  emitter->trap_sites.count},
    };
    add_segments(program, emitter, graph, common, plan->spill_bytes);
    npu_scratch_end(drafts);
    npu_add_images(scope, program, graph);
    npu_add_control_memory(scope, program, graph);
    return program;
}

npu_program *npu_backend_compile(npu_scope *scope, const npu_ir_graph *graph, const npu_hw *hw,
                                 const npu_backend_options *options)
{
    npu_plan_recipe recipe = npu_full_recipe(hw);
    return npu_backend_emit(scope,
                            npu_plan_make(scope, graph, &recipe, options, npu_memo_new(scope)), hw);
}

typedef struct {
    const bool *wanted; /* by buffer, or NULL for all */
    npu_mapped_files files;
    const npu_ir_graph *other;
    bool drops_early; /* and so pages parts of the files in twice */
} attachment;

/* The bytes of the other graph's equal weight, or NULL. One that is not made yet is compared only
 * by how it would be. */
static const void *shared_bytes(npu_scope *scope, const npu_ir_graph *other,
                                npu_ir_constant *weight, uint64_t size)
{
    for (size_t b = 0; other && b < other->buffers.count; b++) {
        const npu_ir_buffer *buffer = &other->buffers.items[b];
        if (!has_segment(buffer) || !npu_ir_constant_is_made(buffer->constant) ||
            (uint64_t)(buffer->count * npu_dtype_bytes(buffer->type)) != size)
            continue;
        const void *known = npu_ir_constant_bytes(scope, buffer->constant);
        if (npu_ir_constant_is_made(weight)
                ? memcmp(known, npu_ir_constant_bytes(scope, weight), size) == 0
                : npu_ir_constant_is_same(buffer->constant, weight))
            return known;
    }
    return NULL;
}

static const void *bytes_of(npu_scope *scope, const attachment *how, npu_ir_constant *weight,
                            uint64_t size)
{
    enum { WORTH_DROPPING = 128 << 10 };
    if (npu_ir_constant_is_borrowed(weight))
        return npu_ir_constant_bytes(scope, weight);
    const void *shared = shared_bytes(scope, how->other, weight, size);
    if (shared)
        return shared;
    const void *bytes = npu_ir_constant_bytes(scope, weight);
    if (how->drops_early && size >= WORTH_DROPPING)
        npu_drop_mapped_pages(how->files);
    shared = shared_bytes(scope, how->other, weight, size);
    if (shared)
        npu_ir_constant_release(weight);
    return shared ? shared : bytes;
}

static void attach(npu_scope *scope, npu_program *program, npu_ir_graph *graph, attachment how)
{
    npu_segment *segment = program->segments;
    for (size_t b = 0; b < graph->buffers.count; b++) {
        if (!has_segment(&graph->buffers.items[b]))
            continue;
        while (segment->kind != NPU_SEGMENT_WEIGHTS)
            segment++;
        if (!how.wanted || how.wanted[b]) {
            segment->data = bytes_of(scope, &how, graph->buffers.items[b].constant, segment->size);
            segment->data_size = segment->size;
        }
        segment++;
    }
}

void npu_backend_attach_weights(npu_scope *scope, npu_program *program, npu_ir_graph *graph)
{
    attach(scope, program, graph, (attachment){0});
}

void npu_backend_attach_sparingly(npu_scope *scope, npu_program *program, npu_ir_graph *graph,
                                  npu_mapped_files files, const npu_ir_graph *other)
{
    enum { LARGE_BYTES = 48 << 20 };
    attach(scope, program, graph,
           (attachment){NULL, files, other, program->info.summary.weight_bytes >= LARGE_BYTES});
    npu_drop_mapped_pages(files);
}

void npu_backend_attach_timing_weights(npu_scope *scope, npu_program *program, npu_ir_graph *graph)
{
    attach(scope, program, graph,
           (attachment){.wanted = npu_deciding_buffers(scope, graph, program->info.regions)});
}
