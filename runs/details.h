/* A run's details: its regions, timeline and the like, which a sweep does not store. */
#ifndef NPU_RUNS_DETAILS_H
#define NPU_RUNS_DETAILS_H

#include "prof/record/record.h"

/* Leaves the figures, and what it takes to simulate the run again. */
void npu_drop_details(npu_record *record);

/* Gives them back to a record that lacks them, and was read with its options. If that cannot be
 * done, `lost_details` says why. */
void npu_restore_details(npu_scope *scope, npu_record *record);

#endif
