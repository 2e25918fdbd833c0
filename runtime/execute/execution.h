/* The part of a run that another machine can do: from a whole program to a profile and outputs. */
#ifndef NPU_RUNTIME_EXECUTE_EXECUTION_H
#define NPU_RUNTIME_EXECUTE_EXECUTION_H

#include "inputs/inputs.h"
#include "runtime/execute/event_cache.h"
#include "runtime/execute/trace.h"
#include "runtime/execute/watch.h"
#include "runtime/options/options.h"

/* A machine that lasts from one call of a program to the next. A zeroed one has none yet. */
typedef struct {
    void *state; /* as in npu_machine_options */
    npu_machine *machine;
    npu_crew *crew;
    npu_watch watch;
    bool needs_data; /* though its calls are timing-only */
} npu_resident;

/* Leaves it zeroed. */
void npu_resident_free(npu_resident *resident);

typedef struct {
    const npu_program *program; /* with its weights and its argv */
    const npu_hw *hw;
    const npu_binding *bindings; /* one for each input port */
    const gpnpu_options *options;

    /* The rest is optional, and only for this machine. */
    /* If given, `program` need only be enough for a timing-only run. */
    const npu_program *(*with_weights)(npu_scope *scope, const void *user);
    const void *user;
    const npu_trace *trace; /* to replay in place of the program */
    const char *source;     /* its name */
    npu_event_cache *cache;
    npu_trace_recorder *recorder; /* needed if the options name a trace to record */
    /* For one call of many. Its state is then neither loaded nor read, and its caller begins the
     * trace. */
    npu_resident *resident;
} npu_ready_run;

typedef struct {
    npu_profile profile;
    npu_tensor *outputs; /* one for each output port; NULL for a timing-only run */
    int exit_status;
    bool skipped_data, made_infinite_half;
} npu_execution;

/* On this machine. The result lives in the scope's arena. */
npu_execution npu_execute(npu_scope *scope, const npu_ready_run *ready);

#endif
