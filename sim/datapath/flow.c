/* The OCM holds runs of bytes and the LRM a row for each word, so a flow goes one of two ways. By
 * strips, it moves one element of many PEs at a time. By blocks, it transposes the whole items of
 * eight PEs. */
#include "sim/datapath/flow.h"

#include <inttypes.h>

#include "isa/program.h"

typedef struct {
    const npu_storage *storage;
    const npu_lrm *lrm;
    const npu_flow *flow;
    const npu_walk *walk;
    npu_pe_split split;
    uint32_t item_bytes;
    size_t line_count;
    /* Of the current repeat. */
    uint32_t j, lanes, address;
} mover;

static void begin_repeat(mover *m, uint32_t j)
{
    m->j = j;
    m->lanes = npu_walk_lanes(m->walk, j);
    m->address = m->flow->lrm_address + j * m->flow->lrm_pitch;
}

/* Whether neighbouring PEs differ in their lane, and not their group. */
static bool lanes_are_adjacent(npu_pe_split split)
{
    return !split.lane.shift && split.lane.mask;
}

static void pad_strip(const mover *m, npu_strip strip, uint32_t begin, uint32_t end)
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

/* Moves every inner element of a line of PEs. */
static void move_line(const mover *m, const npu_pattern_dim *dim, const npu_line *line, uint32_t pe)
{
    const npu_storage *storage = m->storage;
    const npu_walk *walk = m->walk;
    bool drain = m->flow->drain;
    void (*move)(const npu_strip *) =
        drain ? storage->kernels.strip_to_bytes : storage->kernels.strip_to_words;
    npu_strip strip = {.stride = dim->stride, .size = walk->element_bytes};
    for (uint32_t e = 0, address = m->address; e < walk->inner.count; e++, address += strip.size) {
        npu_piece piece = npu_walk_clip(walk, dim, line, &storage->inner_places[e]);
        strip.words = npu_lrm_row(m->lrm, address) + pe;
        strip.byte = address % 4;
        if (!drain && piece.count < line->count) {
            pad_strip(m, strip, 0, piece.begin);
            pad_strip(m, strip, piece.begin + piece.count, line->count);
        }
        if (!piece.count)
            continue;
        strip.words += piece.begin;
        strip.bytes = storage->ocm + piece.offset;
        strip.count = piece.count;
        move(&strip);
    }
}

/* Moves storage->lines, which lie along adjacent PEs, at each place of the other axis. */
static void move_lines(const mover *m, const npu_axis *along, const npu_place *others,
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

static void move_by_strips(mover *m)
{
    const npu_storage *storage = m->storage;
    const npu_walk *walk = m->walk;
    bool along_lanes = lanes_are_adjacent(m->split);
    npu_axis_places(storage->inner_places, &walk->inner, 0, walk->inner.count);
    if (along_lanes)
        npu_axis_places(storage->group_places, &walk->groups, 0, walk->groups.count);
    else
        m->line_count = npu_axis_lines(storage->lines, &walk->groups, 0, walk->groups.count);
    for (uint32_t j = 0; j < npu_walk_repeats(walk); j++) {
        begin_repeat(m, j);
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

static inline void copy_line(uint8_t *to, ptrdiff_t to_stride, const uint8_t *from,
                             ptrdiff_t from_stride, size_t size, uint32_t count)
{
    if (to_stride == from_stride || count == 1)
        memcpy(to, from, size * count);
    else
        npu_copy_strided(to, to_stride, from, from_stride, size, count);
}

uint8_t *npu_flow_gather(const npu_storage *storage, const npu_walk *walk, const npu_line *lines,
                         size_t line_count, const npu_place *item, uint8_t *run, bool may_borrow)
{
    const npu_pattern_dim *dim = npu_axis_last(&walk->inner);
    size_t size = walk->element_bytes;
    uint8_t *next = run;
    for (const npu_line *line = lines; line < lines + line_count; line++) {
        npu_piece piece = npu_walk_clip(walk, dim, line, item);
        uint8_t *from = storage->ocm + piece.offset;
        if (piece.count < line->count)
            pad_run(next, line->count * size, walk->pad);
        else if (may_borrow && line_count == 1 &&
                 (dim->stride == (int32_t)size || piece.count == 1))
            return from;
        if (piece.count)
            copy_line(next + piece.begin * size, (ptrdiff_t)size, from, dim->stride, size,
                      piece.count);
        next += line->count * size;
    }
    return run;
}

static void scatter(const mover *m, const npu_place *item, const uint8_t *run)
{
    const npu_pattern_dim *dim = npu_axis_last(&m->walk->inner);
    size_t size = m->walk->element_bytes;
    for (size_t i = 0; i < m->line_count; i++) {
        const npu_line *line = &m->storage->lines[i];
        npu_piece piece = npu_walk_clip(m->walk, dim, line, item);
        if (piece.count)
            copy_line(m->storage->ocm + piece.offset, dim->stride, run + piece.begin * size,
                      (ptrdiff_t)size, size, piece.count);
        run += line->count * size;
    }
}

/* Moves the item by its PE's index. It may then not exist, or lie outside the OCM. */
static npu_status apply_index(const mover *m, uint32_t pe, npu_place *item, bool *exists,
                              npu_error *err)
{
    const npu_pattern_dim *dim = npu_axis_last(&m->walk->inner);
    uint32_t index = npu_lrm_row(m->lrm, m->flow->index_address + 4 * m->j)[pe];
    item->offset += index * (uint32_t)m->flow->index_stride;
    *exists = index < m->flow->index_limit;
    bool wrapped = false;
    for (size_t i = 0; i < m->line_count && *exists; i++) {
        npu_piece piece = npu_walk_clip(m->walk, dim, &m->storage->lines[i], item);
        if (!piece.count)
            continue;
        if (!wrapped) {
            item->offset -= piece.offset & ~NPU_WINDOW_MASK;
            piece.offset &= NPU_WINDOW_MASK;
            wrapped = true;
        }
        int64_t last = piece.offset + (int64_t)(piece.count - 1) * dim->stride;
        if (last < 0 ||
            npu_max(piece.offset, last) + m->walk->element_bytes > m->storage->ocm_bytes)
            return npu_fail(err, NPU_ERR_FAULT,
                            "index %" PRIu32 " of PE %" PRIu32 ", item %" PRIu32
                            ", leads outside the OCM of 0x%" PRIx32 " bytes",
                            index, pe, m->j, m->storage->ocm_bytes);
    }
    return NPU_OK;
}

/* Returns a bit for each PE of the octet that has an item. */
static unsigned active_pes(const mover *m, uint32_t first_pe)
{
    unsigned active = 0;
    for (uint32_t i = 0; i < NPU_OCTET; i++)
        if (npu_field_of(m->split.lane, first_pe + i) < m->lanes &&
            npu_field_of(m->split.group, first_pe + i) < m->walk->groups.count)
            active |= 1u << i;
    return active;
}

/* A fill writes back whole words of all eight PEs, so it first reads those it must leave alone. */
static void read_what_stays(const mover *m, const npu_block *block, unsigned active)
{
    if (active != 0xff) {
        m->storage->kernels.block_to_runs(block);
        return;
    }
    size_t last = block->words - 1;
    for (int i = 0; i < NPU_OCTET && (m->address | m->item_bytes) % 4; i++) {
        memcpy(block->runs[i], block->rows + i, 4);
        memcpy(block->runs[i] + 4 * last, block->rows + last * block->pitch + i, 4);
    }
}

static npu_status move_block(const mover *m, uint32_t first_pe, unsigned active, npu_error *err)
{
    const npu_storage *storage = m->storage;
    bool drain = m->flow->drain;
    bool whole_words = (m->address | m->item_bytes) % 4 == 0;
    uint32_t byte = m->address % 4;
    npu_block block = {.rows = npu_lrm_row(m->lrm, m->address) + first_pe,
                       .pitch = m->lrm->pitch,
                       .words = (byte + m->item_bytes + 3) / 4};
    for (size_t i = 0; i < NPU_OCTET; i++)
        block.runs[i] = storage->runs + i * storage->run_pitch;
    if (drain)
        storage->kernels.block_to_runs(&block);
    else
        read_what_stays(m, &block, active);
    for (; active; active &= active - 1) {
        uint32_t i = (uint32_t)__builtin_ctz(active);
        uint32_t pe = first_pe + i;
        npu_place item = npu_place_sum(&storage->lane_places[npu_field_of(m->split.lane, pe)],
                                       &storage->group_places[npu_field_of(m->split.group, pe)]);
        uint8_t *run = block.runs[i] + byte;
        bool exists = true;
        if (m->flow->indexed)
            NPU_TRY(apply_index(m, pe, &item, &exists, err));
        if (drain && exists)
            scatter(m, &item, run);
        else if (exists)
            block.runs[i] = npu_flow_gather(storage, m->walk, storage->lines, m->line_count, &item,
                                            run, whole_words) -
                            byte;
        else if (!drain)
            pad_run(run, m->item_bytes, m->walk->pad);
    }
    if (!drain)
        storage->kernels.block_to_rows(&block);
    return NPU_OK;
}

static npu_status move_by_blocks(mover *m, npu_error *err)
{
    const npu_storage *storage = m->storage;
    const npu_walk *walk = m->walk;
    m->line_count = npu_axis_lines(storage->lines, &walk->inner, 0, walk->inner.count);
    npu_axis_places(storage->group_places, &walk->groups, 0, walk->groups.count);
    for (uint32_t j = 0; j < npu_walk_repeats(walk); j++) {
        begin_repeat(m, j);
        npu_axis_places(storage->lane_places, &walk->items, j << walk->lane_bits, m->lanes);
        uint32_t end = npu_walk_pe_end(walk, m->split, j);
        for (uint32_t pe = 0; pe < end; pe += NPU_OCTET) {
            unsigned active = active_pes(m, pe);
            if (active)
                NPU_TRY(move_block(m, pe, active, err));
        }
    }
    return NPU_OK;
}

/* These two estimate host cycles for an item. */
static double strip_cost(const npu_walk *walk, npu_pe_split split)
{
    bool along_lanes = lanes_are_adjacent(split);
    const npu_pattern_dim *dim = npu_axis_last(along_lanes ? &walk->items : &walk->groups);
    int64_t length =
        npu_min(dim->count, along_lanes ? npu_walk_lanes(walk, 0) : walk->groups.count);
    bool vectors = !dim->stride || dim->stride == (int32_t)walk->element_bytes;
    return walk->inner.count * (25.0 / (double)length + (vectors ? 0.25 : 1.5));
}

static double block_cost(const npu_walk *walk)
{
    const npu_pattern_dim *dim = npu_axis_last(&walk->inner);
    double elements = walk->inner.count;
    double each = dim->stride == (int32_t)walk->element_bytes ? 0
                  : walk->element_bytes > 4                   ? 8
                                                              : 1.5;
    return 20 + elements * (15.0 / dim->count + each + walk->element_bytes / 8.0);
}

static npu_status move(const npu_storage *storage, const npu_lrm *lrm, const npu_flow *flow,
                       npu_error *err)
{
    npu_walk words = flow->walk;
    npu_walk runs = flow->walk;
    mover m = {.storage = storage,
               .lrm = lrm,
               .flow = flow,
               .split = npu_walk_split(&flow->walk, lrm->pes),
               .item_bytes = runs.inner.count * runs.element_bytes};
    npu_walk_coarsen(&runs, npu_axis_last(&runs.inner)->count);
    for (uint32_t size = 2; size <= 4; size *= 2)
        if (words.element_bytes == size / 2 && (flow->lrm_address | flow->lrm_pitch) % size == 0)
            npu_walk_coarsen(&words, 2);
    if (flow->indexed || block_cost(&runs) < strip_cost(&words, m.split)) {
        m.walk = &runs;
        return move_by_blocks(&m, err);
    }
    m.walk = &words;
    move_by_strips(&m);
    return NPU_OK;
}

static bool is_multicast(const npu_flow *flow)
{
    const npu_axis *groups = &flow->walk.groups;
    const npu_pattern_dim *dim = npu_axis_last(groups);
    /* Dimensions that stand still have been merged into one. */
    return !flow->drain && !flow->indexed && !flow->walk.by_column && groups->count > 1 &&
           groups->space.rank == 1 && !dim->stride && !dim->guard;
}

npu_status npu_flow_run(npu_storage *storage, npu_flow *flow, npu_error *err)
{
    npu_walk *walk = &flow->walk;
    uint32_t repeats = npu_walk_repeats(walk);
    uint32_t item_bytes = walk->inner.count * walk->element_bytes;
    /* Rows are marked before any is written, so no two items may share one. */
    bool multicast = is_multicast(flow) &&
                     (repeats == 1 || (flow->lrm_pitch % 4 == 0 &&
                                       flow->lrm_address % 4 + item_bytes <= flow->lrm_pitch));
    for (uint32_t j = 0; j < repeats; j++) {
        uint32_t begin = flow->lrm_address + j * flow->lrm_pitch;
        if (multicast)
            npu_lrm_multicast(&storage->lrm, begin, begin + item_bytes,
                              npu_walk_multicast(walk, j));
        else
            npu_lrm_settle(&storage->lrm, begin, begin + item_bytes);
    }
    if (multicast)
        walk->groups.count = 1;
    if (flow->indexed)
        npu_lrm_settle(&storage->lrm, flow->index_address, flow->index_address + 4 * repeats);
    return move(storage, &storage->lrm, flow, err);
}

void npu_flow_table(npu_storage *storage, const npu_walk *walk, uint32_t lanes, uint32_t address)
{
    npu_flow flow = {.walk = *walk, .lrm_address = address};
    if (!lanes) {
        flow.walk.lane_bits = 0;
        lanes = 1;
    }
    flow.walk.items = (npu_axis){.space = {1, {{.count = lanes}}}, .count = lanes};
    move(storage, &storage->tables, &flow, NULL);
}
