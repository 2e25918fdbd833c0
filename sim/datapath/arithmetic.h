/* The data of `mac` and `requant`. Ranges are already checked, and some item is active. */
#ifndef NPU_SIM_DATAPATH_ARITHMETIC_H
#define NPU_SIM_DATAPATH_ARITHMETIC_H

#include "sim/datapath/storage.h"

/* `zeros` and `scales` are read only if the descriptor has such a table. */
void npu_mac_run(npu_storage *storage, const npu_mac_descriptor *mac, const npu_walk *stream,
                 const npu_walk *zeros, uint32_t lrm_address);
void npu_requant_run(npu_storage *storage, const npu_requant_descriptor *requant,
                     const npu_walk *biases, const npu_walk *scales, uint32_t lrm_address);

#endif
