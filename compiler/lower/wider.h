/* Telling the user where a model runs wider than its file stores it, and why. */
#ifndef NPU_COMPILER_LOWER_WIDER_H
#define NPU_COMPILER_LOWER_WIDER_H

#include "compiler/lower/value.h"

/* Why the weight that this is a view of cannot be read as it is stored. */
void npu_explain_width(npu_lowering *l, const npu_value *view, const char *reason);

/* Notes the current node if its factors are both dequantized, and yet it multiplies in a wider
 * type than the first one's codes. `reason` may be NULL. */
void npu_check_product_width(npu_lowering *l, npu_dtype type, const char *reason);

/* Finds the weights that the steps read wider, and gives the IR a notice for each reason. */
void npu_notice_widths(npu_lowering *l);

#endif
