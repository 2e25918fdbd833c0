/* The coefficients by name, for the models in this folder. */
#ifndef NPU_POWER_COEFFICIENTS_H
#define NPU_POWER_COEFFICIENTS_H

#include "power/power.h"

enum {
#define NPU_COEFFICIENT(key, ...) NPU_COEFFICIENT_##key,
#include "power/coefficients.def"
#undef NPU_COEFFICIENT
    NPU_COEFFICIENTS
};

/* 0 for 28 nm, and so on down. */
int npu_node_place(int64_t process_nm);

#define NPU_VALUE(coefficients, key) ((coefficients)->value[NPU_COEFFICIENT_##key])
#define NPU_NODE_VALUE(coefficients, hw, name)                                                     \
    ((coefficients)->value[NPU_COEFFICIENT_##name##_28nm + npu_node_place((hw)->process_nm)])

#endif
