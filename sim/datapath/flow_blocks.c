#include <inttypes.h>

#include "isa/program.h"
#include "sim/datapath/mover.h"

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

static void scatter(const npu_mover *m, const npu_place *item, const uint8_t *run)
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
static npu_status apply_index(const npu_mover *m, uint32_t pe, npu_place *item, bool *exists,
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
static unsigned active_pes(const npu_mover *m, uint32_t first_pe)
{
    unsigned active = 0;
    for (uint32_t i = 0; i < NPU_OCTET; i++)
        if (npu_field_of(m->split.lane, first_pe + i) < m->lanes &&
            npu_field_of(m->split.group, first_pe + i) < m->walk->groups.count)
            active |= 1u << i;
    return active;
}

/* A fill writes back whole words of all eight PEs, so it first reads those it must leave alone. */
static void read_what_stays(const npu_mover *m, const npu_block *block, unsigned active)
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

static npu_status move_block(const npu_mover *m, uint32_t first_pe, unsigned active, npu_error *err)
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

npu_status npu_move_by_blocks(npu_mover *m, npu_error *err)
{
    const npu_storage *storage = m->storage;
    const npu_walk *walk = m->walk;
    m->line_count = npu_axis_lines(storage->lines, &walk->inner, 0, walk->inner.count);
    npu_axis_places(storage->group_places, &walk->groups, 0, walk->groups.count);
    for (uint32_t j = 0; j < npu_walk_repeats(walk); j++) {
        npu_mover_begin(m, j);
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

double npu_blocks_cost(const npu_mover *m)
{
    const npu_walk *walk = m->walk;
    const npu_pattern_dim *dim = npu_axis_last(&walk->inner);
    double each = dim->stride == (int32_t)walk->element_bytes ? 0
                  : walk->element_bytes > 4                   ? 8
                                                              : 1.5;
    return 20 + walk->inner.count * (15.0 / dim->count + each + walk->element_bytes / 8.0);
}
