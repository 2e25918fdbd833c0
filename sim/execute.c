#include "sim/execute.h"

#include "isa/descriptor_codec.h"
#include "sim/arithmetic/operations.h"
#include "sim/arithmetic/softfloat.h"
#include "sim/check/checker.h"
#include "sim/core/hot_code.h"
#include "sim/core/passages.h"
#include "sim/lockstep/lockstep.h"

enum { FLAGS_MASK = 0x1f, FRM_MASK = 7, FCSR_MASK = 0xff };
/* Of a batch of scalar runs, after which the run's limits and its caller are heard. */
enum { MOST_HOT_INSTRUCTIONS = 1 << 15 };

/* An event names the registers that its instruction reads and writes. */
static uint32_t source(const npu_core *core, const npu_event *event, int index)
{
    return core->registers[event->reads[index]];
}

static uint32_t *result_of(npu_core *core, const npu_event *event)
{
    return &core->registers[event->writes];
}

static npu_status find_rounding(const npu_core *core, const npu_insn *insn, npu_rounding *rounding,
                                npu_error *err)
{
    *rounding = npu_core_rounding_of(core, insn->rounding);
    if (*rounding > NPU_RMM)
        return npu_fail(err, NPU_ERR_FAULT, "frm is %d, which is not a rounding mode", *rounding);
    return NPU_OK;
}

static npu_status execute_on_lanes(npu_core *core, const npu_insn *insn, npu_event *event,
                                   npu_error *err)
{
    npu_broadcast broadcast = {
        .sources = {source(core, event, 0), source(core, event, 1), source(core, event, 2)}};
    NPU_TRY(find_rounding(core, insn, &broadcast.rounding, err));
    return npu_lanes_execute(&core->lanes, insn, &broadcast, &event->work, err);
}

static npu_status execute_float(npu_core *core, const npu_insn *insn, const npu_event *event,
                                npu_error *err)
{
    npu_float_state state = {0};
    NPU_TRY(find_rounding(core, insn, &state.rounding, err));
    *result_of(core, event) = npu_softfloat(insn->op, source(core, event, 0),
                                            source(core, event, 1), source(core, event, 2), &state);
    core->fcsr |= state.flags;
    return NPU_OK;
}

static npu_status execute_memory(npu_core *core, const npu_insn *insn, npu_event *event,
                                 npu_error *err)
{
    uint32_t base = source(core, event, 0);
    uint32_t value = source(core, event, 1);
    npu_immediate form = npu_op_table[insn->op].immediate;
    if (form == NPU_IMM_ORDER)
        return npu_core_atomic(core, insn->op, base, value, result_of(core, event), event, err);
    uint32_t address = base + (uint32_t)insn->imm;
    if (form == NPU_IMM_STORE)
        return npu_core_store(core, address, npu_access_bytes(insn->op), value, event, err);
    uint32_t a = core->registers[insn->rd]; /* which stays if the routing is assumed */
    NPU_TRY(npu_core_load(core, address, npu_access_bytes(insn->op), &a, event, err));
    switch (insn->op) {
#define LOAD(name, result)                                                                         \
    case NPU_OP_##name: value = result; break;
        NPU_LOADS(LOAD) /* NOLINT(bugprone-branch-clone) */
#undef LOAD
    default: break;
    }
    *result_of(core, event) = value;
    return NPU_OK;
}

/* True when an instruction is first tried, and false when the machine lets it resume. */
static bool pause_once(npu_core *core, npu_pause pause)
{
    core->pause = core->resumes ? NPU_NO_PAUSE : pause;
    core->resumes = false;
    return core->pause;
}

static npu_status read_status(npu_core *core, int32_t csr, uint32_t *value, npu_error *err)
{
    if (csr == NPU_CSR_MHARTID) {
        *value = core->number;
        return NPU_OK;
    }
    const npu_structure *hw = &core->lanes.structure;
    const int64_t structure[] = {hw->array_size, hw->macs_per_pe, hw->lrm_bytes, hw->ocm_bytes,
                                 hw->num_cores};
    if ((uint32_t)(csr - NPU_CSR_STRUCTURE) < NPU_COUNT(structure)) {
        *value = (uint32_t)structure[csr - NPU_CSR_STRUCTURE];
        return NPU_OK;
    }
    if (csr == NPU_CSR_CYCLE || csr == NPU_CSR_CYCLEH) {
        if (!pause_once(core, NPU_PAUSE_FOR_CYCLE))
            *value = (uint32_t)(csr == NPU_CSR_CYCLE ? core->cycle : core->cycle >> 32);
        return NPU_OK;
    }
    if (csr != NPU_CSR_INSTRET && csr != NPU_CSR_INSTRETH)
        return npu_fail(err, NPU_ERR_FAULT, "there is no CSR 0x%03x", (unsigned)csr);
    *value = (uint32_t)(csr == NPU_CSR_INSTRET ? core->retired : core->retired >> 32);
    return NPU_OK;
}

static npu_status execute_csr(npu_core *core, const npu_insn *insn, const npu_event *event,
                              npu_error *err)
{
    bool swaps = insn->op == NPU_OP_CSRRW || insn->op == NPU_OP_CSRRWI;
    bool clears = insn->op == NPU_OP_CSRRC || insn->op == NPU_OP_CSRRCI;
    if (insn->imm < NPU_CSR_FFLAGS || insn->imm > NPU_CSR_FCSR) {
        NPU_TRY(read_status(core, insn->imm, result_of(core, event), err));
        if (swaps || insn->rs1)
            return npu_fail(err, NPU_ERR_FAULT, "CSR 0x%03x is read-only", (unsigned)insn->imm);
        return NPU_OK;
    }
    uint32_t operand =
        npu_op_table[insn->op].registers & NPU_U1 ? insn->rs1 : source(core, event, 0);
    int shift = insn->imm == NPU_CSR_FRM ? NPU_FRM_SHIFT : 0;
    uint32_t mask = insn->imm == NPU_CSR_FFLAGS ? FLAGS_MASK : FCSR_MASK >> shift;
    uint32_t old = core->fcsr >> shift & mask;
    uint32_t value = swaps ? operand : clears ? old & ~operand : old | operand;
    core->fcsr = (core->fcsr & ~(mask << shift)) | (value & mask) << shift;
    *result_of(core, event) = old;
    return NPU_OK;
}

static npu_status execute_system(npu_core *core, const npu_insn *insn, npu_event *event,
                                 npu_error *err)
{
    switch (insn->op) {
    case NPU_OP_FENCE:
    case NPU_OP_FENCE_TSO: return NPU_OK; /* the core's own accesses are always in order */
    case NPU_OP_ECALL: return npu_core_system_call(core, event, err);
    case NPU_OP_EBREAK: pause_once(core, NPU_PAUSE_AT_BREAKPOINT); return NPU_OK;
    default: return execute_csr(core, insn, event, err);
    }
}

static npu_status check_region(const npu_core *core, uint32_t region, npu_error *err)
{
    if (region >= core->region_count)
        return npu_fail(err, NPU_ERR_FAULT, "there is no region %u; the program has %u", region,
                        core->region_count);
    return NPU_OK;
}

static void locate_descriptor(const npu_core *core, uint32_t address, uint32_t header,
                              npu_event *event)
{
    enum { LINE = NPU_EXT_REQUEST_BYTES };
    event->descriptor_line = address / LINE;
    event->decoding.lines =
        (uint8_t)((address % LINE + 4 * npu_descriptor_length(header) - 1) / LINE + 1);
    event->decoding.is_cached = address - core->constants.address < core->constants.size;
}

static npu_status issue(npu_core *core, npu_datapath_op *operation, npu_event *event,
                        npu_error *err)
{
    npu_operands operands = {.rs2 = source(core, event, 1),
                             .rs3 = source(core, event, 2),
                             .rs4 = source(core, event, 3)};
    NPU_TRY(npu_core_descriptor(core, source(core, event, 0), &operands, err));
    if (core->pause)
        return NPU_OK;
    NPU_TRY(operation(core->datapath, &operands, event, err));
    locate_descriptor(core, source(core, event, 0), operands.descriptor[0], event);
    bool store = event->kind == NPU_EVENT_DMA_STORE;
    if (!store && event->kind != NPU_EVENT_DMA_LOAD)
        return NPU_OK;
    memset(core->direct, 0, sizeof core->direct);
    if (core->sharing)
        NPU_TRY(npu_sharing_transfer(core->sharing, core->number, &event->dma, store, err));
    return check_region(core, event->dma.region, err);
}

static void skip_data(npu_core *core)
{
    core->timing_only = true;
    core->lanes.shares = NULL;
    npu_datapath_skip_data(core->datapath);
}

static npu_status launch(npu_core *core, npu_event *event, npu_error *err)
{
    npu_operands operands = {.rs2 = source(core, event, 1), .rs3 = source(core, event, 2)};
    NPU_TRY(npu_core_descriptor(core, source(core, event, 0), &operands, err));
    if (core->timing_only)
        return npu_core_lacks_data(core);
    return npu_lockstep_begin(core, &operands, event, err);
}

static npu_status wait_for(npu_core *core, npu_event_kind kind, uint32_t value, npu_event *event)
{
    event->kind = kind;
    event->value = value;
    npu_datapath_wait(core->datapath, kind, value);
    if (core->sharing && kind == NPU_EVENT_WAIT_LOAD)
        npu_sharing_wait_for_loads(core->sharing, core->number, value);
    return NPU_OK;
}

static npu_status execute_array(npu_core *core, const npu_insn *insn, npu_event *event,
                                npu_error *err)
{
    uint32_t a = source(core, event, 0);
    uint32_t imm = (uint32_t)insn->imm;
    switch (insn->op) {
    case NPU_OP_FILL: return issue(core, npu_datapath_fill, event, err);
    case NPU_OP_DRAIN: return issue(core, npu_datapath_drain, event, err);
    case NPU_OP_FILL_INDEXED: return issue(core, npu_datapath_fill_indexed, event, err);
    case NPU_OP_DRAIN_INDEXED: return issue(core, npu_datapath_drain_indexed, event, err);
    case NPU_OP_MAC: return issue(core, npu_datapath_mac, event, err);
    case NPU_OP_REQUANT: return issue(core, npu_datapath_requant, event, err);
    case NPU_OP_DMA_LOAD: return issue(core, npu_datapath_dma_load, event, err);
    case NPU_OP_DMA_STORE: return issue(core, npu_datapath_dma_store, event, err);
    case NPU_OP_LAUNCH: return launch(core, event, err);
    case NPU_OP_WAIT_FLOW: return wait_for(core, NPU_EVENT_WAIT_FLOW, imm, event);
    case NPU_OP_WAIT_LOAD: return wait_for(core, NPU_EVENT_WAIT_LOAD, imm, event);
    case NPU_OP_WAIT_STORE: return wait_for(core, NPU_EVENT_WAIT_STORE, imm, event);
    case NPU_OP_WAIT_ARRAY: return wait_for(core, NPU_EVENT_WAIT_ARRAY, 0, event);
    case NPU_OP_BARRIER: core->stopped = true; return wait_for(core, NPU_EVENT_BARRIER, 0, event);
    case NPU_OP_TILE: npu_datapath_tile(core->datapath, a, source(core, event, 1)); return NPU_OK;
    case NPU_OP_QZERO: core->lanes.quantize_zero = (int32_t)a; return NPU_OK;
    case NPU_OP_SCALES: npu_datapath_scales(core->datapath, a); return NPU_OK;
    case NPU_OP_REGION:
        NPU_TRY(check_region(core, a, err));
        core->region = a;
        if (core->skips_from && !core->skips_from[a].decides_timing)
            skip_data(core);
        return wait_for(core, NPU_EVENT_REGION, a, event);
    default:
        if (core->timing_only)
            return npu_core_lacks_data(core);
        event->kind = NPU_EVENT_LANE_LINK;
        event->lane_registers[1] = (uint8_t)imm;
        return npu_lanes_read(&core->lanes, a, imm, result_of(core, event), &event->work, err);
    }
}

/* Whatever can fail or pause. */
static npu_status execute_by_class(npu_core *core, const npu_insn *insn, npu_event *event,
                                   npu_error *err)
{
    switch (npu_op_table[insn->op].op_class) {
    case NPU_CLASS_ARRAY: return execute_array(core, insn, event, err);
    case NPU_CLASS_MEMORY: return execute_memory(core, insn, event, err);
    case NPU_CLASS_SYSTEM: return execute_system(core, insn, event, err);
    default: return execute_float(core, insn, event, err);
    }
}

static NPU_ALWAYS_INLINE void jump_if(bool taken, uint32_t target, uint32_t *next, npu_event *event)
{
    if (taken) {
        *next = target;
        event->kind = NPU_EVENT_JUMP;
    }
}

/* False unless the access needs no check but its range. */
static NPU_ALWAYS_INLINE bool access_directly(const npu_core *core, uint32_t address, void *value,
                                              size_t size, bool write)
{
    const npu_piece *piece = core->direct[npu_direct_slot(address)];
    if (!piece || address >= NPU_OCM_WINDOW || !npu_piece_holds(piece, address, size) ||
        piece->unknown_end || (write && !(piece->flags & NPU_PIECE_WRITABLE)))
        return false;
    uint8_t *bytes = npu_piece_at(piece, address);
    memcpy(write ? bytes : value, write ? value : bytes, size);
    return true;
}

static NPU_ALWAYS_INLINE bool load_directly(const npu_core *core, npu_op op, uint32_t address,
                                            uint32_t *value)
{
    *value = 0;
    return access_directly(core, address, value, npu_access_bytes(op), false);
}

/* Computations, jumps and plain accesses, which cannot fail. False for any other instruction. */
static NPU_ALWAYS_INLINE bool execute_simple(npu_core *core, const npu_insn *insn, uint32_t *next,
                                             npu_event *event)
{
    uint32_t a = source(core, event, 0);
    uint32_t b = source(core, event, 1);
    uint32_t imm = (uint32_t)insn->imm;
    uint32_t target = event->pc + imm;
    uint32_t *result = result_of(core, event);
    /* clang-format off */
    switch (insn->op) {
#define FORM(name, base) case NPU_OP_##name: b = imm; goto compute_##base;
#define COMPUTE(name, value) case NPU_OP_##name: compute_##name: __attribute__((unused)); *result = value; break;
    NPU_IMMEDIATE_FORMS(FORM) /* NOLINT(bugprone-branch-clone) */
    NPU_INTEGER_OPERATIONS(COMPUTE)
    NPU_FLOAT_MOVES(COMPUTE) /* NOLINT(bugprone-branch-clone) */
#define LOAD(name, value) case NPU_OP_##name: if (!load_directly(core, NPU_OP_##name, a + imm, &a)) return false; *result = value; break;
    NPU_LOADS(LOAD) /* NOLINT(bugprone-branch-clone) */
#define STORE(name) case NPU_OP_##name: return access_directly(core, a + imm, &b, npu_access_bytes(NPU_OP_##name), true);
    NPU_STORES(STORE) /* NOLINT(bugprone-branch-clone) */
#define BRANCH(name, is_taken) case NPU_OP_##name: jump_if(is_taken, target, next, event); break;
    NPU_BRANCHES(BRANCH)
#undef STORE
#undef BRANCH
#undef FORM
#undef COMPUTE
#undef LOAD
    case NPU_OP_AUIPC: *result = target; break;
    case NPU_OP_JAL: *result = *next; jump_if(true, target, next, event); break;
    case NPU_OP_JALR: *result = *next; jump_if(true, (a + imm) & ~1U, next, event); break;
    default: return false;
    }
    /* clang-format on */
    return true;
}

static NPU_ALWAYS_INLINE npu_status step(npu_core *core, npu_event *event, npu_error *err)
{
    uint32_t pc = core->pc;
    npu_decoded *decoded = &core->decoded[pc / 4 % NPU_DECODED_SLOTS];
    if (decoded->tag != (uint64_t)pc + 1)
        NPU_TRY(npu_core_fetch(core, pc, decoded, err));
    if (core->checker)
        NPU_TRY(npu_check_instruction(core->checker, &decoded->insn, err));
    memcpy(event, decoded->event_head, NPU_EVENT_HEAD_BYTES);
    event->pc = pc;
    uint32_t next = pc + 4;
    if (decoded->insn.on_lanes) {
        NPU_TRY(execute_on_lanes(core, &decoded->insn, event, err));
        next += 4;
    } else if (!execute_simple(core, &decoded->insn, &next, event)) {
        NPU_TRY(execute_by_class(core, &decoded->insn, event, err));
        if (core->pause)
            return NPU_OK;
    }
    core->registers[0] = 0;
    core->pc = next;
    core->retired++;
    return NPU_OK;
}

static const npu_decoded *decoded_on_core(const npu_core *core, uint32_t pc)
{
    const npu_decoded *decoded = &core->decoded[pc / 4 % NPU_DECODED_SLOTS];
    return decoded->tag == (uint64_t)pc + 1 && !decoded->insn.on_lanes ? decoded : NULL;
}

/* Does what `step` would for as long as instructions are decoded and simple, and returns the next
 * event. With nothing to call, the compiler keeps its state in registers. */
static __attribute__((noinline)) npu_event *run_simple(npu_core *core, npu_event *event,
                                                       const npu_event *end)
{
    const npu_event *first = event;
    uint32_t pc = core->pc;
    for (; event < end; event++) {
        const npu_decoded *decoded = decoded_on_core(core, pc);
        if (!decoded)
            break;
        memcpy(event, decoded->event_head, NPU_EVENT_HEAD_BYTES);
        event->pc = pc;
        uint32_t next = pc + 4;
        if (!execute_simple(core, &decoded->insn, &next, event))
            break;
        core->registers[0] = 0;
        pc = next;
    }
    core->pc = pc;
    core->retired += (uint64_t)(event - first);
    return event;
}

static bool may_start_passage(const npu_core *core)
{
    return core->tells_passages && core->timing_only && npu_core_is_at_lanes(core);
}

/* One can take the host seconds, so a batch of them would hide a runaway for minutes. */
static bool is_long_transfer(const npu_event *event)
{
    const uint32_t *count = event->dma.count;
    return (event->kind == NPU_EVENT_DMA_LOAD || event->kind == NPU_EVENT_DMA_STORE) &&
           (uint64_t)count[0] * count[1] * count[2] * event->dma.run_bytes >= 1 << 24;
}

/* Whether it has touched nothing but the control core and its plain memory. */
static bool keeps_to_core(const npu_event *event)
{
    return event->kind <= NPU_EVENT_JUMP && event->kind != NPU_EVENT_OCM_ACCESS;
}

static npu_status run_hot(npu_core *core, npu_event *events, size_t capacity, size_t *count,
                          npu_error *err)
{
    npu_event *event = events, *end = events + capacity;
    npu_status status = NPU_OK;
    npu_hot_code_forget_memory(core->hot_code);
    for (int64_t left = MOST_HOT_INSTRUCTIONS; core->is_hot && event < end && left > 0;) {
        event = npu_hot_code_run(core->hot_code, event, end - 1, &left);
        status = step(core, event, err);
        if (status != NPU_OK || core->pause)
            break;
        core->is_hot = keeps_to_core(event++);
    }
    *count = (size_t)(event - events);
    return status;
}

/* A whole batch that kept to the core is likely to be followed by more. */
static void notice_heat(npu_core *core, const npu_event *events, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!keeps_to_core(&events[i]))
            return;
    if (!core->hot_code)
        core->hot_code = npu_hot_code_create(core);
    core->is_hot = core->hot_code != NULL;
}

npu_status npu_core_run(npu_core *core, npu_event *events, size_t capacity, size_t *count,
                        npu_error *err)
{
    if (core->launching)
        return npu_lockstep_run(core, events, capacity, count, err);
    /* Among cores, the length of a batch decides the order of their prints and atomics. */
    bool may_be_hot =
        core->tells_passages && !core->checker && core->lanes.structure.num_cores == 1;
    core->is_hot = core->is_hot && may_be_hot && npu_hot_code_holds(core->hot_code, core->pc);
    if (core->is_hot)
        return run_hot(core, events, capacity, count, err);
    npu_status status = NPU_OK;
    size_t done = 0;
    while (done < capacity && !core->stopped && !core->launching) {
        if (!core->checker && decoded_on_core(core, core->pc))
            done = (size_t)(run_simple(core, events + done, events + capacity - 1) - events);
        if (may_start_passage(core) && npu_core_pass(core, &events[done])) {
            done++;
            continue;
        }
        status = step(core, &events[done], err);
        if (status != NPU_OK || core->pause || is_long_transfer(&events[done++]))
            break;
    }
    if (may_be_hot && done == capacity)
        notice_heat(core, events, done);
    *count = done;
    return status;
}
