/* A batch a few samples at a time, so that its tensors need no more OCM than theirs. */
#ifndef NPU_COMPILER_BACKEND_BATCH_PASSES_H
#define NPU_COMPILER_BACKEND_BATCH_PASSES_H

#include "compiler/backend/slice.h"

/* The graph with its longest run of ops that keep the samples apart done in so many passes. It has
 * the same buffers, and then each pass's own. The graph itself if there is no such run. */
const npu_ir_graph *npu_pass_over_batch(npu_scope *scope, const npu_ir_graph *graph,
                                        int64_t passes);

#endif
