/* Completes the profile of a call that left layers out. */
#ifndef NPU_RUNS_SKIPPED_LAYERS_H
#define NPU_RUNS_SKIPPED_LAYERS_H

#include "compiler/ir/layers.h"

/* Each skipped period becomes a copy of the sampled one that has the median of their cycles. */
void npu_add_skipped_layers(npu_scope *scope, npu_profile *profile, npu_ir_skipped_layers skipped);

#endif
