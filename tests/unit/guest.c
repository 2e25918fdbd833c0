#include "tests/unit/guest.h"

#include <stdlib.h>

#include "base/math.h"
#include "isa/descriptor_codec.h"
#include "isa/encoding.h"

guest *guest_new(int array_size)
{
    static const npu_region_info regions[] = {{.name = "default"}, {.name = "layer"}};
    guest *g = calloc(1, sizeof *g);
    ck_assert_ptr_nonnull(g);
    g->program.info = (npu_program_info){.model_name = "guest",
                                         .precision = NPU_F32,
                                         .batch_size = 1,
                                         .hw = npu_hw_default(),
                                         .regions = regions,
                                         .region_count = NPU_COUNT(regions)};
    g->program.info.hw.structure.array_size = array_size;
    g->program.entry = NPU_TEXT_BASE;
    g->budget.instructions = 100000000;
    return g;
}

void guest_free(guest *g)
{
    npu_machine_free(g->machine);
    npu_crew_free(g->options.crew);
    free(g);
}

void guest_emit(guest *g, npu_insn insn)
{
    size_t words = g->size + 2 <= GUEST_WORDS ? npu_insn_encode(g->code + g->size, &insn) : 0;
    if (!words)
        ck_abort_msg("cannot emit %s", npu_op_table[insn.op].mnemonic);
    g->size += words;
}

void guest_set(guest *g, uint8_t rd, uint32_t value)
{
    uint32_t upper = (value + 0x800) & ~0xfffU;
    EMIT(g, LUI, .rd = rd, .imm = (int32_t)upper);
    EMIT(g, ADDI, .rd = rd, .rs1 = rd, .imm = (int32_t)(value - upper));
}

void guest_repeat(guest *g, size_t start, uint8_t counter, int32_t step, uint8_t end)
{
    EMIT(g, ADDI, .rd = counter, .rs1 = counter, .imm = step);
    EMIT(g, BNE, .rs1 = counter, .rs2 = end, .imm = -4 * (int32_t)(g->size - start));
}

void guest_exit(guest *g, uint32_t status)
{
    guest_set(g, 10, status);
    guest_set(g, 17, 93);
    EMIT(g, ECALL, .imm = 0);
}

void guest_launch(guest *g, npu_launch_descriptor launch)
{
    enum { DESCRIPTOR = GUEST_WORDS - NPU_DESCRIPTOR_MAX_WORDS };
    guest_set(g, 10, NPU_DESCRIPTOR_BASE + 4 * DESCRIPTOR);
    guest_set(g, 12, UINT32_MAX);
    EMIT(g, LAUNCH, .rs1 = 10, .rs3 = 12);
    guest_exit(g, 0);
    launch.entry = NPU_TEXT_BASE + 4 * (uint32_t)g->size;
    npu_launch_encode(g->constants + DESCRIPTOR, &launch);
}

const npu_program *guest_program(guest *g)
{
    size_t bytes = g->size * 4;
    g->segments[0] = (npu_segment){NPU_SEGMENT_CODE, NPU_TEXT_BASE, bytes, g->code, bytes};
    g->segments[1] = (npu_segment){NPU_SEGMENT_READ_ONLY, NPU_DESCRIPTOR_BASE, sizeof g->constants,
                                   g->constants, sizeof g->constants};
    g->segments[2] = (npu_segment){NPU_SEGMENT_WRITABLE, GUEST_DATA, GUEST_DATA_BYTES, NULL, 0};
    g->program.segments = g->segments;
    g->program.segment_count = NPU_COUNT(g->segments);
    return &g->program;
}

static npu_status keep_events(void *user, const npu_event *events, size_t count, npu_error *err)
{
    (void)err;
    guest *g = user;
    for (size_t i = 0; i < count && g->event_count + i < GUEST_EVENTS; i++)
        memcpy(&g->events[g->event_count + i], &events[i], sizeof *events);
    g->event_count += count;
    return NPU_OK;
}

npu_status guest_run(guest *g)
{
    npu_machine_free(g->machine);
    g->event_count = 0;
    NPU_TRY(npu_machine_create(&g->machine, guest_program(g), &g->program.info.hw.structure,
                               &g->options, &g->err));
    npu_stop stop;
    NPU_TRY(npu_machine_run_until(g->machine, (npu_event_sink){.consume = keep_events, .user = g},
                                  g->budget, &stop, &g->err));
    return npu_machine_require_exit(g->machine, stop, &g->err);
}

const uint32_t *guest_results(guest *g)
{
    ck_assert_msg(guest_run(g) == NPU_OK, "%s", g->err.message);
    return npu_machine_memory(g->machine, GUEST_DATA, GUEST_DATA_BYTES);
}

uint32_t guest_random(uint64_t *seed)
{
    *seed = *seed * 6364136223846793005ULL + 1442695040888963407ULL;
    return (uint32_t)(*seed >> 32);
}

npu_insn guest_random_insn(npu_op op, bool on_lanes, uint64_t *seed)
{
    const npu_op_info *info = &npu_op_table[op];
    npu_insn insn;
    uint32_t words[2];
    do {
        words[0] = NPU_PREFIX_OPCODE | (guest_random(seed) & 0x107f80);
        words[on_lanes] = info->bits | (guest_random(seed) & ~info->mask);
    } while (!npu_insn_decode(&insn, words, 2));
    return insn;
}

/* Exponents cluster at the ends of the range and near integers; fractions at ties and carries. */
static uint32_t random_float(int exponent_bits, int fraction_bits, uint64_t *seed)
{
    uint32_t top = (1U << exponent_bits) - 1;
    uint32_t one = top / 2;
    uint32_t r = guest_random(seed);
    uint32_t exponents[] = {0,           top,          r % 3,        top - r % 3,      r,
                            one + r % 3, one - r % 26, one + r % 34, one + 30 + r % 3, one};
    uint32_t fractions[] = {0, 0, UINT32_MAX, 1U << r % 24, UINT32_MAX << r % 24, r, r, ~(r % 4)};
    uint32_t exponent = exponents[guest_random(seed) % NPU_COUNT(exponents)] & top;
    uint32_t fraction = fractions[guest_random(seed) % NPU_COUNT(fractions)];
    return ((guest_random(seed) >> 31 << exponent_bits | exponent) << fraction_bits) |
           (fraction & ((1U << fraction_bits) - 1));
}

static uint32_t random_integer(uint64_t *seed)
{
    uint32_t r = guest_random(seed);
    uint32_t choices[] = {0, UINT32_MAX, 1U << 31, INT32_MAX, r, r >> r % 32, -(r >> r % 32)};
    return choices[guest_random(seed) % NPU_COUNT(choices)];
}

void guest_random_operands(uint32_t *words, size_t triples, uint64_t seed)
{
    for (size_t i = 0; i < triples * 3; i++) {
        size_t kind = guest_random(&seed) % 32 ? i / 3 % 5 : guest_random(&seed) % 5;
        if (kind == 0)
            words[i] = random_integer(&seed);
        else
            words[i] =
                kind % 2 ? random_float(8, 23, &seed) : random_float(5, 10, &seed) | ~0xffffU;
        if (i % 3 && guest_random(&seed) % 16 == 0)
            words[i] = words[i - 1];
    }
}

static bool is_computation(npu_op op)
{
    return npu_op_table[op].place == NPU_PLACE_BOTH &&
           npu_op_table[op].op_class != NPU_CLASS_MEMORY;
}

bool guest_next_computation(npu_insn *insn, uint64_t *seed)
{
    if (npu_op_table[insn->op].registers & NPU_RM && insn->rounding < NPU_RMM) {
        insn->rounding++;
        return true;
    }
    npu_op op = insn->rd ? insn->op + 1 : 0;
    while (op < NPU_OPS && !is_computation(op))
        op++;
    if (op == NPU_OPS)
        return false;
    *insn = (npu_insn){.op = op, .rd = 4, .rs1 = 1, .rs2 = 2, .rs3 = 3};
    insn->imm = guest_random_insn(op, false, seed).imm;
    return true;
}

void guest_apply(guest *g, npu_insn insn, size_t triples)
{
    guest_set(g, 11, NPU_DESCRIPTOR_BASE);
    guest_set(g, 12, NPU_DESCRIPTOR_BASE + (uint32_t)triples * 12);
    size_t start = g->size;
    for (uint8_t r = 1; r <= 3; r++) {
        EMIT(g, LW, .rd = r, .rs1 = 11, .imm = 4 * (r - 1));
        EMIT(g, FMV_W_X, .rd = r, .rs1 = r);
    }
    guest_emit(g, insn);
    if (npu_op_table[insn.op].registers & NPU_FD)
        EMIT(g, FMV_X_W, .rd = 4, .rs1 = 4);
    EMIT(g, CSRRW, .rd = 5, .imm = NPU_CSR_FFLAGS);
    EMIT(g, SW, .rs1 = 10, .rs2 = 4);
    EMIT(g, SW, .rs1 = 10, .rs2 = 5, .imm = 4);
    EMIT(g, ADDI, .rd = 10, .rs1 = 10, .imm = 8);
    guest_repeat(g, start, 11, 12, 12);
}
