/* A converted model's file keeps its assumptions as metadata. */
#ifndef NPU_COMPILER_CONVERT_ASSUMPTIONS_H
#define NPU_COMPILER_CONVERT_ASSUMPTIONS_H

#include "compiler/onnx/import.h"

/* A set of npu_ir_assumption. */
unsigned npu_model_assumptions(const npu_onnx_model *model);

/* Adds to those of a model that npu_editor_finish made. */
void npu_model_assume(npu_scope *scope, npu_onnx_model *model, unsigned assumptions);

#endif
