/* Calls of control-core kernels. Each has all of core 0 to itself, and reaches its buffers by
 * 32-bit addresses. */
#ifndef NPU_COMPILER_BACKEND_CONTROL_CALL_H
#define NPU_COMPILER_BACKEND_CONTROL_CALL_H

#include "compiler/backend/emit.h"
#include "compiler/backend/operands.h"
#include "compiler/ir/call.h"

/* The graph with its tilings for this hardware, and its near buffers marked. Throws if a stored
 * tiling is for other hardware. */
const npu_ir_graph *npu_fit_control_calls(npu_scope *scope, const npu_ir_graph *graph,
                                          const npu_structure *structure);

/* Puts bytes [offset, offset + size) of a block that npu_ir_place_arguments laid out in their
 * registers, or on the stack. */
void npu_emit_arguments(npu_emitter *emitter, const uint8_t *block, uint32_t offset, uint32_t size);

/* Calls the kernel for one block, and then moves the block's index on by `step`. */
void npu_emit_block_call(npu_emitter *emitter, uint32_t entry, int32_t step);

/* `block` holds the arguments, but for the addresses of the buffers and the workspace. */
void npu_generate_control_call(npu_emitter *emitter, const npu_placed_op *placed, uint8_t *block);

/* Adds the stack, and the workspace that the calls share. */
void npu_add_control_memory(npu_scope *scope, npu_program *program, const npu_ir_graph *graph);

#endif
