/* The rules of ir.h, checked. What passes can be planned, printed and interpreted without further
 * checks, even if it came from a damaged file. */
#ifndef NPU_COMPILER_IR_VERIFY_H
#define NPU_COMPILER_IR_VERIFY_H

#include "compiler/ir/ir.h"

/* Bounds the elements of a buffer, and every extent, size, stride, origin, index and padded
 * address, so that sums of them, in bytes, cannot overflow. */
#define NPU_IR_MAX_ELEMENTS ((int64_t)1 << 40)
/* Bounds the product of an op's extents. */
#define NPU_IR_MAX_POINTS ((int64_t)1 << 56)

/* Throws if a graph has more `what` than it may: ops, buffers, regions, ports or notices. */
void npu_ir_check_count(npu_scope *scope, size_t count, const char *what);

/* Throws NPU_ERR_INVALID for a broken rule and NPU_ERR_UNSUPPORTED for an exceeded limit. It reads
 * no constant's bytes. */
void npu_ir_verify(npu_scope *scope, const npu_ir_graph *graph);

/* One op, which need not be in the graph, against the graph's buffers. */
void npu_ir_verify_op(npu_scope *scope, const npu_ir_graph *graph, const npu_ir_op *op);

#endif
