/* Hardware as users give it: some parameters, by key, from text or JSON, and products. */
#ifndef NPU_HW_HW_SETTINGS_H
#define NPU_HW_HW_SETTINGS_H

#include "base/json.h"
#include "hw/hw.h"

/* For readers of the JSON; it sets nothing. */
#define NPU_DRAM_SUMMARY_KEY "dram_summary"

/* The key of a DRAM parameter within the object "dram". */
static inline const char *npu_dram_key(const npu_hw_parameter *parameter)
{
    return parameter->key + sizeof NPU_DRAM_PREFIX - 1;
}

/* An ocm_latency that is to follow the size: "auto" in text. */
enum { NPU_AUTO_LATENCY = 0 };

/* Zeroed settings give nothing. */
typedef struct {
    npu_hw values;
    uint64_t given; /* a bit for each row of npu_hw_parameters */
    uint64_t typed; /* those that were given by their own key, and not by a file or a preset */
} npu_hw_settings;

bool npu_hw_settings_give(const npu_hw_settings *settings, const npu_hw_parameter *parameter);

/* The key is a parameter's, "product" or "dram". That takes a preset or the path of a JSON file. */
npu_status npu_hw_settings_set(npu_hw_settings *settings, const char *key, const char *text,
                               npu_error *err);

/* Takes an object of such keys, or a run's JSON with one under "hw". Changes nothing on failure. */
npu_status npu_hw_settings_read(npu_hw_settings *settings, const cJSON *object, npu_error *err);

/* Replaces the given parameters of `hw`. Refuses one that its external memory has no use for, and
 * hardware that npu_hw_validate would. */
npu_status npu_hw_settings_apply(npu_hw *hw, const npu_hw_settings *settings, npu_error *err);

/* "QC-U"; NULL for an array size that no product has. */
const char *npu_hw_product(const npu_hw *hw);

/* An object with every parameter in use, which npu_hw_settings_read reads back exactly. */
void npu_hw_write_json(npu_json_writer *json, const char *key, const npu_hw *hw);

/* What follows the model in a run's name: "QC_U_1d7_16MB_4kB_128GBps_128GBps_16_x1". */
npu_phrase npu_hw_label(const npu_hw *hw);

/* Its DRAM device as "mtps=6400 bus_bits=16 ...", and back. Without one the text is NULL. */
const char *npu_hw_dram_text(npu_scope *scope, const npu_hw *hw);
npu_status npu_hw_read_dram_text(npu_hw *hw, const char *text, npu_error *err);

#endif
