/* The calibration samples of one input. */
#ifndef NPU_RUNTIME_CONVERT_SERIES_H
#define NPU_RUNTIME_CONVERT_SERIES_H

#include "base/scope.h"
#include "base/tensor.h"

/* A tensor, or a file that is read when its turn comes. */
typedef struct {
    npu_tensor tensor;
    const char *origin;
} npu_sample;

typedef NPU_VEC(npu_sample) npu_series;

#endif
