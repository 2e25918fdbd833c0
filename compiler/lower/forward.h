/* Removing steps: those that nothing needs, and MAPs whose work their producers can do. */
#ifndef NPU_COMPILER_LOWER_FORWARD_H
#define NPU_COMPILER_LOWER_FORWARD_H

#include "compiler/lower/lowering.h"

void npu_forward_steps(npu_lowering *l);

#endif
