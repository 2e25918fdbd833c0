#include "base/hw_settings.h"

#include <inttypes.h>

#include "base/math.h"

enum { MAX_KEYS = 64 + 2 };

static const struct {
    const char *name;
    const char *array_size;
} products[] = {{"QC-N", "8"}, {"QC-P", "16"}, {"QC-U", "32"}};

static size_t list_keys(const char *keys[MAX_KEYS])
{
    size_t count = 0;
    keys[count++] = "product";
    for (size_t i = 0; i < npu_hw_parameter_count; i++)
        keys[count++] = npu_hw_parameters[i].key;
    keys[count++] = "dram";
    return count;
}

static npu_status set_parameter(npu_hw_settings *settings, const npu_hw_parameter *parameter,
                                const char *text, npu_error *err)
{
    NPU_TRY(npu_hw_set_text(&settings->values, parameter, text, err));
    settings->given |= UINT64_C(1) << (parameter - npu_hw_parameters);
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

npu_status npu_hw_settings_set(npu_hw_settings *settings, const char *key, const char *text,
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
    if (npu_same_name(text, "none"))
        return NPU_OK;
    return npu_fail(err, NPU_ERR_UNSUPPORTED,
                    "dram is '%s', but DRAM devices are not supported; describe external memory "
                    "with ext_rd_bw, ext_wr_bw and ext_latency",
                    text);
}

static npu_status set_member(npu_hw_settings *settings, const cJSON *item, npu_error *err)
{
    if (cJSON_IsNull(item))
        return NPU_OK;
    if (cJSON_IsString(item))
        return npu_hw_settings_set(settings, item->string, item->valuestring, err);
    if (cJSON_IsNumber(item))
        return npu_hw_settings_set(settings, item->string, npu_real_text(item->valuedouble).text,
                                   err);
    return npu_fail(err, NPU_ERR_INVALID, "%s is %s; expected a number or a string", item->string,
                    npu_json_kind(item));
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

npu_status npu_hw_settings_read(npu_hw_settings *settings, const cJSON *object, npu_error *err)
{
    if (npu_json_member(object, "schema") && npu_json_member(object, "hw"))
        object = npu_json_member(object, "hw");
    const char *keys[MAX_KEYS];
    NPU_TRY(npu_json_check_keys(object, keys, list_keys(keys), err));
    NPU_TRY(check_product_agrees(object, err));
    npu_hw_settings changed = *settings;
    for (const cJSON *item = object->child; item; item = item->next)
        NPU_TRY(set_member(&changed, item, err));
    *settings = changed;
    return NPU_OK;
}

npu_hw npu_hw_settings_apply(const npu_hw_settings *settings, const npu_hw *base)
{
    npu_hw hw = *base;
    for (size_t i = 0; i < npu_hw_parameter_count; i++) {
        size_t offset = npu_hw_parameters[i].offset;
        if (settings->given >> i & 1)
            memcpy((char *)&hw + offset, (const char *)&settings->values + offset, sizeof(int64_t));
    }
    return hw;
}

const char *npu_hw_product(const npu_hw *hw)
{
    npu_phrase size = npu_phrase_of("%" PRId64, hw->structure.array_size);
    for (size_t i = 0; i < NPU_COUNT(products); i++)
        if (strcmp(products[i].array_size, size.text) == 0)
            return products[i].name;
    return NULL;
}

void npu_hw_write_json(npu_json_writer *json, const char *key, const npu_hw *hw)
{
    npu_json_open(json, key, '{');
    npu_json_put_string(json, "product", npu_hw_product(hw));
    for (size_t i = 0; i < npu_hw_parameter_count; i++) {
        const npu_hw_parameter *parameter = &npu_hw_parameters[i];
        npu_quantity quantity = parameter->quantity;
        bool key_gives_unit = quantity == NPU_QUANTITY_FREQUENCY;
        if (key_gives_unit || !*npu_quantity_bare_unit(quantity))
            npu_json_put_real(json, parameter->key, npu_hw_get(hw, parameter));
        else
            npu_json_put_string(json, parameter->key, npu_hw_text(hw, parameter).text);
    }
    npu_json_close(json, '}');
}

npu_phrase npu_hw_label(const npu_hw *hw)
{
    const npu_structure *structure = &hw->structure;
    const char *product = npu_hw_product(hw);
    npu_phrase array =
        npu_phrase_of("%" PRId64 "x%" PRId64, structure->array_size, structure->array_size);
    npu_phrase label = npu_phrase_of(
        "%s_%g_%s_%s_%gGBps_%gGBps_%" PRId64 "_x%" PRId64, product ? product : array.text,
        hw->clock_ghz,
        npu_quantity_text(NPU_QUANTITY_LARGE_SIZE, (double)structure->ocm_bytes).text,
        npu_quantity_text(NPU_QUANTITY_SMALL_SIZE, (double)structure->lrm_bytes).text,
        hw->ext_rd_gbps, hw->ext_wr_gbps, structure->macs_per_pe, structure->num_cores);
    for (char *letter = label.text; *letter; letter++) {
        if (*letter == '-')
            *letter = '_';
        else if (*letter == '.')
            *letter = 'd';
    }
    return label;
}
