/* The checker follows a launch. Call these as a wave starts, and before each of its instructions.
 */
#ifndef NPU_SIM_LOCKSTEP_CHECK_WAVE_H
#define NPU_SIM_LOCKSTEP_CHECK_WAVE_H

#include "sim/lockstep/wave.h"

void npu_check_wave_start(const npu_lockstep *wave);
npu_status npu_check_wave_instruction(npu_lockstep *wave, const npu_insn *insn, npu_error *err);

#endif
