/* Random loops of lane instructions among flows, or of scalar ones, give the same profile or the
 * same fault, whether the machine tells of passages and runs or of each instruction. */
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/math.h"
#include "hw/passage.h"
#include "isa/descriptor_codec.h"
#include "sim/core/core.h"
#include "sim/trace/trace.h"
#include "tests/unit/event_support.h"
#include "tests/unit/guest.h"
#include "tests/unit/run_tests.h"

enum { BASE = 5, SCALAR = 6, DESCRIPTOR = 7, PLACE = 8, COUNTER = 9, FLOW_BYTES = 64 };

static uint8_t any_register(uint64_t *seed)
{
    return (uint8_t)(1 + random_below(seed, 6));
}

static void emit_lane(guest *g, uint64_t *seed)
{
    static const npu_op ops[] = {NPU_OP_ADD,    NPU_OP_MUL,    NPU_OP_FADD_S, NPU_OP_FMUL_S,
                                 NPU_OP_FDIV_S, NPU_OP_LW,     NPU_OP_FLW,    NPU_OP_SW,
                                 NPU_OP_LB,     NPU_OP_SHIFT_N};
    npu_insn insn = {.op = ops[random_below(seed, NPU_COUNT(ops))],
                     .on_lanes = true,
                     .rd = any_register(seed),
                     .rs1 = any_register(seed),
                     .predicate = one_in(seed, 8) ? any_register(seed) : 0};
    if (npu_op_table[insn.op].op_class == NPU_CLASS_MEMORY) {
        insn.imm = 4 * (int32_t)random_below(seed, 32) + one_in(seed, 3000);
        insn.scalar_sources = one_in(seed, 4) ? 0 : NPU_SCALAR_RS1;
        insn.rs1 = insn.scalar_sources ? BASE : insn.rs1 - 1;
        if (insn.op == NPU_OP_SW) {
            insn.rs2 = insn.rd;
            insn.rd = 0;
        }
    } else if (insn.op != NPU_OP_SHIFT_N) {
        insn.rs2 = any_register(seed);
        insn.scalar_sources = one_in(seed, 4) ? NPU_SCALAR_RS2 : 0;
        insn.rounding = insn.op == NPU_OP_ADD || insn.op == NPU_OP_MUL ? 0 : NPU_DYNAMIC;
    }
    guest_emit(g, insn);
}

/* Now and then it is a hazard, or leads to a fault in a later passage. */
static void emit_other(guest *g, uint64_t *seed)
{
    switch (random_below(seed, 6)) {
    case 0: EMIT(g, DIV, .rd = SCALAR, .rs1 = SCALAR, .rs2 = COUNTER); break;
    case 1: EMIT(g, ADDI, .rd = BASE, .rs1 = BASE, .imm = one_in(seed, 20) ? 66 : 4); break;
    case 2:
        guest_set(g, PLACE, one_in(seed, 12) ? 256 : 3072);
        EMIT(g, FILL, .rs1 = DESCRIPTOR, .rs3 = PLACE);
        break;
    case 3: EMIT(g, WAIT_FLOW, .imm = (int32_t)random_below(seed, 2)); break;
    case 4:
        guest_set(g, PLACE, random_below(seed, 2));
        EMIT(g, REGION, .rs1 = PLACE);
        break;
    default: EMIT(g, CSRRWI, .rs1 = one_in(seed, 30) ? 5 : 1, .imm = NPU_CSR_FRM);
    }
}

static void emit_program(guest *g, uint64_t *seed)
{
    npu_pattern pattern = {
        .element_bytes = 1, .repeat = 1, .inner = {1, {{FLOW_BYTES, .stride = 1}}}};
    npu_pattern_encode(g->constants, &pattern);
    guest_set(g, DESCRIPTOR, NPU_DESCRIPTOR_BASE);
    for (int loop = 0; loop < 6; loop++) {
        guest_set(g, BASE, one_in(seed, 30) ? 3900 : 4 * random_below(seed, 64));
        guest_set(g, COUNTER, 1 + random_below(seed, 80));
        size_t start = g->size;
        for (uint32_t parts = 1 + random_below(seed, 3); parts--;) {
            for (uint32_t lanes = random_below(seed, 2 << random_below(seed, 7)); lanes--;)
                emit_lane(g, seed);
            for (uint32_t others = random_below(seed, 3); others--;)
                emit_other(g, seed);
        }
        guest_repeat(g, start, COUNTER, -1, 0);
    }
    while (one_in(seed, 4)) /* longer than a passage can be */
        for (int i = 0; i < NPU_MOST_PASSAGE_EVENTS; i++)
            emit_lane(g, seed);
    guest_exit(g, 0);
}

typedef struct {
    npu_error err;
    npu_profile profile;
    size_t passages;
    uint32_t registers[NPU_REGISTERS], fcsr; /* core 0's, at the end */
    uint64_t retired;
    bool was_hot;
} outcome;

typedef enum { ONE_BY_ONE, PASSAGES, RECORDED_PASSAGES, TRACED_PASSAGES } telling;

static void replay_through_trace(const npu_recording *recording, const npu_program_info *info,
                                 npu_event_sink sink, npu_id_map *passages, npu_arena *arena)
{
    char path[] = "passage_test_XXXXXX";
    close(mkstemp(path));
    npu_error err;
    npu_trace_writer *writer;
    npu_bytes file;
    npu_trace trace;
    ck_assert(!npu_trace_writer_create(&writer, path, info, (npu_bytes){0}, &err) &&
              !npu_recording_replay(recording, npu_trace_writer_sink(writer), &err) &&
              !npu_trace_writer_commit(writer, false, &err) &&
              !npu_file_map(&file, path, arena, &err) &&
              !npu_trace_open(&trace, file.data, file.size, arena, &err) &&
              !npu_trace_replay(&trace, sink, passages, &err));
    npu_trace_writer_free(writer);
    unlink(path);
}

static outcome run(guest *g, telling how, npu_arena *arena)
{
    outcome result = {0};
    npu_error *err = &result.err;
    const npu_program *program = guest_program(g);
    const npu_hw *hw = &program->info.hw;
    npu_machine_options options = {.timing_only = true, .tells_passages = how != ONE_BY_ONE};
    npu_machine *machine;
    npu_timing *timing;
    static npu_recording recording;
    ck_assert(!npu_machine_create(&machine, program, &hw->structure, &options, err));
    ck_assert(!npu_timing_create(&timing, hw, program->info.region_count, true, err));
    npu_event_sink timed = npu_timing_sink(timing);
    npu_machine_run(machine, how >= RECORDED_PASSAGES ? npu_recording_sink(&recording) : timed,
                    err);
    npu_timing_expect(timing, &recording);
    npu_id_map found = {0};
    if (how == TRACED_PASSAGES)
        replay_through_trace(&recording, &program->info, timed, &found, arena);
    else
        ck_assert(!npu_recording_replay(&recording, timed, err));
    ck_assert(!npu_timing_finish(timing, &result.profile, arena, err));
    const npu_core *core = npu_machine_cores(machine);
    memcpy(result.registers, core->registers, sizeof result.registers);
    result.fcsr = core->fcsr;
    result.retired = core->retired;
    result.was_hot = core->hot_code != NULL;
    result.passages = how == TRACED_PASSAGES ? found.count : recording.cores[0].passages.count;
    npu_id_map_free(&found);
    npu_recording_free(&recording);
    npu_timing_free(timing);
    npu_machine_free(machine);
    return result;
}

static void compare(int seed, const outcome *plain, const outcome *other)
{
    const npu_profile *a = &plain->profile, *b = &other->profile;
    REQUIRE(seed, !strcmp(plain->err.message, other->err.message));
    REQUIRE(seed, !memcmp(plain->registers, other->registers, sizeof plain->registers) &&
                      plain->fcsr == other->fcsr && plain->retired == other->retired);
    REQUIRE(seed, a->cycles == b->cycles && a->span_count == b->span_count);
    REQUIRE(seed,
            !memcmp(a->regions, b->regions, a->core_count * a->region_count * sizeof *a->regions));
    REQUIRE(seed, !memcmp(a->bins, b->bins, a->bin_count * sizeof *a->bins));
    for (size_t i = 0; i < a->span_count; i++)
        REQUIRE(seed, a->spans[i].start == b->spans[i].start &&
                          a->spans[i].end == b->spans[i].end &&
                          a->spans[i].busy == b->spans[i].busy &&
                          a->spans[i].region == b->spans[i].region);
}

START_TEST(passages_change_nothing)
{
    enum { SEEDS = 400 };
    size_t faults = 0, passages = 0;
    for (int seed = 0; seed < SEEDS; seed++) {
        uint64_t state = (uint64_t)seed;
        npu_arena arena = {0};
        guest *g = guest_new(4);
        npu_hw *hw = &g->program.info.hw;
        if (seed % 2)
            *hw = random_hw(&state);
        hw->structure.num_cores = seed % 5 ? 1 : 2;
        emit_program(g, &state);
        outcome plain = run(g, ONE_BY_ONE, &arena), direct = run(g, PASSAGES, &arena),
                recorded = run(g, seed % 3 ? RECORDED_PASSAGES : TRACED_PASSAGES, &arena);
        faults += plain.err.status != NPU_OK;
        passages += recorded.passages;
        REQUIRE(seed, recorded.passages || plain.err.status);
        if (plain.err.status == NPU_OK || hw->structure.num_cores == 1) {
            compare(seed, &plain, &direct);
            compare(seed, &plain, &recorded);
        }
        guest_free(g);
        npu_arena_free(&arena);
    }
    ck_assert_msg(faults > SEEDS / 10 && faults < SEEDS * 2 / 3 && passages > 3 * (size_t)SEEDS,
                  "%zu faults, %zu passages", faults, passages);
}
END_TEST

/* Random instructions write only the registers below these. */
enum { FREE_REGISTERS = 16, LINK = 16, DATA, CONSTANTS, INNER, OUTER, SCALAR_DATA_BYTES = 64 };

static npu_insn random_scalar(uint64_t *seed)
{
    for (;;) {
        npu_op op = one_in(seed, 2) ? NPU_OP_ADD : guest_random(seed) % NPU_OPS;
        const npu_op_info *info = &npu_op_table[op];
        if (!(info->place & NPU_PLACE_CORE) || info->op_class > NPU_CLASS_MEMORY)
            continue;
        npu_insn insn = guest_random_insn(op, false, seed);
        insn.rd %= FREE_REGISTERS;
        insn.rs1 %= FREE_REGISTERS;
        insn.rs2 %= FREE_REGISTERS;
        if (info->op_class == NPU_CLASS_MEMORY) {
            bool may_be_constant = info->immediate == NPU_IMM_LOAD || one_in(seed, 200);
            insn.rs1 = may_be_constant && one_in(seed, 2) ? CONSTANTS : DATA;
            if (info->immediate != NPU_IMM_ORDER)
                insn.imm = (int32_t)(guest_random(seed) % SCALAR_DATA_BYTES);
        }
        return insn;
    }
}

/* Some are skipped, by branches on their results. */
static void emit_scalars(guest *g, uint64_t *seed)
{
    static const npu_op branches[] = {NPU_OP_BEQ, NPU_OP_BNE,  NPU_OP_BLT,
                                      NPU_OP_BGE, NPU_OP_BLTU, NPU_OP_BGEU};
    for (uint32_t left = guest_random(seed) % (one_in(seed, 4) ? 60 : 8); left; left--) {
        if (one_in(seed, 8))
            guest_emit(g, (npu_insn){branches[guest_random(seed) % NPU_COUNT(branches)],
                                     .rs1 = guest_random(seed) % FREE_REGISTERS,
                                     .rs2 = guest_random(seed) % FREE_REGISTERS, .imm = 8});
        guest_emit(g, random_scalar(seed));
    }
}

/* Two nested loops, which may call a function near or far, and use the array between rounds. */
static void emit_scalar_program(guest *g, uint64_t *seed)
{
    size_t gap = one_in(seed, 2) ? 0 : guest_random(seed) % 3000;
    size_t entry = g->size++, function = g->size;
    emit_scalars(g, seed);
    EMIT(g, JALR, .rs1 = LINK);
    size_t start = g->size += gap;
    g->size = entry;
    EMIT(g, JAL, .imm = 4 * (int32_t)(start - entry));
    g->size = start;
    for (int i = 1; i < FREE_REGISTERS; i++)
        guest_set(g, (uint8_t)i, g->constants[i] = guest_random(seed));
    guest_set(g, DATA, GUEST_DATA);
    guest_set(g, CONSTANTS, NPU_DESCRIPTOR_BASE);
    guest_set(g, OUTER, 1 + guest_random(seed) % 20);
    size_t outer = g->size;
    guest_set(g, INNER, 1 + guest_random(seed) % 300);
    size_t inner = g->size;
    emit_scalars(g, seed);
    if (one_in(seed, 3))
        EMIT(g, JAL, .rd = LINK, .imm = -4 * (int32_t)(g->size - function));
    guest_repeat(g, inner, INNER, -1, 0);
    emit_scalars(g, seed);
    if (one_in(seed, 3))
        ON_LANES(g, DIV, .rd = 1, .rs1 = 2, .rs2 = 3);
    if (one_in(seed, 4)) /* which may leave a rounding mode that does not exist */
        EMIT(g, CSRRW, .rs1 = 1, .imm = NPU_CSR_FRM);
    guest_repeat(g, outer, OUTER, -1, 0);
    guest_exit(g, 0);
}

START_TEST(scalar_runs_change_nothing)
{
    enum { SEEDS = 300 };
    int hot = 0, faults = 0;
    for (int seed = 0; seed < SEEDS; seed++) {
        uint64_t state = (uint64_t)seed;
        npu_arena arena = {0};
        guest *g = guest_new(4);
        if (seed % 2)
            g->program.info.hw = random_hw(&state);
        g->program.info.hw.structure.num_cores = 1;
        emit_scalar_program(g, &state);
        outcome plain = run(g, ONE_BY_ONE, &arena), direct = run(g, PASSAGES, &arena),
                recorded = run(g, RECORDED_PASSAGES, &arena);
        compare(seed, &plain, &direct);
        compare(seed, &plain, &recorded);
        ck_assert(!plain.was_hot);
        hot += direct.was_hot;
        faults += direct.was_hot && direct.err.status != NPU_OK;
        guest_free(g);
        npu_arena_free(&arena);
    }
    ck_assert_msg(hot > SEEDS * 3 / 4 && faults > 0 && faults < SEEDS / 4, "%d hot, %d faults", hot,
                  faults);
}
END_TEST

NPU_RUN_TESTS("passage", passages_change_nothing, scalar_runs_change_nothing)
