#include "mem/lrm.h"

#include <stdlib.h>
#include <string.h>

#include "mem/pages.h"

static size_t mapped_bytes(const npu_lrm *lrm)
{
    return lrm->rows * lrm->pitch * sizeof *lrm->words;
}

npu_status npu_lrm_init(npu_lrm *lrm, const npu_structure *structure, npu_error *err)
{
    lrm->pes = (uint32_t)npu_pe_count(structure);
    lrm->rows = (uint32_t)(structure->lrm_bytes + 3) / 4;
    lrm->pitch = lrm->pes + NPU_ROW_PADDING;
    lrm->words = npu_pages_map(mapped_bytes(lrm));
    lrm->periods = malloc(lrm->rows * sizeof *lrm->periods);
    if (!lrm->words || !lrm->periods) {
        npu_lrm_release(lrm);
        return npu_fail_memory(err);
    }
    for (uint32_t row = 0; row < lrm->rows; row++)
        lrm->periods[row] = 1;
    return NPU_OK;
}

void npu_lrm_release(npu_lrm *lrm)
{
    npu_pages_unmap(lrm->words, mapped_bytes(lrm));
    free(lrm->periods);
    *lrm = (npu_lrm){0};
}

void npu_lrm_expand(npu_lrm *lrm, uint32_t begin, uint32_t end, uint32_t period)
{
    for (uint32_t row = begin / 4; row < (end + 3) / 4; row++) {
        uint32_t *words = npu_lrm_row(lrm, 4 * row);
        for (; lrm->periods[row] < period; lrm->periods[row] *= 2)
            memcpy(words + lrm->periods[row], words, lrm->periods[row] * sizeof *words);
    }
}
