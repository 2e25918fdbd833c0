/* The options that change a model before it is compiled. */
#ifndef NPU_RUNTIME_OPTIONS_CONVERSION_H
#define NPU_RUNTIME_OPTIONS_CONVERSION_H

#include <gpnpu.h>

#include "compiler/convert/ranges.h"
#include "compiler/custom/custom_ops.h"
#include "compiler/directives/directives.h"
#include "compiler/sizes/sizes.h"

/* Zero is the default of each. */
typedef struct {
    npu_dtype precision, kv_precision; /* of the activations, and of the cache */
    int weight_bits;                   /* as in npu_precision */
    int64_t weight_block;
    npu_directives directives;
    npu_custom_ops custom;
    const npu_range_file *ranges;
    npu_string_list calibration; /* [NAME=]PATH */
    NPU_VEC(const gpnpu_inputs *) samples;
    double percentile;
    bool quantized_io;
    bool keeps_float64; /* the precision is a default, and no request to narrow float64 */
    bool trusts_inputs; /* to fit fp16, so that they are not tried when compiling */
    npu_string_list ignored, extra_outputs;
    npu_size_limits size_limits;
} npu_conversion_settings;

#endif
