/* Where Resize reads along one axis, and with what weights. All of it is known when compiling. */
#ifndef NPU_COMPILER_OPS_KIT_SAMPLING_H
#define NPU_COMPILER_OPS_KIT_SAMPLING_H

#include "compiler/lower/operator.h"

typedef struct {
    enum { NPU_NEAREST, NPU_LINEAR, NPU_CUBIC } mode;
    int transform, rounding;
    double cubic_a;
    bool excludes_outside, antialias;
} npu_sampling;

typedef struct {
    int64_t inputs, outputs;
    float scale;
    float length;     /* the outputs, before they were rounded down */
    float start, end; /* of the part that is cropped, from 0 to 1 */
} npu_sampled_axis;

/* Output i is the sum over t of weights[t][i] times the input at indices[t][i]. */
typedef struct {
    int64_t taps;
    int32_t *indices;
    float *weights;   /* NULL with one tap */
    uint8_t *outside; /* for each output: whether it is extrapolated; NULL if none is */
} npu_axis_samples;

/* From the node's attributes. */
npu_sampling npu_sampling_read(const npu_node *node);
bool npu_sampling_crops(const npu_sampling *sampling);

npu_axis_samples npu_sampling_plan(npu_lowering *l, const npu_sampling *sampling,
                                   const npu_sampled_axis *axis);

#endif
