#include "mem/lrm.h"

#include <stdlib.h>
#include <string.h>

#include "mem/pages.h"

enum { WHOLE_WORD = 15 };

static size_t mapped_bytes(const npu_lrm *lrm)
{
    return (lrm->rows + 1) * lrm->pitch * sizeof *lrm->words;
}

npu_status npu_lrm_init(npu_lrm *lrm, uint32_t pes, uint32_t bytes, npu_error *err)
{
    *lrm = (npu_lrm){.pes = pes, .rows = (bytes + 3) / 4, .pitch = pes + NPU_ROW_PADDING};
    lrm->words = npu_pages_map(mapped_bytes(lrm));
    lrm->owed = calloc(lrm->rows, sizeof *lrm->owed);
    if (lrm->words && lrm->owed)
        return NPU_OK;
    npu_lrm_release(lrm);
    return npu_fail_memory(err);
}

void npu_lrm_release(npu_lrm *lrm)
{
    npu_pages_unmap(lrm->words, mapped_bytes(lrm));
    free(lrm->owed);
    *lrm = (npu_lrm){0};
}

/* A matrix-vector product gives every PE the same word. */
static void repeat_word(uint32_t *words, size_t begin, size_t end)
{
    enum { AT_ONCE = 16 }; /* a fixed count, which compilers turn into vector code */
    uint32_t word = *words;
    for (; begin + AT_ONCE <= end; begin += AT_ONCE)
        for (size_t i = 0; i < AT_ONCE; i++)
            words[begin + i] = word;
    while (begin < end)
        words[begin++] = word;
}

/* The groups before `from` are about to be overwritten, or are the first. */
static void settle_row(npu_lrm *lrm, uint32_t row, size_t from)
{
    npu_multicast owed = lrm->owed[row];
    uint32_t *first = npu_lrm_row(lrm, 4 * row);
    uint32_t mask = 0;
    for (int byte = 0; byte < 4; byte++)
        mask |= owed.bytes >> byte & 1 ? 0xffu << 8 * byte : 0;
    bool is_one_word = owed.bytes == WHOLE_WORD && !owed.lane_bits;
    if (is_one_word)
        repeat_word(first, from, owed.groups);
    for (size_t group = from; group < owed.groups && !is_one_word; group++) {
        uint32_t *copy = first + (group << owed.lane_bits);
        if (owed.bytes == WHOLE_WORD && owed.lanes >= 8)
            memcpy(copy, first, owed.lanes * sizeof *copy);
        else
            for (size_t lane = 0; lane < owed.lanes; lane++)
                copy[lane] = (copy[lane] & ~mask) | (first[lane] & mask);
    }
    lrm->owed[row] = (npu_multicast){0};
}

void npu_lrm_settle(npu_lrm *lrm, uint32_t begin, uint32_t end)
{
    for (uint32_t row = begin / 4; 4 * row < end; row++)
        if (lrm->owed[row].bytes)
            settle_row(lrm, row, 1);
}

void npu_lrm_copy(npu_lrm *to, uint32_t to_pe, npu_lrm *from, uint32_t from_pe, uint32_t pes)
{
    npu_lrm_settle(from, 0, 4 * from->rows);
    for (uint32_t address = 0; address < 4 * from->rows; address += 4) {
        uint32_t *target = npu_lrm_row(to, address) + to_pe;
        const uint32_t *source = npu_lrm_row(from, address) + from_pe;
        /* Rows that were never used stay without memory. */
        if (memcmp(target, source, pes * sizeof *target) != 0)
            memcpy(target, source, pes * sizeof *target);
    }
}

static uint8_t bytes_in_row(uint32_t row, uint32_t begin, uint32_t end)
{
    unsigned from_begin = begin > 4 * row ? WHOLE_WORD << begin % 4 : WHOLE_WORD;
    unsigned to_end = end < 4 * row + 4 ? (1u << end % 4) - 1 : WHOLE_WORD;
    return (uint8_t)(from_begin & to_end);
}

static bool includes(npu_multicast large, npu_multicast small)
{
    return large.lane_bits == small.lane_bits && large.lanes >= small.lanes &&
           large.groups >= small.groups && !(small.bytes & ~large.bytes);
}

void npu_lrm_multicast(npu_lrm *lrm, uint32_t begin, uint32_t end, npu_multicast to)
{
    bool all_pes = (uint32_t)to.lanes * to.groups == lrm->pes;
    for (uint32_t row = begin / 4; 4 * row < end; row++) {
        npu_multicast owed = lrm->owed[row];
        to.bytes = bytes_in_row(row, begin, end);
        if (owed.groups == to.groups && includes(owed, to))
            continue;
        npu_multicast nearer = owed;
        nearer.groups = to.groups;
        if (owed.bytes && !includes(to, owed) && !(all_pes && to.bytes == WHOLE_WORD))
            settle_row(lrm, row, includes(to, nearer) ? to.groups : 1);
        lrm->owed[row] = to;
    }
}

bool npu_lrm_is_multicast(const npu_lrm *lrm, uint32_t begin, uint32_t end, npu_multicast to)
{
    for (uint32_t row = begin / 4; 4 * row < end; row++) {
        to.bytes = bytes_in_row(row, begin, end);
        if (!includes(lrm->owed[row], to))
            return false;
    }
    return true;
}
