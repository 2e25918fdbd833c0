#include "toolchain/launch/launch.h"

#include <string.h>

#include "base/elements.h"

typedef struct {
    gpnpu_launch *launch;
    const gpnpu_module *module;
    const char *name, *text;
    const gpnpu_tensor *tensor;
} request;

static void create(npu_scope *scope, void *handle, const void *arguments)
{
    const request *asked = arguments;
    gpnpu_launch *launch = handle;
    launch->module = asked->module;
    launch->kernel = npu_module_kernel(scope, asked->module, asked->name);
    launch->arguments = NPU_NEW(scope, npu_argument, launch->kernel->parameter_count);
}

gpnpu_status gpnpu_launch_create(gpnpu_launch **out, const gpnpu_module *module, const char *kernel,
                                 gpnpu_error *err)
{
    gpnpu_status status;
    request asked = {.module = module, .name = kernel};
    *out = npu_api_create(&status, sizeof **out, create, &asked, err);
    return status;
}

void gpnpu_launch_free(gpnpu_launch *launch)
{
    npu_api_destroy(launch);
}

int gpnpu_launch_parameter(gpnpu_parameter *out, const gpnpu_launch *launch, size_t index)
{
    if (index >= launch->kernel->parameter_count)
        return 0;
    const npu_parameter *parameter = &launch->kernel->parameters[index];
    *out = (gpnpu_parameter){.name = parameter->name,
                             .type_name = parameter->type_name,
                             .space = (gpnpu_space)parameter->space,
                             .is_output = parameter->space == NPU_GLOBAL && !parameter->read_only,
                             .type = (gpnpu_dtype)parameter->type,
                             .width = parameter->width};
    return 1;
}

const char *npu_signature_text(npu_scope *scope, const npu_signature *kernel)
{
    npu_text text = {.scope = scope};
    for (size_t i = 0; i < kernel->parameter_count; i++)
        npu_text_printf(&text, "%s%s", i ? ", " : "",
                        npu_parameter_text(scope, &kernel->parameters[i]));
    return npu_format(scope, "%s(%s)", kernel->name, npu_text_string(&text));
}

static npu_extent read_extent(npu_scope *scope, const char *text, int64_t least)
{
    npu_shape shape;
    npu_error ignored;
    bool valid = npu_shape_parse(&shape, text, &ignored) == NPU_OK && shape.rank >= 1 &&
                 shape.rank <= NPU_RANGE_DIMS;
    npu_extent extent = {0};
    for (; valid && (int)extent.dims < shape.rank; extent.dims++) {
        valid = shape.dims[extent.dims] >= least && shape.dims[extent.dims] <= UINT32_MAX;
        extent.size[extent.dims] = (uint32_t)shape.dims[extent.dims];
    }
    if (!valid)
        npu_throw(scope, NPU_ERR_INVALID,
                  "found '%s'; expected one to three numbers from %d to 2^32 - 1, such as 4096 or "
                  "64,64",
                  text, (int)least);
    return extent;
}

static void set(npu_scope *scope, void *user)
{
    const request *asked = user;
    gpnpu_launch *launch = asked->launch;
    if (npu_blocks_set(scope, &launch->blocks, launch->kernel, asked->name, asked->text))
        return;
    if (npu_same_name(asked->name, "global"))
        launch->global = read_extent(scope, asked->text, 1);
    else if (npu_same_name(asked->name, "local"))
        launch->local = read_extent(scope, asked->text, 1);
    else if (npu_same_name(asked->name, "offset"))
        launch->offset = read_extent(scope, asked->text, 0);
    else
        npu_throw(scope, NPU_ERR_INVALID, "a launch has no '%s'; expected global, local or offset",
                  asked->name);
}

gpnpu_status gpnpu_launch_set(gpnpu_launch *launch, const char *key, const char *value,
                              gpnpu_error *err)
{
    return npu_api_call(&launch->arena, set, &(request){launch, .name = key, .text = value}, err);
}

static void take_argument(npu_scope *scope, void *user)
{
    const request *asked = user;
    gpnpu_launch *launch = asked->launch;
    const npu_parameter *parameter = &launch->kernel->parameters[launch->argument_count];
    launch->arguments[launch->argument_count] =
        asked->tensor
            ? npu_argument_of_tensor(scope, parameter, npu_tensor_of_view(scope, asked->tensor),
                                     "the given tensor")
            : npu_argument_of_text(scope, parameter, asked->text);
    if (!asked->tensor && npu_argument_names_file(asked->text))
        npu_sources_add(scope, &launch->sources, "an argument", asked->text);
}

static void add(npu_scope *scope, void *user)
{
    gpnpu_launch *launch = ((const request *)user)->launch;
    const npu_signature *kernel = launch->kernel;
    size_t index = launch->argument_count;
    if (index == kernel->parameter_count)
        npu_throw(scope, NPU_ERR_INVALID, "too many arguments: %s takes %zu",
                  npu_signature_text(scope, kernel), index);
    if (npu_scope_run(scope->arena, scope->err, take_argument, user) != NPU_OK)
        npu_check(scope,
                  npu_error_context(scope->err, "argument %zu of %s (%s)", index + 1, kernel->name,
                                    npu_parameter_text(scope, &kernel->parameters[index])));
    launch->argument_count++;
}

gpnpu_status gpnpu_launch_add(gpnpu_launch *launch, const gpnpu_tensor *tensor, gpnpu_error *err)
{
    return npu_api_call(&launch->arena, add, &(request){launch, .tensor = tensor}, err);
}

gpnpu_status gpnpu_launch_add_text(gpnpu_launch *launch, const char *text, gpnpu_error *err)
{
    return npu_api_call(&launch->arena, add, &(request){launch, .text = text}, err);
}
