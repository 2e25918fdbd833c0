#include "sim/lockstep/access.h"

#include "sim/arithmetic/operations.h"
#include "sim/lockstep/areas.h"
#include "sim/lockstep/cost.h"
#include "sim/lockstep/races.h"

typedef struct {
    npu_lockstep *wave;
    npu_op op;
    bool atomic;
    const uint32_t *addresses, *stored;
    uint32_t *loaded;
    npu_lane_accesses list;
} access;

static npu_status blame_lane(const access *job, uint32_t lane, npu_error *err)
{
    return npu_error_context(err, "%s %s %u byte%s at 0x%08x", npu_wave_blame(job->wave, lane).text,
                             job->list.writes ? "writes" : "reads", job->list.bytes,
                             job->list.bytes > 1 ? "s" : "", job->addresses[lane]);
}

static npu_status blame(const access *job, const npu_lane_set *set, uint32_t address,
                        npu_error *err)
{
    uint32_t lane = 0;
    while (!npu_set_has(set, lane) || job->addresses[lane] != address)
        lane++;
    return blame_lane(job, lane, err);
}

/* With a constant size, so that each is one move. */
static NPU_ALWAYS_INLINE void move_sized(const access *job, uint8_t *memory,
                                         const uint32_t *offsets, const uint32_t *lanes,
                                         uint32_t count, size_t size)
{
    const uint32_t *stored = job->stored;
    uint32_t *loaded = job->loaded;
    if (job->list.writes) {
        for (uint32_t i = 0; i < count; i++)
            memcpy(memory + offsets[i], &stored[lanes[i]], size);
        return;
    }
    for (uint32_t i = 0; i < count; i++) {
        uint32_t value = 0;
        memcpy(&value, memory + offsets[i], size);
        loaded[lanes[i]] = value;
    }
}

static void move_each(const access *job, uint8_t *memory, const uint32_t *offsets,
                      const uint32_t *lanes, uint32_t count)
{
    if (job->list.bytes == 4)
        move_sized(job, memory, offsets, lanes, count, 4);
    else if (job->list.bytes == 2)
        move_sized(job, memory, offsets, lanes, count, 2);
    else
        move_sized(job, memory, offsets, lanes, count, 1);
}

/* In lane order. sc.w succeeds if the word still holds what the lane's lr.w read there. */
static void apply_atomics(const access *job, uint8_t *memory, const uint32_t *lanes)
{
    uint32_t *reserved_at = npu_wave_words(job->wave, NPU_ROW_RESERVED_AT);
    uint32_t *reserved_value = npu_wave_words(job->wave, NPU_ROW_RESERVED_VALUE);
    for (uint32_t i = 0; i < job->list.count; i++) {
        uint8_t *word = memory + job->list.offsets[i];
        uint32_t lane = lanes[i], old;
        memcpy(&old, word, sizeof old);
        job->loaded[lane] = old;
        if (job->op == NPU_OP_LR_W) {
            reserved_at[lane] = job->addresses[lane];
            reserved_value[lane] = old;
            continue;
        }
        if (job->op == NPU_OP_SC_W) {
            job->loaded[lane] =
                reserved_at[lane] != job->addresses[lane] || reserved_value[lane] != old;
            reserved_at[lane] = UINT32_MAX;
            if (job->loaded[lane])
                continue;
        }
        uint32_t value = npu_atomic_result(job->op, old, job->stored[lane]);
        memcpy(word, &value, sizeof value);
    }
}

static void add_cost(npu_lockstep *wave, const npu_address_area *area,
                     const npu_lane_accesses *list)
{
    if (area->kind == NPU_AREA_CONSTANT)
        npu_cost_constant(wave, list);
    else if (area->kind == NPU_AREA_GLOBAL)
        npu_cost_global(wave, list, area->external);
    else
        npu_cost_local(wave, list);
}

/* Turns offsets in the area into those in the memory that holds it, and adds the cost. */
static void place(access *job, const npu_address_area *area, const uint32_t *lanes,
                  uint32_t *offsets)
{
    npu_lockstep *wave = job->wave;
    uint32_t count = job->list.count;
    if (area->kind == NPU_AREA_PRIVATE) {
        uint32_t pitch = (uint32_t)npu_datapath_lrm(wave->core->datapath)->pitch;
        for (uint32_t i = 0; i < count; i++)
            offsets[i] = (offsets[i] / 4 * pitch + lanes[i]) * 4 + offsets[i] % 4;
        wave->events->wave.lrm_bytes = (uint16_t)(count * job->list.bytes);
        return;
    }
    if (area->kind == NPU_AREA_LOCAL) {
        const uint32_t *bases = npu_wave_words(wave, NPU_ROW_LOCAL_BASE);
        for (uint32_t i = 0; i < count; i++)
            offsets[i] += bases[lanes[i]];
    }
    add_cost(wave, area, &job->list);
}

static npu_status serve(access *job, const npu_address_area *area, const npu_lane_set *set,
                        npu_error *err)
{
    uint32_t *lanes = npu_wave_words(job->wave, NPU_ROW_LANES);
    uint32_t *offsets = npu_wave_words(job->wave, NPU_ROW_OFFSETS);
    uint32_t count = job->list.count = set->count, origin = area->origin, any = 0;
    const uint32_t *addresses = job->addresses;
    npu_set_list(lanes, set);
    for (uint32_t i = 0; i < count; i++)
        any |= offsets[i] = addresses[lanes[i]] - origin;
    for (uint32_t i = 0; any % job->list.bytes; i++)
        if (offsets[i] % job->list.bytes) {
            npu_fail(err, NPU_ERR_FAULT, "that is not aligned to its size");
            return blame(job, set, job->addresses[lanes[i]], err);
        }
    job->list.offsets = offsets;
    place(job, area, lanes, offsets);
    uint32_t culprit;
    if (job->wave->races &&
        npu_races_access(&culprit, job->wave, area, &job->list, job->stored, err) != NPU_OK)
        return blame_lane(job, culprit, err);
    for (uint32_t i = 0; area->skipped && i < count; i++)
        offsets[i] -= area->skipped;
    if (job->atomic)
        apply_atomics(job, area->bytes, lanes);
    else
        move_each(job, area->bytes, offsets, lanes, count);
    return NPU_OK;
}

/* Most accesses to the stack are to one word of every lane, which is a row of the LRM. */
static bool serve_row(const access *job, const npu_lane_set *set, uint32_t address)
{
    npu_lockstep *wave = job->wave;
    if (job->atomic || job->list.bytes != 4 || address % 4)
        return false;
    uint32_t *row = npu_lrm_row(npu_datapath_lrm(wave->core->datapath), address & NPU_WINDOW_MASK);
    if (job->list.writes)
        wave->sets->commit(row, job->stored, set);
    else
        wave->sets->commit(job->loaded, row, set);
    wave->events->wave.lrm_bytes = (uint16_t)(set->count * 4);
    return true;
}

/* What `serve_areas` would do, for an access of a known shape that is sound and in one area. False
 * if it has done nothing. */
static bool serve_by_shape(const access *job, const uint32_t *bases, uint32_t displacement)
{
    npu_lockstep *wave = job->wave;
    npu_shape_key key = {.set = wave->paths.current.lanes, .bytes = job->list.bytes};
    uint32_t any_address = bases[npu_set_lowest(key.set)] + displacement;
    if (any_address >= NPU_OCM_WINDOW && any_address < NPU_LRM_WINDOW)
        key.group_bases = npu_wave_words(wave, NPU_ROW_LOCAL_BASE);
    const npu_access_shape *shape = npu_shapes_find(wave->shapes, key, bases);
    if (!shape)
        return false;
    uint32_t least = bases[shape->anchor] + displacement;
    npu_address_area area;
    npu_error ignored;
    if (npu_area_find(&area, wave, least, key.bytes, &ignored) != NPU_OK ||
        (job->list.writes && !area.writable) || shape->span > area.last - least ||
        (least - area.origin) % key.bytes)
        return false;
    if (area.kind == NPU_AREA_PRIVATE)
        return !shape->span && serve_row(job, key.set, least);
    uint32_t *landmarks = npu_wave_words(wave, NPU_ROW_OFFSETS), offset = least - area.origin;
    uint32_t count = shape->landmark_count;
    for (uint32_t i = 0; i < count; i++)
        landmarks[i] = shape->landmarks[i] + offset;
    npu_lane_accesses list = {landmarks,        count,
                              key.bytes,        job->list.reads,
                              job->list.writes, .unlisted = key.set->count - count};
    add_cost(wave, &area, &list);
    uint8_t *memory = area.bytes + (offset - area.skipped);
    if (shape->is_grouped && key.bytes == 4 && !list.writes)
        wave->sets->load_groups(job->loaded, memory, shape->groups,
                                key.set->count / NPU_LANE_GROUP);
    else
        move_each(job, memory, shape->offsets, shape->lanes, key.set->count);
    return true;
}

static npu_status serve_areas(access *job, npu_error *err)
{
    npu_lockstep *wave = job->wave;
    npu_lane_set left, part;
    npu_set_copy(&left, wave->paths.current.lanes);
    for (;;) {
        npu_word_range range = wave->sets->range(job->addresses, &left);
        npu_address_area area;
        npu_status status = npu_area_find(&area, wave, range.least, job->list.bytes, err);
        if (status == NPU_OK && job->list.writes && !area.writable)
            status = npu_fail(err, NPU_ERR_FAULT, "that is read-only");
        if (status != NPU_OK)
            return blame(job, &left, range.least, err);
        if (area.kind == NPU_AREA_PRIVATE && range.least == range.most &&
            serve_row(job, &left, range.least))
            return NPU_OK;
        if (range.most <= area.last)
            return serve(job, &area, &left, err);
        wave->sets->split(&part, &left, job->addresses, area.last);
        NPU_TRY(serve(job, &area, &part, err));
    }
}

npu_status npu_wave_access(npu_lockstep *wave, const npu_insn *insn, npu_error *err)
{
    const npu_lanes *lanes = &wave->core->lanes;
    npu_immediate form = npu_op_table[insn->op].immediate;
    bool atomic = form == NPU_IMM_ORDER;
    uint32_t *addresses = npu_wave_words(wave, NPU_ROW_ADDRESS);
    access job = {wave,
                  insn->op,
                  atomic,
                  addresses,
                  .stored = npu_lanes_row(lanes, npu_source_register(insn, 1)),
                  .list = {.bytes = npu_access_bytes(insn->op),
                           .reads = form != NPU_IMM_STORE,
                           .writes = form != NPU_IMM_LOAD && insn->op != NPU_OP_LR_W}};
    wave->events->wave.unit = NPU_WAVE_MEMORY;
    uint32_t *result = npu_wave_staging(wave, insn), displacement = npu_access_offset(insn);
    /* By its shape it cannot fail part of the way, and so may load straight into the result. */
    job.loaded = result;
    if (atomic || wave->races || wave->core->checker ||
        !serve_by_shape(&job, npu_wave_source(wave, insn, 0), displacement)) {
        job.loaded = npu_wave_words(wave, NPU_ROW_LOADED);
        npu_insn sum = {.op = NPU_OP_ADDI, .rs1 = insn->rs1, .imm = (int32_t)displacement};
        npu_wave_calculate(wave, &sum, addresses, NULL, NULL);
        NPU_TRY(serve_areas(&job, err));
    }
    if (!job.list.reads)
        return NPU_OK;
    /* A load's kernel extends the element, which here is at bit 0 of its word. */
    npu_insn extend = {.op = atomic ? NPU_OP_LW : insn->op};
    if (job.list.bytes < 4 || job.loaded != result)
        npu_wave_calculate(wave, &extend, result, job.loaded, npu_lanes_row(lanes, 0));
    return npu_wave_commit(wave, insn, result, err);
}
