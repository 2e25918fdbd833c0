#include "object/program.h"

uint64_t npu_program_state_bytes(const npu_program *program)
{
    for (size_t i = 0; i < program->segment_count; i++)
        if (program->segments[i].address == NPU_STATE_BASE)
            return program->segments[i].size;
    return 0;
}
