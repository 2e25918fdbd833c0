/* From steps and storages to the graph's ops, buffers and regions. */
#ifndef NPU_COMPILER_LOWER_FINISH_H
#define NPU_COMPILER_LOWER_FINISH_H

#include "compiler/lower/lowering.h"

void npu_finish_graph(npu_lowering *l);

#endif
