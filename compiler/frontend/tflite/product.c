#include "compiler/frontend/tflite/product.h"

bool npu_tflite_is_dynamic(const npu_tflite_tensor *x, const npu_tflite_tensor *weights)
{
    return x->type == NPU_F32 && weights->scale_count && npu_dtype_bytes(weights->type) == 1;
}

/* The last axis first, so that the whole array shares the work. */
static npu_edge *extreme(npu_tflite_op *op, const char *type, npu_edge *x, npu_shape axes)
{
    axes.rank--;
    x = NODE(type, x, LIST(axes.dims[axes.rank]));
    return axes.rank ? NODE(type, x, npu_tflite_list(op, axes)) : x;
}

/* A range of nothing has the scale 1. */
static npu_edge *scale_of(npu_tflite_op *op, npu_edge *range, int steps)
{
    return NODE("Where", NODE("Equal", range, FLOAT(0)), FLOAT(1),
                NODE("Div", range, FLOAT(steps)));
}

npu_tflite_dynamic npu_tflite_quantize_dynamically(npu_tflite_op *op, npu_edge *x, npu_shape axes,
                                                   bool is_asymmetric)
{
    npu_tflite_dynamic q = {0};
    if (is_asymmetric) {
        npu_edge *least = NODE("Min", extreme(op, "ReduceMin", x, axes), FLOAT(0));
        npu_edge *most = NODE("Max", extreme(op, "ReduceMax", x, axes), FLOAT(0));
        q.scale = scale_of(op, NODE("Sub", most, least), UINT8_MAX);
        q.zero = NODE("Round", NODE("Sub", FLOAT(INT8_MIN), NODE("Div", least, q.scale)));
    } else {
        q.scale = scale_of(op, extreme(op, "ReduceMax", NODE("Abs", x), axes), INT8_MAX);
    }
    npu_edge *steps = NODE("Mul", x, NODE("Reciprocal", q.scale));
    steps = q.zero ? NODE("Add", steps, q.zero) : steps;
    q.codes = NODE("QuantizeLinear", steps, FLOAT(1), npu_tflite_scalar(op, NPU_I8, 0));
    return q;
}

npu_edge *npu_tflite_dynamic_weights(npu_tflite_op *op, npu_tflite_tensor *weights, int axis)
{
    if (weights->scale_count > 1 && weights->axis != axis)
        NPU_UNSUPPORTED(op, "scales along axis %d of its weights", weights->axis);
    npu_edge *codes = npu_tflite_stored(op, weights);
    /* The first converter called them uint8. */
    if (weights->type == NPU_U8)
        return CAST(codes, NPU_I8);
    for (int64_t i = 0; i < weights->scale_count; i++)
        if (weights->zeros[i])
            NPU_UNSUPPORTED(op, "a float input and weights that have a zero point");
    return codes;
}

npu_edge *npu_tflite_rescale(npu_tflite_op *op, npu_edge *sums, npu_tflite_dynamic x,
                             npu_edge *totals, npu_edge *weight_scales)
{
    if (x.zero)
        sums = NODE("Sub", sums, NODE("Mul", CAST(x.zero, NPU_I32), totals));
    return NODE("Mul", CAST(sums, NPU_F32), NODE("Mul", x.scale, weight_scales));
}

/* TFLite adds an integer bias to the sums, whatever scale the file gives it. */
npu_edge *npu_tflite_bias(npu_tflite_op *op, npu_tflite_tensor *bias, const npu_tflite_tensor *x,
                          const npu_tflite_tensor *weights)
{
    if (!bias)
        return NULL;
    npu_edge *stored = npu_tflite_stored(op, bias);
    if (npu_dtype_is_float(bias->type))
        return stored;
    if (x->scale_count != 1 || !weights->scale_count)
        NPU_INVALID(op, "its bias is %s, but its input or its weights have no single scale",
                    npu_dtype_name(bias->type));
    size_t count = (size_t)weights->scale_count;
    float *scales = NPU_NEW(op->scope, float, count);
    for (size_t i = 0; i < count; i++)
        scales[i] = x->scales[0] * weights->scales[i];
    npu_tflite_tensor units = {.type = bias->type,
                               .scale_count = weights->scale_count,
                               .scales = scales,
                               .zeros = NPU_NEW(op->scope, int64_t, count)};
    return npu_tflite_dequantize(op, stored, &units);
}

npu_tflite_dense npu_tflite_dense_of(npu_tflite_op *op, const npu_tflite_tensor *x,
                                     npu_tflite_tensor *weights, npu_tflite_tensor *bias,
                                     bool is_asymmetric)
{
    npu_tflite_dense layer = {.bias = npu_tflite_bias(op, bias, x, weights)};
    bool is_dynamic = npu_tflite_is_dynamic(x, weights);
    npu_edge *rows =
        is_dynamic ? npu_tflite_dynamic_weights(op, weights, 0) : npu_tflite_real(op, weights);
    layer.matrix = npu_tflite_transpose(op, rows, NPU_DIMS(1, 0));
    if (is_dynamic)
        layer.scales = npu_tflite_scales(op, weights);
    if (is_dynamic && is_asymmetric)
        layer.totals = WITH(NODE("ReduceSum", CAST(rows, NPU_I32), LIST(1)), "keepdims", 0);
    return layer;
}

npu_edge *npu_tflite_apply_dense(npu_tflite_op *op, const npu_tflite_dense *layer, npu_edge *x)
{
    npu_edge *y;
    if (layer->scales) {
        npu_tflite_dynamic q = npu_tflite_quantize_dynamically(op, x, NPU_DIMS(-1), layer->totals);
        y = NODE("MatMulInteger", q.codes, layer->matrix);
        y = npu_tflite_rescale(op, y, q, layer->totals, layer->scales);
    } else {
        y = NODE("MatMul", x, layer->matrix);
    }
    return layer->bias ? NODE("Add", y, layer->bias) : y;
}
