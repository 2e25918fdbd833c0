/* Where a run's launches spent their cycles, by source line and by function. */
#ifndef NPU_PROF_REPORT_KERNEL_PROFILE_H
#define NPU_PROF_REPORT_KERNEL_PROFILE_H

#include "prof/record/record.h"
#include "prof/report/table.h"

/* Gives the record a copy in which the rows of one line are summed, with most cycles first. */
void npu_record_set_lines(npu_scope *scope, npu_record *record, const npu_line_record *lines,
                          size_t count);

/* Its lines summed for each function, with most cycles first, and with no file or line. */
npu_line_record *npu_record_functions(npu_scope *scope, const npu_record *record, size_t *count);

/* A table of the first `shown` rows, with each one's share of the cycles of all `count`. */
npu_table npu_kernel_table(npu_scope *scope, const npu_line_record *rows, size_t count,
                           size_t shown, bool by_line);

#endif
