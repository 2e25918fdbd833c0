/* A batch for a model that was exported for one sample: every op does each sample in turn, and all
 * share the weights. */
#ifndef NPU_COMPILER_IR_BATCH_H
#define NPU_COMPILER_IR_BATCH_H

#include "compiler/ir/ir.h"

/* The samples of each input and output follow one another along its first dimension. */
void npu_ir_repeat_for_batch(npu_scope *scope, npu_ir_graph *graph, int64_t samples);

#endif
