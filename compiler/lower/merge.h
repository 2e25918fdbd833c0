/* Making one step of several maps that lowering had to keep apart. Results keep their bits. */
#ifndef NPU_COMPILER_LOWER_MERGE_H
#define NPU_COMPILER_LOWER_MERGE_H

#include "compiler/lower/lowering.h"

/* It also puts a function of a product's codes in the product's region, to be its epilogue. */
void npu_merge_maps(npu_lowering *l);

#endif
