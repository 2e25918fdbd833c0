/* A model's own functions: which one a node calls, and how large inlining them would make it. */
#ifndef NPU_COMPILER_ONNX_FUNCTIONS_H
#define NPU_COMPILER_ONNX_FUNCTIONS_H

#include "compiler/onnx/names.h"
#include "compiler/onnx/onnx.pb-c.h"

npu_names npu_functions_of(npu_scope *scope, const Onnx__ModelProto *model);

/* NULL if the node calls none of them. */
const Onnx__FunctionProto *npu_function_called(npu_scope *scope, const npu_names *functions,
                                               const Onnx__NodeProto *node);

/* Throws if the graph would be past a limit once they were inlined. */
void npu_functions_check_growth(npu_scope *scope, const npu_names *functions,
                                const Onnx__GraphProto *graph);

/* The same limits, for an inlining that is under way. */
void npu_functions_check_progress(npu_scope *scope, int depth, size_t nodes);

#endif
