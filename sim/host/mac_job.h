/* One `mac`, and the three ways in which the host can work on it. */
#ifndef NPU_SIM_HOST_MAC_JOB_H
#define NPU_SIM_HOST_MAC_JOB_H

#include "base/low_bit.h"
#include "sim/host/mover.h"
#include "sim/host/stream.h"

typedef struct {
    const npu_array_data *storage;
    const npu_mac_descriptor *mac;
    const npu_pattern_walk *walk;
    npu_stream parts[NPU_MAC_PARTS];      /* an absent one has no walk */
    uint32_t windows;                     /* over all repeats; one is j * mac->windows + w */
    uint32_t addresses[NPU_ACCUMULATORS]; /* of each window in the LRM */
    uint32_t lanes[NPU_ACCUMULATORS];     /* that are active in it */
    bool multicast;                       /* the first group holds the operands of all */
    npu_packing lrm, stream;              /* of one block */
} npu_mac_job;

/* A product needs groups of adjacent PEs, and with fewer than an
 * octet of them, a multicast. Dot products need every PE to hold its operand, and take
 * no narrower stream and no scales; `zeros` is the table, if there is one. */
void npu_mac_product(const npu_mac_job *job);
void npu_mac_dots(const npu_mac_job *job, const npu_pattern_walk *zeros);
void npu_mac_vectors(const npu_mac_job *job);

/* Whether it has scales, or a stream that is narrower than its LRM operand. */
static inline bool npu_mac_widens(const npu_mac_descriptor *mac)
{
    return mac->scale_type || (mac->stream_type != mac->lrm_type &&
                               npu_dtype_bits(mac->stream_type) != npu_dtype_bits(mac->lrm_type));
}

/* Whether its packed operands go through trim_quads. A low-bit stream's products are small. */
static inline bool npu_mac_trims(const npu_mac_job *job)
{
    return job->lrm.form == NPU_FORM_QUAD && job->storage->kernels.trim_quads &&
           !npu_dtype_is_low_bit(job->mac->stream_type);
}

/* A column of a part, or NULL. If it has to be copied, that is to one of NPU_VECTOR_COLUMNS slots.
 */
static inline const uint8_t *npu_mac_run(const npu_mac_job *job, int part, uint32_t group,
                                         uint32_t column, uint32_t slot)
{
    const npu_stream *stream = &job->parts[part];
    return stream->walk
               ? npu_stream_column(stream, group, column,
                                   stream->space->runs + slot * job->storage->space.run_pitch)
               : NULL;
}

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

#endif
