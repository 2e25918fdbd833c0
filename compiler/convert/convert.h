/* From one graph to another of a different precision. */
#ifndef NPU_COMPILER_CONVERT_CONVERT_H
#define NPU_COMPILER_CONVERT_CONVERT_H

#include "compiler/convert/plan.h"

/* The plan's ranges must be set. Inputs and outputs keep their types, and nodes their labels. A
 * tensor keeps its name for its value in its old type. Further outputs change nothing else.
 * The result is not yet inferred. */
npu_graph *npu_convert(const npu_conversion *plan, npu_string_list extra_outputs);

#endif
