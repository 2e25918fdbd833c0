/* Gathers and scatters on a table that is too large to bring into the OCM, such as an embedding.
 * The control core reads each index and starts a DMA for its row. */
#ifndef NPU_COMPILER_BACKEND_INDIRECT_H
#define NPU_COMPILER_BACKEND_INDIRECT_H

#include "compiler/backend/estimate.h"
#include "compiler/backend/operands.h"

/* The control core's cycles for one row. */
#define NPU_INDIRECT_ROW_CYCLES 24.0

/* `room` is the OCM that is free for blocks. */
bool npu_goes_indirect(const npu_placed_op *placed, const npu_costs *costs, int64_t room);

void npu_generate_indirect(npu_emitter *emitter, const npu_kernel *kernel,
                           const npu_placed_op *placed, const npu_block *block);

#endif
