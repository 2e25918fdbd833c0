/* A scatter into state whose index is one offset for many rows, as when a cache grows. It is a DMA
 * whose address the control core moves by that offset, and it waits for no load. */
#ifndef NPU_COMPILER_BACKEND_DISPLACED_H
#define NPU_COMPILER_BACKEND_DISPLACED_H

#include "compiler/backend/operands.h"

void npu_generate_displaced(npu_emitter *emitter, const npu_kernel *kernel,
                            const npu_placed_op *placed, const npu_block *block);

#endif
