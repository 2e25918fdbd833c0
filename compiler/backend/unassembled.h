/* An output that is put together in a temporary (compiler/ir/assemble.h) may gain nothing if that
 * cannot stay in the OCM. */
#ifndef NPU_COMPILER_BACKEND_UNASSEMBLED_H
#define NPU_COMPILER_BACKEND_UNASSEMBLED_H

#include "compiler/backend/recipe.h"
#include "compiler/backend/slice.h"

/* Writes the outputs of more than `room` bytes directly, unless the decision is to assemble them.
 * The graph itself if there is none. */
const npu_ir_graph *npu_skip_assembly(npu_scope *scope, const npu_ir_graph *graph, int64_t room,
                                      npu_decision *assembles);

#endif
