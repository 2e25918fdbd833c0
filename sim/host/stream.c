#include "sim/host/stream.h"

void npu_stream_init(npu_stream *stream, const uint8_t *ocm, const npu_column_space *space,
                     const npu_pattern_walk *walk, uint32_t columns)
{
    uint32_t depth = walk->inner.count / columns;
    size_t *first = stream->first_lines;
    first[0] = 0;
    for (uint32_t c = 0; c < columns; c++)
        first[c + 1] =
            first[c] + npu_axis_lines(space->lines + first[c], &walk->inner, c * depth, depth);
    stream->ocm = ocm;
    stream->walk = walk;
    stream->space = space;
    stream->in_place =
        !walk->guard_count && first[columns] == columns &&
        (depth == 1 || npu_axis_last(&walk->inner)->stride == (int32_t)walk->element_bytes);
    if (stream->in_place)
        npu_axis_field(space->group_starts, &walk->groups, 0, 0, walk->groups.count);
    else
        npu_axis_places(space->places, &walk->groups, 0, walk->groups.count);
}

/* Narrows `indices` to those with 0 <= coordinate + index * step < limit. */
static void clip_indices(npu_range *indices, int64_t coordinate, int64_t step, int64_t limit)
{
    if (step < 0) {
        coordinate = limit - 1 - coordinate;
        step = -step;
    }
    indices->begin = npu_max(indices->begin, npu_ceil_div(npu_max(0, -coordinate), step));
    indices->end = npu_min(indices->end, npu_ceil_div(npu_max(0, limit - coordinate), step));
}

/* The elements of a line along `dim` that exist in this group. */
static npu_range clip_line(const npu_pattern_walk *walk, const npu_pattern_dim *dim,
                           const npu_line *line, const npu_place *group)
{
    npu_range indices = {0, line->count};
    for (uint32_t g = 0; g < walk->guard_count; g++) {
        uint32_t first = line->start.coordinates[g] + group->coordinates[g];
        if (g + 1 == (uint32_t)dim->guard)
            clip_indices(&indices, (int32_t)first, dim->step, walk->limits[g]);
        else if (first >= walk->limits[g])
            return (npu_range){0};
    }
    return indices.begin < indices.end ? indices : (npu_range){0};
}

/* `bytes` is a whole number of the pattern's elements. */
static void pad_run(uint8_t *run, size_t bytes, uint32_t pad)
{
    if (pad == (pad & 0xff) * 0x01010101u) {
        memset(run, (int)(pad & 0xff), bytes);
        return;
    }
    for (size_t at = 0; at < bytes; at += 2, pad = pad >> 16 | pad << 16)
        memcpy(run + at, &pad, 2);
}

void npu_stream_gather(const npu_stream *stream, uint32_t group, uint32_t column, uint8_t *run)
{
    const npu_pattern_walk *walk = stream->walk;
    const npu_pattern_dim *dim = npu_axis_last(&walk->inner);
    const npu_place *place = &stream->space->places[group];
    size_t size = walk->element_bytes;
    for (size_t i = stream->first_lines[column]; i < stream->first_lines[column + 1]; i++) {
        const npu_line *line = &stream->space->lines[i];
        npu_range found = clip_line(walk, dim, line, place);
        uint32_t begin = (uint32_t)found.begin, count = (uint32_t)(found.end - found.begin);
        uint32_t offset = line->start.offset + place->offset + begin * (uint32_t)dim->stride;
        if (count < line->count)
            pad_run(run, line->count * size, walk->pad);
        if (count && dim->stride == (int32_t)size)
            memcpy(run + begin * size, stream->ocm + offset, count * size);
        else if (count)
            npu_copy_strided(run + begin * size, (ptrdiff_t)size, stream->ocm + offset, dim->stride,
                             size, count);
        run += line->count * size;
    }
}
