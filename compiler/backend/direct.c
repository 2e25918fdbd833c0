#include "compiler/backend/direct.h"

#include "base/math.h"
#include "compiler/ir/access.h"
#include "compiler/ir/term.h"

static bool is_plain_copy(const npu_ir_graph *graph, const npu_ir_op *op)
{
    npu_dtype type = graph->buffers.items[op->output.buffer].type;
    return op->kind == NPU_IR_MAP && op->input_count == 1 && npu_ir_only_loads(&op->result, type) &&
           graph->buffers.items[op->inputs[0].buffer].type == type &&
           !npu_access_is_padded(op, &op->inputs[0]);
}

/* The dimension with the shortest stride that is not in `done`, a mask, or -1. */
static int next_dim(const npu_ir_op *op, const npu_ir_access *access, unsigned done)
{
    int next = -1;
    for (int d = 0; d < op->rank; d++)
        if (!(done >> d & 1) && op->extent[d] > 1 &&
            (next < 0 || npu_ir_stride(access, d) < npu_ir_stride(access, next)))
            next = d;
    return next;
}

bool npu_find_direct_copy(npu_direct_copy *copy, const npu_placed_op *placed)
{
    const npu_ir_op *op = placed->op;
    const npu_home *homes = placed->placement->homes;
    if (!is_plain_copy(placed->graph, op) ||
        homes[op->output.buffer].in_ocm == homes[op->inputs[0].buffer].in_ocm)
        return false;
    bool loads = homes[op->output.buffer].in_ocm;
    const npu_ir_access *inside = loads ? &op->output : &op->inputs[0];
    const npu_ir_access *outside = loads ? &op->inputs[0] : &op->output;
    const npu_home *home = &homes[inside->buffer];
    npu_dtype type = placed->graph->buffers.items[inside->buffer].type;
    int64_t element = npu_dtype_bytes(type);
    *copy = (npu_direct_copy){
        .op = loads ? NPU_OP_DMA_LOAD : NPU_OP_DMA_STORE,
        .footprint = {.address = homes[outside->buffer].ext_address +
                                 (uint64_t)(npu_access_first(outside) * element),
                      .run_bytes = element},
        .ocm_address = home->ocm_address + npu_home_offset(home, type, npu_access_first(inside))};
    unsigned done = 0;
    for (int d; (d = next_dim(op, outside, done)) >= 0; done |= 1u << d) {
        if (npu_ir_stride(outside, d) <= 0 || npu_ir_stride(inside, d) <= 0)
            return false;
        npu_footprint_add(&copy->footprint, op->extent[d], npu_ir_stride(outside, d) * element,
                          npu_home_offset(home, type, npu_ir_stride(inside, d)));
    }
    return copy->footprint.rank <= NPU_DMA_DIMS &&
           (!copy->footprint.rank || copy->footprint.run_bytes >= NPU_EXT_REQUEST_BYTES);
}
