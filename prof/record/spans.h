/* Reading a record's timeline. */
#ifndef NPU_PROF_RECORD_SPANS_H
#define NPU_PROF_RECORD_SPANS_H

#include "prof/record/record.h"

/* Throws unless the record has a timeline that agrees with its regions and cores. */
void npu_record_check_timeline(npu_scope *scope, const npu_record *record);

/* The span's region, on the span's core. */
const npu_region_record *npu_record_region(const npu_record *record, const npu_span *span);

/* The first cycle of a bin; past the last bin, the end of the run. */
uint64_t npu_bin_start(const npu_record *record, size_t bin);
double npu_bin_nanoseconds(const npu_record *record, size_t bin);

/* "MAC", "DMA load". */
const char *npu_unit_name(npu_unit unit);

#endif
