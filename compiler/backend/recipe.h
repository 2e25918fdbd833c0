/* What one plan is made for: the hardware, or less of it. */
#ifndef NPU_COMPILER_BACKEND_RECIPE_H
#define NPU_COMPILER_BACKEND_RECIPE_H

#include "hw/bandwidth.h"

/* A plan makes an open decision by a rule of thumb, if it comes up at all. */
typedef enum { NPU_UNDECIDED, NPU_YES, NPU_NO } npu_decision;

/* Whether bands work while the rest of an input arrives, and while an output leaves. */
typedef struct {
    npu_decision loads, stores;
} npu_overlaps;

typedef struct {
    npu_structure structure;
    /* Each a power of two, so that the points of a sweep share their plans. */
    npu_bandwidth bandwidth;
    int64_t passes; /* over equal parts of the batch */
    npu_overlaps overlaps;
    npu_decision assembles; /* its large outputs in a temporary; see unassembled.h */
    int64_t tensor_bytes;   /* of the OCM, that tensors may take; 0 for all that they can */
} npu_plan_recipe;

/* All of the hardware, and the whole batch at once. */
npu_plan_recipe npu_full_recipe(const npu_hw *hw);

bool npu_same_recipe(const npu_plan_recipe *a, const npu_plan_recipe *b);

#endif
