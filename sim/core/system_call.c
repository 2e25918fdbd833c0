/* The calls of Linux that a program may make. None reaches the host's files. */
#include "sim/core/core.h"

#include "isa/abi.h"

static npu_status write_text(npu_core *core, npu_event *event, npu_error *err)
{
    event->reads[2] = NPU_A1;
    event->reads[3] = NPU_A2;
    event->writes = NPU_A0;
    uint32_t *registers = core->registers;
    uint32_t stream = registers[NPU_A0], size = registers[NPU_A2];
    if (stream != NPU_STANDARD_OUTPUT && stream != NPU_STANDARD_ERROR) {
        registers[NPU_A0] = (uint32_t)-NPU_LINUX_EBADF;
        return NPU_OK;
    }
    uint8_t *bytes = NULL;
    if (size)
        NPU_TRY(npu_core_view(core, registers[NPU_A1], size, &bytes, err));
    if (bytes && core->console.write)
        core->console.write(core->console.user, (int)stream, (const char *)bytes, size);
    registers[NPU_A0] = size;
    return NPU_OK;
}

npu_status npu_core_system_call(npu_core *core, npu_event *event, npu_error *err)
{
    event->reads[0] = NPU_A7;
    event->reads[1] = NPU_A0;
    uint32_t number = core->registers[NPU_A7];
    if (number == NPU_LINUX_WRITE)
        return write_text(core, event, err);
    if (number != NPU_LINUX_EXIT && number != NPU_LINUX_EXIT_GROUP)
        return npu_fail(err, NPU_ERR_FAULT,
                        "there is no system call %u; write is %d and exit is %d", number,
                        NPU_LINUX_WRITE, NPU_LINUX_EXIT);
    event->kind = NPU_EVENT_EXIT;
    core->stopped = core->exited = true;
    core->exit_status = (int)(core->registers[NPU_A0] & 0xff);
    return NPU_OK;
}
