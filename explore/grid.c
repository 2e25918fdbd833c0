/* Which points a sweep has, and which of them share a program. */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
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

npu_grid_walk npu_grid_walk_of(npu_scope *scope, const gpnpu_sweep *sweep)
{
    npu_grid_walk walk = {sweep, NPU_NEW(scope, npu_hw_settings, sweep->axes.count + 1),
                          NPU_NEW(scope, const char *, sweep->axes.count + 1)};
    walk.settings[0] = sweep->settings;
    return walk;
}

npu_status npu_grid_walk_to(npu_hw *hw, npu_grid_walk *walk, const npu_sweep_point *point,
                            npu_error *err)
{
    const npu_sweep_axes *axes = &walk->sweep->axes;
    *hw = npu_model_hardware(walk->sweep->models.items[point->model].model);
    for (size_t i = 0; i < axes->count; i++) {
        const char *value = value_in(axes, i, point->combination);
        if (value == walk->values[i])
            continue;
        walk->values[i] = walk->values[i + 1] = NULL;
        walk->settings[i + 1] = walk->settings[i];
        NPU_TRY(npu_hw_settings_set(&walk->settings[i + 1], axes->items[i].key, value, err));
        walk->values[i] = value;
    }
    return npu_hw_settings_apply(hw, &walk->settings[axes->count], err);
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

static void free_inputs(void *inputs)
{
    npu_arena_free(&((gpnpu_inputs *)inputs)->arena);
}

/* It borrows what the sweep was given, and can be given more. */
static gpnpu_inputs *copy_inputs(npu_scope *scope, const gpnpu_inputs *given)
{
    gpnpu_inputs *inputs = NULL;
    gpnpu_error cause;
    if (!given)
        npu_check_call(scope, gpnpu_inputs_create(&inputs, &cause), &cause);
    gpnpu_inputs *copy = npu_copy(scope, given ? given : inputs, 1, sizeof *copy);
    gpnpu_inputs_free(inputs);
    copy->arena = (npu_arena){0};
    copy->given.capacity = copy->given.count;
    copy->options.capacity = copy->options.count;
    if (!npu_arena_defer(scope->arena, free_inputs, copy))
        npu_throw_memory(scope);
    return copy;
}

/* Only what is in files can be simulated again. */
static bool can_be_recalled(const gpnpu_sweep *sweep, const gpnpu_model *model)
{
    struct stat file;
    bool has_arrays = sweep->options.conversion.samples.count;
    for (size_t i = 0; sweep->inputs && i < sweep->inputs->options.count; i++)
        has_arrays |= strcmp(sweep->inputs->options.items[i].key, NPU_ARRAY_KEY) == 0;
    return !has_arrays && !model->launch &&
           (stat(model->source, &file) != 0 || S_ISREG(file.st_mode) || S_ISDIR(file.st_mode));
}

static npu_sweep_model variant_of(npu_scope *scope, const gpnpu_sweep *sweep,
                                  const gpnpu_model *model, size_t combination)
{
    const npu_sweep_axes *axes = &sweep->option_axes;
    gpnpu_options *options = npu_copy(scope, &sweep->options, 1, sizeof *options);
    options->given.capacity = options->given.count; /* so that a push copies them first */
    gpnpu_inputs *shaped = NULL;
    uint64_t hash = 0;
    for (size_t i = 0; i < axes->count; i++) {
        const npu_sweep_axis *axis = &axes->items[i];
        const char *value = value_in(axes, i, combination);
        gpnpu_error cause;
        if (axis->is_shape) {
            shaped = shaped ? shaped : copy_inputs(scope, sweep->inputs);
            npu_check_call(scope, gpnpu_inputs_add_shape(shaped, axis->input, value, &cause),
                           &cause);
        } else {
            npu_options_set(scope, options, axis->key, value);
        }
        hash = XXH3_64bits_withSeed(value, strlen(value), hash);
    }
    return (npu_sweep_model){model, options, shaped ? shaped : sweep->inputs, hash,
                             .keeps_details = sweep->details || !can_be_recalled(sweep, model)};
}

/* Commas also part the sizes of one shape, which only the models can tell from a list. */
static void settle_shapes(const gpnpu_sweep *sweep)
{
    for (npu_sweep_axis *axis = sweep->option_axes.items; axis != NPU_END(sweep->option_axes);
         axis++) {
        for (size_t i = 0; axis->one_shape && axis->input && i < sweep->opened.count; i++) {
            const gpnpu_model *model = sweep->opened.items[i];
            for (size_t k = 0; k < model->input_count; k++) {
                if (strcmp(model->inputs[k].name, axis->input) == 0) {
                    axis->values.items[0] = axis->one_shape;
                    axis->values.count = 1;
                }
            }
        }
    }
}

/* Shards take turns at the points, so that each has as many of every model. */
void npu_sweep_lay_out(npu_scope *scope, gpnpu_sweep *sweep)
{
    settle_shapes(sweep);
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
    npu_grid_walk walk = npu_grid_walk_of(scope, sweep);
    for (size_t i = 0; i < count; i++) {
        npu_sweep_point *point = sweep->by_plan[i] = &sweep->points[i];
        size_t place = sweep->shard + i * stride;
        point->model = place / combinations;
        point->combination = place % combinations;
        npu_hw hw;
        npu_status status = npu_grid_walk_to(&hw, &walk, point, scope->err);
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
