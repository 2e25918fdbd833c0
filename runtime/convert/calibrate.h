/* The ranges that a conversion needs. */
#ifndef NPU_RUNTIME_CONVERT_CALIBRATE_H
#define NPU_RUNTIME_CONVERT_CALIBRATE_H

#include "runtime/convert/prepare.h"

/* Each comes from the range file, or else from the calibration inputs. With neither they come from
 * seeded inputs, and there is a notice. `inputs` gives the settings for images. */
void npu_find_ranges(npu_scope *scope, npu_conversion *plan, npu_prepared *prepared,
                     const gpnpu_inputs *inputs, const gpnpu_options *options);

#endif
