/* A launch as a program: first all that no hardware changes, then the code that starts it. */
#ifndef NPU_TOOLCHAIN_LAUNCH_PLAN_H
#define NPU_TOOLCHAIN_LAUNCH_PLAN_H

#include "prof/record/record.h"
#include "toolchain/launch/launch.h"

typedef struct npu_launch_plan {
    const npu_binding *bindings;      /* one for each input port */
    npu_launch_descriptor descriptor; /* its local sizes are 0 if they are to be chosen */
    const npu_block_plan *blocks;     /* in its place, for a control-core kernel */
} npu_launch_plan;

/* Completes the program of a launch's model, for the hardware in its `info`. */
void npu_launch_fit(npu_scope *scope, npu_program *program, const npu_launch_plan *plan);

/* Adds what the program's launches spent on each source line, if it had any. */
void npu_record_launches(npu_scope *scope, npu_record *record, const npu_program *program,
                         const npu_profile *profile);

#endif
