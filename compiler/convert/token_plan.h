/* Planning a model that is made of matrix products, such as a transformer. Only those products and
 * the embeddings change, and their activations need no fixed range. */
#ifndef NPU_COMPILER_CONVERT_TOKEN_PLAN_H
#define NPU_COMPILER_CONVERT_TOKEN_PLAN_H

#include "compiler/convert/conversion.h"

/* Takes over every node that is planned as int8, or with narrow weights, but for the int8 ones of
 * its convolutional parts. */
void npu_plan_tokens(npu_conversion *plan);

/* Whether the tensor's channels are worth observing, if there is calibration. */
bool npu_has_smoothing(const npu_conversion *plan, const npu_edge *tensor);

/* `mean_squares` has a number for each channel, and is borrowed. */
void npu_conversion_set_channels(npu_conversion *plan, const npu_edge *tensor,
                                 const double *mean_squares);

#endif
