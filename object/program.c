#include "object/program.h"

enum { PLAIN_PORT, STATE_PORT, CODED_PORT };

void npu_port_form_write(npu_writer *out, const npu_port *port)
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

void npu_port_form_read(npu_reader *in, npu_port *port)
{
    uint64_t form = npu_get_bounded(in, CODED_PORT);
    port->is_state = form == STATE_PORT;
    if (form == CODED_PORT) {
        port->coding = npu_coding_read(in);
        if (port->fixed || !npu_coding_fits(port->coding, port->type, port->device_type))
            npu_reader_fail(in);
    }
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
