/* What one plan is made for: the hardware, or less of it. */
#ifndef NPU_COMPILER_BACKEND_RECIPE_H
#define NPU_COMPILER_BACKEND_RECIPE_H

#include "hw/bandwidth.h"

/* Whether ops that would wait for an input go by bands, to work while the rest of it arrives. */
typedef enum { NPU_WAITS_UNDECIDED, NPU_WAITS_HIDDEN, NPU_WAITS_LEFT } npu_wait_policy;

typedef struct {
    npu_structure structure;
    /* Each a power of two, so that the points of a sweep share their plans. */
    npu_bandwidth bandwidth;
    int64_t passes; /* over equal parts of the batch */
    npu_wait_policy waits;
    int64_t tensor_bytes; /* of the OCM, that tensors may take; 0 for all that they can */
} npu_plan_recipe;

/* All of the hardware, and the whole batch at once. */
npu_plan_recipe npu_full_recipe(const npu_hw *hw);

bool npu_same_recipe(const npu_plan_recipe *a, const npu_plan_recipe *b);

#endif
