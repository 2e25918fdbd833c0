/* Which nodes of an fp16 conversion keep their precision, because a number is beyond that type. */
#ifndef NPU_COMPILER_CONVERT_HALF_H
#define NPU_COMPILER_CONVERT_HALF_H

#include "compiler/convert/conversion.h"

/* Those that read such a constant, and those that a mask then reaches. */
void npu_half_spare_constants(npu_scope *scope, npu_conversion *plan);

/* Whether the plan holds the tensor's values as float16, which the model does not. */
bool npu_half_narrows(const npu_conversion *plan, const npu_edge *tensor);

/* Those that give or read the tensor, if the range that it was seen to have is near the limit. */
void npu_half_spare_tensor(npu_scope *scope, npu_conversion *plan, const npu_edge *tensor,
                           npu_interval range);

/* False if the node has its precision already. */
bool npu_half_spare_node(npu_scope *scope, npu_conversion *plan, const npu_node *node);

#endif
