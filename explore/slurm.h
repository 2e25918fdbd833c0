/* Slurm's commands: submitting a job array, asking after it and cancelling it. */
#ifndef NPU_EXPLORE_SLURM_H
#define NPU_EXPLORE_SLURM_H

#include "base/text.h"
#include "toolchain/process.h"

typedef struct {
    char id[32];       /* empty for no job */
    char cluster[128]; /* empty for the default one */
} npu_slurm_job;

/* "--NAME=VALUE" for that or "NAME=VALUE". Throws for an option that would break the array. */
const char *npu_sbatch_option(npu_scope *scope, const char *typed);

/* `tasks` is as for --array, `log` as for --output, and `script` a path and its arguments. */
npu_slurm_job npu_slurm_submit(npu_scope *scope, const npu_words *options, const char *tasks,
                               const char *log, const npu_words *script);

typedef struct {
    bool is_active;     /* some task is waiting or running */
    npu_phrase pending; /* "job 7 is pending: Resources" if all are waiting; otherwise empty */
} npu_slurm_state;

/* Throws if Slurm does not answer. */
npu_slurm_state npu_slurm_ask(npu_scope *scope, const npu_slurm_job *job);

void npu_slurm_cancel(npu_scope *scope, const npu_slurm_job *job);

#endif
