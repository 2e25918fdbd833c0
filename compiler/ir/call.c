#include "compiler/ir/call.h"

#include <inttypes.h>

#include "base/math.h"

enum { POINTER_BYTES = 4 };
enum { NO_CALL, ON_PES, ON_CONTROL_CORE }; /* stored */

int32_t npu_ir_call_buffer(const npu_ir_op *op, int index)
{
    int past_inputs = index - op->input_count;
    return past_inputs < 0    ? op->inputs[index].buffer
           : past_inputs == 0 ? op->output.buffer
                              : op->call->extras[past_inputs - 1];
}

bool npu_ir_can_interpret(const npu_ir_op *ops, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (ops[i].call && !ops[i].call->reference)
            return false;
    return true;
}

bool npu_ir_has_control_call(const npu_ir_graph *graph)
{
    for (size_t o = 0; o < graph->ops.count; o++)
        if (npu_ir_calls_control_core(&graph->ops.items[o]))
            return true;
    return false;
}

npu_ir_image *npu_ir_image_copy(npu_scope *scope, const npu_ir_image *image)
{
    npu_segment *segments =
        npu_copy(scope, image->segments, image->segment_count, sizeof *segments);
    npu_symbol *symbols = npu_copy(scope, image->symbols, image->symbol_count, sizeof *symbols);
    npu_source_line *lines = npu_copy(scope, image->lines, image->line_count, sizeof *lines);
    for (size_t i = 0; i < image->segment_count; i++)
        segments[i].data = npu_copy(scope, segments[i].data, segments[i].data_size, 1);
    for (size_t i = 0; i < image->symbol_count; i++)
        symbols[i].name = npu_format(scope, "%s", symbols[i].name);
    for (size_t i = 0; i < image->line_count; i++) {
        if (i && lines[i].file == image->lines[i - 1].file)
            lines[i].file = lines[i - 1].file;
        else if (lines[i].file)
            lines[i].file = npu_format(scope, "%s", lines[i].file);
    }
    npu_ir_image copy = {segments, image->segment_count, symbols,
                         lines,    image->symbol_count,  image->line_count};
    return npu_copy(scope, &copy, 1, sizeof copy);
}

static void put_image(npu_writer *out, const npu_ir_image *image)
{
    npu_put_varint(out, image->segment_count);
    for (size_t i = 0; i < image->segment_count; i++) {
        const npu_segment *segment = &image->segments[i];
        npu_put_varint(out, segment->kind);
        npu_put_varint(out, segment->address);
        npu_put_varint(out, segment->size);
        npu_put_blob(out, segment->data, segment->data_size);
    }
}

static void put_control(npu_writer *out, const npu_ir_control *control)
{
    const uint64_t fields[] = {
        control->markers,           control->marker_count,    control->has_workspace,
        control->workspace_pointer, control->workspace_bytes, control->array_size,
        control->macs_per_pe,       control->lrm_bytes,       control->ocm_bytes};
    for (size_t i = 0; i < NPU_COUNT(fields); i++)
        npu_put_varint(out, fields[i]);
}

void npu_ir_call_write(npu_writer *out, const npu_ir_op *op)
{
    const npu_ir_call *call = op->call;
    npu_put_u8(out, !call ? NO_CALL : call->on_control_core ? ON_CONTROL_CORE : ON_PES);
    if (!call)
        return;
    npu_put_string(out, call->name);
    put_image(out, &call->image);
    npu_put_varint(out, call->entry);
    npu_put_varint(out, call->local_bytes);
    npu_put_varint(out, call->dims);
    for (int d = 0; d < NPU_RANGE_DIMS; d++) {
        npu_put_varint(out, call->global_size[d]);
        npu_put_varint(out, call->local_size[d]);
    }
    npu_put_varint(out, (uint64_t)call->extra_count);
    for (int i = 0; i < call->extra_count; i++)
        npu_put_varint(out, (uint64_t)call->extras[i]);
    npu_put_blob(out, call->block, call->block_bytes);
    for (int i = 0; i < npu_ir_call_buffer_count(op); i++)
        npu_put_varint(out, call->pointers[i]);
    npu_put_blob(out, call->tiling, call->tiling_bytes);
    npu_put_varint(out, call->tiling_pointer);
    npu_put_varint(out, call->most_cores);
    if (call->on_control_core)
        put_control(out, &call->control);
}

static uint32_t get_word(npu_reader *in)
{
    return (uint32_t)npu_get_bounded(in, UINT32_MAX);
}

static const uint8_t *get_copy(npu_scope *scope, npu_reader *in, uint32_t *size)
{
    *size = get_word(in);
    const void *bytes = npu_get_bytes(in, *size);
    *size = bytes ? *size : 0;
    return *size ? npu_copy(scope, bytes, *size, 1) : NULL;
}

static void get_image(npu_scope *scope, npu_ir_image *image, npu_reader *in)
{
    image->segments = npu_get_array(in, &image->segment_count, sizeof(npu_segment), scope->arena);
    for (size_t i = 0; i < image->segment_count; i++) {
        npu_segment *segment = &image->segments[i];
        uint32_t given;
        segment->kind = (npu_segment_kind)npu_get_bounded(in, NPU_SEGMENT_WRITABLE);
        segment->address = get_word(in);
        segment->size = get_word(in);
        segment->data = get_copy(scope, in, &given);
        segment->data_size = given;
    }
}

static void get_control(npu_ir_control *control, npu_reader *in)
{
    control->markers = get_word(in);
    control->marker_count = (uint32_t)npu_get_bounded(in, NPU_MOST_MARKERS);
    control->has_workspace = npu_get_bounded(in, 1);
    control->workspace_pointer = get_word(in);
    control->workspace_bytes = npu_get_varint(in);
    control->array_size = get_word(in);
    control->macs_per_pe = get_word(in);
    control->lrm_bytes = get_word(in);
    control->ocm_bytes = get_word(in);
}

void npu_ir_call_read(npu_scope *scope, npu_ir_op *op, npu_reader *in, bool has_cores)
{
    uint64_t kind = npu_get_bounded(in, ON_CONTROL_CORE);
    if (kind == NO_CALL)
        return;
    npu_ir_call *call = op->call = NPU_NEW(scope, npu_ir_call, 1);
    call->name = npu_get_string(in, scope->arena);
    get_image(scope, &call->image, in);
    call->entry = get_word(in);
    call->local_bytes = get_word(in);
    call->dims = get_word(in);
    for (int d = 0; d < NPU_RANGE_DIMS; d++) {
        call->global_size[d] = get_word(in);
        call->local_size[d] = get_word(in);
    }
    call->extra_count = (int32_t)npu_get_bounded(in, NPU_IR_MAX_EXTRAS);
    for (int i = 0; i < call->extra_count; i++)
        call->extras[i] = (int32_t)npu_get_bounded(in, INT32_MAX);
    call->block = get_copy(scope, in, &call->block_bytes);
    for (int i = 0; i < npu_ir_call_buffer_count(op); i++)
        call->pointers[i] = get_word(in);
    call->tiling = get_copy(scope, in, &call->tiling_bytes);
    call->tiling_pointer = get_word(in);
    /* Earlier kernels were promised one core. */
    call->most_cores = has_cores ? get_word(in) : 1;
    call->on_control_core = kind == ON_CONTROL_CORE;
    if (call->on_control_core)
        get_control(&call->control, in);
}

static void require(npu_scope *scope, bool holds, const char *what)
{
    if (!holds)
        npu_throw(scope, NPU_ERR_INVALID, "its kernel's %s", what);
}

static void check_image(npu_scope *scope, const npu_ir_image *image)
{
    uint64_t end = NPU_IR_IMAGE_BASE;
    for (size_t i = 0; i < image->segment_count; i++) {
        const npu_segment *segment = &image->segments[i];
        require(scope,
                segment->address >= end && segment->size && segment->data_size <= segment->size,
                "segments are malformed");
        end = segment->address + segment->size;
    }
    require(scope, image->segment_count && end <= NPU_IR_IMAGE_END, "code is out of place");
}

static bool holds_pointer(const npu_ir_call *call, uint32_t offset)
{
    return (uint64_t)offset + POINTER_BYTES <= call->block_bytes;
}

void npu_ir_call_verify(npu_scope *scope, const npu_ir_graph *graph, const npu_ir_op *op)
{
    const npu_ir_call *call = op->call;
    if (!call)
        return;
    check_image(scope, &call->image);
    require(scope, call->dims >= 1 && call->dims <= NPU_RANGE_DIMS, "range has no dimensions");
    for (uint32_t d = 0; d < NPU_RANGE_DIMS; d++)
        require(scope, call->global_size[d] && (d < call->dims || call->global_size[d] == 1),
                "range is malformed");
    require(scope,
            call->block_bytes <= NPU_IR_MAX_CALL_BYTES &&
                call->tiling_bytes <= NPU_IR_MAX_CALL_BYTES &&
                (!call->tiling_bytes || holds_pointer(call, call->tiling_pointer)),
            "arguments are malformed");
    for (int i = 0; i < npu_ir_call_buffer_count(op); i++)
        require(scope, holds_pointer(call, call->pointers[i]), "arguments are malformed");
    require(scope,
            !call->on_control_core || (call->block_bytes >= NPU_IR_STACK_ARGUMENTS &&
                                       call->block_bytes <= NPU_IR_MAX_FRAME_BYTES &&
                                       call->block_bytes % POINTER_BYTES == 0 &&
                                       holds_pointer(call, call->control.workspace_pointer)),
            "arguments are malformed");
    for (int i = 0; i < call->extra_count; i++) {
        size_t index = (size_t)call->extras[i];
        require(scope,
                index < graph->buffers.count &&
                    graph->buffers.items[index].kind == NPU_IR_TEMPORARY,
                "further buffers are not temporaries");
    }
}

void npu_ir_call_print(npu_text *text, const npu_ir_op *op)
{
    const npu_ir_call *call = op->call;
    if (!call)
        return;
    for (int i = 0; i < call->extra_count; i++)
        npu_text_printf(text, "    also = %%%d\n", call->extras[i]);
    npu_text_printf(text, "    entry = 0x%08" PRIx32 "\n    global =", call->entry);
    for (uint32_t d = 0; d < call->dims; d++)
        npu_text_printf(text, "%s %" PRIu32, d ? "," : "", call->global_size[d]);
    npu_text_put(text, "\n");
}
