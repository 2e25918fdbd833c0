/* Trying a model, before or after its conversion, on each sample in turn. */
#ifndef NPU_RUNTIME_CONVERT_TRIAL_H
#define NPU_RUNTIME_CONVERT_TRIAL_H

#include "runtime/convert/samples.h"
#include "runtime/options/options.h"

typedef struct {
    npu_prepared *prepared;
    const npu_graph *graph; /* that the plan is for */
    const gpnpu_options *options;
    npu_image_settings image;
    npu_shape *shapes; /* by input */
    npu_samples samples;
    size_t current;
} npu_trial;

/* With the samples of calibration, if there are any. */
npu_trial npu_trial_begin(npu_scope *scope, npu_prepared *prepared, const gpnpu_inputs *inputs,
                          const gpnpu_options *options);

/* The run's own inputs become the samples. Only a repeated model has more than one. */
void npu_trial_use_own_inputs(npu_scope *scope, npu_trial *t, const gpnpu_inputs *inputs);

/* Whether that input, and whether each, has values that are not seeded. */
bool npu_trial_has_data(const npu_trial *t, size_t input);
bool npu_trial_has_real_inputs(const npu_trial *t);

/* Calls `visit` at least once, each time in a scope of its own. */
void npu_trial_each(npu_scope *scope, npu_trial *t, const char *activity,
                    void (*visit)(npu_scope *, void *), void *user);

/* These compile a model for the current sample, and give the interpreter's data with that loaded.
 * The tensors that are `shown` are further outputs. */
void **npu_trial_load_float(npu_scope *scope, const npu_trial *t, npu_string_list shown,
                            npu_ir_graph **graph);
void **npu_trial_load(npu_scope *scope, const npu_trial *t, const npu_graph *converted,
                      npu_ir_graph **graph);

#endif
