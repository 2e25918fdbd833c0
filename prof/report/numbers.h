/* Figures as people read them. */
#ifndef NPU_PROF_REPORT_NUMBERS_H
#define NPU_PROF_REPORT_NUMBERS_H

#include <stdint.h>

#include "base/text.h"

/* "1,234,567". */
npu_phrase npu_count_text(uint64_t count);
/* Four significant digits and no exponent, for any figure that a run can give. */
npu_phrase npu_figure_text(double value);
/* "12.5%". */
npu_phrase npu_percent_text(double part, double whole);
/* "+12.5%"; from 0 to anything else, "new". */
npu_phrase npu_change_text(double before, double after);

#endif
