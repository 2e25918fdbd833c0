#include <stdlib.h>

#include "sim/datapath/mover.h"

/* Whether neighbouring PEs differ in their lane, and not their group. */
static bool lanes_are_adjacent(npu_pe_split split)
{
    return !split.lane.shift && split.lane.mask;
}

static void pad_strip(const npu_mover *m, npu_strip strip, uint32_t begin, uint32_t end)
{
    if (begin == end)
        return;
    uint32_t pad = m->walk->pad;
    strip.words += begin;
    strip.count = end - begin;
    strip.bytes = (uint8_t *)&pad;
    strip.stride = 0;
    m->storage->kernels.strip_to_words(&strip);
}

/* Moves inner elements [begin, end) of a line of PEs, each in the parts that words cut it into. */
static void move_elements(const npu_mover *m, const npu_pattern_dim *dim, const npu_line *line,
                          uint32_t pe, uint32_t begin, uint32_t end)
{
    const npu_storage *storage = m->storage;
    uint32_t size = m->walk->element_bytes;
    bool drain = m->flow->drain;
    void (*move)(const npu_strip *) =
        drain ? storage->kernels.strip_to_bytes : storage->kernels.strip_to_words;
    npu_strip strip = {.stride = dim->stride};
    for (uint32_t e = begin; e < end; e++) {
        npu_piece piece = npu_walk_clip(m->walk, dim, line, &storage->inner_places[e]);
        for (uint32_t done = 0; done < size; done += strip.size) {
            uint32_t address = m->address + e * size + done;
            strip.words = npu_lrm_row(m->lrm, address) + pe;
            strip.byte = address % 4;
            strip.size = (uint32_t)npu_min(size - done, 4 - strip.byte);
            if (!drain && piece.count < line->count) {
                pad_strip(m, strip, 0, piece.begin);
                pad_strip(m, strip, piece.begin + piece.count, line->count);
            }
            strip.words += piece.begin;
            strip.bytes = storage->ocm + piece.offset + done;
            strip.count = piece.count;
            if (piece.count)
                move(&strip);
        }
    }
}

/* Whether each inner element of such a line is a run of bytes that exists whole or not at all. */
static bool can_weave(const npu_mover *m, const npu_pattern_dim *dim, uint32_t count)
{
    const npu_axis *inner = &m->walk->inner;
    /* Hosts write threads in different orders, which would show if they overlapped. */
    bool apart = inner->space.rank == 1 && llabs(npu_axis_last(inner)->stride) >= count;
    return m->walk->element_bytes == 1 && dim->stride == 1 && !dim->guard && count >= NPU_PANEL &&
           inner->count >= 4 && (apart || !m->flow->drain);
}

/* Moves inner elements [begin, end), which fill whole words. */
static void weave_elements(const npu_mover *m, const npu_line *line, uint32_t pe, uint32_t begin,
                           uint32_t end)
{
    const npu_storage *storage = m->storage;
    const npu_walk *walk = m->walk;
    for (uint32_t e = begin; e < end; e++) {
        const npu_place *place = &storage->inner_places[e];
        bool exists = true;
        for (uint32_t g = 0; g < walk->guard_count; g++)
            exists &= line->start.coordinates[g] + place->coordinates[g] < walk->limits[g];
        storage->threads[e - begin] =
            exists ? storage->ocm + (line->start.offset + place->offset) : storage->spare_thread;
    }
    npu_weave weave = {.rows = npu_lrm_row(m->lrm, m->address + begin) + pe,
                       .pitch = m->lrm->pitch,
                       .threads = storage->threads,
                       .words = (end - begin) / 4,
                       .count = line->count};
    (m->flow->drain ? storage->kernels.weave_to_threads : storage->kernels.weave_to_rows)(&weave);
}

static void move_line(const npu_mover *m, const npu_pattern_dim *dim, const npu_line *line,
                      uint32_t pe)
{
    uint32_t elements = m->walk->inner.count;
    if (!can_weave(m, dim, line->count)) {
        move_elements(m, dim, line, pe, 0, elements);
        return;
    }
    uint32_t begin = -m->address % 4;
    uint32_t end = elements - (elements - begin) % 4;
    move_elements(m, dim, line, pe, 0, begin);
    weave_elements(m, line, pe, begin, end);
    move_elements(m, dim, line, pe, end, elements);
}

/* Moves storage->lines, which lie along adjacent PEs, at each place of the other axis. */
static void move_lines(const npu_mover *m, const npu_axis *along, const npu_place *others,
                       uint32_t other_count, uint32_t other_shift)
{
    for (uint32_t other = 0; other < other_count; other++) {
        uint32_t pe = other << other_shift;
        for (size_t i = 0; i < m->line_count; i++) {
            const npu_line *line = &m->storage->lines[i];
            npu_line moved = {npu_place_sum(&line->start, &others[other]), line->count};
            move_line(m, npu_axis_last(along), &moved, pe);
            pe += line->count;
        }
    }
}

void npu_move_by_strips(npu_mover *m)
{
    const npu_storage *storage = m->storage;
    const npu_walk *walk = m->walk;
    bool along_lanes = lanes_are_adjacent(m->split);
    memset(storage->spare_thread, (int)(walk->pad & 0xff), m->lrm->pes);
    npu_axis_places(storage->inner_places, &walk->inner, 0, walk->inner.count);
    if (along_lanes)
        npu_axis_places(storage->group_places, &walk->groups, 0, walk->groups.count);
    else
        m->line_count = npu_axis_lines(storage->lines, &walk->groups, 0, walk->groups.count);
    for (uint32_t j = 0; j < npu_walk_repeats(walk); j++) {
        npu_mover_begin(m, j);
        uint32_t first = j << walk->lane_bits;
        if (along_lanes) {
            m->line_count = npu_axis_lines(storage->lines, &walk->items, first, m->lanes);
            move_lines(m, &walk->items, storage->group_places, walk->groups.count,
                       m->split.group.shift);
        } else {
            npu_axis_places(storage->lane_places, &walk->items, first, m->lanes);
            move_lines(m, &walk->groups, storage->lane_places, m->lanes, m->split.lane.shift);
        }
    }
}

double npu_strips_cost(const npu_mover *m)
{
    const npu_walk *walk = m->walk;
    bool along_lanes = lanes_are_adjacent(m->split);
    const npu_pattern_dim *dim = npu_axis_last(along_lanes ? &walk->items : &walk->groups);
    uint32_t length =
        (uint32_t)npu_min(dim->count, along_lanes ? npu_walk_lanes(walk, 0) : walk->groups.count);
    if (can_weave(m, dim, length))
        return walk->inner.count * (5.0 / length + 0.1);
    bool vectors =
        !dim->stride || (dim->stride == (int32_t)walk->element_bytes && dim->stride <= 4);
    double parts = walk->inner.count * (double)npu_ceil_div(walk->element_bytes, 4);
    return parts * (25.0 / length + (vectors ? 0.25 : 1.5));
}
