/* The data that a full run holds, and the host's working space for moving and multiplying it. */
#ifndef NPU_SIM_DATAPATH_STORAGE_H
#define NPU_SIM_DATAPATH_STORAGE_H

#include "mem/lrm.h"
#include "sim/datapath/kernels.h"

enum {
    NPU_TABLE_BYTES = 4 * NPU_ACCUMULATORS, /* of a group's bias, scale or zero-point table */
    NPU_PACKED_BYTES = 192 << 10,           /* of operands packed at once, to stay in cache */
};

typedef struct {
    npu_kernels kernels;
    uint8_t *ocm;
    uint32_t ocm_bytes;
    npu_lrm lrm;
    npu_lrm accumulators; /* a row for each */

    npu_lrm tables; /* two tables, then one column of a stream */
    npu_place *lane_places, *group_places, *inner_places;
    npu_line *lines;
    uint8_t **threads;
    uint8_t *spare_thread; /* stands in for one that does not exist */
    uint8_t *runs; /* NPU_GEMM_COLUMNS or NPU_OCTET of them, each of a whole LRM and an overhang */
    uint32_t *packed_streams; /* as many, of twice the size */
    size_t run_pitch;
    uint32_t *packed;
} npu_storage;

/* On failure too, the storage must be released. */
npu_status npu_storage_init(npu_storage *storage, const npu_structure *structure,
                            npu_host_kernels kernels, npu_error *err);
void npu_storage_release(npu_storage *storage);

static inline uint32_t *npu_storage_sums(const npu_storage *storage, uint32_t accumulator)
{
    return npu_lrm_row(&storage->accumulators, 4 * accumulator);
}

#endif
