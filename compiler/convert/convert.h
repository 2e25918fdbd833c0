/* From one ONNX model to another of a different precision. */
#ifndef NPU_COMPILER_CONVERT_CONVERT_H
#define NPU_COMPILER_CONVERT_CONVERT_H

#include "compiler/convert/plan.h"

/* The plan's ranges must be set. Inputs and outputs keep their types, and nodes their labels. A
 * tensor keeps its name for its value in its old type. Further outputs change nothing else.
 * npu_build_file takes the result. */
npu_onnx_model *npu_convert(npu_scope *scope, const npu_conversion *plan,
                            const char *const *extra_outputs, size_t count);

#endif
