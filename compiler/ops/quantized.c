/* Quantization, and the operators on codes. Each of those is rewritten as the float operator
 * between a dequantization and a quantization, which then fuse as they do in a QDQ model. */
#include "base/low_bit.h"
#include "compiler/lower/compact.h"
#include "compiler/lower/small_float.h"
#include "compiler/ops/kit/parts.h"
#include "compiler/ops/ops.h"
#include "compiler/ops/table.h"

enum { CODES = NPU_BYTES | 1 << NPU_I16 | 1 << NPU_U16 | (NPU_LOW_BIT_TYPES ^ 1 << NPU_F8_E8M0) };

/* Repeats each element along an axis, for a tensor that has `size` elements there. */
static npu_value *repeat_blocks(npu_lowering *l, npu_value *blocks, int axis, int64_t size)
{
    int64_t block = npu_min(npu_attr_int(l->node, "block_size", 0), npu_max(size, 1));
    npu_shape split = blocks->shape, joined = blocks->shape;
    if (block < 1 || axis >= split.rank || split.dims[axis] != npu_ceil_div(size, block))
        NPU_INVALID(l, "a parameter of shape %s does not fit 'block_size'",
                    npu_shape_text(&split).text);
    if (split.dims[axis] == 1)
        return blocks;
    if (block > 1 && npu_value_count(blocks) && npu_value_is_constant(l, blocks))
        return npu_value_repeat_blocks(l, blocks, axis, block, size);
    npu_shape_insert(l->scope, &split, axis + 1, 1);
    blocks = npu_value_reshape(l, blocks, &split);
    split.dims[axis + 1] = block;
    joined.dims[axis] *= block;
    blocks = npu_value_reshape(l, npu_value_broadcast(l, blocks, &split), &joined);
    return npu_value_slice(l, blocks, axis, 0, size);
}

/* A scale or zero point, shaped to broadcast to the first input. NULL if it is absent. */
static npu_value *parameter(npu_lowering *l, int input)
{
    npu_value *value = npu_ops_decoded(l, input);
    const npu_shape *shape = &l->inputs[0]->shape;
    if (!value)
        return NULL;
    const npu_ir_constant *elements = l->node->inputs.items[input]->elements;
    if (elements && npu_ir_constant_only_element(elements) && npu_value_count(value) > 1 &&
        !npu_dtype_is_float(value->type))
        return npu_value_constant(l, NULL, &(npu_shape){0}, npu_ir_constant_only_element(elements));
    if (npu_value_count(value) == 1)
        return npu_value_reshape(l, value, &(npu_shape){0});
    int along = npu_node_own_axis(l->node, 1);
    if (npu_attr_int(l->node, "block_size", 0))
        return repeat_blocks(l, value, along, shape->dims[along]);
    return value->shape.rank == 1 ? npu_value_align(l, value, along, shape->rank) : value;
}

static void check_parameters(const npu_node *node, npu_dtype codes)
{
    const npu_edge *scale = npu_node_input(node, 1), *zero = npu_node_optional(node, 2);
    if (!npu_dtype_is_float(scale->type))
        NPU_UNSUPPORTED(node, "its scale has type %s; expected a float",
                        npu_dtype_name(scale->type));
    if (zero && zero->type != codes)
        NPU_INVALID(node, "its zero point has type %s; expected %s", npu_dtype_name(zero->type),
                    npu_dtype_name(codes));
}

static void infer_quantize(npu_node *node)
{
    if (npu_attr_type(node, "precision", NPU_F32) != NPU_F32)
        NPU_UNSUPPORTED(node, "attribute 'precision' is not float32, in which it would divide");
    npu_dtype type = npu_attr_type(node, "output_dtype", NPU_U8);
    type = npu_node_optional(node, 2) ? npu_input_type(node, 2) : type;
    if (!(CODES >> type & 1))
        NPU_UNSUPPORTED(
            node, "its codes have type %s; expected integers of 2 to 16 bits, float8 or float4",
            npu_dtype_name(type));
    check_parameters(node, type);
    npu_give(node, 0, type, *npu_input_shape(node, 0));
}

static npu_value *lower_quantize(npu_lowering *l)
{
    npu_value *x = l->inputs[0], *scale = parameter(l, 1);
    if (x->type == NPU_I32)
        x = npu_value_of(l, NPU_F32, &x->shape, npu_term1(l, NPU_IR_FROM_INT, x->term));
    npu_dtype type = npu_result(l)->type;
    npu_value *zero = parameter(l, 2);
    if (npu_dtype_is_float(type)) {
        x = npu_value_binary(l, NPU_IR_FDIV, npu_ops_retype(l, x, NPU_F32), scale);
        return npu_value_encode(l, zero ? npu_value_binary(l, NPU_IR_FADD, x, zero) : x,
                                (npu_encoding){type, npu_attr_int(l->node, "saturate", 1) != 0, 0});
    }
    npu_value *codes = npu_quantize(l, x, scale, zero, npu_dtype_holder(type));
    if (codes->type == type)
        return codes;
    npu_term *clamped =
        OP2(MIN, OP2(MAX, codes->term, WHOLE(npu_dtype_min(type))), WHOLE(npu_dtype_max(type)));
    return npu_value_of(l, codes->type, &codes->shape, clamped);
}

static void infer_dequantize(npu_node *node)
{
    check_parameters(node, npu_input_type(node, 0));
    npu_dtype type = npu_attr_type(node, "output_dtype", npu_input_type(node, 1));
    if (!(NPU_FLOATS >> type & 1))
        NPU_INVALID(node, "'output_dtype' is %s; expected a float of 16 bits or more",
                    npu_dtype_name(type));
    npu_give(node, 0, type, *npu_input_shape(node, 0));
}

static npu_value *lower_dequantize(npu_lowering *l)
{
    npu_value *scale = parameter(l, 1);
    return npu_ops_retype(l, npu_dequantize(l, npu_ops_decoded(l, 0), scale, parameter(l, 2)),
                          npu_result(l)->type);
}

/* From three inputs: codes, scale and zero point. The result is float32. */
static npu_edge *dequantized(npu_node *node, size_t input, int64_t axis)
{
    npu_node *part = NPU_PART(node, "DequantizeLinear", NULL, npu_node_input(node, input),
                              npu_node_input(node, input + 1), npu_node_optional(node, input + 2));
    npu_set_int(part, "axis", axis);
    npu_set_int(part, "output_dtype", NPU_F32);
    return npu_part_result(part);
}

/* By two inputs: scale and zero point. `type` is for when there is no zero point. */
static npu_edge *quantized(npu_node *node, npu_edge *x, size_t input, int64_t axis, npu_dtype type)
{
    npu_node *part = NPU_PART(node, "QuantizeLinear", NULL, x, npu_node_input(node, input),
                              npu_node_optional(node, input + 1));
    npu_set_int(part, "axis", axis);
    npu_set_int(part, "output_dtype", type);
    return npu_part_result(part);
}

/* The last part then gives the node's own result. */
static void finish(npu_node *node)
{
    npu_part_gives(node, 0, npu_part_result(node->parts.items[node->parts.count - 1]));
}

/* An int32 bias in units of the product of the scales of inputs 0 and 3. NULL if absent. */
static npu_edge *product_bias(npu_node *node, size_t input)
{
    npu_edge *bias = npu_node_optional(node, input), *b_scale = npu_node_input(node, 4);
    if (!bias)
        return NULL;
    if (bias->type != NPU_I32)
        NPU_INVALID(node, "its bias has type %s; expected int32", npu_dtype_name(bias->type));
    npu_edge *unit = NPU_OP(node, "Mul", npu_node_input(node, 1), b_scale);
    float alpha = npu_attr_float(node, "alpha", 1);
    if (alpha != 1)
        unit = NPU_OP(node, "Mul", unit, npu_part_number(node, NPU_F32, alpha));
    npu_shape shape = npu_shape_common(node->scope, &bias->shape, &b_scale->shape);
    if (!npu_shape_equal(&shape, &bias->shape))
        bias = NPU_OP(node, "Expand", bias, npu_part_list(node, shape));
    npu_node *part = NPU_PART(node, "DequantizeLinear", NULL, bias, unit);
    npu_set_int(part, "axis", -1);
    return npu_part_result(part);
}

static bool has_channels_last(const npu_node *node)
{
    return npu_attr_int(node, "channels_last", npu_node_is(node, "com.microsoft.NhwcMaxPool"));
}

/* From ONNX's order of axes to the node's. */
static npu_order own_order(const npu_node *node)
{
    return has_channels_last(node) ? npu_order_channels_last(npu_input_shape(node, 0)->rank)
                                   : npu_order_row_major();
}

static npu_edge *move_channels(npu_node *node, npu_edge *x, bool to_front)
{
    npu_shape perm = {.rank = npu_input_shape(node, 0)->rank};
    if (perm.rank < 3 || !has_channels_last(node))
        return x;
    npu_order order = to_front ? npu_order_inverse(own_order(node), perm.rank) : own_order(node);
    for (int d = 0; d < perm.rank; d++)
        perm.dims[d] = order.axes[d];
    return npu_part_transpose(node, x, perm);
}

static void infer_qlinear_conv(npu_node *node)
{
    npu_edge *inputs[3] = {move_channels(node, dequantized(node, 0, 1), true)};
    inputs[1] = dequantized(node, 3, 0);
    inputs[2] = product_bias(node, 8);
    move_channels(node,
                  quantized(node, npu_part_result(npu_part_inner(node, inputs, 3)), 6, 1, NPU_U8),
                  false);
    finish(node);
}

static void infer_qlinear_matmul(npu_node *node)
{
    npu_edge *inputs[2] = {dequantized(node, 0, -2)};
    inputs[1] = dequantized(node, 3, -1);
    quantized(node, npu_part_result(npu_part_inner(node, inputs, 2)), 6, -2, NPU_U8);
    finish(node);
}

static void infer_qgemm(npu_node *node)
{
    npu_edge *inputs[3] = {dequantized(node, 0, 0)};
    inputs[1] = dequantized(node, 3, !npu_attr_int(node, "transB", 0));
    inputs[2] = product_bias(node, 6);
    npu_edge *y = npu_part_result(npu_part_inner(node, inputs, 3));
    if (npu_node_optional(node, 7))
        quantized(node, y, 7, 1, npu_input_type(node, 0));
    finish(node);
}

/* For inputs of the form: value, scale and zero point of each operand; then the result's scale and
 * zero point. Returns the float operator. */
static npu_node *rewrite_qlinear(npu_node *node)
{
    size_t count = (size_t)node->row->inputs.most / 3;
    npu_edge *inputs[2] = {0};
    for (size_t i = 0; i < count; i++)
        inputs[i] = move_channels(node, dequantized(node, 3 * i, 1), true);
    npu_node *inner = npu_part_inner(node, inputs, count);
    quantized(node, move_channels(node, npu_part_result(inner), false), 3 * count, 1,
              npu_input_type(node, 0));
    finish(node);
    return inner;
}

static void infer_qlinear(npu_node *node)
{
    rewrite_qlinear(node);
}

/* An attribute says which Softmax it is, but its default axis is the last in all of them. */
static void infer_qlinear_softmax(npu_node *node)
{
    npu_node *softmax = rewrite_qlinear(node);
    softmax->opset = npu_attr_int(node, "opset", 13) < 13 ? 11 : 13;
    if (!NPU_ATTR(node, "axis", INT))
        npu_set_int(softmax, "axis", -1);
}

/* What `ceil_mode` adds past the end counts as padding here, as in ONNX Runtime. */
static void infer_qlinear_average_pool(npu_node *node)
{
    npu_node *pool = rewrite_qlinear(node);
    if (!npu_attr_int(node, "ceil_mode", 0))
        return;
    const npu_shape *own = npu_node_need_rank(node, 0, "its input", 3, NPU_MAX_RANK);
    npu_shape x = npu_shape_transposed(own, npu_order_inverse(own_order(node), own->rank));
    npu_window window = npu_ops_window(node, &x, npu_attr_ints(node, "kernel_shape"));
    int64_t pads[2 * NPU_MAX_RANK];
    for (int d = 2; d < x.rank; d++) {
        const struct npu_window_axis *axis = &window.axes[d];
        int64_t end = (axis->outputs - 1) * axis->stride + (axis->kernel - 1) * axis->dilation + 1;
        pads[d - 2] = axis->pad_before;
        pads[x.rank + d - 4] = npu_max(end - axis->pad_before - x.dims[d], 0);
    }
    npu_take_attribute(pool, "ceil_mode");
    npu_take_attribute(pool, "auto_pad");
    npu_take_attribute(pool, "pads");
    npu_set_numbers(pool, "pads", NPU_ATTRIBUTE_INTS, pads, 2 * (size_t)(x.rank - 2));
}

static void infer_channels_last_pool(npu_node *node)
{
    npu_node_need_rank(node, 0, "its input", 3, NPU_MAX_RANK);
    npu_edge *x = move_channels(node, npu_node_input(node, 0), true);
    move_channels(node, npu_part_result(npu_part_inner(node, &x, 1)), false);
    finish(node);
}

static void infer_qlinear_where(npu_node *node)
{
    npu_edge *inputs[3] = {npu_node_input(node, 0), dequantized(node, 1, 1)};
    inputs[2] = dequantized(node, 4, 1);
    quantized(node, npu_part_result(npu_part_inner(node, inputs, 3)), 7, 1,
              npu_input_type(node, 1));
    finish(node);
}

static void infer_qlinear_concat(npu_node *node)
{
    size_t count = node->inputs.count / 3;
    npu_edge **codes = NPU_NEW(node->scope, npu_edge *, count);
    for (size_t i = 0; i < count; i++)
        codes[i] = quantized(node, dequantized(node, 2 + 3 * i, 1), 0, 1, npu_input_type(node, 2));
    npu_node *concat = npu_part_inner(node, codes, count);
    if (!NPU_ATTR(node, "axis", INT))
        npu_set_int(concat, "axis", 1);
    finish(node);
}

// clang-format off
#define QUANTIZE(name, types, attributes) \
    {name, infer_quantize, lower_quantize, {2, 3, types, 1}, attributes, .traits = NPU_QUANTIZES | NPU_KEEPS_TYPES}
#define DEQUANTIZE(name, attributes) \
    {name, infer_dequantize, lower_dequantize, {2, 3, CODES | 1 << NPU_I32, 1}, attributes, \
     .traits = NPU_DEQUANTIZES | NPU_KEEPS_TYPES}
#define ON_CODES(name, infer, most, attributes, of_floats) \
    {name, infer, NULL, {1, most, NPU_BYTES, 1}, attributes, NPU_KEEPS_TYPES, .with.inner = (of_floats)}
#define QLINEAR(name, infer, most, attributes) ON_CODES("com.microsoft.QLinear" name, infer, most, attributes, name)

const npu_operator npu_quantized_operators[] = {
    QUANTIZE("QuantizeLinear", NPU_FLOATS | 1 << NPU_I32, "axis block_size output_dtype precision saturate"),
    DEQUANTIZE("DequantizeLinear", "axis block_size output_dtype"),
    ON_CODES("QLinearConv", infer_qlinear_conv, 9, NPU_WINDOW_ATTRIBUTES " group", "Conv"),
    ON_CODES("QLinearMatMul", infer_qlinear_matmul, 8, "", "MatMul"),
    QUANTIZE("com.microsoft.QuantizeLinear", NPU_FLOATS, "axis"),
    DEQUANTIZE("com.microsoft.DequantizeLinear", "axis"),
    ON_CODES("com.microsoft.QGemm", infer_qgemm, 9, "alpha transA transB", "Gemm"),
    ON_CODES("com.microsoft.NhwcMaxPool", infer_channels_last_pool, 1, NPU_WINDOW_ATTRIBUTES " ceil_mode", "MaxPool"),
    QLINEAR("Add", infer_qlinear, 8, ""),
    QLINEAR("Mul", infer_qlinear, 8, ""),
    QLINEAR("AveragePool", infer_qlinear_average_pool, 5,
            NPU_WINDOW_ATTRIBUTES " ceil_mode channels_last count_include_pad"),
    QLINEAR("GlobalAveragePool", infer_qlinear, 5, "channels_last"),
    QLINEAR("Softmax", infer_qlinear_softmax, 5, "axis opset"),
    QLINEAR("Sigmoid", infer_qlinear, 5, ""),
    QLINEAR("LeakyRelu", infer_qlinear, 5, "alpha"),
    QLINEAR("ReduceMean", infer_qlinear, 5, "axes keepdims"),
    QLINEAR("Conv", infer_qlinear_conv, 9, NPU_WINDOW_ATTRIBUTES " channels_last group"),
    {"com.microsoft.QLinearConcat", infer_qlinear_concat, NULL, {1, NPU_MANY, NPU_FLOATS, 1}, "axis",
     NPU_KEEPS_TYPES, .with.inner = "Concat"},
    {"com.microsoft.QLinearWhere", infer_qlinear_where, NULL, {1, 9, 1 << NPU_BOOL, 1},
     .traits = NPU_KEEPS_TYPES, .with.inner = "Where"},
    {0},
};
// clang-format on
