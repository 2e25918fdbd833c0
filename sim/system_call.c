/* The calls of Linux that a program may make. None reaches the host's files. */
#include "sim/core.h"

enum { A0 = 10, A1, A2, A7 = 17 };
enum { LINUX_WRITE = 64, LINUX_EXIT = 93, LINUX_EXIT_GROUP = 94, LINUX_EBADF = 9 };
enum { STANDARD_OUTPUT = 1, STANDARD_ERROR = 2 };

static npu_status write_text(npu_core *core, npu_event *event, npu_error *err)
{
    event->reads[2] = A1;
    event->reads[3] = A2;
    event->writes = A0;
    uint32_t *registers = core->registers;
    uint32_t stream = registers[A0], size = registers[A2];
    if (stream != STANDARD_OUTPUT && stream != STANDARD_ERROR) {
        registers[A0] = (uint32_t)-LINUX_EBADF;
        return NPU_OK;
    }
    uint8_t *bytes = NULL;
    if (size)
        NPU_TRY(npu_core_view(core, registers[A1], size, &bytes, err));
    if (size && core->console.write)
        core->console.write(core->console.user, (int)stream, (const char *)bytes, size);
    registers[A0] = size;
    return NPU_OK;
}

npu_status npu_core_system_call(npu_core *core, npu_event *event, npu_error *err)
{
    event->reads[0] = A7;
    event->reads[1] = A0;
    uint32_t number = core->registers[A7];
    if (number == LINUX_WRITE)
        return write_text(core, event, err);
    if (number != LINUX_EXIT && number != LINUX_EXIT_GROUP)
        return npu_fail(err, NPU_ERR_FAULT,
                        "there is no system call %u; write is %d and exit is %d", number,
                        LINUX_WRITE, LINUX_EXIT);
    event->kind = NPU_EVENT_EXIT;
    core->stopped = core->exited = true;
    core->exit_status = (int)(core->registers[A0] & 0xff);
    return NPU_OK;
}
