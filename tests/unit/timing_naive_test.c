/* The timing model against the naive one, cycle for cycle, and what must hold for compiled graphs.
 */
#include <stdlib.h>

#include "base/math.h"
#include "compiler/backend/backend.h"
#include "isa/descriptor.h"
#include "isa/descriptor_codec.h"
#include "prof/record/record.h"
#include "sim/trace/recording.h"
#include "tests/unit/event_support.h"
#include "tests/unit/guest.h"
#include "tests/unit/naive_timing.h"
#include "tests/unit/random_graph.h"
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

START_TEST(they_agree_on_random_events)
{
    for (int seed = 0; seed < 600; seed++) {
        uint64_t state = (uint64_t)seed;
        npu_hw hw = random_complex(seed, &state);
        size_t cores = (size_t)hw.structure.num_cores;
        clear_streams();
        for (int barriers = (int)random_below(&state, 3); barriers >= 0; barriers--)
            for (size_t core = 0; core < cores; core++)
                add_random_phase(core, cores, barriers ? NPU_EVENT_BARRIER : NPU_EVENT_EXIT,
                                 &state);
        compare_models(seed, &hw, TEST_REGIONS);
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

/* Random computations write registers from FIRST_FREE on. */
enum { CORE = 1, COUNTER, LIMIT, DESCRIPTOR, ADDRESS, STORED, OWN_DATA, FIRST_FREE };
enum { DESCRIPTORS = 8, DESCRIPTOR_WORDS = 16, STORE_OFFSET = 1 << 20 };

static void emit_computation(guest *g, uint64_t *state)
{
    npu_op op;
    do
        op = (npu_op)random_below(state, NPU_OPS);
    while (npu_op_table[op].place != NPU_PLACE_BOTH ||
           npu_op_table[op].op_class == NPU_CLASS_MEMORY);
    npu_insn insn;
    do
        insn = guest_random_insn(op, random_below(state, 2), state);
    while (insn.rd < FIRST_FREE);
    guest_emit(g, insn);
}

/* Cores, loads and stores keep to their own parts of memory, so that no wait is needed. */
static void emit_transfer(guest *g, uint64_t *state)
{
    bool store = random_below(state, 2);
    guest_set(g, DESCRIPTOR,
              NPU_DESCRIPTOR_BASE + 4 * DESCRIPTOR_WORDS * random_below(state, DESCRIPTORS));
    guest_set(g, ADDRESS, GUEST_DATA + store * STORE_OFFSET + random_below(state, 4096));
    EMIT(g, ADD, .rd = ADDRESS, .rs1 = ADDRESS, .rs2 = OWN_DATA);
    guest_emit(g, (npu_insn){.op = store ? NPU_OP_DMA_STORE : NPU_OP_DMA_LOAD,
                             .rs1 = DESCRIPTOR,
                             .rs2 = store ? STORED : 0,
                             .rs3 = ADDRESS});
}

/* Each core goes round once more than the one before. */
static void emit_loop(guest *g, uint64_t *state)
{
    EMIT(g, ADDI, .rd = LIMIT, .rs1 = CORE, .imm = 1 + (int32_t)random_below(state, 3));
    guest_set(g, COUNTER, 0);
    size_t start = g->size;
    for (uint32_t left = random_below(state, 150); left; left--) {
        uint32_t choice = random_below(state, 24);
        if (choice < 2)
            emit_transfer(g, state);
        else if (choice < 4)
            guest_emit(g, (npu_insn){.op = choice % 2 ? NPU_OP_WAIT_LOAD : NPU_OP_WAIT_STORE,
                                     .imm = (int32_t)random_below(state, 6)});
        else
            emit_computation(g, state);
    }
    guest_repeat(g, start, COUNTER, 1, LIMIT);
}

START_TEST(they_agree_on_random_programs)
{
    for (int seed = 0; seed < 60; seed++) {
        uint64_t state = (uint64_t)seed;
        npu_hw hw = random_complex(seed, &state);
        guest *g = guest_new((int)hw.structure.array_size);
        for (size_t i = 0; i < DESCRIPTORS; i++)
            npu_dma_encode(g->constants + DESCRIPTOR_WORDS * i,
                           &(npu_dma_descriptor){.run_bytes = 1 + random_below(&state, 300),
                                                 .count = {1, 1, 1 + random_below(&state, 12)},
                                                 .ext_stride = {0, 0, random_below(&state, 999)}});
        EMIT(g, CSRRS, .rd = CORE, .imm = NPU_CSR_MHARTID);
        EMIT(g, SLLI, .rd = OWN_DATA, .rs1 = CORE, .imm = 16);
        guest_set(g, STORED, STORE_OFFSET);
        for (int loop = 0; loop < 8; loop++) {
            emit_loop(g, &state);
            if (random_below(&state, 2))
                EMIT(g, BARRIER, .imm = 0);
        }
        guest_exit(g, 0);
        execute(seed, guest_program(g), &hw);
        compare_models(seed, &hw, 2);
        guest_free(g);
    }
}
END_TEST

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

typedef struct {
    int seed, compared;
} trials;

static void check_graph(npu_scope *scope, void *user)
{
    static const char *const devices[] = {"lpddr4-3200", "lpddr5-6400", "ddr4-2400"};
    enum { MOST_NAIVE_CYCLES = 300000 };
    trials *done = user;
    int seed = done->seed;
    uint64_t state = (uint64_t)seed;
    npu_hw hw = random_complex(seed, &state);
    hw.structure.array_size = 4 << random_below(&state, 4);
    hw.structure.ocm_bytes = 256 << 10 << random_below(&state, 3);
    npu_ir_graph *graph = random_graph(scope, (uint64_t)seed);
    npu_program *program = npu_backend_compile(scope, graph, &hw, &(npu_backend_options){0});
    npu_backend_attach_weights(scope, program, graph);
    execute(seed, program, &hw);
    uint64_t cycles = check_figures(scope, seed, &program->info, &hw);
    if (cycles * (uint64_t)hw.structure.num_cores <= MOST_NAIVE_CYCLES) {
        compare_models(seed, &hw, program->info.region_count);
        done->compared++;
    }

    /* Where queues contend, a faster channel can put their turns in a worse order. */
    bool contends = hw.structure.num_cores > 1 || hw.ext_gbps != 0;
    double gain = contends ? 2 : 1.01;
    hw.ext_rd_gbps *= gain;
    hw.ext_wr_gbps *= gain;
    hw.ext_gbps *= gain;
    REQUIRE(seed, check_figures(scope, seed, &program->info, &hw) <= cycles);

    hw.dram = *npu_dram_preset(devices[random_below(&state, NPU_COUNT(devices))]);
    hw.dram_channels = 1 + random_below(&state, 4);
    cycles = check_figures(scope, seed, &program->info, &hw);
    int other_order = seed ^ 2;
    REQUIRE(seed, time_streams(other_order, &hw, program->info.region_count, scope->arena).cycles ==
                      cycles);
}

START_TEST(compiled_graphs_agree_keep_their_bytes_and_respect_their_roofline)
{
    const char *graphs = getenv("GPNPU_TEST_GRAPHS");
    int count = graphs ? (int)strtol(graphs, NULL, 10) : 80;
    trials done = {0};
    for (; done.seed < count; done.seed++) {
        npu_arena arena = {0};
        ck_assert_msg(!npu_scope_run(&arena, &err, check_graph, &done), "seed %d: %s", done.seed,
                      err.message);
        npu_arena_free(&arena);
    }
    ck_assert_int_gt(done.compared, count / 2);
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

START_TEST(they_agree_on_random_launches)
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
        compare_models(seed, &hw, TEST_REGIONS);
    }
}
END_TEST

NPU_RUN_TESTS("naive timing", they_agree_on_random_events, they_agree_on_random_launches,
              they_agree_on_random_programs,
              compiled_graphs_agree_keep_their_bytes_and_respect_their_roofline)
