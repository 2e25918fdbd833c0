/* Hardware as reports and the store hold it. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "hw/hw_settings.h"

static void write_dram(npu_json_writer *json, const npu_hw *hw)
{
    const char *name = npu_dram_name(&hw->dram);
    if (npu_dram_preset(name)) {
        npu_json_put_string(json, "dram", name);
    } else {
        npu_json_open(json, "dram", '{');
        for (size_t i = 0; i < npu_hw_parameter_count; i++)
            if (npu_describes_dram(&npu_hw_parameters[i]))
                npu_json_put_real(json, npu_dram_key(&npu_hw_parameters[i]),
                                  npu_hw_get(hw, &npu_hw_parameters[i]));
        npu_json_close(json, '}');
    }
    if (npu_hw_has_dram(hw))
        npu_json_put_string(
            json, NPU_DRAM_SUMMARY_KEY,
            npu_dram_summary(&hw->dram, hw->dram_channels, npu_hw_peak_gbps(hw, false)).text);
}

void npu_hw_write_json(npu_json_writer *json, const char *key, const npu_hw *hw)
{
    npu_json_open(json, key, '{');
    npu_json_put_string(json, "product", npu_hw_product(hw));
    for (size_t i = 0; i < npu_hw_parameter_count; i++) {
        const npu_hw_parameter *parameter = &npu_hw_parameters[i];
        if (npu_describes_dram(parameter) || !npu_hw_uses(hw, parameter))
            continue;
        npu_quantity quantity = parameter->quantity;
        bool key_gives_unit = quantity == NPU_QUANTITY_FREQUENCY;
        if (parameter->offset == offsetof(npu_hw, latencies.ocm_latency) &&
            hw->latencies.ocm_latency == NPU_AUTO_LATENCY)
            npu_json_put_string(json, parameter->key, "auto");
        else if (quantity == NPU_QUANTITY_SWITCH)
            npu_json_put_bool(json, parameter->key, npu_hw_get(hw, parameter) != 0);
        else if (key_gives_unit || !*npu_quantity_bare_unit(quantity))
            npu_json_put_real(json, parameter->key, npu_hw_get(hw, parameter));
        else
            npu_json_put_string(json, parameter->key, npu_hw_text(hw, parameter).text);
    }
    write_dram(json, hw);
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
    if (npu_hw_shares_bus(hw))
        label = npu_phrase_of("%s_%s", label.text,
                              npu_hw_has_dram(hw) ? npu_dram_name(&hw->dram) : "shared");
    for (char *letter = label.text; *letter; letter++) {
        if (*letter == '-')
            *letter = '_';
        else if (*letter == '.')
            *letter = 'd';
    }
    return label;
}

const char *npu_hw_dram_text(npu_scope *scope, const npu_hw *hw)
{
    npu_text text = {.scope = scope};
    for (size_t i = 0; npu_hw_has_dram(hw) && i < npu_hw_parameter_count; i++)
        if (npu_describes_dram(&npu_hw_parameters[i]))
            npu_text_printf(&text, "%s%s=%s", text.size ? " " : "",
                            npu_dram_key(&npu_hw_parameters[i]),
                            npu_hw_text(hw, &npu_hw_parameters[i]).text);
    return text.data;
}

npu_status npu_hw_read_dram_text(npu_hw *hw, const char *text, npu_error *err)
{
    char key[64], value[64];
    for (int length = 0; text && *text; text += length) {
        const npu_hw_parameter *parameter = NULL;
        if (sscanf(text, " %63[^=]=%63s%n", key, value, &length) == 2)
            parameter = npu_hw_find(npu_phrase_of(NPU_DRAM_PREFIX "%s", key).text);
        if (!parameter)
            return npu_fail(err, NPU_ERR_INVALID, "a description of DRAM is damaged");
        NPU_TRY(npu_hw_set_text(hw, parameter, value, err));
    }
    return NPU_OK;
}
