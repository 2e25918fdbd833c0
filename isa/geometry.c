#include "isa/geometry.h"

#include "base/math.h"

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

int64_t npu_reduce_cycles(int span_bits, const npu_structure *structure)
{
    int64_t width = npu_min((int64_t)1 << span_bits, structure->array_size);
    int64_t height = ((int64_t)1 << span_bits) / width;
    /* Partial results hop to one corner, and the total hops back. */
    return 2 * (width - 1 + height - 1) + 2;
}
