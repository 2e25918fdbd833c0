#include "compiler/backend/summary.h"

#include "base/math.h"
#include "compiler/ir/access.h"

/* How many elements the op needs of an input, or fewer. */
static int64_t elements_needed(const npu_ir_op *op, int input)
{
    const npu_ir_access *access = &op->inputs[input];
    int64_t elements = 1;
    for (int a = 0; a < access->rank; a++) {
        const npu_ir_axis *axis = &access->axes[a];
        npu_ir_range range;
        npu_ir_index_range(&range, op, access, a);
        double points = 1;
        for (int d = 0; d < op->rank; d++)
            points *= access->axis[d] == a ? (double)op->extent[d] : 1;
        int64_t reach = npu_max(0, npu_min(range.high, axis->size - 1) - npu_max(range.low, 0) + 1);
        if (axis->stride)
            elements *= points < (double)reach ? (int64_t)points : reach;
    }
    return elements;
}

static void count_compulsory_bytes(npu_scope *scope, npu_region_info *regions,
                                   const npu_ir_graph *graph)
{
    int64_t *counted = NPU_NEW(scope, int64_t, graph->buffers.count);
    for (size_t o = 0; o < graph->ops.count; o++) {
        const npu_ir_op *op = &graph->ops.items[o];
        for (int i = 0; i < op->input_count; i++) {
            int32_t index = op->inputs[i].buffer;
            const npu_ir_buffer *buffer =
                index == NPU_IR_NONE ? NULL : &graph->buffers.items[index];
            if (!buffer || (buffer->kind != NPU_IR_CONSTANT && buffer->kind != NPU_IR_INPUT))
                continue;
            /* Two reads may overlap, so only the larger is certain. */
            int64_t more = npu_min(buffer->count, elements_needed(op, i)) - counted[index];
            if (more <= 0)
                continue;
            counted[index] += more;
            regions[op->region].compulsory_bytes +=
                (uint64_t)(more * npu_dtype_bytes(buffer->type));
        }
    }
}

static npu_dtype main_precision(const npu_ir_graph *graph)
{
    uint64_t macs[NPU_BF16 + 1] = {0};
    npu_dtype most = graph->regions.items[graph->regions.count - 1].precision;
    for (size_t r = 0; r < graph->regions.count; r++) {
        const npu_region_info *region = &graph->regions.items[r];
        macs[region->precision] += region->macs;
        if (macs[region->precision] > macs[most])
            most = region->precision;
    }
    return most ? most : NPU_F32;
}

npu_program_info npu_summarize(npu_scope *scope, const npu_ir_graph *graph, const npu_hw *hw,
                               const npu_placement *placement, const npu_schedule *schedule)
{
    npu_region_info *regions =
        npu_copy(scope, graph->regions.items, graph->regions.count, sizeof *regions);
    npu_compile_summary summary = {.weight_bytes = placement->weight_bytes,
                                   .max_ocm_bytes = (uint64_t)schedule->ocm_end,
                                   .max_temp_ext_bytes =
                                       placement->tensors_end - placement->ports_end,
                                   .min_ocm_bytes = (uint64_t)placement->min_ocm_bytes};
    for (size_t r = 0; r < graph->regions.count; r++) {
        regions[r].compulsory_bytes = regions[r].ocm_bytes = 0;
        summary.network_macs += regions[r].macs;
    }
    count_compulsory_bytes(scope, regions, graph);
    for (size_t t = 0; t < schedule->tasks.count; t++) {
        const npu_task *task = &schedule->tasks.items[t];
        npu_region_info *region = &regions[graph->ops.items[task->op].region];
        region->ocm_bytes = (uint64_t)npu_max((int64_t)region->ocm_bytes, task->ocm_bytes);
    }
    return (npu_program_info){.model_name = graph->name,
                              .model_hash = graph->hash,
                              .precision = main_precision(graph),
                              .batch_size = graph->batch_size,
                              .hw = *hw,
                              .summary = summary,
                              .regions = regions,
                              .region_count = graph->regions.count};
}
