#include "compiler/ir/work.h"

#include "base/math.h"
#include "compiler/ir/attention.h"

void npu_ir_work_at(const npu_ir_graph *graph, npu_region_info *regions, int64_t past_length)
{
    for (const npu_ir_op *op = graph->ops.items; op < NPU_END(graph->ops); op++) {
        if (op->kind != NPU_IR_ATTEND)
            continue;
        int64_t most = op->attention.most_length, length = npu_min(past_length, most);
        npu_region_info *region = &regions[op->region];
        region->macs -= npu_ir_attention_macs(op, most) - npu_ir_attention_macs(op, length);
        region->compulsory_bytes -= npu_ir_attention_state_bytes(graph, op, most) -
                                    npu_ir_attention_state_bytes(graph, op, length);
    }
}
