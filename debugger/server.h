/* Runs a machine under a debugger that speaks GDB's remote protocol. */
#ifndef NPU_DEBUGGER_SERVER_H
#define NPU_DEBUGGER_SERVER_H

#include "base/scope.h"
#include "sim/machine.h"
#include "sim/timing/timing.h"

typedef struct {
    int port; /* on loopback; 0 for any */
    const npu_timing *timing;
    void (*on_listening)(void *user, int port);
    int (*is_interrupted)(void *user);
    void *user;
} npu_gdb_settings;

/* As npu_machine_run, for a machine that computes its data, on one host thread. It first waits for
 * the debugger. The run goes on if that detaches, and fails if it kills the program or is lost. */
npu_status npu_debug_machine(npu_machine *machine, npu_event_sink sink,
                             const npu_gdb_settings *settings, npu_error *err);

#endif
