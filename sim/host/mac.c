/* Chooses how the host works on a MAC, and in which form. */
#include <assert.h>

#include "sim/host/mac_job.h"
#include "sim/host/orders.h"

/* Up to this many operands, reading the stream for each beats packing it once. */
enum { MOST_VECTORS = 2, LEAST_VECTOR_DEPTH = 32, LEAST_PRODUCT_BLOCK = 8 };

static void set_form(npu_mac_job *job, npu_form form)
{
    uint32_t depth = npu_mac_block(job->mac);
    uint32_t words = (uint32_t)npu_ceil_div(depth, npu_form_elements(form));
    job->lrm = (npu_packing){form, job->mac->lrm_type, depth, words};
    job->stream = (npu_packing){form, job->mac->stream_type, depth, words};
}

/* Judged by one octet. With more excess than this, pairs are faster. */
static bool has_little_excess(const npu_mac_job *job)
{
    enum { WORDS_FOR_AN_EXCESS = 4 };
    const npu_array_data *storage = job->storage;
    uint32_t middle = npu_walk_lanes(job->walk, 0) / NPU_PANEL * NPU_OCTET;
    npu_pack_source sample = npu_mac_operands(job, 0, middle);
    storage->kernels.pack(storage->space.staged, &job->lrm, &sample);
    return storage->kernels.trim_quads(storage->space.staged, 1, job->lrm.words,
                                       storage->space.excess) <=
           job->lrm.words / WORDS_FOR_AN_EXCESS;
}

static void choose_form(npu_mac_job *job, bool may_use_quads)
{
    const npu_mac_descriptor *mac = job->mac;
    npu_form form = npu_dtype_is_float(mac->lrm_type)     ? NPU_FORM_FLOAT
                    : npu_dtype_bytes(mac->lrm_type) == 2 ? NPU_FORM_INT
                                                          : NPU_FORM_PAIR;
    /* The stream less its zero point must be an int8. */
    if (form == NPU_FORM_PAIR && may_use_quads &&
        (npu_dtype_is_low_bit(mac->stream_type) ||
         (!mac->zero_table && mac->stream_zero == (mac->stream_type == NPU_U8 ? 128 : 0)))) {
        set_form(job, NPU_FORM_QUAD);
        if (!npu_mac_trims(job) || (!mac->scale_type && has_little_excess(job)))
            return;
    }
    set_form(job, form);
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

static bool is_better_as_vectors(const npu_mac_job *job, bool can_be_product)
{
    const npu_mac_descriptor *mac = job->mac;
    if (npu_mac_widens(mac) &&
        (!can_be_product ||
         (mac->scale_type && (mac->block < LEAST_PRODUCT_BLOCK || mac->block % 4))))
        return true;
    return job->multicast && job->walk->items.count * mac->windows <= MOST_VECTORS &&
           mac->depth >= LEAST_VECTOR_DEPTH && mac->lrm_type != NPU_I16 && mac->lrm_type != NPU_U16;
}

/* As in a depthwise convolution: packing the streams once beats packing each window. */
static bool is_better_as_dots(const npu_mac_job *job)
{
    enum { MOST_COLUMNS = 2, LEAST_WINDOWS = 4 };
    return job->mac->columns <= MOST_COLUMNS && job->windows >= LEAST_WINDOWS &&
           !npu_mac_widens(job->mac);
}

void npu_mac_task(void *share, const void *details)
{
    npu_array_data *storage = share;
    const npu_mac_order *order = details;
    const npu_mac_descriptor *mac = &order->mac;
    npu_pattern_walk walks[NPU_MAC_PARTS];
    if (!npu_array_data_walk(&walks[NPU_MAC_STREAM], storage, &mac->stream, &order->stream))
        return;
    const bool has[NPU_MAC_PARTS] = {
        true,
        mac->zero_table &&
            npu_array_data_walk(&walks[NPU_MAC_ZEROS], storage, &mac->zeros, &order->zeros),
        mac->scale_type &&
            npu_array_data_walk(&walks[NPU_MAC_SCALES], storage, &mac->scales, &order->scales)};
    npu_mac_job job; /* not zeroed, which would take as long as a small MAC */
    job.storage = storage;
    job.mac = mac;
    job.walk = &walks[NPU_MAC_STREAM];
    job.windows = 0;
    list_windows(&job, order->lrm_address);
    assert(job.windows);
    uint32_t bytes = mac->depth * (uint32_t)npu_dtype_bytes(mac->lrm_type);
    npu_pe_field lane = npu_walk_split(job.walk, storage->lrm.pes).lane;
    job.multicast = !lane.shift && operands_are_multicast(&job, bytes);
    for (uint32_t window = 0; window < job.windows && !job.multicast; window++)
        npu_lrm_settle(&storage->lrm, job.addresses[window], job.addresses[window] + bytes);
    bool product =
        job.multicast || (!lane.shift && lane.mask >= NPU_OCTET - 1 && !is_better_as_dots(&job));
    bool vectors = is_better_as_vectors(&job, product);
    choose_form(&job, product && !vectors && storage->kernels.has_quads);
    if (!product && !vectors) {
        npu_mac_dots(&job, has[NPU_MAC_ZEROS] ? &walks[NPU_MAC_ZEROS] : NULL);
        return;
    }
    for (int part = 0; part < NPU_MAC_PARTS; part++) {
        job.parts[part].walk = NULL;
        if (has[part])
            npu_stream_init(&job.parts[part], storage->ocm, &storage->space.columns[part],
                            &walks[part], mac->columns);
    }
    (vectors ? npu_mac_vectors : npu_mac_product)(&job);
}
