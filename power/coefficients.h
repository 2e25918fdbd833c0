/* The coefficients of the power model, and their defaults. */
#ifndef NPU_POWER_COEFFICIENTS_H
#define NPU_POWER_COEFFICIENTS_H

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

enum {
#define NPU_COEFFICIENT(key, ...) NPU_COEFFICIENT_##key,
#include "power/coefficients.def"
#undef NPU_COEFFICIENT
    NPU_COEFFICIENTS
};

typedef struct {
    const char *key; /* holds its unit */
    double value;    /* the default */
    const char *source;
    double min, max;
} npu_coefficient;

enum { NPU_MAX_COEFFICIENTS = 192 };

/* In the order of npu_coefficient_table. */
typedef struct {
    double value[NPU_MAX_COEFFICIENTS];
} npu_coefficients;

const npu_coefficient *npu_coefficient_table(size_t *count);
npu_coefficients npu_coefficients_default(void);

/* Applies a JSON object of keys and numbers, or changes nothing. The message does not name the
 * file. */
npu_status npu_coefficients_override(npu_coefficients *coefficients, const char *json, size_t size,
                                     npu_error *err);

/* 0 for 28 nm, and so on down. */
int npu_node_place(int64_t process_nm);

#define NPU_VALUE(coefficients, key) ((coefficients)->value[NPU_COEFFICIENT_##key])
#define NPU_NODE_VALUE(coefficients, hw, name)                                                     \
    ((coefficients)->value[NPU_COEFFICIENT_##name##_28nm + npu_node_place((hw)->process_nm)])

#endif
