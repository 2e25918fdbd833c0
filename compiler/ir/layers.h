/* Leaves out most of a deep transformer's equal layers, for a run that needs only their timing. */
#ifndef NPU_COMPILER_IR_LAYERS_H
#define NPU_COMPILER_IR_LAYERS_H

#include "compiler/ir/ir.h"

enum { NPU_IR_SAMPLED_PERIODS = 3 };

/* A period is the fewest layers that repeat. The sampled periods come just before the skipped
 * ones, and one more is kept on either side of them all. Zeroed, it says that none is skipped. */
typedef struct {
    int32_t periods;
    int32_t first_region;    /* of the first that is skipped */
    int32_t regions, layers; /* of each */
} npu_ir_skipped_layers;

/* A copy without their ops, and with every buffer and region; or the graph itself, unless it has
 * enough periods of which each has `least_bytes` of weights. */
const npu_ir_graph *npu_ir_skip_layers(npu_scope *scope, npu_ir_skipped_layers *skipped,
                                       const npu_ir_graph *graph, int64_t least_bytes);

/* Gives the skipped regions what planning has found for the sampled ones. */
void npu_ir_describe_skipped(npu_scope *scope, npu_program_info *info,
                             npu_ir_skipped_layers skipped);

#endif
