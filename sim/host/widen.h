/* The elements of a MAC's stream and tables, one at a time. */
#ifndef NPU_SIM_HOST_WIDEN_H
#define NPU_SIM_HOST_WIDEN_H

#include "base/low_bit.h"
#include "sim/host/kernels.h"

/* Element `k` of a packed run, of an integer type and of a float type. */
int32_t npu_stream_integer(const uint8_t *run, npu_dtype type, uint32_t k);
float npu_stream_float(const uint8_t *run, npu_dtype type, uint32_t k);

/* A block's zero point. `zeros` is the column's run of the table, if there is one. */
static inline int32_t npu_block_zero(const npu_mac_descriptor *mac, const uint8_t *zeros,
                                     uint32_t block)
{
    return mac->zero_table ? npu_stream_integer(zeros + (size_t)block * mac->zeros.element_bytes,
                                                mac->stream_type, 0)
                           : mac->stream_zero;
}

/* The portable kernels. */
void npu_widen_plainly(uint32_t *packed, const npu_packing *packing, const uint8_t *stream,
                       int32_t zero);
void npu_vectors_plainly(npu_vectors *work);
void npu_scale_plainly(const npu_scaling *work);

#endif
