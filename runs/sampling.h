/* Timing a long series of calls, which differ only in their context, by simulating some. */
#ifndef NPU_RUNS_SAMPLING_H
#define NPU_RUNS_SAMPLING_H

#include "runs/tally.h"

typedef struct {
    /* Simulates one call, in any order. What it gives lives in the scope's arena. */
    npu_call (*simulate)(npu_scope *scope, void *user, int64_t index);
    void *user;
    int64_t count;
    npu_tally *tally;
} npu_call_series;

/* Whether so many calls like that one are worth skipping some. */
bool npu_is_long_series(const npu_call *first, int64_t count);

/* Adds all calls after the first to the tally, and gives how many it skipped. */
int64_t npu_sample_series(npu_scope *scope, const npu_call_series *series, const npu_call *first);

#endif
