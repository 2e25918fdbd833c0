#include "sim/datapath/walk.h"

#include <stdlib.h>

/* Widens each guard's range by how far `points` points from `first` move its coordinate. Guards
 * count from 1, as in a dimension. */
static void move_guards(npu_range *moved, const npu_space *space, int64_t first, int64_t points)
{
    npu_range indices[NPU_SPACE_DIMS];
    npu_space_indices(indices, space, first, points);
    for (uint32_t d = 0; d < space->rank; d++) {
        const npu_pattern_dim *dim = &space->dims[d];
        int64_t from = indices[d].begin * dim->step;
        int64_t to = (indices[d].end - 1) * dim->step;
        moved[dim->guard].begin += npu_min(from, to);
        moved[dim->guard].end += npu_max(from, to);
    }
}

static bool continues(const npu_pattern_dim *outer, const npu_pattern_dim *inner)
{
    return outer->stride == (int64_t)inner->stride * inner->count && outer->guard == inner->guard &&
           outer->step == (int64_t)inner->step * inner->count;
}

static void init_axis(npu_axis *axis, const npu_space *space, const int32_t *new_guards,
                      int64_t first, int64_t count)
{
    *axis = (npu_axis){.first = (uint32_t)first, .count = (uint32_t)count};
    npu_pattern_dim *dims = axis->space.dims;
    uint32_t rank = 0;
    for (uint32_t d = 0; d < space->rank; d++) {
        npu_pattern_dim dim = space->dims[d];
        if (dim.count == 1)
            continue;
        dim.guard = dim.step ? new_guards[dim.guard] : 0;
        dim.step = dim.guard ? dim.step : 0;
        if (rank && continues(&dims[rank - 1], &dim))
            dim.count *= dims[--rank].count;
        dims[rank++] = dim;
    }
    if (!rank)
        dims[rank++] = (npu_pattern_dim){.count = 1};
    axis->space.rank = rank;
}

void npu_walk_init(npu_walk *walk, const npu_pattern *pattern, npu_tile tile, npu_coverage coverage,
                   uint32_t ocm_offset)
{
    uint32_t bytes = pattern->element_bytes;
    walk->element_bytes = bytes;
    walk->pad = bytes == 1   ? (pattern->pad & 0xff) * 0x01010101u
                : bytes == 2 ? (pattern->pad & 0xffff) * 0x00010001u
                             : pattern->pad;
    walk->lane_bits = pattern->lane_bits;
    walk->by_column = pattern->by_column;
    walk->guard_count = 0;

    npu_range moved[1 + NPU_PATTERN_GUARDS] = {0};
    move_guards(moved, &pattern->lanes, tile.lane_start, coverage.items);
    move_guards(moved, &pattern->groups, tile.group_start, coverage.groups);
    move_guards(moved, &pattern->inner, 0, coverage.inner);
    npu_place origin = {.offset = ocm_offset};
    int32_t new_guards[1 + NPU_PATTERN_GUARDS] = {0};
    for (int32_t guard = 1; guard <= (int32_t)pattern->guard_count; guard++) {
        npu_guard bounds = pattern->guards[guard - 1];
        if (bounds.origin + moved[guard].begin >= 0 &&
            bounds.origin + moved[guard].end < bounds.limit)
            continue;
        origin.coordinates[walk->guard_count] = (uint32_t)bounds.origin;
        /* With this limit, one unsigned comparison also refuses negative coordinates. */
        walk->limits[walk->guard_count++] = (uint32_t)npu_min(bounds.limit, 1u << 31);
        new_guards[guard] = (int32_t)walk->guard_count;
    }
    init_axis(&walk->items, &pattern->lanes, new_guards, tile.lane_start, coverage.items);
    init_axis(&walk->groups, &pattern->groups, new_guards, tile.group_start, coverage.groups);
    init_axis(&walk->inner, &pattern->inner, new_guards, 0, coverage.inner);
    walk->groups.origin = origin;
}

void npu_walk_join_runs(npu_walk *walk)
{
    npu_axis *inner = &walk->inner;
    npu_pattern_dim *last = &inner->space.dims[inner->space.rank - 1];
    uint32_t run = (uint32_t)npu_min(last->count, inner->count);
    if (last->guard || last->stride != (int32_t)walk->element_bytes || last->count % run ||
        inner->first % run || inner->count % run)
        return;
    walk->element_bytes *= run;
    inner->first /= run;
    inner->count /= run;
    last->count /= run;
    last->stride = (int32_t)walk->element_bytes;
    if (last->count == 1 && inner->space.rank > 1)
        inner->space.rank--;
}

void npu_clip_indices(npu_range *indices, int64_t coordinate, int64_t step, int64_t limit)
{
    if (step < 0) {
        coordinate = limit - 1 - coordinate;
        step = -step;
    }
    int64_t begin = npu_max(0, -coordinate);
    int64_t end = npu_max(0, limit - coordinate);
    indices->begin = npu_max(indices->begin, step == 1 ? begin : npu_ceil_div(begin, step));
    indices->end = npu_min(indices->end, step == 1 ? end : npu_ceil_div(end, step));
}

typedef struct {
    const npu_space *space;
    uint32_t indices[NPU_SPACE_DIMS];
    npu_place place;
} cursor;

static inline void move(npu_place *place, const npu_pattern_dim *dim, uint32_t by)
{
    place->offset += by * (uint32_t)dim->stride;
    if (dim->guard)
        place->coordinates[dim->guard - 1] += by * (uint32_t)dim->step;
}

static cursor seek(const npu_axis *axis, uint32_t from)
{
    cursor at = {.space = &axis->space, .place = axis->origin};
    uint32_t point = axis->first + from;
    for (uint32_t d = axis->space.rank; d-- > 0 && point;) {
        const npu_pattern_dim *dim = &axis->space.dims[d];
        at.indices[d] = point % dim->count;
        point /= dim->count;
        move(&at.place, dim, at.indices[d]);
    }
    return at;
}

/* Returns the rest of the current line, or at most `most` points of it, and goes to the next. */
static inline npu_line take_line(cursor *at, uint32_t most)
{
    const npu_pattern_dim *dims = at->space->dims;
    uint32_t d = at->space->rank - 1;
    npu_line line = {at->place, (uint32_t)npu_min(most, dims[d].count - at->indices[d])};
    do {
        move(&at->place, &dims[d], -at->indices[d]);
        at->indices[d] = 0;
    } while (d-- > 0 && at->indices[d] + 1 == dims[d].count);
    if (d < NPU_SPACE_DIMS) {
        move(&at->place, &dims[d], 1);
        at->indices[d]++;
    }
    return line;
}

size_t npu_axis_lines(npu_line *lines, const npu_axis *axis, uint32_t from, uint32_t count)
{
    cursor at = seek(axis, from);
    size_t taken = 0;
    for (; count; count -= lines[taken++].count)
        lines[taken] = take_line(&at, count);
    return taken;
}

void npu_axis_places(npu_place *places, const npu_axis *axis, uint32_t from, uint32_t count)
{
    npu_place step = {.halves = {{0}, {0}}};
    move(&step, npu_axis_last(axis), 1);
    cursor at = seek(axis, from);
    while (count) {
        npu_line line = take_line(&at, count);
        npu_half_place low = line.start.halves[0], high = line.start.halves[1];
        for (uint32_t i = 0; i < line.count; i++, low += step.halves[0], high += step.halves[1])
            *places++ = (npu_place){.halves = {low, high}};
        count -= line.count;
    }
}

/* A place whose offset does not wrap. */
typedef struct {
    int64_t offset;
    int64_t coordinates[1 + NPU_PATTERN_GUARDS];
} wide_place;

static wide_place at_point(wide_place place, const npu_space *space, uint32_t point)
{
    for (uint32_t d = space->rank; d-- > 0; point /= space->dims[d].count) {
        int64_t index = point % space->dims[d].count;
        place.offset += index * space->dims[d].stride;
        place.coordinates[space->dims[d].guard] += index * space->dims[d].step;
    }
    return place;
}

/* Of the inner space's indices. */
typedef struct {
    npu_range indices[NPU_SPACE_DIMS];
} box;

typedef struct {
    wide_place least, most;
} extremes;

static extremes extremes_of(const npu_space *space, const box *part, const wide_place *item)
{
    extremes at = {*item, *item};
    for (uint32_t d = 0; d < space->rank; d++) {
        const npu_pattern_dim *dim = &space->dims[d];
        int64_t first = part->indices[d].begin, last = part->indices[d].end - 1;
        at.least.offset += npu_min(first * dim->stride, last * dim->stride);
        at.most.offset += npu_max(first * dim->stride, last * dim->stride);
        at.least.coordinates[dim->guard] += npu_min(first * dim->step, last * dim->step);
        at.most.coordinates[dim->guard] += npu_max(first * dim->step, last * dim->step);
    }
    return at;
}

/* The dimension that moves a guard furthest within the box. */
static uint32_t widest_dim(const npu_space *space, const box *part, int32_t guard)
{
    uint32_t widest = 0;
    int64_t furthest = 0;
    for (uint32_t d = 0; d < space->rank; d++) {
        npu_range indices = part->indices[d];
        int64_t moved = (indices.end - 1 - indices.begin) * llabs(space->dims[d].step);
        if (space->dims[d].guard == guard && moved > furthest) {
            widest = d;
            furthest = moved;
        }
    }
    return widest;
}

/* Halves the box until no guard cuts through it, or it cannot widen the range. */
static void include_box(npu_range *range, const npu_pattern *pattern, const wide_place *item,
                        box part)
{
    extremes at = extremes_of(&pattern->inner, &part, item);
    npu_range wider = {npu_min(range->begin, at.least.offset),
                       npu_max(range->end, at.most.offset + pattern->element_bytes)};
    if (wider.begin == range->begin && wider.end == range->end)
        return;
    int32_t cutting = 0;
    for (int32_t guard = 1; guard <= (int32_t)pattern->guard_count; guard++) {
        npu_guard bounds = pattern->guards[guard - 1];
        int64_t least = bounds.origin + at.least.coordinates[guard];
        int64_t most = bounds.origin + at.most.coordinates[guard];
        if (most < 0 || npu_max(0, least) >= bounds.limit)
            return;
        if (least < 0 || most >= bounds.limit)
            cutting = guard;
    }
    if (!cutting) {
        *range = wider;
        return;
    }
    uint32_t d = widest_dim(&pattern->inner, &part, cutting);
    box upper = part;
    upper.indices[d].begin = part.indices[d].end =
        (part.indices[d].begin + part.indices[d].end) / 2;
    include_box(range, pattern, item, part);
    include_box(range, pattern, item, upper);
}

static bool stands_still(const npu_space *space)
{
    for (uint32_t d = 0; d < space->rank; d++)
        if (space->dims[d].count > 1 && (space->dims[d].stride || space->dims[d].step))
            return false;
    return true;
}

npu_range npu_exact_range(const npu_pattern *pattern, npu_tile tile, npu_coverage coverage)
{
    npu_range range = {INT64_MAX, INT64_MIN};
    box whole = {0};
    for (uint32_t d = 0; d < pattern->inner.rank; d++)
        whole.indices[d].end = pattern->inner.dims[d].count;
    int64_t groups = stands_still(&pattern->groups) ? 1 : coverage.groups;
    int64_t items = stands_still(&pattern->lanes) ? 1 : coverage.items;
    for (uint32_t g = 0; g < groups; g++) {
        wide_place group = at_point((wide_place){0}, &pattern->groups, tile.group_start + g);
        for (uint32_t i = 0; i < items; i++) {
            wide_place item = at_point(group, &pattern->lanes, tile.lane_start + i);
            include_box(&range, pattern, &item, whole);
        }
    }
    return range.begin < range.end ? range : (npu_range){0, 0};
}
