/* An element's place is the sum of three: its lane's, its group's and its part's. This lists those,
 * and the host's kernel adds them up and moves the bytes. */
#include "sim/host/mover.h"

#include <inttypes.h>

#include "object/program.h"

/* For an item that starts at `byte` of a word. Returns the end of the parts. */
static const npu_item_part *cut_into_parts(const npu_workspace *space, const npu_movement *flow,
                                           uint32_t byte, size_t pitch)
{
    const npu_pattern_walk *walk = &flow->walk;
    npu_item_part *part = space->parts;
    uint32_t address = byte;
    for (uint32_t e = 0; e < walk->inner.count; e++) {
        for (uint32_t left = walk->element_bytes; left; part++) {
            part->place = space->places[e];
            part->place.offset += walk->element_bytes - left;
            part->row = address / 4 * (uint32_t)pitch;
            part->byte = address % 4;
            part->size =
                address % 4 || left < 4 ? (uint32_t)npu_min(left, 4 - address % 4) : left / 4 * 4;
            part->mask =
                part->size < 4 ? ((1u << 8 * part->size) - 1) << 8 * part->byte : UINT32_MAX;
            address += part->size;
            left -= part->size;
            part->size *= (uint32_t)npu_max(1, flow->joined_groups);
        }
    }
    return part;
}

void npu_join_groups(npu_movement *flow, uint32_t pes)
{
    npu_pattern_walk *walk = &flow->walk;
    npu_walk_axis *groups = &walk->groups;
    const npu_pattern_dim *dim = npu_axis_last(groups);
    if (groups->count == 1 || dim->stride != (int32_t)walk->element_bytes || dim->guard ||
        groups->first % dim->count + groups->count > dim->count || flow->indexed ||
        walk->by_column || 1 << walk->lane_bits < NPU_OCTET ||
        (flow->lrm_address | flow->lrm_pitch | walk->element_bytes) % 4 ||
        walk->element_bytes / 4 * groups->count > pes ||
        (flow->drain && !npu_walk_is_disjoint(walk)))
        return;
    flow->joined_groups = groups->count;
    groups->count = 1;
}

static void list_word_rows(uint32_t *rows, const npu_movement *flow, size_t pitch)
{
    for (uint32_t group = 0; group < npu_max(1, flow->joined_groups); group++)
        for (uint32_t k = 0; k < flow->walk.element_bytes / 4; k++)
            *rows++ = k * (uint32_t)pitch + (group << flow->walk.lane_bits);
}

static void list_points(uint32_t *fields, const npu_items *items, const npu_walk_axis *axis,
                        uint32_t from, uint32_t count)
{
    for (uint32_t field = 0; field <= items->guard_count; field++)
        npu_axis_field(fields + field * items->field_pitch, axis, field, from, count);
}

/* The points below `count` that the PEs may have. */
static npu_index_span points_of(npu_pe_field field, npu_index_span pes, uint32_t count)
{
    uint32_t first = pes.begin >> field.shift, last = (pes.end - 1) >> field.shift;
    bool wraps = (first ^ last) > field.mask;
    return (npu_index_span){wraps ? 0 : (uint32_t)npu_min(first & field.mask, count),
                            wraps ? count : (uint32_t)npu_min((last & field.mask) + 1, count)};
}

/* Addresses wrap in the OCM's window, by the first part that exists. False if one lies outside. */
static bool shift_item(uint32_t *shift, const npu_items *items, const npu_place *item,
                       uint32_t ocm_bytes)
{
    bool wrapped = false;
    for (const npu_item_part *part = items->parts; part < items->parts_end; part++) {
        if (!npu_part_exists(items, item, part))
            continue;
        uint32_t offset = item->offset + part->place.offset;
        if (!wrapped)
            *shift -= (offset + *shift) & ~NPU_WINDOW_MASK;
        wrapped = true;
        if ((uint64_t)(offset + *shift) + part->size > ocm_bytes)
            return false;
    }
    return true;
}

static npu_status apply_indices(const npu_array_data *storage, const npu_movement *flow,
                                const npu_items *items, uint32_t j, npu_error *err)
{
    const npu_workspace *space = &storage->space;
    const uint32_t *indices = npu_lrm_row(&storage->lrm, flow->index_address + 4 * j);
    for (uint32_t pe = items->first_pe; pe < items->end_pe; pe++) {
        npu_place item;
        bool found = npu_item_place(&item, items, pe) && indices[pe] < flow->index_limit;
        space->found[pe] = found ? UINT32_MAX : 0;
        space->shifts[pe] = indices[pe] * (uint32_t)flow->index_stride;
        if (found && !shift_item(&space->shifts[pe], items, &item, storage->ocm_bytes))
            return npu_fail(err, NPU_ERR_FAULT,
                            "index %" PRIu32 " of PE %" PRIu32 ", item %" PRIu32
                            ", leads outside the OCM of 0x%" PRIx32 " bytes",
                            indices[pe], pe, j, storage->ocm_bytes);
    }
    return NPU_OK;
}

static uint32_t even_part_bytes(const npu_movement *flow)
{
    uint32_t size = flow->walk.element_bytes;
    bool starts_words = (flow->lrm_address | flow->lrm_pitch) % 4 == 0;
    return starts_words && !flow->joined_groups && (size == 1 || size == 4) ? size : 0;
}

static npu_status move_octets(const npu_array_data *storage, const npu_movement *flow,
                              npu_move_extent extent, npu_error *err)
{
    const npu_workspace *space = &storage->space;
    const npu_pattern_walk *walk = &flow->walk;
    npu_pe_split split = npu_walk_split(walk, storage->lrm.pes);
    npu_index_span pes = {extent.pes.begin, (uint32_t)npu_round_up(extent.pes.end, NPU_OCTET)};
    npu_items items = {.ocm = storage->ocm,
                       .word_rows = space->word_rows,
                       .first_pe = pes.begin,
                       .parts = space->parts,
                       .has_long_parts = walk->element_bytes >= 8 || flow->joined_groups,
                       .part_bytes = even_part_bytes(flow),
                       .lanes.field = split.lane,
                       .groups = {space->group_fields, split.group, walk->groups.count},
                       .field_pitch = space->field_pitch,
                       .guard_count = walk->guard_count,
                       .limits = walk->limits,
                       .pad = walk->pad,
                       .shifts = flow->indexed ? space->shifts : NULL,
                       .found = space->found};
    npu_index_span groups = points_of(split.group, pes, walk->groups.count);
    list_points(space->group_fields + groups.begin, &items, &walk->groups, groups.begin,
                groups.end - groups.begin);
    npu_axis_places(space->places, &walk->inner, 0, walk->inner.count);
    list_word_rows(space->word_rows, flow, extent.rows.pitch);
    uint32_t cut_for = 4;
    npu_index_span listed = {0}; /* the repeats whose lanes are in space->lane_fields */
    for (uint32_t j = 0, repeats = npu_walk_repeats(walk); j < repeats; j++) {
        uint32_t address = flow->lrm_address + j * flow->lrm_pitch;
        if (address % 4 != cut_for)
            items.parts_end = cut_into_parts(space, flow, cut_for = address % 4, extent.rows.pitch);
        items.lanes.count = npu_walk_lanes(walk, j);
        if (j >= listed.end) {
            int64_t fitting = npu_max(1, storage->lrm.pes >> walk->repeat_bits);
            listed = (npu_index_span){j, (uint32_t)npu_min(repeats, j + fitting)};
            uint32_t first = j << walk->repeat_bits;
            npu_index_span lanes = points_of(split.lane, pes, items.lanes.count);
            if (listed.end > j + 1)
                lanes = (npu_index_span){
                    0,
                    (uint32_t)npu_min(walk->items.count, listed.end << walk->repeat_bits) - first};
            list_points(space->lane_fields + lanes.begin, &items, &walk->items, first + lanes.begin,
                        lanes.end - lanes.begin);
        }
        items.lanes.values = space->lane_fields + ((j - listed.begin) << walk->repeat_bits);
        items.rows = extent.rows.words + address / 4 * extent.rows.pitch;
        items.end_pe =
            (uint32_t)npu_min(pes.end, npu_round_up(npu_walk_pe_end(walk, split, j), NPU_OCTET));
        if (flow->indexed)
            NPU_TRY(apply_indices(storage, flow, &items, j, err));
        (flow->drain ? storage->kernels.drain : storage->kernels.fill)(&items);
    }
    return NPU_OK;
}

/* Whether each item is one element, which lies within a word of the LRM. */
static bool has_single_elements(const npu_movement *flow)
{
    uint32_t size = flow->walk.element_bytes;
    return !flow->indexed && !flow->joined_groups && flow->walk.inner.count == 1 && size <= 4 &&
           size != 3 && (flow->lrm_address | flow->lrm_pitch) % size == 0;
}

/* Whether items are single elements that all exist, and neighbouring PEs' form long lines. */
static bool has_strips(const npu_movement *flow, uint32_t pes)
{
    const npu_pattern_walk *walk = &flow->walk;
    const npu_pattern_dim *dim = npu_axis_last(&walk->items);
    uint32_t size = walk->element_bytes;
    return has_single_elements(flow) && !walk->guard_count &&
           !npu_walk_split(walk, pes).lane.shift && npu_walk_lanes(walk, 0) >= NPU_PANEL &&
           dim->count >= NPU_OCTET &&
           (dim->stride == (int32_t)size || (!dim->stride && !flow->drain));
}

static void move_strips(const npu_array_data *storage, const npu_movement *flow,
                        npu_move_extent extent)
{
    const npu_workspace *space = &storage->space;
    const npu_pattern_walk *walk = &flow->walk;
    npu_walk_axis lines = walk->items;
    npu_pattern_dim dim = lines.space.dims[--lines.space.rank];
    if (!lines.space.rank)
        lines.space = (npu_space){1, {{.count = 1}}};
    lines.first = 0;
    npu_place element;
    npu_axis_places(&element, &walk->inner, 0, 1);
    npu_pe_split split = npu_walk_split(walk, storage->lrm.pes);
    npu_index_span groups = points_of(split.group, extent.pes, walk->groups.count);
    npu_axis_field(space->group_fields, &walk->groups, 0, groups.begin, groups.end - groups.begin);
    for (uint32_t j = 0, repeats = npu_walk_repeats(walk); j < repeats; j++) {
        uint32_t address = flow->lrm_address + j * flow->lrm_pitch;
        uint32_t first = walk->items.first + (j << walk->repeat_bits),
                 lanes = npu_walk_lanes(walk, j);
        uint32_t first_line = first / dim.count;
        npu_axis_field(space->lane_fields, &lines, 0, first_line,
                       (first + lanes - 1) / dim.count + 1 - first_line);
        for (uint32_t group = groups.begin; group < groups.end; group++) {
            uint32_t first_pe = group << walk->lane_bits;
            uint32_t begin = (uint32_t)npu_max(first_pe, extent.pes.begin);
            uint32_t end = (uint32_t)npu_min(first_pe + lanes, extent.pes.end);
            uint32_t point = first + (begin - first_pe);
            npu_strip strip = {.ocm = storage->ocm,
                               .words = extent.rows.words + address / 4 * extent.rows.pitch +
                                        (begin - extent.pes.begin),
                               .starts = space->lane_fields + (point / dim.count - first_line),
                               .origin = space->group_fields[group - groups.begin] + element.offset,
                               .length = dim.count,
                               .skipped = point % dim.count,
                               .count = end > begin ? end - begin : 0,
                               .byte = address % 4,
                               .size = walk->element_bytes,
                               .same = !dim.stride};
            (flow->drain ? storage->kernels.drain_strip : storage->kernels.fill_strip)(&strip);
        }
    }
}

/* Whether items are single elements, and groups so narrow that neighbouring PEs' lie far apart,
 * while one lane's form long lines through the groups. */
static bool has_lines_of_groups(const npu_movement *flow)
{
    const npu_pattern_walk *walk = &flow->walk;
    const npu_pattern_dim *dim = npu_axis_last(&walk->groups);
    return has_single_elements(flow) && !flow->drain && !walk->by_column && walk->lane_bits &&
           1 << walk->lane_bits < NPU_OCTET &&
           npu_min(dim->count, walk->groups.count) >= NPU_PANEL && !dim->guard;
}

static void fill_lane(const npu_array_data *storage, const npu_pattern_walk *walk,
                      const npu_place *item, size_t line_count, uint8_t *to)
{
    ptrdiff_t step = 4 << walk->lane_bits;
    const npu_line *lines = storage->space.lines;
    for (const npu_line *line = lines; line < lines + line_count; to += step * line++->count) {
        bool exists = true;
        for (uint32_t g = 0; g < walk->guard_count; g++)
            exists &= item->coordinates[g] + line->start.coordinates[g] < walk->limits[g];
        if (exists)
            npu_copy_strided(to, step, storage->ocm + (item->offset + line->start.offset),
                             npu_axis_last(&walk->groups)->stride, walk->element_bytes,
                             line->count);
        else
            npu_copy_strided(to, step, (const uint8_t *)&walk->pad, 0, walk->element_bytes,
                             line->count);
    }
}

static void fill_lines_of_groups(const npu_array_data *storage, const npu_movement *flow,
                                 npu_move_extent extent)
{
    const npu_pattern_walk *walk = &flow->walk;
    npu_index_span groups =
        points_of(npu_walk_split(walk, storage->lrm.pes).group, extent.pes, walk->groups.count);
    size_t lines = npu_axis_lines(storage->space.lines, &walk->groups, groups.begin,
                                  groups.end - groups.begin);
    npu_walk_axis lanes = walk->items;
    npu_axis_places(&lanes.origin, &walk->inner, 0, 1);
    for (uint32_t j = 0, repeats = npu_walk_repeats(walk); j < repeats; j++) {
        uint32_t address = flow->lrm_address + j * flow->lrm_pitch;
        uint32_t *words = extent.rows.words + address / 4 * extent.rows.pitch;
        npu_place items[NPU_OCTET];
        npu_axis_places(items, &lanes, j << walk->repeat_bits, npu_walk_lanes(walk, j));
        for (uint32_t lane = 0; lane < npu_walk_lanes(walk, j); lane++)
            fill_lane(storage, walk, &items[lane], lines, (uint8_t *)(words + lane) + address % 4);
    }
}

npu_status npu_move(const npu_array_data *storage, const npu_movement *flow, npu_move_extent extent,
                    npu_error *err)
{
    if (has_strips(flow, storage->lrm.pes))
        move_strips(storage, flow, extent);
    else if (has_lines_of_groups(flow))
        fill_lines_of_groups(storage, flow, extent);
    else
        return move_octets(storage, flow, extent, err);
    return NPU_OK;
}

npu_rows npu_move_table(const npu_array_data *storage, const npu_pattern_walk *walk,
                        uint32_t *words)
{
    uint32_t groups = storage->lrm.pes >> walk->lane_bits;
    npu_rows table = {words, groups + NPU_OCTET};
    if (walk->groups.count < groups)
        memset(words, 0, walk->inner.count * table.pitch * sizeof *words);
    npu_movement flow = {.walk = *walk};
    flow.walk.lane_bits = flow.walk.repeat_bits = 0;
    flow.walk.items = (npu_walk_axis){.space = {1, {{.count = 1}}}, .count = 1};
    npu_walk_join_runs(&flow.walk);
    npu_move(storage, &flow, (npu_move_extent){table, {0, walk->groups.count}}, NULL);
    return table;
}
