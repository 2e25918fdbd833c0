/* The model, options and inputs of a stored run, so that it can be timed again. */
#ifndef NPU_RUNS_RECALL_H
#define NPU_RUNS_RECALL_H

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

/* Whether recalling one record serves for the other, and so does the program for its hardware. */
bool npu_recalls_alike(const npu_record *a, const npu_record *b);

/* Compiles it in the scope's arena. */
gpnpu_program *npu_recalled_program(npu_scope *scope, npu_recalled_run *run, const npu_hw *hw);

/* Times it on hardware of the program's structure. The record lives in `results`. */
npu_record npu_repeat_run(npu_scope *scope, npu_arena *results, npu_recalled_run *run,
                          gpnpu_program *program, const npu_hw *hw);

/* Throws unless a repeat on the record's own hardware gave its cycles. */
void npu_check_repeated(npu_scope *scope, const npu_recalled_run *run, const npu_record *record,
                        const npu_metrics *repeated);

void npu_recalled_run_free(npu_recalled_run *run);

#endif
