/* One instruction of a wave: computations, jumps and branches. */
#ifndef NPU_SIM_LOCKSTEP_STEP_H
#define NPU_SIM_LOCKSTEP_STEP_H

#include "sim/lockstep/wave.h"

/* Executes the current path's next instruction, and moves the path on. */
npu_status npu_wave_step(npu_lockstep *wave, npu_error *err);

/* Does the same, more quickly, for the plain computations that come next, and that it has met
 * before. It stops where another path waits, and returns how many events it wrote. */
size_t npu_wave_compute(npu_lockstep *wave, npu_event *events, size_t capacity);

#endif
