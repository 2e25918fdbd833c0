/* Decodes each instruction, checks its ranges and hazards and makes its event. The files of
 * sim/datapath/ then move the data. */
#include "sim/datapath.h"

#include <inttypes.h>
#include <stdlib.h>

#include "mem/hazards.h"
#include "sim/datapath/arithmetic.h"
#include "sim/datapath/dma.h"
#include "sim/datapath/exact_range.h"
#include "sim/datapath/flow.h"

#define WINDOW_BYTES ((int64_t)NPU_WINDOW_MASK + 1)

struct npu_datapath {
    npu_structure structure;
    npu_external_port external;
    npu_tile tile;
    bool has_data;
    npu_storage storage;
    npu_hazards hazards;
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
        npu_storage_init(&datapath->storage, structure, options, err) != NPU_OK) {
        npu_datapath_free(datapath);
        return err->status;
    }
    *out = datapath;
    return NPU_OK;
}

void npu_datapath_free(npu_datapath *datapath)
{
    if (datapath)
        npu_storage_release(&datapath->storage);
    free(datapath);
}

void npu_datapath_skip_data(npu_datapath *datapath)
{
    datapath->has_data = false;
}

npu_lrm *npu_datapath_lrm(npu_datapath *datapath)
{
    return datapath->has_data ? &datapath->storage.lrm : NULL;
}

uint8_t *npu_datapath_ocm(npu_datapath *datapath)
{
    return datapath->storage.ocm;
}

uint32_t *npu_datapath_accumulator(npu_datapath *datapath, uint32_t index)
{
    return datapath->has_data ? npu_storage_sums(&datapath->storage, index) : NULL;
}

void npu_datapath_tile(npu_datapath *datapath, uint32_t lane_start, uint32_t group_start)
{
    datapath->tile = (npu_tile){lane_start, group_start};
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

static npu_status touch(const npu_datapath *datapath, npu_footprint *footprint, npu_access access,
                        npu_error *err)
{
    footprint->accesses[footprint->count++] = access;
    return check_range(datapath, access, err);
}

static npu_access bytes_at(npu_memory_kind memory, uint32_t operand, int64_t bytes, bool write)
{
    uint64_t begin = operand & NPU_WINDOW_MASK;
    return (npu_access){begin, begin + (uint64_t)bytes, memory, write};
}

static npu_status touch_lrm(const npu_datapath *datapath, npu_footprint *footprint,
                            npu_access access, uint32_t alignment, npu_error *err)
{
    if (access.begin % alignment)
        return npu_fail(err, NPU_ERR_FAULT,
                        "LRM address 0x%" PRIx64 " is not aligned to its %" PRIu32 "-byte elements",
                        access.begin, alignment);
    return touch(datapath, footprint, access, err);
}

/* A pattern of an instruction, and where it lies. */
typedef struct {
    const npu_pattern *pattern;
    npu_coverage coverage;
    int64_t base; /* the operand, plus the multiple of 2^28 that brings its elements into the OCM */
} placement;

static placement cover(const npu_datapath *datapath, const npu_pattern *pattern, uint32_t operand)
{
    return (placement){pattern, npu_pattern_coverage(pattern, datapath->tile, &datapath->structure),
                       operand & NPU_WINDOW_MASK};
}

/* Wraps the base so that the range starts in the window, and says whether it ends in the OCM. */
static bool wrap(const npu_datapath *datapath, placement *at, npu_range range)
{
    at->base = ((at->base + range.begin) & NPU_WINDOW_MASK) - range.begin;
    return range.begin == range.end || at->base + range.end <= datapath->structure.ocm_bytes;
}

/* For a pattern whose bounding range leaves the OCM: only the elements that exist must not. */
static npu_status locate(const npu_datapath *datapath, placement *at, bool write, npu_error *err)
{
    npu_range exact = npu_exact_range(at->pattern, datapath->tile, at->coverage);
    wrap(datapath, at, exact);
    return check_range(datapath,
                       (npu_access){(uint64_t)(at->base + exact.begin),
                                    (uint64_t)(at->base + exact.end), NPU_IN_OCM, write},
                       err);
}

/* Only the indices can say which elements exist, so this takes the base that is nearer the OCM. */
static void locate_indexed(const npu_datapath *datapath, placement *at)
{
    at->base &= NPU_WINDOW_MASK;
    if (2 * at->base > datapath->structure.ocm_bytes + WINDOW_BYTES)
        at->base -= WINDOW_BYTES;
}

static npu_status touch_ocm(const npu_datapath *datapath, npu_footprint *footprint, placement *at,
                            bool indexed, bool write, npu_error *err)
{
    npu_range range =
        npu_pattern_ocm_range(at->pattern, datapath->tile, indexed, &datapath->structure);
    if (!wrap(datapath, at, range)) {
        if (indexed)
            locate_indexed(datapath, at);
        else
            NPU_TRY(locate(datapath, at, write, err));
    }
    int64_t begin = npu_max(0, at->base + range.begin);
    int64_t end = npu_max(begin, npu_min(datapath->structure.ocm_bytes, at->base + range.end));
    return touch(datapath, footprint,
                 (npu_access){(uint64_t)begin, (uint64_t)end, NPU_IN_OCM, write}, err);
}

static bool moves_data(const npu_datapath *datapath, const placement *at)
{
    return datapath->has_data && at->coverage.items;
}

static void start_walk(npu_walk *walk, const npu_datapath *datapath, const placement *at)
{
    npu_walk_init(walk, at->pattern, datapath->tile, at->coverage, (uint32_t)at->base);
}

static npu_status run_flow(npu_datapath *datapath, const npu_operands *operands, bool drain,
                           bool indexed, npu_event *event, npu_error *err)
{
    static const char *const names[2][2] = {{"fill", "fill.indexed"}, {"drain", "drain.indexed"}};
    npu_pattern pattern;
    NPU_TRY(check_descriptor(npu_pattern_decode(&pattern, operands->descriptor,
                                                operands->descriptor_words, &datapath->structure),
                             err));
    placement at = cover(datapath, &pattern, operands->rs2);
    npu_footprint footprint = {.name = names[drain][indexed]};
    npu_access items =
        bytes_at(NPU_IN_LRM, operands->rs3, npu_flow_lrm_bytes(&pattern, at.coverage), !drain);
    npu_access indices = bytes_at(NPU_IN_LRM, operands->rs4, 4 * at.coverage.repeats, false);
    NPU_TRY(touch_lrm(datapath, &footprint, items, pattern.element_bytes, err));
    if (indexed)
        NPU_TRY(touch_lrm(datapath, &footprint, indices, 4, err));
    NPU_TRY(touch_ocm(datapath, &footprint, &at, indexed, drain, err));
    NPU_TRY(npu_hazards_issue(&datapath->hazards, NPU_QUEUE_FLOW, &footprint, err));
    event->kind = drain ? NPU_EVENT_DRAIN : NPU_EVENT_FILL;
    event->work = npu_flow_work(&pattern, datapath->tile, indexed, &datapath->structure);
    if (!moves_data(datapath, &at))
        return NPU_OK;
    npu_flow flow = {.drain = drain,
                     .lrm_address = (uint32_t)items.begin,
                     .lrm_pitch = at.coverage.repeats > 1 ? pattern.lrm_pitch : 0,
                     .indexed = indexed,
                     .index_address = (uint32_t)indices.begin,
                     .index_limit = pattern.index_limit,
                     .index_stride = pattern.index_stride};
    start_walk(&flow.walk, datapath, &at);
    return npu_flow_run(&datapath->storage, &flow, err);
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

/* Reads a stream or table, and prepares to walk it if there is data. */
static npu_status read_broadcast(const npu_datapath *datapath, npu_footprint *footprint,
                                 placement at, npu_walk *walk, npu_error *err)
{
    NPU_TRY(touch_ocm(datapath, footprint, &at, false, false, err));
    if (moves_data(datapath, &at))
        start_walk(walk, datapath, &at);
    return NPU_OK;
}

npu_status npu_datapath_mac(npu_datapath *datapath, const npu_operands *operands, npu_event *event,
                            npu_error *err)
{
    npu_mac_descriptor mac;
    NPU_TRY(check_descriptor(npu_mac_decode(&mac, operands->descriptor, operands->descriptor_words,
                                            &datapath->structure),
                             err));
    placement at = cover(datapath, &mac.stream, operands->rs2);
    npu_footprint footprint = {.name = "mac"};
    npu_access operand =
        bytes_at(NPU_IN_LRM, operands->rs3, npu_mac_lrm_bytes(&mac, at.coverage), false);
    npu_walk stream, zeros;
    NPU_TRY(touch_lrm(datapath, &footprint, operand, mac.stream.element_bytes, err));
    NPU_TRY(read_broadcast(datapath, &footprint, at, &stream, err));
    if (mac.zero_table)
        NPU_TRY(read_broadcast(datapath, &footprint, cover(datapath, &mac.zeros, operands->rs4),
                               &zeros, err));
    NPU_TRY(npu_hazards_issue(&datapath->hazards, NPU_QUEUE_ARRAY, &footprint, err));
    event->kind = NPU_EVENT_MAC;
    event->dtype = (uint8_t)mac.lrm_type;
    event->work = npu_mac_work(&mac, datapath->tile, &datapath->structure);
    if (moves_data(datapath, &at))
        npu_mac_run(&datapath->storage, &mac, &stream, &zeros, (uint32_t)operand.begin);
    return NPU_OK;
}

npu_status npu_datapath_requant(npu_datapath *datapath, const npu_operands *operands,
                                npu_event *event, npu_error *err)
{
    npu_requant_descriptor requant;
    NPU_TRY(check_descriptor(npu_requant_decode(&requant, operands->descriptor,
                                                operands->descriptor_words, &datapath->structure),
                             err));
    placement at = cover(datapath, &requant.bias, operands->rs2);
    npu_footprint footprint = {.name = "requant"};
    npu_access results =
        bytes_at(NPU_IN_LRM, operands->rs3, npu_requant_lrm_bytes(&requant, at.coverage), true);
    npu_walk biases, scales;
    NPU_TRY(
        touch_lrm(datapath, &footprint, results, (uint32_t)npu_dtype_bytes(requant.out_type), err));
    if (requant.bias_table)
        NPU_TRY(read_broadcast(datapath, &footprint, at, &biases, err));
    else if (moves_data(datapath, &at))
        start_walk(&biases, datapath, &at);
    if (requant.scale_table)
        NPU_TRY(read_broadcast(datapath, &footprint,
                               cover(datapath, &requant.scales, operands->rs4), &scales, err));
    NPU_TRY(npu_hazards_issue(&datapath->hazards, NPU_QUEUE_ARRAY, &footprint, err));
    event->kind = NPU_EVENT_REQUANT;
    event->work = npu_requant_work(&requant, datapath->tile, &datapath->structure);
    if (moves_data(datapath, &at))
        npu_requant_run(&datapath->storage, &requant, &biases, &scales, (uint32_t)results.begin);
    return NPU_OK;
}

static npu_status run_dma(npu_datapath *datapath, const npu_operands *operands, bool store,
                          npu_event *event, npu_error *err)
{
    npu_dma_descriptor dma;
    NPU_TRY(check_descriptor(npu_dma_decode(&dma, operands->descriptor, operands->descriptor_words),
                             err));
    uint64_t address = (uint64_t)operands->rs4 << 32 | operands->rs3;
    npu_footprint footprint = {.name = store ? "dma.store" : "dma.load", .count = 1};
    npu_access ocm =
        bytes_at(NPU_IN_OCM, operands->rs2, npu_dma_span(&dma, dma.ocm_stride), !store);
    footprint.accesses[0] = (npu_access){
        address, address + (uint64_t)npu_dma_span(&dma, dma.ext_stride), NPU_IN_EXTERNAL, store};
    NPU_TRY(touch(datapath, &footprint, ocm, err));
    NPU_TRY(npu_hazards_issue(&datapath->hazards, store ? NPU_QUEUE_STORE : NPU_QUEUE_LOAD,
                              &footprint, err));
    event->kind = store ? NPU_EVENT_DMA_STORE : NPU_EVENT_DMA_LOAD;
    event->dma =
        (npu_dma_extent){.address = address, .run_bytes = dma.run_bytes, .region = dma.region};
    memcpy(event->dma.count, dma.count, sizeof dma.count);
    memcpy(event->dma.stride, dma.ext_stride, sizeof dma.ext_stride);
    return npu_dma_run(&dma, datapath->has_data ? datapath->storage.ocm + ocm.begin : NULL,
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
    case NPU_EVENT_BARRIER:
        for (npu_queue_kind queue = 0; queue < NPU_QUEUES; queue++)
            if (queue != NPU_QUEUE_LOAD)
                npu_hazards_wait(hazards, queue, 0);
        break;
    default: npu_hazards_wait(hazards, NPU_QUEUE_ARRAY, 0);
    }
}

npu_status npu_datapath_lane_access(npu_datapath *datapath, uint32_t begin, uint32_t end,
                                    bool write, npu_error *err)
{
    npu_footprint footprint = {.name = write ? "lane store" : "lane load"};
    NPU_TRY(touch(datapath, &footprint, (npu_access){begin, end, NPU_IN_LRM, write}, err));
    NPU_TRY(npu_hazards_issue(&datapath->hazards, NPU_QUEUE_ARRAY, &footprint, err));
    if (datapath->has_data && begin < end)
        npu_lrm_settle(&datapath->storage.lrm, begin, end);
    return NPU_OK;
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
    return npu_hazards_check(&datapath->hazards, NPU_NO_QUEUE, "the control core",
                             (npu_access){address, address + size, NPU_IN_EXTERNAL, write}, err);
}
