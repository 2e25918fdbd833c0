/* The control core's code for the IR's loops and branches. */
#ifndef NPU_COMPILER_BACKEND_FLOW_H
#define NPU_COMPILER_BACKEND_FLOW_H

#include "compiler/backend/emit.h"
#include "compiler/backend/kernel.h"

/* The bodies that have begun. It starts as zero. */
typedef struct {
    NPU_VEC(size_t) starts; /* in the code */
    int loops;
} npu_open_bodies;

/* For a BEGIN or an END, in this order. Between them, its output may be stored. */
void npu_emit_pass_count(npu_emitter *emitter, npu_open_bodies *open, const npu_kernel *kernel);
void npu_emit_jumps(npu_emitter *emitter, npu_open_bodies *open, const npu_kernel *kernel);

#endif
