/* Launches: their order of execution, their faults, and their cycles by hand. */
#include <xxhash.h>

#include "base/math.h"
#include "sim/timing/timing.h"
#include "tests/unit/guest.h"
#include "tests/unit/run_tests.h"

enum { RA = 1, SP = 2, ID = 6, ADDRESS = 7, VALUE = 8, PES = 1024 };

static npu_launch_descriptor one_wave(void)
{
    return (npu_launch_descriptor){.dims = 1,
                                   .global_size = {PES},
                                   .local_size = {PES},
                                   .local_bytes = 1 << 20,
                                   .ocm_bytes = 1 << 20};
}

/* What is emitted next is the kernel. */
static guest *start(npu_launch_descriptor launch)
{
    guest *g = guest_new(32);
    guest_launch(g, launch);
    return g;
}

static void emit_return(guest *g)
{
    EMIT(g, JALR, .rs1 = RA);
}

/* Five instructions, which leave `base` + id << `shift` in ADDRESS. */
static void emit_address(guest *g, uint32_t base, int shift)
{
    EMIT(g, CSRRS, .rd = ID, .imm = NPU_CSR_GLOBAL_ID);
    EMIT(g, SLLI, .rd = VALUE, .rs1 = shift < 0 ? 0 : ID, .imm = shift < 0 ? 0 : shift);
    guest_set(g, ADDRESS, base);
    EMIT(g, ADD, .rd = ADDRESS, .rs1 = ADDRESS, .rs2 = VALUE);
}

typedef struct {
    uint64_t cycles; /* beyond those of an empty kernel */
    npu_region_profile region;
    npu_kernel_counts counts;
} measured;

/* The pipeline fills in 6 cycles. The starter has 10 instructions, and the kernel's return issues
 * after a branch penalty of 3. */
enum { EMPTY_KERNEL_CYCLES = 6 + 10 + 3 + 1 };

static measured measure(guest *g)
{
    emit_return(g);
    npu_timing *timing;
    npu_profile profile;
    npu_arena arena = {0};
    const npu_hw *hw = &g->program.info.hw;
    ck_assert(!npu_timing_create(&timing, hw, 1, false, &g->err));
    ck_assert(
        !npu_machine_create(&g->machine, guest_program(g), &hw->structure, &g->options, &g->err));
    ck_assert_msg(!npu_machine_run(g->machine, npu_timing_sink(timing), &g->err), "%s",
                  g->err.message);
    ck_assert(!npu_timing_finish(timing, &profile, &arena, &g->err));
    measured result = {profile.cycles - EMPTY_KERNEL_CYCLES, profile.regions[0], {0}};
    for (const npu_site *site = profile.sites; site < profile.sites + profile.site_count; site++) {
        result.counts.cycles += site->counts.cycles;
        result.counts.masked_items += site->counts.masked_items;
        result.counts.conflict_cycles += site->counts.conflict_cycles;
        result.counts.excess_requests += site->counts.excess_requests;
    }
    ck_assert_uint_eq(result.counts.cycles, result.cycles + 3 + 1);
    npu_arena_free(&arena);
    npu_timing_free(timing);
    guest_free(g);
    return result;
}

START_TEST(computations_take_their_steps)
{
    ck_assert_uint_eq(measure(start(one_wave())).cycles, 0);
    guest *g = start(one_wave());
    EMIT(g, MUL, .rd = VALUE);
    EMIT(g, FMADD_S, .rd = 1);
    EMIT(g, DIV, .rd = VALUE, .rs1 = VALUE);
    ON_LANES(g, FEXP_S, .rd = 1, .rs1 = 1);
    measured run = measure(g);
    ck_assert_uint_eq(run.cycles, 3 + 8 + 4); /* the divide waits for the product */
    ck_assert_uint_eq(run.region.activity.count[NPU_COUNT_LANE_SPECIAL], 2L * PES);
}
END_TEST

START_TEST(waves_hold_whole_groups_whose_local_memory_fits)
{
    npu_launch_descriptor launch = one_wave();
    launch.local_bytes = 0;
    launch.local_size[0] = 300;
    launch.global_size[0] = 300 * 7; /* 3 in a wave */
    ck_assert_uint_eq(measure(start(launch)).cycles, 2L * (3 + 1));
    launch.local_bytes = launch.ocm_bytes / 2;
    ck_assert_uint_eq(measure(start(launch)).cycles, 3L * (3 + 1));
}
END_TEST

START_TEST(both_sides_of_a_branch_run_and_then_join)
{
    guest *g = start(one_wave());
    EMIT(g, CSRRS, .rd = ID, .imm = NPU_CSR_LOCAL_ID);
    EMIT(g, ANDI, .rd = ID, .rs1 = ID, .imm = 3);
    EMIT(g, BEQ, .rs1 = ID, .imm = 12);
    EMIT(g, DIV, .rd = VALUE);
    EMIT(g, JAL, .imm = 8);
    EMIT(g, MUL, .rd = VALUE);
    measured run = measure(g);
    /* Each instruction follows the one before it in memory, so none pays a penalty. */
    ck_assert_uint_eq(run.cycles, 3 + 8 + 1 + 1);
    ck_assert_uint_eq(run.counts.masked_items, 2 * PES / 4 + 3 * PES / 4);
    ck_assert_uint_eq(run.region.activity.count[NPU_COUNT_LANE_MULTIPLY], PES / 4);
}
END_TEST

/* The function lies above the code after the call, so the lowest address alone would not wait. */
START_TEST(the_deepest_call_runs_first)
{
    guest *g = start(one_wave());
    EMIT(g, CSRRS, .rd = ID, .imm = NPU_CSR_LOCAL_ID);
    EMIT(g, BNE, .rs1 = ID, .imm = 8);
    EMIT(g, JAL, .rd = RA, .imm = 12);
    EMIT(g, DIV, .rd = VALUE);
    emit_return(g);
    ck_assert_uint_eq(measure(g).cycles, 3 + (3 + 1) + (3 + 8));
}
END_TEST

/* The five instructions of the address are left out. */
static measured access_and_use(npu_op op, uint32_t base, int shift)
{
    guest *g = start(one_wave());
    emit_address(g, base, shift);
    bool stores = op == NPU_OP_SW;
    guest_emit(g, (npu_insn){op, .rd = stores ? 0 : VALUE, .rs1 = ADDRESS});
    EMIT(g, ADD, .rd = VALUE, .rs1 = VALUE);
    measured run = measure(g);
    run.cycles -= 5;
    return run;
}

START_TEST(private_and_constant_memory_are_quick)
{
    measured row = access_and_use(NPU_OP_LW, NPU_LRM_WINDOW, -1);
    ck_assert_uint_eq(row.cycles, 2 + 1);
    ck_assert_uint_eq(row.region.activity.count[NPU_COUNT_LRM_BYTES], 4L * PES);
    ck_assert_uint_eq(access_and_use(NPU_OP_LH, NPU_LRM_WINDOW, 1).cycles, 2 + 1);
    ck_assert_uint_eq(access_and_use(NPU_OP_LW, NPU_DESCRIPTOR_BASE, -1).cycles, 2 + 1);
    ck_assert_uint_eq(access_and_use(NPU_OP_LB, NPU_DESCRIPTOR_BASE, 0).cycles, 16 - 1 + 2 + 1);
}
END_TEST

START_TEST(local_memory_pays_for_its_busiest_bank)
{
    static const struct {
        npu_op op;
        int shift;
        uint64_t bus_cycles, conflicts;
    } cases[] = {{NPU_OP_LW, -1, 1, 0},        {NPU_OP_LW, 2, 8, 0},
                 {NPU_OP_LW, 4, 32, 24},       {NPU_OP_LW, 9, 1024, 1016},
                 {NPU_OP_AMOADD_W, 2, 32, 24}, {NPU_OP_AMOADD_W, -1, 1024, 1016}};
    for (size_t i = 0; i < NPU_COUNT(cases); i++) {
        measured run = access_and_use(cases[i].op, NPU_OCM_WINDOW, cases[i].shift);
        ck_assert_uint_eq(run.cycles, cases[i].bus_cycles - 1 + 8 + 1);
        ck_assert_uint_eq(run.region.cycles[NPU_CAUSE_DATA_OCM], run.cycles - 2);
        ck_assert_uint_eq(run.counts.conflict_cycles, cases[i].conflicts);
    }
}
END_TEST

/* A request takes just over 0.85 cycles, and the latency is 170. The instruction after the access
 * enters a line of code, so the cache's request for another goes before the loads. */
enum { FETCH = 1 };

START_TEST(global_memory_pays_for_each_line)
{
    ck_assert_uint_eq(access_and_use(NPU_OP_LW, GUEST_DATA, -1).cycles, 1 + (FETCH + 1 + 170) + 1);
    measured dense = access_and_use(NPU_OP_LW, GUEST_DATA, 2);
    ck_assert_uint_eq(dense.cycles, 8 + (FETCH + 55 + 170) + 1);
    ck_assert_uint_eq(dense.region.activity.count[NPU_COUNT_EXT_RD_BYTES], 4L * PES);
    ck_assert_uint_eq(dense.counts.excess_requests, 0);
    measured sparse = access_and_use(NPU_OP_LW, GUEST_DATA, 7);
    ck_assert_uint_eq(sparse.cycles, 128 + (FETCH + 871 + 170) + 1);
    ck_assert_uint_eq(sparse.counts.excess_requests, PES - 64);
    /* The next instruction and the return overlap a store, and the launch ends with it. */
    ck_assert_uint_eq(access_and_use(NPU_OP_SW, GUEST_DATA, 2).cycles, 8 + (55 + 170) - 1);
}
END_TEST

START_TEST(loads_overlap_until_one_is_used)
{
    guest *g = start(one_wave());
    emit_address(g, GUEST_DATA, 2);
    EMIT(g, LW, .rd = VALUE, .rs1 = ADDRESS);
    EMIT(g, LW, .rd = ID, .rs1 = ADDRESS);
    EMIT(g, DIV, .rd = VALUE, .rs1 = VALUE);
    EMIT(g, ADD, .rd = VALUE, .rs1 = ID);
    ck_assert_uint_eq(measure(g).cycles, 5 + 8 + (FETCH + 109 + 170) + 1);
}
END_TEST

START_TEST(atomics_apply_in_lane_order)
{
    guest *g = start(one_wave());
    emit_address(g, GUEST_DATA + 4, 2);
    guest_set(g, VALUE, GUEST_DATA);
    EMIT(g, AMOADD_W, .rd = VALUE, .rs1 = VALUE, .rs2 = ID);
    EMIT(g, SW, .rs1 = ADDRESS, .rs2 = VALUE);
    emit_return(g);
    const uint32_t *data = guest_results(g);
    for (uint32_t lane = 0; lane <= PES; lane++)
        ck_assert_uint_eq(data[(lane + 1) % (PES + 1)], lane * (lane - 1) / 2);
    guest_free(g);
}
END_TEST

START_TEST(a_window_reaches_beyond_32_bits)
{
    enum { WINDOW = 0x70000000, SKIPPED = 100 };
    npu_launch_descriptor launch = one_wave();
    launch.windows[launch.window_count++] =
        (npu_address_window){WINDOW, 4 * PES, NPU_TENSOR_BASE + SKIPPED};
    for (uint32_t beyond = 0; beyond <= 4; beyond += 4) {
        guest *g = start(launch);
        emit_address(g, WINDOW + beyond, 2);
        EMIT(g, SW, .rs1 = ADDRESS, .rs2 = ID);
        emit_return(g);
        const npu_program *program = guest_program(g);
        g->segments[2].address = NPU_TENSOR_BASE;
        npu_timing *timing;
        ck_assert(!npu_timing_create(&timing, &program->info.hw, 1, false, &g->err));
        ck_assert(!npu_machine_create(&g->machine, program, &program->info.hw.structure,
                                      &g->options, &g->err));
        ck_assert_int_eq(npu_machine_run(g->machine, npu_timing_sink(timing), &g->err),
                         beyond ? NPU_ERR_FAULT : NPU_OK);
        const uint32_t *data = npu_machine_memory(g->machine, NPU_TENSOR_BASE + SKIPPED, 4L * PES);
        for (uint32_t lane = 0; lane < PES && !beyond; lane++)
            ck_assert_uint_eq(data[lane], lane);
        npu_timing_free(timing);
        guest_free(g);
    }
}
END_TEST

static void expect_failure(guest *g, npu_status status, const char *message)
{
    emit_return(g);
    ck_assert_int_eq(guest_run(g), status);
    ck_assert_msg(strstr(g->err.message, message), "%s", g->err.message);
    guest_free(g);
}

START_TEST(a_stray_access_names_its_work_item)
{
    static const struct {
        uint32_t base;
        const char *message;
    } cases[] = {
        {GUEST_DATA + 2, "work-item 0 on PE 0 writes 4 bytes at 0x50000002: that is not aligned"},
        {GUEST_DATA + GUEST_DATA_BYTES - 40, "work-item 10 on PE 10 writes 4 bytes at 0x50800000"},
        {NPU_DESCRIPTOR_BASE, "that is read-only"},
        {NPU_LRM_WINDOW + 4, "PE 1023 writes 4 bytes at 0xf0001000: that is byte 4096 of private"},
        {NPU_OCM_WINDOW + (1 << 20), "of the work-group's local memory, which has 1048576"}};
    for (size_t i = 0; i < NPU_COUNT(cases); i++) {
        guest *g = start(one_wave());
        emit_address(g, cases[i].base, 2);
        EMIT(g, SW, .rs1 = ADDRESS);
        expect_failure(g, NPU_ERR_FAULT, cases[i].message);
    }
}
END_TEST

START_TEST(the_stack_may_fill_the_lrm_and_no_more)
{
    guest *g = start(one_wave());
    EMIT(g, ADDI, .rd = SP, .rs1 = SP, .imm = -2048);
    EMIT(g, ADDI, .rd = SP, .rs1 = SP, .imm = -2048);
    EMIT(g, SW, .rs1 = SP);
    EMIT(g, ADDI, .rd = SP, .rs1 = SP, .imm = -1);
    expect_failure(g, NPU_ERR_FAULT, "needs at least 4097 bytes");
}
END_TEST

START_TEST(bad_descriptors_and_timing_only_runs_are_refused)
{
    npu_launch_descriptor bad[] = {one_wave(), one_wave(), one_wave(), one_wave(), one_wave()};
    bad[0].global_size[0] = bad[0].local_size[0] = PES + 1;
    bad[1].local_size[0] = 0;
    bad[2].dims = 4;
    bad[3].ocm_start = 16 << 20;
    bad[4].windows[bad[4].window_count++] = (npu_address_window){NPU_OCM_WINDOW - 1, 2, 0};
    for (size_t i = 0; i < NPU_COUNT(bad); i++)
        expect_failure(start(bad[i]), NPU_ERR_FAULT, "invalid descriptor");
    guest *g = start(one_wave());
    g->options.timing_only = true;
    expect_failure(g, NPU_ERR_UNSUPPORTED, "depends on its data");
}
END_TEST

/* Most of these fault, which is all right; the sanitizers watch the host. */
START_TEST(random_kernels_never_harm_the_host)
{
    static const uint32_t bases[] = {GUEST_DATA, NPU_OCM_WINDOW, NPU_LRM_WINDOW, NPU_TEXT_BASE};
    int finished = 0;
    for (uint64_t seed = 0, round = 0; round < 600; round++) {
        npu_launch_descriptor launch = one_wave();
        launch.local_size[0] = 1 + guest_random(&seed) % 200;
        launch.global_size[0] = launch.local_size[0] * (1 + guest_random(&seed) % 9);
        launch.local_bytes = 4096;
        guest *g = start(launch);
        g->budget.instructions = 500;
        emit_address(g, bases[round % 4], (int)(guest_random(&seed) % 6) - 1);
        for (int i = 0; i < 4; i++) {
            npu_op op = guest_random(&seed) % NPU_OPS;
            npu_insn insn = guest_random_insn(op, npu_op_table[op].place == NPU_PLACE_LANES, &seed);
            insn.rs1 = npu_op_table[op].registers & NPU_X1 ? ID + insn.rs1 % 3 : insn.rs1;
            insn.imm = npu_op_table[op].op_class == NPU_CLASS_BRANCH ? insn.imm % 4 * 4 : insn.imm;
            guest_emit(g, insn);
        }
        emit_return(g);
        npu_status status = guest_run(g);
        ck_assert_msg(status == NPU_OK || status == NPU_ERR_FAULT, "%s", g->err.message);
        finished += status == NPU_OK;
        guest_free(g);
    }
    ck_assert_int_gt(finished, 40);
}
END_TEST

static npu_status hash_accesses(void *user, const npu_event *events, size_t count, npu_error *err)
{
    (void)err;
    uint64_t *hash = user;
    for (const npu_event *event = events; event < events + count; event++) {
        if (event->kind == NPU_EVENT_WAVE)
            *hash = XXH3_64bits_withSeed(&event->wave, sizeof event->wave, *hash);
        if (event->kind == NPU_EVENT_WAVE_LOAD || event->kind == NPU_EVENT_WAVE_STORE)
            *hash = XXH3_64bits_withSeed(&event->dma, sizeof event->dma, *hash);
    }
    return NPU_OK;
}

enum { SUM = 9, ROUND = 11, ROUNDS = 12, SHAPE_BYTES = 1 << 16 };

/* A loop in which some work-items store, and load what others stored, at addresses that move. */
static void emit_moving_accesses(guest *g, uint64_t *seed)
{
    static const npu_op stores[] = {NPU_OP_SB, NPU_OP_SH, NPU_OP_SW, NPU_OP_SW};
    static const npu_op loads[] = {NPU_OP_LB, NPU_OP_LHU, NPU_OP_LW, NPU_OP_LW};
    const uint32_t bases[] = {NPU_OCM_WINDOW, GUEST_DATA + SHAPE_BYTES, NPU_DESCRIPTOR_BASE};
    uint32_t base = bases[guest_random(seed) % 3], width = guest_random(seed) % 4;
    int32_t log_bytes = (int32_t)npu_min(width, 2), bytes = 1 << log_bytes;
    emit_address(g, base, -1);
    EMIT(g, SRLI, .rd = VALUE, .rs1 = ID, .imm = (int32_t)(guest_random(seed) % 2 * 3));
    guest_set(g, SUM, guest_random(seed) % 2 ? 1 : guest_random(seed) % 40);
    EMIT(g, MUL, .rd = VALUE, .rs1 = VALUE, .rs2 = SUM);
    EMIT(g, ANDI, .rd = VALUE, .rs1 = VALUE, .imm = (8 << guest_random(seed) % 8) - 1);
    EMIT(g, SLLI, .rd = VALUE, .rs1 = VALUE, .imm = log_bytes);
    EMIT(g, ADD, .rd = ADDRESS, .rs1 = ADDRESS, .rs2 = VALUE);
    guest_set(g, ROUND, 0);
    guest_set(g, ROUNDS, 20);
    size_t loop = g->size;
    EMIT(g, ADD, .rd = SUM, .rs1 = SUM, .rs2 = ID);
    EMIT(g, ANDI, .rd = VALUE, .rs1 = ID,
         .imm = guest_random(seed) % 2 ? 0 : 1 << guest_random(seed) % 6);
    EMIT(g, BNE, .rs1 = VALUE, .imm = 12);
    if (base == NPU_DESCRIPTOR_BASE)
        EMIT(g, ADDI, .imm = 0);
    else
        guest_emit(g, (npu_insn){stores[width], .rs1 = ADDRESS, .rs2 = SUM, .imm = 3 * bytes});
    guest_emit(g, (npu_insn){loads[width], .rd = VALUE, .rs1 = ADDRESS});
    EMIT(g, XOR, .rd = SUM, .rs1 = SUM, .rs2 = VALUE);
    EMIT(g, ADDI, .rd = ADDRESS, .rs1 = ADDRESS, .imm = bytes * (int32_t)(guest_random(seed) % 4));
    guest_repeat(g, loop, ROUND, 1, ROUNDS);
    emit_address(g, GUEST_DATA, 2);
    EMIT(g, SW, .rs1 = ADDRESS, .rs2 = SUM);
    emit_return(g);
}

/* A checked run serves every access lane by lane. */
START_TEST(accesses_of_known_shapes_have_the_same_effects_and_costs)
{
    uint64_t seed = 1;
    for (int round = 0; round < 150; round++) {
        uint32_t items = guest_random(&seed) % 2 ? 32 : 1 + guest_random(&seed) % 100;
        guest *g = guest_new(16);
        guest_launch(g, (npu_launch_descriptor){.dims = 1,
                                                .global_size = {items * 9},
                                                .local_size = {items},
                                                .local_bytes = 8192 + 16 * (round % 5),
                                                .ocm_bytes = 1 << 20});
        for (size_t i = 0; i < 2048; i++)
            g->constants[i] = guest_random(&seed);
        emit_moving_accesses(g, &seed);
        uint64_t hashes[2] = {0};
        for (int checks = 0; checks < 2; checks++) {
            g->options.check = checks;
            npu_machine_free(g->machine);
            ck_assert(!npu_machine_create(&g->machine, guest_program(g),
                                          &g->program.info.hw.structure, &g->options, &g->err));
            npu_event_sink sink = {.consume = hash_accesses, .user = &hashes[checks]};
            ck_assert_msg(!npu_machine_run(g->machine, sink, &g->err), "%s", g->err.message);
            size_t bytes = 2 * (size_t)SHAPE_BYTES;
            hashes[checks] ^= XXH3_64bits(npu_machine_memory(g->machine, GUEST_DATA, bytes), bytes);
        }
        ck_assert_msg(hashes[0] == hashes[1], "round %d", round);
        guest_free(g);
    }
}
END_TEST

NPU_RUN_TESTS("lockstep", computations_take_their_steps,
              waves_hold_whole_groups_whose_local_memory_fits,
              both_sides_of_a_branch_run_and_then_join, the_deepest_call_runs_first,
              private_and_constant_memory_are_quick, local_memory_pays_for_its_busiest_bank,
              global_memory_pays_for_each_line, loads_overlap_until_one_is_used,
              atomics_apply_in_lane_order, a_window_reaches_beyond_32_bits,
              a_stray_access_names_its_work_item, the_stack_may_fill_the_lrm_and_no_more,
              bad_descriptors_and_timing_only_runs_are_refused, random_kernels_never_harm_the_host,
              accesses_of_known_shapes_have_the_same_effects_and_costs)
