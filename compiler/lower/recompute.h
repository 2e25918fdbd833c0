/* A tensor that is only scaled or shifted, such as a product's result by its rows' scales, costs
 * more to store and load again than to compute in each of its few readers. */
#ifndef NPU_COMPILER_LOWER_RECOMPUTE_H
#define NPU_COMPILER_LOWER_RECOMPUTE_H

#include "compiler/lower/lowering.h"

/* Moves such maps into their readers. Results keep their bits. */
void npu_recompute_cheap_maps(npu_lowering *l);

#endif
