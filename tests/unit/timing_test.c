/* Microbenchmarks worked out by hand from docs/timing.md. Each result
 * is exact, so it pins its rule from both sides. An event without `decoding` is delivered at once.
 */
#include "base/math.h"
#include "tests/unit/event_support.h"
#include "tests/unit/run_tests.h"

enum { FILL_CYCLES = 6 }; /* before the first instruction issues */

#define EVENTS(...) (npu_event[]){__VA_ARGS__}, NPU_COUNT(((npu_event[]){__VA_ARGS__}))
#define OP(name, ...) ((npu_event){.kind = NPU_EVENT_##name, __VA_ARGS__})
#define NOP OP(SCALAR, .writes = 0)
#define WORK(name, step_count, bus)                                                                \
    OP(name, .dtype = NPU_I8, .work = {.steps = (step_count), .bus_cycles = (bus)})
#define BUSY(cycles) WORK(LANE_INT, cycles, 0)
#define WAIT(name, outstanding) OP(WAIT_##name, .value = (outstanding))
#define DMA(name, at, bytes) OP(DMA_##name, .dma = {(at), (bytes), 0, {1, 1, 1}, {0}})
#define BOX(at, bytes, ...) OP(DMA_LOAD, .dma = {(at), (bytes), 0, __VA_ARGS__})

static npu_arena arena;
static npu_profile profile;

/* A request takes one cycle, and its latency is 100. */
static npu_hw round_hw(void)
{
    npu_hw hw = npu_hw_default();
    hw.clock_ghz = 1;
    hw.ext_rd_gbps = hw.ext_wr_gbps = 64;
    return hw;
}

/* From the first issue. */
static int64_t cycles_on(npu_hw hw, const npu_event *events, size_t count)
{
    npu_arena_free(&arena);
    profile = profile_events(&hw, events, count, &arena);
    return (int64_t)profile.cycles - FILL_CYCLES;
}

#define CYCLES(...) cycles_on(round_hw(), EVENTS(__VA_ARGS__))
#define CAUSE(name) (profile.regions[0].cycles[NPU_CAUSE_##name])
#define COUNT(region, name) (profile.regions[region].activity.count[NPU_COUNT_##name])

START_TEST(one_instruction_issues_each_cycle_once_the_pipeline_is_full)
{
    ck_assert_int_eq(CYCLES(NOP, NOP, NOP), 3);
    ck_assert_uint_eq(CAUSE(STALL), FILL_CYCLES);
    ck_assert_uint_eq(CAUSE(SCALAR), 3);
    ck_assert_int_eq(CYCLES(OP(JUMP, .writes = 1), NOP), 1 + 3 + 1);
    ck_assert_uint_eq(CAUSE(STALL), FILL_CYCLES + 3);
    ck_assert_int_eq(cycles_on(round_hw(), (npu_event[]){NOP}, 0), -FILL_CYCLES);
}
END_TEST

START_TEST(a_result_is_ready_exactly_after_its_latency)
{
    static const int latencies[] = {
        [NPU_EVENT_SCALAR] = 1, [NPU_EVENT_MULTIPLY] = 3, [NPU_EVENT_DIVIDE] = 16,
        [NPU_EVENT_FLOAT] = 3,  [NPU_EVENT_MEMORY] = 2,   [NPU_EVENT_OCM_ACCESS] = 9};
    for (size_t kind = 0; kind < NPU_COUNT(latencies); kind++) {
        npu_event producer = {.kind = (uint8_t)kind, .writes = 40};
        int dependent = latencies[kind] + 1;
        ck_assert_int_eq(CYCLES(producer, OP(SCALAR, .reads = {40})), dependent);
        ck_assert_int_eq(CYCLES(producer, OP(SCALAR, .reads = {0, 0, 0, 40})), dependent);
        ck_assert_int_eq(CYCLES(producer, OP(SCALAR, .writes = 40)), dependent);
        ck_assert_int_eq(CYCLES(producer, OP(SCALAR, .reads = {8, 41})), 2);
    }
    ck_assert_int_eq(CYCLES(OP(DIVIDE, .writes = 0), NOP), 2);
}
END_TEST

START_TEST(the_array_works_beside_the_control_core)
{
    ck_assert_int_eq(CYCLES(WORK(LANE_INT, 1, 0), WORK(LANE_FLOAT, 1, 0)), 2);
    ck_assert_uint_eq(CAUSE(ALU), 2);
    ck_assert_int_eq(CYCLES(WORK(LANE_DIVIDE, 1, 0), WORK(LANE_SPECIAL, 1, 0)), 8 + 4);
    ck_assert_int_eq(CYCLES(BUSY(3), NOP, NOP, BUSY(5)), 8);
    ck_assert_int_eq(CYCLES(BUSY(3), NOP, NOP, NOP, BUSY(5)), 9);
    ck_assert_uint_eq(CAUSE(SCALAR), 1);
    ck_assert_int_eq(CYCLES(BUSY(9), WAIT(ARRAY, 0)), 10);
    npu_event read = OP(LANE_LINK, .writes = 5, .work.steps = 7);
    ck_assert_int_eq(CYCLES(read, OP(SCALAR, .reads = {5})), 7 + 2 + 1);
    ck_assert_uint_eq(CAUSE(DATA_ARRAY), 7);
    ck_assert_int_eq(CYCLES(OP(LANE_LINK, .work = {.steps = 6, .link = {.float_levels = 2}})),
                     6 + 2 * 3);
}
END_TEST

START_TEST(a_lane_result_is_ready_exactly_after_its_latency)
{
    static const int latencies[] = {1, 3, 3, 8, 4, 2, 2}, holds[] = {1, 1, 1, 8, 4, 1, 1};
    for (size_t i = 0; i < NPU_COUNT(latencies); i++) {
        npu_event producer = {.kind = (uint8_t)(NPU_EVENT_LANE_INT + i), .lane_registers = {9}};
        int dependent = latencies[i] + 1;
        ck_assert_int_eq(CYCLES(producer, OP(LANE_INT, .lane_registers = {0, 0, 0, 9})), dependent);
        ck_assert_int_eq(CYCLES(producer, OP(LANE_INT, .lane_registers = {9})), dependent);
        ck_assert_int_eq(CYCLES(producer, OP(LANE_INT, .predicate = 9)), dependent);
        ck_assert_int_eq(CYCLES(producer, OP(LANE_INT, .reads = {9})), holds[i] + 1);
    }
}
END_TEST

/* Each entry is one beat, which is located in a cycle. */
static npu_event stream(uint8_t kind, uint32_t entries, uint32_t steps_each, uint32_t beat)
{
    return (npu_event){.kind = kind,
                       .dtype = NPU_I8,
                       .work = {entries * steps_each, entries * beat,
                                .stream = {entries, entries * beat, .sums = (uint8_t)steps_each,
                                           .round = (uint8_t)steps_each, .locate = 1}}};
}

#define MAC(...) stream(NPU_EVENT_MAC, __VA_ARGS__)

/* It is taken in cycle 0, located in 1 and requested in 2. A first beat of one cycle closes in 3.
 */
enum { FIRST_STEP = 3 + 8 + 1 };

START_TEST(a_mac_goes_at_the_pace_of_its_steps_its_beats_or_its_buffer)
{
    ck_assert_int_eq(CYCLES(MAC(1, 10, 1)), FIRST_STEP + 10 + 3);
    ck_assert_uint_eq(CAUSE(MAC), 10);
    ck_assert_int_eq(CYCLES(MAC(100, 10, 1)), FIRST_STEP + 1000 + 3);
    ck_assert_int_eq(CYCLES(MAC(100, 2, 10)), FIRST_STEP + 999 + 2 + 3);
    /* Each of 4 entries is taken for 11 cycles: request, beat, 8 on the wires, and step. */
    ck_assert_int_eq(CYCLES(MAC(101, 1, 1)), FIRST_STEP + 25 * 11 + 1 + 3);
    ck_assert_int_eq(CYCLES(stream(NPU_EVENT_REQUANT, 1, 10, 1)), FIRST_STEP + 10 + 7);
}
END_TEST

START_TEST(only_integer_macs_follow_one_another_at_once)
{
    ck_assert_int_eq(CYCLES(MAC(1, 50, 1), MAC(1, 50, 1)), FIRST_STEP + 100 + 3);
    ck_assert_int_eq(CYCLES(MAC(1, 50, 1), BUSY(1)), FIRST_STEP + 50 + 3 + 1);
    npu_event floats = MAC(1, 50, 1);
    floats.work.stream.chain = 1;
    ck_assert_int_eq(CYCLES(floats, floats), FIRST_STEP + 2 * (50 + 3));
    /* 10 rounds of fp16 over 16 sums, each of which waits 24 cycles for the one before. */
    floats = MAC(10, 16, 1);
    floats.work.stream.chain = 8;
    ck_assert_int_eq(CYCLES(floats), FIRST_STEP + 9 * 24 + 16 + 24);
}
END_TEST

/* A flow is loaded in the cycle after its delivery, and its steps end with its last beat. */
enum { LOADED = 1 };

START_TEST(flows_run_one_at_a_time_and_complete_later)
{
    ck_assert_int_eq(CYCLES(WORK(DRAIN, 20, 5), WORK(DRAIN, 30, 28), WAIT(FLOW, 0)),
                     LOADED + 50 + 8 + 1);
    ck_assert_uint_eq(CAUSE(DATA_ARRAY), LOADED + 28 - 2);
    ck_assert_uint_eq(CAUSE(DATA_OCM), 30);
    npu_event fill = OP(FILL, .work = {20, 5, .flow = {.locate = 1, .tail = 4}});
    ck_assert_int_eq(CYCLES(fill, fill, WAIT(FLOW, 1), BUSY(1000)), LOADED + 20 + 8 + 4 + 1 + 1000);
    ck_assert_int_eq(CYCLES(fill, fill, WAIT(FLOW, 2), BUSY(1000)), 3 + 1000);
    /* It is loaded and located while it waits for the fill to leave the LRM's port. */
    ck_assert_int_eq(CYCLES(fill, OP(DRAIN, .work = {30, 5, .flow.locate = 1})),
                     LOADED + 20 + 8 + 4 + (30 - 2) + 8);
}
END_TEST

START_TEST(the_ocm_serves_dma_then_streams_then_flows)
{
    ck_assert_int_eq(CYCLES(WORK(DRAIN, 2000, 5), MAC(100, 10, 3)), LOADED + 2000 + 300 + 8);
    npu_event load = DMA(LOAD, 0, 100 * 512);
    load.ocm_side = (npu_dma_ocm_side){100, 100};
    ck_assert_int_eq(CYCLES(WORK(DRAIN, 2000, 5), load), LOADED + 2000 + 100 + 8);
    ck_assert_int_eq(CYCLES(load, MAC(200, 2, 10)), 1 + FIRST_STEP + 1999 + 100 + 2 + 3);
}
END_TEST

START_TEST(descriptors_are_decoded_one_at_a_time)
{
    enum { DECODE = 1 + 2 + 5 + 8 + 1 }; /* a start, lines, records, a division and the delivery */
    npu_event drain = OP(DRAIN, .work.steps = 4, .decoding = {2, 5, 1, false});
    ck_assert_int_eq(CYCLES(drain), DECODE + LOADED + 4 + 8);
    ck_assert_int_eq(CYCLES(drain, BUSY(100)), DECODE + 1 + 100);
    /* Its line is entered in cycle 2, is requested in 4, arrives in 105, and is read in 107. */
    drain.decoding = (npu_descriptor_work){1, 5, 0, true};
    ck_assert_int_eq(CYCLES(drain), 107 + 5 + 1 + LOADED + 4 + 8);
    ck_assert_int_eq(CYCLES(drain, drain), 107 + 5 + 1 + (1 + 1 + 5 + 1) + LOADED + 4 + 8);
    ck_assert_int_eq(CYCLES(drain, BUSY(1000)), 1 + 1000);
}
END_TEST

/* When the instruction after `count` transfers issues. */
static int64_t issue_after(npu_event transfer, size_t count)
{
    npu_event events[NPU_DMA_QUEUE + 2];
    for (size_t i = 0; i < count; i++)
        events[i] = transfer;
    events[count] = BUSY(100000);
    return cycles_on(round_hw(), events, count + 1) - 100000;
}

START_TEST(a_full_queue_stops_issue_until_its_oldest_completes)
{
    ck_assert_int_eq(issue_after(WORK(FILL, 100, 1), 16), 16);
    ck_assert_int_eq(issue_after(WORK(FILL, 100, 1), 17), LOADED + 108 + 1);
    ck_assert_int_eq(issue_after(DMA(LOAD, 0, 640), 64), 64);
    ck_assert_int_eq(issue_after(DMA(LOAD, 0, 640), 65), 110 + 1);
    ck_assert_int_eq(issue_after(DMA(STORE, 0, 640), 65), 110 + 1);
}
END_TEST

START_TEST(transfers_pay_bandwidth_each_and_latency_once)
{
    ck_assert_int_eq(CYCLES(DMA(LOAD, 0, 640), WAIT(LOAD, 0)), 110 + 1);
    ck_assert_uint_eq(CAUSE(DATA_EXTERNAL), 109);
    ck_assert_int_eq(CYCLES(DMA(LOAD, 0, 640), DMA(LOAD, 640, 640)), 120);
    ck_assert_int_eq(CYCLES(DMA(LOAD, 0, 640), WAIT(LOAD, 0), DMA(LOAD, 640, 640)), 111 + 110);
    ck_assert_int_eq(CYCLES(DMA(LOAD, 0, 640), WAIT(STORE, 0), DMA(STORE, 0, 640)), 2 + 110);
    ck_assert_int_eq(CYCLES(DMA(LOAD, 0, 0), WAIT(LOAD, 0)), 2);
    npu_hw hw = round_hw();
    hw.ext_wr_gbps = 16;
    ck_assert_int_eq(cycles_on(hw, EVENTS(DMA(STORE, 0, 640))), 140);
    ck_assert_int_eq(cycles_on(hw, EVENTS(DMA(LOAD, 0, 640))), 110);
    ck_assert_int_eq(cycles_on(npu_hw_default(), EVENTS(DMA(LOAD, 0, 6400))), 86 + 170);
    hw.clock_ghz = 1.1;
    hw.ext_rd_gbps = 70.4;
    hw.ext_latency_ns = 50; /* 55.00000000000001 cycles, in doubles */
    ck_assert_int_eq(cycles_on(hw, EVENTS(DMA(LOAD, 0, 640))), 10 + 55);
}
END_TEST

START_TEST(a_run_takes_the_requests_that_cover_it)
{
    ck_assert_int_eq(CYCLES(DMA(LOAD, 64, 64)), 101);
    ck_assert_int_eq(CYCLES(DMA(LOAD, 64, 65)), 102);
    ck_assert_int_eq(CYCLES(DMA(LOAD, 63, 2)), 102);
    ck_assert_int_eq(CYCLES(BOX(0, 4, {2, 4, 4}, {64, 16, 4})), 102);
    ck_assert_int_eq(CYCLES(BOX(0, 4, {2, 4, 4}, {64, 16, 5})), 100 + 32 + 2);
    ck_assert_uint_eq(COUNT(0, EXT_RD_BYTES), 128);
    /* Runs of 32 bytes start at offsets 0, 48, 32 and 16, and only the second straddles. */
    ck_assert_int_eq(CYCLES(BOX(0, 32, {1, 1, 4000000}, {0, 0, 48})), 100 + 5000000);
}
END_TEST

START_TEST(requests_in_flight_limit_the_rate)
{
    npu_hw hw = round_hw();
    hw.ext_requests_in_flight = 4;
    ck_assert_int_eq(cycles_on(hw, EVENTS(DMA(LOAD, 0, 4 * 64))), 104);
    ck_assert_int_eq(cycles_on(hw, EVENTS(DMA(LOAD, 0, 5 * 64))), 2 * 101);
    ck_assert_int_eq(cycles_on(hw, EVENTS(DMA(LOAD, 0, 3 * 64), DMA(LOAD, 0, 7 * 64))),
                     3 * 101 + 1);
    npu_event terabyte = BOX(0, 1 << 30, {1, 1, 1024}, {0, 0, 1 << 30});
    ck_assert_int_eq(cycles_on(hw, &terabyte, 1), (1LL << 32) * 101 + 3);
    hw.ext_requests_in_flight = 100;
    ck_assert_int_eq(cycles_on(hw, EVENTS(DMA(LOAD, 0, 1000 * 64))), 1100 + 9);
    hw.ext_requests_in_flight = 101;
    ck_assert_int_eq(cycles_on(hw, EVENTS(DMA(LOAD, 0, 1000 * 64))), 1100);
}
END_TEST

START_TEST(a_barrier_waits_for_everything)
{
    ck_assert_int_eq(
        CYCLES(DMA(STORE, 0, 64), WORK(FILL, 40, 0), BUSY(20), OP(BARRIER, .value = 0)), 101 + 1);
    ck_assert_uint_eq(CAUSE(ALU), 20);
    ck_assert_uint_eq(CAUSE(DATA_ARRAY), 50 - 22);
    ck_assert_uint_eq(CAUSE(DATA_EXTERNAL), 101 - 50);
    ck_assert_uint_eq(CAUSE(SYNC), 1);
}
END_TEST

START_TEST(a_prefetch_counts_in_the_region_that_uses_it)
{
    npu_event prefetch = DMA(LOAD, 0, 640);
    prefetch.dma.region = 2;
    CYCLES(OP(REGION, .value = 1), prefetch, DMA(STORE, 0, 7), BUSY(30), OP(REGION, .value = 2),
           WAIT(LOAD, 0));
    ck_assert_uint_eq(profile.regions[1].cycles[NPU_CAUSE_SCALAR], 3);
    ck_assert_uint_eq(profile.regions[1].cycles[NPU_CAUSE_ALU], 30);
    ck_assert_uint_eq(profile.regions[2].cycles[NPU_CAUSE_DATA_EXTERNAL], 111 - 34);
    ck_assert_uint_eq(COUNT(1, EXT_RD_BYTES), 0);
    ck_assert_uint_eq(COUNT(1, EXT_WR_BYTES), 7);
    ck_assert_uint_eq(COUNT(2, EXT_RD_BYTES), 640);
    ck_assert_uint_eq(profile.bin_cycles, 1);
    for (size_t cycle = 0; cycle < profile.bin_count; cycle++)
        ck_assert_uint_eq(profile.bins[cycle].count[NPU_COUNT_EXT_RD_BYTES],
                          cycle >= 107 && cycle < 117 ? 64 : 0);
}
END_TEST

START_TEST(activity_is_counted_as_documented)
{
    CYCLES(OP(MAC, .dtype = NPU_BF16,
              .work = {10, 20, 300, 64, 5000, .lrm_bytes = 10000, .stream.repeats = 3}),
           OP(REQUANT, .work = {2, 0, 8, 64, 128, .lrm_bytes = 128}),
           OP(LANE_DIVIDE, .work = {1, 0, 0, 16, 16, .lrm_bytes = 0}),
           OP(LANE_LINK, .work = {6, 0, 0, 16, 24, .lrm_bytes = 0}),
           OP(FILL, .work = {9, 9, 1000, 64, 0, .lrm_bytes = 2000}), OP(OCM_ACCESS, .writes = 1));
    const npu_activity expected = {{
        [NPU_COUNT_INSTRUCTIONS] = 6,
        [NPU_COUNT_MAC_BF16] = 5000,
        [NPU_COUNT_REQUANTS] = 128,
        [NPU_COUNT_LANE_SPECIAL] = 16,
        [NPU_COUNT_PE_CYCLES] = 640 + 128 + 128 + 96,
        [NPU_COUNT_REGISTER_BYTES] = 640 * 8 + 128 * 4 + 16 * 12 + 16 * 8,
        [NPU_COUNT_LRM_BYTES] = 12128,
        [NPU_COUNT_LINK_BYTES] = 96 + 10000 / 4,
        [NPU_COUNT_OCM_BYTES] = 1312,
    }};
    ck_assert_mem_eq(&profile.regions[0].activity, &expected, sizeof expected);
}
END_TEST

START_TEST(a_low_bit_mac_counts_widenings_and_scalings)
{
    npu_stream_pace pace = {.entries = 3, .scalings = 3, .sums = 2, .round = 2, .widens = 1};
    CYCLES(OP(MAC, .dtype = NPU_I8, .work = {12, 3, 48, 64, 5000, .stream = pace}));
    ck_assert_uint_eq(COUNT(0, WIDENINGS), 96);
    ck_assert_uint_eq(COUNT(0, SCALINGS), 3UL * 2 * 64);
}
END_TEST

START_TEST(a_shared_bus_takes_turns_and_other_masters_take_their_share)
{
    npu_hw hw = round_hw();
    ck_assert_int_eq(cycles_on(hw, EVENTS(DMA(LOAD, 0, 6400), DMA(STORE, 0, 1280))), 100 + 100);
    hw.ext_background_gbps = 48;
    ck_assert_int_eq(cycles_on(hw, EVENTS(DMA(LOAD, 0, 6400))), 4 * 100 + 100);
    hw.ext_background_gbps = 0;
    hw.ext_gbps = 64;
    ck_assert_int_eq(cycles_on(hw, EVENTS(DMA(LOAD, 0, 6400), DMA(STORE, 0, 1280))), 120 + 100);
    /* 16 loads, 16 stores, 16 loads and the last 4 stores; then the wait issues, and the rest. */
    ck_assert_int_eq(
        cycles_on(hw, EVENTS(DMA(LOAD, 0, 6400), DMA(STORE, 0, 1280), WAIT(STORE, 0), BUSY(500))),
        52 + 100 + 1 + 500);
}
END_TEST

#define AT(address) OP(SCALAR, .pc = (address))

START_TEST(instruction_fetch_runs_ahead_and_misses_cost_the_latency)
{
    /* From entering a line: 2 cycles to its request, 1 on the channel, the latency, and 2 more to
     * the first stage of the front end. */
    enum { MISS = 2 + 1 + 100 + 2 };
    ck_assert_int_eq(CYCLES(AT(0), AT(16 * 64)), 2);
    ck_assert_int_eq(CYCLES(AT(0), AT(17 * 64)), 1 + MISS + 1);
    ck_assert_uint_eq(CAUSE(STALL), FILL_CYCLES + MISS);
    ck_assert_int_eq(CYCLES(OP(JUMP, .pc = 0), AT(4096)), 1 + 3 + MISS + 1);
    /* Lines 256kB apart share a place, and the last to be prefetched arrives 16 cycles later. */
    npu_event busy = OP(LANE_INT, .pc = 255 << 10, .work.steps = 50);
    npu_event wait = OP(WAIT_ARRAY, .pc = busy.pc);
    ck_assert_int_eq(CYCLES(AT(0), AT(busy.pc), AT(0)), 1 + MISS + 1 + 1);
    ck_assert_int_eq(CYCLES(AT(0), busy, wait, AT(0)), 1 + MISS + 50 + 1 + MISS + 1);
    busy.pc = wait.pc -= 64;
    ck_assert_int_eq(CYCLES(AT(0), busy, wait, AT(0)), 1 + MISS + 50 + 1 + 1);

    static npu_event straight[1600];
    for (uint32_t i = 0; i < NPU_COUNT(straight); i++)
        straight[i] = AT(4 * i);
    npu_hw hw = round_hw();
    hw.icache_prefetch_lines = 7; /* 112 instructions */
    ck_assert_int_eq(cycles_on(hw, straight, 1600), 1600);
    hw.icache_prefetch_lines = 0;
    ck_assert_int_eq(cycles_on(hw, straight, 1600), 1600 + 99 * MISS);
}
END_TEST

static void expect_refusal(npu_event event, size_t repeats, npu_status status, const char *words)
{
    npu_hw hw = round_hw();
    hw.ext_rd_gbps = 0.001;
    npu_timing *timing;
    npu_error err = {0};
    ck_assert(!npu_timing_create(&timing, &hw, 2, true, &err));
    npu_event_sink sink = npu_timing_sink(timing);
    for (size_t i = 0; i < repeats && !err.status; i++)
        sink.consume(sink.user, &event, 1, &err);
    ck_assert_int_eq(err.status, status);
    ck_assert_msg(strstr(err.message, words), "%s", err.message);
    npu_timing_free(timing);
}

START_TEST(impossible_events_are_refused)
{
    expect_refusal((npu_event){.kind = UINT8_MAX, .pc = 0x1234}, 1, NPU_ERR_INVALID, "0x00001234");
    expect_refusal(OP(SCALAR, .writes = 64), 1, NPU_ERR_INVALID, "register");
    expect_refusal(OP(SCALAR, .reads = {0, 0, 0, 255}), 1, NPU_ERR_INVALID, "register");
    expect_refusal(OP(MAC, .dtype = NPU_I64), 1, NPU_ERR_INVALID, "type 7");
    expect_refusal(OP(REGION, .value = 2), 1, NPU_ERR_INVALID, "no region 2");
    expect_refusal(OP(DMA_STORE, .dma.region = 9), 1, NPU_ERR_INVALID, "no region 9");
    expect_refusal(BOX(0, ~0U, {~0U, ~0U, ~0U}, {0}), 1, NPU_ERR_INVALID, "bytes");
    expect_refusal(BOX(0, 1, {1, 65535, ~0U}, {0}), 1, NPU_ERR_UNSUPPORTED, "cycles");
    expect_refusal(WORK(LANE_DIVIDE, ~0U, 0), 3000, NPU_ERR_UNSUPPORTED, "cycles");
    expect_refusal(WORK(FILL, ~0U, 0), 20000, NPU_ERR_UNSUPPORTED, "cycles");
}
END_TEST

START_TEST(the_longest_region_is_known_after_it_is_left)
{
    npu_hw hw = round_hw();
    npu_timing *timing;
    npu_error err;
    ck_assert_int_eq(npu_timing_create(&timing, &hw, TEST_REGIONS, false, &err), NPU_OK);
    npu_event_sink sink = npu_timing_sink(timing);
    npu_event visits[] = {OP(REGION, .value = 2), BUSY(50), OP(REGION, .value = 1), BUSY(70),
                          OP(REGION, .value = 2), BUSY(30), OP(REGION, .value = 3)};
    ck_assert_int_eq(sink.consume(sink.user, visits, NPU_COUNT(visits), &err), NPU_OK);
    npu_progress longest = npu_timing_longest_region(timing);
    ck_assert_uint_eq(longest.region, 2);
    ck_assert_uint_eq(longest.region_cycles, 1 + 50 + 1 + 30);
    npu_timing_free(timing);
}
END_TEST

NPU_RUN_TESTS("timing", one_instruction_issues_each_cycle_once_the_pipeline_is_full,
              a_result_is_ready_exactly_after_its_latency, the_array_works_beside_the_control_core,
              a_lane_result_is_ready_exactly_after_its_latency,
              a_mac_goes_at_the_pace_of_its_steps_its_beats_or_its_buffer,
              only_integer_macs_follow_one_another_at_once,
              the_ocm_serves_dma_then_streams_then_flows, descriptors_are_decoded_one_at_a_time,
              flows_run_one_at_a_time_and_complete_later,
              a_full_queue_stops_issue_until_its_oldest_completes,
              transfers_pay_bandwidth_each_and_latency_once, a_run_takes_the_requests_that_cover_it,
              requests_in_flight_limit_the_rate, a_barrier_waits_for_everything,
              a_prefetch_counts_in_the_region_that_uses_it, activity_is_counted_as_documented,
              a_low_bit_mac_counts_widenings_and_scalings,
              a_shared_bus_takes_turns_and_other_masters_take_their_share,
              instruction_fetch_runs_ahead_and_misses_cost_the_latency,
              impossible_events_are_refused, the_longest_region_is_known_after_it_is_left)
