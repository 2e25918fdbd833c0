#include "compiler/convert/linear.h"

#include <float.h>
#include <math.h>

#include "base/elements.h"
#include "base/math.h"
#include "compiler/convert/weight_codes.h"
#include "compiler/graph/node.h"
#include "compiler/ir/constant.h"
#include "compiler/lower/operator.h"

enum { WHOLE_TENSOR = -1, LARGEST_CODE = 127 };
/* Leaves the sum of the products room in 32 bits. */
#define LARGEST_BIAS 0x1p29

/* A fixed factor, as [groups][outer][slices][inner]. Each slice has a scale, and each slice of each
 * group is an output channel. Only ConvTranspose has several groups in this sense. */
typedef struct {
    npu_editor *editor;
    const npu_edge *tensor;
    int axis;
    int64_t groups, outer, slices, inner;
    const float *values;
    double *gain, *bias; /* by channel; no bias is NULL */
    float *scales;
} factor;

static bool is_fixed(const npu_edge *tensor)
{
    return tensor && tensor->is_fixed;
}

/* Whether the bias is absent, or a fixed number for each output channel. */
static bool has_plain_bias(const npu_node *node)
{
    const npu_edge *bias = npu_node_optional(node, 2);
    if (node->inputs.items[0]->is_fixed || !node->inputs.items[1]->is_fixed ||
        npu_node_is(node, "MatMul") ||
        (npu_node_is(node, "Gemm") && node->inputs.items[0]->shape.rank != 2) ||
        npu_attr_float(node, "alpha", 1) != 1 || npu_attr_float(node, "beta", 1) != 1)
        return false;
    int64_t channels = node->outputs.items[0]->shape.dims[1];
    return !bias ||
           (bias->is_fixed && bias->shape.rank && npu_shape_count(&bias->shape) == channels &&
            bias->shape.dims[bias->shape.rank - 1] == channels);
}

bool npu_linear_can_fold(const npu_node *node, const npu_node *next)
{
    bool can = npu_node_is(node, "Conv ConvTranspose Gemm") &&
               npu_node_is(next, "BatchNormalization") && next->traits & NPU_EPILOGUE &&
               has_plain_bias(node);
    for (size_t i = 1; can && i < 5; i++)
        can = is_fixed(npu_node_optional(next, i)) && next->inputs.items[i]->shape.rank == 1;
    for (size_t i = 1; can && i < next->outputs.count; i++)
        can = !next->outputs.items[i] ||
              (!next->outputs.items[i]->consumers.count && !next->outputs.items[i]->is_output);
    return can;
}

static const float *floats_of(npu_editor *editor, const npu_edge *tensor)
{
    npu_ir_constant *constant = npu_edge_elements((npu_edge *)tensor, "a constant");
    const void *elements = npu_ir_constant_elements(editor->scope, constant);
    if (npu_ir_constant_type(constant) == NPU_F32)
        return elements;
    int64_t count = npu_ir_constant_count(constant);
    float *floats = NPU_NEW(editor->scope, float, (size_t)count);
    npu_convert_elements(floats, NPU_F32, elements, npu_ir_constant_type(constant), count);
    return floats;
}

static int channel_axis(const npu_node *node, size_t input)
{
    int rank = node->inputs.items[input]->shape.rank;
    if (input == 0 || rank < 2)
        return WHOLE_TENSOR;
    if (npu_node_is(node, "MatMul"))
        return rank - 1;
    return npu_node_is(node, "Conv") || npu_attr_int(node, "transB", 0) ? 0 : 1;
}

static factor open_factor(npu_editor *editor, const npu_node *node, size_t input)
{
    const npu_edge *tensor = node->inputs.items[input];
    factor f = {editor, tensor, channel_axis(node, input),          1, 1,
                1,      1,      .values = floats_of(editor, tensor)};
    for (int d = 0; d < tensor->shape.rank; d++)
        *(d < f.axis ? &f.outer : d == f.axis ? &f.slices : &f.inner) *= tensor->shape.dims[d];
    if (input == 1 && npu_node_is(node, "ConvTranspose"))
        f.groups = npu_attr_int(node, "group", 1);
    f.outer /= f.groups;
    f.gain = NPU_NEW(editor->scope, double, (size_t)(f.groups * f.slices));
    for (int64_t c = 0; c < f.groups * f.slices; c++)
        f.gain[c] = 1;
    return f;
}

static void read_bias(factor *f, const npu_edge *bias, const npu_node *norm)
{
    int64_t channels = f->groups * f->slices;
    f->bias = NPU_NEW(f->editor->scope, double, (size_t)channels);
    const float *given = bias ? floats_of(f->editor, bias) : NULL;
    for (int64_t c = 0; given && c < channels; c++)
        f->bias[c] = given[c];
    if (!norm)
        return;
    const float *scale = floats_of(f->editor, norm->inputs.items[1]);
    const float *shift = floats_of(f->editor, norm->inputs.items[2]);
    const float *mean = floats_of(f->editor, norm->inputs.items[3]);
    const float *variance = floats_of(f->editor, norm->inputs.items[4]);
    double epsilon = npu_attr_float(norm, "epsilon", 1e-5F);
    for (int64_t c = 0; c < channels; c++) {
        f->gain[c] = scale[c] / sqrt(variance[c] + epsilon);
        f->bias[c] = (f->bias[c] - mean[c]) * f->gain[c] + shift[c];
    }
}

/* Of a run of `inner` elements. */
static int64_t channel_of(const factor *f, int64_t run)
{
    return run / (f->outer * f->slices) * f->slices + run % f->slices;
}

/* By channel, as bits. Those are in the floats' order, with a NaN above all. */
static const uint32_t *largest_magnitudes(const factor *f)
{
    uint32_t *largest = NPU_NEW(f->editor->scope, uint32_t, (size_t)(f->groups * f->slices));
    const float *value = f->values;
    for (int64_t row = 0; row < f->groups * f->outer; row++) {
        uint32_t *own = largest + row / f->outer * f->slices;
        for (int64_t s = 0; s < f->slices; s++) {
            uint32_t most = own[s];
            for (int64_t i = 0; i < f->inner; i++, value++)
                most = npu_float_bits(fabsf(*value)) > most ? npu_float_bits(fabsf(*value)) : most;
            own[s] = most;
        }
    }
    return largest;
}

/* A channel whose weights are next to nothing gets a scale at which its bias still fits. */
static void choose_scales(factor *f, const npu_node *node, float input_scale)
{
    f->scales = NPU_NEW(f->editor->scope, float, (size_t)f->slices);
    const uint32_t *magnitudes = largest_magnitudes(f);
    for (int64_t channel = 0; channel < f->groups * f->slices; channel++) {
        float largest = npu_bits_float(magnitudes[channel]);
        double scale = largest * fabs(f->gain[channel]) / LARGEST_CODE;
        double for_bias = f->bias ? fabs(f->bias[channel]) / input_scale / LARGEST_BIAS : 0;
        if (!(scale + for_bias <= FLT_MAX))
            npu_throw(f->editor->scope, NPU_ERR_UNSUPPORTED,
                      "%s node '%s': a weight or bias of channel %lld is not finite, so it cannot "
                      "be quantized; a directive can keep the node in fp32",
                      node->type, node->label, (long long)channel);
        float *kept = &f->scales[channel % f->slices];
        *kept = (float)fmax(*kept, fmax(scale, for_bias));
    }
    for (int64_t s = 0; s < f->slices; s++)
        f->scales[s] = fmaxf(f->scales[s], 0x1p-40F);
}

static void fill_codes(npu_scope *scope, void *elements, const void *context)
{
    const factor *f = context;
    double *multipliers = NPU_NEW(scope, double, (size_t)(f->groups * f->slices));
    for (int64_t channel = 0; channel < f->groups * f->slices; channel++)
        multipliers[channel] = f->gain[channel] / f->scales[channel % f->slices];
    const float *value = f->values;
    int8_t *code = elements;
    for (int64_t row = 0, slices = f->slices, inner = f->inner; row < f->groups * f->outer; row++) {
        const double *own = multipliers + row / f->outer * slices;
        for (int64_t s = 0; s < slices; s++)
            for (int64_t i = 0; i < inner; i++)
                *code++ = (int8_t)lrint(*value++ * own[s]);
    }
}

static const char *dequantize(npu_editor *editor, const char *stem, const char *codes,
                              npu_dtype type, const float *scales, int64_t count, int axis)
{
    npu_shape shape = {axis != WHOLE_TENSOR, {count}};
    const char *scale = npu_editor_tensor(editor, stem, "scale", NPU_F32, shape, scales);
    const char *zero = npu_editor_tensor(editor, stem, "zero_point", type, shape, NULL);
    const char *name =
        npu_editor_node(editor, "DequantizeLinear", stem, NPU_NAMES(codes, scale, zero),
                        npu_editor_name(editor, stem, "dequantized"));
    if (axis != WHOLE_TENSOR)
        npu_set_int(npu_latest(editor->to), "axis", axis);
    return name;
}

static const char *add_derived(const factor *f, const char *suffix, npu_dtype type,
                               npu_ir_constant_fill *fill)
{
    npu_editor *editor = f->editor;
    const npu_edge *tensor = f->tensor;
    npu_ir_constant *constant =
        npu_ir_constant_computed(editor->scope, type, npu_shape_count(&tensor->shape), fill,
                                 npu_copy(editor->scope, f, 1, sizeof *f));
    return npu_editor_constant(editor, npu_editor_name(editor, tensor->name, suffix), tensor->shape,
                               constant);
}

static const char *add_weights(const factor *f, npu_dtype scale_type)
{
    const char *stem = f->tensor->name, *codes = add_derived(f, "quantized", NPU_I8, fill_codes);
    if (scale_type == NPU_F32)
        return dequantize(f->editor, stem, codes, NPU_I8, f->scales, f->slices, f->axis);
    uint16_t *halves = NPU_NEW(f->editor->scope, uint16_t, (size_t)f->slices);
    for (int64_t s = 0; s < f->slices; s++) {
        /* Upwards, so that no code is above the largest. */
        halves[s] = npu_float_to_f16(f->scales[s]);
        halves[s] = (uint16_t)(halves[s] + (npu_f16_to_float(halves[s]) < f->scales[s]));
        f->scales[s] = npu_f16_to_float(halves[s]);
    }
    const char *scales =
        npu_editor_tensor(f->editor, stem, "scale", NPU_F16,
                          (npu_shape){f->axis != WHOLE_TENSOR, {f->slices}}, halves);
    const char *name = npu_editor_step(f->editor, "DequantizeLinear", stem, "dequantized",
                                       NPU_NAMES(codes, scales));
    if (f->axis != WHOLE_TENSOR)
        npu_set_int(npu_latest(f->editor->to), "axis", f->axis);
    return name;
}

static const char *add_bias(const factor *f, const char *stem, float input_scale)
{
    int64_t channels = f->groups * f->slices;
    float *scales = NPU_NEW(f->editor->scope, float, (size_t)channels);
    int32_t *codes = NPU_NEW(f->editor->scope, int32_t, (size_t)channels);
    for (int64_t c = 0; c < channels; c++) {
        scales[c] = input_scale * f->scales[c % f->slices];
        codes[c] = (int32_t)lrint(f->bias[c] / scales[c]);
    }
    const char *name =
        npu_editor_tensor(f->editor, stem, "quantized", NPU_I32, (npu_shape){1, {channels}}, codes);
    return dequantize(f->editor, stem, name, NPU_I32, scales, channels, 0);
}

static void fill_halves(npu_scope *scope, void *elements, const void *context)
{
    (void)scope;
    const factor *f = context;
    const float *value = f->values;
    uint16_t *half = elements;
    for (int64_t run = 0; run < f->groups * f->outer * f->slices; run++)
        for (int64_t i = 0; i < f->inner; i++)
            *half++ = npu_float_to_f16((float)(*value++ * f->gain[channel_of(f, run)]));
}

bool npu_linear_fits_half(npu_scope *scope, const npu_node *node, const npu_node *normalization)
{
    npu_editor reader = {.scope = scope};
    factor f = open_factor(&reader, node, 1);
    read_bias(&f, npu_node_optional(node, 2), normalization);
    const float *value = f.values;
    bool exceeds = false;
    for (int64_t run = 0; run < f.groups * f.outer * f.slices; run++) {
        int64_t channel = channel_of(&f, run);
        exceeds |= fabs(f.bias[channel]) > NPU_LARGEST_HALF;
        for (int64_t i = 0; i < f.inner; i++)
            exceeds |= fabs(*value++ * f.gain[channel]) > NPU_LARGEST_HALF;
    }
    return !exceeds;
}

static int depth_axis(const npu_node *node)
{
    int rank = node->inputs.items[1]->shape.rank;
    if (rank < 2 || !npu_node_is(node, "Conv Gemm MatMul"))
        return WHOLE_TENSOR;
    return npu_node_is(node, "MatMul") ? rank - 2 : channel_axis(node, 1) == 0;
}

int64_t npu_linear_depth(const npu_node *node)
{
    int axis = depth_axis(node);
    return axis == WHOLE_TENSOR ? 1 : node->inputs.items[1]->shape.dims[axis];
}

static const char *add_blocks(const factor *f, const npu_node *node, const npu_node_plan *own,
                              npu_dtype type)
{
    int axis = depth_axis(node);
    npu_matrix matrix = npu_matrix_along(f->tensor, axis);
    matrix.gains = own->normalization ? f->gain : NULL;
    matrix.rows_per_gain = matrix.outer * matrix.inner / f->slices;
    npu_weight_codes codes = npu_add_weight_codes(
        f->editor, &matrix, axis,
        (npu_code_format){own->weight_bits, own->weight_block, .scale_type = NPU_F16});
    return npu_add_dequantized(f->editor, &codes, axis, type);
}

static const char *add_float_bias(const factor *f, const npu_node *node, npu_dtype type)
{
    npu_shape channels = {1, {f->groups * f->slices}};
    void *bias = npu_alloc(f->editor->scope, (size_t)channels.dims[0], sizeof(float));
    for (int64_t c = 0; c < channels.dims[0]; c++) {
        if (type == NPU_F16)
            ((uint16_t *)bias)[c] = npu_float_to_f16((float)f->bias[c]);
        else
            ((float *)bias)[c] = (float)f->bias[c];
    }
    return npu_editor_tensor(f->editor, node->label, "bias", type, channels, bias);
}

/* For a product whose sums are floats. */
static void add_float_form(npu_editor *editor, const npu_node *node, npu_node *copy,
                           const npu_node_plan *own, npu_dtype type)
{
    factor f = open_factor(editor, node, 1);
    if (own->normalization) {
        read_bias(&f, npu_node_optional(node, 2), own->normalization);
        npu_editor_set_input(copy, 2, add_float_bias(&f, node, type));
        f.bias = NULL;
    }
    if (own->weight_block) {
        npu_editor_set_input(copy, 1, add_blocks(&f, node, own, type));
    } else if (own->weight_bits) {
        choose_scales(&f, node, 1);
        npu_editor_set_input(copy, 1, add_weights(&f, NPU_F16));
    } else {
        npu_editor_set_input(copy, 1, add_derived(&f, "folded", NPU_F16, fill_halves));
    }
}

void npu_linear_to_half(npu_editor *editor, const npu_node *node, npu_node *copy,
                        const npu_node_plan *own)
{
    add_float_form(editor, node, copy, own, NPU_F16);
}

void npu_linear_quantize(npu_editor *editor, const npu_node *node, npu_node *copy,
                         const npu_node_plan *own, float input_scale)
{
    const npu_node *normalization = own->normalization;
    if (own->weight_block) {
        add_float_form(editor, node, copy, own, NPU_F32);
        return;
    }
    const npu_edge *bias = npu_node_optional(node, 2);
    for (size_t input = 0; input < 2; input++) {
        if (!node->inputs.items[input]->is_fixed)
            continue;
        factor f = open_factor(editor, node, input);
        if ((bias || normalization) && has_plain_bias(node))
            read_bias(&f, bias, normalization);
        choose_scales(&f, node, input_scale);
        npu_editor_set_input(copy, input, add_weights(&f, NPU_F32));
        const char *stem = bias ? bias->name : npu_format(editor->scope, "%s.bias", node->label);
        if (f.bias)
            npu_editor_set_input(copy, 2, add_bias(&f, stem, input_scale));
    }
}
