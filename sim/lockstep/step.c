/* One instruction of a wave: computations, jumps and branches. */
#include "base/math.h"
#include "sim/check/checker.h"
#include "sim/lockstep/wave.h"

static uint32_t *source_row(const npu_lockstep *wave, const npu_insn *insn, int index)
{
    return npu_lanes_row(&wave->core->lanes, npu_source_register(insn, index));
}

void npu_wave_calculate(const npu_lockstep *wave, const npu_insn *insn, uint32_t *result,
                        const uint32_t *a, const uint32_t *b)
{
    const npu_lane_set *active = wave->paths.current.lanes;
    size_t first = (size_t)active->first * NPU_LANE_BLOCK;
    npu_lane_source sources[3] = {{(a ? a : source_row(wave, insn, 0)) + first, NPU_LANE_BLOCK},
                                  {(b ? b : source_row(wave, insn, 1)) + first, NPU_LANE_BLOCK},
                                  {source_row(wave, insn, 2) + first, NPU_LANE_BLOCK}};
    npu_rounding rounding = insn->rounding == NPU_DYNAMIC ? NPU_RNE : insn->rounding;
    npu_lanes_calculate(&wave->core->lanes, insn, rounding, result + first, sources,
                        (size_t)active->end * NPU_LANE_BLOCK - first);
}

/* No mask is needed while every other lane has finished. */
uint32_t *npu_wave_staging(const npu_lockstep *wave, const npu_insn *insn)
{
    unsigned number = npu_result_register(insn);
    if (number && wave->paths.current.lanes->count == wave->unfinished)
        return npu_lanes_row(&wave->core->lanes, number);
    return npu_wave_words(wave, NPU_ROW_RESULT);
}

static npu_status check_stack(npu_lockstep *wave, const uint32_t *pointers, npu_error *err)
{
    const npu_lane_set *active = wave->paths.current.lanes;
    uint32_t lrm_bytes = (uint32_t)wave->core->lanes.structure.lrm_bytes;
    uint32_t lowest = wave->sets->range(pointers, active).least;
    int64_t bytes = (int64_t)NPU_LRM_WINDOW + lrm_bytes - lowest;
    wave->stack_bytes = (uint32_t)npu_max(wave->stack_bytes, bytes);
    if (bytes <= lrm_bytes)
        return NPU_OK;
    uint32_t lane = 0;
    while (!npu_set_has(active, lane) || pointers[lane] != lowest)
        lane++;
    return npu_fail(err, NPU_ERR_FAULT,
                    "%s: the stack outgrows the LRM: it needs at least %u bytes, and lrm_size is "
                    "%u; use less private memory, or a larger LRM",
                    npu_wave_item_name(wave, lane).text, wave->stack_bytes, lrm_bytes);
}

npu_status npu_wave_commit(npu_lockstep *wave, const npu_insn *insn, const uint32_t *staging,
                           npu_error *err)
{
    unsigned number = npu_result_register(insn);
    uint32_t *target = npu_lanes_row(&wave->core->lanes, number);
    if (number && staging != target)
        wave->sets->commit(target, staging, wave->paths.current.lanes);
    return number == NPU_REGISTER_SP ? check_stack(wave, target, err) : NPU_OK;
}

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
    return number == NPU_REGISTER_RA || number == NPU_REGISTER_T0;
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
                        npu_wave_item_name(wave, npu_set_lowest(current->lanes)).text);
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

static npu_status refuse(npu_error *err)
{
    return npu_fail(err, NPU_ERR_FAULT,
                    "a work-item cannot execute this instruction; only the control core can");
}

static npu_status execute_by_class(npu_lockstep *wave, const npu_insn *insn, uint32_t pc,
                                   npu_error *err)
{
    uint16_t *unit = &wave->events->wave.unit;
    switch (npu_op_table[insn->op].op_class) {
    case NPU_CLASS_ALU: break;
    case NPU_CLASS_MULTIPLY: *unit = NPU_WAVE_MULTIPLY; break;
    case NPU_CLASS_DIVIDE: *unit = NPU_WAVE_DIVIDE; break;
    case NPU_CLASS_FLOAT: *unit = NPU_WAVE_FLOAT; break;
    case NPU_CLASS_SPECIAL: *unit = NPU_WAVE_SPECIAL; break;
    case NPU_CLASS_MEMORY: return insn->on_lanes ? refuse(err) : npu_wave_access(wave, insn, err);
    case NPU_CLASS_BRANCH: branch(wave, insn, pc); return NPU_OK;
    default: return refuse(err);
    }
    return compute(wave, insn, err);
}

static npu_status execute(npu_lockstep *wave, const npu_insn *insn, uint32_t pc, npu_error *err)
{
    npu_paths *paths = &wave->paths;
    if (insn->predicate || insn->predicate_negated || insn->scalar_sources)
        return refuse(err);
    switch (insn->op) {
    case NPU_OP_AUIPC: return set_result(wave, insn, pc + (uint32_t)insn->imm, err);
    case NPU_OP_JAL: return jump(wave, insn, pc, err);
    case NPU_OP_JALR: return jump_indirect(wave, insn, err);
    case NPU_OP_CSRRS: return read_csr(wave, insn, err);
    case NPU_OP_LANE_ID: return read_lane_id(wave, insn, err);
    case NPU_OP_ACC_READ:
    case NPU_OP_ACC_WRITE: return refuse(err);
    case NPU_OP_FENCE:
    case NPU_OP_FENCE_TSO: wave->events->wave.unit = NPU_WAVE_FENCE; return NPU_OK;
    case NPU_OP_BARRIER:
        wave->events->wave.unit = NPU_WAVE_BARRIER;
        npu_paths_add(paths, &paths->parked, paths->current);
        paths->current.lanes = NULL;
        return NPU_OK;
    case NPU_OP_EBREAK:
        return npu_fail(err, NPU_ERR_FAULT, "%s reached a breakpoint",
                        npu_wave_item_name(wave, npu_set_lowest(paths->current.lanes)).text);
    default: return execute_by_class(wave, insn, pc, err);
    }
}

static void begin_event(npu_lockstep *wave, const npu_insn *insn, uint32_t pc)
{
    npu_event *event = wave->events;
    *event = (npu_event){.kind = NPU_EVENT_WAVE,
                         .writes = npu_result_register(insn),
                         .core = wave->core->number,
                         .pc = pc,
                         .wave = {.unit = NPU_WAVE_INT,
                                  .redirected = pc != wave->following_pc,
                                  .active = (uint16_t)wave->paths.current.lanes->count,
                                  .items = (uint16_t)(wave->groups * wave->group_items),
                                  .steps = 1}};
    uint64_t needed = wave->loaded_by[event->writes];
    for (int i = 0; i < 3; i++) {
        event->reads[i] = npu_source_register(insn, i);
        if (wave->loaded_by[event->reads[i]] > needed)
            needed = wave->loaded_by[event->reads[i]];
    }
    event->wave.loads = (uint16_t)npu_min((int64_t)(wave->loads - needed), NPU_DMA_QUEUE);
    wave->event_count = 1;
}

npu_status npu_wave_step(npu_lockstep *wave, npu_error *err)
{
    npu_core *core = wave->core;
    uint32_t pc = core->pc = wave->paths.current.pc;
    npu_decoded *decoded = &core->decoded[pc / 4 % NPU_DECODED_SLOTS];
    if (decoded->tag != (uint64_t)pc + 1)
        NPU_TRY(npu_core_fetch(core, pc, decoded, err));
    if (core->checker)
        NPU_TRY(npu_check_wave_instruction(wave, &decoded->insn, err));
    begin_event(wave, &decoded->insn, pc);
    wave->following_pc = wave->paths.current.pc = pc + (decoded->insn.on_lanes ? 8 : 4);
    return execute(wave, &decoded->insn, pc, err);
}
