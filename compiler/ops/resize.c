/* Resize and Upsample, one axis at a time. */
#include "compiler/ops/kit/blend.h"
#include "compiler/ops/kit/sampling.h"
#include "compiler/ops/ops.h"
#include "compiler/ops/table.h"

enum { STRETCH, NOT_LARGER, NOT_SMALLER };
/* A filter with more taps is a reduction. */
enum { MAX_UNROLLED_TAPS = 4 };
/* Each is a map. A filter with more gathers its taps. */
enum { MAX_RUNS = 32 };

/* NULL if it is absent or empty. Otherwise it must have `count` elements. */
static const double *numbers_at(const npu_node *node, size_t input, const char *name, int64_t count)
{
    npu_edge *list = npu_node_optional(node, input);
    const npu_attribute *attribute = NPU_ATTR(node, name, FLOATS);
    int64_t given = attribute ? (int64_t)attribute->count : list ? npu_edge_count(list) : 0;
    if (!given)
        return NULL;
    if (given != count)
        NPU_INVALID(node, "'%s' has %" PRId64 " values; expected %" PRId64, name, given, count);
    if (!attribute)
        return npu_edge_reals(list, npu_phrase_of("input '%s'", name).text);
    double *numbers = NPU_NEW(node->scope, double, (size_t)count);
    for (int64_t i = 0; i < count; i++)
        numbers[i] = attribute->floats[i];
    return numbers;
}

/* `round_up` is added to the length before it is rounded down. */
static void set_scale(const npu_node *node, npu_sampled_axis *axis, double scale, float round_up)
{
    axis->scale = (float)scale;
    axis->length = axis->scale * (float)axis->inputs;
    if (!(scale > 0 && axis->length < 0x1p31F))
        NPU_INVALID(node, "a scale is not positive, or gives an axis more than %d elements",
                    INT32_MAX);
    axis->outputs = scale == 1 ? axis->inputs : (int64_t)(axis->length + round_up);
}

static void set_sizes(const npu_node *node, npu_sampled_axis **axes, const double *sizes,
                      int64_t count)
{
    int policy =
        npu_attr_choice(node, "keep_aspect_ratio_policy", "stretch not_larger not_smaller");
    double common = NAN;
    for (int64_t i = 0; i < count; i++) {
        if (!(sizes[i] >= 0 && sizes[i] <= INT32_MAX) || (sizes[i] > 0 && !axes[i]->inputs))
            NPU_INVALID(node,
                        "'sizes' is negative, enormous, or asks for elements of an empty axis");
        axes[i]->outputs = (int64_t)sizes[i];
        axes[i]->scale = (float)sizes[i] / (float)axes[i]->inputs;
        common = (policy == NOT_LARGER ? fmin : fmax)(common, axes[i]->scale);
    }
    for (int64_t i = 0; i < count; i++) {
        if (policy != STRETCH)
            set_scale(node, axes[i], common, 0.5F);
        axes[i]->length = (float)axes[i]->outputs;
    }
}

static void read_axes(const npu_node *node, npu_sampled_axis *all, bool crops)
{
    const npu_shape *shape = &node->inputs.items[0]->shape;
    npu_ints listed = npu_attr_ints(node, "axes");
    npu_node_axes(node, listed, shape->rank);
    int64_t count = listed.count ? listed.count : shape->rank;
    npu_sampled_axis *axes[NPU_MAX_RANK];
    for (int d = 0; d < shape->rank; d++)
        all[d] = (npu_sampled_axis){shape->dims[d], shape->dims[d], 1, (float)shape->dims[d], 0, 1};
    const double *scales = numbers_at(node, node->opset < 11 ? 1 : 2, "scales", count);
    const double *sizes = numbers_at(node, 3, "sizes", count);
    const double *roi = crops ? numbers_at(node, 1, "roi", 2 * count) : NULL;
    if (!scales == !sizes)
        NPU_INVALID(node, "it needs one of 'scales' and 'sizes', and not both");
    for (int64_t i = 0; i < count; i++) {
        axes[i] = &all[listed.count ? npu_node_axis(node, listed.items[i], shape->rank) : i];
        if (scales)
            set_scale(node, axes[i], scales[i], 0);
        if (roi) {
            axes[i]->start = (float)roi[i];
            axes[i]->end = (float)roi[count + i];
        }
    }
    if (sizes)
        set_sizes(node, axes, sizes, count);
}

/* The elements at `indices` along an axis. Even steps are a view, and a quantized value keeps its
 * codes. */
static npu_value *pick(npu_lowering *l, npu_value *x, int axis, const int32_t *indices,
                       int64_t count)
{
    npu_walk walk = npu_walk_identity(x->shape.rank);
    npu_shape shape = x->shape;
    shape.dims[axis] = count;
    walk.origin[axis] = indices[0];
    walk.step[axis] = count > 1 ? indices[1] - indices[0] : 0;
    for (int64_t i = 2; i < count; i++)
        if (indices[i] - indices[i - 1] != walk.step[axis])
            return npu_ops_gather(l, x, npu_value_list(l, NPU_I32, count, indices), axis);
    return npu_value_walk(l, x, &shape, &walk);
}

/* A table with an entry for each output along an axis of `x`. */
static npu_value *along(npu_lowering *l, const npu_value *x, int axis, npu_dtype type,
                        const void *table)
{
    return npu_value_align(l, npu_value_list(l, type, x->shape.dims[axis], table), axis,
                           x->shape.rank);
}

static npu_value *filter_long(npu_lowering *l, npu_value *x, int axis,
                              const npu_axis_samples *samples, int64_t outputs)
{
    npu_shape shape = x->shape, split = shape;
    shape.dims[axis] = split.dims[axis] = outputs;
    npu_shape_insert(l->scope, &split, axis, samples->taps);
    x = pick(l, x, axis, samples->indices, samples->taps * outputs);
    x = npu_value_binary(l, NPU_IR_FMUL, x, along(l, x, axis, NPU_F32, samples->weights));
    x = npu_value_reduce(l, npu_value_reshape(l, x, &split), 1U << axis, NPU_IR_FADD);
    return npu_value_reshape(l, x, &shape);
}

/* The outputs first, first + period and so on. */
typedef struct {
    int64_t first, period, count;
} run;

static npu_value *filter_run(npu_lowering *l, npu_value *x, int axis,
                             const npu_axis_samples *samples, int64_t outputs, run r)
{
    npu_value *sum = NULL;
    for (int64_t t = 0; t < samples->taps; t++) {
        int32_t *indices = NPU_NEW(l->scope, int32_t, (size_t)r.count);
        float *weights = NPU_NEW(l->scope, float, (size_t)r.count);
        bool is_uniform = true;
        for (int64_t i = 0, at = t * outputs + r.first; i < r.count; i++, at += r.period) {
            indices[i] = samples->indices[at];
            weights[i] = samples->weights[at];
            is_uniform &= weights[i] == weights[0];
        }
        npu_value *tap = pick(l, x, axis, indices, r.count);
        tap = npu_value_binary(l, NPU_IR_FMUL, tap,
                               is_uniform ? npu_value_scalar(l, NPU_F32, weights[0])
                                          : along(l, tap, axis, NPU_F32, weights));
        sum = sum ? npu_value_binary(l, NPU_IR_FADD, tap, sum) : tap;
    }
    return sum;
}

/* Whether every tap of an output is as far from the run's last as its second is from its first. */
static bool continues(const npu_axis_samples *samples, int64_t outputs, run r, int64_t output)
{
    for (int64_t t = 0; r.count > 1 && t < samples->taps; t++) {
        const int32_t *at = samples->indices + t * outputs;
        if (at[output] - at[output - r.period] != at[r.first + r.period] - at[r.first])
            return false;
    }
    return true;
}

/* Covers the outputs with runs whose taps are views. Gives their number, or 0 if it is too many. */
static int find_runs(run *runs, const npu_axis_samples *samples, int64_t outputs, int64_t period)
{
    int count = 0;
    for (int64_t phase = 0; phase < period; phase++) {
        for (int64_t output = phase; output < outputs;) {
            if (count == MAX_RUNS)
                return 0;
            run *r = &runs[count++];
            for (*r = (run){output, period, 0};
                 output < outputs && continues(samples, outputs, *r, output); output += period)
                r->count++;
        }
    }
    return count;
}

/* A scale that is a simple fraction needs no gather. */
static npu_value *filter(npu_lowering *l, npu_value *x, int axis, const npu_axis_samples *samples,
                         int64_t outputs)
{
    if (samples->taps > MAX_UNROLLED_TAPS)
        return filter_long(l, x, axis, samples, outputs);
    npu_value_share(l, x);
    run runs[MAX_RUNS];
    int count = 0;
    int64_t best = 1;
    for (int64_t period = 1; period <= MAX_RUNS; period++) {
        int found = find_runs(runs, samples, outputs, period);
        if (found && (!count || found < count)) {
            count = found;
            best = period;
        }
    }
    find_runs(runs, samples, outputs, best);
    if (count < 2)
        return filter_run(l, x, axis, samples, outputs, (run){0, 1, outputs});
    npu_shape shape = x->shape;
    shape.dims[axis] = outputs;
    npu_value *y = npu_value_new(l, x->type, &shape, npu_order_row_major());
    for (int i = 0; i < count; i++) {
        npu_value *part = filter_run(l, x, axis, samples, outputs, runs[i]);
        npu_walk walk = npu_walk_identity(shape.rank);
        walk.origin[axis] = runs[i].first;
        walk.step[axis] = runs[i].period;
        npu_value_store(l, npu_value_walk(l, y, &part->shape, &walk), part);
    }
    return y;
}

/* How often each input is repeated, if that is all that happens; otherwise 0. */
static int64_t repeats_of(const npu_axis_samples *samples, const npu_sampled_axis *axis)
{
    int64_t repeats = axis->outputs / axis->inputs;
    if (samples->weights || axis->outputs % axis->inputs)
        return 0;
    for (int64_t i = 0; i < axis->outputs; i++)
        if (samples->indices[i] != i / repeats)
            return 0;
    return repeats;
}

/* One copy serves all axes. */
static npu_value *repeat(npu_lowering *l, npu_value *x, const int64_t *repeats,
                         const npu_shape *result)
{
    npu_shape split = x->shape;
    npu_walk walk = {0};
    for (int d = 0, at = 0; d < x->shape.rank; d++) {
        npu_walk_move(&walk, at++, d, 1);
        if (repeats[d] > 1)
            npu_shape_insert(l->scope, &split, at++, repeats[d]);
    }
    if (split.rank == x->shape.rank)
        return x;
    return npu_value_reshape(l, npu_value_walk(l, npu_value_share(l, x), &split, &walk), result);
}

static npu_value *extrapolate(npu_lowering *l, npu_value *y, int axis, const uint8_t *outside)
{
    npu_value *fill =
        npu_value_scalar(l, y->type, npu_attr_float(l->node, "extrapolation_value", 0));
    return npu_ops_where(l, along(l, y, axis, NPU_BOOL, outside), fill, y);
}

/* NULL unless every axis that changes is a blend. The others have no taps. */
static npu_value *blend(npu_lowering *l, npu_value *x, const npu_sampled_axis *axes,
                        const npu_axis_samples *samples)
{
    npu_blend blends[NPU_MAX_RANK];
    int count = 0;
    for (int d = 0; d < x->shape.rank; d++)
        if (samples[d].taps && !npu_blend_plan(l, &blends[count++], d, &axes[d], &samples[d]))
            return NULL;
    if (!count || !npu_may_blend(l, x))
        return NULL;
    npu_value *y = count == 2 ? npu_blend_codes(l, x, &blends[0], &blends[1]) : NULL;
    while (!y && count--)
        x = npu_blend_axis(l, x, &blends[count]);
    return y ? y : x;
}

static npu_value *sample(npu_lowering *l, npu_value *y, const npu_sampled_axis *axes,
                         const npu_axis_samples *samples)
{
    int64_t repeats[NPU_MAX_RANK] = {0};
    npu_shape shape = y->shape;
    for (int d = shape.rank - 1, rank = shape.rank; d >= 0; d--) {
        shape.dims[d] = axes[d].outputs;
        if (!samples[d].taps)
            continue;
        repeats[d] = rank < NPU_IR_MAX_DIMS_OF_A_ROLE ? repeats_of(&samples[d], &axes[d]) : 0;
        rank += repeats[d] > 1;
        if (samples[d].weights)
            y = filter(l, y, d, &samples[d], axes[d].outputs);
        else if (!repeats[d])
            y = pick(l, y, d, samples[d].indices, axes[d].outputs);
    }
    return repeat(l, y, repeats, &shape);
}

/* Works on the axes in the order of memory, which the result then keeps, and from the inside, so
 * that the largest gathers move the longest rows. */
static npu_value *resample(npu_lowering *l, npu_value *x, const npu_sampling *sampling,
                           const npu_sampled_axis *axes)
{
    npu_sampled_axis ordered[NPU_MAX_RANK] = {0};
    npu_axis_samples samples[NPU_MAX_RANK] = {0};
    npu_order order = npu_order_of(l, x);
    int rank = x->shape.rank;
    for (int d = 0; d < rank; d++) {
        const npu_sampled_axis *axis = &axes[order.axes[d]];
        ordered[d] = *axis;
        if (axis->scale != 1 || axis->start != 0 || axis->end != 1)
            samples[d] = npu_sampling_plan(l, sampling, axis);
    }
    x = npu_value_transpose(l, x, order);
    npu_value *y = blend(l, x, ordered, samples);
    y = y ? y : sample(l, x, ordered, samples);
    for (int d = 0; d < rank; d++)
        if (samples[d].outside)
            y = extrapolate(l, y, d, samples[d].outside);
    return npu_value_transpose(l, y, npu_order_inverse(order, rank));
}

static void infer_resize(npu_node *node)
{
    npu_sampling sampling = npu_sampling_read(node);
    npu_sampled_axis axes[NPU_MAX_RANK] = {0};
    read_axes(node, axes, npu_sampling_crops(&sampling));
    npu_shape shape = *npu_input_shape(node, 0);
    for (int d = 0; d < shape.rank; d++)
        shape.dims[d] = axes[d].outputs;
    npu_give_shape(node, shape);
    if (sampling.mode == NPU_NEAREST && npu_attr_float(node, "extrapolation_value", 0) == 0)
        node->traits |= NPU_KEEPS_RANGE;
}

static void infer_upsample(npu_node *node)
{
    /* It has not changed since, though exporters still wrote it. */
    node->opset = (int)npu_min(node->opset, 10);
    infer_resize(node);
}

static npu_value *lower_resize(npu_lowering *l)
{
    npu_value *x = l->inputs[0];
    npu_sampling sampling = npu_sampling_read(l->node);
    npu_sampled_axis axes[NPU_MAX_RANK];
    read_axes(l->node, axes, npu_sampling_crops(&sampling));
    if (!npu_edge_count(npu_result(l)))
        return npu_value_broadcast(l, npu_value_scalar(l, x->type, 0), &npu_result(l)->shape);
    if (sampling.mode == NPU_NEAREST || npu_dtype_is_float(x->type))
        return resample(l, x, &sampling, axes);
    if (npu_dtype_bytes(x->type) > 2)
        NPU_UNSUPPORTED(l, "it interpolates %s; floats and 8- or 16-bit integers work",
                        npu_dtype_name(x->type));
    npu_value *one = npu_value_scalar(l, NPU_F32, 1);
    npu_value *y = resample(l, npu_dequantize(l, x, one, NULL), &sampling, axes);
    return npu_quantize(l, y, one, NULL, x->type);
}

// clang-format off
const npu_operator npu_resize_operators[] = {
    {"Resize", infer_resize, lower_resize, {1, 4, NPU_ANY_TYPE, 1},
     "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside extrapolation_value "
     "keep_aspect_ratio_policy mode nearest_mode", NPU_MIXES, .settings = ~1},
    {"Upsample", infer_upsample, lower_resize, {1, 2, NPU_ANY_TYPE, 1}, "mode scales", NPU_MIXES, .settings = ~1},
    {0},
};
// clang-format on
