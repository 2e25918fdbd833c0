#include "runtime/options/run_settings.h"

#include <limits.h>
#include <unistd.h>

npu_option_list npu_keep_compile_options(npu_scope *scope, const gpnpu_options *options,
                                         const gpnpu_inputs *inputs)
{
    npu_option_list kept = {0};
    char folder[PATH_MAX];
    npu_option_add(scope, &kept, NPU_FOLDER_KEY, NULL, getcwd(folder, sizeof folder));
    for (const npu_option_record *o = options->given.items; o != NPU_END(options->given); o++)
        if (npu_option_role_of(o->key) <= NPU_OPTION_COMPILES)
            npu_option_add(scope, &kept, o->key, o->input, o->value);
    for (size_t i = 0; inputs && i < inputs->options.count; i++) {
        const npu_option_record *o = &inputs->options.items[i];
        npu_option_add(scope, &kept, o->key, o->input, o->value);
    }
    return kept;
}

npu_option_list npu_with_run_options(npu_scope *scope, npu_option_list compiled,
                                     const gpnpu_options *options)
{
    npu_option_list all = {0};
    for (size_t i = 0; i < compiled.count; i++)
        NPU_PUSH(scope, &all, compiled.items[i]);
    for (const npu_option_record *o = options->given.items; o != NPU_END(options->given); o++) {
        npu_option_role role = npu_option_role_of(o->key);
        if (role == NPU_OPTION_STEERS || role == NPU_OPTION_RUNS)
            NPU_PUSH(scope, &all, *o);
    }
    return all;
}
