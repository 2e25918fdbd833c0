#include "fit/words.h"

#include <string.h>
#include <unistd.h>

typedef struct {
    const char *key, *value;
} setting;

typedef NPU_VEC(setting) setting_list;

static npu_string_list split(npu_scope *scope, const char *text)
{
    static const char spaces[] = " \t\r\n";
    npu_string_list words = {0};
    while (*(text += strspn(text, spaces))) {
        npu_text word = {.scope = scope};
        char quote = 0;
        for (; *text && (quote || !strchr(spaces, *text)); text++) {
            if (quote ? *text == quote : *text == '"' || *text == '\'')
                quote = (char)(quote ? 0 : *text);
            else
                npu_text_append(&word, text, 1);
        }
        if (quote)
            npu_throw(scope, NPU_ERR_INVALID, "a quote in the options is never closed");
        NPU_PUSH(scope, &words, npu_text_string(&word));
    }
    return words;
}

static bool is_option(const char *word)
{
    return strncmp(word, "--", 2) == 0 || strcmp(word, "-i") == 0;
}

/* Without an equals sign, the key is NULL. */
static setting split_at(npu_scope *scope, const char *text, const char *equals)
{
    if (!equals)
        return (setting){NULL, text};
    return (setting){npu_format(scope, "%.*s", (int)(equals - text), text), equals + 1};
}

/* An option that no value follows is a switch. */
static setting_list pair_up(npu_scope *scope, npu_string_list words)
{
    setting_list settings = {0};
    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.items[i];
        if (!is_option(word))
            npu_throw(scope, NPU_ERR_INVALID,
                      "found '%s' in the options; expected one such as --precision int8", word);
        const char *name = word[1] == '-' ? word + 2 : "input";
        setting each = split_at(scope, name, strchr(name, '='));
        bool has_value = i + 1 < words.count && !is_option(words.items[i + 1]);
        if (!each.key)
            each = (setting){name, has_value ? words.items[++i] : "true"};
        NPU_PUSH(scope, &settings, each);
    }
    return settings;
}

/* As for the command, a product overrides a file, and a single parameter both. */
static int rank_of(const setting *each)
{
    return npu_same_name(each->key, "hw") ? 0 : npu_same_name(each->key, "product") ? 1 : 2;
}

static gpnpu_status apply(npu_scope *scope, const npu_run_words *run, setting each,
                          gpnpu_error *err)
{
    const char *key = each.key, *value = each.value;
    if (npu_same_name(key, "hw"))
        return gpnpu_hw_load(run->hw, value, err);
    if (npu_same_name(key, "set")) {
        each = split_at(scope, value, strchr(value, '='));
        if (!each.key)
            npu_throw(scope, NPU_ERR_INVALID, "--set: found '%s'; expected KEY=VALUE", value);
        return gpnpu_hw_set(run->hw, each.key, each.value, err);
    }
    if (npu_hw_find(key) || npu_same_name(key, "product") || npu_same_name(key, "dram"))
        return gpnpu_hw_set(run->hw, key, value, err);
    if (npu_same_name(key, NPU_SHAPE_KEY)) {
        each = split_at(scope, value, strrchr(value, '='));
        return gpnpu_inputs_add_shape(run->inputs, each.key, each.value, err);
    }
    if (npu_same_name(key, NPU_INPUT_KEY)) {
        each = split_at(scope, value, access(value, F_OK) == 0 ? NULL : strchr(value, '='));
        return gpnpu_inputs_add_file(run->inputs, each.key, each.value, err);
    }
    if (strncmp(key, "image", strlen("image")) == 0)
        return gpnpu_inputs_set(run->inputs, key, value, err);
    return gpnpu_options_set(run->options, key, value, err);
}

static void free_handles(void *user)
{
    npu_run_words *run = user;
    gpnpu_options_free(run->options);
    gpnpu_inputs_free(run->inputs);
    gpnpu_hw_free(run->hw);
}

npu_run_words npu_read_run_words(npu_scope *scope, const char *text)
{
    npu_run_words *run = NPU_NEW(scope, npu_run_words, 1);
    if (!npu_arena_defer(scope->arena, free_handles, run))
        npu_throw_memory(scope);
    gpnpu_error err;
    npu_check_call(scope, gpnpu_hw_create(&run->hw, &err), &err);
    npu_check_call(scope, gpnpu_inputs_create(&run->inputs, &err), &err);
    npu_check_call(scope, gpnpu_options_create(&run->options, &err), &err);
    setting_list settings = pair_up(scope, split(scope, text));
    for (int rank = 0; rank <= 2; rank++)
        for (size_t i = 0; i < settings.count; i++)
            if (rank_of(&settings.items[i]) == rank)
                npu_check_call(scope, apply(scope, run, settings.items[i], &err), &err);
    return *run;
}
