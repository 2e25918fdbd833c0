/* The data that a full run holds, and the host's working space for moving and multiplying it. */
#ifndef NPU_SIM_HOST_STORAGE_H
#define NPU_SIM_HOST_STORAGE_H

#include "isa/table.h"
#include "mem/lrm.h"
#include "sim/arithmetic/lane_kernels.h"
#include "sim/host/kernels.h"

enum {
    NPU_PACKED_BYTES = 192 << 10, /* of operands packed at once, to stay in cache */
    NPU_MOST_OCTETS = 384,        /* the same */
};

/* For the columns of a MAC's stream, or of one of its tables. */
typedef struct {
    npu_line *lines;
    npu_place *places; /* of the groups */
    uint32_t *group_starts;
    uint8_t *runs; /* NPU_VECTOR_COLUMNS of them */
} npu_column_space;

/* Each part has room for the largest instruction; the host backs what is used. */
typedef struct {
    uint8_t *pages; /* that hold all the parts */
    size_t bytes;
    size_t field_pitch;
    uint32_t *lane_fields, *group_fields; /* a row for each field of a place */
    uint32_t *shifts, *found;             /* for each PE of an indexed flow */
    npu_place *places;                    /* of an item's elements, or of the groups */
    npu_item_part *parts;
    uint32_t *word_rows;
    npu_line *lines;
    uint32_t *tables[2]; /* each with a row for each accumulator, and a word for each group */
    npu_column_space columns[NPU_MAC_PARTS];
    size_t run_pitch;         /* a word for each byte of the LRM, and an overhang */
    uint32_t *packed_streams; /* NPU_GEMM_COLUMNS runs */
    uint32_t *turned;         /* the room of npu_vectors */
    uint32_t *block_sums;     /* for a product: the parts and the totals of NPU_GEMM_COLUMNS */
    uint32_t *packed;
    uint32_t *staged;   /* as large, for what is on its way to be packed */
    npu_excess *excess; /* of what is packed */
} npu_workspace;

/* The rows that follow the PEs' registers. */
enum {
    NPU_ROW_RESULT = NPU_REGISTERS,
    NPU_ROW_FIRST,
    NPU_ROW_SECOND,
    NPU_ROW_VALUE,
    NPU_ROW_ADDRESS,
    NPU_REGISTER_ROWS
};

/* Of the active PEs of a load or store whose PEs each have an address. */
typedef struct {
    bool any;
    uint32_t least, most;
    uint32_t bits; /* that any has; none for an access to bytes */
} npu_lane_addresses;

/* The first PE in which an instruction traps, and its sources there. */
typedef struct {
    bool any;
    uint32_t pe, sources[3];
} npu_lane_trap;

/* The whole array, or one of `shares` equal parts of its PEs, which it numbers from 0. */
typedef struct {
    npu_kernels kernels;
    npu_lane_kernel *const *lane_kernels;
    uint8_t *ocm; /* common to all shares */
    uint32_t ocm_bytes, array_size;
    uint32_t share, shares;
    npu_lrm lrm;
    npu_lrm accumulators, registers; /* a row for each */
    npu_lane_addresses addresses;
    npu_lane_trap trap;
    bool rounded_to_infinity; /* some PE has, as a float16; an idle one works on stale data */
    bool made_infinite_half;  /* such a value has since been drained */
    npu_workspace space;
} npu_array_data;

/* On failure too, the storage must be released. A share borrows the OCM of the whole. */
npu_status npu_array_data_init(npu_array_data *storage, const npu_structure *structure,
                               npu_host_kernels kernels, npu_error *err);
npu_status npu_array_data_init_share(npu_array_data *storage, const npu_array_data *whole,
                                     uint32_t share, uint32_t shares, npu_error *err);
void npu_array_data_release(npu_array_data *storage);

static inline uint32_t *npu_array_data_sums(const npu_array_data *storage, uint32_t accumulator)
{
    return npu_lrm_row(&storage->accumulators, 4 * accumulator);
}

typedef struct {
    uint32_t begin, end;
} npu_index_span;

#endif
