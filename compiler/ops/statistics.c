/* Normalizations by statistics of the input itself, which are kept in float32. */
#include "compiler/ops/ops.h"
#include "compiler/ops/table.h"

enum { MAX_LRN_SIZE = 1 << 20 };

static npu_value *times(npu_lowering *l, npu_value *a, npu_value *b)
{
    return npu_value_binary(l, NPU_IR_FMUL, a, b);
}

static npu_term *inverse_deviation(npu_lowering *l, npu_term *variance)
{
    return FDIV(REAL(1), OP1(FSQRT, FADD(variance, ATTRIBUTE("epsilon", 1e-5F))));
}

static npu_value *divide_centered(npu_lowering *l, const npu_moments *m, npu_value *inverse)
{
    return times(l, m->centered, times(l, inverse, npu_value_scalar(l, NPU_F32, m->unit)));
}

static npu_value *standardize(npu_lowering *l, npu_value *x, unsigned axes)
{
    npu_moments m = npu_ops_moments(l, x, axes);
    return divide_centered(l, &m, npu_ops_map(l, inverse_deviation, m.variance));
}

static npu_value *parameter(npu_lowering *l, int input, const npu_value *x, int axis)
{
    npu_value *value = l->inputs[input];
    return axis == NPU_IR_NONE ? value : npu_value_align(l, value, axis, x->shape.rank);
}

static void infer_scaled(npu_node *node, const npu_shape *shape, int axis)
{
    npu_need_parameter(node, 1, shape, axis);
    npu_need_parameter(node, 2, shape, axis);
    npu_infer_same(node);
}

/* Applies inputs 1 and 2, and returns to the type of input 0. */
static npu_value *scale_and_shift(npu_lowering *l, npu_value *x, int axis)
{
    npu_value *y = times(l, x, parameter(l, 1, x, axis));
    if (l->inputs[2])
        y = npu_value_binary(l, NPU_IR_FADD, y, parameter(l, 2, x, axis));
    return npu_ops_retype(l, y, l->inputs[0]->type);
}

static unsigned axes_from(int first, const npu_value *x)
{
    return (1U << x->shape.rank) - (1U << first);
}

static unsigned trailing_axes(npu_lowering *l)
{
    const npu_value *x = l->inputs[0];
    return axes_from(npu_node_own_axis(l->node, -1), x);
}

static void infer_layer_normalization(npu_node *node)
{
    npu_shape shape = *npu_input_shape(node, 0);
    npu_dtype stash = npu_attr_type(node, "stash_type", NPU_F32);
    if (!npu_dtype_is_float(stash))
        NPU_INVALID(node, "'stash_type' is %s; expected a float", npu_dtype_name(stash));
    infer_scaled(node, &shape, NPU_IR_NONE);
    for (int d = npu_node_own_axis(node, -1); d < shape.rank; d++)
        shape.dims[d] = 1;
    npu_give(node, 1, stash, shape);
    npu_give(node, 2, stash, shape);
}

static npu_value *lower_layer_normalization(npu_lowering *l)
{
    npu_dtype stash = npu_attr_type(l->node, "stash_type", NPU_F32);
    npu_moments m = npu_ops_moments(l, l->inputs[0], trailing_axes(l));
    npu_value *inverse = npu_ops_map(l, inverse_deviation, m.variance);
    if (npu_node_output(l->node, 2))
        inverse = npu_value_share(l, inverse);
    l->outputs[1] = npu_ops_retype(l, m.mean, stash);
    l->outputs[2] = npu_ops_retype(l, inverse, stash);
    return scale_and_shift(l, divide_centered(l, &m, inverse), NPU_IR_NONE);
}

static void infer_rms_normalization(npu_node *node)
{
    npu_need_parameter(node, 1, npu_input_shape(node, 0), NPU_IR_NONE);
    npu_give(node, 0, npu_input_type(node, 1), *npu_input_shape(node, 0));
}

static npu_value *lower_rms_normalization(npu_lowering *l)
{
    npu_value *x = npu_ops_shared_float(l, l->inputs[0]);
    npu_value *power = npu_ops_mean(l, times(l, x, x), trailing_axes(l));
    npu_value *y = times(l, x, npu_ops_map(l, inverse_deviation, power));
    y = scale_and_shift(l, y, NPU_IR_NONE);
    return npu_ops_retype(l, y, l->inputs[1]->type);
}

static void infer_instance_normalization(npu_node *node)
{
    infer_scaled(node, npu_node_need_rank(node, 0, "its input", 2, NPU_MAX_RANK), 1);
}

static npu_value *lower_instance_normalization(npu_lowering *l)
{
    npu_value *x = l->inputs[0];
    return scale_and_shift(l, standardize(l, x, axes_from(2, x)), 1);
}

/* Before opset 21 the scale and bias are by group, and from then by channel. */
static void infer_group_normalization(npu_node *node)
{
    npu_shape shape = *npu_node_need_rank(node, 0, "its input", 2, NPU_MAX_RANK - 1);
    int64_t groups = npu_attr_int(node, "num_groups", 0);
    if (groups < 1 || shape.dims[1] % groups)
        NPU_INVALID(node, "%" PRId64 " channels do not divide into %" PRId64 " groups",
                    shape.dims[1], groups);
    shape.dims[1] = node->opset < 21 ? groups : shape.dims[1];
    infer_scaled(node, &shape, 1);
}

static npu_value *lower_group_normalization(npu_lowering *l)
{
    npu_value *x = l->inputs[0];
    int64_t groups = npu_attr_int(l->node, "num_groups", 0), channels = x->shape.dims[1];
    npu_shape shape = x->shape, by_channel = {2, {groups, channels / groups}};
    shape.dims[1] = channels / groups;
    npu_shape_insert(l->scope, &shape, 1, groups);
    for (int i = 1; l->node->opset >= 21 && i < l->input_count; i++)
        l->inputs[i] = npu_value_reshape(l, l->inputs[i], &by_channel);
    npu_value *grouped = npu_value_reshape(l, x, &shape);
    npu_value *y = scale_and_shift(l, standardize(l, grouped, axes_from(2, grouped)), 1);
    return npu_value_reshape(l, y, &x->shape);
}

static npu_term *inverse_padded_deviation(npu_lowering *l, npu_term *variance)
{
    return FDIV(REAL(1), FADD(OP1(FSQRT, variance), ATTRIBUTE("epsilon", 1e-9F)));
}

static npu_value *lower_mean_variance_normalization(npu_lowering *l)
{
    static const int64_t ALL_BUT_CHANNELS[] = {0, 2, 3};
    npu_value *x = l->inputs[0];
    npu_ints listed = npu_attr_ints(l->node, "axes");
    unsigned axes = npu_node_axes(l->node, listed.items ? listed : (npu_ints){ALL_BUT_CHANNELS, 3},
                                  x->shape.rank);
    npu_moments m = npu_ops_moments(l, x, axes ? axes : axes_from(0, x));
    npu_value *y = divide_centered(l, &m, npu_ops_map(l, inverse_padded_deviation, m.variance));
    return npu_ops_retype(l, y, x->type);
}

static npu_term *norm_element(npu_lowering *l, npu_term *x)
{
    return npu_attr_int(l->node, "p", 2) == 1 ? FABS(x) : FMUL(x, x);
}

static npu_term *inverse_norm(npu_lowering *l, npu_term *sum)
{
    npu_term *norm = npu_attr_int(l->node, "p", 2) == 1 ? sum : OP1(FSQRT, sum);
    return CHOOSE(EQUAL(norm, REAL(0)), REAL(0), FDIV(REAL(1), norm));
}

static npu_value *lower_lp_normalization(npu_lowering *l)
{
    int64_t p = npu_attr_int(l->node, "p", 2);
    if (p != 1 && p != 2)
        NPU_INVALID(l, "'p' is %" PRId64 "; expected 1 or 2", p);
    npu_value *x = npu_ops_shared_float(l, l->inputs[0]);
    unsigned axes = 1U << npu_node_own_axis(l->node, -1);
    npu_value *sum = npu_value_reduce(l, npu_ops_map(l, norm_element, x), axes, NPU_IR_FADD);
    return npu_ops_retype(l, times(l, x, npu_ops_map(l, inverse_norm, sum)), l->inputs[0]->type);
}

static npu_term *response(npu_lowering *l, npu_term *sum)
{
    double weight =
        npu_attr_float(l->node, "alpha", 1e-4F) / (double)npu_attr_int(l->node, "size", 0);
    return npu_term_pow(l, FMA(sum, REAL(weight), ATTRIBUTE("bias", 1)),
                        REAL(-npu_attr_float(l->node, "beta", 0.75F)));
}

static void infer_lrn(npu_node *node)
{
    npu_give_shape(node, *npu_node_need_rank(node, 0, "its input", 2, NPU_MAX_RANK));
    int64_t size = npu_attr_int(node, "size", 0);
    if (size < 1 || size > MAX_LRN_SIZE)
        NPU_INVALID(node, "'size' is %" PRId64 "; expected 1 to %d", size, MAX_LRN_SIZE);
}

static npu_value *lower_lrn(npu_lowering *l)
{
    npu_value *x = npu_ops_shared_float(l, l->inputs[0]);
    int64_t size = npu_attr_int(l->node, "size", 0);
    struct npu_window_axis window = {size, 1, 1, (size - 1) / 2, size / 2, x->shape.dims[1]};
    npu_value *sum = npu_ops_slide_along(l, times(l, x, x), 1, window, NPU_IR_FADD, 0);
    return npu_ops_retype(l, times(l, x, npu_ops_map(l, response, sum)), l->inputs[0]->type);
}

// clang-format off
const npu_operator npu_statistics_operators[] = {
    {"LayerNormalization", infer_layer_normalization, lower_layer_normalization, {2, 3, NPU_FLOATS, 1},
     .attributes = "axis epsilon stash_type"},
    {"RMSNormalization", infer_rms_normalization, lower_rms_normalization, {2, 2, NPU_FLOATS, 1},
     .attributes = "axis epsilon stash_type"},
    {"InstanceNormalization", infer_instance_normalization, lower_instance_normalization, {2, 3, NPU_FLOATS, 3},
     .attributes = "epsilon"},
    {"GroupNormalization", infer_group_normalization, lower_group_normalization, {2, 3, NPU_FLOATS, 3},
     .attributes = "epsilon num_groups stash_type"},
    {"MeanVarianceNormalization", npu_infer_same, lower_mean_variance_normalization, {1, 1, NPU_FLOATS, 1},
     .attributes = "axes epsilon"},
    {"LpNormalization", npu_infer_same, lower_lp_normalization, {1, 1, NPU_FLOATS, 1}, .attributes = "axis p"},
    {"LRN", infer_lrn, lower_lrn, {1, 1, NPU_FLOATS, 1}, .attributes = "alpha beta bias size"},
    {0},
};
// clang-format on
