/* The work-items of a launch. */
#ifndef NPU_TOOLCHAIN_LAUNCH_RANGE_H
#define NPU_TOOLCHAIN_LAUNCH_RANGE_H

#include "isa/descriptor.h"
#include "toolchain/launch/launch.h"

/* Sets the sizes and offsets, from those that are given and from the kernel. A local size of 0 is
 * left to the hardware. The launch must have all its arguments. */
void npu_launch_describe_range(npu_scope *scope, npu_launch_descriptor *range,
                               const gpnpu_launch *launch);

#endif
