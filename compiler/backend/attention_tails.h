/* A last pass of attention takes as long as any other, however few queries it has. Made an op of
 * their own, those split their keys among the idle PEs. */
#ifndef NPU_COMPILER_BACKEND_ATTENTION_TAILS_H
#define NPU_COMPILER_BACKEND_ATTENTION_TAILS_H

#include "compiler/backend/estimate.h"

/* Its ops have their splits already. The graph itself if none gains. */
const npu_ir_graph *npu_cut_attention_tails(npu_scope *scope, const npu_ir_graph *graph,
                                            const npu_costs *costs);

#endif
