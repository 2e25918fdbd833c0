/* How a second run differs from a first. */
#ifndef NPU_PROF_REPORT_DIFF_H
#define NPU_PROF_REPORT_DIFF_H

#include "prof/record/record.h"
#include "prof/report/table.h"

typedef struct {
    const char *name;
    const char *values[2]; /* NULL where a run has none */
} npu_changed_setting;

/* One run's part of a stage. */
typedef struct {
    NPU_VEC(const char *) regions; /* none if the run lacks these nodes */
    double cycles;                 /* the mean of its cores' */
    uint64_t ext_bytes;
    double energy_mj;
} npu_stage_side;

/* The fewest regions of each run that compute the same ONNX nodes. */
typedef struct {
    NPU_VEC(const char *) nodes;
    npu_stage_side sides[2];
} npu_stage;

typedef struct {
    const npu_record *runs[2];
    NPU_VEC(npu_changed_setting) settings;
    NPU_VEC(npu_stage) stages; /* in the first run's order, and then the second's */
} npu_diff;

npu_diff npu_compare_runs(npu_scope *scope, const npu_record *first, const npu_record *second);

/* Without `all_stages`, only those that changed most. */
void npu_report_diff(npu_text *out, const npu_diff *diff, npu_style style, bool all_stages);
void npu_report_diff_json(npu_text *out, const npu_diff *diff);

#endif
