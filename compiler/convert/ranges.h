/* The ranges of activations: read from a file, or observed. */
#ifndef NPU_COMPILER_CONVERT_RANGES_H
#define NPU_COMPILER_CONVERT_RANGES_H

#include "base/names.h"
#include "base/tensor.h"

typedef struct {
    double low, high;
} npu_interval;

typedef struct {
    const char *path;
    npu_names by_name; /* of npu_interval */
    NPU_VEC(const char *) names;
} npu_range_file;

/* ONNX Runtime's calibration JSON, or a map from each name to [min, max]. */
const npu_range_file *npu_ranges_load(npu_scope *scope, const char *path);

typedef struct npu_observer npu_observer;

/* The range will hold that percentage of the finite values, with as many left out on each side. */
npu_observer *npu_observer_new(npu_scope *scope, double percentile);
/* Gives whether there was a NaN. */
bool npu_observe(npu_observer *observer, npu_dtype type, const void *elements, int64_t count);
/* From 0 to 0 if no value was finite. */
npu_interval npu_observed_range(const npu_observer *observer);

#endif
