/* Planning a conversion. */
#ifndef NPU_COMPILER_CONVERT_PLAN_H
#define NPU_COMPILER_CONVERT_PLAN_H

#include "compiler/convert/conversion.h"

npu_conversion *npu_plan_conversion(const npu_graph *graph, npu_conversion_request request);

/* For each of the sources. */
void npu_conversion_set_range(npu_conversion *plan, const npu_edge *source, npu_interval range);

/* Of a quantized tensor. It holds 0. */
npu_interval npu_conversion_range(const npu_conversion *plan, const npu_edge *tensor);

/* Whether a node takes an input as the dequantized codes. */
bool npu_conversion_reads_codes(const npu_conversion *plan, const npu_node *node, size_t input);

/* The type in which a node takes an input. */
npu_dtype npu_conversion_input_type(const npu_conversion *plan, const npu_node *node, size_t input);

#endif
