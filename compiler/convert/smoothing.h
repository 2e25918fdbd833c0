/* Moving the differences between a tensor's channels partly into the weights that it meets. */
#ifndef NPU_COMPILER_CONVERT_SMOOTHING_H
#define NPU_COMPILER_CONVERT_SMOOTHING_H

#include "compiler/convert/matrix.h"

/* What is known of the size of each channel. With nothing, they are taken to be alike. */
typedef struct {
    const double *mean_squares;   /* as observed; or else */
    const npu_edge *gain, *shift; /* of the normalization that gives the tensor */
} npu_channel_sizes;

/* For each channel. */
typedef struct {
    float factor;     /* that its weights are multiplied by, and its activations divided by */
    float importance; /* of an error in its weights after that */
} npu_smoothing;

/* A lazy constant that holds those. The matrices have one depth, and are borrowed. */
npu_ir_constant *npu_smoothing_of(npu_scope *scope, npu_channel_sizes sizes,
                                  const npu_matrix *matrices, size_t count);

/* A lazy float32 constant: `multiplier` over each factor. */
npu_ir_constant *npu_smoothing_inverse(npu_scope *scope, npu_ir_constant *smoothing,
                                       float multiplier);

#endif
