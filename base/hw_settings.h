/* Hardware as users give it: some parameters, by key, from text or JSON, and products. */
#ifndef NPU_BASE_HW_SETTINGS_H
#define NPU_BASE_HW_SETTINGS_H

#include "base/hw.h"
#include "base/json.h"

/* Zeroed settings give nothing. */
typedef struct {
    npu_hw values;
    uint64_t given; /* a bit for each row of npu_hw_parameters */
} npu_hw_settings;

/* The key is a parameter's, "product" or "dram". */
npu_status npu_hw_settings_set(npu_hw_settings *settings, const char *key, const char *text,
                               npu_error *err);

/* Takes an object of such keys, or a run's JSON with one under "hw". Changes nothing on failure. */
npu_status npu_hw_settings_read(npu_hw_settings *settings, const cJSON *object, npu_error *err);

/* `base` with the given parameters replaced. */
npu_hw npu_hw_settings_apply(const npu_hw_settings *settings, const npu_hw *base);

/* "QC-U"; NULL for an array size that no product has. */
const char *npu_hw_product(const npu_hw *hw);

/* An object with every parameter, which npu_hw_settings_read reads back exactly. */
void npu_hw_write_json(npu_json_writer *json, const char *key, const npu_hw *hw);

/* What follows the model in a run's name: "QC_U_1d7_16MB_4kB_128GBps_128GBps_16_x1". */
npu_phrase npu_hw_label(const npu_hw *hw);

#endif
