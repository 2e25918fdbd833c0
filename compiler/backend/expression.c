#include "compiler/backend/expression.h"

#include <assert.h>
#include <math.h>

#include "base/math.h"
#include "compiler/backend/lane_memory.h"
#include "compiler/ir/term.h"

typedef struct {
    npu_op op;
    uint8_t rounding;
} lane_op;

/* The terms that are one instruction. */
static const lane_op LANE_OPS[NPU_IR_TERM_KINDS] = {
    [NPU_IR_ADD] = {NPU_OP_ADD, 0},
    [NPU_IR_SUB] = {NPU_OP_SUB, 0},
    [NPU_IR_MUL] = {NPU_OP_MUL, 0},
    [NPU_IR_MULHU] = {NPU_OP_MULHU, 0},
    [NPU_IR_DIV] = {NPU_OP_DIV, 0},
    [NPU_IR_DIVU] = {NPU_OP_DIVU, 0},
    [NPU_IR_REM] = {NPU_OP_REM, 0},
    [NPU_IR_REMU] = {NPU_OP_REMU, 0},
    [NPU_IR_MIN] = {NPU_OP_MIN, 0},
    [NPU_IR_MAX] = {NPU_OP_MAX, 0},
    [NPU_IR_MINU] = {NPU_OP_MINU, 0},
    [NPU_IR_MAXU] = {NPU_OP_MAXU, 0},
    [NPU_IR_AND] = {NPU_OP_AND, 0},
    [NPU_IR_OR] = {NPU_OP_OR, 0},
    [NPU_IR_XOR] = {NPU_OP_XOR, 0},
    [NPU_IR_SHL] = {NPU_OP_SLL, 0},
    [NPU_IR_SHR] = {NPU_OP_SRA, 0},
    [NPU_IR_SHRU] = {NPU_OP_SRL, 0},
    [NPU_IR_LT] = {NPU_OP_SLT, 0},
    [NPU_IR_LTU] = {NPU_OP_SLTU, 0},
    [NPU_IR_FADD] = {NPU_OP_FADD_S, 0},
    [NPU_IR_FSUB] = {NPU_OP_FSUB_S, 0},
    [NPU_IR_FMUL] = {NPU_OP_FMUL_S, 0},
    [NPU_IR_FDIV] = {NPU_OP_FDIV_S, 0},
    [NPU_IR_FMIN] = {NPU_OP_FMIN_S, 0},
    [NPU_IR_FMAX] = {NPU_OP_FMAX_S, 0},
    [NPU_IR_FMINM] = {NPU_OP_FMINM_S, 0},
    [NPU_IR_FMAXM] = {NPU_OP_FMAXM_S, 0},
    [NPU_IR_FCOPYSIGN] = {NPU_OP_FSGNJ_S, 0},
    [NPU_IR_FMA] = {NPU_OP_FMADD_S, 0},
    [NPU_IR_FSQRT] = {NPU_OP_FSQRT_S, 0},
    [NPU_IR_FEXP] = {NPU_OP_FEXP_S, 0},
    [NPU_IR_FLOG] = {NPU_OP_FLOG_S, 0},
    [NPU_IR_FROUND] = {NPU_OP_FROUND_S, NPU_RNE},
    [NPU_IR_FFLOOR] = {NPU_OP_FROUND_S, NPU_RDN},
    [NPU_IR_FCEIL] = {NPU_OP_FROUND_S, NPU_RUP},
    [NPU_IR_FTRUNC] = {NPU_OP_FROUND_S, NPU_RTZ},
    [NPU_IR_FLT] = {NPU_OP_FLT_S, 0},
    [NPU_IR_FLE] = {NPU_OP_FLE_S, 0},
    [NPU_IR_FEQ] = {NPU_OP_FEQ_S, 0},
    [NPU_IR_TO_INT] = {NPU_OP_FCVT_W_S, NPU_RTZ},
    [NPU_IR_TO_UINT] = {NPU_OP_FCVT_WU_S, NPU_RTZ},
    [NPU_IR_TO_BITS] = {NPU_OP_FMV_X_W, 0},
    [NPU_IR_FROM_INT] = {NPU_OP_FCVT_S_W, 0},
    [NPU_IR_FROM_UINT] = {NPU_OP_FCVT_S_WU, 0},
    [NPU_IR_FROM_BITS] = {NPU_OP_FMV_W_X, 0},
};

static const npu_op TRAPPING_OPS[NPU_IR_TERM_KINDS] = {[NPU_IR_TRAP] = NPU_OP_TRAP_GEU,
                                                       [NPU_IR_DIV] = NPU_OP_DIV_TRAP,
                                                       [NPU_IR_DIVU] = NPU_OP_DIVU_TRAP,
                                                       [NPU_IR_REM] = NPU_OP_REM_TRAP,
                                                       [NPU_IR_REMU] = NPU_OP_REMU_TRAP};

static bool is_total(const npu_ir_term *term)
{
    return term->kind == NPU_IR_REDUCED || term->kind == NPU_IR_FREDUCED;
}

static bool gives_float(int kind)
{
    return npu_ir_term_info(kind)->gives_float;
}

static int constant_register(const npu_lane_code *code, bool is_float, uint32_t bits)
{
    for (int i = 0; i < code->constant_count[is_float]; i++)
        if (code->constants[is_float][i] == bits)
            return is_float ? i : NPU_REG_CONSTANTS + i;
    return -1;
}

static void load_constant(npu_emitter *emitter, bool is_float, int reg, int through, uint32_t bits)
{
    npu_emit_constant(emitter, is_float ? through : reg, bits);
    if (is_float)
        npu_emit(emitter, (npu_insn){.op = NPU_OP_FMV_W_X, .rd = reg, .rs1 = through});
}

/* `slot`, from 0 to 2, tells apart the operands of one instruction. */
static npu_register_source constant(npu_lane_code *code, bool is_float, uint32_t bits, int slot)
{
    int reg = constant_register(code, is_float, bits);
    if (reg < 0) {
        reg = (is_float ? code->constant_count[is_float] : NPU_REG_SPARE) + slot;
        load_constant(code->emitter, is_float, reg, NPU_REG_SPARE + slot, bits);
    }
    return (npu_register_source){reg, true};
}

static void keep_constants(npu_lane_code *code, const npu_ir_expr *expr)
{
    for (int i = 0; i < expr->count; i++) {
        const npu_ir_term *term = &expr->terms[i];
        bool is_float = gives_float(term->kind);
        int *count = &code->constant_count[is_float];
        if (!npu_ir_is_constant(term) || constant_register(code, is_float, term->value) >= 0 ||
            *count == (is_float ? NPU_FLOAT_CONSTANT_REGS : NPU_CONSTANT_REGS))
            continue;
        code->constants[is_float][(*count)++] = term->value;
        load_constant(code->emitter, is_float, constant_register(code, is_float, term->value),
                      NPU_REG_SPARE, term->value);
    }
}

void npu_lane_code_start(npu_lane_code *code, npu_emitter *emitter, const npu_kernel *kernel)
{
    *code = (npu_lane_code){.emitter = emitter,
                            .kernel = kernel,
                            .strip = npu_kernel_dims(kernel, NPU_IN_STRIP).points,
                            .total = NPU_LANE_TOTAL};
    npu_lane_code_add(code, kernel);
}

void npu_lane_code_add(npu_lane_code *code, const npu_kernel *kernel)
{
    npu_emitter *emitter = code->emitter;
    code->kernel = kernel;
    if (kernel->op->kind == NPU_IR_REDUCE)
        keep_constants(code, &kernel->op->element);
    keep_constants(code, &kernel->op->result);
    emitter->kept_floats = (uint32_t)code->constant_count[true] + NPU_SPARE_REGS;
    npu_dtype out = kernel->operands[NPU_OUTPUT].type;
    if (out == NPU_I8 || out == NPU_U8)
        npu_emit_quantize_zero(emitter, kernel->op->out_zero);
}

void npu_lane_hold(npu_lane_code *code, unsigned inputs, const int32_t *offsets)
{
    /* A map has no total, and the other two are in use only as integer registers. */
    static const uint8_t SPARE[] = {NPU_LANE_BUSY, NPU_LANE_PREDICATE, NPU_LANE_TOTAL};
    const npu_ir_expr *expr = &code->kernel->op->result;
    size_t taken = 0;
    for (int t = 0; t < expr->count - 1 && taken < NPU_COUNT(SPARE); t++) {
        uint32_t input = expr->terms[t].value;
        if (expr->terms[t].kind != NPU_IR_FLOAD || !(inputs >> input & 1) || code->held[input].reg)
            continue;
        code->held[input].reg = SPARE[taken++];
        code->held[input].offset = offsets[input];
    }
    code->holds_inputs = taken;
}

void npu_lane_load_held(npu_lane_code *code, int64_t bytes)
{
    for (int i = 0; code->holds_inputs && i < NPU_OPERANDS; i++)
        if (code->held[i].reg)
            npu_lane_load(code->emitter, code->kernel->operands[i].type, true, code->held[i].reg,
                          code->held[i].offset + (int32_t)bytes);
}

/* rd = rd OP number */
static void update(npu_emitter *emitter, npu_op op, int rd, int64_t number)
{
    npu_emit_constant(emitter, NPU_REG_SPARE, (uint32_t)number);
    npu_emit_on_lanes(emitter, (npu_insn){.op = op, .rd = rd}, 2,
                      (npu_register_source[]){{rd, false}, {NPU_REG_SPARE, true}});
}

void npu_lane_mark_first(npu_emitter *emitter, int rd, int lane_bits, int64_t lanes)
{
    npu_emit_on_lanes(emitter, (npu_insn){.op = NPU_OP_LANE_ID, .rd = rd}, 0, NULL);
    update(emitter, NPU_OP_AND, rd, (1 << lane_bits) - 1);
    update(emitter, NPU_OP_SLT, rd, lanes);
}

bool npu_lane_mark_busy(npu_lane_code *code, const npu_ir_expr *expr, int lane_bits, int64_t lanes,
                        int64_t groups)
{
    npu_emitter *emitter = code->emitter;
    int64_t pes = npu_pe_count(emitter->structure);
    bool whole_groups = lanes == 1 << lane_bits;
    if (!npu_ir_has_traps(expr) || (whole_groups && groups << lane_bits >= pes))
        return false;
    npu_emit_on_lanes(emitter, (npu_insn){.op = NPU_OP_LANE_ID, .rd = NPU_LANE_BUSY}, 0, NULL);
    update(emitter, NPU_OP_SLT, NPU_LANE_BUSY, npu_min(groups << lane_bits, pes));
    if (whole_groups)
        return true;
    npu_lane_mark_first(emitter, NPU_LANE_SCRATCH, lane_bits, lanes);
    npu_emit_on_lanes(emitter, (npu_insn){.op = NPU_OP_AND, .rd = NPU_LANE_BUSY}, 2,
                      (npu_register_source[]){{NPU_LANE_BUSY, false}, {NPU_LANE_SCRATCH, false}});
    return true;
}

static void move(npu_emitter *emitter, bool is_float, int rd, npu_register_source from,
                 int predicate)
{
    npu_insn insn = {.op = is_float ? NPU_OP_FSGNJ_S : NPU_OP_OR, .rd = rd, .predicate = predicate};
    npu_emit_on_lanes(emitter, insn, 2, (npu_register_source[]){from, from});
}

static void choose(npu_emitter *emitter, bool is_float, int rd, const npu_register_source *sources)
{
    npu_register_source condition = sources[2];
    if (condition.scalar) {
        move(emitter, false, NPU_LANE_SCRATCH, condition, 0);
        condition.reg = NPU_LANE_SCRATCH;
    }
    move(emitter, is_float, rd, sources[1], 0);
    move(emitter, is_float, rd, sources[0], condition.reg);
}

static void compute_or_trap(npu_lane_code *code, const npu_ir_term *term, int rd,
                            const npu_register_source *sources)
{
    npu_insn insn = {.op = TRAPPING_OPS[term->kind],
                     .rd = rd,
                     .predicate = code->has_idle_pes ? NPU_LANE_BUSY : 0};
    npu_emit_trap_site(code->emitter, npu_ir_trap_of(term) - 1);
    npu_emit_on_lanes(code->emitter, insn, npu_ir_term_info(term->kind)->operands, sources);
}

static void compute(npu_lane_code *code, const npu_ir_term *term, int rd,
                    const npu_register_source *sources)
{
    npu_emitter *emitter = code->emitter;
    switch (term->kind) {
    case NPU_IR_LOAD:
    case NPU_IR_FLOAD:
        npu_lane_load(emitter, code->kernel->operands[term->value].type, gives_float(term->kind),
                      rd, code->offsets[term->value]);
        break;
    case NPU_IR_EQ:
        npu_emit_on_lanes(emitter, (npu_insn){.op = NPU_OP_XOR, .rd = rd}, 2, sources);
        npu_emit_on_lanes(emitter, (npu_insn){.op = NPU_OP_SLTIU, .rd = rd, .imm = 1}, 1,
                          &(npu_register_source){rd, false});
        break;
    case NPU_IR_FNEG:
    case NPU_IR_FABS: {
        npu_op op = term->kind == NPU_IR_FNEG ? NPU_OP_FSGNJN_S : NPU_OP_FSGNJX_S;
        npu_emit_on_lanes(emitter, (npu_insn){.op = op, .rd = rd}, 2,
                          (npu_register_source[]){sources[0], sources[0]});
        break;
    }
    case NPU_IR_SELECT:
    case NPU_IR_FSELECT: choose(emitter, gives_float(term->kind), rd, sources); break;
    default: {
        const lane_op *how = &LANE_OPS[term->kind];
        npu_emit_on_lanes(emitter, (npu_insn){.op = how->op, .rd = rd, .rounding = how->rounding},
                          npu_ir_term_info(term->kind)->operands, sources);
    }
    }
}

static npu_register_source source_of(npu_lane_code *code, const npu_ir_term *term, int reg,
                                     int slot)
{
    if (npu_ir_is_constant(term))
        return constant(code, gives_float(term->kind), term->value, slot);
    return (npu_register_source){is_total(term) ? code->total : reg, false};
}

static int holder_of(const npu_lane_code *code, const npu_ir_term *term)
{
    return term->kind == NPU_IR_FLOAD  ? code->held[term->value].reg
           : term->kind == NPU_IR_LOAD ? code->held[term->value].integer_reg
                                       : 0;
}

static bool has_own_register(const npu_lane_code *code, const npu_ir_term *term)
{
    return !npu_ir_is_constant(term) && !is_total(term) && !holder_of(code, term);
}

/* Whether term `i` chooses between an x that it is the last to use, and a product of x that nothing
 * else uses, as a leaky ReLU does. That is one predicated instruction. */
static bool scales_in_place(const npu_lane_code *code, const npu_ir_expr *expr, int i,
                            const int *last_use, const uint8_t *uses)
{
    const uint8_t *from = expr->terms[i].operands;
    if (expr->terms[i].kind != NPU_IR_FSELECT)
        return false;
    const npu_ir_term *product = &expr->terms[from[0]];
    return product->kind == NPU_IR_FMUL && uses[from[0]] == 1 && product->operands[0] == from[1] &&
           product->operands[1] != from[1] && last_use[from[1]] == i &&
           has_own_register(code, &expr->terms[from[1]]) &&
           has_own_register(code, &expr->terms[from[2]]);
}

/* The result is in `last_reg` if that is not 0 and the last term is an instruction. With
 * `operands`, that instruction is left to the caller. */
static npu_register_source evaluate(npu_lane_code *code, const npu_ir_expr *expr, int last_reg,
                                    npu_register_source *operands)
{
    int last = expr->count - 1;
    int last_use[NPU_IR_MAX_TERMS] = {0};
    uint8_t regs[NPU_IR_MAX_TERMS] = {0};
    uint8_t uses[NPU_IR_MAX_TERMS] = {0};
    bool in_place[NPU_IR_MAX_TERMS] = {0};
    for (int i = 0; i <= last; i++) {
        for (int k = 0; k < npu_ir_term_info(expr->terms[i].kind)->operands; k++) {
            int from = expr->terms[i].operands[k];
            last_use[from] = i;
            uses[from] += uses[from] < 2;
        }
    }
    for (int i = last - (last_reg || operands); i > 0; i--) {
        if (!(in_place[i] = scales_in_place(code, expr, i, last_use, uses)))
            continue;
        int product = expr->terms[i].operands[0], slope = expr->terms[product].operands[1];
        last_use[product] = 0;
        last_use[slope] = (int)npu_max(last_use[slope], i);
    }

    uint32_t temporaries = NPU_LANE_TEMPORARIES & ~code->reserved, free_regs = temporaries;
    for (int i = 0; i <= last; i++) {
        const npu_ir_term *term = &expr->terms[i];
        if (npu_ir_is_constant(term) || is_total(term) || (i < last && !last_use[i]))
            continue;
        if (holder_of(code, term) && (i < last || !last_reg)) {
            regs[i] = (uint8_t)holder_of(code, term);
            continue;
        }
        if (in_place[i]) {
            int slope = expr->terms[term->operands[0]].operands[1], condition = term->operands[2];
            regs[i] = regs[term->operands[1]];
            npu_register_source factors[] = {{regs[i], false},
                                             source_of(code, &expr->terms[slope], regs[slope], 1)};
            npu_emit_on_lanes(
                code->emitter,
                (npu_insn){.op = NPU_OP_FMUL_S, .rd = regs[i], .predicate = regs[condition]}, 2,
                factors);
            free_regs |= ((uint32_t)(last_use[slope] == i) << regs[slope] |
                          (uint32_t)(last_use[condition] == i) << regs[condition]) &
                         temporaries;
            continue;
        }
        assert(free_regs);
        regs[i] = i == last && last_reg ? last_reg : __builtin_ctz(free_regs);
        free_regs &= ~(1u << regs[i]);
        npu_register_source sources[3] = {0};
        for (int k = 0; k < npu_ir_term_info(term->kind)->operands; k++) {
            int from = term->operands[k];
            sources[k] = source_of(code, &expr->terms[from], regs[from], k);
            if (last_use[from] == i && regs[from])
                free_regs |= 1u << regs[from] & temporaries;
        }
        if (i == last && operands)
            memcpy(operands, sources, sizeof sources);
        else if (holder_of(code, term))
            move(code->emitter, gives_float(term->kind), regs[i],
                 (npu_register_source){(uint8_t)holder_of(code, term), false}, 0);
        else
            (npu_ir_trap_of(term) ? compute_or_trap : compute)(code, term, regs[i], sources);
    }
    return source_of(code, &expr->terms[last], regs[last], 0);
}

static uint32_t identity_of(npu_ir_term_kind combine)
{
    switch (combine) {
    case NPU_IR_MUL: return 1;
    case NPU_IR_MIN: return INT32_MAX;
    case NPU_IR_MAX: return (uint32_t)INT32_MIN;
    case NPU_IR_FADD: return npu_float_bits(-0.0f);
    case NPU_IR_FMUL: return npu_float_bits(1);
    case NPU_IR_FMIN:
    case NPU_IR_FMAX: return npu_float_bits(NAN); /* to which both prefer any number */
    case NPU_IR_FMINM: return npu_float_bits(INFINITY);
    case NPU_IR_FMAXM: return npu_float_bits(-INFINITY);
    default: return 0;
    }
}

void npu_lane_clear_total(npu_lane_code *code)
{
    npu_ir_term_kind combine = code->kernel->op->combine;
    bool is_float = gives_float(combine);
    move(code->emitter, is_float, code->total, constant(code, is_float, identity_of(combine), 0),
         0);
}

void npu_lane_first_element(npu_lane_code *code)
{
    const npu_ir_op *op = code->kernel->op;
    npu_register_source element = evaluate(code, &op->element, code->total, NULL);
    if (element.scalar)
        move(code->emitter, gives_float(op->combine), code->total, element, 0);
}

void npu_lane_add_element(npu_lane_code *code, int predicate)
{
    const npu_ir_op *op = code->kernel->op;
    const npu_ir_expr *element = &op->element;
    npu_register_source total = {code->total, false}, sources[3] = {total};
    npu_insn insn = {.op = LANE_OPS[op->combine].op, .rd = code->total, .predicate = predicate};
    if (npu_sums_products(op)) {
        evaluate(code, element, 0, sources);
        sources[2] = total;
        insn.op = NPU_OP_FMADD_S;
    } else {
        sources[1] = evaluate(code, element, 0, NULL);
    }
    npu_emit_on_lanes(code->emitter, insn, insn.op == NPU_OP_FMADD_S ? 3 : 2, sources);
}

void npu_lane_combine_totals(npu_lane_code *code, int count)
{
    npu_op combine = LANE_OPS[code->kernel->op->combine].op;
    for (int gap = 1; gap < count; gap *= 2)
        for (int reg = code->total; reg < code->total + count; reg += 2 * gap)
            npu_emit_on_lanes(code->emitter, (npu_insn){.op = combine, .rd = reg}, 2,
                              (npu_register_source[]){{reg, false}, {reg + gap, false}});
}

bool npu_lanes_can_combine(npu_ir_term_kind combine)
{
    return combine != NPU_IR_MUL && combine != NPU_IR_FMUL;
}

void npu_lane_combine_lanes(npu_lane_code *code, int lane_bits)
{
    static const npu_op REDUCTIONS[NPU_IR_TERM_KINDS] = {
        [NPU_IR_ADD] = NPU_OP_REDUCE_ADD,     [NPU_IR_MIN] = NPU_OP_REDUCE_MIN,
        [NPU_IR_MAX] = NPU_OP_REDUCE_MAX,     [NPU_IR_FADD] = NPU_OP_REDUCE_FADD,
        [NPU_IR_FMIN] = NPU_OP_REDUCE_FMIN,   [NPU_IR_FMAX] = NPU_OP_REDUCE_FMAX,
        [NPU_IR_FMINM] = NPU_OP_REDUCE_FMINM, [NPU_IR_FMAXM] = NPU_OP_REDUCE_FMAXM};
    npu_insn insn = {
        .op = REDUCTIONS[code->kernel->op->combine], .rd = code->total, .imm = lane_bits};
    if (lane_bits)
        npu_emit_on_lanes(code->emitter, insn, 1, &(npu_register_source){code->total, false});
}

void npu_lane_store_result_from(npu_lane_code *code, int reg)
{
    const npu_ir_op *op = code->kernel->op;
    npu_lane_store(code->emitter, code->kernel->operands[NPU_OUTPUT].type,
                   gives_float(op->result.terms[op->result.count - 1].kind),
                   evaluate(code, &op->result, reg, NULL), op->out_zero, code->offsets[NPU_OUTPUT]);
}

unsigned npu_expr_inputs(const npu_ir_expr *expr)
{
    unsigned mask = 0;
    for (int i = 0; i < expr->count; i++)
        if (expr->terms[i].kind == NPU_IR_LOAD || expr->terms[i].kind == NPU_IR_FLOAD)
            mask |= 1u << expr->terms[i].value;
    return mask;
}

int npu_expr_length(const npu_ir_expr *expr)
{
    int length = 1; /* to store or combine the result */
    for (int i = 0; i < expr->count; i++)
        length += !npu_ir_is_constant(&expr->terms[i]) && !is_total(&expr->terms[i]);
    return length;
}
