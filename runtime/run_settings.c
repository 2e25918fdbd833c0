#include "runtime/run_settings.h"

#include <limits.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

/* As "KEY=VALUE KEY=VALUE", or NULL. */
static const char *list_overrides(npu_scope *scope, const npu_coefficients *coefficients)
{
    size_t count;
    const npu_coefficient *table = npu_coefficient_table(&count);
    npu_text text = {.scope = scope};
    for (size_t i = 0; coefficients && i < count; i++)
        if (coefficients->value[i] != table[i].value)
            npu_text_printf(&text, "%s%s=%s", text.size ? " " : "", table[i].key,
                            npu_real_text(coefficients->value[i]).text);
    return text.data;
}

static const npu_coefficients *read_overrides(npu_scope *scope, const char *overrides)
{
    if (!overrides)
        return NULL;
    size_t count;
    const npu_coefficient *table = npu_coefficient_table(&count);
    npu_coefficients *coefficients = NPU_NEW(scope, npu_coefficients, 1);
    *coefficients = npu_coefficients_default();
    for (const char *next = overrides; *next; next += strspn(next, " ")) {
        const char *key = npu_format(scope, "%.*s", (int)strcspn(next, "="), next);
        size_t i = 0;
        while (i < count && strcmp(table[i].key, key) != 0)
            i++;
        next += strlen(key);
        next = i < count && *next ? npu_read_real(next + 1, &coefficients->value[i]) : NULL;
        if (!next)
            npu_throw(scope, NPU_ERR_INVALID, "cannot set its power coefficient '%s'", key);
    }
    return coefficients;
}

npu_run_settings npu_settings_of(npu_scope *scope, const gpnpu_options *options)
{
    return (npu_run_settings){.timing_only = options->timing_only,
                              .prefetch = !options->disable_prefetch,
                              .steady_state = options->steady_state,
                              .random_weights = options->random_weights,
                              .as_compiled = options->as_compiled,
                              .seed = options->seed,
                              .target_fps = options->target_fps > 0 ? options->target_fps : NAN,
                              .power_coefficients = list_overrides(scope, options->coefficients)};
}

gpnpu_options npu_options_of(npu_scope *scope, const npu_run_settings *settings)
{
    return (gpnpu_options){.timing_only = true,
                           .disable_prefetch = !settings->prefetch,
                           .steady_state = settings->steady_state,
                           .random_weights = settings->random_weights,
                           .as_compiled = settings->as_compiled,
                           .seed = settings->seed,
                           .target_fps = settings->target_fps > 0 ? settings->target_fps : 0,
                           .coefficients = read_overrides(scope, settings->power_coefficients)};
}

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
