/* Products with weights, in TFLite's three forms: floats, codes, and dynamic range. In the last,
 * the weights are codes and the input is floats, which are quantized as the model runs. */
#ifndef NPU_COMPILER_FRONTEND_TFLITE_PRODUCT_H
#define NPU_COMPILER_FRONTEND_TFLITE_PRODUCT_H

#include "compiler/frontend/tflite/operator.h"

bool npu_tflite_is_dynamic(const npu_tflite_tensor *x, const npu_tflite_tensor *weights);

/* x is about (codes - zero) * scale. */
typedef struct {
    npu_edge *codes, *scale;
    npu_edge *zero; /* a float; NULL if the range is symmetric */
} npu_tflite_dynamic;

/* With one range for all that `axes` span. */
npu_tflite_dynamic npu_tflite_quantize_dynamically(npu_tflite_op *op, npu_edge *x, npu_shape axes,
                                                   bool is_asymmetric);

/* The weights of a dynamic product, as int8. Their scales, if several, must lie along `axis`. */
npu_edge *npu_tflite_dynamic_weights(npu_tflite_op *op, npu_tflite_tensor *weights, int axis);

/* Integer sums as floats. `totals` are the weights' own sums, and are needed with a zero point. */
npu_edge *npu_tflite_rescale(npu_tflite_op *op, npu_edge *sums, npu_tflite_dynamic x,
                             npu_edge *totals, npu_edge *weight_scales);

/* As floats, or NULL if `bias` is. */
npu_edge *npu_tflite_bias(npu_tflite_op *op, npu_tflite_tensor *bias, const npu_tflite_tensor *x,
                          const npu_tflite_tensor *weights);

/* A layer's weights, [outputs][inputs], ready for any number of products. */
typedef struct {
    npu_edge *matrix, *bias;
    npu_edge *scales, *totals; /* of a dynamic one; the totals only if it is asymmetric */
} npu_tflite_dense;

npu_tflite_dense npu_tflite_dense_of(npu_tflite_op *op, const npu_tflite_tensor *x,
                                     npu_tflite_tensor *weights, npu_tflite_tensor *bias,
                                     bool is_asymmetric);
/* Along the last axis of `x`, which is floats. */
npu_edge *npu_tflite_apply_dense(npu_tflite_op *op, const npu_tflite_dense *layer, npu_edge *x);

#endif
