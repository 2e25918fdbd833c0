#include "toolchain/opencl_limits.h"

#include <fnmatch.h>
#include <string.h>

#include "base/math.h"

#define ERROR_MARK ": error: "

/* By a pattern for clang's first error. */
static const struct {
    const char *pattern, *feature;
} LACKS[] = {
    {"*cl_khr_fp64*", "double in OpenCL C; use float"},
    {"*call to 'atom?(ic)_*", "atomics of 64 bits, or sums of floats; use int or uint"},
    {"*'?(get_|get_num_|get_max_)sub_group*", "sub-groups; use local memory and barrier"},
    {"*'work_group_@(reduce|scan|broadcast|barrier|all|any)*",
     "OpenCL 2.0's work-group functions; use local memory and barrier"},
    {"*'atomic_@(fetch_|load|store|int'|uint')*",
     "OpenCL 2.0's atomics; use atomic_add and its kin"},
    {"*'pipe'*", "pipes"},
    {"*'@(enqueue_kernel|queue_t)'*", "kernels that enqueue kernels"},
};

static _Noreturn void refuse(npu_scope *scope, const char *place, const char *feature)
{
    npu_throw(scope, NPU_ERR_UNSUPPORTED, "%s: gpnpu does not implement %s", place, feature);
}

void npu_opencl_explain(npu_scope *scope, const char *diagnostics)
{
    const char *mark = strstr(diagnostics, ERROR_MARK), *line = mark;
    if (!mark)
        return;
    while (line > diagnostics && line[-1] != '\n')
        line--;
    const char *error = npu_format(scope, "%.*s", (int)strcspn(mark, "\n"), mark);
    for (size_t i = 0; i < NPU_COUNT(LACKS); i++)
        if (fnmatch(LACKS[i].pattern, error, FNM_EXTMATCH) == 0)
            refuse(scope, npu_format(scope, "%.*s", (int)(mark - line), line), LACKS[i].feature);
}

/* An image can only come from a kernel's parameter. */
void npu_opencl_check_parameter(const npu_llvm_module *module, const char *kernel, const char *name,
                                const char *type)
{
    if (fnmatch("@(image[1-3]d*_t|sampler_t)", type, FNM_EXTMATCH) == 0)
        refuse(module->scope,
               npu_format(module->scope, "%s: kernel '%s' takes the %s '%s'", module->source,
                          kernel, type, name),
               "images and samplers; pass a global buffer and its sizes");
}
