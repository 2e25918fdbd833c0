/* Calibration for a model whose activations need no ranges: how large each channel is. */
#ifndef NPU_RUNTIME_CONVERT_CHANNELS_H
#define NPU_RUNTIME_CONVERT_CHANNELS_H

#include "runtime/convert/prepared.h"

/* Runs the float model on the samples, if there are any, and gives the plan what it sees. */
void npu_observe_channels(npu_scope *scope, npu_prepared *prepared, const gpnpu_inputs *inputs,
                          const gpnpu_options *options);

#endif
