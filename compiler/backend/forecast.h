/* About how long a plan takes on some hardware, from its blocks and loads. It tells which plans
 * are worth the timing model's verdict, and gives no figure that a user sees. */
#ifndef NPU_COMPILER_BACKEND_FORECAST_H
#define NPU_COMPILER_BACKEND_FORECAST_H

#include "compiler/backend/plan.h"

/* Of a scheduled plan. */
double npu_forecast(const npu_plan *plan, const npu_hw *hw);

#endif
