#include "toolchain/launch/module.h"

#include <string.h>

#include "base/path.h"
#include "object/elf.h"
#include "object/executable.h"
#include "object/kernels.h"
#include "toolchain/files.h"
#include "toolchain/link.h"

typedef struct {
    const char *path, *text;
    const char *const *flags;
    size_t flag_count;
    npu_console console;
    bool is_debugged;
    npu_scope *keeper; /* of what outlasts the toolchain */
    npu_sources *sources;
    npu_bytes linked;
    uint32_t base; /* 0 for the linker's own */
} build;

static bool is_executable(npu_scope *scope, npu_bytes file, const char *path)
{
    return npu_object_read(scope, file.data, file.size, path).header.e_type != ET_REL;
}

/* Under its own name, which diagnostics and the profile show. */
static const char *save_text(npu_toolchain *tools, const build *job)
{
    const char *folder = npu_toolchain_path(tools, "");
    const char *path = npu_format(tools->scope, "%s/%s", folder, npu_path_name(job->path));
    npu_check(tools->scope, npu_make_folder(folder, tools->scope->err));
    npu_check(tools->scope, npu_file_write(path, job->text, strlen(job->text), tools->scope->err));
    return path;
}

static void build_and_link(npu_scope *scope, void *user)
{
    build *job = user;
    npu_toolchain *tools = npu_toolchain_open(scope);
    tools->console = job->console;
    tools->is_launched = true;
    if (job->is_debugged)
        NPU_WORDS(scope, &tools->compile_flags, "-g");
    npu_words_add(scope, &tools->compile_flags, job->flags, job->flag_count);
    if (job->base)
        NPU_WORDS(scope, &tools->link_flags, npu_format(scope, "--image-base=%#x", job->base));
    npu_language language = npu_language_of(job->path);
    const char *path = job->text ? save_text(tools, job) : job->path;
    if (language || job->text)
        path = npu_toolchain_object(tools, path, language ? language : NPU_SOURCE_OPENCL);
    npu_sources headers = {0};
    npu_toolchain_add_headers(tools, &headers);
    npu_check(scope, npu_file_map(&job->linked, npu_toolchain_link(tools, &path, 1),
                                  job->keeper->arena, scope->err));
    scope->arena = job->keeper->arena;
    npu_sources_join(scope, job->sources, &headers);
}

/* False for a file that is linked already. */
static bool needs_tools(npu_scope *scope, build *job)
{
    if (job->text)
        return true;
    if (npu_language_of(job->path)) {
        npu_map_source(scope, job->path); /* our message for a wrong path is better than clang's */
        return true;
    }
    job->linked = npu_map_elf(scope, job->path);
    if (!npu_is_elf(job->linked.data, job->linked.size))
        npu_throw(scope, NPU_ERR_INVALID,
                  "%s is not a file of kernels; expected source (.cl, .c or .s), an object file or "
                  "an executable",
                  job->path);
    if (job->flag_count)
        npu_throw(scope, NPU_ERR_INVALID, "%s is built already, so %s would have no effect",
                  job->path, job->flags[0]);
    return !is_executable(scope, job->linked, job->path);
}

static void open_module(npu_scope *scope, void *handle, const void *arguments)
{
    gpnpu_module *module = handle;
    build job = *(const build *)arguments;
    job.keeper = scope;
    module->source = npu_format(scope, "%s", job.path);
    job.sources = &module->sources;
    if (!job.text)
        npu_sources_add(scope, job.sources, "a file of kernels", job.path);
    if (needs_tools(scope, &job)) {
        npu_check(scope, npu_scope_run(NULL, scope->err, build_and_link, &job));
    } else if (job.base) {
        npu_throw(scope, NPU_ERR_INVALID,
                  "%s is linked already, so it cannot join a model; give its source, or an object "
                  "file from 'gpnpu cc -c'",
                  job.path);
    }
    npu_object object = npu_object_read(scope, job.linked.data, job.linked.size, module->source);
    module->program = npu_executable_load(scope, &object, module->source);
    module->kernels = npu_program_kernels(scope, &module->program, &module->kernel_count);
}

gpnpu_status npu_module_open(gpnpu_module **out, const char *path, const char *text,
                             const char *const *flags, size_t flag_count, npu_console console,
                             bool is_debugged, gpnpu_error *err)
{
    gpnpu_status status;
    build job = {path, text, flags, flag_count, .console = console, .is_debugged = is_debugged};
    *out = npu_api_create(&status, sizeof **out, open_module, &job, err);
    return status;
}

const gpnpu_module *npu_module_link_at(npu_scope *scope, const char *path, const char *const *flags,
                                       size_t flag_count, uint32_t base)
{
    gpnpu_module *module = NPU_NEW(scope, gpnpu_module, 1);
    open_module(scope, module, &(build){path, NULL, flags, flag_count, .base = base});
    return module;
}

void gpnpu_module_free(gpnpu_module *module)
{
    npu_api_destroy(module);
}

const char *gpnpu_module_kernel(const gpnpu_module *module, size_t index)
{
    return index < module->kernel_count ? module->kernels[index].name : NULL;
}

const npu_signature *npu_module_kernel(npu_scope *scope, const gpnpu_module *module,
                                       const char *name)
{
    if (!name && module->kernel_count == 1)
        return module->kernels;
    npu_text names = {.scope = scope};
    for (size_t i = 0; i < module->kernel_count; i++) {
        if (name && strcmp(module->kernels[i].name, name) == 0)
            return &module->kernels[i];
        npu_text_printf(&names, "%s%s", i ? ", " : "", module->kernels[i].name);
    }
    const char *known = names.size ? names.data : "none";
    if (!name)
        npu_throw(scope, NPU_ERR_INVALID, "%s: name the kernel to launch; it has %s",
                  module->source, known);
    npu_throw(scope, NPU_ERR_INVALID, "%s has no kernel '%s'; it has %s", module->source, name,
              known);
}
