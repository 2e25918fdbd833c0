#include "sim/array/exact_range.h"

#include <stdlib.h>

#include "base/math.h"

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
