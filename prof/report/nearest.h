/* The runs that come closest to a condition that none meets. */
#ifndef NPU_PROF_REPORT_NEAREST_H
#define NPU_PROF_REPORT_NEAREST_H

#include "prof/report/table.h"
#include "prof/store/limits.h"

enum { NPU_NEAREST_RUNS = 5 };

/* A table of those whose worst miss is least, and then what each misses. */
void npu_report_nearest(npu_text *out, const npu_record *const *records, size_t count,
                        npu_limits limits, npu_style style);

#endif
