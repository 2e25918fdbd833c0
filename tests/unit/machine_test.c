/* The machine's events, faults and timing-only runs. */
#include "base/math.h"
#include "isa/descriptor.h"
#include "isa/descriptor_codec.h"
#include "mem/external.h"
#include "tests/unit/guest.h"
#include "tests/unit/run_tests.h"

static void expect_failure(guest *g, npu_status status, const char *words)
{
    ck_assert_int_eq(guest_run(g), status);
    ck_assert_msg(strstr(g->err.message, words), "'%s' lacks '%s'", g->err.message, words);
}

START_TEST(the_exit_status_is_the_callers_to_judge)
{
    guest *g = guest_new(4);
    guest_exit(g, 0x107);
    ck_assert_int_eq(guest_run(g), NPU_OK);
    ck_assert_int_eq(npu_machine_exit_status(g->machine), 7);
    ck_assert_ptr_null(npu_machine_memory(g->machine, NPU_TEXT_BASE, 4));
    ck_assert_ptr_null(npu_machine_memory(g->machine, GUEST_DATA + 1, GUEST_DATA_BYTES));
    guest_free(g);
}
END_TEST

static void expect_event(const npu_event *event, npu_event_kind kind, int writes, int first,
                         int second)
{
    ck_assert_int_eq(event->kind, kind);
    ck_assert_int_eq(event->writes, writes);
    ck_assert_int_eq(event->reads[0], first);
    ck_assert_int_eq(event->reads[1], second);
}

START_TEST(events_name_their_kind_registers_and_work_in_both_modes)
{
    guest *g = guest_new(8);
    EMIT(g, LUI, .rd = 1, .imm = (int32_t)NPU_OCM_WINDOW);
    EMIT(g, FSW, .rs1 = 1, .rs2 = 0);
    EMIT(g, FDIV_S, .rd = 1, .rs1 = 2, .rs2 = 3);
    EMIT(g, BNE, .imm = 8);
    EMIT(g, BEQ, .imm = 4);
    ON_LANES(g, FMUL_S, .rd = 1, .rs1 = 2, .rs2 = 3, .scalar_sources = NPU_SCALAR_RS2);
    ON_LANES(g, LH, .rd = 1, .rs1 = 2, .predicate = 9);
    ON_LANES(g, REDUCE_ADD, .rd = 1, .rs1 = 1, .imm = 4);
    EMIT(g, WAIT_LOAD, .imm = 3);
    guest_exit(g, 0);
    for (int timing_only = 0; timing_only < 2; timing_only++) {
        g->options.timing_only = timing_only;
        ck_assert_int_eq(guest_run(g), NPU_OK);
        const npu_event *events = g->events;
        ck_assert_uint_eq(g->event_count, 14);
        expect_event(&events[0], NPU_EVENT_SCALAR, 1, 0, 0);
        expect_event(&events[1], NPU_EVENT_OCM_ACCESS, 0, 1, 32);
        expect_event(&events[2], NPU_EVENT_DIVIDE, 33, 34, 35);
        expect_event(&events[3], NPU_EVENT_SCALAR, 0, 0, 0);
        expect_event(&events[4], NPU_EVENT_JUMP, 0, 0, 0);
        expect_event(&events[5], NPU_EVENT_LANE_FLOAT, 0, 0, 35);
        ck_assert_uint_eq(events[5].work.operations, 64);
        expect_event(&events[6], NPU_EVENT_LANE_MEMORY, 0, 0, 0);
        ck_assert_uint_eq(events[6].pc, NPU_TEXT_BASE + 28);
        ck_assert_uint_eq(events[6].work.lrm_bytes, 128);
        /* Four blocks of 2 rows by 8: 1 + 7 hops each way, over 15 links, and 4 levels of
         * additions. */
        expect_event(&events[7], NPU_EVENT_LANE_LINK, 0, 0, 0);
        ck_assert_uint_eq(events[7].work.steps, 16 + 4 + 2);
        ck_assert_uint_eq(events[7].work.operations, 120);
        expect_event(&events[8], NPU_EVENT_WAIT_LOAD, 0, 0, 0);
        ck_assert_uint_eq(events[8].value, 3);
    }
    guest_free(g);
}
END_TEST

START_TEST(a_fault_names_its_address_instruction_and_region)
{
    guest *g = guest_new(4);
    EMIT(g, ADDI, .rd = 5, .imm = 1);
    EMIT(g, REGION, .rs1 = 5);
    EMIT(g, LW, .rd = 10, .rs1 = 5, .imm = 7);
    ck_assert_int_eq(guest_run(g), NPU_ERR_FAULT);
    ck_assert_str_eq(g->err.message, "at 0x00010008 (lw a0, 7(t0)) in region 'layer': the 4 bytes "
                                     "at 0x00000008 are outside the program's memory");
    ck_assert_uint_eq(g->event_count, 2);
    guest_free(g);
}
END_TEST

#define LANE .on_lanes = true
#define SCALAR_BASE LANE, .rs1 = 1, .scalar_sources = NPU_SCALAR_RS1

/* x1 holds `value`, on the control core and on each PE. */
static const struct {
    uint32_t value;
    npu_insn insn;
    const char *message;
} faults[] = {
    {NPU_TEXT_BASE, {NPU_OP_SW, .rs1 = 1}, "read-only"},
    {NPU_DESCRIPTOR_BASE, {NPU_OP_AMOADD_W, .rs1 = 1}, "read-only"},
    {GUEST_DATA + GUEST_DATA_BYTES - 3, {NPU_OP_LW, .rs1 = 1}, "outside"},
    {GUEST_DATA + 2, {NPU_OP_LR_W, .rs1 = 1}, "not aligned"},
    {NPU_LRM_WINDOW, {NPU_OP_LB, .rs1 = 1}, "only lanes"},
    {NPU_LRM_WINDOW - 4, {NPU_OP_LW, .rs1 = 1}, "OCM"},
    {GUEST_DATA, {NPU_OP_JALR, .rs1 = 1}, "no code"},
    {NPU_TEXT_BASE + 2, {NPU_OP_JALR, .rs1 = 1}, "aligned"},
    {0, {NPU_OP_JALR, .rs1 = 1}, "no code"},
    {0, {NPU_OP_ADDI, .rd = 1}, "no code"},
    {0, {NPU_OP_JAL, .imm = 0}, "still running after 1000 instructions"},
    {0, {NPU_OP_EBREAK, .imm = 0}, "breakpoint"},
    {0, {NPU_OP_ECALL, .imm = 0}, "no system call 0"},
    {0, {NPU_OP_CSRRS, .imm = 0x300}, "no CSR 0x300"},
    {0, {NPU_OP_CSRRW, .imm = NPU_CSR_INSTRET}, "read-only"},
    {2, {NPU_OP_REGION, .rs1 = 1}, "no region 2"},
    {16, {NPU_OP_LANE_READ, .rs1 = 1}, "no PE 16"},
    {0, {NPU_OP_FILL, .rs1 = 1}, "descriptor"},
    {NPU_DESCRIPTOR_BASE + 1, {NPU_OP_MAC, .rs1 = 1}, "aligned"},
    {0, {NPU_OP_REDUCE_ADD, LANE, .imm = 5}, "over 32 PEs"},
    {2, {NPU_OP_LW, SCALAR_BASE}, "not aligned"},
    {4096, {NPU_OP_SB, SCALAR_BASE}, "outside the 4096 bytes"},
    {4096, {NPU_OP_SB, LANE, .rs1 = 1}, "PE 0: LRM address 0x1000"},
};

START_TEST(each_misuse_is_a_fault_that_says_what_it_is)
{
    for (size_t i = 0; i < NPU_COUNT(faults); i++) {
        guest *g = guest_new(4);
        g->budget.instructions = 1000;
        guest_set(g, 1, faults[i].value);
        EMIT(g, ADDI, .rd = 1, SCALAR_BASE);
        guest_emit(g, faults[i].insn);
        expect_failure(g, NPU_ERR_FAULT, faults[i].message);
        guest_free(g);
    }
}
END_TEST

START_TEST(a_reserved_rounding_mode_and_a_lone_prefix_are_faults)
{
    guest *g = guest_new(4);
    EMIT(g, CSRRWI, .rs1 = 5, .imm = NPU_CSR_FRM);
    EMIT(g, FADD_S, .rounding = NPU_DYNAMIC);
    expect_failure(g, NPU_ERR_FAULT, "frm is 5");
    g->code[1] = NPU_PREFIX_OPCODE;
    expect_failure(g, NPU_ERR_FAULT, "0x0000000b is not an instruction");
    guest_free(g);
}
END_TEST

static void expect_full_run_only(guest *g)
{
    guest_exit(g, 0);
    guest_results(g);
    g->options.timing_only = true;
    expect_failure(g, NPU_ERR_UNSUPPORTED, "run it in full");
    guest_free(g);
}

START_TEST(timing_only_refuses_to_read_what_it_skipped)
{
    guest *g = guest_new(4);
    EMIT(g, LANE_READ, .rd = 1);
    expect_full_run_only(g);

    g = guest_new(4);
    guest_set(g, 1, NPU_OCM_WINDOW);
    EMIT(g, LW, .rd = 1, .rs1 = 1);
    expect_full_run_only(g);

    g = guest_new(4);
    npu_dma_encode(g->constants, &(npu_dma_descriptor){.run_bytes = 8, .count = {1, 1, 1}});
    guest_set(g, 1, NPU_DESCRIPTOR_BASE);
    guest_set(g, 2, GUEST_DATA + 16);
    EMIT(g, DMA_STORE, .rs1 = 1, .rs3 = 2);
    EMIT(g, WAIT_STORE, .imm = 0);
    EMIT(g, LW, .rs1 = 2, .imm = -4);
    EMIT(g, LW, .rs1 = 2, .imm = 8);
    EMIT(g, LW, .rs1 = 2, .imm = -3);
    g->options.timing_only = true;
    expect_failure(g, NPU_ERR_UNSUPPORTED, "-3(sp)");
    g->options.timing_only = false;
    expect_full_run_only(g);
}
END_TEST

START_TEST(random_instructions_never_harm_the_host)
{
    uint64_t seed = 1;
    guest *g = guest_new(4);
    g->program.info.hw.structure.ocm_bytes = 256 << 10;
    g->budget.instructions = 200;
    for (int round = 0; round < 500; round++) {
        g->size = 0;
        g->options.timing_only = round % 4 == 0;
        for (int i = 0; i < 40; i++) {
            npu_op op = guest_random(&seed) % NPU_OPS;
            guest_emit(g, guest_random_insn(op, npu_op_table[op].place & NPU_PLACE_LANES, &seed));
        }
        ck_assert_int_ne(guest_run(g), NPU_OK);
        ck_assert_ptr_nonnull(strstr(g->err.message, "in region"));
    }
    guest_free(g);
}
END_TEST

START_TEST(unaligned_bytes_are_copied_only_where_a_core_may_read_words)
{
    _Alignas(4) static const char file[] = "-weights";
    npu_external external;
    npu_error err = {0};
    ck_assert_int_eq(npu_external_init(&external, 2, &err), NPU_OK);
    ck_assert_int_eq(npu_external_add(&external, NPU_TEXT_BASE, 8, file + 1, 8, 0, &err), NPU_OK);
    ck_assert_int_eq(npu_external_add(&external, NPU_TENSOR_BASE, 8, file + 1, 8, 0, &err), NPU_OK);
    ck_assert_uint_eq((uintptr_t)external.pieces[0].bytes % 4, 0);
    ck_assert_mem_eq(external.pieces[0].bytes, file + 1, 8);
    ck_assert_ptr_eq(external.pieces[1].bytes, file + 1);
    npu_external_release(&external);
}
END_TEST

NPU_RUN_TESTS("machine", unaligned_bytes_are_copied_only_where_a_core_may_read_words,
              the_exit_status_is_the_callers_to_judge,
              events_name_their_kind_registers_and_work_in_both_modes,
              a_fault_names_its_address_instruction_and_region,
              each_misuse_is_a_fault_that_says_what_it_is,
              a_reserved_rounding_mode_and_a_lone_prefix_are_faults,
              timing_only_refuses_to_read_what_it_skipped, random_instructions_never_harm_the_host)
