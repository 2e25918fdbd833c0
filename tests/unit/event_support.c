#include "tests/unit/event_support.h"

#include <check.h>

#include "base/math.h"

/* Small numbers, and now and then a large one. */
static uint32_t random_size(uint64_t *seed, uint32_t bits)
{
    return random_below(seed, 2U << random_below(seed, bits));
}

static npu_work random_work(uint64_t *seed)
{
    npu_work work = {.steps = random_size(seed, 6)};
    work.bus_cycles = random_size(seed, 6);
    work.ocm_bytes = random_size(seed, 16);
    work.active_pes = random_size(seed, 10);
    work.operations = (uint64_t)random_size(seed, 30) << 8;
    work.lrm_bytes = random_size(seed, 30);
    return work;
}

static npu_dma_extent random_extent(uint64_t *seed)
{
    npu_dma_extent dma = {.address = (uint64_t)random_below(seed, 4) << 38};
    dma.address += random_size(seed, 8);
    dma.run_bytes = random_size(seed, 10);
    dma.region = random_below(seed, TEST_REGIONS);
    uint32_t dense = dma.run_bytes;
    for (int d = NPU_DMA_DIMS; d-- > 0;) {
        dma.count[d] = random_below(seed, 2) ? 1 : 1 + random_size(seed, d == 1 ? 6 : 2);
        dma.stride[d] = random_below(seed, 2) ? dense : random_size(seed, 12);
        dense *= dma.count[d];
    }
    return dma;
}

static void add_random_pace(npu_event *event, uint64_t *seed)
{
    for (int i = 0; i < 4 && npu_runs_on_lanes(event->kind); i++)
        event->lane_registers[i] = (uint8_t)random_size(seed, 6);
    if (npu_runs_on_lanes(event->kind) && random_below(seed, 4)) {
        event->work.steps = 1;
        event->writes = event->reads[3] = 0;
    }
    if (!npu_has_descriptor(event->kind))
        return;
    event->decoding.lines = (uint8_t)(1 + random_size(seed, 2));
    event->decoding.records = (uint8_t)random_size(seed, 4);
    event->decoding.divisions = (uint8_t)random_size(seed, 2);
    event->decoding.is_cached = random_below(seed, 8) != 0;
    event->descriptor_line = random_size(seed, 10);
    if (event->kind <= NPU_EVENT_REQUANT) {
        npu_stream_pace *pace = &event->work.stream;
        pace->entries = 1 + random_size(seed, 4);
        pace->fetch_cycles = event->work.bus_cycles + random_size(seed, 4);
        pace->round = pace->sums = (uint8_t)(1 + random_size(seed, 5));
        pace->chain = (uint8_t)random_size(seed, 2);
        pace->widens = pace->entries & 1;
        pace->locate = random_size(seed, 2);
    } else if (event->kind <= NPU_EVENT_DRAIN) {
        event->work.flow.locate = random_size(seed, 2);
        event->work.flow.tail = random_size(seed, 2);
    } else {
        event->ocm_side.rows = 1 + random_size(seed, 4);
        event->ocm_side.segments = event->ocm_side.rows + random_size(seed, 4);
    }
}

static npu_event random_event(uint64_t *seed, uint8_t kind, uint32_t pc)
{
    static const uint8_t types[] = {NPU_I8, NPU_U8, NPU_I16, NPU_F16, NPU_BF16, NPU_F32};
    npu_event event = {.kind = kind, .pc = pc, .writes = (uint8_t)random_size(seed, 6)};
    for (int i = 0; i < 4; i++)
        event.reads[i] = (uint8_t)random_size(seed, 6);
    if (kind == NPU_EVENT_MAC)
        event.dtype = types[random_below(seed, NPU_COUNT(types))];
    if (kind == NPU_EVENT_REGION)
        event.value = random_below(seed, TEST_REGIONS);
    else if (kind >= NPU_EVENT_WAIT_ARRAY)
        event.value = random_size(seed, 7);
    else if (kind >= NPU_EVENT_DMA_LOAD)
        event.dma = random_extent(seed);
    else if (kind >= NPU_EVENT_LANE_INT)
        event.work = random_work(seed);
    add_random_pace(&event, seed);
    return event;
}

void random_events(npu_event *events, size_t count, uint64_t *seed)
{
    uint8_t mix[32] = {0};
    uint32_t kinds = 1 + random_below(seed, NPU_COUNT(mix));
    for (size_t i = 0; i < kinds; i++)
        mix[i] = (uint8_t)random_below(seed, NPU_EVENT_EXIT);
    uint32_t pc = 0x10000;
    for (size_t i = 0; i < count; i++) {
        if (random_below(seed, 8))
            pc += 4 * random_size(seed, 5);
        else
            pc -= random_below(seed, 8) ? random_size(seed, 14) : random_below(seed, UINT32_MAX);
        events[i] = random_event(seed, mix[random_below(seed, kinds)], pc);
    }
}

npu_hw random_hw(uint64_t *seed)
{
    npu_hw hw = npu_hw_default();
    hw.clock_ghz = (200 + random_below(seed, 2000)) / 1000.0;
    hw.ext_rd_gbps = 20 + random_size(seed, 13) / 10.0;
    hw.ext_wr_gbps = 20 + random_size(seed, 13) / 10.0;
    hw.ext_latency_ns = random_size(seed, 10) / 10.0;
    hw.ext_requests_in_flight = 1 + random_size(seed, 8);
    hw.ext_background_gbps = random_below(seed, 2) ? 0 : random_below(seed, 100) / 10.0;
    hw.icache_bytes = 1024 * (4 + (int64_t)random_size(seed, 4));
    hw.icache_prefetch_lines = random_size(seed, 6);
    hw.ext_requests_per_turn = 1 + random_size(seed, 6);
    for (size_t i = 0; i < npu_hw_parameter_count; i++) {
        const npu_hw_parameter *parameter = &npu_hw_parameters[i];
        npu_error err;
        if (parameter->quantity == NPU_QUANTITY_CYCLES)
            ck_assert(!npu_hw_set(&hw, parameter, parameter->min + random_size(seed, 4), &err));
    }
    return hw;
}

npu_profile profile_events(const npu_hw *hw, const npu_event *events, size_t count,
                           npu_arena *arena)
{
    npu_error err;
    npu_timing *timing;
    npu_profile profile;
    ck_assert_msg(!npu_timing_create(&timing, hw, TEST_REGIONS, true, &err), "%s", err.message);
    npu_event_sink sink = npu_timing_sink(timing);
    ck_assert_msg(!sink.consume(sink.user, events, count, &err), "%s", err.message);
    ck_assert_msg(!npu_timing_finish(timing, &profile, arena, &err), "%s", err.message);
    npu_timing_free(timing);
    return profile;
}
