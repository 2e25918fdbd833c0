/* The one system call of a work-item: `write`, from its private memory to standard output. */
#ifndef NPU_SIM_LOCKSTEP_PRINT_H
#define NPU_SIM_LOCKSTEP_PRINT_H

#include "sim/lockstep/wave.h"

/* The current path's `ecall`, which can only print. */
npu_status npu_wave_system_call(npu_lockstep *wave, npu_error *err);

#endif
