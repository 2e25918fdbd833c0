/* Watching tensors of the float model while it computes a sample. */
#ifndef NPU_RUNTIME_CONVERT_OBSERVE_H
#define NPU_RUNTIME_CONVERT_OBSERVE_H

#include "runtime/convert/trial.h"

/* `index` is that of its name. The elements are borrowed for the call. */
typedef void npu_tensor_watcher(npu_scope *scope, void *user, size_t index,
                                const npu_tensor *tensor);

/* For the current sample. A tensor in a loop is shown in every pass, and one in a branch only if
 * that is taken. Returns the model's own outputs. */
const npu_tensor *npu_trial_watch(npu_scope *scope, const npu_trial *t, npu_string_list names,
                                  npu_tensor_watcher *watch, void *user);

/* Keeps those for npu_trial_float_outputs, if a comparison will follow and they are not too large.
 */
void npu_trial_keep_outputs(const npu_trial *t, const npu_tensor *outputs);

/* Of the current sample: those that were kept, or else computed now. */
const npu_tensor *npu_trial_float_outputs(npu_scope *scope, const npu_trial *t);

#endif
