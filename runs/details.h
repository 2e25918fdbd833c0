/* A run's details: its regions, timeline and the like, which a sweep does not store. */
#ifndef NPU_RUNS_DETAILS_H
#define NPU_RUNS_DETAILS_H

#include "prof/record/record.h"

/* Leaves the figures, and what it takes to simulate the run again. */
void npu_drop_details(npu_record *record);

/* Gives them back to records that lack them, and were read with their options. Where that cannot be
 * done, `lost_details` says why. */
void npu_restore_details(npu_scope *scope, npu_record *const *records, size_t count);

#endif
