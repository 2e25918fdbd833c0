#include "sim/host/walk.h"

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

static void init_axis(npu_walk_axis *axis, const npu_space *space, const int32_t *new_guards,
                      int64_t first, int64_t count)
{
    *axis = (npu_walk_axis){.first = (uint32_t)first, .count = (uint32_t)count};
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

void npu_walk_init(npu_pattern_walk *walk, const npu_pattern *pattern, npu_tile tile,
                   npu_coverage coverage, uint32_t ocm_offset)
{
    uint32_t bytes = pattern->element_bytes;
    walk->element_bytes = bytes;
    walk->pad = bytes == 1   ? (pattern->pad & 0xff) * 0x01010101u
                : bytes == 2 ? (pattern->pad & 0xffff) * 0x00010001u
                             : pattern->pad;
    walk->lane_bits = walk->repeat_bits = pattern->lane_bits;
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

static bool skip_points(npu_walk_axis *axis, uint32_t skipped)
{
    if (axis->count <= skipped)
        return false;
    axis->first += skipped;
    axis->count -= skipped;
    return true;
}

bool npu_walk_narrow(npu_pattern_walk *walk, uint32_t pes, uint32_t share, uint32_t shares)
{
    npu_pe_split split = npu_walk_split(walk, pes * shares);
    if (!skip_points(&walk->items, npu_field_of(split.lane, share * pes)) ||
        !skip_points(&walk->groups, npu_field_of(split.group, share * pes)))
        return false;
    uint32_t lanes = npu_field_of(split.lane, pes - 1) + 1;
    walk->lane_bits = (uint32_t)npu_log2(lanes);
    walk->groups.count = (uint32_t)npu_min(walk->groups.count, pes / lanes);
    return true;
}

void npu_walk_join_runs(npu_pattern_walk *walk)
{
    npu_walk_axis *inner = &walk->inner;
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

static cursor seek(const npu_walk_axis *axis, uint32_t from)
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

size_t npu_axis_lines(npu_line *lines, const npu_walk_axis *axis, uint32_t from, uint32_t count)
{
    cursor at = seek(axis, from);
    size_t taken = 0;
    for (; count; count -= lines[taken++].count)
        lines[taken] = take_line(&at, count);
    return taken;
}

void npu_axis_places(npu_place *places, const npu_walk_axis *axis, uint32_t from, uint32_t count)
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

/* One field of the places of a space. A step along dimension d passes sizes[d] points. */
typedef struct {
    uint32_t rank;
    uint32_t sizes[NPU_SPACE_DIMS], steps[NPU_SPACE_DIMS];
} field_space;

typedef uint32_t quad __attribute__((vector_size(16), aligned(4), may_alias));

/* Writes the values of `count` points from `first`, of the dimensions from d on. */
static void spread(uint32_t *out, const field_space *space, uint32_t d, uint32_t first,
                   uint32_t count, uint32_t origin)
{
    uint32_t size = space->sizes[d], step = space->steps[d];
    if (d + 1 >= space->rank) {
        quad values = origin + (first + (quad){0, 1, 2, 3}) * step;
        for (uint32_t i = 0; i < count; i += 4, values += 4 * step)
            *(quad *)(out + i) = values;
        return;
    }
    origin += first / size * step;
    if (first % size) {
        uint32_t head = (uint32_t)npu_min(count, size - first % size);
        spread(out, space, d + 1, first % size, head, origin);
        out += head;
        count -= head;
        origin += step;
    }
    uint32_t done = (uint32_t)npu_min(count, size);
    if (done)
        spread(out, space, d + 1, 0, done, origin);
    /* The rest repeats what is written, further along. */
    for (; done < count; done *= 2, step *= 2)
        for (uint32_t i = 0, end = (uint32_t)npu_min(done, count - done); i < end; i += 4)
            *(quad *)(out + done + i) = *(const quad *)(out + i) + step;
}

void npu_axis_field(uint32_t *values, const npu_walk_axis *axis, uint32_t field, uint32_t from,
                    uint32_t count)
{
    field_space space = {.rank = axis->space.rank};
    uint32_t size = 1;
    for (uint32_t d = space.rank; d-- > 0; size *= axis->space.dims[d].count) {
        const npu_pattern_dim *dim = &axis->space.dims[d];
        space.sizes[d] = size;
        space.steps[d] = (uint32_t)(!field                     ? dim->stride
                                    : dim->guard == (int)field ? dim->step
                                                               : 0);
    }
    spread(values, &space, 0, axis->first + from, count,
           field ? axis->origin.coordinates[field - 1] : axis->origin.offset);
}

bool npu_walk_is_disjoint(const npu_pattern_walk *walk)
{
    /* Taken by rising stride, each dimension must step over all that the earlier ones reach. */
    npu_pattern_dim dims[3 * NPU_SPACE_DIMS];
    size_t count = 0;
    const npu_walk_axis *axes[] = {&walk->items, &walk->groups, &walk->inner};
    for (size_t a = 0; a < NPU_COUNT(axes); a++) {
        for (uint32_t d = 0; d < axes[a]->space.rank && axes[a]->count > 1; d++) {
            npu_pattern_dim dim = axes[a]->space.dims[d];
            dim.stride = abs(dim.stride);
            size_t at = count++;
            for (; at && dims[at - 1].stride > dim.stride; at--)
                dims[at] = dims[at - 1];
            dims[at] = dim;
        }
    }
    int64_t reach = walk->element_bytes;
    for (size_t i = 0; i < count; i++) {
        if (dims[i].stride < reach)
            return false;
        reach += (int64_t)(dims[i].count - 1) * dims[i].stride;
    }
    return reach <= UINT32_MAX; /* or offsets could wrap around onto each other */
}
