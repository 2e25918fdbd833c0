/* A run's timeline as Chrome trace JSON, which Perfetto opens. */
#ifndef NPU_PROF_REPORT_PERFETTO_H
#define NPU_PROF_REPORT_PERFETTO_H

#include "base/text.h"
#include "prof/record/record.h"

/* A process for each core, a thread for each unit, and counters for the whole complex. */
void npu_perfetto_write(npu_text *out, const npu_record *record);

#endif
