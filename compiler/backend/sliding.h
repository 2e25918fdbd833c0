/* The extremes of windows that overlap, as in a pool. A PE takes a strip of results. It combines
 * the taps across the strip once, and keeps that in a register for all the windows that share it.
 */
#ifndef NPU_COMPILER_BACKEND_SLIDING_H
#define NPU_COMPILER_BACKEND_SLIDING_H

#include "compiler/backend/items.h"

typedef struct {
    /* Its parallel points are strips. Its window is that of a whole strip, slowest along it. */
    npu_kernel kernel;
    npu_item_record record;
    int64_t results;            /* of a strip */
    int64_t taps, step, across; /* of one window along the strip, between two, and the other way */
    int64_t length;             /* instructions for a strip */
} npu_sliding;

/* False unless the kernel has such windows, and strips take less than `cycles` in all. */
bool npu_sliding_plan(npu_sliding *plan, const npu_kernel *kernel, const npu_structure *structure,
                      double cycles);

/* For the record that is `bytes` past NPU_REG_ITEM. The code hides its own latencies. */
void npu_sliding_emit(npu_emitter *emitter, const npu_sliding *plan, int64_t bytes);

#endif
