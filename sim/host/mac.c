/* Chooses how the host works on a MAC, and in which form. */
#include "sim/host/mac_job.h"
#include "sim/host/orders.h"

static void choose_form(npu_mac_job *job, bool may_use_quads)
{
    const npu_mac_descriptor *mac = job->mac;
    npu_form form = npu_dtype_is_float(mac->lrm_type) ? NPU_FORM_FLOAT
                    : job->walk->element_bytes == 2   ? NPU_FORM_INT
                                                      : NPU_FORM_PAIR;
    /* As an int8, the stream must have no zero point. */
    if (form == NPU_FORM_PAIR && may_use_quads && !mac->zero_table &&
        mac->stream_zero == (mac->stream_type == NPU_U8 ? 128 : 0))
        form = NPU_FORM_QUAD;
    int64_t in_word = form == NPU_FORM_QUAD ? 4 : form == NPU_FORM_PAIR ? 2 : 1;
    uint32_t words = (uint32_t)npu_ceil_div(mac->depth, in_word);
    job->lrm = (npu_packing){form, mac->lrm_type, mac->depth, words};
    job->stream = (npu_packing){form, mac->stream_type, mac->depth, words};
}

static void list_windows(npu_mac_job *job, uint32_t lrm_address)
{
    const npu_mac_descriptor *mac = job->mac;
    for (uint32_t j = 0; j < npu_walk_repeats(job->walk); j++) {
        for (uint32_t w = 0; w < mac->windows; w++, job->windows++) {
            job->addresses[job->windows] =
                lrm_address + j * mac->stream.lrm_pitch + w * mac->window_pitch;
            job->lanes[job->windows] = npu_walk_lanes(job->walk, j);
        }
    }
}

static bool operands_are_multicast(const npu_mac_job *job, uint32_t bytes)
{
    npu_multicast to = npu_walk_multicast(job->walk, 0);
    for (uint32_t window = 0; window < job->windows; window++) {
        uint32_t begin = job->addresses[window];
        to.lanes = (uint16_t)job->lanes[window];
        if (!npu_lrm_is_multicast(&job->storage->lrm, begin, begin + bytes, to))
            return false;
    }
    return true;
}

void npu_mac_task(void *share, const void *details)
{
    npu_array_data *storage = share;
    const npu_mac_order *order = details;
    const npu_mac_descriptor *mac = &order->mac;
    npu_pattern_walk stream, zeros;
    if (!npu_array_data_walk(&stream, storage, &mac->stream, &order->stream))
        return;
    npu_mac_job job = {.storage = storage, .mac = mac, .walk = &stream};
    if (mac->zero_table && npu_array_data_walk(&zeros, storage, &mac->zeros, &order->zeros))
        job.zeros = npu_move_table(storage, &zeros, storage->space.tables[0]);
    list_windows(&job, order->lrm_address);
    uint32_t bytes = mac->depth * stream.element_bytes;
    npu_pe_field lane = npu_walk_split(&stream, storage->lrm.pes).lane;
    job.multicast = !lane.shift && operands_are_multicast(&job, bytes);
    for (uint32_t window = 0; window < job.windows && !job.multicast; window++)
        npu_lrm_settle(&storage->lrm, job.addresses[window], job.addresses[window] + bytes);
    bool product = job.multicast || (!lane.shift && lane.mask >= NPU_OCTET - 1);
    choose_form(&job, product && storage->kernels.has_quads);
    (product ? npu_mac_product : npu_mac_dots)(&job);
}
