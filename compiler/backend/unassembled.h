/* An output that is put together in a temporary (compiler/ir/assemble.h) gains nothing if that
 * cannot be in the OCM: it would go out, come back and go out again. */
#ifndef NPU_COMPILER_BACKEND_UNASSEMBLED_H
#define NPU_COMPILER_BACKEND_UNASSEMBLED_H

#include "compiler/backend/slice.h"

/* Writes the outputs of more than `room` bytes directly. The graph itself if there is none. */
const npu_ir_graph *npu_skip_assembly(npu_scope *scope, const npu_ir_graph *graph, int64_t room);

#endif
