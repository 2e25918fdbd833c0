#include "isa/work.h"

#include "base/math.h"
#include "isa/geometry.h"
#include "isa/spaces.h"

enum { GUARDS_IN_A_RECORD = 4, INDEX_BYTES = 4, INDEX_CYCLES = 2 };
/* Later runs of a transfer are taken to lie in their rows as these do. */
enum { SAMPLED_RUNS = 64 };

static uint32_t saturate(int64_t value)
{
    return (uint32_t)npu_min(value, UINT32_MAX);
}

/* Of `points` consecutive ones. Neighbours at one address are a multicast. */
static int64_t distinct_points(const npu_space *space, int64_t points)
{
    for (uint32_t d = space->rank;
         d-- > 0 && (!space->dims[d].stride || space->dims[d].count == 1);)
        points = npu_ceil_div(points, space->dims[d].count);
    return points;
}

static int64_t ocm_bytes(const npu_pattern *pattern, npu_coverage coverage, bool indexed)
{
    int64_t bytes = pattern->element_bytes * distinct_points(&pattern->inner, coverage.inner);
    if (indexed)
        return bytes * coverage.items * coverage.groups;
    return bytes * distinct_points(&pattern->lanes, coverage.items) *
           distinct_points(&pattern->groups, coverage.groups);
}

static uint8_t records_of(const npu_pattern *pattern)
{
    return (uint8_t)(1 + pattern->lanes.rank + pattern->groups.rank + pattern->inner.rank +
                     (pattern->guard_count + GUARDS_IN_A_RECORD - 1) / GUARDS_IN_A_RECORD);
}

static uint8_t divisions_of(const npu_space *simple, uint32_t start)
{
    return start && simple->rank ? (uint8_t)(simple->rank - 1) : 0;
}

static int64_t locate_cycles(const npu_space *a, const npu_space *b)
{
    return npu_max(1, a->rank + b->rank);
}

typedef struct {
    npu_coverage coverage;
    npu_space lanes, groups;
    npu_pieces pieces;
    npu_walks walks;
    int64_t locate;
} flow_plan;

static void plan_flow(flow_plan *flow, const npu_pattern *pattern, const npu_work_site *site)
{
    npu_space inner;
    flow->coverage = npu_pattern_coverage(pattern, site->tile, site->structure);
    npu_space_simplify(&flow->lanes, &pattern->lanes);
    npu_space_simplify(&flow->groups, &pattern->groups);
    npu_space_simplify(&inner, &pattern->inner);
    npu_pieces *pieces = &flow->pieces;
    npu_cut_pieces(pieces, &inner, pattern->element_bytes, INT64_MAX, site->structure);
    pieces->least = npu_ceil_div(pieces->piece_bytes, NPU_FLOW_PORT_BYTES);
    pieces->least_of_last = npu_ceil_div(pieces->last_bytes, NPU_FLOW_PORT_BYTES);
    flow->locate = locate_cycles(&flow->lanes, &flow->groups);
    flow->walks =
        (npu_walks){.pieces = pieces,
                    .lanes = &flow->lanes,
                    .groups = {&flow->groups, site->tile.group_start, flow->coverage.groups},
                    .address = site->addresses[0],
                    .banks = site->structure->array_size,
                    .memo = site->memo};
    npu_walks_start(&flow->walks);
}

void npu_flow_work(npu_event *event, const npu_pattern *pattern, bool drains, bool indexed,
                   const npu_work_site *site)
{
    flow_plan flow;
    plan_flow(&flow, pattern, site);
    const npu_pieces *pieces = &flow.pieces;
    npu_coverage coverage = flow.coverage;
    int64_t cycles = 1 + flow.locate + (drains ? pieces->least : 1), bus_cycles = 0;
    int64_t repeats = npu_max(1, coverage.repeats);
    for (int64_t j = 0; j < repeats; j++) {
        int64_t done = j << pattern->lane_bits,
                lanes = npu_min(coverage.lanes, coverage.items - done);
        npu_walk_cost item = indexed || !lanes
                                 ? npu_walk_evenly(pieces, npu_max(1, lanes * coverage.groups))
                                 : npu_walk_of(&flow.walks, site->tile.lane_start + done, lanes);
        bus_cycles += item.bus_cycles;
        cycles += j ? npu_max(item.cycles, flow.locate) : item.cycles;
        /* A fill's first beat and a drain's last have no neighbour to wait for. */
        if (j == (drains ? repeats - 1 : 0))
            cycles -=
                npu_max(0, drains ? pieces->least - item.last : pieces->least_of_last - item.first);
    }
    int64_t item_bytes = coverage.inner * pattern->element_bytes + (indexed ? INDEX_BYTES : 0);
    event->work = (npu_work){
        .steps = saturate(cycles + (indexed ? INDEX_CYCLES : 0)),
        .bus_cycles = saturate(bus_cycles),
        .ocm_bytes = saturate(ocm_bytes(pattern, coverage, indexed)),
        .active_pes = (uint32_t)(coverage.lanes * coverage.groups),
        .operations = 0,
        .lrm_bytes = (uint64_t)(coverage.items * coverage.groups * item_bytes),
        .flow = {.locate = (uint32_t)flow.locate,
                 .tail = drains ? 0 : (uint32_t)pieces->least_of_last,
                 .indexed_items = indexed ? (uint32_t)repeats : 0},
    };
    event->decoding.records = 1 + records_of(pattern);
    event->decoding.divisions = divisions_of(&flow.lanes, site->tile.lane_start) +
                                divisions_of(&flow.groups, site->tile.group_start);
}

double npu_estimate_flow(const npu_pattern *pattern, const npu_structure *structure,
                         npu_walk_memo *memo)
{
    flow_plan flow;
    plan_flow(&flow, pattern, &(npu_work_site){.structure = structure, .memo = memo});
    npu_walk_cost item = npu_walk_of(&flow.walks, 0, flow.coverage.lanes);
    double items = (double)flow.coverage.items / (double)flow.coverage.lanes;
    return items * (double)npu_max(item.cycles, flow.locate);
}

/* The patterns of a `mac` or `requant`, of which each has a beat in some entries. */
typedef struct {
    const npu_work_site *site;
    npu_coverage coverage;
    uint32_t columns, fetching_lanes;
    bool is_serial;
    int64_t cycles, bus_cycles, ocm_bytes, locate;
    npu_descriptor_work *decoding;
} stream_plan;

static bool can_be_cut(const npu_pattern *pattern, uint32_t columns)
{
    npu_space slower, faster;
    return npu_space_cut(&slower, &faster, &pattern->inner, columns) >= 0;
}

static stream_plan plan_stream(npu_event *event, const npu_pattern *first, uint32_t columns,
                               bool is_serial, const npu_work_site *site)
{
    int64_t lanes = is_serial ? 1 : npu_min(1 << first->lane_bits, NPU_MOST_FETCHING_LANES);
    event->decoding.records = 1;
    event->decoding.divisions = 0;
    return (stream_plan){site,      npu_pattern_coverage(first, site->tile, site->structure),
                         columns,   (uint32_t)lanes,
                         is_serial, .decoding = &event->decoding};
}

/* Adds the beats for a pattern, each made `times` over. Without an address they ask for nothing. */
static void fetch(stream_plan *plan, npu_pieces *pieces, const npu_pattern *pattern,
                  const int64_t *address, int64_t most_bytes, int64_t times)
{
    const npu_work_site *site = plan->site;
    npu_space columns, depth, groups;
    uint32_t count = plan->is_serial ? 1 : plan->columns;
    int divisions = npu_space_cut(&columns, &depth, &pattern->inner, count);
    npu_space_simplify(&groups, &pattern->groups);
    plan->decoding->records += records_of(pattern) * (1 + plan->is_serial);
    plan->decoding->divisions += divisions + divisions_of(&groups, site->tile.group_start);

    npu_cut_pieces(pieces, &depth, pattern->element_bytes, most_bytes, site->structure);
    pieces->least = pieces->least_of_last = locate_cycles(&columns, &groups);
    plan->locate = plan->locate ? plan->locate : pieces->least;
    npu_walks walks = {.pieces = pieces,
                       .lanes = &columns,
                       .groups = {&groups, site->tile.group_start, plan->coverage.groups},
                       .address = address ? *address : 0,
                       .banks = site->structure->array_size,
                       .memo = site->memo};
    npu_walks_start(&walks);
    for (uint32_t c = 0; c < count; c += plan->fetching_lanes) {
        npu_walk_cost cost = address && plan->coverage.items
                                 ? npu_walk_of(&walks, c, npu_min(plan->fetching_lanes, count - c))
                                 : npu_walk_evenly(pieces, 1);
        plan->cycles += times * cost.cycles;
        plan->bus_cycles += times * cost.bus_cycles;
    }
    npu_coverage coverage = plan->coverage;
    coverage.inner = npu_space_points(&pattern->inner);
    plan->ocm_bytes += address ? ocm_bytes(pattern, coverage, false) : 0;
}

static void fetch_table(stream_plan *plan, const npu_pattern *table, const int64_t *address,
                        int64_t times)
{
    npu_pieces pieces;
    fetch(plan, &pieces, table, address, table->element_bytes, times);
}

/* `pieces` and `rounds` are those of one column. */
static npu_work stream_work(const stream_plan *plan, uint32_t windows, int64_t pieces,
                            int64_t rounds)
{
    int64_t each = npu_max(1, plan->coverage.repeats) * windows;
    int64_t groups = npu_ceil_div(plan->columns, plan->fetching_lanes);
    return (npu_work){
        .steps = saturate(rounds * plan->columns * each),
        .bus_cycles = saturate(plan->bus_cycles),
        .ocm_bytes = saturate(plan->ocm_bytes),
        .active_pes = (uint32_t)(plan->coverage.lanes * plan->coverage.groups),
        .operations =
            (uint64_t)(plan->coverage.items * plan->coverage.groups) * windows * plan->columns,
        .stream = {.entries = saturate(pieces * groups),
                   .fetch_cycles = saturate(plan->cycles),
                   .repeats = (uint8_t)(each - 1),
                   .sums = (uint8_t)(plan->columns * each),
                   .round = (uint8_t)(npu_min(plan->fetching_lanes, plan->columns) * each),
                   .locate = (uint8_t)plan->locate,
                   .is_serial = plan->is_serial},
    };
}

static bool is_serial(const npu_mac_descriptor *mac)
{
    return !can_be_cut(&mac->stream, mac->columns) ||
           (mac->zero_table && !can_be_cut(&mac->zeros, mac->columns)) ||
           (mac->scale_type && !can_be_cut(&mac->scales, mac->columns));
}

void npu_mac_work(npu_event *event, const npu_mac_descriptor *mac, const npu_work_site *site)
{
    stream_plan plan = plan_stream(event, &mac->stream, mac->columns, is_serial(mac), site);
    int64_t bits = npu_dtype_bits(mac->stream_type), block = npu_mac_block(mac);
    int64_t width = npu_mac_width(mac->lrm_type, site->structure), blocks = mac->depth / block;
    npu_pieces cut;
    fetch(&plan, &cut, &mac->stream, &site->addresses[0], block * bits / 8, 1);
    int64_t pieces = cut.runs * cut.pieces;
    int64_t rounds =
        cut.runs * ((cut.pieces - 1) * npu_ceil_div(cut.piece_bytes * 8, bits * width) +
                    npu_ceil_div(cut.last_bytes * 8, bits * width));
    if (plan.is_serial) {
        pieces = npu_ceil_div(pieces, mac->columns);
        rounds = npu_ceil_div(rounds, mac->columns);
    }
    if (mac->zero_table)
        fetch_table(&plan, &mac->zeros, &site->addresses[1], npu_ceil_div(pieces, blocks));
    if (mac->scale_type)
        fetch_table(&plan, &mac->scales, &site->addresses[2], 1);
    int64_t scalings = mac->scale_type ? blocks : 0;
    npu_work *work = &event->work;
    *work = stream_work(&plan, mac->windows, pieces, rounds + scalings);
    work->operations *= mac->depth;
    work->lrm_bytes = work->operations * (uint64_t)npu_dtype_bytes(mac->lrm_type);
    work->stream.scalings = (uint32_t)scalings;
    work->stream.widens = bits < npu_dtype_bits(mac->lrm_type);
    work->stream.chain = npu_dtype_is_float(mac->lrm_type) ? (uint8_t)width : 0;
}

/* What a round over each group of columns waits, if it needs the results of the round before. */
static int64_t stalls_of_a_round(npu_stream_pace pace, int64_t latency)
{
    int64_t rest = pace.sums % pace.round;
    return pace.sums / pace.round * npu_max(0, latency - pace.round) +
           (rest ? npu_max(0, latency - rest) : 0);
}

npu_stepping npu_stepping_of(const npu_work *work, int64_t latency)
{
    npu_stream_pace pace = work->stream;
    int64_t steps = npu_max(1, work->steps);
    if (!(pace.chain || pace.scalings) || !pace.round || !pace.sums)
        return (npu_stepping){steps, steps};
    int64_t stalls = stalls_of_a_round(pace, latency);
    if (!pace.chain)
        return (npu_stepping){steps + pace.scalings * stalls, steps + pace.scalings * stalls};
    /* An entry's first round follows other columns, and a block's first follows nothing. */
    int64_t rounds = steps / pace.sums, groups = npu_ceil_div(pace.sums, pace.round);
    int64_t chains = npu_max(1, pace.scalings), pieces = pace.entries / groups;
    int64_t within = steps + npu_max(0, rounds - (pace.is_serial ? chains : pieces)) * stalls;
    return (npu_stepping){npu_max(within, (rounds - chains) * latency + chains * pace.sums),
                          within};
}

void npu_requant_work(npu_event *event, const npu_requant_descriptor *requant,
                      const npu_work_site *site)
{
    /* A table has only columns, so it can always be cut. */
    stream_plan plan = plan_stream(event, &requant->bias, requant->columns, false, site);
    if (requant->scale_table)
        fetch_table(&plan, &requant->scales, &site->addresses[1], 1);
    fetch_table(&plan, &requant->bias, requant->bias_table ? &site->addresses[0] : NULL, 1);
    event->work = stream_work(&plan, requant->windows, 1, 1);
    event->work.lrm_bytes = event->work.operations * (uint64_t)npu_dtype_bytes(requant->out_type);
}

void npu_dma_work(npu_event *event, const npu_dma_descriptor *dma, int64_t ocm_address,
                  const npu_structure *structure)
{
    int64_t run_bytes = dma->run_bytes, runs = 1, count[NPU_DMA_DIMS], index[NPU_DMA_DIMS] = {0};
    for (int d = NPU_DMA_DIMS; d-- > 0;) {
        bool joins =
            runs == 1 && dma->ext_stride[d] == run_bytes && dma->ocm_stride[d] == run_bytes;
        *(joins ? &run_bytes : &runs) *= dma->count[d];
        count[d] = joins ? 1 : dma->count[d];
    }
    int row_bits = npu_log2((uint64_t)npu_ocm_port_bytes(structure));
    int64_t sampled = npu_max(1, npu_min(runs, SAMPLED_RUNS)), segments = 0, rows = 0,
            last_row = -1;
    for (int64_t run = 0; run < sampled; run++) {
        int64_t first = ocm_address >> row_bits, last = (ocm_address + run_bytes - 1) >> row_bits;
        segments += last - first + 1;
        rows += last - first + (run && first != last_row);
        last_row = last;
        for (int d = NPU_DMA_DIMS; d-- > 0; index[d] = 0) {
            ocm_address += dma->ocm_stride[d];
            if (++index[d] < count[d])
                break;
            ocm_address -= count[d] * dma->ocm_stride[d];
        }
    }
    event->ocm_side = (npu_dma_ocm_side){saturate(segments * runs / sampled),
                                         saturate(1 + rows * runs / sampled)};
}
