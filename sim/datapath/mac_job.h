/* One `mac`, and the two ways in which the host can work on it. */
#ifndef NPU_SIM_DATAPATH_MAC_JOB_H
#define NPU_SIM_DATAPATH_MAC_JOB_H

#include "sim/datapath/mover.h"

typedef struct {
    const npu_storage *storage;
    const npu_mac_descriptor *mac;
    const npu_walk *walk, *zeros;
    uint32_t windows;                     /* over all repeats; one is j * mac->windows + w */
    uint32_t addresses[NPU_ACCUMULATORS]; /* of each window in the LRM */
    uint32_t lanes[NPU_ACCUMULATORS];     /* that are active in it */
    bool multicast;                       /* the first group holds the operands of all */
    npu_packing lrm, stream;
    uint32_t shares;
} npu_mac_job;

/* Each does one share of a job. A product needs groups of adjacent PEs, and with fewer than an
 * octet of them, a multicast. Dot products need every PE to hold its operand. */
void npu_mac_product(const void *job, uint32_t share);
void npu_mac_dots(const void *job, uint32_t share);

/* The operands of a window, for the octet that starts at `pe`. */
static inline npu_pack_source npu_mac_operands(const npu_mac_job *job, uint32_t window, uint32_t pe)
{
    const npu_lrm *lrm = &job->storage->lrm;
    return (npu_pack_source){.first = npu_lrm_row(lrm, job->addresses[window]) + pe,
                             .pitch = lrm->pitch,
                             .byte = job->addresses[window] % 4,
                             .octets = 1,
                             .zero = job->mac->lrm_zero};
}

/* Has no words if the MAC has no such table. */
static inline npu_rows npu_mac_zero_table(const npu_mac_job *job, const npu_workspace *space)
{
    return job->mac->zero_table ? npu_move_table(job->storage, space, job->zeros, space->tables[0])
                                : (npu_rows){0};
}

static inline int32_t npu_mac_stream_zero(const npu_mac_descriptor *mac, npu_rows table,
                                          uint32_t group, uint32_t column)
{
    if (!table.words)
        return mac->stream_zero;
    return npu_narrow_integer(npu_table_at(table, group, column * mac->zeros.element_bytes),
                              mac->stream_type);
}

#endif
