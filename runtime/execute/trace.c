#include "runtime/execute/trace.h"

#include "base/bytes.h"
#include "base/elements.h"

static void put_ports(npu_writer *notes, const npu_port *ports, size_t count)
{
    npu_put_varint(notes, count);
    for (size_t i = 0; i < count; i++) {
        const npu_port *port = &ports[i];
        npu_put_string(notes, port->name);
        npu_put_u8(notes, (uint8_t)port->type);
        npu_shape_write(notes, &port->shape);
    }
}

static npu_bytes make_notes(npu_scope *scope, const npu_program *program, npu_bytes more)
{
    npu_writer writer = {0};
    npu_put_u8(&writer, program->prefetch);
    put_ports(&writer, program->inputs, program->input_count);
    put_ports(&writer, program->outputs, program->output_count);
    npu_put_bytes(&writer, more.data, more.size);
    npu_bytes notes;
    notes.data = npu_writer_finish(&writer, &notes.size, scope->arena);
    if (!notes.data)
        npu_throw_memory(scope);
    return notes;
}

void npu_recorder_begin(npu_scope *scope, npu_trace_recorder *recorder, const char *path,
                        const npu_program *program, const npu_hw *hw, npu_bytes more)
{
    npu_bytes notes = make_notes(scope, program, more);
    npu_program_info info = program->info;
    info.hw = *hw;
    npu_trace_writer_free(recorder->writer);
    npu_status status = npu_trace_writer_create(&recorder->writer, path, &info, notes, scope->err);
    recorder->tee = (npu_tee){.copy = npu_trace_writer_sink(recorder->writer)};
    if (status == NPU_ERR_HOST)
        recorder->tee.copy_failure = *scope->err;
    else
        npu_check(scope, status);
}

npu_event_sink npu_recorder_sink(npu_trace_recorder *recorder, npu_event_sink timed)
{
    recorder->tee.timed = timed;
    return npu_tee_sink(&recorder->tee);
}

void npu_recorder_end_call(npu_trace_recorder *recorder, npu_bytes notes)
{
    if (recorder->tee.copy_failure.status == NPU_OK)
        npu_trace_writer_end_call(recorder->writer, notes, &recorder->tee.copy_failure);
}

const char *npu_recorder_end(npu_scope *scope, npu_trace_recorder *recorder)
{
    npu_error *failure = &recorder->tee.copy_failure;
    if (failure->status == NPU_OK &&
        npu_trace_writer_commit(recorder->writer, recorder->tee.read_clock, failure) == NPU_OK)
        return NULL;
    return npu_format(scope, "%s", failure->message);
}

static npu_port *get_ports(npu_reader *notes, size_t *count, npu_arena *arena)
{
    npu_port *ports = npu_get_array(notes, count, sizeof *ports, arena);
    for (size_t i = 0; i < *count; i++) {
        npu_port *port = &ports[i];
        port->name = npu_get_string(notes, arena);
        port->type = (npu_dtype)npu_get_u8(notes);
        port->shape = npu_shape_read(notes);
        if (!npu_dtype_bytes(port->type))
            npu_reader_fail(notes);
    }
    return ports;
}

npu_program npu_traced_program(npu_scope *scope, const npu_trace *trace, const char *path,
                               npu_bytes *more)
{
    *more = (npu_bytes){0};
    npu_program program = {.info = trace->info, .prefetch = true};
    if (!trace->notes.size)
        return program;
    npu_reader notes = npu_reader_of(trace->notes.data, trace->notes.size);
    program.prefetch = npu_get_u8(&notes);
    program.inputs = get_ports(&notes, &program.input_count, scope->arena);
    program.outputs = get_ports(&notes, &program.output_count, scope->arena);
    if (notes.out_of_memory)
        npu_throw_memory(scope);
    if (notes.failed)
        npu_throw(scope, NPU_ERR_INVALID,
                  "%s: the trace's list of inputs and outputs is damaged; record it again", path);
    *more = (npu_bytes){notes.next, notes.left};
    return program;
}
