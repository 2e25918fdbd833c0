/* Any instructions and descriptors, on a small machine. They may fault, but runs that end must
 * agree: timing-only, in full, checked on the portable kernels, and at times on two threads. */
#include <string.h>

#include "base/math.h"
#include "isa/table.h"
#include "sim/machine.h"
#include "tests/fuzz/budget.h"

enum { SLOTS = 4, SPARE_BYTES = 1 << 14, MOST_INSTRUCTIONS = 3000, REGIONS = 16 };

/* The segments' words follow. guest_seeds.py writes this too. */
typedef struct {
    uint8_t large_array, cores, macs, memory;
    uint32_t entry;
    struct {
        uint32_t address;
        uint16_t words, kind;
    } slots[SLOTS];
} guest_header;

typedef struct {
    npu_program program;
    npu_region_info regions[REGIONS];
    npu_segment segments[SLOTS + 3];
    uint32_t noise[SPARE_BYTES / 4];
    npu_port tensors; /* as an output, so that a checked run vouches for every byte */
} guest;

static npu_hw hardware_of(const guest_header *header)
{
    npu_hw hw = npu_hw_default();
    hw.structure = (npu_structure){.array_size = 4 << header->large_array % 2,
                                   .macs_per_pe = 8 << header->macs % 3,
                                   .lrm_bytes = 1 << 10,
                                   .ocm_bytes = 256 << 10,
                                   .num_cores = 1 + header->cores % 3};
    hw.icache_bytes = 4 << 10;
    if (header->memory % 2)
        hw.dram = *npu_dram_preset("lpddr5-6400");
    return hw;
}

static void add_segment(npu_program *program, npu_segment segment)
{
    program->segments[program->segment_count++] = segment;
}

/* Beside its own segments it has a stack, and tensors and weights of noise. */
static void load(guest *g, const guest_header *header, const uint8_t *data, size_t size)
{
    for (size_t i = 0; i < REGIONS; i++)
        g->regions[i].name = "region";
    for (uint32_t i = 0; i < NPU_COUNT(g->noise); i++)
        g->noise[i] = header->memory & 2 ? i % 3 : i * 0x9e3779b9U;
    g->tensors = (npu_port){.name = "tensors",
                            .device_type = NPU_U8,
                            .shape = {.rank = 1, .dims = {SPARE_BYTES}},
                            .address = NPU_TENSOR_BASE};
    npu_program *program = &g->program;
    *program = (npu_program){
        .info = {.hw = hardware_of(header), .regions = g->regions, .region_count = REGIONS},
        .entry = header->entry,
        .segments = g->segments,
        .outputs = &g->tensors,
        .output_count = 1,
        .stack_top = NPU_STACK_TOP};
    for (size_t i = 0; i < SLOTS; i++) {
        size_t bytes = (size_t)npu_min(4 * (int64_t)header->slots[i].words, (int64_t)size);
        npu_segment_kind kind = header->slots[i].kind % NPU_SEGMENT_WEIGHTS;
        size_t zeros = kind == NPU_SEGMENT_WRITABLE ? SPARE_BYTES : 0;
        if (bytes + zeros)
            add_segment(program,
                        (npu_segment){kind, header->slots[i].address, bytes + zeros, data, bytes});
        data += bytes;
        size -= bytes;
    }
    add_segment(program, (npu_segment){NPU_SEGMENT_WRITABLE, NPU_STACK_TOP - SPARE_BYTES,
                                       SPARE_BYTES, NULL, 0});
    add_segment(program, (npu_segment){NPU_SEGMENT_WRITABLE, NPU_TENSOR_BASE, SPARE_BYTES, g->noise,
                                       SPARE_BYTES});
    add_segment(program, (npu_segment){NPU_SEGMENT_WEIGHTS, NPU_WEIGHT_BASE, SPARE_BYTES, g->noise,
                                       SPARE_BYTES});
}

typedef struct {
    npu_status status;
    npu_profile profile;
    uint8_t tensors[SPARE_BYTES];
} outcome;

static void read_text(void *user, int stream, const char *bytes, size_t size)
{
    *(char *)user = (char)(stream + bytes[0] + bytes[size - 1]);
}

static npu_status execute(outcome *out, npu_machine **machine, fuzz_timing *timed,
                          const npu_program *program, npu_machine_options options, npu_arena *arena)
{
    npu_error err;
    options.console = (npu_console){read_text, &(char){0}};
    NPU_TRY(fuzz_timing_begin(timed, &program->info, &err));
    NPU_TRY(npu_machine_create(machine, program, &program->info.hw.structure, &options, &err));
    npu_stop stop;
    NPU_TRY(npu_machine_run_until(*machine, fuzz_timing_sink(timed),
                                  (npu_budget){.instructions = MOST_INSTRUCTIONS}, &stop, &err));
    NPU_TRY(npu_machine_require_exit(*machine, stop, &err));
    NPU_TRY(fuzz_timing_finish(timed, arena, &err));
    out->profile = timed->profile;
    memcpy(out->tensors, npu_machine_memory(*machine, NPU_TENSOR_BASE, SPARE_BYTES), SPARE_BYTES);
    return NPU_OK;
}

static void run(outcome *out, const guest *g, npu_machine_options options, npu_arena *arena)
{
    npu_machine *machine = NULL;
    fuzz_timing timed = {.counts_requests = true};
    out->status = execute(out, &machine, &timed, &g->program, options, arena);
    npu_machine_free(machine);
    npu_timing_free(timed.timing);
}

static bool same_profile(const npu_profile *a, const npu_profile *b)
{
    return a->cycles == b->cycles &&
           !memcmp(a->regions, b->regions, a->core_count * a->region_count * sizeof *a->regions);
}

static void require_same(const outcome *checked, const outcome *other)
{
    if (other->status != NPU_OK || !same_profile(&checked->profile, &other->profile) ||
        memcmp(checked->tensors, other->tensors, SPARE_BYTES) != 0)
        abort();
}

static void compare_runs(const guest *g, bool threads, npu_arena *arena)
{
    outcome timed, full, checked;
    run(&timed, g, (npu_machine_options){.timing_only = true}, arena);
    if (timed.status == NPU_ERR_INTERRUPTED)
        return;
    run(&full, g, (npu_machine_options){0}, arena);
    if (full.status == NPU_ERR_INTERRUPTED)
        return;
    run(&checked, g, (npu_machine_options){.check = true, .host_kernels = NPU_HOST_PORTABLE},
        arena);
    if (full.status == NPU_OK && timed.status != NPU_ERR_UNSUPPORTED &&
        (timed.status != NPU_OK || !same_profile(&timed.profile, &full.profile)))
        abort();
    if (checked.status != NPU_OK)
        return;
    require_same(&checked, &full);
    npu_machine_options options = {.divides_at_once = true};
    if (!threads || npu_crew_create(&options.crew, 2, &(npu_error){0}) != NPU_OK)
        return;
    run(&full, g, options, arena);
    npu_crew_free(options.crew);
    require_same(&checked, &full);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    guest_header header;
    if (size < sizeof header)
        return 0;
    memcpy(&header, data, sizeof header);
    guest g = {0};
    load(&g, &header, data + sizeof header, size - sizeof header);
    npu_arena arena = {0};
    compare_runs(&g, header.large_array % 8 == 1, &arena);
    npu_arena_free(&arena);
    return 0;
}

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed);

/* Most changes of bytes leave no instruction, and most changes of size move every address. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed)
{
    size_t words = size / 4, choice = (size_t)rand_r(&seed) % 8;
    if (!words || !choice)
        return LLVMFuzzerMutate(data, size, most);
    uint8_t *place = data + 4 * ((size_t)rand_r(&seed) % words);
    uint32_t word, random = (uint32_t)rand_r(&seed);
    memcpy(&word, place, sizeof word);
    const npu_op_info *op = &npu_op_table[random % NPU_OPS];
    switch (choice) {
    case 1: word = op->bits | (word & ~op->mask); break;
    case 2: word = op->bits | ((uint32_t)rand_r(&seed) << 1 & ~op->mask); break;
    case 3: word += random % 9 - 4; break;
    case 4: word = (1U << random % 32) - random / 32 % 2; break;
    case 5: word = -word; break;
    case 6: memcpy(&word, data + 4 * (random % words), sizeof word); break;
    default: word ^= 1U << random % 32;
    }
    memcpy(place, &word, sizeof word);
    return size;
}
