/* Random loops of lane instructions among flows give the same profile, or the same fault, whether
 * the machine tells of passages or of each instruction. */
#include "base/math.h"
#include "hw/passage.h"
#include "isa/descriptor_codec.h"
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
    npu_pattern pattern = {.element_bytes = 1, .repeat = 1, .inner = {1, {{FLOW_BYTES, 1}}}};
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
} outcome;

typedef enum { ONE_BY_ONE, PASSAGES, RECORDED_PASSAGES } telling;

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
    npu_machine_run(machine, how == RECORDED_PASSAGES ? npu_recording_sink(&recording) : timed,
                    err);
    npu_timing_expect(timing, &recording);
    ck_assert(!npu_recording_replay(&recording, timed, err));
    ck_assert(!npu_timing_finish(timing, &result.profile, arena, err));
    result.passages = recording.cores[0].passages.count;
    npu_recording_free(&recording);
    npu_timing_free(timing);
    npu_machine_free(machine);
    return result;
}

static void compare(int seed, const outcome *plain, const outcome *other)
{
    const npu_profile *a = &plain->profile, *b = &other->profile;
    REQUIRE(seed, !strcmp(plain->err.message, other->err.message));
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
                recorded = run(g, RECORDED_PASSAGES, &arena);
        faults += plain.err.status != NPU_OK;
        passages += recorded.passages;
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

NPU_RUN_TESTS("passage", passages_change_nothing)
