/* Which of the array's units a kernel's code names, in the functions that it can reach. */
#include "object/lookup.h"
#include "toolchain/launch/launch.h"

typedef struct {
    npu_scope *scope;
    const npu_program *program;
    bool *seen; /* by symbol */
    NPU_VEC(const npu_symbol *) pending;
    unsigned units;
} search;

static void reach(search *s, uint32_t first, uint32_t last)
{
    for (size_t i = 0; i < s->program->symbol_count; i++) {
        const npu_symbol *symbol = &s->program->symbols[i];
        bool overlaps = symbol->address <= last && first < (uint64_t)symbol->address + symbol->size;
        if (symbol->is_function && overlaps && !s->seen[i]) {
            s->seen[i] = true;
            NPU_PUSH(s->scope, &s->pending, symbol);
        }
    }
}

static void follow(search *s, const npu_insn *insn, const npu_insn *previous, uint32_t address)
{
    uint32_t target = address + (uint32_t)insn->imm;
    if (insn->op == NPU_OP_JAL) {
        reach(s, target, target);
    } else if (insn->op == NPU_OP_JALR && previous->op == NPU_OP_AUIPC) {
        target += (uint32_t)previous->imm - (uint32_t)sizeof(uint32_t);
        reach(s, target, target);
    } else if (insn->op == NPU_OP_JALR && insn->rd) {
        reach(s, 0, UINT32_MAX); /* a call through a pointer may go anywhere */
    }
}

static void scan(search *s, const npu_symbol *function)
{
    npu_insn insn, previous = {.op = NPU_OPS};
    uint64_t end = (uint64_t)function->address + function->size;
    for (uint64_t at = function->address;
         at < end && npu_program_instruction(&insn, s->program, (uint32_t)at);
         at += (1 + insn.on_lanes) * sizeof(uint32_t), previous = insn) {
        s->units |= insn.op == NPU_OP_MAC ? GPNPU_UNIT_MAC : 0;
        s->units |= insn.on_lanes || insn.op == NPU_OP_LAUNCH ? GPNPU_UNIT_LANES : 0;
        follow(s, &insn, &previous, (uint32_t)at);
    }
}

typedef struct {
    unsigned *out;
    const gpnpu_launch *launch;
} request;

static void find_units(npu_scope *scope, void *user)
{
    const request *asked = user;
    const npu_signature *kernel = asked->launch->kernel;
    const npu_program *program = &asked->launch->module->program;
    search s = {scope, program, .seen = NPU_NEW(scope, bool, program->symbol_count)};
    if (kernel->on_control_core)
        reach(&s, kernel->entry, kernel->entry);
    else
        s.units = GPNPU_UNIT_LANES;
    /* Assembly need not give its functions' sizes. */
    if (kernel->on_control_core && !s.pending.count)
        scan(&s, &(npu_symbol){.address = kernel->entry, .size = UINT32_MAX});
    while (s.pending.count)
        scan(&s, s.pending.items[--s.pending.count]);
    *asked->out = s.units;
}

gpnpu_status gpnpu_launch_units(unsigned *out, const gpnpu_launch *launch, gpnpu_error *err)
{
    *out = 0;
    return npu_api_call(NULL, find_units, &(request){out, launch}, err);
}
