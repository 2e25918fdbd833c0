/* Decodes each instruction, checks its ranges and hazards and makes its event. The files of
 * sim/host/ then move the data. */
#include "sim/array/datapath.h"

#include <inttypes.h>
#include <stdlib.h>

#include "isa/descriptor_codec.h"
#include "isa/hazards.h"
#include "isa/work.h"
#include "sim/array/exact_range.h"
#include "sim/array/outlines.h"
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
    npu_outlines outlines;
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
    if (access.begin & (alignment - 1))
        return npu_fail(err, NPU_ERR_FAULT,
                        "LRM address 0x%" PRIx64 " is not aligned to its %" PRIu32 "-byte elements",
                        access.begin, alignment);
    return touch(datapath, claim, access, err);
}

typedef enum { FILL, DRAIN, FILL_INDEXED, DRAIN_INDEXED, MAC, REQUANT, DMA } instruction_kind;

static const struct {
    const char *name;
    npu_event_kind event;
    npu_queue_kind queue;
    bool writes_lrm, writes_ocm, is_indexed;
} KINDS[DMA] = {
    [FILL] = {"fill", NPU_EVENT_FILL, NPU_QUEUE_FLOW, .writes_lrm = true},
    [DRAIN] = {"drain", NPU_EVENT_DRAIN, NPU_QUEUE_FLOW, .writes_ocm = true},
    [FILL_INDEXED] = {"fill.indexed", NPU_EVENT_FILL, NPU_QUEUE_FLOW, .writes_lrm = true,
                      .is_indexed = true},
    [DRAIN_INDEXED] = {"drain.indexed", NPU_EVENT_DRAIN, NPU_QUEUE_FLOW, .writes_ocm = true,
                       .is_indexed = true},
    [MAC] = {"mac", NPU_EVENT_MAC, NPU_QUEUE_ARRAY, .writes_lrm = false},
    [REQUANT] = {"requant", NPU_EVENT_REQUANT, NPU_QUEUE_ARRAY, .writes_lrm = true},
};

/* A flow, `mac` or `requant`. It is decoded only if its outline is new, or does not suffice. */
typedef struct {
    instruction_kind kind;
    const npu_operands *operands;
    int64_t bases[NPU_MOST_PATTERNS];
    npu_claim claim;
    bool is_decoded;
    /* These point into the order. All but the first may be NULL. */
    const npu_pattern *patterns[NPU_MOST_PATTERNS];
    npu_pattern_place *places[NPU_MOST_PATTERNS];
    union {
        npu_flow_order flow;
        npu_mac_order mac;
        npu_requant_order requant;
    };
} bulk_instruction;

static void cover(const npu_datapath *datapath, bulk_instruction *insn, size_t number,
                  const npu_pattern *pattern, npu_pattern_place *place)
{
    insn->patterns[number] = pattern;
    insn->places[number] = place;
    *place = (npu_pattern_place){
        datapath->tile, npu_pattern_coverage(pattern, datapath->tile, &datapath->structure), 0};
}

static npu_status decode(const npu_datapath *datapath, bulk_instruction *insn, npu_error *err)
{
    if (insn->is_decoded)
        return NPU_OK;
    insn->is_decoded = true;
    insn->patterns[1] = insn->patterns[2] = NULL;
    const uint32_t *words = insn->operands->descriptor;
    size_t count = insn->operands->descriptor_words;
    if (insn->kind == MAC) {
        npu_mac_descriptor *mac = &insn->mac.mac;
        NPU_TRY(check_descriptor(npu_mac_decode(mac, words, count, &datapath->structure), err));
        cover(datapath, insn, 0, &mac->stream, &insn->mac.stream);
        if (mac->zero_table)
            cover(datapath, insn, 1, &mac->zeros, &insn->mac.zeros);
        if (mac->scale_type)
            cover(datapath, insn, 2, &mac->scales, &insn->mac.scales);
    } else if (insn->kind == REQUANT) {
        npu_requant_descriptor *requant = &insn->requant.requant;
        NPU_TRY(
            check_descriptor(npu_requant_decode(requant, words, count, &datapath->structure), err));
        cover(datapath, insn, 0, &requant->bias, &insn->requant.biases);
        if (requant->scale_table)
            cover(datapath, insn, 1, &requant->scales, &insn->requant.scales);
    } else {
        NPU_TRY(check_descriptor(
            npu_pattern_decode(&insn->flow.pattern, words, count, &datapath->structure), err));
        cover(datapath, insn, 0, &insn->flow.pattern, &insn->flow.at);
    }
    return NPU_OK;
}

static void outline_bytes(const npu_datapath *datapath, const bulk_instruction *insn,
                          npu_bulk_outline *outline)
{
    npu_coverage coverage = insn->places[0]->coverage;
    outline->has_items = coverage.items;
    outline->index_bytes = 4 * (uint32_t)coverage.repeats;
    outline->patterns = 1 | (insn->patterns[1] != NULL) << 1 | (insn->patterns[2] != NULL) << 2;
    outline->dtype = 0;
    if (insn->kind == MAC) {
        outline->dtype = (uint8_t)insn->mac.mac.lrm_type;
        outline->lrm_bytes = npu_mac_lrm_bytes(&insn->mac.mac, coverage);
        outline->lrm_alignment = (uint8_t)npu_dtype_bytes(insn->mac.mac.lrm_type);
    } else if (insn->kind == REQUANT) {
        outline->patterns -= !insn->requant.requant.bias_table;
        outline->lrm_bytes = npu_requant_lrm_bytes(&insn->requant.requant, coverage);
        outline->lrm_alignment = (uint8_t)npu_dtype_bytes(insn->requant.requant.out_type);
    } else {
        outline->lrm_bytes = npu_flow_lrm_bytes(&insn->flow.pattern, coverage);
        outline->lrm_alignment = (uint8_t)insn->flow.pattern.element_bytes;
    }
    for (size_t i = 0; i < NPU_MOST_PATTERNS; i++)
        if (outline->patterns >> i & 1)
            outline->ocm[i] =
                npu_pattern_ocm_range(insn->patterns[i], datapath->tile,
                                      KINDS[insn->kind].is_indexed, &datapath->structure);
}

static void outline_work(npu_datapath *datapath, const bulk_instruction *insn,
                         npu_bulk_outline *outline)
{
    npu_work_site site = {&datapath->structure,
                          datapath->tile,
                          {insn->operands->rs2, insn->operands->rs4, datapath->scales},
                          &datapath->memo};
    npu_event event;
    if (insn->kind == MAC)
        npu_mac_work(&event, &insn->mac.mac, &site);
    else if (insn->kind == REQUANT)
        npu_requant_work(&event, &insn->requant.requant, &site);
    else
        npu_flow_work(&event, &insn->flow.pattern, KINDS[insn->kind].writes_ocm,
                      KINDS[insn->kind].is_indexed, &site);
    outline->work = event.work;
    outline->records = event.decoding.records;
    outline->divisions = event.decoding.divisions;
}

/* Wraps the base so that the range starts in the window, and says whether it ends in the OCM. */
static bool wrap(const npu_datapath *datapath, int64_t *base, npu_range range)
{
    *base = ((*base + range.begin) & NPU_WINDOW_MASK) - range.begin;
    return range.begin == range.end || *base + range.end <= datapath->structure.ocm_bytes;
}

/* For a pattern whose bounding range leaves the OCM: only the elements that exist must not. */
static npu_status locate(const npu_datapath *datapath, bulk_instruction *insn, size_t number,
                         npu_error *err)
{
    int64_t *base = &insn->bases[number];
    if (KINDS[insn->kind].is_indexed) {
        /* Only the indices can say which exist, so this takes the base that is nearer the OCM. */
        *base &= NPU_WINDOW_MASK;
        if (2 * *base > datapath->structure.ocm_bytes + WINDOW_BYTES)
            *base -= WINDOW_BYTES;
        return NPU_OK;
    }
    NPU_TRY(decode(datapath, insn, err));
    npu_range exact =
        npu_exact_range(insn->patterns[number], datapath->tile, insn->places[number]->coverage);
    wrap(datapath, base, exact);
    return check_range(datapath,
                       (npu_access){(uint64_t)(*base + exact.begin), (uint64_t)(*base + exact.end),
                                    NPU_IN_OCM, KINDS[insn->kind].writes_ocm},
                       err);
}

static NPU_ALWAYS_INLINE npu_status claim_bytes(const npu_datapath *datapath,
                                                bulk_instruction *insn, instruction_kind kind,
                                                const npu_bulk_outline *outline, npu_error *err)
{
    const npu_operands *operands = insn->operands;
    npu_claim *claim = &insn->claim;
    claim->name = KINDS[kind].name;
    claim->count = 0;
    NPU_TRY(
        touch_lrm(datapath, claim,
                  bytes_at(NPU_IN_LRM, operands->rs3, outline->lrm_bytes, KINDS[kind].writes_lrm),
                  outline->lrm_alignment, err));
    if (KINDS[kind].is_indexed)
        NPU_TRY(touch_lrm(datapath, claim,
                          bytes_at(NPU_IN_LRM, operands->rs4, outline->index_bytes, false), 4,
                          err));
    insn->bases[0] = operands->rs2 & NPU_WINDOW_MASK;
    insn->bases[1] = operands->rs4 & NPU_WINDOW_MASK;
    insn->bases[2] = datapath->scales & NPU_WINDOW_MASK;
    for (unsigned rest = outline->patterns; rest; rest &= rest - 1) {
        size_t i = (size_t)__builtin_ctz(rest);
        npu_range range = outline->ocm[i];
        if (!wrap(datapath, &insn->bases[i], range))
            NPU_TRY(locate(datapath, insn, i, err));
        int64_t begin = npu_max(0, insn->bases[i] + range.begin);
        int64_t end =
            npu_max(begin, npu_min(datapath->structure.ocm_bytes, insn->bases[i] + range.end));
        claim->accesses[claim->count++] =
            (npu_access){(uint64_t)begin, (uint64_t)end, NPU_IN_OCM, KINDS[kind].writes_ocm};
    }
    return NPU_OK;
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

static npu_status move_flow(npu_datapath *datapath, bulk_instruction *insn, npu_error *err)
{
    npu_flow_order *flow = &insn->flow;
    flow->drain = KINDS[insn->kind].writes_ocm;
    flow->indexed = KINDS[insn->kind].is_indexed;
    flow->index_address = insn->operands->rs4 & NPU_WINDOW_MASK;
    npu_shares *shares = &datapath->shares;
    if (flow->indexed || (shares->crew && flow->drain && npu_drain_may_overlap(flow)))
        return npu_flow_run(npu_shares_join(shares), flow, err);
    post(datapath, &insn->claim,
         (npu_crew_order){.task = npu_flow_task, .details = flow, .size = sizeof *flow});
    return NPU_OK;
}

static npu_status move_data(npu_datapath *datapath, bulk_instruction *insn, npu_error *err)
{
    NPU_TRY(decode(datapath, insn, err));
    for (size_t i = 0; i < NPU_MOST_PATTERNS; i++)
        if (insn->patterns[i])
            insn->places[i]->base = insn->bases[i];
    uint32_t lrm_address = insn->operands->rs3 & NPU_WINDOW_MASK;
    if (insn->kind == MAC) {
        insn->mac.lrm_address = lrm_address;
        size_t size = insn->patterns[2]   ? sizeof insn->mac
                      : insn->patterns[1] ? offsetof(npu_mac_order, mac.scales)
                                          : offsetof(npu_mac_order, mac.zeros);
        post(datapath, &insn->claim,
             (npu_crew_order){.task = npu_mac_task, .details = &insn->mac, .size = size});
        return NPU_OK;
    }
    if (insn->kind == REQUANT) {
        insn->requant.lrm_address = lrm_address;
        post(datapath, &insn->claim,
             (npu_crew_order){.task = npu_requant_task,
                              .details = &insn->requant,
                              .size = sizeof insn->requant});
        return NPU_OK;
    }
    insn->flow.lrm_address = lrm_address;
    return move_flow(datapath, insn, err);
}

static NPU_ALWAYS_INLINE npu_status run_bulk(npu_datapath *datapath, instruction_kind kind,
                                             const npu_operands *operands, npu_event *event,
                                             npu_error *err)
{
    enum { LINE = NPU_OCM_BANK_BYTES };
    bulk_instruction insn;
    insn.kind = kind;
    insn.operands = operands;
    insn.is_decoded = false;
    uint32_t tables = kind >= MAC ? operands->rs4 % LINE * LINE + datapath->scales % LINE : 0;
    uint64_t key = npu_outline_key(operands->descriptor, operands->descriptor_words, datapath->tile,
                                   (tables * LINE + operands->rs2 % LINE) << 8 | kind);
    npu_outline *slot = npu_outline_slot(&datapath->outlines, key);
    npu_bulk_outline *outline = &slot->bulk;
    if (slot->key != key) {
        slot->key = 0;
        NPU_TRY(decode(datapath, &insn, err));
        outline_bytes(datapath, &insn, outline);
    }
    NPU_TRY(claim_bytes(datapath, &insn, kind, outline, err));
    NPU_TRY(npu_hazards_issue(&datapath->hazards, KINDS[kind].queue, &insn.claim, err));
    if (!slot->key)
        outline_work(datapath, &insn, outline);
    slot->key = key;
    event->kind = KINDS[kind].event;
    event->dtype = outline->dtype;
    event->work = outline->work;
    event->decoding.records = outline->records;
    event->decoding.divisions = outline->divisions;
    return datapath->has_data && outline->has_items ? move_data(datapath, &insn, err) : NPU_OK;
}

#define BULK_INSTRUCTION(function, kind)                                                           \
    npu_status function(npu_datapath *datapath, const npu_operands *operands, npu_event *event,    \
                        npu_error *err)                                                            \
    {                                                                                              \
        return run_bulk(datapath, kind, operands, event, err);                                     \
    }

BULK_INSTRUCTION(npu_datapath_fill, FILL)
BULK_INSTRUCTION(npu_datapath_fill_indexed, FILL_INDEXED)
BULK_INSTRUCTION(npu_datapath_drain, DRAIN)
BULK_INSTRUCTION(npu_datapath_drain_indexed, DRAIN_INDEXED)
BULK_INSTRUCTION(npu_datapath_mac, MAC)
BULK_INSTRUCTION(npu_datapath_requant, REQUANT)

/* Sets *out until the next instruction. */
static npu_status outline_dma(npu_datapath *datapath, const npu_operands *operands,
                              const npu_dma_outline **out, npu_error *err)
{
    uint32_t row_bytes = (uint32_t)npu_ocm_port_bytes(&datapath->structure);
    uint32_t place = operands->rs2 % row_bytes;
    uint64_t key = npu_outline_key(operands->descriptor, operands->descriptor_words, (npu_tile){0},
                                   place << 8 | DMA);
    npu_outline *slot = npu_outline_slot(&datapath->outlines, key);
    *out = &slot->dma;
    if (slot->key == key)
        return NPU_OK;
    npu_dma_descriptor dma;
    NPU_TRY(check_descriptor(npu_dma_decode(&dma, operands->descriptor, operands->descriptor_words),
                             err));
    npu_event event;
    npu_dma_work(&event, &dma, place, &datapath->structure);
    slot->key = key;
    slot->dma = (npu_dma_outline){dma, npu_dma_span(&dma, dma.ocm_stride),
                                  npu_dma_span(&dma, dma.ext_stride), event.ocm_side};
    return NPU_OK;
}

static npu_status run_dma(npu_datapath *datapath, const npu_operands *operands, bool store,
                          npu_event *event, npu_error *err)
{
    const npu_dma_outline *outline;
    NPU_TRY(outline_dma(datapath, operands, &outline, err));
    const npu_dma_descriptor *dma = &outline->descriptor;
    uint64_t address = (uint64_t)operands->rs4 << 32 | operands->rs3;
    npu_claim claim = {.name = store ? "dma.store" : "dma.load", .count = 1};
    npu_access ocm = bytes_at(NPU_IN_OCM, operands->rs2, outline->ocm_bytes, !store);
    claim.accesses[0] =
        (npu_access){address, address + (uint64_t)outline->external_bytes, NPU_IN_EXTERNAL, store};
    NPU_TRY(touch(datapath, &claim, ocm, err));
    NPU_TRY(npu_hazards_issue(&datapath->hazards, store ? NPU_QUEUE_STORE : NPU_QUEUE_LOAD, &claim,
                              err));
    event->kind = store ? NPU_EVENT_DMA_STORE : NPU_EVENT_DMA_LOAD;
    event->dma =
        (npu_dma_extent){.address = address, .run_bytes = dma->run_bytes, .region = dma->region};
    memcpy(event->dma.count, dma->count, sizeof dma->count);
    memcpy(event->dma.stride, dma->ext_stride, sizeof dma->ext_stride);
    event->ocm_side = outline->ocm_side;
    /* The header has three words, and so has each dimension. */
    event->decoding.records = (uint8_t)(npu_descriptor_length(operands->descriptor[0]) / 3);
    return npu_dma_run(&datapath->shares, dma,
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

static const char *lane_access_name(bool write)
{
    return write ? "lane store" : "lane load";
}

npu_status npu_datapath_lane_access(npu_datapath *datapath, uint32_t begin, uint32_t end,
                                    bool write, npu_error *err)
{
    npu_claim claim;
    claim.name = lane_access_name(write);
    claim.count = 0;
    NPU_TRY(touch(datapath, &claim, (npu_access){begin, end, NPU_IN_LRM, write}, err));
    return npu_hazards_issue(&datapath->hazards, NPU_QUEUE_ARRAY, &claim, err);
}

bool npu_datapath_lanes_may_access(npu_datapath *datapath, npu_access access)
{
    return access.end <= (uint64_t)datapath->structure.lrm_bytes &&
           !npu_hazards_conflict(&datapath->hazards, NPU_QUEUE_FLOW, &access);
}

void npu_datapath_lanes_passed(npu_datapath *datapath, npu_access last)
{
    npu_claim claim;
    claim.name = lane_access_name(last.write);
    claim.count = 1;
    claim.accesses[0] = last;
    if (last.begin < last.end)
        npu_hazards_add(&datapath->hazards, NPU_QUEUE_ARRAY, &claim);
    else
        npu_hazards_wait(&datapath->hazards, NPU_QUEUE_ARRAY, 0);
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
