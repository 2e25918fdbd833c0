/* The sum of a generation's calls, each of which was timed alone. */
#ifndef NPU_RUNS_TALLY_H
#define NPU_RUNS_TALLY_H

#include "runtime/generation/generation.h"

typedef struct {
    npu_phase phase;
    npu_profile profile;
    const npu_region_info *regions; /* the phase's, with the work of this call */
    npu_step_record step;
    const char *bound; /* of the step's roofline */
} npu_call;

/* Completes a call that has its first three members. */
void npu_call_measure(npu_call *call, int64_t context, const npu_hw *hw,
                      const npu_power_model *power);

typedef struct npu_tally npu_tally;

/* It lives in the scope's arena. `info` is as npu_generation_describe gives it. */
npu_tally *npu_tally_new(npu_scope *scope, const npu_generation *generation,
                         const npu_program_info *info);

/* Calls come in order. The scope is only for the time of this one. */
void npu_tally_add(npu_scope *scope, npu_tally *tally, const npu_call *call);

/* Adds `count` calls that lie evenly between two that were simulated, and neither of those. */
void npu_tally_add_between(npu_scope *scope, npu_tally *tally, const npu_call *before,
                           const npu_call *after, int64_t count);

/* The tokens in the cache after the calls that have been added. */
int64_t npu_tally_context(const npu_tally *tally);

/* Works out every figure of a record that has been begun. */
void npu_tally_measure(npu_scope *scope, npu_tally *tally, npu_record *record,
                       const npu_coefficients *coefficients);

#endif
