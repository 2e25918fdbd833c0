/* A wave's loads, stores and atomics. Each lane's address may be in any memory, so an instruction
 * serves one area after another, from the lowest address up. */
#ifndef NPU_SIM_LOCKSTEP_ACCESS_H
#define NPU_SIM_LOCKSTEP_ACCESS_H

#include "sim/lockstep/wave.h"

/* Of the current path. */
npu_status npu_wave_access(npu_lockstep *wave, const npu_insn *insn, npu_error *err);

#endif
