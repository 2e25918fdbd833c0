/* A file of kernels, built and linked. */
#ifndef NPU_TOOLCHAIN_LAUNCH_MODULE_H
#define NPU_TOOLCHAIN_LAUNCH_MODULE_H

#include "api/api.h"
#include "base/console.h"
#include "guard/sources.h"
#include "object/signature.h"

struct gpnpu_module {
    npu_arena arena;
    const char *source;
    npu_program program;
    npu_signature *kernels;
    size_t kernel_count;
    npu_sources sources;
};

/* As gpnpu_module_open. */
gpnpu_status npu_module_open(gpnpu_module **out, const char *path, const char *text,
                             const char *const *flags, size_t flag_count, npu_console console,
                             bool is_debugged, gpnpu_error *err);

/* Source or an object file, linked from that address on. It lasts as long as the scope's arena. */
const gpnpu_module *npu_module_link_at(npu_scope *scope, const char *path, const char *const *flags,
                                       size_t flag_count, uint32_t base);

/* Throws if there is none, naming those that there are. */
const npu_signature *npu_module_kernel(npu_scope *scope, const gpnpu_module *module,
                                       const char *name);

#endif
