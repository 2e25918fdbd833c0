/* The ways in which a candidate may differ from the plan for the whole hardware. */
#ifndef NPU_RUNTIME_PLAN_AXES_H
#define NPU_RUNTIME_PLAN_AXES_H

#include "compiler/backend/recipe.h"

/* The best plan so far. */
typedef struct {
    npu_plan_recipe recipe;
    const npu_hw *hw;
    int64_t batch_size;
    int64_t least_ocm_bytes; /* with which it would be the same */
    double busy_cycles;
} npu_plan_origin;

typedef struct {
    /* From the origin's recipe to the first, and from each to the next. False after the last. */
    bool (*step)(npu_plan_recipe *recipe, const npu_plan_origin *origin);
    double doubt;        /* a plan whose forecast is within this factor of the best may be faster */
    int patience;        /* it ends after so many plans in a row have lost */
    bool starts_afar;    /* and comes nearer, so a loss does not count while forecasts fall */
    bool passes_repeats; /* nor does a plan that is the same as the one before, or a tie */
    bool is_unforeseen;  /* plans that look alike may differ in their code */
    /* NULL, or whether a recipe is worth a try even after that. */
    bool (*is_likely)(const npu_plan_recipe *recipe, const npu_plan_origin *origin);
} npu_plan_axis;

/* In the order in which they are tried. The batch and the cores come before these. */
enum { NPU_AXES_OF_ONE_CORE = 2 };
extern const npu_plan_axis npu_plan_axes[];
extern const size_t npu_plan_axis_count;

#endif
