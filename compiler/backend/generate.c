#include "compiler/backend/generate.h"

#include <math.h>

#include "compiler/ir/term.h"

static bool is_copy(const npu_kernel *kernel)
{
    const npu_ir_expr *result = &kernel->op->result;
    npu_dtype type = kernel->operands[NPU_OUTPUT].type;
    return npu_ir_only_loads(result, type) && kernel->operands[result->terms[0].value].type == type;
}

void npu_generate(npu_emitter *emitter, const npu_kernel *kernel, npu_carry *carry)
{
    switch (kernel->op->kind) {
    case NPU_IR_CONTRACT: npu_generate_contraction(emitter, kernel, carry); break;
    case NPU_IR_REDUCE:
        if (npu_reduces_pointwise(kernel, emitter->structure))
            npu_generate_pointwise(emitter, kernel);
        else
            npu_generate_spread(emitter, kernel, carry);
        break;
    case NPU_IR_MAP:
        if (is_copy(kernel))
            npu_generate_move(emitter, kernel);
        else
            npu_generate_pointwise(emitter, kernel);
        break;
    case NPU_IR_GATHER:
        if (npu_kernel_is_lookup(kernel))
            npu_generate_pointwise(emitter, kernel);
        else
            npu_generate_move(emitter, kernel);
        break;
    case NPU_IR_SCATTER: npu_generate_move(emitter, kernel); break;
    case NPU_IR_CALL: break; /* it has no blocks; see call.h */
    }
}

bool npu_reduces_pointwise(const npu_kernel *kernel, const npu_structure *structure)
{
    double cycles = npu_pointwise_cycles(kernel, structure);
    return !isinf(cycles) && cycles < npu_spread_cycles(kernel, structure);
}
