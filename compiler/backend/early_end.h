/* Ending a call before its last product, as the chunks of a prompt do before the last. */
#ifndef NPU_COMPILER_BACKEND_EARLY_END_H
#define NPU_COMPILER_BACKEND_EARLY_END_H

#include "compiler/backend/emit.h"
#include "compiler/backend/placement.h"

/* The graph with its `early_end.region`, which stays 0 if the call must always go on. */
const npu_ir_graph *npu_fit_early_end(npu_scope *scope, const npu_ir_graph *graph);

/* How many of a core's ops run in every call. */
int32_t npu_ops_before_early_end(const npu_ir_graph *graph);

void npu_emit_early_end(npu_emitter *emitter, const npu_ir_graph *graph,
                        const npu_placement *placement);

#endif
