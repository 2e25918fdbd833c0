/* What the machine has found out about instructions with descriptors. A loop issues the same few
 * again and again, at addresses that lie alike in the OCM's lines. */
#ifndef NPU_SIM_ARRAY_OUTLINES_H
#define NPU_SIM_ARRAY_OUTLINES_H

#include <xxhash.h>

#include "isa/descriptor_codec.h"
#include "isa/geometry.h"

enum { NPU_MOST_PATTERNS = 3, NPU_OUTLINE_BITS = 10 };

/* All that checking a flow, `mac` or `requant` and making its event need of its descriptor. */
typedef struct {
    npu_range ocm[NPU_MOST_PATTERNS]; /* from each pattern's operand */
    int64_t lrm_bytes;
    uint32_t index_bytes;
    uint8_t lrm_alignment;
    uint8_t patterns; /* a bit for each that lies in the OCM */
    bool has_items;
    uint8_t dtype, records, divisions;
    npu_work work;
} npu_bulk_outline;

typedef struct {
    npu_dma_descriptor descriptor;
    int64_t ocm_bytes, external_bytes; /* from the first to the last */
    npu_dma_ocm_side ocm_side;
} npu_dma_outline;

typedef struct {
    uint64_t key; /* 0 until the rest is complete */
    union {
        npu_bulk_outline bulk;
        npu_dma_outline dma;
    };
} npu_outline;

/* A zeroed one is empty. */
typedef struct {
    npu_outline slots[1 << NPU_OUTLINE_BITS];
} npu_outlines;

/* `details` holds all but the tile and the descriptor that the outline depends on. Never 0. */
static inline uint64_t npu_outline_key(const uint32_t *descriptor, size_t words, npu_tile tile,
                                       uint32_t details)
{
    size_t length = words ? npu_descriptor_length(descriptor[0]) : 0;
    /* One that is cut short gets the key of no words, which is never that of an outline. */
    uint64_t whole[] = {XXH3_64bits(descriptor, length <= words ? 4 * length : 0),
                        (uint64_t)tile.lane_start << 32 | tile.group_start, details};
    return XXH3_64bits(whole, sizeof whole) | 1;
}

static inline npu_outline *npu_outline_slot(npu_outlines *outlines, uint64_t key)
{
    return &outlines->slots[key >> (64 - NPU_OUTLINE_BITS)];
}

#endif
