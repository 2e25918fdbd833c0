/* Calls of users' kernels. A launch reaches its buffers through windows, in external memory or in
 * the OCM. */
#ifndef NPU_COMPILER_BACKEND_CALL_H
#define NPU_COMPILER_BACKEND_CALL_H

#include "compiler/backend/emit.h"
#include "compiler/backend/operands.h"
#include "compiler/ir/call.h"

/* How many cores share the call's work-groups or blocks. */
uint32_t npu_call_cores(const npu_ir_call *call, const npu_structure *structure);

/* Whether the inputs and the first result of the op's kernel may stay in the OCM. */
bool npu_call_takes_residents(const npu_ir_graph *graph, const npu_ir_op *op,
                              const npu_structure *structure);

/* The part of the OCM that holds the local memory of the op with that index. Throws if a
 * work-group does not fit the hardware. */
npu_range npu_call_ocm(npu_scope *scope, const npu_placed_op *placed, int32_t index,
                       const npu_structure *structure);

void npu_generate_call(npu_emitter *emitter, const npu_placed_op *placed, int32_t index);

/* Adds the code and data of the graph's kernels, with their symbols and lines. */
void npu_add_images(npu_scope *scope, npu_program *program, const npu_ir_graph *graph);

#endif
