#include "object/program.h"

void npu_port_state_write(npu_writer *out, const npu_port *port)
{
    npu_put_u8(out, port->is_state);
    if (!port->is_state)
        return;
    npu_put_varint(out, port->scale_address);
    npu_state_layout_write(out, &port->layout);
}

void npu_port_state_read(npu_reader *in, npu_port *port)
{
    port->is_state = npu_get_u8(in);
    if (!port->is_state)
        return;
    port->scale_address = npu_get_varint(in);
    port->layout = npu_state_layout_read(in, &port->shape, port->scale_address);
    if (npu_dtype_bytes(port->device_type) > 4 || port->scale_address % sizeof(float) ||
        (port->scale_address && (port->device_type != NPU_I8 || !npu_dtype_is_float(port->type))))
        npu_reader_fail(in);
}

uint64_t npu_program_state_bytes(const npu_program *program)
{
    for (size_t i = 0; i < program->segment_count; i++)
        if (program->segments[i].address == NPU_STATE_BASE)
            return program->segments[i].size;
    return 0;
}
