#include "toolchain/launch/usage.h"

#include "isa/table.h"
#include "object/lookup.h"

typedef struct {
    npu_scope *scope;
    const npu_program *program;
    bool *seen; /* by symbol */
    NPU_VEC(const npu_symbol *) pending;
    npu_kernel_usage usage;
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
        s->usage.units |= insn.op == NPU_OP_MAC ? GPNPU_UNIT_MAC : 0;
        s->usage.units |= insn.on_lanes || insn.op == NPU_OP_LAUNCH ? GPNPU_UNIT_LANES : 0;
        s->usage.has_atomics |= npu_op_table[insn.op].immediate == NPU_IMM_ORDER;
        if (insn.op == NPU_OP_CSRRS && insn.imm >= NPU_CSR_GLOBAL_ID &&
            insn.imm <= NPU_CSR_WORK_DIMS)
            s->usage.queries |= NPU_QUERY(insn.imm);
        follow(s, &insn, &previous, (uint32_t)at);
    }
}

npu_kernel_usage npu_launch_usage(npu_scope *scope, const gpnpu_launch *launch)
{
    const npu_signature *kernel = launch->kernel;
    const npu_program *program = &launch->module->program;
    search s = {scope, program, .seen = NPU_NEW(scope, bool, program->symbol_count),
                .usage.units = kernel->on_control_core ? 0 : GPNPU_UNIT_LANES};
    reach(&s, kernel->entry, kernel->entry);
    /* Assembly need not give its functions' sizes. */
    if (!s.pending.count)
        scan(&s, &(npu_symbol){.address = kernel->entry, .size = UINT32_MAX});
    while (s.pending.count)
        scan(&s, s.pending.items[--s.pending.count]);
    return s.usage;
}

typedef struct {
    unsigned *out;
    const gpnpu_launch *launch;
} request;

static void find_units(npu_scope *scope, void *user)
{
    const request *asked = user;
    *asked->out = npu_launch_usage(scope, asked->launch).units;
}

gpnpu_status gpnpu_launch_units(unsigned *out, const gpnpu_launch *launch, gpnpu_error *err)
{
    *out = 0;
    return npu_api_call(NULL, find_units, &(request){out, launch}, err);
}
