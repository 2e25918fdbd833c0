#include "isa/geometry.h"

#include <stdlib.h>

#include "base/math.h"

/* Runs at unknown addresses are charged as random ones, whose busiest bank has about four times its
 * share. */
enum { INDEXED_CONFLICT = 4 };

/* The distinct addresses of a pattern, as a box. */
typedef struct {
    int rank;
    int64_t count[3 * NPU_SPACE_DIMS];
    int64_t stride[3 * NPU_SPACE_DIMS];
} address_box;

int64_t npu_space_points(const npu_space *space)
{
    int64_t points = 1;
    for (uint32_t d = 0; d < space->rank; d++)
        points *= space->dims[d].count;
    return points;
}

npu_coverage npu_pattern_coverage(const npu_pattern *pattern, npu_tile tile,
                                  const npu_structure *structure)
{
    int64_t lanes = (int64_t)1 << pattern->lane_bits;
    int64_t items =
        npu_min(lanes * pattern->repeat, npu_space_points(&pattern->lanes) - tile.lane_start);
    int64_t groups = npu_min(npu_pe_count(structure) >> pattern->lane_bits,
                             npu_space_points(&pattern->groups) - tile.group_start);
    if (items <= 0 || groups <= 0)
        return (npu_coverage){0};
    return (npu_coverage){.items = items,
                          .lanes = npu_min(lanes, items),
                          .repeats = (items + lanes - 1) >> pattern->lane_bits,
                          .groups = groups,
                          .inner = npu_space_points(&pattern->inner)};
}

/* How far the dimensions on one guard, or on none, move the address and the guard's coordinate. */
typedef struct {
    npu_range bytes, coordinate; /* both ends included */
    int64_t bytes_per_step;
    bool seen, uneven; /* uneven: the address is no fixed multiple of the coordinate */
} movement;

static void widen(npu_range *range, int64_t from, int64_t to)
{
    range->begin += npu_min(from, to);
    range->end += npu_max(from, to);
}

static void add_dim(movement *moves, const npu_pattern_dim *dim, int64_t from, int64_t to)
{
    movement *move = &moves[dim->guard];
    widen(&move->bytes, from * dim->stride, to * dim->stride);
    if (!dim->guard)
        return;
    widen(&move->coordinate, from * dim->step, to * dim->step);
    if (!move->seen && dim->step)
        move->bytes_per_step = (int64_t)dim->stride / dim->step;
    move->seen = true;
    move->uneven |= move->bytes_per_step * dim->step != dim->stride;
}

void npu_space_indices(npu_range indices[NPU_SPACE_DIMS], const npu_space *space, int64_t first,
                       int64_t points)
{
    int64_t last = first + points - 1;
    for (uint32_t d = space->rank; d-- > 0;) {
        int64_t count = space->dims[d].count;
        if (first / count == last / count)
            indices[d] = (npu_range){first % count, last % count + 1};
        else
            indices[d] = (npu_range){0, count};
        first /= count;
        last /= count;
    }
}

static void add_points(movement *moves, const npu_space *space, int64_t first, int64_t points)
{
    npu_range indices[NPU_SPACE_DIMS];
    npu_space_indices(indices, space, first, points);
    for (uint32_t d = space->rank; d-- > 0;)
        add_dim(moves, &space->dims[d], indices[d].begin, indices[d].end - 1);
}

npu_range npu_pattern_ocm_range(const npu_pattern *pattern, npu_tile tile, bool indexed,
                                const npu_structure *structure)
{
    npu_coverage coverage = npu_pattern_coverage(pattern, tile, structure);
    if (!coverage.items)
        return (npu_range){0, 0};
    movement moves[1 + NPU_PATTERN_GUARDS] = {0};
    add_points(moves, &pattern->lanes, tile.lane_start, coverage.items);
    add_points(moves, &pattern->groups, tile.group_start, coverage.groups);
    add_points(moves, &pattern->inner, 0, coverage.inner);

    npu_range range = {moves[0].bytes.begin, moves[0].bytes.end + pattern->element_bytes};
    for (uint32_t g = 0; g < pattern->guard_count; g++) {
        const movement *move = &moves[1 + g];
        int64_t origin = pattern->guards[g].origin;
        int64_t low = npu_max(move->coordinate.begin, -origin);
        int64_t high = npu_min(move->coordinate.end, pattern->guards[g].limit - 1LL - origin);
        if (low > high)
            return (npu_range){0, 0};
        if (move->uneven)
            widen(&range, move->bytes.begin, move->bytes.end);
        else
            widen(&range, low * move->bytes_per_step, high * move->bytes_per_step);
    }
    if (indexed && pattern->index_limit)
        widen(&range, 0, (int64_t)(pattern->index_limit - 1) * pattern->index_stride);
    return range;
}

static int64_t item_span(const npu_pattern *pattern, npu_coverage coverage, int64_t item_bytes)
{
    return coverage.items ? (coverage.repeats - 1) * pattern->lrm_pitch + item_bytes : 0;
}

int64_t npu_flow_lrm_bytes(const npu_pattern *pattern, npu_coverage coverage)
{
    return item_span(pattern, coverage, coverage.inner * pattern->element_bytes);
}

int64_t npu_mac_lrm_bytes(const npu_mac_descriptor *mac, npu_coverage coverage)
{
    return item_span(&mac->stream, coverage,
                     (int64_t)(mac->windows - 1) * mac->window_pitch +
                         (int64_t)mac->depth * npu_dtype_bytes(mac->lrm_type));
}

int64_t npu_requant_lrm_bytes(const npu_requant_descriptor *requant, npu_coverage coverage)
{
    return item_span(&requant->bias, coverage,
                     (int64_t)requant->windows * requant->columns *
                         npu_dtype_bytes(requant->out_type));
}

int64_t npu_dma_span(const npu_dma_descriptor *dma, const uint32_t strides[NPU_DMA_DIMS])
{
    int64_t span = dma->run_bytes;
    for (int d = 0; d < NPU_DMA_DIMS; d++)
        span += (int64_t)(dma->count[d] - 1) * strides[d];
    return span;
}

int64_t npu_mac_width(npu_dtype type, const npu_structure *structure)
{
    int bytes = npu_dtype_bytes(type);
    return bytes == 1 ? structure->macs_per_pe : bytes == 2 ? structure->macs_per_pe / 2 : 1;
}

/* Adds the dimensions that `points` consecutive points of the space run through, and returns how
 * many distinct addresses that is. Neighbouring points at one address are a multicast. */
static int64_t add_space(address_box *box, const npu_space *space, int64_t points, bool multicast)
{
    int64_t distinct = points;
    for (uint32_t d = space->rank; d-- > 0 && points > 1;) {
        const npu_pattern_dim *dim = &space->dims[d];
        if (dim->count == 1)
            continue;
        multicast = multicast && dim->stride == 0;
        if (dim->stride != 0) {
            box->count[box->rank] = npu_min(dim->count, points);
            box->stride[box->rank++] = llabs(dim->stride);
        }
        points = npu_ceil_div(points, dim->count);
        if (multicast)
            distinct = points;
    }
    return distinct;
}

/* Takes the dimensions that continue one another out of the box, and returns their bytes. */
static int64_t take_run(address_box *box, int64_t run_bytes)
{
    for (;;) {
        int longest = -1;
        for (int d = 0; d < box->rank; d++)
            if (box->stride[d] == run_bytes && (longest < 0 || box->count[d] > box->count[longest]))
                longest = d;
        if (longest < 0)
            return run_bytes;
        run_bytes *= box->count[longest];
        box->rank--;
        box->count[longest] = box->count[box->rank];
        box->stride[longest] = box->stride[box->rank];
    }
}

/* Runs start at multiples of the largest power of two that divides all their strides. */
static int64_t banks_reached(const address_box *box, int64_t run_lines, int64_t banks)
{
    int64_t bits = banks * NPU_OCM_BANK_BYTES;
    for (int d = 0; d < box->rank; d++)
        bits |= box->stride[d];
    int64_t period_lines = npu_max(1, (bits & -bits) / NPU_OCM_BANK_BYTES);
    return npu_min(banks, banks / period_lines * run_lines);
}

static uint32_t saturate(int64_t value)
{
    return (uint32_t)npu_min(value, UINT32_MAX);
}

static void add_ocm_traffic(npu_work *work, const npu_pattern *pattern, npu_coverage coverage,
                            bool indexed, const npu_structure *structure)
{
    if (!coverage.items)
        return;
    address_box box;
    box.rank = 0;
    int64_t bytes = pattern->element_bytes * add_space(&box, &pattern->inner, coverage.inner, true);
    int64_t run_bytes = indexed ? take_run(&box, pattern->element_bytes) : 0;
    bytes *= add_space(&box, &pattern->lanes, coverage.items, !indexed);
    bytes *= add_space(&box, &pattern->groups, coverage.groups, !indexed);
    if (!indexed)
        run_bytes = npu_min(bytes, take_run(&box, pattern->element_bytes));

    int64_t run_lines = npu_ceil_div(run_bytes, NPU_OCM_BANK_BYTES);
    int64_t lines =
        bytes / run_bytes * run_lines + npu_ceil_div(bytes % run_bytes, NPU_OCM_BANK_BYTES);
    int64_t banks = structure->array_size;
    int64_t reached = indexed ? npu_min(banks, banks / INDEXED_CONFLICT * run_lines)
                              : banks_reached(&box, run_lines, banks);
    work->bus_cycles = saturate(work->bus_cycles + npu_ceil_div(lines, reached));
    work->ocm_bytes = saturate(work->ocm_bytes + bytes);
}

npu_work npu_flow_work(const npu_pattern *pattern, npu_tile tile, bool indexed,
                       const npu_structure *structure)
{
    npu_coverage coverage = npu_pattern_coverage(pattern, tile, structure);
    int64_t item_bytes = coverage.inner * pattern->element_bytes + (indexed ? 4 : 0);
    npu_work work = {.steps =
                         saturate(npu_ceil_div(coverage.repeats * item_bytes, NPU_FLOW_PORT_BYTES)),
                     .active_pes = (uint32_t)(coverage.lanes * coverage.groups),
                     .lrm_bytes = (uint64_t)(coverage.items * coverage.groups * item_bytes)};
    add_ocm_traffic(&work, pattern, coverage, indexed, structure);
    return work;
}

npu_work npu_mac_work(const npu_mac_descriptor *mac, npu_tile tile, const npu_structure *structure)
{
    npu_coverage coverage = npu_pattern_coverage(&mac->stream, tile, structure);
    int64_t sums = (int64_t)mac->windows * mac->columns;
    int64_t steps = npu_ceil_div(npu_mac_block(mac), npu_mac_width(mac->lrm_type, structure));
    if (mac->scale_type)
        steps = mac->depth / mac->block * (steps + 1);
    uint64_t macs = (uint64_t)(coverage.items * coverage.groups * sums) * mac->depth;
    npu_work work = {.steps = saturate(coverage.repeats * sums * steps),
                     .active_pes = (uint32_t)(coverage.lanes * coverage.groups),
                     .operations = macs,
                     .lrm_bytes = macs * (uint64_t)npu_dtype_bytes(mac->lrm_type)};
    add_ocm_traffic(&work, &mac->stream, coverage, false, structure);
    if (mac->zero_table)
        add_ocm_traffic(&work, &mac->zeros, npu_pattern_coverage(&mac->zeros, tile, structure),
                        false, structure);
    if (mac->scale_type)
        add_ocm_traffic(&work, &mac->scales, npu_pattern_coverage(&mac->scales, tile, structure),
                        false, structure);
    return work;
}

npu_work npu_requant_work(const npu_requant_descriptor *requant, npu_tile tile,
                          const npu_structure *structure)
{
    npu_coverage coverage = npu_pattern_coverage(&requant->bias, tile, structure);
    int64_t sums = (int64_t)requant->windows * requant->columns;
    uint64_t results = (uint64_t)(coverage.items * coverage.groups * sums);
    npu_work work = {.steps = saturate(coverage.repeats * sums),
                     .active_pes = (uint32_t)(coverage.lanes * coverage.groups),
                     .operations = results,
                     .lrm_bytes = results * (uint64_t)npu_dtype_bytes(requant->out_type)};
    if (requant->bias_table)
        add_ocm_traffic(&work, &requant->bias, coverage, false, structure);
    if (requant->scale_table)
        add_ocm_traffic(&work, &requant->scales,
                        npu_pattern_coverage(&requant->scales, tile, structure), false, structure);
    return work;
}

int64_t npu_reduce_cycles(int span_bits, const npu_structure *structure)
{
    int64_t width = npu_min((int64_t)1 << span_bits, structure->array_size);
    int64_t height = ((int64_t)1 << span_bits) / width;
    /* Partial results hop to one corner, and the total hops back. */
    return npu_max(1, 2 * (width - 1 + height - 1));
}
