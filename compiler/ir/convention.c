#include "compiler/ir/convention.h"

#include "base/math.h"

enum { WORD = 4 };

const npu_signature *npu_ir_place_arguments(npu_scope *scope, const npu_signature *kernel)
{
    npu_signature *placed = npu_copy(scope, kernel, 1, sizeof *kernel);
    placed->parameters =
        npu_copy(scope, kernel->parameters, kernel->parameter_count, sizeof(npu_parameter));
    uint32_t floats = 0, words = NPU_IR_INTEGER_ARGUMENTS;
    for (size_t i = 0; i < kernel->parameter_count; i++) {
        npu_parameter *parameter = &placed->parameters[i];
        bool is_float = parameter->space == NPU_BY_VALUE && parameter->type == NPU_F32;
        uint32_t *next = is_float && floats < NPU_IR_INTEGER_ARGUMENTS ? &floats : &words;
        parameter->size = (uint32_t)npu_max(parameter->size, WORD);
        if (*next >= NPU_IR_STACK_ARGUMENTS)
            *next = (uint32_t)npu_round_up(*next, parameter->size);
        parameter->offset = *next;
        *next += parameter->size;
    }
    placed->block_bytes = (uint32_t)npu_max(words, NPU_IR_STACK_ARGUMENTS);
    return placed;
}
