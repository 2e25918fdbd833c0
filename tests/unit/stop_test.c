/* The machine stops where it should, and a run that stops and goes on equals an unbroken one. */
#include "base/math.h"
#include "isa/abi.h"
#include "isa/descriptor_codec.h"
#include "sim/timing/timing.h"
#include "tests/unit/guest.h"
#include "tests/unit/run_tests.h"

enum { SLOT = 3, VALUE, SUM, ROUND, ROUNDS, DESCRIPTOR, CORE };
enum { SLOT_BYTES = 1024, RESULT_BYTES = 4 * SLOT_BYTES, ROUND_COUNT = 40 };

typedef struct {
    guest *guest;
    npu_timing *timing;
    npu_arena arena;
    npu_profile profile;
} timed_run;

static timed_run begin(guest *g)
{
    timed_run run = {.guest = g};
    const npu_hw *hw = &g->program.info.hw;
    ck_assert(!npu_timing_create(&run.timing, hw, 2, true, &g->err));
    ck_assert(
        !npu_machine_create(&g->machine, guest_program(g), &hw->structure, &g->options, &g->err));
    return run;
}

static npu_stop go_on(timed_run *run, npu_budget budget)
{
    guest *g = run->guest;
    npu_stop stop;
    npu_status status =
        npu_machine_run_until(g->machine, npu_timing_sink(run->timing), budget, &stop, &g->err);
    if (status != NPU_OK)
        ck_abort_msg("%s", g->err.message);
    return stop;
}

static void release(timed_run *run)
{
    npu_arena_free(&run->arena);
    npu_timing_free(run->timing);
    guest_free(run->guest);
}

static uint32_t *data_of(const timed_run *run)
{
    return npu_machine_memory(run->guest->machine, GUEST_DATA, RESULT_BYTES);
}

/* Each core sums readings of the clock, between transfers that contend and barriers. A launch then
 * counts in a loop. `marker` is a breakpoint or an instruction that does nothing. */
static guest *busy_guest(int cores, bool steady_state, npu_op marker)
{
    guest *g = guest_new(4);
    g->program.info.hw.structure.num_cores = cores;
    g->program.info.steady_state = steady_state;
    npu_dma_encode(g->constants, &(npu_dma_descriptor){.run_bytes = 512, .count = {1, 1, 1}});
    guest_set(g, DESCRIPTOR, NPU_DESCRIPTOR_BASE);
    guest_set(g, ROUNDS, ROUND_COUNT);
    guest_set(g, SLOT, GUEST_DATA);
    EMIT(g, CSRRS, .rd = CORE, .imm = NPU_CSR_MHARTID);
    EMIT(g, SLLI, .rd = VALUE, .rs1 = CORE, .imm = npu_log2(SLOT_BYTES));
    EMIT(g, ADD, .rd = SLOT, .rs1 = SLOT, .rs2 = VALUE);
    size_t loop = g->size;
    EMIT(g, BARRIER, .imm = 0);
    EMIT(g, DMA_LOAD, .rs1 = DESCRIPTOR, .rs3 = SLOT);
    ON_LANES(g, ADDI, .rd = VALUE, .rs1 = VALUE, .imm = 3);
    guest_emit(g, (npu_insn){.op = marker});
    EMIT(g, WAIT_LOAD, .imm = 0);
    EMIT(g, CSRRS, .rd = VALUE, .imm = NPU_CSR_CYCLE);
    EMIT(g, ADD, .rd = SUM, .rs1 = SUM, .rs2 = VALUE);
    EMIT(g, LANE_READ, .rd = VALUE, .imm = VALUE);
    EMIT(g, SW, .rs1 = SLOT, .rs2 = SUM);
    EMIT(g, SW, .rs1 = SLOT, .rs2 = VALUE, .imm = 4);
    guest_repeat(g, loop, ROUND, 1, ROUNDS);
    guest_launch(
        g, (npu_launch_descriptor){.dims = 1, .global_size = {48, 1, 1}, .local_size = {16, 1, 1}});
    guest_set(g, ROUND, 0);
    guest_set(g, ROUNDS, ROUND_COUNT);
    guest_repeat(g, g->size, ROUND, 1, ROUNDS);
    EMIT(g, JALR, .rs1 = NPU_RA);
    return g;
}

/* Each stop adds `step` to the budget. Returns how many stops there were before the exit. */
static int run_in_steps(timed_run *run, npu_budget step, npu_stop_reason expected)
{
    int stops = 0;
    npu_budget budget = step;
    for (npu_stop stop; (stop = go_on(run, budget)).reason != NPU_STOP_EXIT; stops++) {
        if (stop.reason != expected)
            ck_abort_msg("stop %d has reason %d", stops, stop.reason);
        budget.instructions += step.instructions;
        budget.cycle += step.cycle;
    }
    ck_assert(!npu_timing_finish(run->timing, &run->profile, &run->arena, &run->guest->err));
    return stops;
}

static void require_same(const timed_run *a, const timed_run *b)
{
    const npu_profile *x = &a->profile, *y = &b->profile;
    ck_assert_uint_eq(x->cycles, y->cycles);
    ck_assert_mem_eq(x->regions, y->regions, x->core_count * x->region_count * sizeof *x->regions);
    ck_assert_uint_eq(x->bin_count, y->bin_count);
    ck_assert_mem_eq(x->bins, y->bins, x->bin_count * sizeof *x->bins);
    ck_assert_mem_eq(data_of(a), data_of(b), RESULT_BYTES);
}

START_TEST(a_run_that_stops_and_goes_on_equals_an_unbroken_one)
{
    static const npu_budget steps[] = {{1, 0}, {7, 0}, {300, 0}, {0, 1}, {0, 13}, {0, 1000}};
    for (int variant = 0; variant < 4; variant++) {
        int cores = variant % 2 ? 3 : 1;
        bool steady_state = variant / 2;
        timed_run whole = begin(busy_guest(cores, steady_state, NPU_OP_ADDI));
        ck_assert_int_eq(run_in_steps(&whole, (npu_budget){0}, NPU_STOP_EXIT), 0);
        ck_assert_uint_eq(data_of(&whole)[1], 3 * ROUND_COUNT);
        for (const npu_budget *step = steps; step < steps + NPU_COUNT(steps); step++) {
            timed_run broken = begin(busy_guest(cores, steady_state, NPU_OP_ADDI));
            ck_assert_int_gt(
                run_in_steps(&broken, *step, step->cycle ? NPU_STOP_CYCLE : NPU_STOP_INSTRUCTIONS),
                1);
            require_same(&whole, &broken);
            release(&broken);
        }
        timed_run marked = begin(busy_guest(cores, steady_state, NPU_OP_EBREAK));
        ck_assert_int_eq(run_in_steps(&marked, (npu_budget){0}, NPU_STOP_BREAKPOINT),
                         cores * ROUND_COUNT);
        require_same(&whole, &marked);
        release(&marked);
        release(&whole);
    }
}
END_TEST

static void expect_stop(npu_stop stop, npu_stop_reason reason, uint32_t word)
{
    ck_assert_int_eq(stop.reason, reason);
    ck_assert_uint_eq(stop.pc, NPU_TEXT_BASE + 4 * word);
}

/* The pipeline fills in 6 cycles, so word n issues in cycle 6 + n. */
START_TEST(it_stops_before_the_instruction_that_it_names)
{
    guest *g = guest_new(4);
    guest_set(g, SLOT, GUEST_DATA);
    for (int i = 0; i < 3; i++)
        EMIT(g, SW, .rs1 = SLOT, .rs2 = SLOT, .imm = 4 * i);
    EMIT(g, EBREAK, .imm = 0);
    guest_exit(g, 9);
    timed_run run = begin(g);
    for (int again = 0; again < 2; again++) {
        expect_stop(go_on(&run, (npu_budget){.instructions = 3}), NPU_STOP_INSTRUCTIONS, 3);
        ck_assert(data_of(&run)[0] && !data_of(&run)[1]);
    }
    expect_stop(go_on(&run, (npu_budget){.cycle = 6 + 4}), NPU_STOP_CYCLE, 4);
    ck_assert(data_of(&run)[1] && !data_of(&run)[2]);
    expect_stop(go_on(&run, (npu_budget){0}), NPU_STOP_BREAKPOINT, 5);
    expect_stop(go_on(&run, (npu_budget){.instructions = 5}), NPU_STOP_INSTRUCTIONS, 5);
    for (int again = 0; again < 2; again++)
        ck_assert_int_eq(go_on(&run, (npu_budget){0}).reason, NPU_STOP_EXIT);
    ck_assert_int_eq(npu_machine_exit_status(g->machine), 9);
    release(&run);
}
END_TEST

START_TEST(what_a_run_lacks_is_a_stop_and_no_failure)
{
    guest *g = guest_new(4);
    EMIT(g, CSRRS, .rd = VALUE, .imm = NPU_CSR_CYCLE);
    EMIT(g, LANE_READ, .rd = VALUE);
    guest_exit(g, 0);
    g->options.timing_only = true;
    timed_run run = begin(g);
    npu_event_sink untimed = npu_timing_sink(run.timing);
    untimed.cycle = NULL;
    npu_stop stop;
    ck_assert(!npu_machine_run_until(g->machine, untimed, (npu_budget){0}, &stop, &g->err));
    expect_stop(stop, NPU_STOP_NEEDS_CLOCK, 0);
    for (int again = 0; again < 2; again++)
        expect_stop(go_on(&run, (npu_budget){0}), NPU_STOP_NEEDS_DATA, 1);
    release(&run);
}
END_TEST

NPU_RUN_TESTS("stop", a_run_that_stops_and_goes_on_equals_an_unbroken_one,
              it_stops_before_the_instruction_that_it_names,
              what_a_run_lacks_is_a_stop_and_no_failure)
