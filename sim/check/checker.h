/* Follows values that come from memory never written, through one core's copies and computations.
 * Only a use that can change a result is a fault, as docs/debugging.md says. */
#ifndef NPU_SIM_CHECK_CHECKER_H
#define NPU_SIM_CHECK_CHECKER_H

#include "isa/descriptor.h"
#include "sim/check/word.h"
#include "sim/core/core.h"

/* A PE's rows of taints: its registers, then these. */
enum {
    NPU_TAINT_ACCUMULATORS = NPU_REGISTERS,
    NPU_TAINT_RESULT = NPU_REGISTERS + NPU_ACCUMULATORS,
    NPU_TAINT_ROWS
};

/* An element's OCM offset and guard coordinates, all modulo 2^32. */
typedef struct {
    uint32_t offset, guards[NPU_PATTERN_GUARDS];
} npu_guarded_offset;

/* Elements of a flow's item that are neighbours in the OCM, and exist or not together. */
typedef struct {
    npu_guarded_offset start;
    uint32_t bytes;
} npu_item_run;

struct npu_checker {
    npu_core *core;
    const npu_external_shadow *external;
    npu_shadow ocm, lrm; /* in the LRM's, each PE's bytes follow those of the one before */
    npu_tainted_word registers[NPU_REGISTERS];
    npu_taint *rows;    /* [row][PE] */
    uint32_t *bits;     /* [register][PE]: in a launch, those that its taint is in */
    npu_item_run *runs; /* room for one for each byte of an LRM */
    npu_tile tile;
    uint32_t scales;
};

/* Both must outlive it, and the core must have its lanes. NULL if the host has no room. */
npu_checker *npu_checker_create(npu_core *core, const npu_external_shadow *external);
/* Accepts NULL. */
void npu_checker_free(npu_checker *checker);

/* Call just before the core executes the instruction, which may be one that will fault. */
npu_status npu_check_instruction(npu_checker *checker, const npu_insn *insn, npu_error *err);

/* ---- For those that follow a kind of instruction ---- */

void npu_check_lanes(npu_checker *checker, const npu_insn *insn);
npu_status npu_check_bulk(npu_checker *checker, npu_op op, const npu_operands *operands,
                          npu_error *err);

/* Faults if the taint is not 0. */
npu_status npu_check_use(const npu_checker *checker, npu_taint taint, const char *use,
                         npu_error *err);

static inline npu_taint *npu_taint_row(const npu_checker *checker, size_t row)
{
    return checker->rows + row * checker->core->lanes.pes;
}

/* The gap keeps the PEs' bytes of one address out of one set of the host's cache. */
static inline uint64_t npu_lrm_shadow_pitch(const npu_structure *structure)
{
    return (uint64_t)structure->lrm_bytes + 64;
}

static inline npu_shadow npu_shadow_of_pe(const npu_checker *checker, uint32_t pe)
{
    const npu_structure *structure = &checker->core->lanes.structure;
    uint64_t first = pe * npu_lrm_shadow_pitch(structure);
    return (npu_shadow){checker->lrm.states + first, checker->lrm.taints + first,
                        NPU_LRM_WINDOW | pe << NPU_PLACE_PE_SHIFT, (uint64_t)structure->lrm_bytes,
                        false};
}

#endif
