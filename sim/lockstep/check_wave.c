/* A launch's instructions. Here only active PEs act, so a tainted branch or address is a fault. */
#include "sim/lockstep/check_wave.h"

#include "base/math.h"
#include "sim/arithmetic/operations.h"
#include "sim/check/checker.h"
#include "sim/lockstep/areas.h"

/* Where one work-item's access lies. */
typedef struct {
    npu_shadow shadow; /* empty for an access that will fault */
    uint64_t offset;
} target;

static target find_target(const npu_lockstep *wave, uint32_t pe, uint32_t address, uint32_t size)
{
    const npu_checker *checker = wave->core->checker;
    uint32_t offset = address & NPU_WINDOW_MASK;
    npu_address_area area;
    npu_error ignored;
    if (npu_area_find(&area, wave, address, size, &ignored) != NPU_OK)
        return (target){0};
    if (area.kind == NPU_AREA_PRIVATE)
        return (target){npu_shadow_of_pe(checker, pe), offset};
    if (area.kind == NPU_AREA_LOCAL)
        return (target){checker->ocm, npu_wave_words(wave, NPU_ROW_LOCAL_BASE)[pe] + offset};
    if (area.kind == NPU_AREA_RESIDENT)
        return (target){checker->ocm, address - area.origin};
    uint64_t room, external = area.external + (address - area.origin);
    const npu_shadow *shadow = npu_external_shadow_at(checker->external, external, &room);
    return (target){*shadow, external - shadow->place};
}

/* One register of every PE. */
typedef struct {
    npu_taint *taints;
    uint32_t *bits;
    const uint32_t *values;
} register_row;

static register_row row_of(const npu_checker *checker, unsigned number)
{
    const npu_lanes *lanes = &checker->core->lanes;
    return (register_row){npu_taint_row(checker, number),
                          checker->bits + (size_t)number * lanes->pes,
                          npu_lanes_row(lanes, number)};
}

static npu_tainted_word word_of(const register_row *row, uint32_t pe)
{
    return npu_tainted(row->bits[pe], row->taints[pe]);
}

static npu_tainted_word access_memory(const npu_lockstep *wave, const npu_insn *insn,
                                      const register_row sources[3], uint32_t pe)
{
    target at = find_target(wave, pe, sources[0].values[pe] + npu_access_offset(insn),
                            npu_access_bytes(insn->op));
    return npu_taint_access(insn, &at.shadow, at.offset, word_of(&sources[1], pe), wave->core->pc);
}

static npu_tainted_word compute(const npu_insn *insn, const register_row sources[3], uint32_t pe)
{
    npu_tainted_word words[3];
    for (int i = 0; i < 3; i++)
        words[i] = word_of(&sources[i], pe);
    return npu_taint_result(insn, words, sources[0].values[pe], sources[1].values[pe]);
}

npu_status npu_check_wave_instruction(npu_lockstep *wave, const npu_insn *insn, npu_error *err)
{
    const npu_checker *checker = wave->core->checker;
    const npu_lane_set *active = wave->paths.current.lanes;
    npu_class class = npu_op_table[insn->op].op_class;
    register_row sources[3];
    for (int i = 0; i < 3; i++)
        sources[i] = row_of(checker, npu_source_register(insn, i));
    const npu_taint *a = sources[0].taints, *b = sources[1].taints, *c = sources[2].taints;
    unsigned number = npu_result_register(insn);
    register_row results = row_of(checker, number);
    bool memory = class == NPU_CLASS_MEMORY;
    uint32_t *pes = npu_wave_words(wave, NPU_ROW_LANES);
    npu_set_list(pes, active);
    for (const uint32_t *pe = pes; pe < pes + active->count; pe++) {
        npu_taint taint = memory ? a[*pe] : npu_either(a[*pe], npu_either(b[*pe], c[*pe]));
        if (taint && (memory || class == NPU_CLASS_BRANCH)) {
            npu_check_use(checker, taint, memory ? "the address" : "the branch", err);
            return npu_error_context(err, "%s", npu_wave_item_name(wave, *pe).text);
        }
        npu_tainted_word result = {0};
        if (memory)
            result = access_memory(wave, insn, sources, *pe);
        else if (taint)
            result = compute(insn, sources, *pe);
        if (number) {
            results.taints[*pe] = result.taint;
            results.bits[*pe] = result.bits;
        }
    }
    return NPU_OK;
}

static void forget(const npu_shadow *shadow, uint64_t offset, uint64_t size)
{
    memset(shadow->states + offset, NPU_UNTOUCHED, size);
}

void npu_check_wave_start(const npu_lockstep *wave)
{
    const npu_checker *checker = wave->core->checker;
    uint32_t pes = wave->core->lanes.pes;
    memset(checker->rows, 0, (size_t)NPU_REGISTERS * pes * sizeof *checker->rows);
    for (uint32_t pe = 0; pe < pes; pe++) {
        npu_shadow lrm = npu_shadow_of_pe(checker, pe);
        uint64_t used = (uint64_t)npu_min(wave->stack_bytes, (int64_t)lrm.size);
        forget(&lrm, lrm.size - used, used);
    }
    forget(&checker->ocm, wave->launch.ocm_start,
           (uint64_t)wave->groups * wave->launch.local_bytes);
}
