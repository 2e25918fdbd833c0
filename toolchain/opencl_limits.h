/* Naming the parts of OpenCL that gpnpu lacks. Each function throws NPU_ERR_UNSUPPORTED if it finds
 * one. */
#ifndef NPU_TOOLCHAIN_OPENCL_LIMITS_H
#define NPU_TOOLCHAIN_OPENCL_LIMITS_H

#include "toolchain/llvm_text.h"

/* In what clang said of a source that it refused. */
void npu_opencl_explain(npu_scope *scope, const char *diagnostics);

void npu_opencl_check_parameter(const npu_llvm_module *module, const char *kernel, const char *name,
                                const char *type);

#endif
