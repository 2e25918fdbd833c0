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
    bool has_outputs;
    npu_tensor *outputs;
    size_t output_count;
};

#endif
