/* The part of a run that another machine can do: from a whole program to a profile and outputs. */
#ifndef NPU_RUNTIME_EXECUTION_H
#define NPU_RUNTIME_EXECUTION_H

#include "inputs/inputs.h"
#include "runtime/options.h"

typedef struct {
    const npu_program *program; /* with its weights and its argv */
    const npu_hw *hw;
    const npu_binding *bindings; /* one for each input port */
    const gpnpu_options *options;
} npu_ready_run;

typedef struct {
    npu_profile profile;
    npu_tensor *outputs; /* one for each output port; NULL for a timing-only run */
    int exit_status;
    bool skipped_data, made_infinite_half;
} npu_execution;

/* On this machine. The result lives in the scope's arena. */
npu_execution npu_execute(npu_scope *scope, const npu_ready_run *ready);

#endif
