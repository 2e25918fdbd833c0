/* One `mac`, and the two ways in which the host can work on it. */
#ifndef NPU_SIM_HOST_MAC_JOB_H
#define NPU_SIM_HOST_MAC_JOB_H

#include "sim/host/mover.h"

typedef struct {
    const npu_array_data *storage;
    const npu_mac_descriptor *mac;
    const npu_pattern_walk *walk;
    npu_rows zeros;                       /* has no words if the MAC has no such table */
    uint32_t windows;                     /* over all repeats; one is j * mac->windows + w */
    uint32_t addresses[NPU_ACCUMULATORS]; /* of each window in the LRM */
    uint32_t lanes[NPU_ACCUMULATORS];     /* that are active in it */
    bool multicast;                       /* the first group holds the operands of all */
    npu_packing lrm, stream;
} npu_mac_job;

/* A product needs groups of adjacent PEs, and with fewer than an
 * octet of them, a multicast. Dot products need every PE to hold its operand. */
void npu_mac_product(const npu_mac_job *job);
void npu_mac_dots(const npu_mac_job *job);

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

static inline int32_t npu_mac_stream_zero(const npu_mac_job *job, uint32_t group, uint32_t column)
{
    const npu_mac_descriptor *mac = job->mac;
    if (!job->zeros.words)
        return mac->stream_zero;
    return npu_narrow_integer(npu_table_at(job->zeros, group, column * mac->zeros.element_bytes),
                              mac->stream_type);
}

#endif
