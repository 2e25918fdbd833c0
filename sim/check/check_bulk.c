/* Flows, MACs, requantizes and DMA, one item at a time. An instruction whose descriptor or
 * range is wrong is skipped, since it is about to fault. */
#include "sim/check/checker.h"

#include "base/math.h"
#include "isa/descriptor_codec.h"
#include "isa/geometry.h"

typedef npu_guarded_offset point;

static void move_along(point *at, const npu_pattern_dim *dim, uint32_t count)
{
    at->offset += count * (uint32_t)dim->stride;
    if (dim->guard)
        at->guards[dim->guard - 1] += count * (uint32_t)dim->step;
}

static point moved(point at, const npu_space *space, uint32_t index)
{
    for (uint32_t d = space->rank; d-- > 0 && index; index /= space->dims[d].count)
        move_along(&at, &space->dims[d], index % space->dims[d].count);
    return at;
}

/* A pattern as one instruction uses it. */
typedef struct {
    const npu_checker *checker;
    const npu_pattern *pattern;
    npu_coverage coverage;
    uint32_t operand, pc;
} view;

static view view_of(const npu_checker *checker, const npu_pattern *pattern, uint32_t operand)
{
    const npu_core *core = checker->core;
    return (view){checker, pattern,
                  npu_pattern_coverage(pattern, checker->tile, &core->lanes.structure), operand,
                  core->pc};
}

static uint32_t pe_of(const view *v, uint32_t group, uint32_t lane)
{
    uint32_t bits = v->pattern->lane_bits;
    return v->pattern->by_column ? lane * (v->checker->core->lanes.pes >> bits) + group
                                 : group << bits | lane;
}

static point group_origin(const view *v, uint32_t group)
{
    point at = {.offset = v->operand};
    for (uint32_t g = 0; g < v->pattern->guard_count; g++)
        at.guards[g] = (uint32_t)v->pattern->guards[g].origin;
    return moved(at, &v->pattern->groups, v->checker->tile.group_start + group);
}

/* Goes through a space's points, from `index` on. Start with its first three members. */
typedef struct {
    const npu_space *space;
    point origin;
    uint32_t index, left_in_row;
    point at;
} cursor;

static inline const point *next_point(cursor *c)
{
    const npu_space *space = c->space;
    if (c->left_in_row) {
        move_along(&c->at, &space->dims[space->rank - 1], 1);
    } else {
        uint32_t row = space->rank ? space->dims[space->rank - 1].count : 1;
        c->at = moved(c->origin, space, c->index);
        c->left_in_row = row - c->index % row;
    }
    c->index++;
    c->left_in_row--;
    return &c->at;
}

/* Of the element at the sum of the two. */
static inline bool exists(const npu_pattern *pattern, const point *origin, const point *at)
{
    for (uint32_t g = 0; g < pattern->guard_count; g++) {
        uint32_t coordinate = origin->guards[g] + at->guards[g];
        if ((int32_t)coordinate < 0 || coordinate >= pattern->guards[g].limit)
            return false;
    }
    return true;
}

static bool fits_lrm(const view *v, uint32_t offset, int64_t bytes)
{
    return offset + bytes <= v->checker->core->lanes.structure.lrm_bytes;
}

typedef struct {
    view ocm;
    bool drains, indexed;
    uint32_t lrm, indices;
    uint32_t run_count; /* of each item, in the checker's `runs` */
} flow;

static uint32_t list_runs(const view *v)
{
    npu_item_run *runs = v->checker->runs;
    uint32_t count = 0, size = v->pattern->element_bytes;
    for (cursor elements = {.space = &v->pattern->inner}; elements.index < v->coverage.inner;) {
        point at = *next_point(&elements);
        npu_item_run *last = &runs[count ? count - 1 : 0];
        if (count && at.offset == last->start.offset + last->bytes &&
            !memcmp(at.guards, last->start.guards, sizeof at.guards))
            last->bytes += size;
        else
            runs[count++] = (npu_item_run){at, size};
    }
    return count;
}

static npu_status move_item(const flow *f, const point *origin, uint32_t pe, uint32_t repeat,
                            npu_error *err)
{
    const view *v = &f->ocm;
    const npu_shadow ocm = v->checker->ocm, lrm = npu_shadow_of_pe(v->checker, pe);
    uint32_t at = f->lrm + repeat * v->pattern->lrm_pitch;
    uint32_t start = origin->offset;
    npu_taint of_index = 0;
    bool in_range = true;
    if (f->indexed) {
        uint32_t address = f->indices + 4 * repeat;
        uint32_t index = npu_lrm_row(npu_datapath_lrm(v->checker->core->datapath), address)[pe];
        of_index = npu_shadow_read(&lrm, address, 4, v->pc);
        in_range = !of_index && index < v->pattern->index_limit;
        start += index * (uint32_t)v->pattern->index_stride;
        NPU_TRY(npu_check_use(v->checker, f->drains ? of_index : 0, "an index", err));
    }
    const npu_item_run *run = v->checker->runs;
    for (const npu_item_run *end = run + f->run_count; run < end; at += run++->bytes) {
        uint32_t offset = (start + run->start.offset) & NPU_WINDOW_MASK;
        bool moves = in_range && exists(v->pattern, origin, &run->start);
        if (moves && f->drains)
            npu_shadow_copy(&ocm, offset, &lrm, at, run->bytes, v->pc);
        else if (moves)
            npu_shadow_copy(&lrm, at, &ocm, offset, run->bytes, v->pc);
        else if (!f->drains)
            npu_shadow_write(&lrm, at, run->bytes, of_index);
    }
    return NPU_OK;
}

static npu_status check_flow(npu_checker *checker, const npu_operands *operands, bool drains,
                             bool indexed, npu_error *err)
{
    npu_pattern pattern;
    if (npu_pattern_decode(&pattern, operands->descriptor, operands->descriptor_words,
                           &checker->core->lanes.structure))
        return NPU_OK;
    flow f = {
        view_of(checker, &pattern, operands->rs2), drains, indexed, operands->rs3 & NPU_WINDOW_MASK,
        operands->rs4 & NPU_WINDOW_MASK,           0};
    npu_coverage coverage = f.ocm.coverage;
    if (!coverage.items || !fits_lrm(&f.ocm, f.lrm, npu_flow_lrm_bytes(&pattern, coverage)) ||
        (indexed && !fits_lrm(&f.ocm, f.indices, 4 * coverage.repeats)))
        return NPU_OK;
    if (indexed)
        npu_datapath_settle(checker->core->datapath, f.indices,
                            f.indices + 4 * (uint32_t)coverage.repeats);
    f.run_count = list_runs(&f.ocm);
    for (uint32_t group = 0; group < coverage.groups; group++) {
        cursor items = {&pattern.lanes, group_origin(&f.ocm, group),
                        .index = checker->tile.lane_start};
        for (uint32_t item = 0; item < coverage.items; item++)
            NPU_TRY(move_item(&f, next_point(&items),
                              pe_of(&f.ocm, group, item % (1U << pattern.lane_bits)),
                              item >> pattern.lane_bits, err));
    }
    return NPU_OK;
}

/* Adds to each column's taint that of its share of a group's stream or table. */
static void taint_columns(npu_taint *columns, uint32_t count, const view *v, uint32_t group)
{
    point origin = group_origin(v, group);
    cursor elements = {.space = &v->pattern->inner};
    uint32_t share = (uint32_t)(v->coverage.inner / count);
    for (uint32_t column = 0; column < count; column++) {
        for (uint32_t i = 0; i < share; i++) {
            const point *at = next_point(&elements);
            if (!columns[column] && exists(v->pattern, &origin, at))
                columns[column] = npu_shadow_read(&v->checker->ocm,
                                                  (origin.offset + at->offset) & NPU_WINDOW_MASK,
                                                  v->pattern->element_bytes, v->pc);
        }
    }
}

static npu_taint *accumulator(const npu_checker *checker, uint32_t index, uint32_t pe)
{
    return &npu_taint_row(checker, NPU_TAINT_ACCUMULATORS + index)[pe];
}

/* Steps through the inactive items of the repeats that have any active one. Start from zero. */
typedef struct {
    uint32_t next, pe, repeat;
} idle_item;

static bool next_idle_item(const view *v, idle_item *at)
{
    uint32_t pes = v->checker->core->lanes.pes, bits = v->pattern->lane_bits;
    while (at->next < pes * v->coverage.repeats) {
        uint32_t group = at->next % pes >> bits, lane = at->next % (1U << bits);
        at->repeat = at->next++ / pes;
        at->pe = pe_of(v, group, lane);
        if (group >= v->coverage.groups || (at->repeat << bits) + lane >= v->coverage.items)
            return true;
    }
    return false;
}

static void accumulate(const view *v, const npu_mac_descriptor *mac, const npu_taint *columns,
                       uint32_t operand, uint32_t group)
{
    uint32_t bits = mac->stream.lane_bits;
    uint32_t bytes = mac->depth * (uint32_t)npu_dtype_bytes(mac->lrm_type);
    for (uint32_t item = 0; item < v->coverage.items; item++) {
        uint32_t pe = pe_of(v, group, item % (1U << bits)), repeat = item >> bits;
        npu_shadow lrm = npu_shadow_of_pe(v->checker, pe);
        for (uint32_t w = 0; w < mac->windows; w++) {
            npu_taint own = npu_shadow_read(
                &lrm, operand + repeat * mac->stream.lrm_pitch + w * mac->window_pitch, bytes,
                v->pc);
            for (uint32_t c = 0; c < mac->columns; c++) {
                npu_taint *sum =
                    accumulator(v->checker, (repeat * mac->windows + w) * mac->columns + c, pe);
                *sum = npu_either(mac->clear ? 0 : *sum, npu_either(own, columns[c]));
            }
        }
    }
}

static void check_mac(npu_checker *checker, const npu_operands *operands)
{
    npu_mac_descriptor mac;
    if (npu_mac_decode(&mac, operands->descriptor, operands->descriptor_words,
                       &checker->core->lanes.structure))
        return;
    view stream = view_of(checker, &mac.stream, operands->rs2);
    view zeros = mac.zero_table ? view_of(checker, &mac.zeros, operands->rs4) : (view){0};
    view scales = mac.scale_type ? view_of(checker, &mac.scales, checker->scales) : (view){0};
    uint32_t operand = operands->rs3 & NPU_WINDOW_MASK;
    if (!fits_lrm(&stream, operand, npu_mac_lrm_bytes(&mac, stream.coverage)))
        return;
    for (uint32_t group = 0; group < stream.coverage.groups; group++) {
        npu_taint columns[NPU_ACCUMULATORS] = {0};
        taint_columns(columns, mac.columns, &stream, group);
        if (mac.zero_table)
            taint_columns(columns, mac.columns, &zeros, group);
        if (mac.scale_type)
            taint_columns(columns, mac.columns, &scales, group);
        accumulate(&stream, &mac, columns, operand, group);
    }
    uint32_t sums = mac.windows * mac.columns;
    for (idle_item idle = {0}; next_idle_item(&stream, &idle);)
        for (uint32_t i = 0; i < sums; i++)
            *accumulator(checker, idle.repeat * sums + i, idle.pe) = npu_unspecified_by(stream.pc);
    for (uint32_t i = NPU_SCALED_ACCUMULATORS; mac.scale_type && i < NPU_ACCUMULATORS; i++)
        for (uint32_t pe = 0; pe < checker->core->lanes.pes; pe++)
            *accumulator(checker, i, pe) = npu_unspecified_by(stream.pc);
}

static void check_requant(npu_checker *checker, const npu_operands *operands)
{
    npu_requant_descriptor requant;
    if (npu_requant_decode(&requant, operands->descriptor, operands->descriptor_words,
                           &checker->core->lanes.structure))
        return;
    view bias = view_of(checker, &requant.bias, operands->rs2);
    view scales =
        requant.scale_table ? view_of(checker, &requant.scales, operands->rs4) : (view){0};
    uint32_t bits = requant.bias.lane_bits, results = requant.windows * requant.columns;
    uint64_t size = npu_dtype_bytes(requant.out_type), operand = operands->rs3 & NPU_WINDOW_MASK;
    for (uint32_t group = 0; group < bias.coverage.groups; group++) {
        npu_taint columns[NPU_ACCUMULATORS] = {0};
        if (requant.bias_table)
            taint_columns(columns, requant.columns, &bias, group);
        if (requant.scale_table)
            taint_columns(columns, requant.columns, &scales, group);
        for (uint32_t item = 0; item < bias.coverage.items; item++) {
            uint32_t pe = pe_of(&bias, group, item % (1U << bits)), repeat = item >> bits;
            npu_shadow lrm = npu_shadow_of_pe(checker, pe);
            for (uint32_t i = 0; i < results; i++)
                npu_shadow_write(
                    &lrm, operand + (uint64_t)repeat * requant.bias.lrm_pitch + i * size, size,
                    npu_either(*accumulator(checker, repeat * results + i, pe),
                               columns[i % requant.columns]));
        }
    }
    for (idle_item idle = {0}; next_idle_item(&bias, &idle);) {
        npu_shadow lrm = npu_shadow_of_pe(checker, idle.pe);
        npu_shadow_write(&lrm, operand + (uint64_t)idle.repeat * requant.bias.lrm_pitch,
                         results * size, npu_unspecified_by(bias.pc));
    }
}

/* False where the program has no memory. */
static bool copy_run(const npu_checker *checker, uint64_t offset, uint64_t address, uint64_t size,
                     bool stores)
{
    for (uint64_t room; size; offset += room, address += room, size -= room) {
        const npu_shadow *outside = npu_external_shadow_at(checker->external, address, &room);
        if (room == UINT64_MAX)
            return false;
        room = room < size ? room : size;
        if (stores)
            npu_shadow_copy(outside, address - outside->place, &checker->ocm, offset, room,
                            checker->core->pc);
        else
            npu_shadow_copy(&checker->ocm, offset, outside, address - outside->place, room,
                            checker->core->pc);
    }
    return true;
}

static void check_dma(const npu_checker *checker, const npu_operands *operands, bool stores)
{
    npu_dma_descriptor dma;
    if (npu_dma_decode(&dma, operands->descriptor, operands->descriptor_words) ||
        (operands->rs2 & NPU_WINDOW_MASK) + npu_dma_span(&dma, dma.ocm_stride) >
            checker->core->lanes.structure.ocm_bytes)
        return;
    uint64_t runs = (uint64_t)dma.count[0] * dma.count[1] * dma.count[2];
    for (uint64_t run = 0; run < runs; run++) {
        uint64_t offset = operands->rs2 & NPU_WINDOW_MASK, rest = run;
        uint64_t address = (uint64_t)operands->rs4 << 32 | operands->rs3;
        for (int d = NPU_DMA_DIMS - 1; d >= 0; rest /= dma.count[d--]) {
            offset += rest % dma.count[d] * dma.ocm_stride[d];
            address += rest % dma.count[d] * dma.ext_stride[d];
        }
        if (!copy_run(checker, offset, address, dma.run_bytes, stores))
            return;
    }
}

npu_status npu_check_bulk(npu_checker *checker, npu_op op, const npu_operands *operands,
                          npu_error *err)
{
    switch (op) {
    case NPU_OP_FILL: return check_flow(checker, operands, false, false, err);
    case NPU_OP_DRAIN: return check_flow(checker, operands, true, false, err);
    case NPU_OP_FILL_INDEXED: return check_flow(checker, operands, false, true, err);
    case NPU_OP_DRAIN_INDEXED: return check_flow(checker, operands, true, true, err);
    case NPU_OP_MAC: check_mac(checker, operands); break;
    case NPU_OP_REQUANT: check_requant(checker, operands); break;
    case NPU_OP_DMA_LOAD:
    case NPU_OP_DMA_STORE: check_dma(checker, operands, op == NPU_OP_DMA_STORE); break;
    default: break;
    }
    return NPU_OK;
}
