/* Slurm's commands: submitting a job array, asking after it and cancelling it. */
#ifndef NPU_RUNTIME_SWEEP_SLURM_H
#define NPU_RUNTIME_SWEEP_SLURM_H

#include "runtime/toolchain/process.h"

typedef struct {
    char id[32];       /* empty for no job */
    char cluster[128]; /* empty for the default one */
} npu_slurm_job;

/* "--NAME=VALUE" for that or "NAME=VALUE". Throws for an option that would break the array. */
const char *npu_sbatch_option(npu_scope *scope, const char *typed);

/* `tasks` is as for --array, `log` as for --output, and `script` a path and its arguments. */
npu_slurm_job npu_slurm_submit(npu_scope *scope, const npu_words *options, const char *tasks,
                               const char *log, const npu_words *script);

/* Whether any task is waiting or running. Throws if Slurm does not answer. */
bool npu_slurm_is_active(npu_scope *scope, const npu_slurm_job *job);

void npu_slurm_cancel(npu_scope *scope, const npu_slurm_job *job);

#endif
