/* Offsets and lengths that are known only at run time. The control core reads them from external
 * memory, so a timing-only run needs no more than what they are computed from. */
#ifndef NPU_COMPILER_BACKEND_OFFSETS_H
#define NPU_COMPILER_BACKEND_OFFSETS_H

#include "compiler/backend/operands.h"

/* Of an op that has a trap. */
const npu_ir_access *npu_offset_input(const npu_ir_op *op);

/* The graph with their buffers near, and with the choices for attention that all cores share. */
const npu_ir_graph *npu_fit_offsets(npu_scope *scope, const npu_ir_graph *graph,
                                    const npu_structure *structure);

/* Reads the block's into a register, and traps if it is above `most`. */
void npu_emit_offset(npu_emitter *emitter, int rd, const npu_placed_op *placed,
                     const npu_block *block, int64_t most);

/* The address, in the OCM or in external memory, of the element at the block's first point. */
int64_t npu_block_start(const npu_placed_op *placed, const npu_ir_access *access,
                        const npu_block *block);

#endif
