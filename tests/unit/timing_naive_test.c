/* The timing model against the naive one, cycle for cycle. */
#include <stdlib.h>

#include "base/math.h"
#include "sim/recording.h"
#include "tests/unit/event_support.h"
#include "tests/unit/naive_timing.h"
#include "tests/unit/run_tests.h"

static npu_error err;
static event_stream streams[NPU_MAX_CORES];

static void clear_streams(void)
{
    for (size_t core = 0; core < NPU_MAX_CORES; core++) {
        free(streams[core].events);
        streams[core] = (event_stream){0};
    }
}

static npu_status keep_events(void *user, const npu_event *events, size_t count, npu_error *error)
{
    (void)user;
    event_stream *stream = &streams[events->core];
    npu_event *grown = realloc(stream->events, (stream->count + count) * sizeof *events);
    if (!grown)
        return npu_fail_memory(error);
    memcpy(grown + stream->count, events, count * sizeof *events);
    *stream = (event_stream){grown, stream->count + count};
    return NPU_OK;
}

/* Either all of one core's events before the next's, or in the order that the model asks for. */
static npu_profile time_streams(int seed, const npu_hw *hw, size_t regions, npu_arena *arena)
{
    npu_timing *timing;
    npu_recording recording = {0};
    REQUIRE(seed, !npu_timing_create(&timing, hw, regions, true, &err));
    npu_event_sink sink = seed / 2 % 2 ? npu_recording_sink(&recording) : npu_timing_sink(timing);
    for (const event_stream *each = streams; each < streams + NPU_MAX_CORES; each++)
        REQUIRE(seed, !sink.consume(sink.user, each->events, each->count, &err));
    npu_profile profile;
    REQUIRE(seed, !npu_recording_replay(&recording, npu_timing_sink(timing), &err));
    REQUIRE(seed, !npu_timing_finish(timing, &profile, arena, &err));
    npu_recording_free(&recording);
    npu_timing_free(timing);
    return profile;
}

static void compare_models(int seed, const npu_hw *hw, size_t regions)
{
    npu_arena arena = {0};
    npu_profile fast = time_streams(seed, hw, regions, &arena);
    size_t count = fast.core_count * regions;
    npu_region_profile *naive = npu_arena_alloc(&arena, count, sizeof *naive);
    REQUIRE(seed, naive_timing(naive, regions, hw, streams) == fast.cycles);
    for (size_t r = 0; r < count; r++)
        REQUIRE(seed, !memcmp(naive[r].cycles, fast.regions[r].cycles, sizeof naive[r].cycles));
    npu_arena_free(&arena);
    clear_streams();
}

/* All cores meet the same number of barriers. Most have transfers, so that they contend. */
static void add_random_phase(size_t core, size_t cores, uint8_t last_kind, uint64_t *state)
{
    npu_event events[300];
    size_t count = 1 + random_below(state, NPU_COUNT(events) / cores);
    random_events(events, count, state);
    for (size_t i = 0; i < count; i++) {
        if (cores > 1 && events[i].kind == NPU_EVENT_BARRIER)
            events[i].kind = NPU_EVENT_WAIT_LOAD;
        events[i].core = (uint8_t)core;
    }
    events[count - 1].kind = last_kind;
    ck_assert(!keep_events(NULL, events, count, &err));
}

START_TEST(they_agree_on_random_events)
{
    for (int seed = 0; seed < 600; seed++) {
        uint64_t state = (uint64_t)seed;
        npu_hw hw = random_hw(&state);
        size_t cores = seed % 2 ? 1 : 2 + random_below(&state, NPU_MAX_CORES - 1);
        hw.structure.num_cores = (int64_t)cores;
        for (int barriers = (int)random_below(&state, 3); barriers >= 0; barriers--)
            for (size_t core = 0; core < cores; core++)
                add_random_phase(core, cores, barriers ? NPU_EVENT_BARRIER : NPU_EVENT_EXIT,
                                 &state);
        compare_models(seed, &hw, TEST_REGIONS);
    }
}
END_TEST

NPU_RUN_TESTS("naive timing", they_agree_on_random_events)
