/* The command lines of cc, as and ld. */
#ifndef NPU_TOOLCHAIN_TOOLS_H
#define NPU_TOOLCHAIN_TOOLS_H

#include <gpnpu.h>

#include "base/console.h"

/* As gpnpu_tool_run. */
gpnpu_status npu_tool_run(gpnpu_tool tool, const char *const *words, size_t count,
                          npu_console console, gpnpu_error *err);

#endif
