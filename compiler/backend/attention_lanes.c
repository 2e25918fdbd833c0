/* Each step is done for several elements before the next, so that none waits for its operands. */
#include "compiler/backend/attention_lanes.h"

#include <float.h>
#include <math.h>

#include "base/math.h"
#include "compiler/backend/assembly.h"
#include "compiler/backend/attention_pass.h"
#include "compiler/backend/lane_memory.h"

enum { TOGETHER = 8, PARTIALS = 4, WORD = 4, BATCH_BYTES = NPU_KEY_BATCH * WORD };

/* A PE's float registers. */
enum {
    X = 0,
    Y = X + TOGETHER,
    PARTIAL = Y + TOGETHER,
    MOST = PARTIAL + PARTIALS, /* the largest score so far */
    REFERENCE,
    TOTAL,
    RESCALE,     /* from the last reference to this one */
    QUERY_SCALE, /* what turns a requantize's result into a score */
    FACTOR,      /* of the current loop */
    SHIFT,
    HIDDEN, /* minus infinity */
    BOUND = 30,
};

/* Its integer registers. */
enum { LAST_SEEN = 1, FIRST_SEEN, SPLIT, QUERY, EDGE, FLAG, OWN_SCALE, BITS };

/* The control core's. */
enum { CONSTANT = NPU_REG_SPARE, SECOND = NPU_REG_FREE, LEFT, ITEM = NPU_REG_ITEM };

/* A float's bits, as an integer, are about this times its logarithm, plus those of 1. */
#define BITS_FOR_A_NAT (0x1p23 / M_LN2)
#define MOST_ERROR_OF_BITS 0.06
/* A tile this far below the largest score adds nothing, and may lose its precision. */
#define LOWEST_REFERENCE 16.0
/* Nothing could be added to lower scores, such as masks give, without being lost. */
#define LOWEST_SCORE -30000.0

static void on_lanes(const npu_pass_shape *pass, npu_insn insn)
{
    insn.on_lanes = true;
    npu_emit(pass->emitter, insn);
}

static void compute(const npu_pass_shape *pass, npu_op op, int rd, int a, int b)
{
    on_lanes(pass, (npu_insn){op, (uint8_t)rd, (uint8_t)a, .rs2 = (uint8_t)b});
}

static void immediate(const npu_pass_shape *pass, npu_op op, int rd, int a, int64_t imm)
{
    on_lanes(pass, (npu_insn){op, (uint8_t)rd, (uint8_t)a, .imm = (int32_t)imm});
}

static void multiply_add(const npu_pass_shape *pass, int rd, int a, int b, int c)
{
    on_lanes(pass,
             (npu_insn){NPU_OP_FMADD_S, (uint8_t)rd, (uint8_t)a, (uint8_t)b, .rs3 = (uint8_t)c});
}

/* `b` is a register of the control core. */
static void with_scalar(const npu_pass_shape *pass, npu_op op, int rd, int a, int b)
{
    on_lanes(pass,
             (npu_insn){op, (uint8_t)rd, (uint8_t)a, (uint8_t)b, .scalar_sources = NPU_SCALAR_RS2});
}

static void with_integer(const npu_pass_shape *pass, npu_op op, int rd, int a, int64_t constant)
{
    npu_emit_constant(pass->emitter, CONSTANT, (uint32_t)constant);
    with_scalar(pass, op, rd, a, CONSTANT);
}

/* Where the PE's FLAG is set, if `if_flagged`. */
static void set_float_if(const npu_pass_shape *pass, int rd, double value, bool if_flagged)
{
    npu_emit_constant(pass->emitter, CONSTANT, npu_float_bits((float)value));
    on_lanes(pass,
             (npu_insn){NPU_OP_FMV_W_X, (uint8_t)rd, CONSTANT, .scalar_sources = NPU_SCALAR_RS1,
                        .predicate = if_flagged ? FLAG : 0});
}

static void set_float(const npu_pass_shape *pass, int rd, double value)
{
    set_float_if(pass, rd, value, false);
}

static void with_float(const npu_pass_shape *pass, npu_op op, int rd, int a, double constant)
{
    set_float(pass, NPU_LANE_SCRATCH, constant);
    compute(pass, op, rd, a, NPU_LANE_SCRATCH);
}

/* A load to `reg`, or a store of it, at an address that the control core has. */
static npu_insn access(npu_op op, int reg, int base, int64_t offset)
{
    bool stores = op == NPU_OP_FSW || op == NPU_OP_FSH || op == NPU_OP_FSQ_BU || op == NPU_OP_SW;
    return (npu_insn){op,
                      stores ? 0 : (uint8_t)reg,
                      (uint8_t)base,
                      stores ? (uint8_t)reg : 0,
                      .imm = (int32_t)offset,
                      .scalar_sources = NPU_SCALAR_RS1};
}

static void access_all(const npu_pass_shape *pass, npu_op op, int first, int count, int base,
                       int64_t offset, int64_t stride)
{
    for (int i = 0; i < count; i++)
        on_lanes(pass, access(op, first + i, base, offset + i * stride));
}

#define EACH(i) for (int i = 0; i < TOGETHER; i++)

static bool has(const npu_pass_shape *pass, int input)
{
    return pass->plan->inputs[input].type;
}

static bool adds_mask(const npu_pass_shape *pass)
{
    return npu_dtype_is_float(pass->plan->inputs[NPU_IR_MASK].type);
}

static bool adjusts_scores(const npu_pass_shape *pass)
{
    return pass->op->attention.softcap > 0 || adds_mask(pass);
}

/* Whether the reference is more than the largest score. */
static bool lifts_weights(const npu_pass_shape *pass)
{
    return pass->op->attention.weight_type == NPU_U8 || has(pass, NPU_IR_VALUE_SCALE);
}

/* Leaves each PE's row of the block in QUERY and its group in SPLIT, and flags those that have no
 * query. */
static void find_place(const npu_pass_shape *pass)
{
    const npu_attention_plan *plan = pass->plan;
    int group_bits = npu_log2((uint64_t)npu_pe_count(pass->emitter->structure)) - plan->lane_bits;
    int low = plan->split_bits ? SPLIT : QUERY, high = plan->split_bits ? QUERY : SPLIT;
    int low_bits = plan->split_bits ? group_bits : plan->lane_bits;
    int64_t groups = npu_folds_of(pass) << plan->split_bits;
    for (int d = 0; d < npu_ir_dim_of(pass->op, NPU_IR_HEADS); d++)
        groups *= pass->extent[d];
    compute(pass, NPU_OP_LANE_ID, low, 0, 0);
    immediate(pass, NPU_OP_SRLI, high, low, low_bits);
    with_integer(pass, NPU_OP_AND, low, low, (1 << low_bits) - 1);
    if (npu_folds_of(pass) > 1) {
        with_integer(pass, NPU_OP_REMU, EDGE, SPLIT, npu_folds_of(pass));
        immediate(pass, NPU_OP_SLLI, EDGE, EDGE, plan->lane_bits);
        compute(pass, NPU_OP_ADD, QUERY, QUERY, EDGE);
    }
    if (npu_has_several_passes(pass)) {
        npu_emit_immediate(pass->emitter, NPU_OP_LW, SECOND, NPU_REG_FRAME,
                           (int64_t)NPU_FRAME_ROW * WORD);
        with_scalar(pass, NPU_OP_ADD, QUERY, QUERY, SECOND);
    }
    with_integer(pass, NPU_OP_SLTU, EDGE, SPLIT, groups);
    with_integer(pass, NPU_OP_SLTU, FLAG, QUERY, npu_block_rows(pass->op, pass->extent));
    compute(pass, NPU_OP_AND, FLAG, FLAG, EDGE);
    immediate(pass, NPU_OP_XORI, FLAG, FLAG, 1);
}

/* The first and last keys that each PE sees, less the first of its split. */
static void find_keys_seen(const npu_pass_shape *pass)
{
    const npu_ir_attention *how = &pass->op->attention;
    immediate(pass, NPU_OP_ANDI, SPLIT, SPLIT, (1 << pass->plan->split_bits) - 1);
    immediate(pass, NPU_OP_SLLI, SPLIT, SPLIT, npu_log2((uint64_t)pass->plan->granule));
    if (npu_pass_extent(pass, NPU_IR_HEADS) > 1)
        with_integer(pass, NPU_OP_DIVU, QUERY, QUERY, npu_pass_extent(pass, NPU_IR_HEADS));
    if (npu_has_several_passes(pass)) {
        npu_emit_registers(pass->emitter, NPU_OP_DIVU, SECOND, SECOND, CONSTANT);
        with_scalar(pass, NPU_OP_SUB, QUERY, QUERY, SECOND);
    }
    with_scalar(pass, NPU_OP_ADD, QUERY, QUERY, NPU_REG_POSITION);
    compute(pass, NPU_OP_SUB, LAST_SEEN, QUERY, SPLIT);
    if (how->window)
        with_integer(pass, NPU_OP_SUB, FIRST_SEEN, LAST_SEEN, how->window - 1);
    if (!how->is_causal) {
        compute(pass, NPU_OP_XNOR, LAST_SEEN, SPLIT, 0);
        with_scalar(pass, NPU_OP_ADD, LAST_SEEN, LAST_SEEN, NPU_REG_USED);
    }
}

void npu_emit_softmax_start(const npu_pass_shape *pass)
{
    const npu_attention_plan *plan = pass->plan;
    find_place(pass);
    find_keys_seen(pass);
    set_float(pass, HIDDEN, -INFINITY);
    set_float(pass, TOTAL, 0);
    set_float(pass, BOUND, 0);
    set_float(pass, REFERENCE, -FLT_MAX);
    set_float(pass, MOST, -FLT_MAX);
    /* An idle PE's weights are then 0 or NaN, and what its LRM holds overflows no float16. */
    set_float_if(pass, MOST, INFINITY, true);
    set_float(pass, QUERY_SCALE, npu_lanes_apply_scale(plan) ? pass->op->attention.scale : 1);
    if (has(pass, NPU_IR_QUERY_SCALE)) {
        on_lanes(pass, access(NPU_OP_FLW, X, 0, plan->lrm.query_scale));
        compute(pass, NPU_OP_FMUL_S, QUERY_SCALE, QUERY_SCALE, X);
        with_float(pass, NPU_OP_FMAXM_S, QUERY_SCALE, QUERY_SCALE, FLT_MIN);
    }
    npu_emit_constant(pass->emitter, ITEM, (uint32_t)plan->lrm.result);
    for (int64_t c = 0; !plan->has_one_tile && c < npu_pass_extent(pass, NPU_IR_WIDTH); c++)
        on_lanes(pass, access(NPU_OP_SW, 0, ITEM, c * WORD));
}

/* The code for keys `first` to `first` + TOGETHER of the batch at ITEM. */
typedef void batch_code(const npu_pass_shape *pass, int64_t first);

/* For a tile, from batch `first` on. SECOND walks an array of elements of `bytes`, unless that is
 * 0. */
static void start_batches(const npu_pass_shape *pass, int64_t first, int64_t second, int64_t bytes)
{
    npu_emitter *emitter = pass->emitter;
    npu_emit_multiply(emitter, LEFT, NPU_REG_BATCHES, BATCH_BYTES);
    npu_emit_add(emitter, LEFT, LEFT, pass->plan->lrm.scores);
    npu_emit_constant(emitter, ITEM, (uint32_t)(pass->plan->lrm.scores + first * BATCH_BYTES));
    if (bytes)
        npu_emit_constant(emitter, SECOND, (uint32_t)second);
}

static void step_to_next_batch(const npu_pass_shape *pass, int64_t bytes)
{
    npu_emit_add(pass->emitter, ITEM, ITEM, BATCH_BYTES);
    if (bytes)
        npu_emit_add(pass->emitter, SECOND, SECOND, NPU_KEY_BATCH * bytes);
}

static void emit_batch(const npu_pass_shape *pass, batch_code *code)
{
    for (int64_t first = 0; first < NPU_KEY_BATCH; first += TOGETHER)
        code(pass, first);
}

static void for_each_batch(const npu_pass_shape *pass, batch_code *code, int64_t second,
                           int64_t bytes)
{
    start_batches(pass, 0, second, bytes);
    size_t top = pass->emitter->code.count;
    emit_batch(pass, code);
    step_to_next_batch(pass, bytes);
    npu_emit_branch_back(pass->emitter, ITEM, LEFT, top);
}

/* cap * tanh(x / cap) = cap - 2 * cap / (e^(2 * x / cap) + 1) */
static void cap_scores(const npu_pass_shape *pass)
{
    EACH(i) compute(pass, NPU_OP_FEXP_S, X + i, X + i, 0);
    EACH(i) compute(pass, NPU_OP_FADD_S, X + i, X + i, PARTIAL);
    EACH(i) compute(pass, NPU_OP_FDIV_S, X + i, PARTIAL + 1, X + i);
    EACH(i) multiply_add(pass, X + i, X + i, PARTIAL + 2, PARTIAL + 1);
}

static void add_mask(const npu_pass_shape *pass, int64_t first)
{
    bool is_half = pass->plan->inputs[NPU_IR_MASK].type == NPU_F16;
    int64_t bytes = is_half ? 2 : WORD;
    access_all(pass, is_half ? NPU_OP_FLH : NPU_OP_FLW, Y, TOGETHER, SECOND, first * bytes, bytes);
    for (int i = 0; is_half && i < TOGETHER; i++)
        compute(pass, NPU_OP_FCVT_S_H, Y + i, Y + i, 0);
    if (pass->op->attention.softcap > 0)
        EACH(i) compute(pass, NPU_OP_FADD_S, X + i, X + i, Y + i);
    else
        EACH(i) multiply_add(pass, X + i, X + i, FACTOR, Y + i);
    if (!lifts_weights(pass))
        return;
    /* The product keeps an infinity. */
    EACH(i) compute(pass, NPU_OP_FMAX_S, Y + i, X + i, PARTIAL + 3);
    EACH(i) multiply_add(pass, X + i, X + i, SHIFT, Y + i);
}

static void adjust_scores(const npu_pass_shape *pass, int64_t first)
{
    bool caps = pass->op->attention.softcap > 0;
    access_all(pass, NPU_OP_FLW, X, TOGETHER, ITEM, first * WORD, WORD);
    for (int i = 0; caps && i < TOGETHER; i++)
        compute(pass, NPU_OP_FMUL_S, X + i, X + i, FACTOR);
    if (caps)
        cap_scores(pass);
    if (adds_mask(pass))
        add_mask(pass, first);
    access_all(pass, NPU_OP_FSW, X, TOGETHER, ITEM, first * WORD, WORD);
}

static void adjust_tile(const npu_pass_shape *pass)
{
    double cap = pass->op->attention.softcap;
    with_float(pass, NPU_OP_FMUL_S, FACTOR, QUERY_SCALE, cap > 0 ? 2 / cap : 1);
    set_float(pass, PARTIAL, 1);
    set_float(pass, PARTIAL + 1, cap);
    set_float(pass, PARTIAL + 2, -2);
    set_float(pass, PARTIAL + 3, LOWEST_SCORE);
    set_float(pass, SHIFT, 0x1p-120);
    for_each_batch(pass, adjust_scores, pass->plan->lrm.mask,
                   adds_mask(pass) ? npu_dtype_bytes(pass->plan->inputs[NPU_IR_MASK].type) : 0);
}

/* Those whose register from BITS on is zero, or is not. */
static void hide_scores(const npu_pass_shape *pass, int64_t first, bool if_zero)
{
    EACH(i)
    {
        npu_insn store = access(NPU_OP_FSW, HIDDEN, ITEM, (first + i) * WORD);
        store.predicate = (uint8_t)(BITS + i);
        store.predicate_negated = if_zero;
        on_lanes(pass, store);
    }
}

static void apply_flags(const npu_pass_shape *pass, int64_t first)
{
    access_all(pass, NPU_OP_LBU, BITS, TOGETHER, SECOND, first, 1);
    hide_scores(pass, first, true);
}

/* In the batches from SECOND to LEFT, hides the keys after each PE's last, or before its first. */
static void hide_beyond_edge(const npu_pass_shape *pass, bool is_last)
{
    const npu_attention_plan *plan = pass->plan;
    npu_emitter *emitter = pass->emitter;
    int64_t batch_keys = (int64_t)NPU_KEY_BATCH << plan->split_bits;
    size_t none = npu_emit_skip(emitter, NPU_OP_BGE, SECOND, LEFT);
    npu_emit_multiply(emitter, ITEM, SECOND, batch_keys);
    npu_emit_registers(emitter, NPU_OP_ADD, ITEM, ITEM, NPU_REG_KEY);
    with_scalar(pass, NPU_OP_SUB, EDGE, is_last ? LAST_SEEN : FIRST_SEEN, ITEM);
    npu_emit_multiply(emitter, ITEM, SECOND, BATCH_BYTES);
    npu_emit_add(emitter, ITEM, ITEM, plan->lrm.scores);
    size_t top = emitter->code.count;
    for (int64_t first = 0; first < NPU_KEY_BATCH; first += TOGETHER) {
        EACH(i)
        {
            int64_t turn = (first + i) / plan->granule, within = (first + i) % plan->granule;
            immediate(pass, NPU_OP_SLTI, BITS + i, EDGE,
                      (turn * plan->granule << plan->split_bits) + within + !is_last);
        }
        hide_scores(pass, first, !is_last);
    }
    immediate(pass, NPU_OP_ADDI, EDGE, EDGE, -batch_keys);
    npu_emit_add(emitter, ITEM, ITEM, BATCH_BYTES);
    npu_emit_add(emitter, SECOND, SECOND, 1);
    npu_emit_branch_back(emitter, SECOND, LEFT, top);
    npu_land_skip(emitter, none);
}

/* Sets a register to the batch that holds key `reg` + `distance`, kept within the tile. */
static void find_batch(const npu_pass_shape *pass, int rd, int reg, int64_t distance)
{
    npu_emitter *emitter = pass->emitter;
    npu_emit_registers(emitter, NPU_OP_SUB, rd, reg, NPU_REG_KEY);
    npu_emit_add(emitter, rd, rd, distance);
    npu_emit_immediate(emitter, NPU_OP_SRAI, rd, rd,
                       npu_log2(NPU_KEY_BATCH) + pass->plan->split_bits);
    npu_emit_registers(emitter, NPU_OP_MAX, rd, rd, 0);
    npu_emit_registers(emitter, NPU_OP_MIN, rd, rd, NPU_REG_BATCHES);
}

/* Only the batches that an edge crosses cost anything. */
static void hide_by_position(const npu_pass_shape *pass)
{
    const npu_ir_attention *how = &pass->op->attention;
    find_batch(pass, SECOND, how->is_causal ? NPU_REG_POSITION : NPU_REG_USED, how->is_causal);
    npu_emit_add(pass->emitter, LEFT, NPU_REG_BATCHES, 0);
    hide_beyond_edge(pass, true);
    if (!how->window)
        return;
    int64_t last_first = npu_queries_of(pass) - how->window;
    find_batch(pass, LEFT, NPU_REG_POSITION,
               last_first + (NPU_KEY_BATCH << pass->plan->split_bits) - 1);
    npu_emit_constant(pass->emitter, SECOND, 0);
    hide_beyond_edge(pass, false);
}

static int64_t value_scales_at(const npu_pass_shape *pass, int64_t first)
{
    return pass->plan->lrm.value_scales - pass->plan->lrm.scores + first * WORD;
}

static void set_partials(const npu_pass_shape *pass, double value)
{
    npu_emit_constant(pass->emitter, CONSTANT, npu_float_bits((float)value));
    for (int i = 0; i < PARTIALS; i++)
        on_lanes(pass, (npu_insn){NPU_OP_FMV_W_X, (uint8_t)(PARTIAL + i), CONSTANT,
                                  .scalar_sources = NPU_SCALAR_RS1});
}

/* Into PARTIAL. */
static void join_partials(const npu_pass_shape *pass, npu_op op)
{
    for (int half = PARTIALS / 2; half; half /= 2)
        for (int i = 0; i < half; i++)
            compute(pass, op, PARTIAL + i, PARTIAL + i, PARTIAL + i + half);
}

static void raise_partials(const npu_pass_shape *pass)
{
    EACH(i) compute(pass, NPU_OP_FMAX_S, PARTIAL + i % PARTIALS, PARTIAL + i % PARTIALS, X + i);
}

static void compare_scores(const npu_pass_shape *pass, int64_t first)
{
    access_all(pass, NPU_OP_FLW, X, TOGETHER, ITEM, first * WORD, WORD);
    raise_partials(pass);
}

static void compare_with_scales(const npu_pass_shape *pass, int64_t first)
{
    access_all(pass, NPU_OP_FLW, X, TOGETHER, ITEM, first * WORD, WORD);
    access_all(pass, NPU_OP_LW, BITS, TOGETHER, ITEM, value_scales_at(pass, first), WORD);
    EACH(i) compute(pass, NPU_OP_FCVT_S_W, Y + i, BITS + i, 0);
    EACH(i) multiply_add(pass, X + i, X + i, SHIFT, Y + i);
    raise_partials(pass);
}

/* A weight takes its value's scale, so the largest is that of score + ln(scale). */
static void find_most_scaled(const npu_pass_shape *pass, int rd, bool of_first_batch)
{
    with_float(pass, NPU_OP_FMUL_S, SHIFT, FACTOR, BITS_FOR_A_NAT);
    set_partials(pass, -INFINITY);
    if (of_first_batch) {
        npu_emit_constant(pass->emitter, ITEM, (uint32_t)pass->plan->lrm.scores);
        emit_batch(pass, compare_with_scales);
    } else {
        for_each_batch(pass, compare_with_scales, 0, 0);
    }
    set_float(pass, X, 1 / BITS_FOR_A_NAT);
    set_float(pass, Y, MOST_ERROR_OF_BITS - npu_float_bits(1) / BITS_FOR_A_NAT);
    join_partials(pass, NPU_OP_FMAX_S);
    multiply_add(pass, rd, PARTIAL, X, Y);
}

/* In half the time, the largest score and the largest scale give a bound on that, for which
 * neighbouring PEs share out the scales. The first batch is still taken key by key, since a text's
 * first token has high scores and small values. */
static void bound_most_scaled(const npu_pass_shape *pass)
{
    enum { SCALE = Y, MOST_SCALE };
    npu_emitter *emitter = pass->emitter;
    int bits = (int)npu_min(pass->plan->lane_bits, npu_log2(NPU_KEY_BATCH));
    find_most_scaled(pass, BOUND, true);
    set_partials(pass, -INFINITY);
    set_float(pass, MOST_SCALE, 0);
    compute(pass, NPU_OP_LANE_ID, OWN_SCALE, 0, 0);
    immediate(pass, NPU_OP_ANDI, OWN_SCALE, OWN_SCALE, (1 << bits) - 1);
    immediate(pass, NPU_OP_SLLI, OWN_SCALE, OWN_SCALE, npu_log2(WORD));
    with_integer(pass, NPU_OP_ADD, OWN_SCALE, OWN_SCALE,
                 pass->plan->lrm.value_scales + BATCH_BYTES);
    start_batches(pass, 1, 0, 0);
    size_t none = npu_emit_skip(emitter, NPU_OP_BEQ, ITEM, LEFT), top = emitter->code.count;
    for (int i = 0; i < NPU_KEY_BATCH >> bits; i++) {
        immediate(pass, NPU_OP_FLW, SCALE, OWN_SCALE, i * WORD << bits);
        if (!i)
            emit_batch(pass, compare_scores);
        compute(pass, NPU_OP_FMAX_S, MOST_SCALE, MOST_SCALE, SCALE);
    }
    immediate(pass, NPU_OP_ADDI, OWN_SCALE, OWN_SCALE, BATCH_BYTES);
    step_to_next_batch(pass, 0);
    npu_emit_branch_back(emitter, ITEM, LEFT, top);
    npu_land_skip(emitter, none);
    if (bits)
        immediate(pass, NPU_OP_REDUCE_FMAX, MOST_SCALE, MOST_SCALE, bits);
    compute(pass, NPU_OP_FLOG_S, MOST_SCALE, MOST_SCALE, 0);
    join_partials(pass, NPU_OP_FMAX_S);
    multiply_add(pass, PARTIAL, PARTIAL, FACTOR, MOST_SCALE);
    compute(pass, NPU_OP_FMAX_S, BOUND, BOUND, PARTIAL);
}

/* A query takes the bound only for a tile that has no later key, whatever else its pass has. */
static void bound_most_causally(const npu_pass_shape *pass)
{
    npu_emitter *emitter = pass->emitter;
    npu_emit_add(emitter, SECOND, NPU_REG_KEY, pass->plan->tile_keys - 1);
    size_t none_does = npu_emit_skip(emitter, NPU_OP_BGE, SECOND, NPU_REG_KEYS_END);
    bound_most_scaled(pass);
    compute(pass, NPU_OP_FSGNJ_S, PARTIAL, BOUND, BOUND);
    size_t all_do = npu_emit_skip(emitter, NPU_OP_BGE, NPU_REG_POSITION, SECOND);
    npu_land_skip(emitter, none_does);
    find_most_scaled(pass, PARTIAL, false);
    with_scalar(pass, NPU_OP_SLT, FLAG, LAST_SEEN, SECOND);
    on_lanes(pass, (npu_insn){NPU_OP_FSGNJ_S, PARTIAL, BOUND, BOUND, .predicate = FLAG,
                              .predicate_negated = true});
    npu_land_skip(emitter, all_do);
}

/* Into PARTIAL. */
static void find_most(const npu_pass_shape *pass)
{
    if (!has(pass, NPU_IR_VALUE_SCALE)) {
        set_partials(pass, -INFINITY);
        for_each_batch(pass, compare_scores, 0, 0);
        join_partials(pass, NPU_OP_FMAX_S);
        compute(pass, NPU_OP_FMUL_S, PARTIAL, PARTIAL, FACTOR);
    } else if (!npu_bounds_weights(pass->plan)) {
        find_most_scaled(pass, PARTIAL, false);
    } else if (pass->op->attention.is_causal) {
        bound_most_causally(pass);
    } else {
        bound_most_scaled(pass);
        compute(pass, NPU_OP_FSGNJ_S, PARTIAL, BOUND, BOUND);
    }
}

/* From the tile's largest, in PARTIAL. A tile that is wholly hidden changes nothing. */
static void choose_reference(const npu_pass_shape *pass)
{
    compute(pass, NPU_OP_FMAX_S, MOST, MOST, PARTIAL);
    int next = MOST;
    if (pass->op->attention.weight_type == NPU_U8) {
        next = X;
        compute(pass, NPU_OP_FEQ_S, FLAG, PARTIAL, HIDDEN);
        with_float(pass, NPU_OP_FSUB_S, X, MOST, LOWEST_REFERENCE);
        compute(pass, NPU_OP_FMAX_S, X, X, PARTIAL);
        on_lanes(pass, (npu_insn){NPU_OP_FSGNJ_S, X, REFERENCE, REFERENCE, .predicate = FLAG});
    }
    compute(pass, NPU_OP_FSUB_S, RESCALE, REFERENCE, next);
    compute(pass, NPU_OP_FSGNJ_S, REFERENCE, next, next);
    compute(pass, NPU_OP_FSGNJN_S, SHIFT, next, next);
    compute(pass, NPU_OP_FEXP_S, RESCALE, RESCALE, 0);
    if (pass->op->attention.weight_type == NPU_U8)
        with_float(pass, NPU_OP_FADD_S, SHIFT, SHIFT, log(UINT8_MAX));
}

static void start_weights(const npu_pass_shape *pass, int64_t first)
{
    access_all(pass, NPU_OP_FLW, X, TOGETHER, ITEM, first * WORD, WORD);
    EACH(i) multiply_add(pass, X + i, X + i, FACTOR, SHIFT);
    for (int i = 0; i < TOGETHER - 1; i++)
        compute(pass, NPU_OP_FEXP_S, X + i, X + i, 0);
}

static void finish_weights(const npu_pass_shape *pass, int64_t first)
{
    npu_dtype type = pass->op->attention.weight_type;
    int64_t bytes = npu_dtype_bytes(type);
    bool scales = has(pass, NPU_IR_VALUE_SCALE);
    if (scales)
        access_all(pass, NPU_OP_FLW, Y, TOGETHER, ITEM, value_scales_at(pass, first), WORD);
    EACH(i) compute(pass, NPU_OP_FADD_S, PARTIAL + i % PARTIALS, PARTIAL + i % PARTIALS, X + i);
    for (int i = 0; scales && i < TOGETHER; i++)
        compute(pass, NPU_OP_FMUL_S, X + i, X + i, Y + i);
    for (int i = 0; type == NPU_F16 && i < TOGETHER; i++)
        compute(pass, NPU_OP_FCVT_H_S, X + i, X + i, 0);
    access_all(pass,
               type == NPU_U8    ? NPU_OP_FSQ_BU
               : type == NPU_F16 ? NPU_OP_FSH
                                 : NPU_OP_FSW,
               X, TOGETHER, SECOND, first * bytes, bytes);
}

/* The loop turns in the middle of a batch, where its own instructions issue during exponentials. */
static void make_weights(const npu_pass_shape *pass)
{
    enum { LAST = X + TOGETHER - 1 };
    npu_emitter *emitter = pass->emitter;
    int64_t bytes = npu_dtype_bytes(pass->op->attention.weight_type);
    set_partials(pass, 0);
    start_batches(pass, 0, pass->plan->lrm.scores, bytes);
    size_t at_first = npu_emit_skip(emitter, NPU_OP_BEQ, 0, 0), top = emitter->code.count;
    finish_weights(pass, -TOGETHER);
    npu_land_skip(emitter, at_first);
    start_weights(pass, 0);
    compute(pass, NPU_OP_FEXP_S, LAST, LAST, 0);
    finish_weights(pass, 0);
    start_weights(pass, TOGETHER);
    step_to_next_batch(pass, bytes);
    compute(pass, NPU_OP_FEXP_S, LAST, LAST, 0);
    npu_emit_branch_back(emitter, ITEM, LEFT, top);
    finish_weights(pass, -TOGETHER);
    join_partials(pass, NPU_OP_FADD_S);
}

void npu_emit_softmax_tile(const npu_pass_shape *pass)
{
    if (adjusts_scores(pass)) {
        adjust_tile(pass);
        set_float(pass, FACTOR, 1);
    } else {
        compute(pass, NPU_OP_FSGNJ_S, FACTOR, QUERY_SCALE, QUERY_SCALE);
    }
    if (pass->plan->inputs[NPU_IR_MASK].type == NPU_BOOL)
        for_each_batch(pass, apply_flags, pass->plan->lrm.mask, 1);
    hide_by_position(pass);
    find_most(pass);
    choose_reference(pass);
    make_weights(pass);
    multiply_add(pass, TOTAL, TOTAL, RESCALE, PARTIAL);
}

static void read_sums(const npu_pass_shape *pass, int rd, int64_t first, int count)
{
    npu_op to_float = pass->op->attention.weight_type == NPU_U8 ? NPU_OP_FCVT_S_W : NPU_OP_FMV_W_X;
    for (int i = 0; i < count; i++)
        immediate(pass, NPU_OP_ACC_READ, BITS + i, 0, first + i);
    for (int i = 0; i < count; i++)
        compute(pass, to_float, rd + i, BITS + i, 0);
}

void npu_emit_softmax_sums(const npu_pass_shape *pass, int64_t first, int64_t count)
{
    npu_emit_constant(pass->emitter, ITEM, (uint32_t)(pass->plan->lrm.result + first * WORD));
    for (int64_t done = 0; done < count; done += TOGETHER) {
        int together = (int)npu_min(TOGETHER, count - done);
        read_sums(pass, Y, done, together);
        access_all(pass, NPU_OP_FLW, X, together, ITEM, done * WORD, WORD);
        for (int i = 0; i < together; i++)
            multiply_add(pass, X + i, X + i, RESCALE, Y + i);
        access_all(pass, NPU_OP_FSW, X, together, ITEM, done * WORD, WORD);
    }
}

/* Leaves in FACTOR what each PE's result is to be multiplied by. */
static void divide_by_total(const npu_pass_shape *pass)
{
    int split_bits = pass->plan->split_bits;
    set_float(pass, FACTOR, pass->op->attention.value_scale);
    if (split_bits) {
        immediate(pass, NPU_OP_REDUCE_FMAX, X, REFERENCE, split_bits);
        compute(pass, NPU_OP_FSUB_S, X, REFERENCE, X);
        compute(pass, NPU_OP_FEXP_S, X, X, 0);
        compute(pass, NPU_OP_FMUL_S, TOTAL, TOTAL, X);
        compute(pass, NPU_OP_FMUL_S, FACTOR, FACTOR, X);
        immediate(pass, NPU_OP_REDUCE_FADD, TOTAL, TOTAL, split_bits);
    }
    compute(pass, NPU_OP_FDIV_S, FACTOR, FACTOR, TOTAL);
    if (pass->op->attention.is_unguarded)
        return;
    set_float(pass, X, 0);
    compute(pass, NPU_OP_FEQ_S, FLAG, TOTAL, X);
    set_float_if(pass, FACTOR, 0, true);
}

void npu_emit_softmax_end(const npu_pass_shape *pass)
{
    int64_t width = npu_pass_extent(pass, NPU_IR_WIDTH);
    divide_by_total(pass);
    npu_emit_constant(pass->emitter, ITEM, (uint32_t)pass->plan->lrm.result);
    for (int64_t done = 0; done < width; done += TOGETHER) {
        int together = (int)npu_min(TOGETHER, width - done);
        if (pass->plan->has_one_tile)
            read_sums(pass, X, done, together);
        else
            access_all(pass, NPU_OP_FLW, X, together, ITEM, done * WORD, WORD);
        for (int i = 0; i < together; i++)
            compute(pass, NPU_OP_FMUL_S, X + i, X + i, FACTOR);
        for (int i = 0; pass->plan->split_bits && i < together; i++)
            immediate(pass, NPU_OP_REDUCE_FADD, X + i, X + i, pass->plan->split_bits);
        for (int i = 0; i < together; i++)
            npu_lane_store(pass->emitter, pass->result_type, true,
                           (npu_register_source){(uint8_t)(X + i), false}, 0,
                           (int32_t)((done + i) * npu_dtype_bytes(pass->result_type)));
    }
}
