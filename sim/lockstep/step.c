#include "sim/lockstep/step.h"

#include "base/math.h"
#include "sim/arithmetic/operations.h"
#include "sim/check/checker.h"
#include "sim/lockstep/access.h"
#include "sim/lockstep/check_wave.h"
#include "sim/lockstep/print.h"
#include "sim/lockstep/races.h"

static npu_status compute(npu_lockstep *wave, const npu_insn *insn, npu_error *err)
{
    uint32_t *result = npu_wave_staging(wave, insn);
    npu_wave_calculate(wave, insn, result, NULL, NULL);
    return npu_wave_commit(wave, insn, result, err);
}

static npu_status set_result(npu_lockstep *wave, const npu_insn *insn, uint32_t value,
                             npu_error *err)
{
    npu_insn constant = {.op = NPU_OP_LUI, .rd = insn->rd, .imm = (int32_t)value};
    return insn->rd ? compute(wave, &constant, err) : NPU_OK;
}

static void branch(npu_lockstep *wave, const npu_insn *insn, uint32_t pc)
{
    npu_op op = insn->op;
    npu_insn test = {.op = NPU_OP_XOR, .rs1 = insn->rs1, .rs2 = insn->rs2};
    if (op != NPU_OP_BEQ && op != NPU_OP_BNE)
        test.op = op == NPU_OP_BLT || op == NPU_OP_BGE ? NPU_OP_SLT : NPU_OP_SLTU;
    uint32_t *outcomes = npu_wave_words(wave, NPU_ROW_RESULT);
    npu_wave_calculate(wave, &test, outcomes, NULL, NULL);

    npu_paths *paths = &wave->paths;
    npu_path zero = paths->current;
    zero.lanes = npu_paths_take_set(paths);
    wave->sets->split(zero.lanes, paths->current.lanes, outcomes, 0);
    bool zero_jumps = op == NPU_OP_BEQ || op == NPU_OP_BGE || op == NPU_OP_BGEU;
    (zero_jumps ? &zero : &paths->current)->pc = pc + (uint32_t)insn->imm;
    npu_paths_add(paths, &paths->waiting, zero);
}

/* RISC-V's convention for telling calls and returns from other jumps. */
static bool is_link(uint8_t number)
{
    return number == NPU_RA || number == NPU_T0;
}

static npu_status jump_indirect(npu_lockstep *wave, const npu_insn *insn, npu_error *err)
{
    npu_paths *paths = &wave->paths;
    npu_path *current = &paths->current;
    bool returns = !insn->rd && is_link(insn->rs1);
    if (returns && !current->depth) {
        wave->unfinished -= current->lanes->count;
        current->lanes->count = 0;
        return NPU_OK;
    }
    uint32_t *targets = npu_wave_words(wave, NPU_ROW_ADDRESS);
    npu_insn sum = {.op = NPU_OP_ADDI, .rs1 = insn->rs1, .imm = insn->imm};
    npu_wave_calculate(wave, &sum, targets, NULL, NULL);
    NPU_TRY(set_result(wave, insn, current->pc, err));
    current->depth += is_link(insn->rd) - returns;
    npu_word_range range = wave->sets->range(targets, current->lanes);
    while (range.least != range.most) {
        npu_path lowest = {range.least & ~1U, current->depth, npu_paths_take_set(paths)};
        wave->sets->split(lowest.lanes, current->lanes, targets, range.least);
        npu_paths_add(paths, &paths->waiting, lowest);
        range = wave->sets->range(targets, current->lanes);
    }
    current->pc = range.least & ~1U;
    return NPU_OK;
}

static npu_status jump(npu_lockstep *wave, const npu_insn *insn, uint32_t pc, npu_error *err)
{
    npu_path *current = &wave->paths.current;
    if (insn->imm == 0)
        return npu_fail(err, NPU_ERR_FAULT, "%s is in a loop that does nothing and never ends",
                        npu_wave_blame(wave, npu_set_lowest(current->lanes)).text);
    current->pc = pc + (uint32_t)insn->imm;
    current->depth += is_link(insn->rd);
    return set_result(wave, insn, pc + 4, err);
}

static npu_status read_csr(npu_lockstep *wave, const npu_insn *insn, npu_error *err)
{
    uint32_t *result = npu_wave_staging(wave, insn);
    if (insn->rs1 || !npu_wave_read_csr(wave, (uint32_t)insn->imm, result))
        return npu_fail(err, NPU_ERR_FAULT,
                        "a work-item can only read CSRs, and only those from 0x%03x that describe "
                        "its launch",
                        NPU_CSR_GLOBAL_ID);
    return npu_wave_commit(wave, insn, result, err);
}

static npu_status read_lane_id(npu_lockstep *wave, const npu_insn *insn, npu_error *err)
{
    uint32_t *result = npu_wave_staging(wave, insn);
    for (uint32_t pe = 0; pe < wave->core->lanes.pes; pe++)
        result[pe] = pe;
    return npu_wave_commit(wave, insn, result, err);
}

/* The lowest work-item chooses for the core. -1 is the region in which the launch began. */
static npu_status enter_region(npu_lockstep *wave, const npu_insn *insn, npu_error *err)
{
    npu_core *core = wave->core;
    uint32_t region = npu_wave_source(wave, insn, 0)[npu_set_lowest(wave->paths.current.lanes)];
    if (region != UINT32_MAX && region >= core->region_count)
        return npu_fail(err, NPU_ERR_FAULT, "there is no region %u; the program has %u", region,
                        core->region_count);
    core->region = region == UINT32_MAX ? wave->region : region;
    wave->events[0] = (npu_event){
        .kind = NPU_EVENT_REGION, .core = core->number, .pc = core->pc, .value = core->region};
    return NPU_OK;
}

static npu_status refuse(npu_error *err)
{
    return npu_fail(err, NPU_ERR_FAULT,
                    "a work-item cannot execute this instruction; only the control core can");
}

static bool computes(const npu_insn *insn)
{
    return npu_op_table[insn->op].op_class <= NPU_CLASS_SPECIAL && !npu_op_traps(insn->op);
}

/* A launch has masks of its own, and no use for the control core's registers. */
static bool has_plain_prefix(const npu_insn *insn)
{
    return !insn->predicate && !insn->predicate_negated && !insn->scalar_sources;
}

static npu_status execute_by_class(npu_lockstep *wave, const npu_insn *insn, uint32_t pc,
                                   npu_error *err)
{
    if (npu_is_hint(insn))
        return npu_races_hint(wave, insn, err);
    if (computes(insn))
        return compute(wave, insn, err);
    switch (npu_op_table[insn->op].op_class) {
    case NPU_CLASS_MEMORY: return insn->on_lanes ? refuse(err) : npu_wave_access(wave, insn, err);
    case NPU_CLASS_BRANCH: branch(wave, insn, pc); return NPU_OK;
    default: return refuse(err);
    }
}

static npu_status execute(npu_lockstep *wave, const npu_insn *insn, uint32_t pc, npu_error *err)
{
    npu_paths *paths = &wave->paths;
    if (!has_plain_prefix(insn))
        return refuse(err);
    switch (insn->op) {
    case NPU_OP_AUIPC: return set_result(wave, insn, pc + (uint32_t)insn->imm, err);
    case NPU_OP_JAL: return jump(wave, insn, pc, err);
    case NPU_OP_JALR: return jump_indirect(wave, insn, err);
    case NPU_OP_CSRRS: return read_csr(wave, insn, err);
    case NPU_OP_LANE_ID: return read_lane_id(wave, insn, err);
    case NPU_OP_REGION: return enter_region(wave, insn, err);
    case NPU_OP_ACC_READ:
    case NPU_OP_ACC_WRITE: return refuse(err);
    case NPU_OP_FENCE:
    case NPU_OP_FENCE_TSO: wave->events->wave.unit = NPU_WAVE_FENCE; return NPU_OK;
    case NPU_OP_BARRIER:
        wave->events->wave.unit = NPU_WAVE_BARRIER;
        npu_paths_add(paths, &paths->parked, paths->current);
        paths->current.lanes = NULL;
        return NPU_OK;
    case NPU_OP_ECALL: return npu_wave_system_call(wave, err);
    case NPU_OP_EBREAK:
        return npu_fail(err, NPU_ERR_FAULT, "%s reached a breakpoint",
                        npu_wave_blame(wave, npu_set_lowest(paths->current.lanes)).text);
    default: return execute_by_class(wave, insn, pc, err);
    }
}

static npu_wave_unit unit_of(const npu_insn *insn)
{
    switch (npu_op_table[insn->op].op_class) {
    case NPU_CLASS_MULTIPLY: return NPU_WAVE_MULTIPLY;
    case NPU_CLASS_DIVIDE: return NPU_WAVE_DIVIDE;
    case NPU_CLASS_FLOAT: return NPU_WAVE_FLOAT;
    case NPU_CLASS_SPECIAL: return NPU_WAVE_SPECIAL;
    default: return NPU_WAVE_INT;
    }
}

static void choose_kernel(const npu_lockstep *wave, npu_wave_insn *slot)
{
    const npu_lanes *lanes = &wave->core->lanes;
    const npu_insn *insn = &slot->insn;
    unsigned number = slot->event.writes;
    npu_op op = npu_register_form(insn->op);
    bool plain = computes(insn) && has_plain_prefix(insn) && number && number != NPU_SP;
    slot->kernel = plain ? npu_lane_kernel_for(lanes->kernels, op, npu_wave_rounding(insn)) : NULL;
    slot->target = npu_lanes_row(lanes, number);
    for (int i = 0; i < 3; i++)
        slot->sources[i] = (npu_lane_source){npu_wave_source(wave, insn, i), NPU_LANE_BLOCK};
    if (op != insn->op)
        slot->sources[1] = (npu_lane_source){slot->immediate, 0};
    for (int i = 0; i < NPU_LANE_BLOCK; i++)
        slot->immediate[i] = (uint32_t)insn->imm;
}

static npu_status decode(npu_lockstep *wave, uint32_t pc, npu_wave_insn *slot, npu_error *err)
{
    npu_decoded decoded;
    NPU_TRY(npu_core_fetch(wave->core, pc, &decoded, err));
    const npu_insn *insn = &decoded.insn;
    slot->tag = pc + 1;
    slot->insn = *insn;
    slot->event = (npu_event){.kind = NPU_EVENT_WAVE,
                              .writes = npu_result_register(insn),
                              .core = wave->core->number,
                              .pc = pc,
                              .wave = {.unit = unit_of(insn), .steps = 1}};
    for (int i = 0; i < 3; i++)
        slot->event.reads[i] = npu_source_register(insn, i);
    choose_kernel(wave, slot);
    return NPU_OK;
}

static NPU_ALWAYS_INLINE void begin_event(const npu_lockstep *wave, npu_event *event,
                                          const npu_event *fixed)
{
    const int64_t *loaded_by = wave->loaded_by;
    int64_t needed = npu_max(npu_max(loaded_by[fixed->writes], loaded_by[fixed->reads[0]]),
                             npu_max(loaded_by[fixed->reads[1]], loaded_by[fixed->reads[2]]));
    *event = *fixed;
    event->wave.redirected = fixed->pc != wave->following_pc;
    event->wave.loads = (uint16_t)npu_min(wave->loads - needed, NPU_DMA_QUEUE);
    event->wave.active = (uint16_t)wave->paths.current.lanes->count;
    event->wave.items = (uint16_t)(wave->groups * wave->group_items);
}

/* What `compute` would do. */
static NPU_ALWAYS_INLINE void run_kernel(const npu_lockstep *wave, const npu_wave_insn *slot)
{
    const npu_lane_set *active = wave->paths.current.lanes;
    npu_lane_source sources[3];
    for (int i = 0; i < 3; i++)
        sources[i] = (npu_lane_source){
            slot->sources[i].words + active->first * slot->sources[i].step, slot->sources[i].step};
    bool masked = active->count != wave->unfinished;
    uint32_t *result = masked ? npu_wave_words(wave, NPU_ROW_RESULT) : slot->target;
    slot->kernel(result + (size_t)active->first * NPU_LANE_BLOCK, sources,
                 (size_t)(active->end - active->first) * NPU_LANE_BLOCK);
    if (masked)
        wave->sets->commit(slot->target, result, active);
}

npu_status npu_wave_step(npu_lockstep *wave, npu_error *err)
{
    uint32_t pc = wave->core->pc = wave->paths.current.pc;
    npu_wave_insn *slot = &wave->decoded[pc / 4 % NPU_WAVE_SLOTS];
    if (slot->tag != (uint64_t)pc + 1)
        NPU_TRY(decode(wave, pc, slot, err));
    if (wave->core->checker)
        NPU_TRY(npu_check_wave_instruction(wave, &slot->insn, err));
    begin_event(wave, wave->events, &slot->event);
    wave->event_count = 1;
    wave->following_pc = wave->paths.current.pc = pc + (slot->insn.on_lanes ? 8 : 4);
    return execute(wave, &slot->insn, pc, err);
}

size_t npu_wave_compute(npu_lockstep *wave, npu_event *events, size_t capacity)
{
    npu_paths *paths = &wave->paths;
    uint32_t pc = paths->current.pc, meeting = npu_paths_next_meeting(paths);
    size_t count = 0;
    for (; count < capacity && pc < meeting; count++) {
        const npu_wave_insn *slot = &wave->decoded[pc / 4 % NPU_WAVE_SLOTS];
        if (slot->tag != pc + 1 || !slot->kernel)
            break;
        begin_event(wave, &events[count], &slot->event);
        run_kernel(wave, slot);
        wave->core->pc = pc;
        wave->following_pc = pc += slot->insn.on_lanes ? 8 : 4;
    }
    paths->current.pc = pc;
    return count;
}
