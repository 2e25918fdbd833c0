/* The result of a run, fresh or from the store. */
#ifndef NPU_RUNTIME_RUN_H
#define NPU_RUNTIME_RUN_H

#include "base/tensor.h"
#include "prof/record.h"
#include "runtime/api.h"

struct gpnpu_run {
    npu_arena arena; /* empty for a run that belongs to a selection */
    npu_record record;
    int exit_status;
    const char *trace_failure; /* why the host could not write its trace; or NULL */
    bool has_outputs;
    npu_tensor *outputs;
    size_t output_count;
};

/* As gpnpu_program_run, under any hardware with the program's structure. The record lives in the
 * scope's arena. */
npu_record npu_time_program(npu_scope *scope, gpnpu_program *program, const npu_hw *hw,
                            const gpnpu_inputs *inputs, const gpnpu_options *options);

/* That record before anything is measured. */
npu_record npu_identify_run(npu_scope *scope, gpnpu_program *program, const npu_hw *hw,
                            const gpnpu_inputs *inputs, const gpnpu_options *options);

#endif
