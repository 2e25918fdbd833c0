/* Lane instructions, with every set of host kernels, against the control core and plain C. */
#include <math.h>

#include "base/math.h"
#include "base/simd.h"
#include "isa/descriptor_codec.h"
#include "isa/disassemble.h"
#include "sim/arithmetic/lane_math.h"
#include "tests/unit/guest.h"
#include "tests/unit/run_tests.h"

enum { SIZE = 32, PES = SIZE * SIZE };
/* Registers of the PEs. 1 to 3 hold the operands, in both files, and 4 takes a result. */
enum { RESULT = 4, ID = 6, OTHER = 7, ODD = 8 };

/* Gives each PE a triple of the constants. */
static guest *guest_with_operands(int size)
{
    guest *g = guest_new(size);
    guest_random_operands(g->constants, PES, 7);
    guest_set(g, 10, GUEST_DATA);
    guest_set(g, 11, NPU_DESCRIPTOR_BASE);
    guest_set(g, 14, (uint32_t)(size * size));
    ON_LANES(g, LANE_ID, .rd = ID);
    ON_LANES(g, ANDI, .rd = ODD, .rs1 = ID, .imm = 1);
    size_t start = g->size;
    ON_LANES(g, XOR, .rd = OTHER, .rs1 = ID, .rs2 = 13, .scalar_sources = NPU_SCALAR_RS2);
    for (uint8_t r = 1; r <= 3; r++) {
        EMIT(g, LW, .rd = r, .rs1 = 11, .imm = 4 * (r - 1));
        ON_LANES(g, ADDI, .rd = r, .rs1 = r, .scalar_sources = NPU_SCALAR_RS1, .predicate = OTHER,
                 .predicate_negated = true);
    }
    EMIT(g, ADDI, .rd = 11, .rs1 = 11, .imm = 12);
    guest_repeat(g, start, 13, 1, 14);
    for (uint8_t r = 1; r <= 3; r++)
        ON_LANES(g, FMV_W_X, .rd = r, .rs1 = r);
    return g;
}

/* Executes `insn` on the lanes, and appends each PE's result to the data. */
static void record(guest *g, npu_insn insn)
{
    insn.on_lanes = true;
    guest_emit(g, insn);
    if (npu_op_table[insn.op].registers & NPU_FD)
        ON_LANES(g, FMV_X_W, .rd = RESULT, .rs1 = insn.rd);
    EMIT(g, ADDI, .rd = 13);
    size_t start = g->size;
    EMIT(g, LANE_READ, .rd = 5, .rs1 = 13, .imm = RESULT);
    EMIT(g, SW, .rs1 = 10, .rs2 = 5);
    EMIT(g, ADDI, .rd = 10, .rs1 = 10, .imm = 4);
    guest_repeat(g, start, 13, 1, 14);
}
#define RECORD(g, name, ...) record(g, (npu_insn){.op = NPU_OP_##name, .rd = RESULT, __VA_ARGS__})

/* Runs with each set of kernels that the host has, and on two threads. All must leave the same
 * data. */
static const uint32_t *results_on_every_host(guest *g)
{
    static uint32_t portable[GUEST_DATA_BYTES / 4];
    guest_exit(g, 0);
    g->options.host_kernels = NPU_HOST_PORTABLE;
    memcpy(portable, guest_results(g), sizeof portable);
    for (npu_host_kernels host = NPU_HOST_AVX2; host <= NPU_HOST_AVX512; host++) {
        g->options.host_kernels = host;
        if (npu_host_supports(host))
            ck_assert_msg(memcmp(portable, guest_results(g), sizeof portable) == 0,
                          "host kernels %d differ from the portable ones", host);
    }
    g->options.host_kernels = NPU_HOST_BEST;
    g->options.divides_at_once = true;
    ck_assert_int_eq(npu_crew_create(&g->options.crew, 2, &g->err), NPU_OK);
    ck_assert_msg(memcmp(portable, guest_results(g), sizeof portable) == 0, "two threads differ");
    return portable;
}

/* Quiet unless it fails: Check logs every assertion that passes. */
static void expect(uint32_t actual, uint32_t expected, const char *what, size_t pe)
{
    if (actual != expected)
        ck_abort_msg("%s on PE %zu gives %08x, not %08x", what, pe, actual, expected);
}

START_TEST(every_computation_matches_the_control_core)
{
    guest *g = guest_with_operands(SIZE);
    uint64_t seed = 1;
    for (npu_insn insn = {0}; guest_next_computation(&insn, &seed);) {
        record(g, insn);
        guest_apply(g, insn, PES);
    }
    const uint32_t *results = results_on_every_host(g);
    seed = 1;
    for (npu_insn insn = {0}; guest_next_computation(&insn, &seed); results += 3 * PES) {
        npu_insn_text name = npu_disassemble(&insn);
        for (size_t pe = 0; pe < PES; pe++)
            expect(results[pe], results[PES + 2 * pe], name.text, pe);
    }
    guest_free(g);
}
END_TEST

START_TEST(predicates_scalars_and_dynamic_rounding_apply)
{
    guest *g = guest_with_operands(4);
    RECORD(g, ADDI, .rs1 = ID, .imm = 100);
    RECORD(g, ADDI, .rs1 = RESULT, .imm = 100, .predicate = ODD);
    ON_LANES(g, ADDI, .rd = 0, .imm = 5);
    RECORD(g, ADD, .predicate = ODD, .predicate_negated = true);
    guest_set(g, 20, npu_float_bits(0.25F));
    EMIT(g, FMV_W_X, .rd = 20, .rs1 = 20);
    EMIT(g, CSRRWI, .rs1 = NPU_RUP, .imm = NPU_CSR_FRM);
    ON_LANES(g, FCVT_S_W, .rd = 5, .rs1 = ID);
    ON_LANES(g, FMADD_S, .rd = 5, .rs1 = 20, .rs2 = 5, .rs3 = 20,
             .scalar_sources = NPU_SCALAR_RS1 | NPU_SCALAR_RS3);
    RECORD(g, FCVT_W_S, .rs1 = 5, .rounding = NPU_DYNAMIC);
    ON_LANES(g, ACC_WRITE, .rs1 = ID, .imm = 63, .predicate = ODD);
    RECORD(g, ACC_READ, .imm = 63);
    const uint32_t *results = results_on_every_host(g);
    for (uint32_t pe = 0; pe < 16; pe++) {
        expect(results[16 + pe], pe + (pe % 2 ? 200 : 100), "a predicate", pe);
        expect(results[32 + pe], pe % 2 ? pe + 200 : 0, "a negated predicate", pe);
        expect(results[48 + pe], pe / 4 + 1, "rounding up", pe);
        expect(results[64 + pe], pe % 2 ? pe : 0, "an accumulator", pe);
    }
    guest_free(g);
}
END_TEST

START_TEST(shifts_take_from_the_named_side)
{
    guest *g = guest_with_operands(8);
    for (npu_op op = NPU_OP_SHIFT_N; op <= NPU_OP_SHIFT_W; op++) {
        ON_LANES(g, ADDI, .rd = RESULT, .rs1 = ID, .imm = 1);
        record(g, (npu_insn){.op = op, .rd = RESULT, .rs1 = RESULT});
    }
    const uint32_t *results = results_on_every_host(g);
    for (uint32_t pe = 0; pe < 64; pe++) {
        expect(results[pe], pe / 8 > 0 ? pe - 8 + 1 : 0, "shift.n", pe);
        expect(results[64 + pe], pe / 8 < 7 ? pe + 8 + 1 : 0, "shift.s", pe);
        expect(results[128 + pe], pe % 8 < 7 ? pe + 1 + 1 : 0, "shift.e", pe);
        expect(results[192 + pe], pe % 8 > 0 ? pe - 1 + 1 : 0, "shift.w", pe);
    }
    guest_free(g);
}
END_TEST

static uint32_t extreme_or_nan(uint32_t a, uint32_t b, bool greater)
{
    float x = npu_bits_float(a), y = npu_bits_float(b);
    if (isnan(x) || isnan(y))
        return 0x7fc00000;
    return (x < y || (x == y && signbit(x))) == greater ? b : a;
}

START_TEST(a_nan_wins_in_fminm_and_fmaxm)
{
    guest *g = guest_with_operands(SIZE);
    RECORD(g, FMINM_S, .rs1 = 1, .rs2 = 2);
    RECORD(g, FMAXM_S, .rs1 = 1, .rs2 = 2);
    RECORD(g, REDUCE_FMINM, .rs1 = 1, .imm = 1);
    RECORD(g, REDUCE_FMAXM, .rs1 = 1, .imm = 1);
    const uint32_t *results = results_on_every_host(g);
    size_t nans = 0;
    for (size_t greater = 0; greater < 2; greater++) {
        for (size_t pe = 0; pe < PES; pe++) {
            const uint32_t *own = &g->constants[3 * pe], *other = &g->constants[3 * (pe ^ 1)];
            expect(results[greater * PES + pe], extreme_or_nan(own[0], own[1], greater), "pair",
                   pe);
            expect(results[(2 + greater) * PES + pe], extreme_or_nan(own[0], other[0], greater),
                   "reduction", pe);
            nans += isnan(npu_bits_float(own[0])) != 0;
        }
    }
    ck_assert_uint_gt(nans, 0);
    guest_free(g);
}
END_TEST

static uint32_t tree(npu_op op, const uint32_t *triples, size_t count)
{
    if (count == 1)
        return triples[0];
    uint32_t a = tree(op, triples, count / 2);
    uint32_t b = tree(op, triples + count / 2 * 3, count / 2);
    switch (op) {
    case NPU_OP_REDUCE_ADD: return a + b;
    case NPU_OP_REDUCE_MIN: return (uint32_t)npu_min((int32_t)a, (int32_t)b);
    case NPU_OP_REDUCE_MAX: return (uint32_t)npu_max((int32_t)a, (int32_t)b);
    case NPU_OP_REDUCE_FADD: return npu_float_bits(npu_bits_float(a) + npu_bits_float(b));
    case NPU_OP_REDUCE_FMIN: return npu_float_bits(fminf(npu_bits_float(a), npu_bits_float(b)));
    case NPU_OP_REDUCE_FMAX: return npu_float_bits(fmaxf(npu_bits_float(a), npu_bits_float(b)));
    default: return extreme_or_nan(a, b, op == NPU_OP_REDUCE_FMAXM);
    }
}

static void check_reductions(int size)
{
    size_t pes = (size_t)size * size;
    guest *g = guest_with_operands(size);
    uint64_t seed = 5;
    for (size_t pe = 0; pe < pes; pe++)
        g->constants[3 * pe] = npu_float_bits((float)(int32_t)guest_random(&seed) * 1e-6F);
    for (npu_op op = NPU_OP_REDUCE_ADD; op <= NPU_OP_REDUCE_FMAXM; op++)
        for (int bits = 0; pes >> bits; bits++)
            record(g, (npu_insn){.op = op, .rd = RESULT, .rs1 = 1, .imm = bits});
    const uint32_t *results = results_on_every_host(g);
    for (npu_op op = NPU_OP_REDUCE_ADD; op <= NPU_OP_REDUCE_FMAXM; op++)
        for (size_t span = 1; span <= pes; span *= 2)
            for (size_t pe = 0; pe < pes; pe++)
                expect(*results++, tree(op, &g->constants[pe / span * span * 3], span),
                       npu_op_table[op].mnemonic, pe);
    guest_free(g);
}

START_TEST(reductions_are_balanced_trees)
{
    check_reductions(4);
    check_reductions(SIZE);
}
END_TEST

static uint32_t quantized(uint32_t bits, int zero, int least, int most)
{
    double x = npu_bits_float(bits);
    return (uint32_t)(int)(isnan(x) ? least : fmin(fmax(rint(x) + zero, least), most));
}

static uint32_t stored_value(npu_op op, uint32_t value)
{
    if (op == NPU_OP_FSQ_B)
        return quantized(value, -3, -128, 127);
    return op == NPU_OP_FSQ_BU ? quantized(value, -3, 0, 255) : value;
}

static uint32_t loaded_value(npu_op op, uint32_t value)
{
    switch (op) {
    case NPU_OP_LB: return (uint32_t)(int8_t)value;
    case NPU_OP_LH: return (uint32_t)(int16_t)value;
    case NPU_OP_FLH: return value | 0xffff0000;
    case NPU_OP_FLQ_B: return npu_float_bits((int8_t)value);
    case NPU_OP_FLQ_BU: return npu_float_bits((uint8_t)value);
    default: return value;
    }
}

/* Stores operand 1 in two words, lets odd PEs store operand 2 over part, and loads both back. */
static void check_access(npu_op store, npu_op load, uint32_t bytes, bool scattered)
{
    guest *g = guest_with_operands(16);
    guest_set(g, 20, NPU_LRM_WINDOW + 100);
    guest_set(g, 21, (uint32_t)-3);
    EMIT(g, QZERO, .rs1 = 21);
    ON_LANES(g, SLLI, .rd = 20, .rs1 = ID, .imm = 3);
    uint8_t scalar = scattered ? 0 : NPU_SCALAR_RS1;
    int32_t offset = 8 - (int32_t)bytes;
    ON_LANES(g, SW, .rs1 = 20, .rs2 = 1, .imm = 4, .scalar_sources = scalar);
    npu_insn access = {.rd = RESULT, .rs1 = 20, .rs2 = 2, .imm = offset, .scalar_sources = scalar};
    access.on_lanes = true;
    access.op = load;
    npu_insn predicated = access;
    predicated.op = store;
    predicated.predicate = ODD;
    guest_emit(g, predicated);
    record(g, access);
    RECORD(g, LW, .rs1 = 20, .imm = 4, .scalar_sources = scalar);
    const uint32_t *results = results_on_every_host(g);
    uint32_t bit = 32 - 8 * bytes;
    for (size_t pe = 0; pe < 256; pe++) {
        uint32_t word = g->constants[3 * pe];
        if (pe % 2)
            word = (word & ((1U << bit) - 1)) | stored_value(store, g->constants[3 * pe + 1])
                                                    << bit;
        expect(results[256 + pe], word, npu_op_table[store].mnemonic, pe);
        expect(results[pe], loaded_value(load, word >> bit), npu_op_table[load].mnemonic, pe);
    }
    guest_free(g);
}

START_TEST(loads_and_stores_reach_each_pes_own_bytes)
{
    for (int scattered = 0; scattered < 2; scattered++) {
        check_access(NPU_OP_SB, NPU_OP_LB, 1, scattered);
        check_access(NPU_OP_SB, NPU_OP_LBU, 1, scattered);
        check_access(NPU_OP_SH, NPU_OP_LH, 2, scattered);
        check_access(NPU_OP_SH, NPU_OP_LHU, 2, scattered);
        check_access(NPU_OP_SW, NPU_OP_LW, 4, scattered);
        check_access(NPU_OP_FSH, NPU_OP_FLH, 2, scattered);
        check_access(NPU_OP_FSW, NPU_OP_FLW, 4, scattered);
        check_access(NPU_OP_FSQ_B, NPU_OP_FLQ_B, 1, scattered);
        check_access(NPU_OP_FSQ_BU, NPU_OP_FLQ_BU, 1, scattered);
    }
}
END_TEST

/* The host stores a table once for all PEs, until one of them writes to it. */
START_TEST(a_table_is_looked_up_before_and_after_a_store)
{
    enum { WORDS = 16, SIDE = 8, LANES = SIDE * SIDE, AT = 128 };
    guest *g = guest_with_operands(SIDE);
    npu_pattern table = {.element_bytes = 4,
                         .lane_bits = 6,
                         .repeat = 1,
                         .lanes = {1, {{.count = LANES}}},
                         .inner = {1, {{.count = WORDS, .stride = 4}}}};
    npu_pattern_encode(g->constants + 3 * (size_t)LANES, &table);
    guest_set(g, 21, NPU_OCM_WINDOW);
    for (uint32_t i = 0; i < WORDS; i++) {
        guest_set(g, 22, 0x43424140 + 0x04040404 * i);
        EMIT(g, SW, .rs1 = 21, .rs2 = 22, .imm = (int32_t)(4 * i));
    }
    guest_set(g, 22, AT);
    EMIT(g, FILL, .rs1 = 11, .rs2 = 21, .rs3 = 22);
    EMIT(g, WAIT_FLOW, .imm = 0);
    ON_LANES(g, ANDI, .rd = 20, .rs1 = 1, .imm = 4 * WORDS - 1);
    RECORD(g, LBU, .rs1 = 20, .imm = AT);
    ON_LANES(g, SB, .rs1 = 20, .rs2 = ID, .imm = AT, .predicate = ODD);
    RECORD(g, LBU, .rs1 = 20, .imm = AT);
    const uint32_t *results = results_on_every_host(g);
    for (size_t pe = 0; pe < LANES; pe++) {
        uint32_t entry = 0x40 + g->constants[3 * pe] % (4 * WORDS);
        expect(results[pe], entry, "a lookup", pe);
        expect(results[LANES + pe], pe % 2 ? (uint32_t)pe : entry, "a lookup after a store", pe);
    }
    guest_free(g);
}
END_TEST

/* Only the odd PEs act, and of those only PE `bad` has a divisor of 0, or a test at its limit. */
static void check_trap(npu_op op, uint32_t bad, const char *message, bool threads)
{
    guest *g = guest_with_operands(SIZE);
    guest_set(g, 20, bad);
    ON_LANES(g, XOR, .rd = OTHER, .rs1 = ID, .rs2 = 20, .scalar_sources = NPU_SCALAR_RS2);
    if (op == NPU_OP_TRAP_GEU)
        ON_LANES(g, SLTIU, .rd = OTHER, .rs1 = OTHER, .imm = 1);
    guest_emit(g, (npu_insn){.op = op,
                             .rd = RESULT,
                             .rs1 = ID,
                             .rs2 = OTHER,
                             .rs3 = op == NPU_OP_TRAP_GEU ? ODD : 0,
                             .on_lanes = true,
                             .predicate = ODD});
    guest_exit(g, 0);
    g->options.divides_at_once = true;
    if (threads)
        ck_assert_int_eq(npu_crew_create(&g->options.crew, 2, &g->err), NPU_OK);
    ck_assert_int_eq(guest_run(g), message ? NPU_ERR_FAULT : NPU_OK);
    ck_assert_msg(!message || strstr(g->err.message, message), "%s", g->err.message);
    guest_free(g);
}

START_TEST(only_a_pe_that_acts_can_trap)
{
    for (int threads = 0; threads < 2; threads++) {
        for (npu_op op = NPU_OP_TRAP_GEU; op <= NPU_OP_REMU_TRAP; op++) {
            check_trap(op, 1000, NULL, threads);
            check_trap(op, 1001,
                       op == NPU_OP_TRAP_GEU ? "PE 1001 traps, since 1 is not below 1"
                                             : "PE 1001 divides by 0",
                       threads);
        }
    }
}
END_TEST

START_TEST(a_work_item_cannot_use_a_trapping_instruction)
{
    guest *g = guest_new(4);
    guest_launch(
        g, (npu_launch_descriptor){.dims = 1, .global_size = {4, 1, 1}, .local_size = {4, 1, 1}});
    ON_LANES(g, DIV_TRAP, .rd = RESULT);
    ck_assert_int_eq(guest_run(g), NPU_ERR_FAULT);
    ck_assert_msg(strstr(g->err.message, "a work-item cannot execute"), "%s", g->err.message);
    guest_free(g);
}
END_TEST

START_TEST(special_functions_are_the_same_on_every_host)
{
    guest *g = guest_with_operands(SIZE);
    RECORD(g, FEXP_S, .rs1 = 1);
    RECORD(g, FLOG_S, .rs1 = 1);
    for (npu_rounding mode = NPU_RNE; mode <= NPU_RMM; mode++)
        RECORD(g, FROUND_S, .rs1 = 1, .rounding = mode);
    double (*const roundings[])(double) = {rint, trunc, floor, ceil, round};
    const uint32_t *results = results_on_every_host(g);
    for (size_t pe = 0; pe < PES; pe++) {
        float x = npu_bits_float(g->constants[3 * pe]);
        expect(results[pe], npu_single_result(npu_exp(x)), "fexp.s", pe);
        expect(results[PES + pe], npu_single_result(npu_log(x)), "flog.s", pe);
        for (size_t mode = 0; mode < NPU_COUNT(roundings); mode++)
            expect(results[(2 + mode) * PES + pe], npu_single_result((float)roundings[mode](x)),
                   "fround.s", pe);
    }
    guest_free(g);
}
END_TEST

static void expect_within_2_places(float actual, double exact, const char *what, float x)
{
    double place = ldexp(1, (int)npu_max(ilogb(exact), -126) - 23);
    if (isnan(exact) ? !isnan(actual)
                     : actual != (float)exact && !(fabs(actual - exact) <= 2 * place))
        ck_abort_msg("%s(%a) is %a, not %a", what, x, actual, exact);
}

static void check_exp_and_log(float x)
{
    expect_within_2_places(npu_exp(x), exp((double)x), "exp", x);
    expect_within_2_places(npu_log(x), log((double)x), "log", x);
}

START_TEST(exp_and_log_are_within_2_units_in_the_last_place)
{
    const float corners[] = {0,   -0.0F,     1,      INFINITY, -INFINITY,
                             NAN, 0x1p-149F, 88.72F, 88.73F,   -104};
    for (size_t i = 0; i < NPU_COUNT(corners); i++)
        check_exp_and_log(corners[i]);
    for (uint64_t bits = 0; bits <= UINT32_MAX; bits += 1021)
        check_exp_and_log(npu_bits_float((uint32_t)bits));
    ck_assert(npu_exp(0) == 1 && npu_log(1) == 0);
}
END_TEST

NPU_RUN_TESTS("lanes", every_computation_matches_the_control_core,
              predicates_scalars_and_dynamic_rounding_apply, shifts_take_from_the_named_side,
              a_nan_wins_in_fminm_and_fmaxm, reductions_are_balanced_trees,
              loads_and_stores_reach_each_pes_own_bytes,
              a_table_is_looked_up_before_and_after_a_store, only_a_pe_that_acts_can_trap,
              a_work_item_cannot_use_a_trapping_instruction,
              special_functions_are_the_same_on_every_host,
              exp_and_log_are_within_2_units_in_the_last_place)
