/* The toolchain as callers see it: it prints where their options say. */
#include "runtime/options/options.h"
#include "toolchain/launch/module.h"
#include "toolchain/tools.h"

gpnpu_status gpnpu_tool_run(gpnpu_tool tool, const char *const *words, size_t count,
                            const gpnpu_options *options, gpnpu_error *err)
{
    return npu_tool_run(tool, words, count, npu_options_or_default(options)->printer, err);
}

gpnpu_status gpnpu_module_open(gpnpu_module **out, const char *path, const char *text,
                               const char *const *flags, size_t flag_count,
                               const gpnpu_options *options, gpnpu_error *err)
{
    options = npu_options_or_default(options);
    return npu_module_open(out, path, text, flags, flag_count, options->printer, options->debugs,
                           err);
}
