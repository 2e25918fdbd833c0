/* What a stored run keeps of the options and inputs that it was made with. */
#ifndef NPU_RUNTIME_OPTIONS_RUN_SETTINGS_H
#define NPU_RUNTIME_OPTIONS_RUN_SETTINGS_H

#include "inputs/inputs.h"
#include "runtime/options/options.h"

/* The keys of a run's options that are not keys of gpnpu_options_set. */
#define NPU_FOLDER_KEY "folder" /* in which relative paths start; no run of store 1 has it */

/* Copies of the options that compiling heeds, the inputs and the folder. `inputs` may be NULL. */
npu_option_list npu_keep_compile_options(npu_scope *scope, const gpnpu_options *options,
                                         const gpnpu_inputs *inputs);

/* Those, and the options that running heeds. It copies no text. */
npu_option_list npu_with_run_options(npu_scope *scope, npu_option_list compiled,
                                     const gpnpu_options *options);

#endif
