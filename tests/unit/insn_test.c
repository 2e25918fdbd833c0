/* The instruction table, and the encoder, decoder, disassembler and manual that derive from it. */
#include <stdlib.h>

#include "base/math.h"
#include "isa/disassemble.h"
#include "isa/encoding.h"
#include "tests/unit/guest.h"
#include "tests/unit/manual.h"
#include "tests/unit/run_tests.h"

START_TEST(no_two_rows_match_one_word)
{
    for (const npu_op_info *a = npu_op_table; a < npu_op_table + NPU_OPS; a++) {
        ck_assert_msg(!(a->bits & ~a->mask), "%s has a bit in an operand", a->mnemonic);
        ck_assert_uint_ne(a->bits & 0x7f, NPU_PREFIX_OPCODE);
        for (const npu_op_info *b = npu_op_table; b < a; b++)
            if (!((a->bits ^ b->bits) & a->mask & b->mask))
                ck_abort_msg("%s clashes with %s", a->mnemonic, b->mnemonic);
    }
}
END_TEST

/* Flipping any bit gives no instruction, or another that encodes so and is written differently. */
static void check_neighbours(const npu_insn *insn)
{
    uint32_t words[2] = {0};
    size_t count = npu_insn_encode(words, insn);
    ck_assert_uint_eq(count, insn->on_lanes ? 2 : 1);
    npu_insn_text text = npu_disassemble(insn);
    for (size_t bit = 0; bit < count * 32; bit++) {
        uint32_t flipped[2] = {words[0], words[1]};
        flipped[bit / 32] ^= 1U << bit % 32;
        npu_insn other;
        uint32_t again[2];
        size_t read = npu_insn_decode(&other, flipped, count);
        if (read &&
            (npu_insn_encode(again, &other) != read || memcmp(again, flipped, read * 4) != 0 ||
             strcmp(npu_disassemble(&other).text, text.text) == 0))
            ck_abort_msg("bit %zu of %s is lost", bit, text.text);
    }
}

START_TEST(every_row_round_trips_and_every_bit_shows)
{
    uint64_t seed = 1;
    for (npu_op op = 0; op < NPU_OPS; op++)
        for (int i = 0; i < 20; i++) {
            bool on_lanes = i % 2;
            if (!(npu_op_table[op].place & (on_lanes ? NPU_PLACE_LANES : NPU_PLACE_CORE)))
                continue;
            npu_insn insn = guest_random_insn(op, on_lanes, &seed);
            ck_assert_int_eq(insn.op, op);
            check_neighbours(&insn);
        }
}
END_TEST

START_TEST(what_does_not_fit_is_refused)
{
    const npu_insn refused[] = {
        {NPU_OP_ADDI, .imm = 2048},
        {NPU_OP_SW, .imm = -2049},
        {NPU_OP_BEQ, .imm = 4096},
        {NPU_OP_JAL, .imm = 3},
        {NPU_OP_LUI, .imm = 1},
        {NPU_OP_SLLI, .imm = 32},
        {NPU_OP_WAIT_LOAD, .imm = 256},
        {NPU_OP_ADD, .rd = 32},
        {NPU_OP_FADD_S, .rounding = 5},
        {NPU_OP_FEXP_S, .on_lanes = false},
        {NPU_OP_JAL, .on_lanes = true},
        {NPU_OP_ADDI, .on_lanes = true, .scalar_sources = NPU_SCALAR_RS2},
        {NPU_OP_ADD, .on_lanes = true, .predicate_negated = true},
        {NPU_OPS, .imm = 0},
    };
    for (size_t i = 0; i < NPU_COUNT(refused); i++) {
        uint32_t words[2];
        ck_assert_msg(npu_insn_encode(words, &refused[i]) == 0, "case %zu was encoded", i);
    }
}
END_TEST

/* The words are clang's, for the `.insn` lines in the manual. */
START_TEST(array_instructions_read_as_the_manual_says)
{
    const struct {
        uint32_t words[2];
        const char *text;
    } cases[] = {
        {{0x0010228b, 0x10c58553}, "@!t0 fmul.s fa0, fa1, $fa2, rne"},
        {{0x60b546db}, "mac a0, a1, a2, a3"},
    };
    for (size_t i = 0; i < NPU_COUNT(cases); i++) {
        npu_insn insn;
        ck_assert_uint_gt(npu_insn_decode(&insn, cases[i].words, 2), 0);
        npu_insn_text text = npu_disassemble(&insn);
        ck_assert_str_eq(text.text, cases[i].text);
    }
}
END_TEST

/* All that RISC-V's own manual does not give for a control core. */
static void print_manual_table(FILE *out)
{
    fputs("| Runs on | Instructions and their words |\n|---|---|\n", out);
    for (int lanes = 0; lanes < 2; lanes++) {
        const char *before = lanes ? "| Lanes | " : "| The control core | ";
        for (const npu_op_info *info = npu_op_table; info < npu_op_table + NPU_OPS; info++) {
            if (lanes ? info->place != NPU_PLACE_LANES : info->op_class != NPU_CLASS_ARRAY)
                continue;
            fprintf(out, "%s`%s` %08x", before, info->mnemonic, info->bits);
            before = ", ";
        }
        fputs(" |\n", out);
    }
}

START_TEST(the_manuals_table_is_current)
{
    assert_page_ends_with("docs/isa.md", print_manual_table, "insn_test");
}
END_TEST

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "--table") == 0) {
        print_manual_table(stdout);
        return 0;
    }
    const TTest *tests[] = {no_two_rows_match_one_word, every_row_round_trips_and_every_bit_shows,
                            what_does_not_fit_is_refused,
                            array_instructions_read_as_the_manual_says,
                            the_manuals_table_is_current};
    return npu_run_tests("insn", tests, sizeof tests / sizeof(const TTest *));
}
