/* The file through which the test bench gets a program, and gives back what it did. */
#ifndef NPU_RUNTIME_RTL_JOB_FILE_H
#define NPU_RUNTIME_RTL_JOB_FILE_H

#include "base/scope.h"
#include "rtl/bench/job.h"
#include "sim/machine.h"

/* Writable memory is as the machine has it. The file stays mapped as long as the arena lasts. */
npu_bench_job *npu_job_file_create(npu_scope *scope, const char *path, const npu_program *program,
                                   const npu_hw *hw, npu_machine *machine);

/* Gives the machine the writable memory that the bench left. */
void npu_job_file_read_back(npu_bench_job *job, npu_machine *machine);

#endif
