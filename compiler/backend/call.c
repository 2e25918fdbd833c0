#include "compiler/backend/call.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/math.h"
#include "base/units.h"
#include "compiler/backend/control_call.h"
#include "isa/descriptor_check.h"
#include "isa/descriptor_codec.h"
#include "object/executable.h"

/* Above the largest pool of descriptors. Gaps make a stray index fault. */
#define WINDOW_BASE 0x60000000u
enum { WINDOW_GAP = 1 << 20, WINDOW_ALIGN = 4096 };

static _Noreturn void refuse(npu_scope *scope, const npu_placed_op *placed, const char *why)
{
    npu_throw(scope, NPU_ERR_INVALID, "kernel %s of node '%s': %s", placed->op->call->name,
              placed->graph->regions.items[placed->op->region].name, why);
}

static npu_launch_descriptor range_of(const npu_ir_call *call, const npu_structure *structure)
{
    npu_launch_descriptor launch = {
        .entry = call->entry, .local_bytes = call->local_bytes, .dims = call->dims};
    memcpy(launch.global_size, call->global_size, sizeof launch.global_size);
    memcpy(launch.local_size, call->local_size, sizeof launch.local_size);
    npu_launch_choose_local_size(&launch, npu_pe_count(structure));
    return launch;
}

/* One that is too large for a launch is refused later. */
static int64_t group_count(const npu_launch_descriptor *launch)
{
    int64_t groups = 1;
    for (int d = 0; d < NPU_RANGE_DIMS; d++)
        groups *= npu_min(launch->global_size[d] / launch->local_size[d],
                          UINT32_MAX / npu_max(groups, 1));
    return groups;
}

/* Whether its blocks may pass data through static variables, or a workspace that no tiling
 * function has divided among them. */
static bool has_common_state(const npu_ir_call *call)
{
    uint64_t writable = 0;
    for (size_t i = 0; i < call->image.segment_count; i++)
        if (call->image.segments[i].kind == NPU_SEGMENT_WRITABLE)
            writable += call->image.segments[i].size;
    const npu_ir_control *control = &call->control;
    return call->on_control_core && ((control->has_workspace && !control->array_size) ||
                                     writable > (uint64_t)control->marker_count * NPU_MARKER_BYTES);
}

uint32_t npu_call_cores(const npu_ir_call *call, const npu_structure *structure)
{
    npu_launch_descriptor launch = range_of(call, structure);
    int64_t pieces = call->on_control_core ? call->global_size[0] : group_count(&launch);
    int64_t allowed = call->most_cores         ? call->most_cores
                      : has_common_state(call) ? 1
                                               : structure->num_cores;
    return (uint32_t)npu_max(1, npu_min(npu_min(pieces, allowed), structure->num_cores));
}

/* Cores meet only in external memory. Large local memory needs the room more. */
bool npu_call_takes_residents(const npu_ir_graph *graph, const npu_ir_op *op,
                              const npu_structure *structure)
{
    if (structure->num_cores > 1 || op->call->on_control_core)
        return false;
    int64_t bytes = op->call->local_bytes;
    for (int i = 0; i <= op->input_count; i++) {
        const npu_ir_buffer *buffer = &graph->buffers.items[npu_ir_call_buffer(op, i)];
        if (buffer->kind == NPU_IR_TEMPORARY && buffer->placement != NPU_IR_IN_OCM)
            bytes += buffer->count * npu_dtype_bytes(buffer->type);
    }
    return op->call->local_bytes <= npu_block_reserve(structure) ||
           bytes <= structure->ocm_bytes / 2;
}

/* This core's work-groups. */
static npu_range own_groups(const npu_ir_call *call, const npu_launch_descriptor *launch)
{
    return npu_share(group_count(launch), call->core, npu_max(call->cores, 1));
}

static npu_launch_descriptor describe(npu_scope *scope, const npu_placed_op *placed, int32_t index,
                                      const npu_structure *structure)
{
    npu_launch_descriptor launch = range_of(placed->op->call, structure);
    npu_range groups = own_groups(placed->op->call, &launch);
    int64_t pes = npu_pe_count(structure);
    double items = (double)launch.local_size[0] * launch.local_size[1] * launch.local_size[2];
    if (items > (double)pes)
        refuse(scope, placed,
               npu_format(scope,
                          "a work-group of %.0f work-items is larger than the array, which has "
                          "%" PRId64 " PEs; use a smaller local size, or a larger array",
                          items, pes));
    int64_t start = placed->placement->resident_end[index];
    int64_t room = placed->placement->staging_end - start;
    if (launch.local_bytes > room)
        refuse(scope, placed,
               npu_format(scope,
                          "a work-group's local memory, %s, is larger than the %s of OCM that are "
                          "free there; a larger OCM would work",
                          npu_bytes_text(launch.local_bytes).text,
                          npu_bytes_text((double)room).text));
    int64_t per_wave = npu_min(pes / (int64_t)items, groups.end - groups.begin);
    launch.ocm_start = (uint32_t)start;
    launch.ocm_bytes = (uint32_t)npu_min(per_wave * launch.local_bytes,
                                         room - room % npu_max(launch.local_bytes, 1));
    const char *problem = npu_launch_check(&launch, structure);
    if (problem)
        refuse(scope, placed, problem);
    return launch;
}

npu_range npu_call_ocm(npu_scope *scope, const npu_placed_op *placed, int32_t index,
                       const npu_structure *structure)
{
    if (!placed->op->call)
        return (npu_range){0, 0};
    if (placed->op->call->on_control_core)
        return (npu_range){0, structure->ocm_bytes};
    npu_launch_descriptor launch = describe(scope, placed, index, structure);
    return (npu_range){launch.ocm_start, (int64_t)launch.ocm_start + launch.ocm_bytes};
}

/* Gives each buffer a window, and puts its address in the block of arguments. */
static void open_windows(npu_scope *scope, npu_launch_descriptor *launch, uint8_t *block,
                         const npu_placed_op *placed)
{
    const npu_ir_op *op = placed->op;
    int64_t next = WINDOW_BASE;
    for (int i = 0; i < npu_ir_call_buffer_count(op); i++) {
        int32_t index = npu_ir_call_buffer(op, i);
        const npu_ir_buffer *buffer = &placed->graph->buffers.items[index];
        int64_t bytes = buffer->count * npu_dtype_bytes(buffer->type);
        if (bytes > NPU_OCM_WINDOW - next)
            refuse(scope, placed,
                   npu_format(scope, "its buffers pass the %s that a work-item can address",
                              npu_bytes_text(NPU_OCM_WINDOW - WINDOW_BASE).text));
        uint32_t address = (uint32_t)next;
        memcpy(block + op->call->pointers[i], &address, sizeof address);
        const npu_home *home = &placed->placement->homes[index];
        if (bytes)
            launch->windows[launch->window_count++] = (npu_address_window){
                address, (uint32_t)bytes,
                home->in_ocm ? NPU_WINDOW_IN_OCM + (uint64_t)home->ocm_address : home->ext_address};
        next = npu_round_up(next + bytes + WINDOW_GAP, WINDOW_ALIGN);
    }
}

/* Returns the address of a copy among the descriptors. */
static uint32_t add_constants(npu_emitter *emitter, const void *bytes, size_t size)
{
    size_t count = (size_t)npu_ceil_div((int64_t)size, sizeof(uint32_t));
    uint32_t *words = NPU_NEW(emitter->scope, uint32_t, count);
    memcpy(words, bytes, size);
    return NPU_DESCRIPTOR_BASE + npu_pool_add(emitter->scope, &emitter->descriptors, words, count);
}

void npu_generate_call(npu_emitter *emitter, const npu_placed_op *placed, int32_t index)
{
    npu_scope *scope = emitter->scope;
    const npu_ir_call *call = placed->op->call;
    if (!call)
        return;
    uint8_t *block = npu_copy(scope, call->block, call->block_bytes, 1);
    if (call->tiling_bytes) {
        uint32_t address = add_constants(emitter, call->tiling, call->tiling_bytes);
        memcpy(block + call->tiling_pointer, &address, sizeof address);
    }
    if (call->on_control_core) {
        npu_generate_control_call(emitter, placed, block);
        return;
    }
    npu_launch_descriptor launch = describe(scope, placed, index, emitter->structure);
    open_windows(scope, &launch, block, placed);
    launch.argument = add_constants(emitter, block, call->block_bytes);
    uint32_t words[NPU_DESCRIPTOR_MAX_WORDS];
    size_t count = npu_launch_encode(words, &launch);
    npu_range groups = own_groups(call, &launch);
    npu_emit_launch(emitter, add_constants(emitter, words, count * sizeof *words),
                    (uint32_t)groups.begin, (uint32_t)(groups.end - groups.begin));
}

static int lowest_first(const void *left, const void *right)
{
    uint64_t a = ((const npu_ir_image *)left)->segments->address;
    uint64_t b = ((const npu_ir_image *)right)->segments->address;
    return (a > b) - (a < b);
}

void npu_add_images(npu_scope *scope, npu_program *program, const npu_ir_graph *graph)
{
    NPU_VEC(npu_ir_image) images = {0};
    for (const npu_ir_op *op = graph->ops.items; op < NPU_END(graph->ops); op++)
        if (op->call)
            NPU_PUSH(scope, &images, op->call->image);
    if (!images.count)
        return;
    qsort(images.items, images.count, sizeof *images.items, lowest_first);
    NPU_VEC(npu_segment) segments = {0};
    NPU_VEC(npu_symbol) symbols = {0};
    NPU_VEC(npu_source_line) lines = {0};
    for (const npu_ir_image *image = images.items; image < NPU_END(images); image++) {
        if (image > images.items && lowest_first(image - 1, image) == 0)
            continue;
        for (size_t i = 0; i < image->segment_count; i++)
            NPU_PUSH(scope, &segments, image->segments[i]);
        /* Lines of code that the linker dropped lie below the image. */
        for (size_t i = 0; i < image->line_count; i++)
            if (image->lines[i].address >= image->segments->address)
                NPU_PUSH(scope, &lines, image->lines[i]);
        for (size_t i = 0; i < image->symbol_count; i++)
            NPU_PUSH(scope, &symbols, image->symbols[i]);
    }
    npu_program_add_segments(scope, program, segments.items, segments.count);
    program->symbols = symbols.items;
    program->symbol_count = symbols.count;
    program->lines = lines.items;
    program->line_count = lines.count;
}
