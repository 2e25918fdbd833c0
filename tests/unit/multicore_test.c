/* Programs for several cores: what they compute, how they fault, and their cycles by hand. */
#include "base/math.h"
#include "isa/descriptor.h"
#include "isa/descriptor_codec.h"
#include "sim/timing/timing.h"
#include "tests/unit/guest.h"
#include "tests/unit/run_tests.h"

enum { CORE = 1, SLOT = 2, VALUE = 3, DESCRIPTOR = 4, LIMIT = 5 };

/* x`SLOT` points `pitch` bytes further into the data for each core. */
static guest *new_complex(int cores, uint32_t pitch)
{
    guest *g = guest_new(4);
    g->program.info.hw.structure.num_cores = cores;
    EMIT(g, CSRRS, .rd = CORE, .imm = NPU_CSR_MHARTID);
    guest_set(g, VALUE, pitch);
    EMIT(g, MUL, .rd = VALUE, .rs1 = VALUE, .rs2 = CORE);
    guest_set(g, SLOT, GUEST_DATA);
    EMIT(g, ADD, .rd = SLOT, .rs1 = SLOT, .rs2 = VALUE);
    return g;
}

/* Between OCM address 0 and x`SLOT`. Each program has one descriptor. */
static void emit_dma(guest *g, npu_op op, uint32_t run_bytes, uint32_t runs, uint32_t stride)
{
    npu_dma_descriptor dma = {.run_bytes = run_bytes,
                              .count = {1, 1, runs},
                              .ext_stride = {0, 0, stride},
                              .ocm_stride = {0, 0, run_bytes}};
    npu_dma_encode(g->constants, &dma);
    guest_set(g, DESCRIPTOR, NPU_DESCRIPTOR_BASE);
    guest_emit(g, (npu_insn){.op = op, .rs1 = DESCRIPTOR, .rs3 = SLOT});
}

static void expect_fault(guest *g, const char *words)
{
    guest_exit(g, 0);
    ck_assert_int_eq(guest_run(g), NPU_ERR_FAULT);
    ck_assert_msg(strstr(g->err.message, words), "'%s' lacks '%s'", g->err.message, words);
    guest_free(g);
}

START_TEST(cores_exchange_data_across_a_barrier)
{
    guest *g = new_complex(8, 4);
    EMIT(g, ADDI, .rd = VALUE, .rs1 = CORE, .imm = 100);
    EMIT(g, SW, .rs1 = SLOT, .rs2 = VALUE);
    EMIT(g, BARRIER, .imm = 0);
    EMIT(g, LW, .rd = VALUE, .rs1 = SLOT, .imm = 4);
    EMIT(g, SW, .rs1 = SLOT, .rs2 = VALUE, .imm = 64);
    guest_exit(g, 0);
    const uint32_t *data = guest_results(g);
    for (uint32_t core = 0; core < 8; core++)
        ck_assert_uint_eq(data[16 + core], core < 7 ? 101 + core : 0);
    guest_free(g);
}
END_TEST

START_TEST(each_core_has_its_own_ocm)
{
    guest *g = new_complex(3, 4);
    guest_set(g, VALUE, NPU_OCM_WINDOW);
    EMIT(g, SW, .rs1 = VALUE, .rs2 = CORE);
    EMIT(g, BARRIER, .imm = 0);
    emit_dma(g, NPU_OP_DMA_STORE, 4, 1, 0);
    EMIT(g, ADDI, .rd = 10, .rs1 = CORE);
    guest_set(g, 17, 93);
    EMIT(g, ECALL, .imm = 0);
    const uint32_t *data = guest_results(g);
    ck_assert(data[0] == 0 && data[1] == 1 && data[2] == 2);
    ck_assert_int_eq(npu_machine_exit_status(g->machine), 1);
    guest_free(g);
}
END_TEST

START_TEST(a_transfer_that_threads_have_queued_reaches_a_core_that_has_left_them)
{
    guest *g = new_complex(2, 0);
    g->program.info.hw.structure.array_size = 8;
    ck_assert_int_eq(npu_crew_create(&g->options.crew, 2, &g->err), NPU_OK);
    guest_set(g, LIMIT, NPU_OCM_WINDOW);
    EMIT(g, BEQ, .rs1 = CORE, .imm = 8);
    EMIT(g, LANE_READ, .rd = VALUE);
    EMIT(g, BARRIER, .imm = 0);
    EMIT(g, BNE, .rs1 = CORE, .imm = 20);
    EMIT(g, SW, .rs1 = LIMIT, .rs2 = SLOT);
    emit_dma(g, NPU_OP_DMA_STORE, 4, 1, 0);
    EMIT(g, BARRIER, .imm = 0);
    EMIT(g, BEQ, .rs1 = CORE, .imm = 28);
    emit_dma(g, NPU_OP_DMA_LOAD, 4, 1, 0);
    EMIT(g, WAIT_LOAD, .imm = 0);
    EMIT(g, LW, .rd = VALUE, .rs1 = LIMIT);
    EMIT(g, SW, .rs1 = SLOT, .rs2 = VALUE, .imm = 4);
    guest_exit(g, 0);
    ck_assert_uint_eq(guest_results(g)[1], GUEST_DATA);
    guest_free(g);
}
END_TEST

START_TEST(a_barrier_that_a_core_skips_is_a_deadlock)
{
    guest *g = new_complex(2, 0);
    EMIT(g, BEQ, .rs1 = CORE, .imm = 8);
    EMIT(g, BARRIER, .imm = 0);
    expect_fault(g, "(barrier) in region 'default': deadlock: core 0 has exited");
}
END_TEST

START_TEST(a_byte_that_one_core_writes_is_no_others_until_a_barrier)
{
    guest *g = new_complex(2, 3); /* runs that interleave without touching */
    emit_dma(g, NPU_OP_DMA_STORE, 3, 5000, 6);
    guest_exit(g, 0);
    guest_results(g);
    guest_free(g);

    g = new_complex(2, 2);
    emit_dma(g, NPU_OP_DMA_STORE, 3, 5000, 6);
    expect_fault(g, "core 1 writes external address 0x50000002, which core 0 writes");

    g = new_complex(2, 8191);
    EMIT(g, BNE, .rs1 = CORE, .imm = 16);
    emit_dma(g, NPU_OP_DMA_STORE, 8192, 1, 0);
    EMIT(g, BEQ, .rs1 = CORE, .imm = 8);
    EMIT(g, LW, .rd = VALUE, .rs1 = SLOT);
    expect_fault(g, "core 1 reads external address 0x50001fff, which core 0 writes");

    g = new_complex(3, 0);
    EMIT(g, LW, .rd = VALUE, .rs1 = SLOT);
    guest_set(g, LIMIT, 2);
    EMIT(g, BNE, .rs1 = CORE, .rs2 = LIMIT, .imm = 8);
    EMIT(g, SW, .rs1 = SLOT, .rs2 = VALUE);
    expect_fault(g, "core 2 writes external address 0x50000000, which another core reads");
}
END_TEST

START_TEST(a_load_that_crosses_a_barrier_still_reads_after_it)
{
    for (int outstanding = 0; outstanding < 2; outstanding++) {
        guest *g = new_complex(2, 0);
        EMIT(g, BNE, .rs1 = CORE, .imm = 16);
        emit_dma(g, NPU_OP_DMA_LOAD, 64, 1, 0);
        EMIT(g, WAIT_LOAD, .imm = outstanding);
        EMIT(g, BARRIER, .imm = 0);
        EMIT(g, BEQ, .rs1 = CORE, .imm = 8);
        EMIT(g, SW, .rs1 = SLOT, .rs2 = VALUE);
        guest_exit(g, 0);
        ck_assert_int_eq(guest_run(g), outstanding ? NPU_ERR_FAULT : NPU_OK);
        guest_free(g);
    }
}
END_TEST

/* Passes events on, and notes how far core 0 gets ahead of core 1. */
typedef struct {
    npu_event_sink next;
    int64_t lead, most_lead;
} lead_meter;

static npu_status meter_consume(void *user, const npu_event *events, size_t count, npu_error *err)
{
    lead_meter *meter = user;
    if (events->core < 2)
        meter->lead += events->core ? -(int64_t)count : (int64_t)count;
    meter->most_lead = npu_max(meter->most_lead, meter->lead);
    return meter->next.consume(meter->next.user, events, count, err);
}

static bool meter_is_full(const void *user, size_t core)
{
    const lead_meter *meter = user;
    return meter->next.is_full(meter->next.user, core);
}

/* Far more events than the timing model will hold back, with a request a cycle. */
START_TEST(cores_that_stream_share_the_bandwidth)
{
    enum { CORES = 4, LOADS = 5000, REQUESTS = 64 };
    guest *g = new_complex(CORES, 0);
    guest_set(g, LIMIT, LOADS);
    size_t start = g->size;
    emit_dma(g, NPU_OP_DMA_LOAD, 64 * REQUESTS, 1, 0);
    guest_repeat(g, start, VALUE, 1, LIMIT);
    guest_exit(g, 0);
    npu_hw hw = g->program.info.hw;
    hw.clock_ghz = 1;
    hw.ext_rd_gbps = 64;
    npu_timing *timing;
    npu_profile profile;
    npu_arena arena = {0};
    ck_assert(!npu_timing_create(&timing, &hw, 2, true, &g->err));
    ck_assert(
        !npu_machine_create(&g->machine, guest_program(g), &hw.structure, &g->options, &g->err));
    lead_meter meter = {.next = npu_timing_sink(timing)};
    ck_assert(!npu_machine_run(
        g->machine,
        (npu_event_sink){.consume = meter_consume, .user = &meter, .is_full = meter_is_full},
        &g->err));
    ck_assert_int_lt(meter.most_lead, 3000);
    ck_assert(!npu_timing_finish(timing, &profile, &arena, &g->err));
    /* The descriptor's line misses, and is decoded. Each load ends through the row buffer. */
    enum { FIRST_LOAD = 6 + 11 + 107 + 1 + 1 + 2, LATENCY = 100 + 3, TURN = 16 };
    ck_assert_uint_eq(profile.cycles, FIRST_LOAD + CORES * LOADS * REQUESTS + LATENCY);
    for (size_t core = 0; core < CORES; core++)
        ck_assert_uint_eq(profile.regions[2 * core].cycles[NPU_CAUSE_SYNC],
                          (CORES - 1 - core) * TURN);
    ck_assert_uint_eq(profile.spans[profile.span_count - 1].core, CORES - 1);
    npu_arena_free(&arena);
    npu_timing_free(timing);
    guest_free(g);
}
END_TEST

NPU_RUN_TESTS("multicore", cores_exchange_data_across_a_barrier, each_core_has_its_own_ocm,
              a_transfer_that_threads_have_queued_reaches_a_core_that_has_left_them,
              a_barrier_that_a_core_skips_is_a_deadlock,
              a_byte_that_one_core_writes_is_no_others_until_a_barrier,
              a_load_that_crosses_a_barrier_still_reads_after_it,
              cores_that_stream_share_the_bandwidth)
