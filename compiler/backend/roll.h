/* Finds loops in a draft. */
#ifndef NPU_COMPILER_BACKEND_ROLL_H
#define NPU_COMPILER_BACKEND_ROLL_H

#include "compiler/backend/draft.h"

/* From step `first` on, makes a loop of each run in which the same templates come three times or
 * more, and each value gains the same in every pass. Loops are steps too, and so they nest. */
void npu_roll(npu_draft *draft, size_t first);

/* Lists the different gains other than 0, and returns how many. It stops at NPU_MOST_VARIABLES. */
uint32_t npu_distinct_gains(uint32_t *distinct, const uint32_t *gains, uint32_t count);

#endif
