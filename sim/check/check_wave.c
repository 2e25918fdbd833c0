/* A launch's instructions. Here only active PEs act, so a tainted branch or address is a fault. */
#include "base/math.h"
#include "sim/check/checker.h"
#include "sim/lockstep/areas.h"
#include "sim/operations.h"

/* Where one work-item's access lies. */
typedef struct {
    npu_shadow shadow; /* empty for an access that will fault */
    uint64_t offset;
} target;

static target find_target(const npu_lockstep *wave, uint32_t pe, uint32_t address, uint32_t size)
{
    const npu_checker *checker = wave->core->checker;
    uint32_t offset = address & NPU_WINDOW_MASK;
    npu_area area;
    npu_error ignored;
    if (npu_area_find(&area, wave, address, size, &ignored) != NPU_OK)
        return (target){0};
    if (area.kind == NPU_AREA_PRIVATE)
        return (target){npu_shadow_of_pe(checker, pe), offset};
    if (area.kind == NPU_AREA_LOCAL)
        return (target){checker->ocm, npu_wave_words(wave, NPU_ROW_LOCAL_BASE)[pe] + offset};
    uint64_t room, external = area.external + (address - area.origin);
    const npu_shadow *shadow = npu_external_shadow_at(checker->external, external, &room);
    return (target){*shadow, external - shadow->place};
}

/* Returns the taint of what is loaded. */
static npu_taint access_memory(const npu_lockstep *wave, const npu_insn *insn, uint32_t pe,
                               npu_taint stored)
{
    npu_immediate form = npu_op_table[insn->op].immediate;
    bool atomic = form == NPU_IMM_ORDER;
    uint32_t size = atomic ? 4 : npu_access_bytes(insn->op);
    uint32_t base = npu_lanes_row(&wave->core->lanes, insn->rs1)[pe];
    target at = find_target(wave, pe, base + (atomic ? 0 : (uint32_t)insn->imm), size);
    npu_taint loaded = npu_shadow_read(&at.shadow, at.offset, size, wave->core->pc);
    bool replaces = !atomic || insn->op == NPU_OP_AMOSWAP_W;
    if (form != NPU_IMM_LOAD)
        npu_shadow_write(&at.shadow, at.offset, size,
                         replaces ? stored : npu_either(stored, loaded));
    return loaded;
}

npu_status npu_check_wave_instruction(npu_lockstep *wave, const npu_insn *insn, npu_error *err)
{
    const npu_checker *checker = wave->core->checker;
    const npu_lane_set *active = wave->paths.current.lanes;
    npu_class class = npu_op_table[insn->op].op_class;
    const npu_taint *a = npu_taint_row(checker, npu_source_register(insn, 0));
    const npu_taint *b = npu_taint_row(checker, npu_source_register(insn, 1));
    const npu_taint *c = npu_taint_row(checker, npu_source_register(insn, 2));
    unsigned result = npu_result_register(insn);
    npu_taint *results = npu_taint_row(checker, result ? result : NPU_TAINT_RESULT);
    bool memory = class == NPU_CLASS_MEMORY;
    uint32_t *pes = npu_wave_words(wave, NPU_ROW_LANES);
    npu_set_list(pes, active);
    for (const uint32_t *pe = pes; pe < pes + active->count; pe++) {
        npu_taint taint = memory ? a[*pe] : npu_either(a[*pe], npu_either(b[*pe], c[*pe]));
        if (taint && (memory || class == NPU_CLASS_BRANCH)) {
            npu_check_use(checker, taint, memory ? "the address" : "the branch", err);
            return npu_error_context(err, "%s", npu_wave_item_name(wave, *pe).text);
        }
        results[*pe] = memory ? access_memory(wave, insn, *pe, b[*pe]) : taint;
    }
    return NPU_OK;
}

static void forget(const npu_shadow *shadow, uint64_t offset, uint64_t size)
{
    memset(shadow->cells + offset, NPU_CELL_UNTOUCHED, size * sizeof *shadow->cells);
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
