#include "compiler/backend/lookup.h"

#include "base/math.h"
#include "compiler/backend/lane_memory.h"

void npu_emit_table(npu_emitter *emitter, const npu_operand *table)
{
    int64_t pes = npu_pe_count(emitter->structure);
    npu_flow flow;
    npu_flow_start(&flow, table, npu_log2((uint64_t)pes));
    flow.pattern.lanes = (npu_space){1, {{.count = (uint32_t)pes}}};
    flow.pattern.inner = (npu_space){1, {{.count = NPU_IR_LOOKUP_ENTRIES, .stride = 1}}};
    flow.pattern.lrm_pitch = NPU_IR_LOOKUP_ENTRIES;
    npu_emit_fill(emitter, &flow, (npu_tile){0}, 0);
}

void npu_emit_lookup(npu_emitter *emitter, int32_t index, int32_t result)
{
    const npu_register_source value = {1, false};
    npu_lane_load(emitter, NPU_U8, false, value.reg, index);
    npu_emit_on_lanes(emitter, (npu_insn){.op = NPU_OP_LBU, .rd = value.reg}, 1, &value);
    npu_lane_store(emitter, NPU_U8, false, value, 0, result);
}
