/* Building the core's RTL and its test bench with Verilator, once for each set of parameters. */
#ifndef NPU_RUNTIME_RTL_BUILD_H
#define NPU_RUNTIME_RTL_BUILD_H

#include "runtime/options/options.h"

/* Throws, naming the parameter, unless the RTL can be that hardware. */
void npu_rtl_check_hardware(npu_scope *scope, const npu_hw *hw);

/* The path of the bench's program, in the user's cache or else in a scratch folder. */
const char *npu_rtl_build(npu_scope *scope, const npu_hw *hw, const gpnpu_options *options);

#endif
