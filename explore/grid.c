/* Which points a sweep has, and which of them share a program. */
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "explore/sweep.h"

static double count_combinations(const npu_sweep_axes *axes)
{
    double count = 1;
    for (size_t i = 0; i < axes->count; i++)
        count *= (double)axes->items[i].values.count;
    return count;
}

/* The last axis varies fastest. */
static const char *value_in(const npu_sweep_axes *axes, size_t axis, size_t combination)
{
    for (size_t later = axis + 1; later < axes->count; later++)
        combination /= axes->items[later].values.count;
    const npu_strings *values = &axes->items[axis].values;
    return values->items[combination % values->count];
}

npu_status npu_sweep_hardware(npu_hw *hw, const gpnpu_sweep *sweep, const npu_sweep_point *point,
                              npu_error *err)
{
    *hw = npu_model_hardware(sweep->models.items[point->model].model);
    npu_hw_settings settings = sweep->settings;
    for (size_t i = 0; i < sweep->axes.count; i++)
        NPU_TRY(npu_hw_settings_set(&settings, sweep->axes.items[i].key,
                                    value_in(&sweep->axes, i, point->combination), err));
    return npu_hw_settings_apply(hw, &settings, err);
}

static int compare_programs(const npu_sweep_point *a, const npu_sweep_point *b)
{
    if (a->model != b->model)
        return a->model < b->model ? -1 : 1;
    return memcmp(&a->structure, &b->structure, sizeof a->structure);
}

bool npu_points_share_program(const npu_sweep_point *a, const npu_sweep_point *b)
{
    return compare_programs(a, b) == 0;
}

static int by_program(const void *first, const void *second)
{
    const npu_sweep_point *a = *(npu_sweep_point *const *)first;
    const npu_sweep_point *b = *(npu_sweep_point *const *)second;
    int order = compare_programs(a, b);
    return order ? order : (a > b) - (a < b);
}

static size_t count_points(npu_scope *scope, const gpnpu_sweep *sweep)
{
    double variants = (double)sweep->opened.count * count_combinations(&sweep->option_axes);
    double count = variants * count_combinations(&sweep->axes);
    double share = sweep->shard_count ? count / (double)sweep->shard_count : count;
    if (share > GPNPU_MAX_SWEEP_POINTS || variants > GPNPU_MAX_SWEEP_POINTS)
        npu_throw(scope, NPU_ERR_UNSUPPORTED,
                  "the sweep has %.15g points, and the limit is %d for each process; give fewer "
                  "values, or divide it with --shard",
                  count, GPNPU_MAX_SWEEP_POINTS);
    return (size_t)count;
}

static npu_sweep_model variant_of(npu_scope *scope, const gpnpu_sweep *sweep,
                                  const gpnpu_model *model, size_t combination)
{
    const npu_sweep_axes *axes = &sweep->option_axes;
    gpnpu_options *options = npu_copy(scope, &sweep->options, 1, sizeof *options);
    options->given.capacity = options->given.count; /* so that a push copies them first */
    uint64_t hash = 0;
    for (size_t i = 0; i < axes->count; i++) {
        const char *value = value_in(axes, i, combination);
        npu_options_set(scope, options, axes->items[i].key, value);
        hash = XXH3_64bits_withSeed(value, strlen(value), hash);
    }
    return (npu_sweep_model){model, options, .variant = hash};
}

/* Shards take turns at the points, so that each has as many of every model. */
void npu_sweep_lay_out(npu_scope *scope, gpnpu_sweep *sweep)
{
    size_t total = count_points(scope, sweep),
           combinations = (size_t)count_combinations(&sweep->axes);
    sweep->models.count = 0;
    for (size_t i = 0; i < sweep->opened.count; i++)
        for (size_t each = 0; each < (size_t)count_combinations(&sweep->option_axes); each++)
            NPU_PUSH(scope, &sweep->models, variant_of(scope, sweep, sweep->opened.items[i], each));
    size_t stride = sweep->shard_count ? sweep->shard_count : 1;
    size_t count = (total + stride - 1 - sweep->shard) / stride;
    sweep->points = NPU_NEW(scope, npu_sweep_point, count);
    sweep->by_plan = NPU_NEW(scope, npu_sweep_point *, count);
    sweep->point_count = count;
    size_t impossible = 0;
    for (size_t i = 0; i < count; i++) {
        npu_sweep_point *point = sweep->by_plan[i] = &sweep->points[i];
        size_t place = sweep->shard + i * stride;
        point->model = place / combinations;
        point->combination = place % combinations;
        npu_hw hw;
        npu_status status = npu_sweep_hardware(&hw, sweep, point, scope->err);
        if (status == NPU_ERR_HOST)
            npu_check(scope, status);
        impossible += status != NPU_OK;
        point->structure = hw.structure;
    }
    /* Options that contradict each other everywhere are a mistake, not a result. */
    if (impossible == total)
        npu_check(scope, scope->err->status);
    qsort(sweep->by_plan, count, sizeof(npu_sweep_point *), by_program);
}
