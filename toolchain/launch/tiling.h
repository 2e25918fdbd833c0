/* Calls a user's tiling function. */
#ifndef NPU_TOOLCHAIN_LAUNCH_TILING_H
#define NPU_TOOLCHAIN_LAUNCH_TILING_H

#include <gpnpu_tiling.h>

#include "api/api.h"
#include "hw/hw.h"

/* Fills in the request's version and hardware. Throws, naming the library, unless the result is
 * valid. */
const gpnpu_tiling_result *npu_tiling_call(npu_scope *scope, const char *path,
                                           gpnpu_tiling_request request,
                                           const npu_structure *structure);

#endif
