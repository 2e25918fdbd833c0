/* Links device code, and builds as much of the run-time library as it uses. */
#ifndef NPU_TOOLCHAIN_LINK_H
#define NPU_TOOLCHAIN_LINK_H

#include "toolchain/toolchain.h"

/* Links objects and archives with what they use of kernels/lib, and gives the result's path. Every
 * global symbol of an object is kept, and there need be no `main`. */
const char *npu_toolchain_link(npu_toolchain *tools, const char *const *inputs, size_t count);

#endif
