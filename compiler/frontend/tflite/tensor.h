/* A tensor as a TFLite file describes it. */
#ifndef NPU_COMPILER_FRONTEND_TFLITE_TENSOR_H
#define NPU_COMPILER_FRONTEND_TFLITE_TENSOR_H

#include "compiler/frontend/tflite/flatbuffer.h"
#include "compiler/graph/graph.h"

typedef struct {
    const char *name;
    npu_dtype type;       /* int8 for 4-bit weights, whose elements are int4 */
    bool is_complex;      /* then its edge has one more axis: the real and the imaginary part */
    bool is_state;        /* an operator keeps something in it, from zero */
    const char *obstacle; /* why it cannot be used, as "string tensors"; or NULL */
    npu_shape shape;      /* as it was saved */
    npu_shape signature;  /* the same, with NPU_OPEN for what may change or is not known */

    /* It holds codes if it has scales. Several of them lie along `axis`. */
    int64_t scale_count;
    const float *scales;
    const int64_t *zeros;
    int axis;

    npu_ir_constant *elements; /* NULL unless the file has them */

    /* Kept by the reader. */
    npu_edge *edge;
    bool is_written;
    const char *variable; /* that it is a handle to, or NULL */
} npu_tflite_tensor;

/* `buffers` are the model's. No element is read. */
npu_tflite_tensor npu_tflite_read_tensor(npu_flat_table table, npu_flat_list buffers);

/* The size of an axis, if no input's shape can change it. Otherwise NPU_OPEN. */
int64_t npu_tflite_known_size(const npu_tflite_tensor *tensor, int axis);

#endif
