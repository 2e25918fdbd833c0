/* Rough costs, for choices that are made before code exists. */
#ifndef NPU_COMPILER_BACKEND_ESTIMATE_H
#define NPU_COMPILER_BACKEND_ESTIMATE_H

#include "compiler/backend/kernel.h"

/* Code must not depend on the bandwidth, so it is planned for a typical one, of the whole complex.
 */
#define NPU_TYPICAL_BYTES_PER_CYCLE 64.0

/* INFINITY for a partial kernel whose results the array cannot hold. */
double npu_estimate_kernel(const npu_kernel *kernel, const npu_structure *structure);

/* As if all its operands were in the OCM. */
double npu_estimate_op(const npu_ir_graph *graph, const npu_ir_op *op,
                       const npu_structure *structure);

/* The op as one block, or as a part of one if that has too many points. Returns how many parts. */
double npu_whole_kernel(npu_kernel *kernel, const npu_ir_graph *graph, const npu_ir_op *op);

#endif
