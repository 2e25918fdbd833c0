/* Calibration samples, from files, folders and a caller's tensors. */
#ifndef NPU_RUNTIME_CONVERT_SAMPLES_H
#define NPU_RUNTIME_CONVERT_SAMPLES_H

#include "runtime/convert/prepared.h"
#include "runtime/convert/series.h"
#include "runtime/options/conversion.h"

typedef struct {
    npu_series *series; /* by input: `count` values, or none */
    size_t count;
    const npu_binding *batch; /* that they were cut from, or NULL */
    const npu_series *tokens; /* of a decoder that is given only those; else NULL */
} npu_samples;

/* `shapes` has the shape that each input has in this run. */
npu_samples npu_gather_samples(npu_scope *scope, const npu_prepared *prepared,
                               const npu_shape *shapes, const npu_conversion_settings *settings);

/* Gives the compilation the shape of each open input's first sample, before it shapes them. */
void npu_offer_sample_shapes(npu_scope *scope, const npu_prepared *prepared,
                             const gpnpu_inputs *inputs, const npu_conversion_settings *settings);

/* The same for a decoder that is given no shape, where any will do. */
void npu_offer_decoder_shapes(npu_scope *scope, const npu_prepared *prepared);

/* For a model that is repeated for its batch: the samples that the run's own inputs hold. */
npu_samples npu_samples_of_batch(npu_scope *scope, const npu_prepared *prepared,
                                 const gpnpu_inputs *inputs, int64_t batch_size);

#endif
