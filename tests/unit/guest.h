/* Small guest programs for tests: building them, and running them on the machine. */
#ifndef NPU_TESTS_GUEST_H
#define NPU_TESTS_GUEST_H

#include <check.h>

#include "isa/descriptor.h"
#include "isa/table.h"
#include "sim/machine.h"

/* Code is at NPU_TEXT_BASE, `constants` at NPU_DESCRIPTOR_BASE and zeroed data at GUEST_DATA. */
enum { GUEST_DATA = 0x50000000, GUEST_DATA_BYTES = 1 << 23 };
enum { GUEST_WORDS = 1 << 15, GUEST_EVENTS = 64 };

typedef struct {
    uint32_t code[GUEST_WORDS], constants[GUEST_WORDS];
    size_t size;
    npu_segment segments[3];
    npu_program program; /* has a second region, "layer" */
    npu_machine_options options;
    npu_budget budget;

    /* Of the latest run. */
    npu_machine *machine;
    npu_error err;
    npu_event events[GUEST_EVENTS]; /* the first ones */
    size_t event_count;
} guest;

guest *guest_new(int array_size);
void guest_free(guest *g);

void guest_emit(guest *g, npu_insn insn);
#define EMIT(g, name, ...) guest_emit(g, (npu_insn){.op = NPU_OP_##name, __VA_ARGS__})
#define ON_LANES(g, name, ...) EMIT(g, name, .on_lanes = true, __VA_ARGS__)

/* Always two instructions. */
void guest_set(guest *g, uint8_t rd, uint32_t value);
/* Adds `step` to x`counter`, and jumps back to word `start` unless it now equals x`end`. */
void guest_repeat(guest *g, size_t start, uint8_t counter, int32_t step, uint8_t end);
void guest_exit(guest *g, uint32_t status);
/* Ten instructions, which launch the code after them and exit. The descriptor ends the constants.
 */
void guest_launch(guest *g, npu_launch_descriptor launch);

const npu_program *guest_program(guest *g);
npu_status guest_run(guest *g);
/* Runs a program that must succeed, and returns its data. */
const uint32_t *guest_results(guest *g);

uint32_t guest_random(uint64_t *seed);
/* Any encodable instruction of that operation. */
npu_insn guest_random_insn(npu_op op, bool on_lanes, uint64_t *seed);
/* Three registers each, of integers, singles or halves, dense in corner cases. */
void guest_random_operands(uint32_t *words, size_t triples, uint64_t seed);

/* Each computation once, or once for each rounding mode. Start with a zeroed `insn`. Its result is
 * register 4, and its sources are registers 1 to 3. False at the end. */
bool guest_next_computation(npu_insn *insn, uint64_t *seed);

/* Applies `insn` to each triple of the constants on the control core. Stores the result and the
 * flags at x10, and advances that. */
void guest_apply(guest *g, npu_insn insn, size_t triples);

#endif
