/* The sections that a workload's report has in place of a model's. */
#ifndef NPU_PROF_REPORT_WORKLOAD_H
#define NPU_PROF_REPORT_WORKLOAD_H

#include "prof/record/record.h"
#include "prof/report/table.h"

void npu_report_workload(npu_text *out, const npu_record *record, npu_style style);
void npu_report_workload_what_if(npu_text *out, const npu_record *record, npu_style style);

/* Each entry that two runs have under one name. Writes nothing if there is none. */
void npu_report_workload_diff(npu_text *out, const npu_record *a, const npu_record *b,
                              npu_style style);

#endif
