/* The OCM holds runs of bytes and the LRM a row for each word, so a flow goes one of two ways. By
 * strips, it moves a word of many PEs at a time. By blocks, it transposes the whole items of eight.
 */
#ifndef NPU_SIM_DATAPATH_MOVER_H
#define NPU_SIM_DATAPATH_MOVER_H

#include "sim/datapath/flow.h"

typedef struct {
    const npu_storage *storage;
    const npu_lrm *lrm;
    const npu_flow *flow;
    const npu_walk *walk; /* each of its elements is a whole run of the flow's */
    npu_pe_split split;
    uint32_t item_bytes;
    size_t line_count;
    /* Of the current repeat. */
    uint32_t j, lanes, address;
} npu_mover;

static inline void npu_mover_begin(npu_mover *m, uint32_t j)
{
    m->j = j;
    m->lanes = npu_walk_lanes(m->walk, j);
    m->address = m->flow->lrm_address + j * m->flow->lrm_pitch;
}

/* These estimate the host's cycles for an item. */
double npu_strips_cost(const npu_mover *m);
double npu_blocks_cost(const npu_mover *m);

/* Not for an indexed flow. */
void npu_move_by_strips(npu_mover *m);
npu_status npu_move_by_blocks(npu_mover *m, npu_error *err);

#endif
