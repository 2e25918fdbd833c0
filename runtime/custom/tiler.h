/* Asks a tiling library about a node. */
#ifndef NPU_RUNTIME_CUSTOM_TILER_H
#define NPU_RUNTIME_CUSTOM_TILER_H

#include "compiler/ir/call.h"

/* The `run` of an npu_ir_tiler. */
void npu_run_tiler(npu_scope *scope, npu_ir_call *call, const npu_structure *structure);

#endif
