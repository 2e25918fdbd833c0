/* Chooses a contraction's mapping with a cost model. */
#ifndef NPU_COMPILER_BACKEND_MAPPING_SEARCH_H
#define NPU_COMPILER_BACKEND_MAPPING_SEARCH_H

#include "compiler/backend/mapping.h"

npu_mapping npu_mapping_choose(const npu_array_contraction *contraction);
/* The same, but keeping the lanes, repeat, windows and columns of `shape`. */
npu_mapping npu_mapping_choose_chunks(const npu_array_contraction *contraction, npu_mapping shape);

/* A quicker estimate of the best mapping's cycles, which takes the bus to be used in full. INFINITY
 * for a partial kernel that is more than one tile. */
double npu_mapping_estimate(const npu_array_contraction *contraction);

#endif
