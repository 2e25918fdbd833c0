/* What a spreadsheet would predict, to judge a fit by. */
#ifndef NPU_FIT_ROOFLINE_H
#define NPU_FIT_ROOFLINE_H

#include "fit/measurements.h"

/* A row's latency as the longer of its MACs at one rate and its bytes at another. The two rates are
 * fitted to the other rows, by the same loss as the hardware's parameters. */
double npu_held_out_roofline_ms(const npu_measurements *table, const npu_run_times *times,
                                size_t row);

#endif
