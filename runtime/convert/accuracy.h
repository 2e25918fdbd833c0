/* How far a converted model's outputs are from the float model's. */
#ifndef NPU_RUNTIME_CONVERT_ACCURACY_H
#define NPU_RUNTIME_CONVERT_ACCURACY_H

#include "runtime/convert/trial.h"

/* Of one float output, over all the samples. */
typedef struct {
    const char *name;
    double cosine, least_cosine; /* the second, of any one sample */
    double relative_error;       /* the largest, over the largest expected magnitude */
    double top_agreement;        /* the share of the rows whose largest element stays; or NaN */
} npu_output_accuracy;

typedef struct {
    size_t samples; /* 0 without data, and then nothing else is set */
    NPU_VEC(npu_output_accuracy) outputs;
    size_t predictions; /* of the next token, by a decoder; else 0 */
    double float_perplexity, perplexity;
} npu_accuracy;

/* Simulates the converted model on the calibration samples, or else on the given inputs. */
npu_accuracy npu_measure_accuracy(npu_scope *scope, npu_prepared *prepared,
                                  const npu_graph *converted, const gpnpu_inputs *inputs,
                                  const gpnpu_options *options);

void npu_write_accuracy(npu_text *text, const npu_accuracy *accuracy, gpnpu_format format);

#endif
