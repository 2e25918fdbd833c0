#include "compiler/backend/encode.h"

#include <string.h>

#include "base/math.h"
#include "compiler/backend/roll.h"
#include "object/program.h"

enum { SUM = NPU_REG_SPARE, TERM, CARRY };
/* A routine may call shared words, so they return through a register of their own. */
enum { SHARED_RETURN = NPU_REG_OPERANDS };
enum { LINK_WORDS = 2 };

/* A value at run time: a constant plus some variables. */
typedef struct {
    uint32_t constant;
    uint32_t variables; /* a mask */
} sum;

typedef struct {
    npu_scope *scope;
    npu_code_words *code;
    npu_trap_sites *trap_sites;
    const npu_draft *draft;
    npu_routines *routines;
    uint32_t live; /* a mask of variables */
    struct {
        sum value;
        uint64_t last_use; /* 0 while it holds nothing */
    } operands[NPU_OPERAND_REGS];
    uint64_t operand_uses;
    struct {
        uint32_t template, start;
    } shared[1021]; /* the latest in each bucket */
} writer;

static void put(writer *out, npu_op op, int rd, int rs1, int rs2, int32_t imm)
{
    npu_put(out->scope, out->code,
            (npu_insn){.op = op, .rd = rd, .rs1 = rs1, .rs2 = rs2, .imm = imm});
}

static bool is_integer(int variable)
{
    return variable < NPU_INTEGER_VARIABLES;
}

static int register_of(int variable)
{
    return is_integer(variable) ? NPU_REG_OPERANDS + NPU_OPERAND_REGS - 1 - variable
                                : NPU_FLOAT_REGS - 1 - (variable - NPU_INTEGER_VARIABLES);
}

/* An integer register that holds the variable: its own, or else `spare`. */
static int read_variable(writer *out, int variable, int spare)
{
    if (is_integer(variable))
        return register_of(variable);
    put(out, NPU_OP_FMV_X_W, spare, register_of(variable), 0, 0);
    return spare;
}

/* `rd` may be an operand register, or SUM. */
static void compute(writer *out, int rd, sum value)
{
    int partial = 0; /* the register with the terms so far */
    uint32_t left = value.variables;
    if (!left) {
        npu_put_constant(out->scope, out->code, rd, value.constant);
        return;
    }
    bool is_near = npu_fits_immediate(value.constant);
    for (; left; left &= left - 1) {
        int term = read_variable(out, __builtin_ctz(left), partial || !is_near ? TERM : rd);
        if (!partial && !is_near) {
            npu_put_constant(out->scope, out->code, rd, value.constant);
            partial = rd;
        }
        if (partial)
            put(out, NPU_OP_ADD, rd, partial, term, 0);
        partial = partial ? rd : term;
    }
    if (is_near && (value.constant || partial != rd))
        put(out, NPU_OP_ADDI, rd, partial, 0, (int32_t)value.constant);
}

/* Returns an integer register that holds the new value. */
static int set_variable(writer *out, int variable, sum value)
{
    int reg = is_integer(variable) ? register_of(variable) : SUM;
    compute(out, reg, value);
    if (!is_integer(variable))
        put(out, NPU_OP_FMV_W_X, register_of(variable), SUM, 0, 0);
    return reg;
}

static int advance(writer *out, int variable, uint32_t gain)
{
    if (!is_integer(variable) || npu_fits_immediate(gain))
        return set_variable(out, variable, (sum){gain, 1u << variable});
    npu_put_constant(out->scope, out->code, TERM, gain);
    put(out, NPU_OP_ADD, register_of(variable), register_of(variable), TERM, 0);
    return register_of(variable);
}

/* A register that holds `value`, and keeps it for the next three calls at least. */
static uint8_t operand(writer *out, sum value)
{
    uint32_t variables = value.variables;
    if (!value.constant && !variables)
        return 0;
    if (!value.constant && !(variables & (variables - 1)) && is_integer(__builtin_ctz(variables)))
        return (uint8_t)register_of(__builtin_ctz(variables));
    int oldest = 0;
    int near = -1;
    for (int i = 0; i < NPU_OPERAND_REGS; i++) {
        int variable = NPU_OPERAND_REGS - 1 - i;
        if (is_integer(variable) && out->live >> variable & 1)
            continue;
        if (out->operands[i].last_use && out->operands[i].value.variables == variables) {
            if (out->operands[i].value.constant == value.constant) {
                out->operands[i].last_use = ++out->operand_uses;
                return (uint8_t)(NPU_REG_OPERANDS + i);
            }
            if (npu_fits_immediate(value.constant - out->operands[i].value.constant))
                near = i;
        }
        if (out->operands[i].last_use < out->operands[oldest].last_use)
            oldest = i;
    }
    if (near >= 0 && (variables || !npu_fits_immediate(value.constant)))
        put(out, NPU_OP_ADDI, NPU_REG_OPERANDS + oldest, NPU_REG_OPERANDS + near, 0,
            (int32_t)(value.constant - out->operands[near].value.constant));
    else
        compute(out, NPU_REG_OPERANDS + oldest, value);
    out->operands[oldest].value = value;
    out->operands[oldest].last_use = ++out->operand_uses;
    return (uint8_t)(NPU_REG_OPERANDS + oldest);
}

static uint32_t mask_of(uint32_t first, uint32_t count)
{
    uint32_t mask = 0;
    for (uint32_t variable = 0; variable < NPU_MOST_VARIABLES; variable++)
        mask |= (uint32_t)(variable - first < count) << variable;
    return mask;
}

/* For wherever a jump lands. */
static void set_live(writer *out, uint32_t variables)
{
    out->live = variables;
    memset(out->operands, 0, sizeof out->operands);
}

/* The first call falls into its code, since a jump to code that is not in the cache is slow.
 * Returns where that starts. */
static size_t begin_callee(writer *out)
{
    for (int i = 0; i < LINK_WORDS; i++)
        put(out, NPU_OP_EBREAK, 0, 0, 0, 0);
    return out->code->count;
}

static void end_callee(writer *out, size_t start, int link)
{
    put(out, NPU_OP_JALR, 0, link, 0, 0);
    size_t end = out->code->count;
    out->code->count = start - LINK_WORDS;
    int32_t distance = (int32_t)((end - out->code->count) * sizeof(uint32_t));
    int32_t upper = (distance + 2048) & ~0xfff;
    put(out, NPU_OP_AUIPC, link, 0, 0, upper);
    put(out, NPU_OP_ADDI, link, link, 0, distance - upper);
    out->code->count = end;
}

static void write_words(writer *out, const npu_template *words)
{
    const uint32_t *data = npu_template_data(words);
    uint32_t address = NPU_TEXT_BASE + (uint32_t)(out->code->count * sizeof *data);
    npu_append_words(out->scope, out->code, data, words->number);
    for (uint32_t i = words->number; i < words->length; i += 2)
        NPU_PUSH(out->scope, out->trap_sites, (npu_trap_site){address + data[i], data[i + 1]});
}

static void write_shared_words(writer *out, uint32_t template)
{
    size_t bucket = template % NPU_COUNT(out->shared);
    out->operands[SHARED_RETURN - NPU_REG_OPERANDS].last_use = 0;
    if (out->shared[bucket].start && out->shared[bucket].template == template) {
        npu_put_jump_back(out->scope, out->code, SHARED_RETURN, out->shared[bucket].start);
        return;
    }
    out->shared[bucket].template = template;
    out->shared[bucket].start = (uint32_t)begin_callee(out);
    write_words(out, npu_template_at(out->draft, template));
    end_callee(out, out->shared[bucket].start, SHARED_RETURN);
}

/* `address` names the registers of its low and high words, and then those of the sum. */
static void add_choice(writer *out, uint8_t *address, sum bytes)
{
    compute(out, SUM, bytes);
    put(out, NPU_OP_MULHU, TERM, SUM, NPU_REG_CHOICE, 0);
    put(out, NPU_OP_MUL, SUM, SUM, NPU_REG_CHOICE, 0);
    put(out, NPU_OP_ADD, TERM, TERM, address[1], 0);
    put(out, NPU_OP_ADD, SUM, SUM, address[0], 0);
    put(out, NPU_OP_SLTU, CARRY, SUM, address[0], 0);
    put(out, NPU_OP_ADD, TERM, TERM, CARRY, 0);
    address[0] = SUM;
    address[1] = TERM;
}

static void write_insn(writer *out, const npu_template *insn, const sum *values)
{
    npu_insn_template how;
    memcpy(&how, npu_template_data(insn), sizeof how);
    uint8_t *sources = how.registers;
    for (uint32_t i = 0; i < insn->value_count && i < NPU_SOURCES; i++)
        if (!sources[i])
            sources[i] = operand(out, values[i]);
    if (insn->value_count > NPU_SOURCES)
        add_choice(out, sources + 2, values[NPU_SOURCES]);
    /* External memory is waited for first, so that those cycles are not charged to a flow. */
    for (npu_queue_kind queue = NPU_QUEUES; queue-- > 0;)
        if (how.waits[queue])
            npu_put_wait(out->scope, out->code, queue, how.waits[queue] - 1u);
    npu_put(out->scope, out->code,
            (npu_insn){insn->number, 0, sources[0], sources[1], sources[2], .rs4 = sources[3]});
}

static void write_rotation(writer *out, const npu_template *rotation)
{
    int first = (int)*npu_template_data(rotation), last = first + (int)rotation->number - 1;
    put(out, NPU_OP_ADDI, SUM, first, 0, 0);
    for (int reg = first; reg <= last; reg++)
        put(out, NPU_OP_ADDI, reg, reg < last ? reg + 1 : SUM, 0, 0);
}

/* Each step is written once, so these may change its values. */
static void write_step(writer *out, uint32_t template, sum *values);

static void write_pass(writer *out, const npu_template *loop, sum *values)
{
    for (uint32_t i = 0; i < npu_loop_steps(loop); i++) {
        uint32_t step = npu_template_data(loop)[i];
        write_step(out, step, values);
        values += npu_template_at(out->draft, step)->value_count;
    }
}

/* Starts a variable for the values that have this gain, at the constant of the first. */
static void start_variable(writer *out, int variable, uint32_t gain, const npu_template *loop,
                           sum *values)
{
    const uint32_t *gains = npu_template_data(loop) + npu_loop_steps(loop);
    uint32_t i = 0;
    while (gains[i] != gain)
        i++;
    /* Any outer variables that they all have need only be added once. */
    sum start = values[i];
    for (uint32_t k = i; k < loop->value_count; k++)
        start.variables &= gains[k] == gain ? values[k].variables : UINT32_MAX;
    set_variable(out, variable, start);
    for (; i < loop->value_count; i++)
        if (gains[i] == gain)
            values[i] = (sum){values[i].constant - start.constant,
                              (values[i].variables & ~start.variables) | 1u << variable};
}

static void write_loop(writer *out, const npu_template *loop, sum *values)
{
    uint32_t gains[NPU_MOST_VARIABLES];
    int count = (int)npu_distinct_gains(gains, npu_template_data(loop) + npu_loop_steps(loop),
                                        loop->value_count);
    int counter = (int)loop->variables - 1, first = counter - count;
    uint32_t outer = out->live;
    for (int i = 0; i < count; i++)
        start_variable(out, first + i, gains[i], loop, values);
    set_variable(out, counter, (sum){loop->number, 0});
    set_live(out, outer | mask_of((uint32_t)first, (uint32_t)count + 1));
    size_t top = out->code->count;
    write_pass(out, loop, values);
    for (int i = 0; i < count; i++)
        advance(out, first + i, gains[i]);
    npu_put_branch_back(out->scope, out->code, advance(out, counter, UINT32_MAX), 0, top);
    set_live(out, outer);
}

static void write_routine(writer *out, npu_routine *routine, const npu_template *body)
{
    sum *values = NPU_NEW(out->scope, sum, body->value_count);
    for (uint32_t i = 0; i < body->value_count; i++) {
        uint32_t parameter = routine->parameter_of[i];
        values[i].constant = routine->values[i];
        if (!parameter--)
            continue;
        values[i].constant -= routine->values[routine->passed[parameter]];
        values[i].variables = 1u << (body->variables + parameter);
    }
    routine->start = begin_callee(out);
    set_live(out, mask_of(body->variables, routine->parameter_count));
    write_pass(out, body, values);
    end_callee(out, routine->start, NPU_REG_RETURN);
}

static void write_call(writer *out, npu_routine *routine, const sum *parameters)
{
    const npu_template *body = npu_template_at(out->draft, routine->body);
    uint32_t outer = out->live;
    for (uint32_t i = 0; i < routine->parameter_count; i++)
        set_variable(out, (int)(body->variables + i), parameters[i]);
    if (routine->start)
        npu_put_jump_back(out->scope, out->code, NPU_REG_RETURN, routine->start);
    else
        write_routine(out, routine, body);
    set_live(out, outer);
}

static void write_step(writer *out, uint32_t template, sum *values)
{
    const npu_template *step = npu_template_at(out->draft, template);
    switch (step->kind) {
    case NPU_TEMPLATE_WORDS: write_words(out, step); break;
    case NPU_TEMPLATE_SHARED_WORDS: write_shared_words(out, template); break;
    case NPU_TEMPLATE_INSN: write_insn(out, step, values); break;
    case NPU_TEMPLATE_ROTATION: write_rotation(out, step); break;
    case NPU_TEMPLATE_LOOP: write_loop(out, step, values); break;
    default: write_call(out, &out->routines->all.items[step->number], values); break;
    }
}

void npu_encode_draft(npu_code_words *code, npu_trap_sites *trap_sites, const npu_draft *draft,
                      npu_routines *routines)
{
    writer out = {draft->scope, code, trap_sites, draft, .routines = routines};
    sum *values = NPU_NEW(draft->scope, sum, draft->values.count);
    for (size_t i = 0; i < draft->values.count; i++)
        values[i].constant = draft->values.items[i];
    for (const npu_draft_step *step = draft->steps.items; step < NPU_END(draft->steps); step++)
        write_step(&out, step->template, values + step->first);
}
