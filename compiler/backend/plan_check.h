/* The verifier of plans, which every compilation passes. It works out from the ops, the addresses
 * and the order of loads when each piece of memory holds something that is still needed. It trusts
 * none of the lifetimes that the planner kept, since a run cannot see that one was wrong. */
#ifndef NPU_COMPILER_BACKEND_PLAN_CHECK_H
#define NPU_COMPILER_BACKEND_PLAN_CHECK_H

#include "compiler/backend/core.h"

/* Throws if anything is used outside its reservation, or two live reservations overlap. There is a
 * scheduled plan for each core. */
void npu_check_plans(npu_scope *scope, const npu_core_plan *plans, const npu_structure *structure);

#endif
