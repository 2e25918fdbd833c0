#include "compiler/backend/displaced.h"

#include "compiler/backend/assembly.h"
#include "compiler/backend/offsets.h"
#include "compiler/ir/access.h"
#include "isa/descriptor_codec.h"

enum { DESCRIPTOR = NPU_REG_CONSTANTS, ROWS, LOW, HIGH, OFFSET };

typedef struct {
    uint32_t row_bytes;
    int64_t most_offset;
} displacement;

static void store_rows(npu_emitter *emitter, const npu_dma_descriptor *dma, int64_t ocm,
                       uint64_t ext, const displacement *by)
{
    uint64_t reach =
        (uint64_t)(npu_dma_span(dma, dma->ext_stride) + by->most_offset * by->row_bytes);
    npu_claim claim = {
        .count = 2,
        .accesses = {{(uint64_t)ocm, (uint64_t)(ocm + npu_dma_span(dma, dma->ocm_stride)),
                      NPU_IN_OCM, false},
                     {ext, ext + reach, NPU_IN_EXTERNAL, true}}};
    npu_emit_constant(emitter, DESCRIPTOR, npu_emitter_add_dma(emitter, dma));
    npu_emit_constant(emitter, ROWS, (uint32_t)ocm);
    npu_emit_constant(emitter, LOW, (uint32_t)ext);
    npu_emit_constant(emitter, HIGH, (uint32_t)(ext >> 32));
    npu_emit_displace(emitter, LOW, OFFSET, by->row_bytes);
    npu_emit_claim(emitter, NPU_QUEUE_STORE, &claim);
    npu_emit(emitter,
             (npu_insn){NPU_OP_DMA_STORE, .rs1 = DESCRIPTOR, .rs2 = ROWS, .rs3 = LOW, .rs4 = HIGH});
}

void npu_generate_displaced(npu_emitter *emitter, const npu_kernel *kernel,
                            const npu_placed_op *placed, const npu_block *block)
{
    const npu_ir_op *op = placed->op;
    const npu_operand *rows = &kernel->operands[0];
    int64_t element = npu_dtype_bytes(rows->type);
    npu_footprint footprint = {(uint64_t)npu_block_start(placed, &op->output, block),
                               .run_bytes = element};
    for (int d = op->rank; d-- > 0;)
        if (block->extent[d] > 1)
            npu_footprint_add(&footprint, block->extent[d], npu_ir_stride(&op->output, d) * element,
                              rows->dims[d].stride);
    const npu_ir_axis *axis = &op->output.axes[op->indexed_axis];
    displacement by = {(uint32_t)(axis->stride * element), axis->size - 1};
    npu_emit_offset(emitter, OFFSET, placed, block, by.most_offset);
    for (int64_t i = 0; i < npu_footprint_transfers(&footprint); i++) {
        npu_footprint_part one = npu_footprint_transfer(&footprint, i, (uint32_t)op->region);
        store_rows(emitter, &one.dma, rows->address + one.ocm_offset, one.address, &by);
    }
}
