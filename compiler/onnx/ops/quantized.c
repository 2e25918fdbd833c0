/* Quantization, and the operators on codes. Each of those is lowered as the float operator between
 * a dequantization and a quantization, which then fuse as they do in a QDQ model. */
#include "compiler/onnx/ops/index.h"

enum { CODES = NPU_BYTES | 1 << NPU_I16 | 1 << NPU_U16 };
/* Of the float operator that gives one of ONNX Runtime's own its meaning. */
enum { INNER_OPSET = 13 };

/* Repeats each element along an axis, for a tensor that has `size` elements there. */
static npu_value *repeat_blocks(npu_lowering *l, npu_value *blocks, int axis, int64_t size)
{
    int64_t block = npu_min(npu_attr_int(l, "block_size", 0), npu_max(size, 1));
    npu_shape split = blocks->shape, joined = blocks->shape;
    if (block < 1 || axis >= split.rank || split.dims[axis] != npu_ceil_div(size, block))
        NPU_INVALID(l, "a parameter of shape %s does not fit 'block_size'",
                    npu_shape_text(&split).text);
    npu_shape_insert(l, &split, axis + 1, 1);
    blocks = npu_value_reshape(l, blocks, &split);
    split.dims[axis + 1] = block;
    joined.dims[axis] *= block;
    blocks = npu_value_reshape(l, npu_value_broadcast(l, blocks, &split), &joined);
    return npu_value_slice(l, blocks, axis, 0, size);
}

/* A scale or zero point, shaped to broadcast to `x`. A list of them lies along `axis`. */
static npu_value *parameter(npu_lowering *l, npu_value *value, const npu_value *x, int64_t axis)
{
    int rank = x->shape.rank;
    if (!value)
        return NULL;
    if (npu_value_count(value) == 1)
        return npu_value_reshape(l, value, &(npu_shape){0});
    int along = npu_node_axis(l, axis, rank);
    if (npu_attr_int(l, "block_size", 0))
        return repeat_blocks(l, value, along, x->shape.dims[along]);
    return value->shape.rank == 1 ? npu_value_align(l, value, along, rank) : value;
}

static npu_value *scale_at(npu_lowering *l, int input, const npu_value *x, int64_t axis)
{
    npu_value *scale = npu_node_input(l, input);
    if (!npu_dtype_is_float(scale->type))
        NPU_UNSUPPORTED(l, "its scale has type %s; expected a float", npu_dtype_name(scale->type));
    return parameter(l, scale, x, axis);
}

static npu_value *zero_at(npu_lowering *l, int input, const npu_value *x, int64_t axis,
                          npu_dtype type)
{
    npu_value *zero = npu_node_optional(l, input);
    if (zero && zero->type != type)
        NPU_INVALID(l, "its zero point has type %s; expected %s", npu_dtype_name(zero->type),
                    npu_dtype_name(type));
    return parameter(l, zero, x, axis);
}

static void need_codes(npu_lowering *l, npu_dtype type, unsigned allowed)
{
    if (!(allowed >> type & 1))
        NPU_UNSUPPORTED(l, "its codes have type %s; expected 8- or 16-bit integers",
                        npu_dtype_name(type));
}

static npu_value *with_type(npu_lowering *l, const npu_value *value, npu_dtype type)
{
    return npu_value_of(l, type, &value->shape, value->term);
}

/* From three inputs: codes, scale and zero point. The result is float32. */
static npu_value *dequantize_at(npu_lowering *l, int input, int64_t axis)
{
    npu_value *codes = npu_node_input(l, input);
    need_codes(l, codes->type, CODES | 1 << NPU_I32);
    npu_value *scale = scale_at(l, input + 1, codes, axis);
    return with_type(
        l, npu_dequantize(l, codes, scale, zero_at(l, input + 2, codes, axis, codes->type)),
        NPU_F32);
}

/* By two inputs: scale and zero point. `type` is for when there is no zero point. */
static npu_value *quantize_at(npu_lowering *l, npu_value *x, int input, int64_t axis,
                              npu_dtype type)
{
    const npu_value *zero = npu_node_optional(l, input + 1);
    type = zero ? zero->type : type;
    need_codes(l, type, CODES);
    npu_value *scale = scale_at(l, input, x, axis);
    return npu_quantize(l, x, scale, zero_at(l, input + 1, x, axis, type), type);
}

static npu_dtype type_attribute(npu_lowering *l, const char *name, npu_dtype fallback)
{
    int64_t type = npu_attr_int(l, name, 0);
    return type ? npu_onnx_type(l->scope, type, name) : fallback;
}

static npu_value *lower_quantize(npu_lowering *l)
{
    npu_value *x = l->inputs[0];
    if (type_attribute(l, "precision", NPU_F32) != NPU_F32)
        NPU_UNSUPPORTED(l, "attribute 'precision' is not float32, in which it would divide");
    if (x->type == NPU_I32)
        x = npu_value_of(l, NPU_F32, &x->shape, npu_term1(l, NPU_IR_FROM_INT, x->term));
    return quantize_at(l, x, 1, npu_attr_int(l, "axis", 1),
                       type_attribute(l, "output_dtype", NPU_U8));
}

static npu_value *lower_dequantize(npu_lowering *l)
{
    npu_value *y = dequantize_at(l, 0, npu_attr_int(l, "axis", 1));
    npu_dtype type = type_attribute(l, "output_dtype", l->inputs[1]->type);
    if (!npu_dtype_is_float(type))
        NPU_INVALID(l, "'output_dtype' is %s; expected a float", npu_dtype_name(type));
    return with_type(l, y, type);
}

/* An int32 bias in units of the product of the scales of inputs 0 and 3. NULL if absent. */
static npu_value *product_bias(npu_lowering *l, int input, double factor)
{
    npu_value *bias = npu_node_optional(l, input);
    if (!bias)
        return NULL;
    if (bias->type != NPU_I32)
        NPU_INVALID(l, "its bias has type %s; expected int32", npu_dtype_name(bias->type));
    npu_value *a = with_type(l, scale_at(l, 1, bias, -1), NPU_F32);
    npu_value *unit = npu_value_binary(l, NPU_IR_FMUL, a, scale_at(l, 4, bias, -1));
    unit = npu_value_binary(l, NPU_IR_FMUL, unit, npu_value_scalar(l, NPU_F32, factor));
    npu_shape shape = npu_shape_common(l, &bias->shape, &unit->shape);
    return npu_dequantize(l, npu_value_broadcast(l, bias, &shape), unit, NULL);
}

/* Between the node's layout and ONNX's. */
static npu_value *move_channels(npu_lowering *l, npu_value *x, bool to_front)
{
    int last = x->shape.rank - 1;
    if (last < 2 || !npu_attr_int(l, "channels_last", 0))
        return x;
    return to_front ? npu_ops_move_axis(l, x, last, 1) : npu_ops_move_axis(l, x, 1, last);
}

static npu_value *lower_qlinear_conv(npu_lowering *l)
{
    npu_value *x = move_channels(l, dequantize_at(l, 0, 1), true),
              *weights = dequantize_at(l, 3, 0);
    npu_value *y = npu_ops_conv(l, x, weights, product_bias(l, 8, 1));
    return move_channels(l, quantize_at(l, y, 6, 1, NPU_U8), false);
}

static npu_value *lower_qlinear_matmul(npu_lowering *l)
{
    npu_value *a = dequantize_at(l, 0, -2), *b = dequantize_at(l, 3, -1);
    return quantize_at(l, npu_ops_matmul(l, a, b), 6, -2, NPU_U8);
}

static npu_value *lower_qgemm(npu_lowering *l)
{
    npu_value *a = dequantize_at(l, 0, 0), *b = dequantize_at(l, 3, !npu_attr_int(l, "transB", 0));
    npu_value *y = npu_ops_gemm(l, a, b, product_bias(l, 6, npu_attr_float(l, "alpha", 1)));
    return npu_node_optional(l, 7) ? quantize_at(l, y, 7, 1, l->inputs[0]->type) : y;
}

/* Runs a float operator's lowering on other inputs than the node's. */
static npu_value *lower_on(npu_lowering *l, npu_lower_fn *lower, npu_value **inputs, int count)
{
    npu_value **own = l->inputs;
    int own_count = l->input_count;
    l->inputs = inputs;
    l->input_count = count;
    npu_value *y = lower(l);
    l->inputs = own;
    l->input_count = own_count;
    return y;
}

/* Dequantizes, runs the row's `inner` and quantizes, for inputs of the form: value, scale and zero
 * point of each operand; then the result's scale and zero point. */
static npu_value *lower_qlinear(npu_lowering *l)
{
    const npu_operator *row = npu_operator_current(l);
    int count = row->inputs.most / 3;
    npu_value **operands = NPU_NEW(l->scope, npu_value *, (size_t)count);
    for (int i = 0; i < count; i++)
        operands[i] = move_channels(l, dequantize_at(l, 3 * i, 1), true);
    l->opset = INNER_OPSET;
    npu_value *y = move_channels(l, lower_on(l, row->with.inner, operands, count), false);
    return quantize_at(l, y, 3 * count, 1, l->inputs[0]->type);
}

static npu_value *mean_over_axes(npu_lowering *l)
{
    int rank = l->inputs[0]->shape.rank;
    unsigned axes = npu_node_axes(l, npu_attr_ints(l, "axes"), rank);
    axes = axes ? axes : (1U << rank) - 1;
    return npu_ops_squeeze(l, npu_ops_mean(l, l->inputs[0], axes),
                           npu_attr_int(l, "keepdims", 1) ? 0 : axes);
}

static npu_value *lower_qlinear_where(npu_lowering *l)
{
    npu_value *chosen = dequantize_at(l, 1, 1), *other = dequantize_at(l, 4, 1);
    return quantize_at(l, npu_ops_where(l, l->inputs[0], chosen, other), 7, 1, l->inputs[1]->type);
}

static npu_value *lower_qlinear_concat(npu_lowering *l)
{
    int count = (int)npu_max(l->input_count / 3, 1);
    npu_value **parts = NPU_NEW(l->scope, npu_value *, (size_t)count);
    for (int i = 0; i < count; i++)
        parts[i] = quantize_at(l, dequantize_at(l, 2 + 3 * i, 1), 0, 1, l->inputs[2]->type);
    int axis = npu_node_axis(l, npu_attr_int(l, "axis", 1), parts[0]->shape.rank);
    return npu_value_concat(l, parts, count, axis);
}

// clang-format off
const npu_operator npu_quantized_operators[] = {
    {"QuantizeLinear", lower_quantize, {3, NPU_FLOATS | 1 << NPU_I32, 1},
     .attributes = "axis block_size output_dtype precision saturate"},
    {"DequantizeLinear", lower_dequantize, {3, CODES | 1 << NPU_I32, 1},
     .attributes = "axis block_size output_dtype"},
    {"QLinearConv", lower_qlinear_conv, {9, NPU_BYTES, 1},
     .attributes = NPU_WINDOW_ATTRIBUTES " group"},
    {"QLinearMatMul", lower_qlinear_matmul, {8, NPU_BYTES, 1}, .attributes = ""},
    {"com.microsoft.QuantizeLinear", lower_quantize, {3, NPU_FLOATS, 1}, .attributes = "axis"},
    {"com.microsoft.DequantizeLinear", lower_dequantize, {3, CODES | 1 << NPU_I32, 1},
     .attributes = "axis"},
    {"com.microsoft.QGemm", lower_qgemm, {9, NPU_BYTES, 1}, .attributes = "alpha transA transB"},
    {"com.microsoft.QLinearConcat", lower_qlinear_concat, {NPU_MANY, NPU_FLOATS, 1},
     .attributes = "axis"},
    {"com.microsoft.QLinearAdd", lower_qlinear, {8, NPU_BYTES, 1}, "",
     {NPU_KINDS(FADD, ADD, ADD), .inner = npu_lower_arithmetic}},
    {"com.microsoft.QLinearMul", lower_qlinear, {8, NPU_BYTES, 1}, "",
     {NPU_KINDS(FMUL, MUL, MUL), .inner = npu_lower_arithmetic}},
    {"com.microsoft.QLinearAveragePool", lower_qlinear, {5, NPU_BYTES, 1},
     NPU_WINDOW_ATTRIBUTES " ceil_mode channels_last count_include_pad",
     {.inner = npu_lower_qlinear_average_pool}},
    {"com.microsoft.QLinearGlobalAveragePool", lower_qlinear, {5, NPU_BYTES, 1},
     "channels_last", {.inner = npu_lower_global_average_pool}},
    {"com.microsoft.QLinearSoftmax", lower_qlinear, {5, NPU_BYTES, 1}, "axis opset",
     {.inner = npu_lower_qlinear_softmax}},
    {"com.microsoft.QLinearSigmoid", lower_qlinear, {5, NPU_BYTES, 1}, "",
     {.inner = npu_lower_function, .function = npu_term_sigmoid}},
    {"com.microsoft.QLinearLeakyRelu", lower_qlinear, {5, NPU_BYTES, 1}, "alpha",
     {.inner = npu_lower_function, .function = npu_term_leaky_relu}},
    {"com.microsoft.QLinearReduceMean", lower_qlinear, {5, NPU_BYTES, 1}, "axes keepdims",
     {.inner = mean_over_axes}},
    {"com.microsoft.QLinearWhere", lower_qlinear_where, {9, 1 << NPU_BOOL, 1}, .attributes = ""},
    {"com.microsoft.QLinearConv", lower_qlinear_conv, {9, NPU_BYTES, 1},
     .attributes = NPU_WINDOW_ATTRIBUTES " channels_last group"},
    {0},
};
// clang-format on
