#include "compiler/backend/store_clock.h"

#include <math.h>

#include "compiler/backend/estimate.h"

npu_store_clock npu_store_clock_start(npu_scope *scope, const npu_op_plan *plans, size_t op_count,
                                      const npu_costs *costs)
{
    npu_store_clock clock = {.costs = costs};
    for (size_t o = 0; o < op_count; o++)
        clock.task_count += plans[o].blocks;
    clock.ops = NPU_NEW(scope, int32_t, (size_t)clock.task_count);
    clock.starts = NPU_NEW(scope, double, (size_t)clock.task_count + 1);
    for (size_t o = 0, task = 0; o < op_count; o++) {
        for (int64_t i = 0; i < plans[o].blocks; i++, task++) {
            clock.ops[task] = (int32_t)o;
            clock.starts[task + 1] = clock.starts[task] + plans[o].cycles / (double)plans[o].blocks;
        }
    }
    return clock;
}

static double end_of(const npu_store_clock *clock, int64_t task, double bytes)
{
    const npu_costs *costs = clock->costs;
    /* With more behind than the OCM holds, the tasks would have waited. */
    double most = npu_estimate_transfers(costs, 0, (double)costs->structure->ocm_bytes);
    return fmin(fmax(clock->end, clock->starts[task]), clock->starts[task] + most) +
           npu_estimate_transfers(costs, 0, bytes);
}

int64_t npu_task_after_store(const npu_store_clock *clock, int64_t task, double bytes)
{
    double end = end_of(clock, task, bytes);
    int64_t least = task + 1;
    for (int64_t most = clock->task_count; least < most;) {
        int64_t middle = (least + most) / 2;
        if (clock->starts[middle] < end)
            least = middle + 1;
        else
            most = middle;
    }
    return least;
}

int64_t npu_store_begin(npu_store_clock *clock, int64_t task, double bytes)
{
    int64_t done = npu_task_after_store(clock, task, bytes);
    clock->end = end_of(clock, task, bytes);
    return done;
}
