/* Turns the IR that clang makes of OpenCL C into IR for the RISC-V back end and for a launch. */
#ifndef NPU_TOOLCHAIN_OPENCL_IR_H
#define NPU_TOOLCHAIN_OPENCL_IR_H

#include "toolchain/llvm_text.h"

/* OpenCL C that defines the built-in functions that the module calls; NULL if it calls none. */
const char *npu_opencl_builtins(const npu_llvm_module *module);

/* Gives each kernel a signature and an entry, and its local variables their addresses. The IR must
 * not be optimized yet: the optimizer would take those variables for one thread's. */
const char *npu_opencl_adapt(const npu_llvm_module *module);

#endif
