/* What must hold for the events of several cores, and for compiled graphs. */
#include <stdlib.h>

#include "base/math.h"
#include "compiler/backend/backend.h"
#include "prof/record/record.h"
#include "sim/machine.h"
#include "sim/trace/recording.h"
#include "tests/unit/event_support.h"
#include "tests/unit/random_graph.h"
#include "tests/unit/run_tests.h"

typedef struct {
    npu_event *events;
    size_t count;
} event_stream;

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

/* The order in which the cores' events arrive changes nothing. */
static void compare_orders(int seed, const npu_hw *hw, size_t regions)
{
    npu_arena arena = {0};
    npu_profile a = time_streams(seed, hw, regions, &arena);
    npu_profile b = time_streams(seed ^ 2, hw, regions, &arena);
    REQUIRE(seed, a.cycles == b.cycles);
    REQUIRE(seed, !memcmp(a.regions, b.regions, a.core_count * regions * sizeof *a.regions));
    npu_arena_free(&arena);
}

/* Half have one core, and a third have one bus. */
static npu_hw random_complex(int seed, uint64_t *state)
{
    npu_hw hw = random_hw(state);
    hw.structure.num_cores = seed % 2 ? 1 : 2 + random_below(state, NPU_MAX_CORES - 1);
    hw.ext_gbps = seed % 3 ? 0 : hw.ext_rd_gbps;
    return hw;
}

/* All cores meet the same number of barriers. */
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

START_TEST(order_does_not_matter_to_random_events)
{
    for (int seed = 0; seed < 200; seed++) {
        uint64_t state = (uint64_t)seed;
        npu_hw hw = random_complex(seed, &state);
        size_t cores = (size_t)hw.structure.num_cores;
        clear_streams();
        for (int barriers = (int)random_below(&state, 3); barriers >= 0; barriers--)
            for (size_t core = 0; core < cores; core++)
                add_random_phase(core, cores, barriers ? NPU_EVENT_BARRIER : NPU_EVENT_EXIT,
                                 &state);
        compare_orders(seed, &hw, TEST_REGIONS);
    }
}
END_TEST

static void execute(int seed, const npu_program *program, const npu_hw *hw)
{
    npu_machine *machine;
    clear_streams();
    REQUIRE(seed, !npu_machine_create(&machine, program, &hw->structure, &(npu_machine_options){0},
                                      &err));
    if (npu_machine_run(machine, (npu_event_sink){.consume = keep_events}, &err))
        ck_abort_msg("seed %d: %s", seed, err.message);
    npu_machine_free(machine);
}

static uint64_t bytes_asked(npu_event_kind kind)
{
    uint64_t bytes = 0;
    for (const event_stream *stream = streams; stream < streams + NPU_MAX_CORES; stream++)
        for (size_t i = 0; i < stream->count; i++) {
            const npu_dma_extent *dma = &stream->events[i].dma;
            if (stream->events[i].kind == kind)
                bytes += (uint64_t)dma->run_bytes * dma->count[0] * dma->count[1] * dma->count[2];
        }
    return bytes;
}

/* Checks the roofline and the bytes, and returns the cycles. */
static uint64_t check_figures(npu_scope *scope, int seed, const npu_program_info *info,
                              const npu_hw *hw)
{
    npu_profile profile = time_streams(seed, hw, info->region_count, scope->arena);
    npu_record record;
    npu_record_begin(scope, &record, &(npu_run_identity){.version = "", .info = info, .hw = hw});
    npu_record_measure(scope, &record, info, &profile, NULL);
    uint64_t macs = 0, cycles[NPU_MAX_CORES] = {0};
    for (size_t r = 0; r < record.region_count; r++) {
        macs += record.regions[r].macs;
        cycles[record.regions[r].core] += record.regions[r].cycles;
    }
    for (size_t core = 0; core < profile.core_count; core++)
        REQUIRE(seed, cycles[core] == profile.cycles);
    REQUIRE(seed, macs == info->summary.network_macs);
    REQUIRE(seed, record.metrics.ext_rd_bytes == bytes_asked(NPU_EVENT_DMA_LOAD));
    REQUIRE(seed, record.metrics.ext_wr_bytes == bytes_asked(NPU_EVENT_DMA_STORE));
    REQUIRE(seed, record.roofline.cycles <= profile.cycles && record.metrics.mac_utilization <= 1);
    return profile.cycles;
}

static void check_graph(npu_scope *scope, void *user)
{
    static const char *const devices[] = {"lpddr4-3200", "lpddr5-6400", "ddr4-2400"};
    int seed = *(int *)user;
    uint64_t state = (uint64_t)seed;
    npu_hw hw = random_complex(seed, &state);
    hw.structure.array_size = 4 << random_below(&state, 4);
    hw.structure.ocm_bytes = 256 << 10 << random_below(&state, 3);
    npu_ir_graph *graph = random_graph(scope, (uint64_t)seed);
    npu_program *program = npu_backend_compile(scope, graph, &hw, &(npu_backend_options){0});
    npu_backend_attach_weights(scope, program, graph);
    execute(seed, program, &hw);
    uint64_t cycles = check_figures(scope, seed, &program->info, &hw);

    /* Where queues contend, a faster channel can put their turns in a worse order. A much
     * faster transfer also keeps the OCM from the flows that the array waits for. */
    bool contends = hw.structure.num_cores > 1 || hw.ext_gbps != 0;
    double gain = contends ? 2 : 1.01;
    hw.ext_rd_gbps *= gain;
    hw.ext_wr_gbps *= gain;
    hw.ext_gbps *= gain;
    REQUIRE(seed, check_figures(scope, seed, &program->info, &hw) <=
                      cycles + cycles / (contends ? 20 : 100));

    hw.dram = *npu_dram_preset(devices[random_below(&state, NPU_COUNT(devices))]);
    hw.dram_channels = 1 + random_below(&state, 4);
    check_figures(scope, seed, &program->info, &hw);
    compare_orders(seed, &hw, program->info.region_count);
}

START_TEST(compiled_graphs_keep_their_bytes_and_respect_their_roofline)
{
    const char *graphs = getenv("GPNPU_TEST_GRAPHS");
    int count = graphs ? (int)strtol(graphs, NULL, 10) : 80;
    for (int seed = 0; seed < count; seed++) {
        npu_arena arena = {0};
        ck_assert_msg(!npu_scope_run(&arena, &err, check_graph, &seed), "seed %d: %s", seed,
                      err.message);
        npu_arena_free(&arena);
    }
}
END_TEST

static npu_event random_launched(uint64_t *state, uint32_t pc)
{
    npu_event event = {.kind = NPU_EVENT_WAVE, .pc = pc};
    if (random_below(state, 3) == 0) {
        event.kind = NPU_EVENT_WAVE_LOAD + random_below(state, 2);
        event.dma = (npu_dma_extent){.run_bytes = 64,
                                     .count = {1, 1, 1 + random_below(state, 9)},
                                     .stride = {0, 0, 64 << random_below(state, 2)}};
        return event;
    }
    event.writes = (uint8_t)random_below(state, 8);
    for (int i = 0; i < 3; i++)
        event.reads[i] = (uint8_t)random_below(state, 8);
    event.wave = (npu_wave_work){.unit = random_below(state, NPU_WAVE_UNITS)};
    event.wave.redirected = random_below(state, 3) == 0;
    event.wave.loads = random_below(state, NPU_DMA_QUEUE + 1);
    event.wave.steps = 1 + random_below(state, 3);
    event.wave.bus_cycles = random_below(state, 2) * random_below(state, 9);
    return event;
}

/* With `bursty`, enough bursts follow one another to fill a queue. */
static void add_random_launch(size_t core, bool bursty, uint64_t *state)
{
    npu_event event;
    uint32_t pc = 4 * random_below(state, 1 << 20);
    for (uint32_t left = random_below(state, 60); left; left--) {
        pc += random_below(state, 9) ? 4 : 4 * random_below(state, 1000);
        event = random_launched(state, pc);
        event.core = (uint8_t)core;
        for (int i = bursty && event.kind != NPU_EVENT_WAVE ? 40 : 1; i; i--)
            keep_events(NULL, &event, 1, &err);
    }
    event = (npu_event){.kind = NPU_EVENT_LAUNCH_END, .core = (uint8_t)core, .pc = pc};
    keep_events(NULL, &event, 1, &err);
}

START_TEST(order_does_not_matter_to_random_launches)
{
    for (int seed = 0; seed < 200; seed++) {
        uint64_t state = (uint64_t)seed;
        npu_hw hw = random_complex(seed, &state);
        size_t cores = (size_t)hw.structure.num_cores;
        clear_streams();
        for (size_t core = 0; core < cores; core++) {
            for (int launch = 0; launch < 2; launch++) {
                add_random_phase(core, cores, NPU_EVENT_LAUNCH, &state);
                add_random_launch(core, seed % 5 == 0, &state);
            }
            add_random_phase(core, cores, NPU_EVENT_EXIT, &state);
        }
        compare_orders(seed, &hw, TEST_REGIONS);
    }
}
END_TEST

NPU_RUN_TESTS("timing of streams", order_does_not_matter_to_random_events,
              order_does_not_matter_to_random_launches,

              compiled_graphs_keep_their_bytes_and_respect_their_roofline)
