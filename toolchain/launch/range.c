#include "toolchain/launch/range.h"

#include "base/math.h"
#include "isa/table.h"
#include "toolchain/launch/usage.h"

/* A kernel that shares its work by the local size alone was written for a few wide units. */
enum { DEFAULT_LOCAL_SIZE = 4 };

/* Of the first buffer that the kernel can write, or else of the first. Vectors count once. */
static uint32_t output_elements(const gpnpu_launch *launch)
{
    int64_t count = 0;
    for (size_t i = 0; i < launch->argument_count; i++) {
        const npu_parameter *parameter = &launch->kernel->parameters[i];
        if (parameter->space == NPU_BY_VALUE || parameter->space == NPU_LOCAL)
            continue;
        int64_t elements = npu_shape_count(&launch->arguments[i].buffer.tensor.shape);
        elements = parameter->type ? elements / npu_parameter_pitch(parameter) : 0;
        if (parameter->space == NPU_GLOBAL && !parameter->read_only)
            return (uint32_t)elements;
        count = count ? count : elements;
    }
    return (uint32_t)count;
}

static uint32_t all_dims(int csr)
{
    return ((1U << NPU_RANGE_DIMS) - 1) * NPU_QUERY(csr);
}

/* A wrong guess would leave work undone without a fault, so it gives why there is none. */
static const char *choose_default(npu_scope *scope, gpnpu_launch *launch)
{
    npu_kernel_usage usage = npu_launch_usage(scope, launch);
    const uint32_t *required = launch->kernel->required_size;
    uint32_t elements = output_elements(launch);
    uint32_t global_ids = usage.queries & all_dims(NPU_CSR_GLOBAL_ID);
    uint32_t local_ids = usage.queries & all_dims(NPU_CSR_LOCAL_ID);
    if (usage.queries & all_dims(NPU_CSR_GROUP_ID))
        return "it works by groups";
    if (usage.has_atomics)
        return "it has atomics";
    if (global_ids > NPU_QUERY(NPU_CSR_GLOBAL_ID) || required[1] > 1 || required[2] > 1 ||
        (!global_ids && local_ids > NPU_QUERY(NPU_CSR_LOCAL_ID)))
        return "it has several dimensions";
    if (global_ids)
        launch->global = (npu_extent){1, {elements}};
    else if (launch->local.dims)
        launch->global = launch->local;
    else if (required[0] || !local_ids)
        launch->global = (npu_extent){1, {(uint32_t)npu_max(required[0], 1)}};
    else
        launch->global = launch->local = (npu_extent){
            1, {usage.queries & NPU_QUERY(NPU_CSR_LOCAL_SIZE) ? DEFAULT_LOCAL_SIZE : elements}};
    return launch->global.size[0] ? NULL : "it has no buffer of numbers to count";
}

static void check_dims(npu_scope *scope, const npu_extent *extent, const char *name, uint32_t dims)
{
    if (extent->dims && extent->dims != dims)
        npu_throw(scope, NPU_ERR_INVALID, "the %s has %u dimension%s, but the global size has %u",
                  name, extent->dims, extent->dims > 1 ? "s" : "", dims);
}

/* 0 if it is free. */
static uint32_t local_size(npu_scope *scope, const gpnpu_launch *launch, uint32_t d)
{
    const uint32_t *required = launch->kernel->required_size;
    uint32_t given = d < launch->global.dims ? launch->local.size[d] : 1;
    if (given && required[d] && given != required[d])
        npu_throw(scope, NPU_ERR_INVALID,
                  "%s requires work-groups of %u,%u,%u, but the local size in dimension %u is %u",
                  launch->kernel->name, required[0], required[1], required[2], d, given);
    return given ? given : required[d];
}

void npu_launch_describe_range(npu_scope *scope, npu_launch_descriptor *range,
                               const gpnpu_launch *launch)
{
    gpnpu_launch sized = *launch;
    const char *reason = sized.global.dims ? NULL : choose_default(scope, &sized);
    if (reason)
        npu_throw(scope, NPU_ERR_INVALID,
                  "%s needs a global size, since %s; give the number of work-items, such as "
                  "--global 4096 (global_size in Python)",
                  sized.kernel->name, reason);
    range->dims = sized.global.dims;
    check_dims(scope, &sized.local, "local size", range->dims);
    check_dims(scope, &sized.offset, "offset", range->dims);
    for (uint32_t d = 0; d < NPU_RANGE_DIMS; d++) {
        uint32_t global = range->global_size[d] = d < range->dims ? sized.global.size[d] : 1;
        uint32_t local = range->local_size[d] = local_size(scope, &sized, d);
        range->offset[d] = sized.offset.size[d];
        if (local && global % local)
            npu_throw(scope, NPU_ERR_INVALID,
                      "the global size %u is not a multiple of the local size %u, in dimension %u",
                      global, local, d);
    }
}
