#include "remote/job.h"

#include "base/elements.h"
#include "hw/program_info.h"
#include "object/program_codec.h"

enum { SEGMENT_ALIGN = 64 };

/* Never none, so that no image is empty but that of a program without segments. */
static size_t padding_after(uint64_t size)
{
    return SEGMENT_ALIGN - size % SEGMENT_ALIGN;
}

npu_program_image npu_image_of_program(npu_scope *scope, const npu_program *program)
{
    static const uint8_t zeros[SEGMENT_ALIGN];
    npu_program_image image = {.pieces = NPU_NEW(scope, npu_bytes, 2 * program->segment_count)};
    for (size_t i = 0; i < program->segment_count; i++) {
        size_t size = program->segments[i].data_size;
        image.pieces[image.count++] = (npu_bytes){size ? program->segments[i].data : zeros, size};
        image.pieces[image.count++] = (npu_bytes){zeros, padding_after(size)};
        image.size += size + padding_after(size);
    }
    return image;
}

static void write_segments(npu_writer *out, const npu_program *program)
{
    npu_put_varint(out, program->segment_count);
    for (size_t i = 0; i < program->segment_count; i++)
        npu_segment_write(out, &program->segments[i]);
}

static void read_segments(npu_reader *in, npu_program *program, npu_bytes bytes, npu_arena *arena)
{
    npu_reader image = npu_reader_of(bytes.data, bytes.size);
    program->segments = npu_get_array(in, &program->segment_count, sizeof(npu_segment), arena);
    uint64_t lowest = 0;
    for (size_t i = 0; i < program->segment_count && !in->failed; i++) {
        npu_segment *segment = &program->segments[i];
        *segment = npu_segment_read(in, lowest);
        segment->data = segment->data_size ? npu_get_bytes(&image, segment->data_size) : NULL;
        npu_get_bytes(&image, padding_after(segment->data_size));
        if (image.failed)
            npu_reader_fail(in);
        lowest = segment->address + segment->size;
    }
}

/* They only put names in a fault's message and in the log. */
static void write_names(npu_writer *out, const npu_program *program)
{
    npu_put_varint(out, program->symbol_count);
    for (size_t i = 0; i < program->symbol_count; i++) {
        const npu_symbol *symbol = &program->symbols[i];
        npu_put_string(out, symbol->name);
        npu_put_u32(out, symbol->address);
        npu_put_u32(out, symbol->size);
        npu_put_u32(out, symbol->section);
        npu_put_u8(out, symbol->is_function);
        npu_put_u8(out, symbol->is_global);
    }
    npu_put_varint(out, program->line_count);
    for (size_t i = 0; i < program->line_count; i++) {
        npu_put_u32(out, program->lines[i].address);
        npu_put_u32(out, program->lines[i].line);
        npu_put_string(out, program->lines[i].file);
    }
}

static void read_names(npu_reader *in, npu_program *program, npu_arena *arena)
{
    npu_symbol *symbols = npu_get_array(in, &program->symbol_count, sizeof *symbols, arena);
    for (size_t i = 0; i < program->symbol_count && !in->failed; i++) {
        symbols[i].name = npu_get_string(in, arena);
        symbols[i].address = npu_get_u32(in);
        symbols[i].size = npu_get_u32(in);
        symbols[i].section = npu_get_u32(in);
        symbols[i].is_function = npu_get_u8(in);
        symbols[i].is_global = npu_get_u8(in);
    }
    npu_source_line *lines = npu_get_array(in, &program->line_count, sizeof *lines, arena);
    for (size_t i = 0; i < program->line_count && !in->failed; i++) {
        lines[i].address = npu_get_u32(in);
        lines[i].line = npu_get_u32(in);
        const char *file = npu_get_string(in, arena);
        lines[i].file = *file || lines[i].line ? file : NULL;
    }
    program->symbols = symbols;
    program->lines = lines;
}

static void write_program(npu_writer *out, const npu_program *program)
{
    npu_program_info_write(out, &program->info);
    npu_put_u32(out, program->entry);
    npu_put_u32(out, program->stack_top);
    npu_put_varint(out, program->workspace);
    npu_put_u8(out, program->prefetch);
    npu_put_u8(out, program->data_dependent);
    write_segments(out, program);
    npu_ports_write(out, program);
    npu_port_values_write(out, program);
    npu_port_forms_write(out, program);
    write_names(out, program);
    npu_trap_table_write(out, &program->traps);
}

static const npu_program *read_program(npu_scope *scope, npu_reader *in, npu_bytes image)
{
    npu_arena *arena = scope->arena;
    npu_program *program = NPU_NEW(scope, npu_program, 1);
    npu_check_in(scope, npu_program_info_read(&program->info, in, arena, scope->err), "the job");
    program->entry = npu_get_u32(in);
    program->stack_top = npu_get_u32(in);
    program->workspace = npu_get_varint(in);
    program->prefetch = npu_get_u8(in);
    program->data_dependent = npu_get_u8(in);
    read_segments(in, program, image, arena);
    npu_ports_read(in, program, arena);
    npu_port_values_read(in, program, arena);
    npu_port_forms_read(in, program);
    read_names(in, program, arena);
    program->traps = npu_trap_table_read(in, arena);
    return program;
}

void npu_job_write(npu_writer *out, const npu_ready_run *job)
{
    const npu_program *program = job->program;
    write_program(out, program);
    /* The hardware that it runs on, in the record that already has a checked form of that. */
    npu_program_info target = program->info;
    target.hw = *job->hw;
    target.region_count = 1;
    npu_program_info_write(out, &target);
    npu_options_write(out, job->options);
    for (size_t i = 0; i < program->input_count; i++) {
        const npu_tensor *given = &job->bindings[i].tensor;
        npu_put_string(out, job->bindings[i].origin);
        npu_put_u8(out, given->type);
        npu_put_elements(out, given->data, given->type, &program->inputs[i].shape);
    }
}

npu_ready_run npu_job_read(npu_scope *scope, npu_reader *in, npu_bytes image,
                           gpnpu_options *options)
{
    const npu_program *program = read_program(scope, in, image);
    npu_program_info *target = NPU_NEW(scope, npu_program_info, 1);
    npu_check_in(scope, npu_program_info_read(target, in, scope->arena, scope->err), "the job");
    npu_options_read(in, options);
    npu_binding *bindings = NPU_NEW(scope, npu_binding, program->input_count);
    for (size_t i = 0; i < program->input_count && !in->failed; i++) {
        const npu_port *port = &program->inputs[i];
        bindings[i].origin = npu_get_string(in, scope->arena);
        npu_dtype type = (npu_dtype)npu_get_u8(in);
        if (!npu_dtype_bytes(type) || npu_dtype_is_float(type) != npu_dtype_is_float(port->type)) {
            npu_reader_fail(in);
            break;
        }
        void *data = (void *)npu_get_elements(in, type, &port->shape, scope->arena);
        bindings[i].tensor = (npu_tensor){port->name, type, port->shape, data};
    }
    return (npu_ready_run){program, &target->hw, bindings, .options = options};
}
