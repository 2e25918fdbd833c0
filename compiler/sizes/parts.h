/* The operators that no model has, and only the rules for run-time sizes add. */
#ifndef NPU_COMPILER_SIZES_PARTS_H
#define NPU_COMPILER_SIZES_PARTS_H

#include "compiler/lower/operator.h"

extern const npu_operator npu_sizing_operators[];

#endif
