#include "compiler/ops/kit/sampling.h"

#include <inttypes.h>
#include <math.h>

enum { MAX_SAMPLES = 1 << 24 };

/* As in ONNX Runtime, a position this near to the middle of two inputs is a tie. */
#define TIE_WIDTH 1e-6

enum {
    HALF_PIXEL,
    HALF_PIXEL_SYMMETRIC,
    PYTORCH_HALF_PIXEL,
    ALIGN_CORNERS,
    ASYMMETRIC,
    TF_HALF_PIXEL_FOR_NN,
    TF_CROP_AND_RESIZE
};
enum { ROUND_PREFER_FLOOR, ROUND_PREFER_CEIL, FLOOR, CEIL, BEFORE_OPSET_11 };

npu_sampling npu_sampling_read(const npu_node *node)
{
    npu_sampling s = {
        .mode = npu_attr_choice(node, "mode",
                                node->opset < 11 ? "nearest linear" : "nearest linear cubic"),
        .cubic_a = npu_attr_float(node, "cubic_coeff_a", -0.75F),
        .excludes_outside = npu_attr_int(node, "exclude_outside", 0),
        .antialias = npu_attr_int(node, "antialias", 0),
        .transform = ASYMMETRIC,
        .rounding = BEFORE_OPSET_11};
    if (node->opset < 11)
        return s;
    s.transform =
        npu_attr_choice(node, "coordinate_transformation_mode",
                        "half_pixel half_pixel_symmetric pytorch_half_pixel align_corners "
                        "asymmetric tf_half_pixel_for_nn tf_crop_and_resize");
    s.rounding =
        npu_attr_choice(node, "nearest_mode", "round_prefer_floor round_prefer_ceil floor ceil");
    return s;
}

bool npu_sampling_crops(const npu_sampling *sampling)
{
    return sampling->transform == TF_CROP_AND_RESIZE;
}

/* In float32, as in ONNX Runtime, so that ties between two nearest inputs fall as they do there. */
static float source_of(const npu_sampling *s, const npu_sampled_axis *axis, float x)
{
    float last = (float)(axis->inputs - 1), outputs = (float)axis->outputs;
    float centred = (x + 0.5F) / axis->scale - 0.5F;
    switch (s->transform) {
    case HALF_PIXEL: return centred;
    case HALF_PIXEL_SYMMETRIC:
        return (float)axis->inputs / 2 * (1 - outputs / axis->length) + centred;
    case PYTORCH_HALF_PIXEL: return outputs > 1 ? centred : 0;
    case ALIGN_CORNERS: return outputs > 1 ? x * last / (outputs - 1) : 0;
    case ASYMMETRIC: return x / axis->scale;
    case TF_HALF_PIXEL_FOR_NN: return (x + 0.5F) / axis->scale;
    default:
        return outputs > 1
                   ? axis->start * last + x * (axis->end - axis->start) * last / (outputs - 1)
                   : 0.5F * (axis->start + axis->end) * last;
    }
}

static double nearest(const npu_sampling *s, const npu_sampled_axis *axis, double x)
{
    switch (s->rounding) {
    case ROUND_PREFER_FLOOR: return ceil(x - 0.5 - TIE_WIDTH);
    case ROUND_PREFER_CEIL: return floor(x + 0.5 + TIE_WIDTH);
    case FLOOR: return floor(x);
    case CEIL: return ceil(x);
    default: return axis->scale < 1 ? ceil(x) : floor(x);
    }
}

static double weight_at(const npu_sampling *s, double distance)
{
    double a = s->cubic_a, x = fabs(distance);
    if (s->mode == NPU_LINEAR)
        return fmax(1 - x, 0);
    if (x <= 1)
        return ((a + 2) * x - (a + 3)) * x * x + 1;
    return x < 2 ? ((a * x - 5 * a) * x + 8 * a) * x - 4 * a : 0;
}

static int32_t clamped(double index, const npu_sampled_axis *axis)
{
    return (int32_t)fmin(fmax(index, 0), (double)axis->inputs - 1);
}

/* Antialiasing stretches the filter over all the inputs that an output stands for. */
static double filter_scale(const npu_sampling *s, const npu_sampled_axis *axis)
{
    return s->antialias ? fmin(axis->scale, 1) : 1;
}

static void weigh(const npu_axis_samples *out, const npu_sampling *s, const npu_sampled_axis *axis,
                  int64_t output, double source)
{
    double first = floor(source) + 1 - (double)out->taps / 2, total = 0;
    for (int64_t t = 0; t < out->taps; t++) {
        double index = first + (double)t;
        int64_t at = t * axis->outputs + output;
        out->indices[at] = clamped(index, axis);
        if (!s->excludes_outside || out->indices[at] == index)
            out->weights[at] = (float)weight_at(s, (index - source) * filter_scale(s, axis));
        total += out->weights[at];
    }
    for (int64_t t = 0; total != 0 && t < out->taps; t++)
        out->weights[t * axis->outputs + output] /= (float)total;
}

npu_axis_samples npu_sampling_plan(npu_lowering *l, const npu_sampling *sampling,
                                   const npu_sampled_axis *axis)
{
    double reach = sampling->mode == NPU_CUBIC ? 2 : 1;
    double taps =
        sampling->mode == NPU_NEAREST ? 1 : 2 * ceil(reach / filter_scale(sampling, axis));
    if (taps * (double)axis->outputs > MAX_SAMPLES || axis->inputs > INT32_MAX)
        NPU_UNSUPPORTED(
            l, "it takes an axis from %" PRId64 " to %" PRId64 " elements; the limit is %d samples",
            axis->inputs, axis->outputs, MAX_SAMPLES);
    size_t count = (size_t)taps * (size_t)axis->outputs;
    npu_axis_samples out = {(int64_t)taps, NPU_NEW(l->scope, int32_t, count),
                            .weights = taps > 1 ? NPU_NEW(l->scope, float, count) : NULL};
    for (int64_t i = 0; i < axis->outputs; i++) {
        double source = source_of(sampling, axis, (float)i);
        if (out.weights)
            weigh(&out, sampling, axis, i, source);
        else
            out.indices[i] = clamped(nearest(sampling, axis, source), axis);
        if (npu_sampling_crops(sampling) && !(source >= 0 && source <= (double)axis->inputs - 1)) {
            out.outside =
                out.outside ? out.outside : NPU_NEW(l->scope, uint8_t, (size_t)axis->outputs);
            out.outside[i] = 1;
        }
    }
    return out;
}
