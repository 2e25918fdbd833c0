/* The contents of every PE's LRM, stored [word][PE] so that a word of all PEs is a run of host
 * vectors. Words are little-endian. */
#ifndef NPU_MEM_LRM_H
#define NPU_MEM_LRM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/* Unused words after each row. They keep a column of rows out of one cache set. */
enum { NPU_ROW_PADDING = 16 };

/* A multicast is stored once, in the first group of PEs. This says which bytes of a row's other
 * groups are owed a copy. All zero if none are. */
typedef struct {
    uint8_t lane_bits; /* a group has 1 << lane_bits PEs */
    uint8_t bytes;     /* a bit for each byte of the word */
    uint16_t lanes, groups;
} npu_multicast;

typedef struct {
    uint32_t *words;
    size_t pitch; /* words from one row to the next */
    uint32_t pes, rows;
    npu_multicast *owed; /* for each row */
} npu_lrm;

/* All bytes start as zero. The row after the last may be read. */
npu_status npu_lrm_init(npu_lrm *lrm, uint32_t pes, uint32_t bytes, npu_error *err);
void npu_lrm_release(npu_lrm *lrm);

/* Makes the copies that the rows of bytes [begin, end) are owed. */
void npu_lrm_settle(npu_lrm *lrm, uint32_t begin, uint32_t end);

/* Copies every row of `pes` PEs, after settling `from`. `to` must be owed nothing. */
void npu_lrm_copy(npu_lrm *to, uint32_t to_pe, npu_lrm *from, uint32_t from_pe, uint32_t pes);

/* Call before writing bytes [begin, end) of `to.lanes` PEs of the first group, to have them reach
 * `to.groups` groups. Neither function reads `to.bytes`. */
void npu_lrm_multicast(npu_lrm *lrm, uint32_t begin, uint32_t end, npu_multicast to);
/* Whether the first group holds these bytes for all the others. */
bool npu_lrm_is_multicast(const npu_lrm *lrm, uint32_t begin, uint32_t end, npu_multicast to);

/* The word that holds byte `address`, for each PE. Rows are 64-byte aligned. */
static inline uint32_t *npu_lrm_row(const npu_lrm *lrm, uint32_t address)
{
    return lrm->words + address / 4 * lrm->pitch;
}

/* One PE's byte. Those after it, to the end of its word, follow it. */
static inline uint8_t *npu_lrm_at(const npu_lrm *lrm, uint32_t pe, uint32_t address)
{
    return (uint8_t *)(npu_lrm_row(lrm, address) + pe) + address % 4;
}

#endif
