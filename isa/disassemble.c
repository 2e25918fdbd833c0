#include "isa/disassemble.h"

#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "isa/table.h"

static const char register_names[NPU_REGISTERS][5] = {
    "zero", "ra",  "sp",  "gp",  "tp",  "t0",  "t1",   "t2",   "s0",  "s1",  "a0",   "a1",   "a2",
    "a3",   "a4",  "a5",  "a6",  "a7",  "s2",  "s3",   "s4",   "s5",  "s6",  "s7",   "s8",   "s9",
    "s10",  "s11", "t3",  "t4",  "t5",  "t6",  "ft0",  "ft1",  "ft2", "ft3", "ft4",  "ft5",  "ft6",
    "ft7",  "fs0", "fs1", "fa0", "fa1", "fa2", "fa3",  "fa4",  "fa5", "fa6", "fa7",  "fs2",  "fs3",
    "fs4",  "fs5", "fs6", "fs7", "fs8", "fs9", "fs10", "fs11", "ft8", "ft9", "ft10", "ft11",
};

typedef struct {
    const npu_insn *insn;
    const npu_op_info *info;
    bool names_fields; /* instead of giving their values */
    int operands;
    npu_insn_text out;
} printer;

NPU_PRINTF(2, 3) static void append(printer *p, const char *format, ...)
{
    size_t length = strlen(p->out.text);
    va_list args;
    va_start(args, format);
    vsnprintf(p->out.text + length, sizeof p->out.text - length, format, args);
    va_end(args);
}

static void start_operand(printer *p)
{
    append(p, p->operands++ ? ", " : " ");
}

static void print_result(printer *p)
{
    start_operand(p);
    if (p->names_fields)
        append(p, p->info->registers & NPU_FD ? "fd" : "rd");
    else
        append(p, "%s", register_names[npu_result_register(p->insn)]);
}

static void print_source(printer *p, int index)
{
    unsigned number = npu_source_register(p->insn, index);
    if (p->names_fields)
        append(p, "%cs%d", number >= NPU_FIRST_FLOAT ? 'f' : 'r', index + 1);
    else
        append(p, "%s%s", p->insn->scalar_sources >> index & 1 ? "$" : "", register_names[number]);
}

static void print_fence_set(printer *p, int32_t set)
{
    for (int i = 0; i < 4; i++)
        if (set & 8 >> i)
            append(p, "%c", "iorw"[i]);
    if (set == 0)
        append(p, "0");
}

static void print_csr(printer *p, int32_t csr)
{
    switch (csr) {
    case NPU_CSR_FFLAGS: append(p, "fflags"); break;
    case NPU_CSR_FRM: append(p, "frm"); break;
    case NPU_CSR_FCSR: append(p, "fcsr"); break;
    case NPU_CSR_CYCLE: append(p, "cycle"); break;
    case NPU_CSR_CYCLEH: append(p, "cycleh"); break;
    case NPU_CSR_MHARTID: append(p, "mhartid"); break;
    default: append(p, "%d", csr);
    }
}

static void print_immediate(printer *p)
{
    int32_t imm = p->insn->imm;
    start_operand(p);
    if (p->names_fields) {
        append(p, "imm");
        return;
    }
    switch (p->info->immediate) {
    case NPU_IMM_BRANCH:
    case NPU_IMM_JUMP: append(p, "%+d", imm); break;
    case NPU_IMM_UPPER: append(p, "0x%x", (uint32_t)imm >> 12); break;
    case NPU_IMM_CSR: print_csr(p, imm); break;
    case NPU_IMM_FENCE:
        print_fence_set(p, imm >> 4);
        start_operand(p);
        print_fence_set(p, imm & 15);
        break;
    default: append(p, "%d", imm);
    }
}

/* Of the sources from `first` on, those that the instruction has. */
static void print_sources(printer *p, int first)
{
    unsigned present = npu_op_sources(p->info) | (p->info->registers & NPU_X4 ? 8 : 0);
    for (int i = first; i < 4; i++)
        if (present >> i & 1) {
            start_operand(p);
            print_source(p, i);
        }
}

static void print_access(printer *p)
{
    print_sources(p, 1);
    if (p->info->immediate == NPU_IMM_ORDER)
        start_operand(p);
    else
        print_immediate(p);
    append(p, "(");
    print_source(p, 0);
    append(p, ")");
}

static void print_csr_access(printer *p)
{
    print_immediate(p);
    print_sources(p, 0);
    if (!(p->info->registers & NPU_U1))
        return;
    start_operand(p);
    if (p->names_fields)
        append(p, "uimm");
    else
        append(p, "%d", p->insn->rs1);
}

static void print_rounding(printer *p)
{
    static const char names[][4] = {"rne", "rtz", "rdn", "rup", "rmm", "", "", "dyn"};
    /* Widening is exact, and stock assemblers take no mode for it. */
    if (p->insn->op == NPU_OP_FCVT_S_H && p->insn->rounding == NPU_RNE)
        return;
    start_operand(p);
    append(p, "%s", p->names_fields ? "rm" : names[p->insn->rounding & 7]);
}

static npu_insn_text print(const npu_insn *insn, bool names_fields)
{
    static const char orders[][6] = {"", ".rl", ".aq", ".aqrl"};
    printer p = {.insn = insn, .info = &npu_op_table[insn->op], .names_fields = names_fields};
    if (insn->on_lanes)
        append(&p, "@%s%s ", insn->predicate_negated ? "!" : "",
               insn->predicate ? register_names[insn->predicate] : "all");
    append(&p, "%s%s", p.info->mnemonic,
           p.info->immediate == NPU_IMM_ORDER ? orders[insn->imm & 3] : "");
    if (p.info->registers & (NPU_XD | NPU_FD))
        print_result(&p);
    switch (p.info->immediate) {
    case NPU_IMM_LOAD:
    case NPU_IMM_STORE:
    case NPU_IMM_ORDER: print_access(&p); break;
    case NPU_IMM_CSR: print_csr_access(&p); break;
    case NPU_IMM_NONE: print_sources(&p, 0); break;
    default: print_sources(&p, 0); print_immediate(&p);
    }
    if (p.info->registers & NPU_RM)
        print_rounding(&p);
    return p.out;
}

npu_insn_text npu_disassemble(const npu_insn *insn)
{
    return print(insn, false);
}

npu_insn_text npu_op_syntax(npu_op op)
{
    return print(&(npu_insn){.op = op}, true);
}

const char *npu_register_name(uint32_t number)
{
    return register_names[number];
}

int npu_register_named(const char *name)
{
    for (int number = 0; number < NPU_REGISTERS; number++) {
        char numbered[8];
        snprintf(numbered, sizeof numbered, "%c%d", number < NPU_FIRST_FLOAT ? 'x' : 'f',
                 number % NPU_FIRST_FLOAT);
        if (strcmp(name, register_names[number]) == 0 || strcmp(name, numbered) == 0)
            return number;
    }
    return -1;
}
