#include "explore/search/space.h"

#include <math.h>

#include "base/math.h"
#include "hw/hw_settings.h"

/* A larger array is not among them: it takes longer to fill, and a small layer leaves it idle. */
static npu_speed_effect effect_of(const char *key)
{
    static const struct {
        const char *key;
        npu_speed_effect effect;
    } effects[] = {
        {"clock_freq_ghz", NPU_FASTER_IN_PROPORTION},
        {"ext_bw", NPU_FASTER_IN_PROPORTION},
        {"ext_rd_bw", NPU_FASTER_IN_PROPORTION},
        {"ext_wr_bw", NPU_FASTER_IN_PROPORTION},
        {"num_cores", NPU_MORE_IS_FASTER},
        {"macs_per_pe", NPU_MORE_IS_FASTER},
        {"ocm_size", NPU_MORE_IS_FASTER},
        {"lrm_size", NPU_MORE_IS_FASTER},
        {"ext_efficiency", NPU_MORE_IS_FASTER},
        {"ext_requests_in_flight", NPU_MORE_IS_FASTER},
        {"ext_latency", NPU_LESS_IS_FASTER},
        {"ext_background_bw", NPU_LESS_IS_FASTER},
        {"driver_time", NPU_LESS_IS_FASTER},
        {"dispatch_time", NPU_LESS_IS_FASTER},
        {"voltage", NPU_EFFECT_NONE},
        {"temperature", NPU_EFFECT_NONE},
        {"process_node", NPU_EFFECT_NONE},
    };
    for (size_t i = 0; i < NPU_COUNT(effects); i++)
        if (npu_same_name(key, effects[i].key))
            return effects[i].effect;
    return NPU_EFFECT_UNKNOWN;
}

/* NaN for a name, and for a word such as "auto". */
static double amount_of(npu_scope *scope, const char *key, const char *text)
{
    const npu_hw_parameter *parameter =
        npu_hw_find(npu_same_name(key, "product") ? "array_size" : key);
    double amount;
    if (!parameter) {
        const char *rest = npu_read_real(text, &amount);
        return rest && !*rest ? amount : NAN;
    }
    npu_hw_settings alone = {0};
    npu_check(scope, npu_hw_settings_set(&alone, key, text, scope->err));
    amount = npu_hw_get(&alone.values, parameter);
    return amount < parameter->min ? NAN : amount;
}

void npu_space_add_axis(npu_scope *scope, npu_search_space *space, const char *key,
                        npu_strings values, size_t stride)
{
    if (values.count < 2)
        return;
    double *amounts = NPU_NEW(scope, double, values.count), least = INFINITY, most = -INFINITY;
    bool has_amounts = key != NULL;
    for (size_t i = 0; i < values.count && has_amounts; i++) {
        amounts[i] = amount_of(scope, key, values.items[i]);
        has_amounts = !isnan(amounts[i]);
        least = fmin(least, amounts[i]);
        most = fmax(most, amounts[i]);
    }
    size_t number = space->axis_count++;
    npu_space_axis *axis = &space->axes[number];
    axis->is_ordered = has_amounts && most > least;
    if (axis->is_ordered) {
        axis->effect = effect_of(key);
        axis->log_span = least > 0 ? log(most / least) : 0;
    }
    for (size_t i = 0; i < values.count; i++)
        amounts[i] = !axis->is_ordered    ? (double)i
                     : axis->log_span > 0 ? log(amounts[i] / least) / axis->log_span
                                          : (amounts[i] - least) / (most - least);
    for (size_t point = 0; point < space->point_count; point++)
        npu_space_place(space, point)[number] = (float)amounts[point / stride % values.count];
}

void npu_space_drop_proportions(npu_search_space *space)
{
    for (size_t i = 0; i < space->axis_count; i++)
        if (space->axes[i].effect == NPU_FASTER_IN_PROPORTION)
            space->axes[i].effect = NPU_MORE_IS_FASTER;
}

void npu_space_scale_facts(npu_search_space *space)
{
    for (size_t i = space->axis_count; i < space->axis_count + NPU_CHIP_FACTS; i++) {
        float least = INFINITY, most = -INFINITY;
        for (size_t point = 0; point < space->point_count; point++) {
            least = fminf(least, npu_space_place(space, point)[i]);
            most = fmaxf(most, npu_space_place(space, point)[i]);
        }
        for (size_t point = 0; point < space->point_count; point++) {
            float *fact = &npu_space_place(space, point)[i];
            *fact = most > least ? (*fact - least) / (most - least) : 0.5F;
        }
    }
}

/* Were the clock and every bandwidth raised by one factor, no time would fall by more than it. */
double npu_most_speedup(const npu_search_space *space, size_t known, size_t point)
{
    const float *from = npu_space_place(space, known), *to = npu_space_place(space, point);
    double most = 0;
    for (size_t i = 0; i < space->axis_count; i++) {
        const npu_space_axis *axis = &space->axes[i];
        double more = to[i] - from[i];
        if (axis->effect == NPU_FASTER_IN_PROPORTION)
            most = more * axis->log_span > most ? more * axis->log_span : most;
        else if (axis->effect == NPU_MORE_IS_FASTER ? more > 0
                 : axis->effect == NPU_LESS_IS_FASTER
                     ? more < 0
                     : axis->effect != NPU_EFFECT_NONE && more != 0)
            return INFINITY;
    }
    return most;
}
