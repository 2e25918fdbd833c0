/* The data that a full run holds, and the host's working space for moving and multiplying it. */
#ifndef NPU_SIM_DATAPATH_STORAGE_H
#define NPU_SIM_DATAPATH_STORAGE_H

#include "mem/lrm.h"
#include "sim/datapath/kernels.h"

enum { NPU_PACKED_BYTES = 192 << 10 }; /* of operands packed at once, to stay in cache */

/* For one share of an instruction. Each has room for the largest; the host backs what is used. */
typedef struct {
    size_t field_pitch;
    uint32_t *lane_fields, *group_fields; /* a row for each field of a place */
    uint32_t *shifts, *found;             /* for each PE of an indexed flow */
    npu_place *places;                    /* of an item's elements, or of the groups */
    npu_part *parts;
    npu_line *lines;
    uint32_t *tables[2]; /* each with a row for each accumulator, and a word for each group */
    size_t run_pitch;
    uint8_t *runs;            /* NPU_GEMM_COLUMNS, each of a whole LRM and an overhang */
    uint32_t *packed_streams; /* as many, of twice the size */
    uint32_t *packed;
    uint32_t *staged; /* as large, for what is on its way to be packed */
} npu_workspace;

typedef struct {
    npu_kernels kernels;
    uint8_t *ocm;
    uint32_t ocm_bytes;
    npu_lrm lrm;
    npu_lrm accumulators; /* a row for each */
    npu_crew *crew;
    npu_workspace *workspaces; /* one for each of its threads */
} npu_storage;

/* On failure too, the storage must be released. */
npu_status npu_storage_init(npu_storage *storage, const npu_structure *structure,
                            const npu_machine_options *options, npu_error *err);
void npu_storage_release(npu_storage *storage);

static inline uint32_t *npu_storage_sums(const npu_storage *storage, uint32_t accumulator)
{
    return npu_lrm_row(&storage->accumulators, 4 * accumulator);
}

typedef struct {
    uint32_t begin, end;
} npu_slice;

/* One of nearly equal shares of [0, total), which are cut at multiples of `unit`. */
static inline npu_slice npu_share_of(uint32_t total, uint32_t unit, uint32_t share, uint32_t shares)
{
    if (shares == 1)
        return (npu_slice){0, total};
    uint32_t units = (total + unit - 1) / unit;
    return (npu_slice){(uint32_t)npu_min(total, units * share / shares * unit),
                       (uint32_t)npu_min(total, units * (share + 1) / shares * unit)};
}

#endif
