/* The contents of every PE's LRM, stored [word][PE] so that a word of all PEs is a run of host
 * vectors. Words are little-endian. */
#ifndef NPU_MEM_LRM_H
#define NPU_MEM_LRM_H

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "base/hw.h"

/* Unused words after each row. They keep a column of rows out of one cache set. */
enum { NPU_ROW_PADDING = 16 };

typedef struct {
    uint32_t *words;
    size_t pitch; /* words from one row to the next */
    uint32_t pes, rows;
    /* A multicast is stored once: a row holds its first `period` words, and PE p has the one at
     * p mod period. A whole row has the period `pes`. */
    uint16_t *periods;
} npu_lrm;

/* All bytes start as zero. */
npu_status npu_lrm_init(npu_lrm *lrm, const npu_structure *structure, npu_error *err);
void npu_lrm_release(npu_lrm *lrm);

/* Makes the rows that hold bytes [begin, end) store at least `period` words, a power of two. */
void npu_lrm_expand(npu_lrm *lrm, uint32_t begin, uint32_t end, uint32_t period);

/* The word that holds byte `address`, for each PE that is stored. Rows are 64-byte aligned. */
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
