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
static NPU_ALWAYS_INLINE void move_sized(const access *job, const npu_address_area *area,
                                         const uint32_t *lanes, size_t size)
{
    const uint32_t *offsets = job->list.offsets, *stored = job->stored;
    uint32_t *loaded = job->loaded, count = job->list.count, skipped = area->skipped;
    uint8_t *bytes = area->bytes;
    if (job->list.writes) {
        for (uint32_t i = 0; i < count; i++)
            memcpy(bytes + (offsets[i] - skipped), &stored[lanes[i]], size);
        return;
    }
    for (uint32_t i = 0; i < count; i++) {
        uint32_t value = 0;
        memcpy(&value, bytes + (offsets[i] - skipped), size);
        loaded[lanes[i]] = value;
    }
}

/* In lane order. sc.w succeeds if the word still holds what the lane's lr.w read there. */
static void apply_atomics(const access *job, const npu_address_area *area, const uint32_t *lanes)
{
    uint32_t *reserved_at = npu_wave_words(job->wave, NPU_ROW_RESERVED_AT);
    uint32_t *reserved_value = npu_wave_words(job->wave, NPU_ROW_RESERVED_VALUE);
    for (uint32_t i = 0; i < job->list.count; i++) {
        uint8_t *word = area->bytes + (job->list.offsets[i] - area->skipped);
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

static void move(const access *job, const npu_address_area *area, const uint32_t *lanes)
{
    if (job->atomic)
        apply_atomics(job, area, lanes);
    else if (job->list.bytes == 4)
        move_sized(job, area, lanes, 4);
    else if (job->list.bytes == 2)
        move_sized(job, area, lanes, 2);
    else
        move_sized(job, area, lanes, 1);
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
    } else if (area->kind == NPU_AREA_LOCAL) {
        const uint32_t *bases = npu_wave_words(wave, NPU_ROW_LOCAL_BASE);
        for (uint32_t i = 0; i < count; i++)
            offsets[i] += bases[lanes[i]];
        npu_cost_local(wave, &job->list);
    } else if (area->kind == NPU_AREA_RESIDENT) {
        npu_cost_local(wave, &job->list);
    } else if (area->kind == NPU_AREA_CONSTANT) {
        npu_cost_constant(wave, &job->list);
    } else {
        npu_cost_global(wave, &job->list, area->external);
    }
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
    move(job, area, lanes);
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
                  .loaded = npu_wave_words(wave, NPU_ROW_LOADED),
                  .list = {.bytes = npu_access_bytes(insn->op),
                           .reads = form != NPU_IMM_STORE,
                           .writes = form != NPU_IMM_LOAD && insn->op != NPU_OP_LR_W}};
    npu_insn sum = {.op = NPU_OP_ADDI, .rs1 = insn->rs1, .imm = (int32_t)npu_access_offset(insn)};
    npu_wave_calculate(wave, &sum, addresses, NULL, NULL);
    wave->events->wave.unit = NPU_WAVE_MEMORY;
    NPU_TRY(serve_areas(&job, err));
    if (!job.list.reads)
        return NPU_OK;
    /* A load's kernel extends the element, which here is at bit 0 of its word. */
    npu_insn extend = {.op = atomic ? NPU_OP_LW : insn->op};
    uint32_t *result = npu_wave_staging(wave, insn);
    npu_wave_calculate(wave, &extend, result, job.loaded, npu_lanes_row(lanes, 0));
    return npu_wave_commit(wave, insn, result, err);
}
