#include "isa/descriptor.h"

#include "base/math.h"

/* A power of two in the fastest dimension fills every wave, and keeps work-items in order. */
void npu_launch_choose_local_size(npu_launch_descriptor *launch, int64_t pes)
{
    uint32_t global = launch->global_size[0];
    if (!launch->local_size[0])
        launch->local_size[0] = (uint32_t)npu_min(global & -global, pes);
    for (int d = 1; d < NPU_RANGE_DIMS; d++)
        launch->local_size[d] = (uint32_t)npu_max(launch->local_size[d], 1);
}
