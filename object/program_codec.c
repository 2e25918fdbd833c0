#include "object/program_codec.h"

#include "base/elements.h"
#include "hw/program_info.h"

enum { PLAIN_PORT, STATE_PORT, CODED_PORT };

void npu_segment_write(npu_writer *out, const npu_segment *segment)
{
    npu_put_varint(out, segment->kind);
    npu_put_varint(out, segment->address);
    npu_put_varint(out, segment->size);
    npu_put_varint(out, segment->data_size);
}

npu_segment npu_segment_read(npu_reader *in, uint64_t lowest)
{
    npu_segment segment = {.kind = (npu_segment_kind)npu_get_bounded(in, NPU_SEGMENT_WEIGHTS)};
    segment.address = npu_get_bounded(in, INT64_MAX);
    segment.size = npu_get_bounded(in, INT64_MAX - segment.address);
    segment.data_size = npu_get_bounded(in, segment.size);
    if (segment.address < lowest || segment.data_size > INT64_MAX / 2)
        npu_reader_fail(in);
    return segment;
}

static void write_list(npu_writer *out, const npu_port *ports, size_t count)
{
    npu_put_varint(out, count);
    for (const npu_port *port = ports; count--; port++) {
        npu_put_string(out, port->name);
        npu_put_u8(out, (uint8_t)port->type);
        npu_put_u8(out, (uint8_t)port->device_type);
        npu_shape_write(out, &port->shape);
        npu_put_varint(out, port->address);
        npu_put_u8(out, port->decides_timing);
    }
}

static const npu_port *read_list(npu_reader *in, size_t *count, npu_arena *arena)
{
    npu_port *ports = npu_get_array(in, count, sizeof *ports, arena);
    for (size_t i = 0; i < *count && !in->failed; i++) {
        npu_port *port = &ports[i];
        port->name = npu_get_string(in, arena);
        port->type = (npu_dtype)npu_get_u8(in);
        port->device_type = (npu_dtype)npu_get_u8(in);
        port->shape = npu_shape_read(in);
        port->address = npu_get_varint(in);
        port->decides_timing = npu_get_u8(in);
        if (!npu_dtype_bytes(port->type) || !npu_dtype_bytes(port->device_type))
            npu_reader_fail(in);
    }
    return ports;
}

void npu_ports_write(npu_writer *out, const npu_program *program)
{
    write_list(out, program->inputs, program->input_count);
    write_list(out, program->outputs, program->output_count);
}

void npu_ports_read(npu_reader *in, npu_program *program, npu_arena *arena)
{
    program->inputs = read_list(in, &program->input_count, arena);
    program->outputs = read_list(in, &program->output_count, arena);
}

void npu_port_values_write(npu_writer *out, const npu_program *program)
{
    for (size_t i = 0; i < program->input_count; i++) {
        const npu_port *port = &program->inputs[i];
        npu_put_elements(out, port->fixed, port->type, &port->shape);
    }
    for (size_t i = 0; i < program->output_count; i++) {
        npu_put_varint(out, program->outputs[i].count_address);
        npu_put_varint(out, (uint64_t)program->outputs[i].counted_axis);
    }
}

void npu_port_values_read(npu_reader *in, npu_program *program, npu_arena *arena)
{
    npu_port *inputs = (npu_port *)program->inputs, *outputs = (npu_port *)program->outputs;
    for (size_t i = 0; i < program->input_count && !in->failed; i++)
        inputs[i].fixed = npu_get_elements(in, inputs[i].type, &inputs[i].shape, arena);
    for (size_t i = 0; i < program->output_count && !in->failed; i++) {
        outputs[i].count_address = npu_get_varint(in);
        outputs[i].counted_axis = (int)npu_get_bounded(in, NPU_MAX_RANK);
        if (outputs[i].count_address && outputs[i].counted_axis >= outputs[i].shape.rank)
            npu_reader_fail(in);
    }
}

static void write_form(npu_writer *out, const npu_port *port)
{
    bool is_coded = port->coding.scale > 0;
    npu_put_u8(out, port->is_state ? STATE_PORT : is_coded ? CODED_PORT : PLAIN_PORT);
    if (is_coded)
        npu_coding_write(out, port->coding);
    if (!port->is_state)
        return;
    npu_put_varint(out, port->scale_address);
    npu_state_layout_write(out, &port->layout);
}

static void read_state(npu_reader *in, npu_port *port)
{
    port->scale_address = npu_get_varint(in);
    port->layout = npu_state_layout_read(in, &port->shape, port->scale_address);
    if (npu_dtype_bytes(port->device_type) > 4 || port->scale_address % sizeof(float) ||
        (port->scale_address && (port->device_type != NPU_I8 || !npu_dtype_is_float(port->type))))
        npu_reader_fail(in);
}

static void read_form(npu_reader *in, npu_port *port)
{
    uint64_t form = npu_get_bounded(in, CODED_PORT);
    port->is_state = form == STATE_PORT;
    if (form == CODED_PORT) {
        port->coding = npu_coding_read(in);
        if (port->fixed || !npu_coding_fits(port->coding, port->type, port->device_type))
            npu_reader_fail(in);
    }
    if (port->is_state)
        read_state(in, port);
    if (npu_dtype_is_float(port->type) != npu_dtype_is_float(port->device_type) &&
        form != CODED_PORT && !port->scale_address)
        npu_reader_fail(in);
}

void npu_port_forms_write(npu_writer *out, const npu_program *program)
{
    for (size_t i = 0; i < program->input_count; i++)
        write_form(out, &program->inputs[i]);
    for (size_t i = 0; i < program->output_count; i++)
        write_form(out, &program->outputs[i]);
}

void npu_port_forms_read(npu_reader *in, npu_program *program)
{
    for (size_t i = 0; i < program->input_count && !in->failed; i++)
        read_form(in, (npu_port *)&program->inputs[i]);
    for (size_t i = 0; i < program->output_count && !in->failed; i++)
        read_form(in, (npu_port *)&program->outputs[i]);
}
