#include "power/coefficients.h"

#include "base/json.h"
#include "base/math.h"

_Static_assert(NPU_COEFFICIENTS <= (int)NPU_MAX_COEFFICIENTS, "npu_coefficients is too small");

static const npu_coefficient table[] = {
#define NPU_COEFFICIENT(key, value, min, max, source) {#key, value, source, min, max},
#include "power/coefficients.def"
#undef NPU_COEFFICIENT
};

int npu_node_place(int64_t process_nm)
{
    static const int nodes[] = {28, 22, 16, 12, 8, 7, 6, 5, 4, 3, 2};
    size_t place = 0;
    while (place + 1 < NPU_COUNT(nodes) && nodes[place] > process_nm)
        place++;
    return (int)place;
}

const npu_coefficient *npu_coefficient_table(size_t *count)
{
    *count = NPU_COEFFICIENTS;
    return table;
}

npu_coefficients npu_coefficients_default(void)
{
    npu_coefficients coefficients = {0};
    for (size_t i = 0; i < NPU_COEFFICIENTS; i++)
        coefficients.value[i] = table[i].value;
    return coefficients;
}

static npu_status read_value(double *value, const npu_coefficient *row, const cJSON *item,
                             npu_error *err)
{
    NPU_TRY(npu_json_number(value, item, err));
    if (*value >= row->min && *value <= row->max)
        return NPU_OK;
    return npu_fail(err, NPU_ERR_INVALID, "%s is %s; expected %s to %s", row->key,
                    npu_real_text(*value).text, npu_real_text(row->min).text,
                    npu_real_text(row->max).text);
}

static npu_status apply(npu_coefficients *coefficients, const cJSON *object, npu_error *err)
{
    const char *keys[NPU_COEFFICIENTS];
    for (size_t i = 0; i < NPU_COEFFICIENTS; i++)
        keys[i] = table[i].key;
    NPU_TRY(npu_json_check_keys(object, keys, NPU_COEFFICIENTS, err));
    for (size_t i = 0; i < NPU_COEFFICIENTS; i++) {
        const cJSON *item = npu_json_member(object, keys[i]);
        if (item)
            NPU_TRY(read_value(&coefficients->value[i], &table[i], item, err));
    }
    double min = NPU_VALUE(coefficients, curve_min_clock_ratio);
    double max = NPU_VALUE(coefficients, curve_max_clock_ratio);
    if (min > max)
        return npu_fail(err, NPU_ERR_INVALID,
                        "curve_min_clock_ratio is %s; expected at most curve_max_clock_ratio, %s",
                        npu_real_text(min).text, npu_real_text(max).text);
    return NPU_OK;
}

npu_status npu_coefficients_override(npu_coefficients *coefficients, const char *json, size_t size,
                                     npu_error *err)
{
    npu_arena arena = {0};
    npu_coefficients changed = *coefficients;
    const cJSON *object;
    npu_status status = npu_json_parse(&object, json, size, &arena, err);
    if (status == NPU_OK)
        status = apply(&changed, object, err);
    if (status == NPU_OK)
        *coefficients = changed;
    npu_arena_free(&arena);
    return status;
}
