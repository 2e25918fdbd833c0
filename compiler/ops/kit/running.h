/* Sums and products that run or slide along one axis. */
#ifndef NPU_COMPILER_OPS_KIT_RUNNING_H
#define NPU_COMPILER_OPS_KIT_RUNNING_H

#include "compiler/lower/operator.h"
#include "compiler/lower/reduce_step.h"

/* npu_value_slide along one axis. */
npu_value *npu_ops_slide_along(npu_lowering *l, npu_value *x, int axis,
                               struct npu_window_axis along, npu_ir_term_kind combine, double pad);

/* As CumSum, for a sum or product of a type of at least 32 bits. */
npu_value *npu_ops_running(npu_lowering *l, npu_value *x, int axis, npu_ir_term_kind combine,
                           bool exclusive, bool reverse);

#endif
