/* About how long a plan takes with some external memory, from its blocks and loads. It tells which
 * plans are worth the timing model's verdict, and gives no figure that a user sees. */
#ifndef NPU_COMPILER_BACKEND_FORECAST_H
#define NPU_COMPILER_BACKEND_FORECAST_H

#include "compiler/backend/plan.h"

/* Of a scheduled plan. */
double npu_forecast(const npu_plan *plan, npu_bandwidth bandwidth);

#endif
