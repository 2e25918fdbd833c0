/* The work of a program whose extents are known only at run time. */
#ifndef NPU_COMPILER_IR_WORK_H
#define NPU_COMPILER_IR_WORK_H

#include "compiler/ir/ir.h"

/* A program's regions have the MACs and compulsory bytes of a full cache. Gives a copy of them
 * those of one with `past_length` rows in use. */
void npu_ir_work_at(const npu_ir_graph *graph, npu_region_info *regions, int64_t past_length);

#endif
