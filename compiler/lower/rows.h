/* A normalization that is spelled with several nodes is one piece of work for the device. */
#ifndef NPU_COMPILER_LOWER_ROWS_H
#define NPU_COMPILER_LOWER_ROWS_H

#include "compiler/lower/lowering.h"

/* Puts in a reduction's region the steps after it that go through its rows again, so that the back
 * end may make one op of them. */
void npu_join_row_steps(npu_lowering *l);

#endif
