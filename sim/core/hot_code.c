#include "sim/core/hot_code.h"

#include <stdlib.h>

#include "base/math.h"
#include "hw/scalar_run.h"
#include "sim/arithmetic/operations.h"
#include "sim/arithmetic/softfloat.h"

enum { MOST_CODE_BYTES = 1 << 20, WINDOWS = 4, ROUNDING_BITS = 8 };

/* There is one for each word of the code, and one after them that leaves. */
typedef struct {
    const void *handler; /* a label of `interpret` */
    int32_t imm; /* a jump's is in bytes of these; a float operation's is its op and rounding */
    uint8_t rd, rs1, rs2, rs3;
} hot_insn;

/* A piece in which no access can be a hazard. The sizes are 0 for an access that it refuses. */
typedef struct {
    uint32_t address;
    uint64_t readable, writable;
    uint8_t *bytes;
} window;

struct npu_hot_code {
    npu_core *core;
    uint32_t address, words;
    window windows[WINDOWS];
    size_t windows_opened;
    npu_event *events; /* for each word */
    hot_insn insns[];
};

npu_hot_code *npu_hot_code_create(npu_core *core)
{
    const npu_piece *code = core->recent_code;
    if (!code || !(code->flags & NPU_PIECE_CODE) || code->address % 4 ||
        code->size > MOST_CODE_BYTES)
        return NULL;
    size_t words = code->size / 4;
    npu_hot_code *hot = calloc(1, sizeof *hot + (words + 1) * sizeof *hot->insns);
    npu_event *events = calloc(words + 1, sizeof *events);
    if (!hot || !events) {
        free(hot);
        free(events);
        return NULL;
    }
    *hot = (npu_hot_code){core, (uint32_t)code->address, (uint32_t)words, .events = events};
    return hot;
}

void npu_hot_code_free(npu_hot_code *hot)
{
    if (hot)
        free(hot->events);
    free(hot);
}

void npu_hot_code_forget_memory(npu_hot_code *hot)
{
    memset(hot->windows, 0, sizeof hot->windows);
    hot->windows_opened = 0;
}

static void open_window(npu_hot_code *hot, const npu_piece *piece)
{
    if (!piece || !piece->bytes || piece->unknown_end)
        return;
    for (size_t i = 0; i < WINDOWS; i++)
        if (hot->windows[i].bytes == piece->bytes && hot->windows[i].address == piece->address)
            return;
    uint64_t size =
        (uint64_t)npu_min((int64_t)piece->size, NPU_OCM_WINDOW - (int64_t)piece->address);
    hot->windows[hot->windows_opened++ % WINDOWS] = (window){
        (uint32_t)piece->address, size, piece->flags & NPU_PIECE_WRITABLE ? size : 0, piece->bytes};
}

static NPU_ALWAYS_INLINE bool move_bytes(const npu_hot_code *hot, uint32_t address, uint32_t *value,
                                         size_t size, bool write)
{
#pragma GCC unroll 4
    for (size_t i = 0; i < WINDOWS; i++) {
        const window *each = &hot->windows[i];
        uint64_t offset = address - each->address;
        if (__builtin_expect(offset + size <= (write ? each->writable : each->readable), 1)) {
            if (write)
                memcpy(each->bytes + offset, value, size);
            else
                memcpy(value, each->bytes + offset, size);
            return true;
        }
    }
    return false;
}

static NPU_ALWAYS_INLINE uint32_t compute(npu_op op, uint32_t a, uint32_t b)
{
    switch (op) {
#define COMPUTE(name, value)                                                                       \
    case NPU_OP_##name: return value;
        NPU_INTEGER_OPERATIONS(COMPUTE)
        NPU_FLOAT_MOVES(COMPUTE) /* NOLINT(bugprone-branch-clone) */
#undef COMPUTE
    default: return 0;
    }
}

/* False if there is no such rounding mode. */
static bool compute_float(npu_core *core, const hot_insn *insn)
{
    uint32_t *registers = core->registers;
    npu_float_state state = {.rounding = npu_core_rounding_of(core, (uint8_t)insn->imm)};
    if (state.rounding > NPU_RMM)
        return false;
    registers[insn->rd] = npu_softfloat(insn->imm >> ROUNDING_BITS, registers[insn->rs1],
                                        registers[insn->rs2], registers[insn->rs3], &state);
    core->fcsr |= state.flags;
    return true;
}

bool npu_hot_code_holds(const npu_hot_code *hot, uint32_t pc)
{
    return pc % 4 == 0 && (pc - hot->address) / 4 < hot->words;
}

/* The handlers that are not an instruction's own. */
enum { LEAVE = NPU_OPS, NOTHING, FLOAT, HANDLERS };

/* Gives the number of its handler, of which `own` says whether there is one. */
static unsigned prepare(npu_hot_code *hot, hot_insn *out, const void *const *own)
{
    size_t index = (size_t)(out - hot->insns);
    uint32_t pc = hot->address + 4 * (uint32_t)index;
    npu_decoded decoded;
    npu_error ignored;
    if (index == hot->words || npu_core_fetch(hot->core, pc, &decoded, &ignored) != NPU_OK ||
        decoded.insn.on_lanes)
        return LEAVE;
    const npu_insn *insn = &decoded.insn;
    npu_event *event = memcpy(&hot->events[index], decoded.event_head, NPU_EVENT_HEAD_BYTES);
    event->pc = pc;
    *out = (hot_insn){NULL,           insn->imm, event->writes, event->reads[0], event->reads[1],
                      event->reads[2]};
    npu_class class = npu_op_table[insn->op].op_class;
    if (insn->op == NPU_OP_AUIPC)
        out->imm = (int32_t)(pc + (uint32_t)insn->imm);
    if (class == NPU_CLASS_BRANCH && insn->op != NPU_OP_JALR && insn->op != NPU_OP_AUIPC) {
        out->imm = insn->imm / 4 * (int32_t)sizeof *out;
        return npu_hot_code_holds(hot, pc + (uint32_t)insn->imm) ? insn->op : LEAVE;
    }
    bool has_result = npu_op_table[insn->op].immediate != NPU_IMM_STORE && insn->op != NPU_OP_JALR;
    if (has_result && !out->rd) /* so that no handler need keep x0 at zero */
        return own[insn->op] && class != NPU_CLASS_MEMORY ? NOTHING : LEAVE;
    if (own[insn->op])
        return insn->op;
    out->imm = (int32_t)(insn->op << ROUNDING_BITS | insn->rounding);
    return class <= NPU_CLASS_SPECIAL ? FLOAT : LEAVE;
}

static uint32_t address_of(const npu_hot_code *hot, const hot_insn *insn)
{
    return hot->address + 4 * (uint32_t)(insn - hot->insns);
}

static NPU_ALWAYS_INLINE npu_event *tell(const npu_hot_code *hot, npu_event *event,
                                         const hot_insn *first, const hot_insn *end,
                                         uint32_t repeats, bool jumps)
{
    if (!repeats || first == end)
        return event;
    npu_set_scalar_run(event, (npu_scalar_run){hot->events + (first - hot->insns),
                                               (uint32_t)(end - first), repeats, jumps});
    return event + 1;
}

/* Each handler ends with a jump to the next, which the host predicts apart from all others. */
/* NOLINTBEGIN(bugprone-macro-parentheses, readability-function-*) */
static __attribute__((noinline)) npu_event *interpret(npu_hot_code *hot, npu_event *event,
                                                      const npu_event *end, int64_t *instructions)
{
    /* clang-format off */
#define LABEL(name, ...) [NPU_OP_##name] = &&name,
    static const void *const handlers[HANDLERS] = {
        NPU_IMMEDIATE_FORMS(LABEL) NPU_INTEGER_OPERATIONS(LABEL) NPU_FLOAT_MOVES(LABEL)
        NPU_LOADS(LABEL) NPU_STORES(LABEL) NPU_BRANCHES(LABEL) LABEL(AUIPC) LABEL(JAL) LABEL(JALR)
        [LEAVE] = &&leave, [NOTHING] = &&nothing, [FLOAT] = &&round};
    /* clang-format on */
    if (!hot->insns->handler)
        for (size_t i = 0; i <= hot->words; i++)
            hot->insns[i].handler = &&unprepared;
    uint32_t *x = hot->core->registers;
    hot_insn *insn = hot->insns + (hot->core->pc - hot->address) / 4, *target = NULL;
    /* Since the latest jump; and the run before, which has yet to be told. */
    const hot_insn *first = insn, *last_first = NULL, *last_end = NULL;
    uint32_t repeats = 0;
    int64_t left = *instructions * (int64_t)sizeof *insn;
    goto * insn->handler;

    /* clang-format off */
#define NEXT goto *(++insn)->handler
#define JUMP                                                                                       \
    do {                                                                                           \
        left -= (const char *)++insn - (const char *)first;                                        \
        if (__builtin_expect(first != last_first || insn != last_end || left <= 0, 0))             \
            goto another_run;                                                                      \
        repeats++;                                                                                 \
        first = insn = target;                                                                     \
        goto *insn->handler;                                                                       \
    } while (0)
#define TAKE target = (hot_insn *)((char *)insn + insn->imm); JUMP
#define FORM(name, base) name: x[insn->rd] = compute(NPU_OP_##base, x[insn->rs1], (uint32_t)insn->imm); NEXT;
#define COMPUTE(name, value) name: x[insn->rd] = compute(NPU_OP_##name, x[insn->rs1], x[insn->rs2]); NEXT;
#define ACCESS(name, word, write) if (!move_bytes(hot, x[insn->rs1] + (uint32_t)insn->imm, word, npu_access_bytes(NPU_OP_##name), write)) goto leave
#define LOAD(name, value) name: { uint32_t a = 0; ACCESS(name, &a, false); x[insn->rd] = value; } NEXT;
#define STORE(name) name: ACCESS(name, &x[insn->rs2], true); NEXT;
#define BRANCH(name, is_taken) name: { uint32_t a = x[insn->rs1], b = x[insn->rs2]; if (is_taken) { TAKE; } } NEXT;
    NPU_IMMEDIATE_FORMS(FORM)
    NPU_INTEGER_OPERATIONS(COMPUTE)
    NPU_FLOAT_MOVES(COMPUTE)
    NPU_LOADS(LOAD)
    NPU_STORES(STORE)
    NPU_BRANCHES(BRANCH)
    /* clang-format on */
AUIPC:
    x[insn->rd] = (uint32_t)insn->imm;
nothing:
    NEXT;
round:
    if (!compute_float(hot->core, insn))
        goto leave;
    NEXT;
JAL:
    x[insn->rd] = address_of(hot, insn + 1);
    x[0] = 0;
    TAKE;
JALR : {
    uint32_t pc = (x[insn->rs1] + (uint32_t)insn->imm) & ~1U;
    if (!npu_hot_code_holds(hot, pc))
        goto leave;
    x[insn->rd] = address_of(hot, insn + 1);
    x[0] = 0;
    target = hot->insns + (pc - hot->address) / 4;
    JUMP;
}
unprepared:
    insn->handler = handlers[prepare(hot, insn, handlers)];
    goto * insn->handler;
another_run:
    event = tell(hot, event, last_first, last_end, repeats, true);
    last_first = first;
    last_end = insn;
    repeats = 1;
    first = insn = target;
    if (left > 0 && end - event > 2)
        goto * insn->handler;
leave:
    event = tell(hot, event, last_first, last_end, repeats, true);
    hot->core->pc = address_of(hot, insn);
    *instructions = left / (int64_t)sizeof *insn - (insn - first);
    return tell(hot, event, first, insn, 1, false);
}
/* NOLINTEND(bugprone-macro-parentheses, readability-function-*) */

npu_event *npu_hot_code_run(npu_hot_code *hot, npu_event *event, const npu_event *end,
                            int64_t *instructions)
{
    npu_core *core = hot->core;
    if (!npu_hot_code_holds(hot, core->pc) || end - event <= 2)
        return event;
    for (size_t i = 0; i < NPU_COUNT(core->direct); i++)
        open_window(hot, core->direct[i]);
    int64_t before = *instructions;
    event = interpret(hot, event, end, instructions);
    core->retired += (uint64_t)(before - *instructions);
    return event;
}
