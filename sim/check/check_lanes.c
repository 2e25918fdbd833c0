/* Lane instructions. Every PE computes, whether or not its result is wanted, so nothing here is a
 * fault: a tainted predicate or address taints the result. */
#include "sim/check/checker.h"

#include "sim/arithmetic/operations.h"

typedef struct {
    npu_checker *checker;
    const npu_insn *insn;
    uint32_t pes;
    npu_taint *results;
    const npu_taint *sources[3];
    uint32_t masks[3]; /* of the PE's number: 0 for a source of the control core's */
} step;

static void find_sources(step *s)
{
    for (int i = 0; i < 3; i++) {
        unsigned number = npu_source_register(s->insn, i);
        bool is_scalar = s->insn->scalar_sources >> i & 1;
        s->sources[i] =
            is_scalar ? &s->checker->registers[number].taint : npu_taint_row(s->checker, number);
        s->masks[i] = is_scalar ? 0 : UINT32_MAX;
    }
}

static npu_taint source(const step *s, int index, uint32_t pe)
{
    return s->sources[index][pe & s->masks[index]];
}

static bool acts(const step *s, uint32_t pe)
{
    return npu_lane_is_active(s->insn,
                              npu_lanes_row(&s->checker->core->lanes, s->insn->predicate)[pe]);
}

static npu_taint of_predicate(const step *s, uint32_t pe)
{
    return npu_taint_row(s->checker, s->insn->predicate)[pe];
}

static void access_memory(const step *s)
{
    const npu_insn *insn = s->insn;
    const npu_core *core = s->checker->core;
    const uint32_t *bases = npu_lanes_row(&core->lanes, insn->rs1);
    uint32_t size = npu_access_bytes(insn->op);
    for (uint32_t pe = 0; pe < s->pes; pe++) {
        uint32_t base =
            insn->scalar_sources & NPU_SCALAR_RS1 ? core->registers[insn->rs1] : bases[pe];
        uint32_t offset = (base + (uint32_t)insn->imm) & NPU_WINDOW_MASK;
        npu_shadow lrm = npu_shadow_of_pe(s->checker, pe);
        npu_taint control = npu_either(of_predicate(s, pe), source(s, 0, pe));
        if (npu_op_table[insn->op].immediate == NPU_IMM_LOAD)
            s->results[pe] = npu_either(control, npu_shadow_read(&lrm, offset, size, core->pc));
        else if (acts(s, pe) || of_predicate(s, pe))
            npu_shadow_write(&lrm, offset, size, npu_either(control, source(s, 1, pe)));
    }
}

static void shift(const step *s, int rows, int columns)
{
    uint32_t size = (uint32_t)s->checker->core->lanes.structure.array_size;
    for (uint32_t pe = 0; pe < s->pes; pe++) {
        uint32_t row = pe / size + (uint32_t)rows, column = pe % size + (uint32_t)columns;
        s->results[pe] = row < size && column < size ? source(s, 0, row * size + column) : 0;
    }
}

static void reduce(const step *s)
{
    uint32_t span = 1U << s->insn->imm;
    for (uint32_t first = 0; first + span <= s->pes; first += span) {
        npu_taint taint = 0;
        for (uint32_t pe = first; pe < first + span; pe++)
            taint = npu_either(taint, source(s, 0, pe));
        for (uint32_t pe = first; pe < first + span; pe++)
            s->results[pe] = taint;
    }
}

static npu_taint *accumulator(const step *s)
{
    return npu_taint_row(s->checker, NPU_TAINT_ACCUMULATORS + (size_t)s->insn->imm);
}

static void compute(const step *s)
{
    switch (s->insn->op) {
    case NPU_OP_SHIFT_N: shift(s, -1, 0); return;
    case NPU_OP_SHIFT_S: shift(s, 1, 0); return;
    case NPU_OP_SHIFT_E: shift(s, 0, 1); return;
    case NPU_OP_SHIFT_W: shift(s, 0, -1); return;
    case NPU_OP_ACC_READ: memcpy(s->results, accumulator(s), s->pes * sizeof *s->results); return;
    default: break;
    }
    npu_class class = npu_op_table[s->insn->op].op_class;
    if (class == NPU_CLASS_MEMORY)
        access_memory(s);
    else if (class == NPU_CLASS_LINK)
        reduce(s);
    else
        for (uint32_t pe = 0; pe < s->pes; pe++)
            s->results[pe] =
                npu_either(source(s, 0, pe), npu_either(source(s, 1, pe), source(s, 2, pe)));
}

void npu_check_lanes(npu_checker *checker, const npu_insn *insn)
{
    step s = {checker, insn, checker->core->lanes.pes,
              .results = npu_taint_row(checker, NPU_TAINT_RESULT)};
    find_sources(&s);
    npu_datapath_settle(checker->core->datapath, 0, 0);
    compute(&s);
    unsigned result = npu_result_register(insn);
    if (!result && insn->op != NPU_OP_ACC_WRITE)
        return;
    npu_taint *target = result ? npu_taint_row(checker, result) : accumulator(&s);
    if (!insn->predicate) {
        memcpy(target, s.results, s.pes * sizeof *target);
        return;
    }
    for (uint32_t pe = 0; pe < s.pes; pe++)
        target[pe] = npu_either(of_predicate(&s, pe), acts(&s, pe) ? s.results[pe] : target[pe]);
}
