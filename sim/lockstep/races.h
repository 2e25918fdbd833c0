/* Finds races, stray accesses and missing waits in a launch that asks for it with the hints that
 * races.c describes. It changes no result and no cycle. */
#ifndef NPU_SIM_LOCKSTEP_RACES_H
#define NPU_SIM_LOCKSTEP_RACES_H

#include "sim/lockstep/areas.h"
#include "sim/lockstep/cost.h"

static inline bool npu_is_hint(const npu_insn *insn)
{
    return !insn->rd &&
           (insn->op == NPU_OP_SLTI || insn->op == NPU_OP_SLT || insn->op == NPU_OP_SLTU);
}

npu_status npu_races_hint(npu_lockstep *wave, const npu_insn *insn, npu_error *err);

/* Before the bytes move. On failure, `culprit` is the PE at fault. */
npu_status npu_races_access(uint32_t *culprit, npu_lockstep *wave, const npu_address_area *area,
                            const npu_lane_accesses *accesses, const uint32_t *stored,
                            npu_error *err);

/* These accept NULL. */
void npu_races_barrier(npu_races *races);
void npu_races_next_wave(npu_races *races);
void npu_races_free(npu_races *races);

#endif
