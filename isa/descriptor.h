/* The operands of flows, MACs, requantizes and DMA that do not fit in registers. docs/isa.md gives
 * their meaning, their limits and their layout as 32-bit words in memory. */
#ifndef NPU_ISA_DESCRIPTOR_H
#define NPU_ISA_DESCRIPTOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/dtype.h"
#include "hw/event.h"
#include "hw/hw.h"

enum {
    NPU_SPACE_DIMS = 8,
    NPU_PATTERN_GUARDS = 6,
    NPU_DESCRIPTOR_MAX_WORDS = 288,
    NPU_RANGE_DIMS = 3,
    NPU_LAUNCH_WINDOWS = 56,
    NPU_SCALED_ACCUMULATORS = NPU_ACCUMULATORS / 2, /* the rest hold the sums of a block */
};

typedef struct {
    uint32_t count;
    int32_t stride; /* bytes of OCM */
    int32_t guard;  /* 0, or 1 + the guard whose coordinate moves with this dimension */
    int32_t step;   /* by which it moves */
} npu_pattern_dim;

/* Dimension 0 is the slowest. A space with no dimensions has one point. */
typedef struct {
    uint32_t rank;
    npu_pattern_dim dims[NPU_SPACE_DIMS];
} npu_space;

/* An element exists if 0 <= origin + sum(index * step) < limit. */
typedef struct {
    int32_t origin;
    uint32_t limit;
} npu_guard;

/* Which OCM elements belong to which PE. */
typedef struct {
    uint32_t element_bytes; /* 1, 2 or 4 */
    uint32_t lane_bits;     /* a group has 1 << lane_bits PEs */
    bool by_column;         /* a PE's group is the low bits of its number, not the high bits */
    uint32_t repeat;        /* items for each PE */
    uint32_t lrm_pitch;     /* bytes from one item to the next */
    uint32_t pad;           /* read in place of an element that does not exist */
    uint32_t index_limit;   /* these two serve indexed flows */
    int32_t index_stride;
    npu_space lanes, groups, inner;
    uint32_t guard_count;
    npu_guard guards[NPU_PATTERN_GUARDS];
} npu_pattern;

/* The part of the lane and group spaces that the array covers, as `tile` sets it. */
typedef struct {
    uint32_t lane_start, group_start;
} npu_tile;

typedef struct {
    npu_dtype lrm_type, stream_type;
    bool clear;      /* start the accumulators from zero */
    bool zero_table; /* take the stream's zero point for each column from `zeros` */
    uint32_t windows, window_pitch;
    uint32_t columns;
    uint32_t depth; /* elements in each dot product */
    int32_t lrm_zero, stream_zero;
    npu_dtype scale_type; /* NPU_NO_TYPE unless it is scaled */
    uint32_t block;       /* if it is: the products that share a scale and a zero point */
    npu_pattern stream;   /* columns * depth elements, packed; its lane strides are 0 */
    /* These have an inner element for each block of each column, and may be absent. */
    npu_pattern zeros, scales;
} npu_mac_descriptor;

/* Whether a MAC takes that stream with that LRM operand, and scales of that type. */
bool npu_mac_multiplies(npu_dtype lrm_type, npu_dtype stream_type);
bool npu_mac_scales_by(npu_dtype scale_type);

static inline uint32_t npu_mac_block(const npu_mac_descriptor *mac)
{
    return mac->scale_type ? mac->block : mac->depth;
}

typedef struct {
    bool float_accumulators;
    bool bias_table, scale_table;
    npu_dtype out_type;
    uint32_t windows, columns;
    float scale; /* without scale_table */
    int32_t out_zero;
    float min, max;
    npu_pattern bias; /* always in memory: it also says which items are active and where they go */
    npu_pattern scales; /* in memory only with scale_table */
} npu_requant_descriptor;

typedef struct {
    uint32_t run_bytes;
    uint32_t region;
    uint32_t count[NPU_DMA_DIMS];
    uint32_t ext_stride[NPU_DMA_DIMS];
    uint32_t ocm_stride[NPU_DMA_DIMS];
} npu_dma_descriptor;

/* Added to a window's `external`, it makes that an offset in the OCM. */
#define NPU_WINDOW_IN_OCM (UINT64_C(1) << 63)

/* `size` bytes of a work-item's addresses that reach external memory from `external` on. */
typedef struct {
    uint32_t address, size;
    uint64_t external;
} npu_address_window;

/* Dimension 0 is the fastest. Those from `dims` on have sizes of 1 and no offset. */
typedef struct {
    uint32_t entry, argument;      /* each work-item calls entry(argument) */
    uint32_t local_bytes;          /* for each work-group */
    uint32_t ocm_start, ocm_bytes; /* that a wave's work-groups divide among them */
    uint32_t dims;
    uint32_t global_size[NPU_RANGE_DIMS], local_size[NPU_RANGE_DIMS], offset[NPU_RANGE_DIMS];
    uint32_t window_count;
    npu_address_window windows[NPU_LAUNCH_WINDOWS]; /* in order of address */
} npu_launch_descriptor;

/* Fills in the local sizes that are 0. */
void npu_launch_choose_local_size(npu_launch_descriptor *launch, int64_t pes);

#endif
