/* int8 tensors and weights, in the QDQ form that ONNX Runtime's quantizer writes.
 *
 * No weight is looked at. Each layer's scale comes from an estimate of its input's mean square. */
#ifndef NPU_COMPILER_FRONTEND_ZOO_QDQ_H
#define NPU_COMPILER_FRONTEND_ZOO_QDQ_H

#include "compiler/graph/build.h"

#define NPU_SEEDED_RMS 73.6 /* of integers uniform in [-127, 127] */

/* A square feature map or a row for each token, quantized and dequantized. */
typedef struct {
    const char *name;
    int64_t channels, side;
    float scale;
    double mean_square;
    double likeness; /* the share of the mean square that all tokens have in common */
    bool rectified;
} npu_features;

/* Without a name, and with a scale that suits the mean square. */
npu_features npu_qdq_features(int64_t channels, int64_t side, double mean_square, bool rectified);

/* NAME_SUFFIX */
const char *npu_qdq_name(npu_graph *graph, const char *name, const char *suffix);

/* Gives the name of the node's output. */
const char *npu_qdq_node(npu_graph *graph, const char *op_type, const char *name,
                         const char *const *inputs);

/* Quantizes the tensor `name` with the scale of `x`, and dequantizes it as `x.name`. */
npu_features npu_qdq_quantize(npu_graph *graph, const char *name, npu_features x);
/* The same for what the latest node gives, which `x` describes. */
npu_features npu_qdq_finish(npu_graph *graph, npu_features x);
/* Only dequantizes, with the scale of `x`. */
npu_features npu_qdq_dequantize(npu_graph *graph, const char *codes, npu_features x);

/* A Conv or Gemm whose sums, of `products` products each, have the mean square asked for. */
void npu_qdq_weighted(npu_graph *graph, const char *op_type, const char *name, npu_features x,
                      npu_shape weights, double products, double mean_square);

#endif
