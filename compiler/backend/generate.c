#include "compiler/backend/generate.h"

#include <math.h>

#include "compiler/ir/term.h"

static bool is_copy(const npu_kernel *kernel)
{
    const npu_ir_expr *result = &kernel->op->result;
    npu_dtype type = kernel->operands[NPU_OUTPUT].type;
    return npu_ir_only_loads(result, type) && kernel->operands[result->terms[0].value].type == type;
}

typedef enum { CONTRACTION, POINTWISE, SPREAD, ROWS, MOVE } generator;

static generator generator_of(const npu_kernel *kernel, const npu_structure *structure)
{
    if (kernel->op->stages)
        return ROWS;
    switch (kernel->op->kind) {
    case NPU_IR_CONTRACT: return CONTRACTION;
    case NPU_IR_REDUCE: return npu_reduces_pointwise(kernel, structure) ? POINTWISE : SPREAD;
    case NPU_IR_MAP: return is_copy(kernel) ? MOVE : POINTWISE;
    default: return npu_kernel_is_lookup(kernel) ? POINTWISE : MOVE;
    }
}

void npu_generate(npu_emitter *emitter, const npu_kernel *kernel, npu_carry *carry)
{
    switch (generator_of(kernel, emitter->structure)) {
    case CONTRACTION: npu_generate_contraction(emitter, kernel, carry); break;
    case POINTWISE: npu_generate_pointwise(emitter, kernel); break;
    case SPREAD: npu_generate_spread(emitter, kernel, carry); break;
    case ROWS: npu_generate_rows(emitter, kernel); break;
    case MOVE: npu_generate_move(emitter, kernel); break;
    }
    npu_emit_kernel_end(emitter);
}

double npu_least_issues(const npu_kernel *kernel, const npu_structure *structure)
{
    switch (generator_of(kernel, structure)) {
    case CONTRACTION: return npu_contraction_issues(kernel, structure);
    case POINTWISE: return npu_pointwise_issues(kernel, structure);
    case SPREAD: return npu_spread_issues(kernel, structure);
    case ROWS: return npu_rows_issues(kernel, structure);
    default: return npu_move_issues(kernel, structure);
    }
}

bool npu_reduces_pointwise(const npu_kernel *kernel, const npu_structure *structure)
{
    double cycles = npu_pointwise_cycles(kernel, structure);
    return !isinf(cycles) && cycles < npu_spread_cycles(kernel, structure);
}
