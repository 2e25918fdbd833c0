/* DRAM as programs meet it, against arithmetic by hand from docs/dram.md. */
#include "base/math.h"
#include "power/power.h"
#include "tests/unit/event_support.h"
#include "tests/unit/run_tests.h"

/* DDR4-2400's timings, and an address map that is easy to follow by hand. */
enum { GROUP = 8 << 10, BANK = 4 * GROUP, ROW = 4 * BANK };
enum { CL = 17, CWL = 12, RCD = 17, RP = 17, RAS = 39, RFC = 420, REFI = 9360, BURST = 4 };
enum { CCD_L = 6, RRD_S = 4, FAW = 26, WR = 18, WTR_L = 9, RTRS = 1 };

#define RUNS(name, at, bytes, count, stride)                                                       \
    ((npu_event){.kind = NPU_EVENT_DMA_##name,                                                     \
                 .dma = {(at), (bytes), 0, {1, 1, (count)}, {0, 0, (stride)}}})
#define LOAD(at, bytes) RUNS(LOAD, at, bytes, 1, 0)
#define STORE(at, bytes) RUNS(STORE, at, bytes, 1, 0)
#define WAIT_LOADS ((npu_event){.kind = NPU_EVENT_WAIT_LOAD})
#define IDLE(cycles)                                                                               \
    ((npu_event){.kind = NPU_EVENT_LANE_INT, .work.steps = (cycles)}),                             \
        ((npu_event){.kind = NPU_EVENT_WAIT_ARRAY})
#define CYCLES(hw, ...)                                                                            \
    cycles_on(hw, (npu_event[]){__VA_ARGS__}, NPU_COUNT(((npu_event[]){__VA_ARGS__})))
#define COUNT(name) (profile.regions[0].activity.count[NPU_COUNT_##name])

static npu_arena arena;
static npu_profile profile;

/* A cycle is a DDR4 clock, and the first instruction issues in cycle 0. */
static npu_hw with_dram(const char *preset)
{
    npu_hw hw = npu_hw_default();
    hw.dram = *npu_dram_preset(preset);
    hw.clock_ghz = 1.2;
    hw.ext_latency_ns = 0;
    hw.latencies.pipeline_stages = 1;
    return hw;
}

static npu_hw with_whole_rows(void)
{
    npu_hw hw = with_dram("ddr4-2400");
    hw.dram.group_interleave_bytes = GROUP;
    return hw;
}

static int64_t cycles_on(npu_hw hw, const npu_event *events, size_t count)
{
    npu_arena_free(&arena);
    profile = profile_events(&hw, events, count, &arena);
    return (int64_t)profile.cycles;
}

START_TEST(rows_and_banks_keep_their_timings)
{
    npu_hw hw = with_whole_rows();
    const int first = 1 + RCD + CL + BURST;
    ck_assert_int_eq(CYCLES(hw, LOAD(0, 64)), first);
    ck_assert_int_eq(CYCLES(hw, STORE(0, 1)), 1 + RCD + CWL + BURST);
    ck_assert_int_eq(CYCLES(hw, LOAD(0, 640)), first + 9 * CCD_L);
    ck_assert_int_eq(CYCLES(hw, RUNS(LOAD, 0, 64, 2, ROW)), first + RAS + RP);
    ck_assert_int_eq(CYCLES(hw, RUNS(LOAD, 0, 64, 4, GROUP)), first + 3 * RRD_S);
    ck_assert_int_eq(CYCLES(hw, RUNS(LOAD, 0, 64, 5, GROUP)), first + FAW);
    ck_assert_int_eq(CYCLES(hw, RUNS(STORE, 0, 64, 2, ROW)), 1 + 2 * (RCD + CWL + BURST) + WR + RP);
    ck_assert_int_eq(CYCLES(hw, LOAD(0, 64), WAIT_LOADS, LOAD(64, 64)), first + 2 + CL + BURST);
    hw.ext_latency_ns = 100;
    ck_assert_int_eq(CYCLES(hw, LOAD(0, 64)), first + 120);
    hw.ext_requests_in_flight = 1;
    ck_assert_int_eq(CYCLES(hw, LOAD(0, 128)), first + 120 + 1 + CL + BURST + 120);
    hw.clock_ghz = 2.4;
    ck_assert_int_eq(CYCLES(hw, LOAD(0, 64)), 2 * (int64_t)(first + 120));
}
END_TEST

START_TEST(the_bus_takes_time_to_turn_round)
{
    npu_hw hw = with_whole_rows();
    ck_assert_int_eq(CYCLES(hw, LOAD(0, 64), STORE(64, 64)), 1 + RCD + CL + BURST + RTRS + BURST);
    ck_assert_int_eq(CYCLES(hw, STORE(0, 64), LOAD(64, 64)),
                     1 + RCD + CWL + BURST + WTR_L + CL + BURST);
}
END_TEST

START_TEST(a_refresh_closes_every_row_however_long_the_channel_idles)
{
    npu_hw hw = with_whole_rows();
    ck_assert_int_eq(CYCLES(hw, LOAD(0, 64), IDLE(REFI - 4), LOAD(0, 64)), REFI - 1 + CL + BURST);
    ck_assert_int_eq(CYCLES(hw, LOAD(0, 64), IDLE(REFI - 3), LOAD(0, 64)),
                     REFI + RP + RFC + RCD + CL + BURST);
    ck_assert_int_eq(CYCLES(hw, LOAD(0, 64), IDLE(100000 * REFI), LOAD(0, 64)),
                     100000 * REFI + RFC + RCD + CL + BURST);
    ck_assert_uint_eq(COUNT(DRAM_ACTIVATES), 2);
}
END_TEST

/* Refreshes take about 5% of the time. */
static void expect_streaming(npu_hw hw, double gbps)
{
    enum { BYTES = 2 << 20 };
    double measured = BYTES * hw.clock_ghz / (double)CYCLES(hw, LOAD(0, BYTES));
    ck_assert_msg(measured > 0.92 * gbps && measured < 0.96 * gbps, "%g of %g", measured, gbps);
}

START_TEST(a_stream_nears_the_peak_that_other_masters_leave)
{
    expect_streaming(with_dram("lpddr4-3200"), 12.8);
    expect_streaming(with_dram("ddr4-2400"), 19.2);
    npu_hw hw = with_dram("lpddr5-6400");
    expect_streaming(hw, 12.8);
    hw.dram_channels = 3;
    expect_streaming(hw, 38.4);
    hw.ext_background_gbps = 10;
    expect_streaming(hw, 28.4);
}
END_TEST

START_TEST(strides_spread_over_channels_and_bank_groups)
{
    enum { RUN_COUNT = 16384 };
    npu_hw hw = with_dram("lpddr5-6400");
    hw.dram_channels = 2;
    int64_t dense = CYCLES(hw, LOAD(0, 64 * RUN_COUNT));
    ck_assert_int_lt(CYCLES(hw, RUNS(LOAD, 0, 64, RUN_COUNT, 512)), dense * 5 / 4);
}
END_TEST

START_TEST(cores_get_equal_shares_and_stores_are_not_starved)
{
    npu_hw hw = with_dram("lpddr5-6400");
    CYCLES(hw, LOAD(0, 1 << 20), STORE(1 << 21, 64), {.kind = NPU_EVENT_WAIT_STORE},
           {.kind = NPU_EVENT_REGION, .value = 1});
    ck_assert_uint_lt(profile.regions[0].cycles[NPU_CAUSE_DATA_EXTERNAL], 1000);

    hw.structure.num_cores = 3;
    npu_timing *timing;
    npu_error err;
    ck_assert(!npu_timing_create(&timing, &hw, 1, false, &err));
    for (uint8_t core = 0; core < 3; core++) {
        npu_event load = LOAD((uint64_t)core << 20, 1 << 20);
        load.core = core;
        ck_assert(!npu_timing_sink(timing).consume(timing, &load, 1, &err));
    }
    ck_assert(!npu_timing_finish(timing, &profile, &arena, &err));
    npu_timing_free(timing);
    for (int core = 0; core < 3; core++)
        ck_assert_uint_lt(profile.regions[core].cycles[NPU_CAUSE_SYNC], profile.cycles / 200);
}
END_TEST

static double pj_per_bit(const npu_hw *hw)
{
    npu_power_model model;
    npu_power_model_init(&model, hw, NULL);
    model.core_cycle_pj[NPU_ENERGY_EXTERNAL] = 0; /* the sources give standby power apart */
    return npu_run_energy(&model, &profile).mj[NPU_ENERGY_EXTERNAL] * 1e9 / 8 /
           (double)COUNT(EXT_RD_BYTES);
}

START_TEST(energy_follows_bursts_and_activates)
{
    npu_hw hw = with_whole_rows();
    CYCLES(hw, LOAD(0, 1 << 20));
    ck_assert_double_eq_tol(pj_per_bit(&hw), 9.9, 0.02);
    CYCLES(hw, RUNS(LOAD, 0, 64, 100, ROW));
    ck_assert_double_eq_tol(pj_per_bit(&hw), 18, 0.02);
    CYCLES(hw, RUNS(LOAD, 0, 16, 100, ROW));
    ck_assert_double_eq_tol(pj_per_bit(&hw), 4 * 18, 0.08);
}
END_TEST

/* Devices as odd as the checks allow must still serve every request. */
START_TEST(any_device_finishes_any_program_within_its_peak)
{
    static npu_event events[200];
    int devices = 0;
    for (int seed = 0; seed < 6000; seed++) {
        uint64_t state = (uint64_t)seed;
        npu_hw hw = random_hw(&state);
        npu_error err;
        hw.dram = *npu_dram_preset(seed % 2 ? "lpddr5-6400" : "ddr4-2400");
        for (const npu_hw_parameter *each = npu_hw_find("dram_channels");
             each < npu_hw_parameters + npu_hw_parameter_count; each++)
            if (random_below(&state, 5) == 0)
                npu_hw_set(&hw, each, 1 << random_below(&state, 11), &err);
        if (npu_hw_validate(&hw, &err) != NPU_OK)
            continue;
        devices++;
        random_events(events, NPU_COUNT(events), &state);
        double nanoseconds = (double)cycles_on(hw, events, NPU_COUNT(events)) / hw.clock_ghz;
        uint64_t requests = 0;
        for (int r = 0; r < TEST_REGIONS; r++)
            requests += profile.regions[r].activity.count[NPU_COUNT_DRAM_REQUESTS];
        REQUIRE(seed, 64.0 * (double)requests <= nanoseconds * npu_hw_peak_gbps(&hw, false));
    }
    ck_assert_int_gt(devices, 300);
}
END_TEST

NPU_RUN_TESTS("dram", rows_and_banks_keep_their_timings, the_bus_takes_time_to_turn_round,
              a_refresh_closes_every_row_however_long_the_channel_idles,
              a_stream_nears_the_peak_that_other_masters_leave,
              strides_spread_over_channels_and_bank_groups,
              cores_get_equal_shares_and_stores_are_not_starved,
              energy_follows_bursts_and_activates, any_device_finishes_any_program_within_its_peak)
