/* Decodes each instruction, checks its ranges and hazards and makes its event. The files of
 * sim/host/ then move the data. */
#include "sim/array/datapath.h"

#include <inttypes.h>
#include <stdlib.h>

#include "isa/descriptor_codec.h"
#include "isa/hazards.h"
#include "isa/work.h"
#include "sim/array/exact_range.h"
#include "sim/host/dma.h"
#include "sim/host/orders.h"

#define WINDOW_BYTES ((int64_t)NPU_WINDOW_MASK + 1)

struct npu_datapath {
    npu_structure structure;
    npu_external_port external;
    npu_tile tile;
    uint32_t scales; /* the OCM operand of block scales */
    bool has_data;
    npu_shares shares;
    npu_hazards hazards;
    npu_walk_memo memo;
};

npu_status npu_datapath_create(npu_datapath **out, const npu_structure *structure,
                               const npu_machine_options *options, npu_external_port external,
                               npu_error *err)
{
    *out = NULL;
    npu_datapath *datapath = calloc(1, sizeof *datapath);
    if (!datapath)
        return npu_fail_memory(err);
    datapath->structure = *structure;
    datapath->external = external;
    datapath->has_data = !options->timing_only;
    if (datapath->has_data &&
        npu_shares_init(&datapath->shares, structure, options, err) != NPU_OK) {
        npu_datapath_free(datapath);
        return err->status;
    }
    *out = datapath;
    return NPU_OK;
}

void npu_datapath_free(npu_datapath *datapath)
{
    if (datapath)
        npu_shares_release(&datapath->shares);
    free(datapath);
}

void npu_datapath_skip_data(npu_datapath *datapath)
{
    datapath->has_data = false;
}

void npu_datapath_restart(npu_datapath *datapath, bool has_data)
{
    datapath->has_data = has_data;
    datapath->tile = (npu_tile){0};
    datapath->scales = 0;
    for (npu_queue_kind queue = 0; queue < NPU_QUEUES; queue++)
        npu_hazards_wait(&datapath->hazards, queue, 0);
}

npu_shares *npu_datapath_shares(npu_datapath *datapath)
{
    return datapath->has_data ? &datapath->shares : NULL;
}

npu_lrm *npu_datapath_lrm(npu_datapath *datapath)
{
    return datapath->has_data ? &npu_shares_join(&datapath->shares)->lrm : NULL;
}

uint8_t *npu_datapath_ocm(npu_datapath *datapath)
{
    npu_crew_finish(datapath->shares.crew);
    return datapath->shares.whole.ocm;
}

uint32_t *npu_datapath_accumulator(npu_datapath *datapath, uint32_t index)
{
    return datapath->has_data ? npu_array_data_sums(npu_shares_join(&datapath->shares), index)
                              : NULL;
}

void npu_datapath_settle(npu_datapath *datapath, uint32_t begin, uint32_t end)
{
    npu_lrm_settle(&npu_shares_join(&datapath->shares)->lrm, begin, end);
}

void npu_datapath_tile(npu_datapath *datapath, uint32_t lane_start, uint32_t group_start)
{
    datapath->tile = (npu_tile){lane_start, group_start};
}

void npu_datapath_scales(npu_datapath *datapath, uint32_t address)
{
    datapath->scales = address;
}

static npu_status check_descriptor(const char *problem, npu_error *err)
{
    return problem ? npu_fail(err, NPU_ERR_FAULT, "invalid descriptor: %s", problem) : NPU_OK;
}

static npu_status check_range(const npu_datapath *datapath, npu_access access, npu_error *err)
{
    bool lrm = access.memory == NPU_IN_LRM;
    uint64_t size = (uint64_t)(lrm ? datapath->structure.lrm_bytes : datapath->structure.ocm_bytes);
    if (access.end <= size || access.begin == access.end)
        return NPU_OK;
    return npu_fail(
        err, NPU_ERR_FAULT,
        "%s bytes [0x%" PRIx64 ", 0x%" PRIx64 "), outside the %s of 0x%" PRIx64 " bytes",
        access.write ? "writes" : "reads", access.begin, access.end, lrm ? "LRM" : "OCM", size);
}

static npu_status touch(const npu_datapath *datapath, npu_claim *claim, npu_access access,
                        npu_error *err)
{
    claim->accesses[claim->count++] = access;
    return check_range(datapath, access, err);
}

static npu_access bytes_at(npu_memory_kind memory, uint32_t operand, int64_t bytes, bool write)
{
    uint64_t begin = operand & NPU_WINDOW_MASK;
    return (npu_access){begin, begin + (uint64_t)bytes, memory, write};
}

static npu_status touch_lrm(const npu_datapath *datapath, npu_claim *claim, npu_access access,
                            uint32_t alignment, npu_error *err)
{
    if (access.begin % alignment)
        return npu_fail(err, NPU_ERR_FAULT,
                        "LRM address 0x%" PRIx64 " is not aligned to its %" PRIu32 "-byte elements",
                        access.begin, alignment);
    return touch(datapath, claim, access, err);
}

static npu_pattern_place cover(const npu_datapath *datapath, const npu_pattern *pattern,
                               uint32_t operand)
{
    return (npu_pattern_place){datapath->tile,
                               npu_pattern_coverage(pattern, datapath->tile, &datapath->structure),
                               operand & NPU_WINDOW_MASK};
}

/* Wraps the base so that the range starts in the window, and says whether it ends in the OCM. */
static bool wrap(const npu_datapath *datapath, npu_pattern_place *at, npu_range range)
{
    at->base = ((at->base + range.begin) & NPU_WINDOW_MASK) - range.begin;
    return range.begin == range.end || at->base + range.end <= datapath->structure.ocm_bytes;
}

/* For a pattern whose bounding range leaves the OCM: only the elements that exist must not. */
static npu_status locate(const npu_datapath *datapath, const npu_pattern *pattern,
                         npu_pattern_place *at, bool write, npu_error *err)
{
    npu_range exact = npu_exact_range(pattern, datapath->tile, at->coverage);
    wrap(datapath, at, exact);
    return check_range(datapath,
                       (npu_access){(uint64_t)(at->base + exact.begin),
                                    (uint64_t)(at->base + exact.end), NPU_IN_OCM, write},
                       err);
}

/* Only the indices can say which elements exist, so this takes the base that is nearer the OCM. */
static void locate_indexed(const npu_datapath *datapath, npu_pattern_place *at)
{
    at->base &= NPU_WINDOW_MASK;
    if (2 * at->base > datapath->structure.ocm_bytes + WINDOW_BYTES)
        at->base -= WINDOW_BYTES;
}

static npu_status touch_ocm(const npu_datapath *datapath, npu_claim *claim,
                            const npu_pattern *pattern, npu_pattern_place *at, bool indexed,
                            bool write, npu_error *err)
{
    npu_range range = npu_pattern_ocm_range(pattern, datapath->tile, indexed, &datapath->structure);
    if (!wrap(datapath, at, range)) {
        if (indexed)
            locate_indexed(datapath, at);
        else
            NPU_TRY(locate(datapath, pattern, at, write, err));
    }
    int64_t begin = npu_max(0, at->base + range.begin);
    int64_t end = npu_max(begin, npu_min(datapath->structure.ocm_bytes, at->base + range.end));
    return touch(datapath, claim, (npu_access){(uint64_t)begin, (uint64_t)end, NPU_IN_OCM, write},
                 err);
}

static bool moves_data(const npu_datapath *datapath, const npu_pattern_place *at)
{
    return datapath->has_data && at->coverage.items;
}

static npu_work_site site_of(npu_datapath *datapath, uint32_t first, uint32_t second)
{
    return (npu_work_site){
        &datapath->structure, datapath->tile, {first, second, datapath->scales}, &datapath->memo};
}

static void post(npu_datapath *datapath, const npu_claim *claim, npu_crew_order order)
{
    npu_common_bytes *next = order.common;
    const uint8_t *ocm = datapath->shares.whole.ocm;
    for (const npu_access *a = claim->accesses; a < claim->accesses + claim->count; a++) {
        /* Kernels read, and drop, a little more than they need. */
        size_t spare = a->write ? 0 : NPU_OVERHANG;
        if (a->memory == NPU_IN_OCM && a->begin < a->end)
            *next++ = (npu_common_bytes){ocm + a->begin - spare, ocm + a->end + spare, a->write};
    }
    npu_shares_post(&datapath->shares, &order, NPU_BULK_WORK);
}

static npu_status run_flow(npu_datapath *datapath, const npu_operands *operands, bool drain,
                           bool indexed, npu_event *event, npu_error *err)
{
    static const char *const names[2][2] = {{"fill", "fill.indexed"}, {"drain", "drain.indexed"}};
    npu_flow_order flow;
    npu_pattern *pattern = &flow.pattern;
    NPU_TRY(check_descriptor(npu_pattern_decode(pattern, operands->descriptor,
                                                operands->descriptor_words, &datapath->structure),
                             err));
    flow.at = cover(datapath, pattern, operands->rs2);
    npu_claim claim = {.name = names[drain][indexed]};
    npu_access items =
        bytes_at(NPU_IN_LRM, operands->rs3, npu_flow_lrm_bytes(pattern, flow.at.coverage), !drain);
    npu_access indices = bytes_at(NPU_IN_LRM, operands->rs4, 4 * flow.at.coverage.repeats, false);
    NPU_TRY(touch_lrm(datapath, &claim, items, pattern->element_bytes, err));
    if (indexed)
        NPU_TRY(touch_lrm(datapath, &claim, indices, 4, err));
    NPU_TRY(touch_ocm(datapath, &claim, pattern, &flow.at, indexed, drain, err));
    NPU_TRY(npu_hazards_issue(&datapath->hazards, NPU_QUEUE_FLOW, &claim, err));
    event->kind = drain ? NPU_EVENT_DRAIN : NPU_EVENT_FILL;
    npu_work_site site = site_of(datapath, operands->rs2, 0);
    npu_flow_work(event, pattern, drain, indexed, &site);
    if (!moves_data(datapath, &flow.at))
        return NPU_OK;
    flow.drain = drain;
    flow.indexed = indexed;
    flow.lrm_address = (uint32_t)items.begin;
    flow.index_address = (uint32_t)indices.begin;
    npu_shares *shares = &datapath->shares;
    if (indexed || (shares->crew && drain && npu_drain_may_overlap(&flow)))
        return npu_flow_run(npu_shares_join(shares), &flow, err);
    post(datapath, &claim,
         (npu_crew_order){.task = npu_flow_task, .details = &flow, .size = sizeof flow});
    return NPU_OK;
}

npu_status npu_datapath_fill(npu_datapath *datapath, const npu_operands *operands, npu_event *event,
                             npu_error *err)
{
    return run_flow(datapath, operands, false, false, event, err);
}

npu_status npu_datapath_fill_indexed(npu_datapath *datapath, const npu_operands *operands,
                                     npu_event *event, npu_error *err)
{
    return run_flow(datapath, operands, false, true, event, err);
}

npu_status npu_datapath_drain(npu_datapath *datapath, const npu_operands *operands,
                              npu_event *event, npu_error *err)
{
    return run_flow(datapath, operands, true, false, event, err);
}

npu_status npu_datapath_drain_indexed(npu_datapath *datapath, const npu_operands *operands,
                                      npu_event *event, npu_error *err)
{
    return run_flow(datapath, operands, true, true, event, err);
}

npu_status npu_datapath_mac(npu_datapath *datapath, const npu_operands *operands, npu_event *event,
                            npu_error *err)
{
    npu_mac_order order;
    npu_mac_descriptor *mac = &order.mac;
    NPU_TRY(check_descriptor(
        npu_mac_decode(mac, operands->descriptor, operands->descriptor_words, &datapath->structure),
        err));
    order.stream = cover(datapath, &mac->stream, operands->rs2);
    npu_claim claim = {.name = "mac"};
    npu_access operand =
        bytes_at(NPU_IN_LRM, operands->rs3, npu_mac_lrm_bytes(mac, order.stream.coverage), false);
    NPU_TRY(touch_lrm(datapath, &claim, operand, (uint32_t)npu_dtype_bytes(mac->lrm_type), err));
    NPU_TRY(touch_ocm(datapath, &claim, &mac->stream, &order.stream, false, false, err));
    if (mac->zero_table) {
        order.zeros = cover(datapath, &mac->zeros, operands->rs4);
        NPU_TRY(touch_ocm(datapath, &claim, &mac->zeros, &order.zeros, false, false, err));
    }
    if (mac->scale_type) {
        order.scales = cover(datapath, &mac->scales, datapath->scales);
        NPU_TRY(touch_ocm(datapath, &claim, &mac->scales, &order.scales, false, false, err));
    }
    NPU_TRY(npu_hazards_issue(&datapath->hazards, NPU_QUEUE_ARRAY, &claim, err));
    event->kind = NPU_EVENT_MAC;
    event->dtype = (uint8_t)mac->lrm_type;
    npu_work_site site = site_of(datapath, operands->rs2, operands->rs4);
    npu_mac_work(event, mac, &site);
    order.lrm_address = (uint32_t)operand.begin;
    size_t size = mac->scale_type   ? sizeof order
                  : mac->zero_table ? offsetof(npu_mac_order, mac.scales)
                                    : offsetof(npu_mac_order, mac.zeros);
    if (moves_data(datapath, &order.stream))
        post(datapath, &claim,
             (npu_crew_order){.task = npu_mac_task, .details = &order, .size = size});
    return NPU_OK;
}

npu_status npu_datapath_requant(npu_datapath *datapath, const npu_operands *operands,
                                npu_event *event, npu_error *err)
{
    npu_requant_order order;
    npu_requant_descriptor *requant = &order.requant;
    NPU_TRY(check_descriptor(npu_requant_decode(requant, operands->descriptor,
                                                operands->descriptor_words, &datapath->structure),
                             err));
    order.biases = cover(datapath, &requant->bias, operands->rs2);
    npu_claim claim = {.name = "requant"};
    npu_access results = bytes_at(NPU_IN_LRM, operands->rs3,
                                  npu_requant_lrm_bytes(requant, order.biases.coverage), true);
    NPU_TRY(
        touch_lrm(datapath, &claim, results, (uint32_t)npu_dtype_bytes(requant->out_type), err));
    if (requant->bias_table)
        NPU_TRY(touch_ocm(datapath, &claim, &requant->bias, &order.biases, false, false, err));
    if (requant->scale_table) {
        order.scales = cover(datapath, &requant->scales, operands->rs4);
        NPU_TRY(touch_ocm(datapath, &claim, &requant->scales, &order.scales, false, false, err));
    }
    NPU_TRY(npu_hazards_issue(&datapath->hazards, NPU_QUEUE_ARRAY, &claim, err));
    event->kind = NPU_EVENT_REQUANT;
    npu_work_site site = site_of(datapath, operands->rs2, operands->rs4);
    npu_requant_work(event, requant, &site);
    order.lrm_address = (uint32_t)results.begin;
    if (moves_data(datapath, &order.biases))
        post(datapath, &claim,
             (npu_crew_order){.task = npu_requant_task, .details = &order, .size = sizeof order});
    return NPU_OK;
}

static npu_status run_dma(npu_datapath *datapath, const npu_operands *operands, bool store,
                          npu_event *event, npu_error *err)
{
    npu_dma_descriptor dma;
    NPU_TRY(check_descriptor(npu_dma_decode(&dma, operands->descriptor, operands->descriptor_words),
                             err));
    uint64_t address = (uint64_t)operands->rs4 << 32 | operands->rs3;
    npu_claim claim = {.name = store ? "dma.store" : "dma.load", .count = 1};
    npu_access ocm =
        bytes_at(NPU_IN_OCM, operands->rs2, npu_dma_span(&dma, dma.ocm_stride), !store);
    claim.accesses[0] = (npu_access){
        address, address + (uint64_t)npu_dma_span(&dma, dma.ext_stride), NPU_IN_EXTERNAL, store};
    NPU_TRY(touch(datapath, &claim, ocm, err));
    NPU_TRY(npu_hazards_issue(&datapath->hazards, store ? NPU_QUEUE_STORE : NPU_QUEUE_LOAD, &claim,
                              err));
    event->kind = store ? NPU_EVENT_DMA_STORE : NPU_EVENT_DMA_LOAD;
    event->dma =
        (npu_dma_extent){.address = address, .run_bytes = dma.run_bytes, .region = dma.region};
    memcpy(event->dma.count, dma.count, sizeof dma.count);
    memcpy(event->dma.stride, dma.ext_stride, sizeof dma.ext_stride);
    npu_dma_work(event, &dma, (int64_t)ocm.begin, &datapath->structure);
    /* The header has three words, and so has each dimension. */
    event->decoding.records = (uint8_t)(npu_descriptor_length(operands->descriptor[0]) / 3);
    return npu_dma_run(&datapath->shares, &dma,
                       datapath->has_data ? datapath->shares.whole.ocm + ocm.begin : NULL,
                       datapath->external, address, store, err);
}

npu_status npu_datapath_dma_load(npu_datapath *datapath, const npu_operands *operands,
                                 npu_event *event, npu_error *err)
{
    return run_dma(datapath, operands, false, event, err);
}

npu_status npu_datapath_dma_store(npu_datapath *datapath, const npu_operands *operands,
                                  npu_event *event, npu_error *err)
{
    return run_dma(datapath, operands, true, event, err);
}

void npu_datapath_wait(npu_datapath *datapath, npu_event_kind kind, uint32_t value)
{
    npu_hazards *hazards = &datapath->hazards;
    switch (kind) {
    case NPU_EVENT_WAIT_FLOW: npu_hazards_wait(hazards, NPU_QUEUE_FLOW, value); break;
    case NPU_EVENT_WAIT_LOAD: npu_hazards_wait(hazards, NPU_QUEUE_LOAD, value); break;
    case NPU_EVENT_WAIT_STORE: npu_hazards_wait(hazards, NPU_QUEUE_STORE, value); break;
    case NPU_EVENT_BARRIER: npu_hazards_barrier(hazards); break;
    default: npu_hazards_wait(hazards, NPU_QUEUE_ARRAY, 0);
    }
}

npu_status npu_datapath_lane_access(npu_datapath *datapath, uint32_t begin, uint32_t end,
                                    bool write, npu_error *err)
{
    npu_claim claim = {.name = write ? "lane store" : "lane load"};
    NPU_TRY(touch(datapath, &claim, (npu_access){begin, end, NPU_IN_LRM, write}, err));
    return npu_hazards_issue(&datapath->hazards, NPU_QUEUE_ARRAY, &claim, err);
}

bool npu_datapath_in_transfer(const npu_datapath *datapath)
{
    const npu_work_queue *queues = datapath->hazards.queues;
    return queues[NPU_QUEUE_LOAD].outstanding || queues[NPU_QUEUE_STORE].outstanding;
}

npu_status npu_datapath_ocm_access(npu_datapath *datapath, uint32_t offset, uint32_t size,
                                   bool write, npu_error *err)
{
    npu_access access = bytes_at(NPU_IN_OCM, offset, size, write);
    NPU_TRY(check_range(datapath, access, err));
    return npu_hazards_check(&datapath->hazards, NPU_NO_QUEUE, "the control core", access, err);
}

npu_status npu_datapath_external_access(npu_datapath *datapath, uint64_t address, uint32_t size,
                                        bool write, npu_error *err)
{
    npu_crew_finish(datapath->shares.crew);
    return npu_hazards_check(&datapath->hazards, NPU_NO_QUEUE, "the control core",
                             (npu_access){address, address + size, NPU_IN_EXTERNAL, write}, err);
}
