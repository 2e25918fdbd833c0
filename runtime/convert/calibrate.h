/* The ranges that a conversion needs. */
#ifndef NPU_RUNTIME_CONVERT_CALIBRATE_H
#define NPU_RUNTIME_CONVERT_CALIBRATE_H

#include "compiler/convert/conversion.h"
#include "runtime/convert/prepared.h"

/* Each comes from the range file, or else from the calibration samples. With neither they come from
 * `inputs`, and from seeded ones for those that are not given. */
void npu_find_ranges(npu_scope *scope, npu_conversion *plan, npu_prepared *prepared,
                     const gpnpu_inputs *inputs, const gpnpu_options *options);

/* Keeps the nodes out of fp16 that the calibration samples or `inputs` make overflow. */
void npu_fit_halves(npu_scope *scope, npu_conversion *plan, npu_prepared *prepared,
                    const gpnpu_inputs *inputs, const gpnpu_options *options);

#endif
