#include "hw/hw_settings.h"

#include <inttypes.h>

#include "base/math.h"

enum { MAX_KEYS = 64 + 3 };

static const struct {
    const char *name;
    const char *array_size;
} products[] = {{"QC-N", "8"}, {"QC-P", "16"}, {"QC-U", "32"}};

static size_t list_keys(const char *keys[MAX_KEYS])
{
    size_t count = 0;
    keys[count++] = "product";
    keys[count++] = "dram";
    for (size_t i = 0; i < npu_hw_parameter_count; i++)
        keys[count++] = npu_hw_parameters[i].key;
    return count;
}

static uint64_t bit_of(const npu_hw_parameter *parameter)
{
    return UINT64_C(1) << (parameter - npu_hw_parameters);
}

bool npu_hw_settings_give(const npu_hw_settings *settings, const npu_hw_parameter *parameter)
{
    return settings->given & bit_of(parameter);
}

static void copy_parameter(npu_hw *to, const npu_hw *from, const npu_hw_parameter *parameter)
{
    memcpy((char *)to + parameter->offset, (const char *)from + parameter->offset, sizeof(int64_t));
}

/* A choice of external memory overrides what a file said of another kind. */
static void forget_unused(npu_hw_settings *settings)
{
    for (size_t i = 0; i < npu_hw_parameter_count; i++) {
        const npu_hw_parameter *parameter = &npu_hw_parameters[i];
        if (!npu_describes_dram(parameter) && !npu_hw_uses(&settings->values, parameter))
            settings->given &= settings->typed | ~bit_of(parameter);
    }
}

static npu_status set_parameter(npu_hw_settings *settings, const npu_hw_parameter *parameter,
                                const char *text, npu_error *err)
{
    if (parameter->offset == offsetof(npu_hw, latencies.ocm_latency) && npu_same_name(text, "auto"))
        settings->values.latencies.ocm_latency = NPU_AUTO_LATENCY;
    else
        NPU_TRY(npu_hw_set_text(&settings->values, parameter, text, err));
    settings->given |= bit_of(parameter);
    settings->typed |= bit_of(parameter);
    if (parameter->offset == offsetof(npu_hw, ext_gbps))
        forget_unused(settings);
    return NPU_OK;
}

static npu_status set_product(npu_hw_settings *settings, const char *name, npu_error *err)
{
    for (size_t i = 0; i < NPU_COUNT(products); i++)
        if (npu_same_name(name, products[i].name))
            return set_parameter(settings, npu_hw_find("array_size"), products[i].array_size, err);
    return npu_fail(err, NPU_ERR_INVALID,
                    "product is '%s'; expected QC-N (8x8 PEs), QC-P (16x16) or QC-U (32x32)", name);
}

/* Parameters that were given by their own keys adjust the device, in whatever order. */
static void set_device(npu_hw_settings *settings, const npu_hw *device)
{
    for (size_t i = 0; i < npu_hw_parameter_count; i++) {
        const npu_hw_parameter *parameter = &npu_hw_parameters[i];
        if (npu_describes_dram(parameter) && !(settings->typed & bit_of(parameter))) {
            copy_parameter(&settings->values, device, parameter);
            settings->given |= bit_of(parameter);
        }
    }
    forget_unused(settings);
}

static npu_status find_device(npu_hw *device, const char *name, npu_error *err)
{
    const npu_dram *preset = npu_dram_preset(name);
    if (!preset)
        return npu_fail(
            err, NPU_ERR_INVALID,
            "dram is '%s'; expected " NPU_DRAM_PRESET_NAMES ", none, or a JSON description", name);
    device->dram = *preset;
    return NPU_OK;
}

static npu_status set_key(npu_hw_settings *settings, const char *key, const char *text,
                          npu_error *err)
{
    const npu_hw_parameter *parameter = npu_hw_find(key);
    if (parameter)
        return set_parameter(settings, parameter, text, err);
    if (npu_same_name(key, "product"))
        return set_product(settings, text, err);
    if (!npu_same_name(key, "dram")) {
        const char *keys[MAX_KEYS];
        return npu_fail_unknown_key(err, key, keys, list_keys(keys));
    }
    npu_hw device;
    NPU_TRY(find_device(&device, text, err));
    set_device(settings, &device);
    return NPU_OK;
}

static npu_status set_value(npu_hw_settings *settings, const char *key, const cJSON *item,
                            npu_error *err)
{
    if (cJSON_IsNull(item))
        return NPU_OK;
    if (cJSON_IsString(item))
        return set_key(settings, key, item->valuestring, err);
    if (cJSON_IsBool(item) && npu_hw_find(key) && npu_hw_find(key)->quantity == NPU_QUANTITY_SWITCH)
        return set_key(settings, key, cJSON_IsTrue(item) ? "on" : "off", err);
    if (cJSON_IsNumber(item))
        return set_key(settings, key, npu_real_text(item->valuedouble).text, err);
    return npu_fail(err, NPU_ERR_INVALID, "%s is %s; expected a number or a string", item->string,
                    npu_json_kind(item));
}

/* An object of the device's parameters without their prefix, and perhaps a preset to start from. */
static npu_status read_device(npu_hw_settings *settings, const cJSON *object, npu_error *err)
{
    const char *keys[MAX_KEYS] = {"preset"};
    size_t count = 1;
    for (size_t i = 0; i < npu_hw_parameter_count; i++)
        if (npu_describes_dram(&npu_hw_parameters[i]))
            keys[count++] = npu_dram_key(&npu_hw_parameters[i]);
    NPU_TRY(npu_json_check_keys(object, keys, count, err));
    npu_hw_settings device = {.values = npu_hw_default()};
    for (const cJSON *item = object->child; item; item = item->next) {
        npu_phrase key = npu_same_name(item->string, "preset")
                             ? npu_phrase_of("dram")
                             : npu_phrase_of(NPU_DRAM_PREFIX "%s", item->string);
        NPU_TRY(set_value(&device, key.text, item, err));
    }
    if (!npu_hw_has_dram(&device.values))
        return npu_fail(err, NPU_ERR_INVALID,
                        "the DRAM description lacks mtps; give every parameter, or a preset "
                        "(" NPU_DRAM_PRESET_NAMES ") and those that differ");
    NPU_TRY(npu_hw_validate(&device.values, err));
    set_device(settings, &device.values);
    return NPU_OK;
}

static npu_status load_device(npu_hw_settings *settings, const char *path, npu_error *err)
{
    npu_arena arena = {0};
    const cJSON *object;
    npu_status status = npu_json_load(&object, path, &arena, err);
    if (status == NPU_OK && read_device(settings, object, err) != NPU_OK)
        status = npu_error_context(err, "%s", path);
    npu_arena_free(&arena);
    return status;
}

npu_status npu_hw_settings_set(npu_hw_settings *settings, const char *key, const char *text,
                               npu_error *err)
{
    if (npu_same_name(key, "dram") && strpbrk(text, "./"))
        return load_device(settings, text, err);
    return set_key(settings, key, text, err);
}

static npu_status set_member(npu_hw_settings *settings, const cJSON *item, npu_error *err)
{
    if (npu_same_name(item->string, NPU_DRAM_SUMMARY_KEY))
        return NPU_OK;
    if (npu_same_name(item->string, "dram") && cJSON_IsObject(item))
        return read_device(settings, item, err);
    return set_value(settings, item->string, item, err);
}

/* A file has no order to say which of the two is meant. */
static npu_status check_product_agrees(const cJSON *object, npu_error *err)
{
    const cJSON *product = npu_json_member(object, "product");
    const cJSON *array_size = npu_json_member(object, "array_size");
    if (!product || !array_size)
        return NPU_OK;
    npu_hw_settings named = {0}, sized = {0};
    NPU_TRY(set_member(&named, product, err));
    NPU_TRY(set_member(&sized, array_size, err));
    int64_t implied = named.values.structure.array_size, size = sized.values.structure.array_size;
    if (!named.given || !sized.given || implied == size)
        return NPU_OK;
    return npu_fail(err, NPU_ERR_INVALID,
                    "product %s has an array_size of %" PRId64 ", but array_size is %" PRId64
                    "; remove one of the two",
                    npu_hw_product(&named.values), implied, size);
}

/* 0.1.0 wrote its DDR4, which kept a whole row in one bank group, by the preset's name. Only its
 * summary, which has no address map, tells such a file apart. */
static bool has_ddr4_of_first_release(const cJSON *object)
{
    const char *name = cJSON_GetStringValue(npu_json_member(object, "dram"));
    const char *summary = cJSON_GetStringValue(npu_json_member(object, NPU_DRAM_SUMMARY_KEY));
    return name && summary && npu_same_name(name, "ddr4-2400") && strstr(summary, "of 64 bits") &&
           !strstr(summary, "interleave");
}

npu_status npu_hw_settings_read(npu_hw_settings *settings, const cJSON *object, npu_error *err)
{
    if (npu_json_member(object, "schema") && npu_json_member(object, "hw"))
        object = npu_json_member(object, "hw");
    const char *keys[MAX_KEYS];
    size_t key_count = list_keys(keys);
    keys[key_count++] = NPU_DRAM_SUMMARY_KEY;
    NPU_TRY(npu_json_check_keys(object, keys, key_count, err));
    NPU_TRY(check_product_agrees(object, err));
    npu_hw_settings changed = *settings;
    changed.typed = 0;
    if (has_ddr4_of_first_release(object))
        NPU_TRY(set_key(&changed, NPU_DRAM_PREFIX "group_interleave_bytes", "8192", err));
    for (const cJSON *item = object->child; item; item = item->next)
        NPU_TRY(set_member(&changed, item, err));
    changed.typed = 0;
    *settings = changed;
    return NPU_OK;
}

static npu_status fail_unused(const npu_hw *hw, const npu_hw_parameter *parameter, npu_error *err)
{
    if (parameter->quantity != NPU_QUANTITY_BANDWIDTH)
        return npu_fail(err, NPU_ERR_INVALID,
                        "%s is given, but dram is none; choose a dram (" NPU_DRAM_PRESET_NAMES
                        ") or leave it out",
                        parameter->key);
    bool dram = npu_hw_has_dram(hw);
    const char *rival = dram ? "dram" : "ext_bw";
    npu_phrase flag = npu_phrase_of("%s", parameter->key);
    for (char *letter = flag.text; (letter = strchr(letter, '_'));)
        *letter = '-';
    return npu_fail(err, NPU_ERR_INVALID,
                    "%s (--%s) is given, but %s is %s, which sets the bandwidth; leave one out, or "
                    "set %s to none",
                    parameter->key, flag.text, rival,
                    dram ? npu_dram_name(&hw->dram) : npu_hw_text(hw, npu_hw_find(rival)).text,
                    rival);
}

npu_status npu_hw_settings_apply(npu_hw *hw, const npu_hw_settings *settings, npu_error *err)
{
    const npu_hw defaults = npu_hw_default();
    const npu_hw_parameter *end = npu_hw_parameters + npu_hw_parameter_count;
    if (npu_hw_shares_bus(hw)) {
        hw->ext_rd_gbps = defaults.ext_rd_gbps;
        hw->ext_wr_gbps = defaults.ext_wr_gbps;
    }
    /* These two follow other parameters, unless they were given now or before. */
    if (npu_ocm_latency_follows_size(hw))
        hw->latencies.ocm_latency = NPU_AUTO_LATENCY;
    if (hw->dram_channels == npu_dram_usual_channels(&hw->dram))
        hw->dram_channels = 0;
    for (const npu_hw_parameter *each = npu_hw_parameters; each < end; each++)
        if (settings->given & bit_of(each))
            copy_parameter(hw, &settings->values, each);
    if (hw->latencies.ocm_latency == NPU_AUTO_LATENCY)
        hw->latencies.ocm_latency = npu_ocm_latency_for(hw->structure.ocm_bytes);
    if (!hw->dram_channels)
        hw->dram_channels = npu_dram_usual_channels(&hw->dram);
    for (const npu_hw_parameter *each = npu_hw_parameters; each < end; each++) {
        if (npu_hw_uses(hw, each))
            continue;
        if (settings->given & bit_of(each) && npu_hw_get(hw, each) != 0)
            return fail_unused(hw, each, err);
        copy_parameter(hw, &defaults, each);
    }
    npu_status status = npu_hw_validate(hw, err);
    /* A sweep lists the hardware of a failed point too. */
    hw->ext_rd_gbps = npu_hw_peak_gbps(hw, false);
    hw->ext_wr_gbps = npu_hw_peak_gbps(hw, true);
    return status;
}

const char *npu_hw_product(const npu_hw *hw)
{
    npu_phrase size = npu_phrase_of("%" PRId64, hw->structure.array_size);
    for (size_t i = 0; i < NPU_COUNT(products); i++)
        if (strcmp(products[i].array_size, size.text) == 0)
            return products[i].name;
    return NULL;
}
