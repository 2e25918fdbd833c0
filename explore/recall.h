/* The model, options and inputs of a stored run, so that it can be timed again. */
#ifndef NPU_EXPLORE_RECALL_H
#define NPU_EXPLORE_RECALL_H

#include "runtime/options/run_settings.h"
#include "runtime/program.h"

typedef struct {
    gpnpu_model *model;
    npu_shared_graph shared;
    gpnpu_options compile_options, options;
    gpnpu_inputs *compile_inputs, *inputs;
    const char *lacking; /* what could not be recalled, to follow a message; or "" */
} npu_recalled_run;

/* Fills in a zeroed run, which must then be freed even if this throws. It does unless the model's
 * hash is the record's. `source` is the model, or NULL for where it was. */
void npu_recall_run(npu_scope *scope, npu_recalled_run *run, const npu_record *record,
                    const char *source);

void npu_recalled_run_free(npu_recalled_run *run);

#endif
