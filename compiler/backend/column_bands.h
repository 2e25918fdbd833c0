/* Products whose results are too large for the OCM, and go only to the map after them, as in a
 * gated MLP. They are done a band of columns at a time. Unlike bands of rows, those read each
 * weight once without holding it. */
#ifndef NPU_COMPILER_BACKEND_COLUMN_BANDS_H
#define NPU_COMPILER_BACKEND_COLUMN_BANDS_H

#include "compiler/backend/slice.h"

/* `room` is for temporaries. The workload itself if no op gains. */
const npu_workload *npu_band_columns(npu_scope *scope, const npu_workload *work, int64_t room);

#endif
