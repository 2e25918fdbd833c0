/* What must hold for any events on any hardware. */
#include "base/math.h"
#include "tests/unit/event_support.h"
#include "tests/unit/run_tests.h"

enum { SHORT_RUN = 300, LONG_RUN = 20000 };

static npu_event events[LONG_RUN];
static npu_arena arena;

static npu_hw random_case(int seed, size_t count)
{
    uint64_t state = (uint64_t)seed;
    npu_arena_free(&arena);
    random_events(events, count, &state);
    return random_hw(&state);
}

static double slightly_better(const npu_hw_parameter *parameter, double value)
{
    if (strcmp(parameter->key, "ext_background_bw") == 0)
        return value / 2;
    if (parameter->quantity == NPU_QUANTITY_BANDWIDTH)
        return value * 1.01;
    if (parameter->quantity == NPU_QUANTITY_CYCLES || parameter->quantity == NPU_QUANTITY_TIME)
        return value - 1 < parameter->min ? parameter->min : value - 1;
    return strcmp(parameter->key, "ext_requests_in_flight") == 0 ? value + 1 : value;
}

/* A line that arrives sooner also evicts another sooner, and this code jumps about in small caches.
 */
START_TEST(better_hardware_is_hardly_ever_slower)
{
    int gains = 0;
    for (int seed = 0; seed < 200; seed++) {
        npu_hw hw = random_case(seed, SHORT_RUN);
        uint64_t cycles = profile_events(&hw, events, SHORT_RUN, &arena).cycles;
        for (size_t i = 0; i < npu_hw_parameter_count; i++) {
            const npu_hw_parameter *parameter = &npu_hw_parameters[i];
            npu_error err;
            double value = slightly_better(parameter, npu_hw_get(&hw, parameter));
            REQUIRE(seed, npu_hw_set(&hw, parameter, value, &err) == NPU_OK);
            uint64_t better = profile_events(&hw, events, SHORT_RUN, &arena).cycles;
            REQUIRE(seed, better <= cycles + cycles / 50);
            gains += better < cycles;
            cycles = better;
        }
    }
    ck_assert_int_gt(gains, 500);
}
END_TEST

static uint64_t region_cycles(const npu_region_profile *region)
{
    uint64_t cycles = 0;
    for (int cause = 0; cause < NPU_CAUSES; cause++)
        cycles += region->cycles[cause];
    return cycles;
}

static uint64_t total_count(const npu_profile *profile, int counter)
{
    uint64_t total = 0;
    for (int r = 0; r < TEST_REGIONS; r++)
        total += profile->regions[r].activity.count[counter];
    return total;
}

static void check_bins(int seed, const npu_profile *profile)
{
    REQUIRE(seed, profile->bin_count > 128 && profile->bin_count <= 256);
    REQUIRE(seed, (profile->cycles - 1) / profile->bin_cycles + 1 == profile->bin_count);
    for (int counter = 0; counter < NPU_COUNTERS; counter++) {
        uint64_t binned = 0;
        for (size_t bin = 0; bin < profile->bin_count; bin++)
            binned += profile->bins[bin].count[counter];
        REQUIRE(seed, binned == total_count(profile, counter));
    }
}

static void check_spans(int seed, const npu_profile *profile)
{
    uint64_t end[NPU_UNITS] = {0}, busy[NPU_UNITS] = {0}, count[NPU_UNITS] = {0};
    for (const npu_span *span = profile->spans; span < profile->spans + profile->span_count;
         span++) {
        REQUIRE(seed, span->start >= end[span->unit] && span->end <= profile->cycles);
        REQUIRE(seed, span->busy > 0 && span->start + span->busy <= span->end);
        REQUIRE(seed, span->region < TEST_REGIONS && ++count[span->unit] <= 512 + 4 * TEST_REGIONS);
        end[span->unit] = span->end;
        busy[span->unit] += span->busy;
    }
    uint64_t mac_cycles = 0;
    for (size_t i = 0; i < LONG_RUN; i++)
        if (events[i].kind == NPU_EVENT_MAC)
            mac_cycles += npu_max(1, events[i].work.steps);
    REQUIRE(seed, busy[NPU_UNIT_MAC] >= mac_cycles);
    REQUIRE(seed, busy[NPU_UNIT_REGION] == profile->cycles);
}

START_TEST(regions_bins_and_spans_sum_to_the_run)
{
    for (int seed = 0; seed < 60; seed++) {
        npu_hw hw = random_case(seed, LONG_RUN);
        npu_profile profile = profile_events(&hw, events, LONG_RUN, &arena);
        uint64_t cycles = 0, asked = 0;
        for (int r = 0; r < TEST_REGIONS; r++)
            cycles += region_cycles(&profile.regions[r]);
        for (const npu_event *e = events; e < events + LONG_RUN; e++)
            if (e->kind == NPU_EVENT_DMA_LOAD)
                asked += e->dma.run_bytes * e->dma.count[0] * e->dma.count[1] * e->dma.count[2];
        REQUIRE(seed, cycles == profile.cycles);
        REQUIRE(seed, total_count(&profile, NPU_COUNT_INSTRUCTIONS) == LONG_RUN);
        REQUIRE(seed, total_count(&profile, NPU_COUNT_EXT_RD_BYTES) == asked);
        REQUIRE(seed, (double)asked <= (double)cycles / hw.clock_ghz * hw.ext_rd_gbps);
        check_bins(seed, &profile);
        check_spans(seed, &profile);
    }
}
END_TEST

START_TEST(merged_spans_keep_regions_apart)
{
    for (uint32_t i = 0; i < LONG_RUN; i++) {
        events[i] = (npu_event){.kind = i % 3 ? NPU_EVENT_SCALAR : NPU_EVENT_LANE_INT};
        if (i % 5001 == 1)
            events[i] = (npu_event){.kind = NPU_EVENT_REGION, .value = i / 5001};
    }
    npu_hw hw = npu_hw_default();
    npu_profile profile = profile_events(&hw, events, LONG_RUN, &arena);
    uint64_t busy[TEST_REGIONS] = {0};
    for (size_t i = 0; i < profile.span_count; i++)
        if (profile.spans[i].unit == NPU_UNIT_ALU)
            busy[profile.spans[i].region] += profile.spans[i].busy;
    for (int r = 0; r < TEST_REGIONS; r++)
        ck_assert_uint_eq(busy[r], profile.regions[r].cycles[NPU_CAUSE_ALU]);
    ck_assert_uint_gt(profile.span_count, 128);
}
END_TEST

START_TEST(neither_the_timeline_nor_batching_changes_a_count)
{
    for (int seed = 0; seed < 50; seed++) {
        npu_hw hw = random_case(seed, SHORT_RUN);
        npu_profile whole = profile_events(&hw, events, SHORT_RUN, &arena), plain;
        npu_timing *timing;
        npu_error err;
        REQUIRE(seed, !npu_timing_create(&timing, &hw, TEST_REGIONS, false, &err));
        npu_event_sink sink = npu_timing_sink(timing);
        for (size_t i = 0; i < SHORT_RUN; i++)
            REQUIRE(seed, !sink.consume(sink.user, &events[i], 1, &err));
        REQUIRE(seed, !npu_timing_finish(timing, &plain, &arena, &err));
        npu_timing_free(timing);
        REQUIRE(seed, plain.cycles == whole.cycles && !plain.span_count && !plain.bin_count);
        REQUIRE(seed, !memcmp(plain.regions, whole.regions, TEST_REGIONS * sizeof *plain.regions));
    }
}
END_TEST

NPU_RUN_TESTS("timing properties", better_hardware_is_hardly_ever_slower,
              regions_bins_and_spans_sum_to_the_run, merged_spans_keep_regions_apart,
              neither_the_timeline_nor_batching_changes_a_count)
