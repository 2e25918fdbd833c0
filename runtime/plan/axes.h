/* The ways in which a candidate may differ from one that has been tried. */
#ifndef NPU_RUNTIME_PLAN_AXES_H
#define NPU_RUNTIME_PLAN_AXES_H

#include "compiler/backend/plan.h"

/* What the axes ask of a plan, which is kept when the plan is not. */
typedef struct {
    npu_plan_recipe recipe;
    const npu_hw *hw;
    int64_t batch_size;
    int64_t least_ocm_bytes; /* with which it would be the same */
    int64_t resident_bytes;
    bool outgrows_ocm;
    bool is_crowded;      /* those leave so little room for blocks that much is loaded twice */
    bool is_short;        /* it has too few kernels for the errors of their estimates to cancel */
    bool needs_bandwidth; /* hardware with less could not keep up, whatever its plan */
    bool has_narrow_macs; /* of which a PE does several a cycle */
} npu_plan_origin;

/* Of a scheduled plan. */
npu_plan_origin npu_origin_of(const npu_plan *plan, const npu_hw *hw, double forecast);

typedef struct {
    /* Makes a copy of the origin's recipe its nth neighbour. False after the last. */
    bool (*neighbour)(npu_plan_recipe *recipe, const npu_plan_origin *origin, int n);
    double doubt; /* a plan whose forecast is within this factor of the best may be faster */
    /* Neighbours start afar and come nearer. They end when forecasts have risen so many times. */
    int patience;
    bool reshapes_kernels; /* so that a forecast errs differently */
    bool leads_nowhere;    /* a plan that loses is followed along this axis alone */
    bool is_unforeseen;    /* short plans that look alike may differ in their code */
    /* NULL, or whether a recipe is worth a try even after that. */
    bool (*is_likely)(const npu_plan_recipe *recipe, const npu_plan_origin *origin);
} npu_plan_axis;

/* In the order in which they are tried. */
extern const npu_plan_axis npu_plan_axes[];
extern const size_t npu_plan_axis_count;

#endif
