#include "runtime/trace.h"

#include "base/bytes.h"

static void put_ports(npu_writer *notes, const npu_port *ports, size_t count)
{
    npu_put_varint(notes, count);
    for (const npu_port *port = ports; port < ports + count; port++) {
        npu_put_string(notes, port->name);
        npu_put_u8(notes, (uint8_t)port->type);
        npu_put_varint(notes, (uint64_t)port->shape.rank);
        for (int d = 0; d < port->shape.rank; d++)
            npu_put_varint(notes, (uint64_t)port->shape.dims[d]);
    }
}

static npu_bytes make_notes(npu_scope *scope, const npu_program *program)
{
    npu_writer writer = {0};
    npu_put_u8(&writer, program->prefetch);
    put_ports(&writer, program->inputs, program->input_count);
    put_ports(&writer, program->outputs, program->output_count);
    npu_bytes notes;
    notes.data = npu_writer_finish(&writer, &notes.size, scope->arena);
    if (!notes.data)
        npu_check(scope, npu_fail_memory(scope->err));
    return notes;
}

static void discard(npu_trace_recorder *recorder)
{
    npu_trace_writer_free(recorder->writer);
    recorder->writer = NULL;
}

/* The run's results are worth having even if its trace is lost. */
static npu_status consume(void *user, const npu_event *events, size_t count, npu_error *err)
{
    npu_trace_recorder *recorder = user;
    npu_event_sink file = npu_trace_writer_sink(recorder->writer);
    if (recorder->writer && file.consume(file.user, events, count, &recorder->failure) != NPU_OK)
        discard(recorder);
    return recorder->timed.consume(recorder->timed.user, events, count, err);
}

static bool is_full(const void *user, size_t core)
{
    const npu_event_sink *timed = &((const npu_trace_recorder *)user)->timed;
    return timed->is_full(timed->user, core);
}

static bool read_clock(void *user, size_t core, int64_t *cycle)
{
    npu_trace_recorder *recorder = user;
    recorder->read_clock = true;
    return recorder->timed.cycle(recorder->timed.user, core, cycle);
}

npu_event_sink npu_recorder_begin(npu_scope *scope, npu_trace_recorder *recorder, const char *path,
                                  const npu_program *program, const npu_hw *hw,
                                  npu_event_sink timed)
{
    discard(recorder);
    recorder->timed = timed;
    npu_program_info info = program->info;
    info.hw = *hw;
    npu_status status = npu_trace_writer_create(&recorder->writer, path, &info,
                                                make_notes(scope, program), scope->err);
    if (status == NPU_ERR_HOST)
        recorder->failure = *scope->err;
    else
        npu_check(scope, status);
    return (npu_event_sink){
        .consume = consume, .user = recorder, .is_full = is_full, .cycle = read_clock};
}

const char *npu_recorder_end(npu_scope *scope, npu_trace_recorder *recorder)
{
    if (recorder->writer && npu_trace_writer_commit(recorder->writer, recorder->read_clock,
                                                    &recorder->failure) == NPU_OK)
        return NULL;
    return npu_format(scope, "%s", recorder->failure.message);
}

static npu_port *get_ports(npu_reader *notes, size_t *count, npu_arena *arena)
{
    npu_port *ports = npu_get_array(notes, count, sizeof *ports, arena);
    for (size_t i = 0; i < *count; i++) {
        npu_port *port = &ports[i];
        port->name = npu_get_string(notes, arena);
        port->type = (npu_dtype)npu_get_u8(notes);
        port->shape.rank = (int)npu_get_bounded(notes, NPU_MAX_RANK);
        for (int d = 0; d < port->shape.rank; d++)
            port->shape.dims[d] = (int64_t)npu_get_bounded(notes, INT64_MAX);
        if (!npu_dtype_bytes(port->type))
            npu_reader_fail(notes);
    }
    return ports;
}

npu_program npu_traced_program(npu_scope *scope, const npu_trace *trace, const char *path)
{
    npu_program program = {.info = trace->info, .prefetch = true};
    if (!trace->notes.size)
        return program;
    npu_reader notes = npu_reader_of(trace->notes.data, trace->notes.size);
    program.prefetch = npu_get_u8(&notes);
    program.inputs = get_ports(&notes, &program.input_count, scope->arena);
    program.outputs = get_ports(&notes, &program.output_count, scope->arena);
    if (notes.out_of_memory)
        npu_check(scope, npu_fail_memory(scope->err));
    if (notes.failed)
        npu_throw(scope, NPU_ERR_INVALID,
                  "%s: the trace's list of inputs and outputs is damaged; record it again", path);
    return program;
}
