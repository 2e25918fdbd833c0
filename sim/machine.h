/* The machine's function: it executes a program and reports each instruction as an event. */
#ifndef NPU_SIM_MACHINE_H
#define NPU_SIM_MACHINE_H

#include "hw/event.h"
#include "object/program.h"
#include "sim/host/options.h"

typedef struct npu_machine npu_machine;

/* The program must outlive the machine. */
npu_status npu_machine_create(npu_machine **out, const npu_program *program,
                              const npu_structure *structure, const npu_machine_options *options,
                              npu_error *err);
void npu_machine_free(npu_machine *machine);

/* After an exit: goes back to the program's entry, for another call. Memory stays as it is. */
void npu_machine_restart(npu_machine *machine);

/* The host's view of writable external memory, for inputs and outputs. NULL if any of it is not. */
void *npu_machine_memory(npu_machine *machine, uint64_t address, uint64_t size);

typedef enum {
    NPU_STOP_EXIT,         /* every core has exited, which ends the call */
    NPU_STOP_BREAKPOINT,   /* at an `ebreak`, which going on passes */
    NPU_STOP_INSTRUCTIONS, /* a core has reached the budget's */
    NPU_STOP_CYCLE,        /* the same */
    NPU_STOP_NEEDS_CLOCK,  /* the program reads the cycle counter, and the sink has no `cycle` */
    NPU_STOP_NEEDS_DATA,   /* it reads what a timing-only run skipped, and can never go on */
} npu_stop_reason;

typedef struct {
    npu_stop_reason reason;
    size_t core; /* which has not executed the instruction at `pc` */
    uint32_t pc;
} npu_stop;

/* Each counts from the program's start, and is 0 for no limit. */
typedef struct {
    uint64_t instructions; /* of one core */
    /* It stops before an instruction that cannot issue before this cycle. To know that it asks the
     * sink's `cycle` before each one, which is slow. */
    int64_t cycle;
} npu_budget;

/* Runs every core, from the program's entry or from the last stop, and sets *stop. The sink then
 * has the events of all that was executed. Stops change no result and no cycle, though cores may
 * print in another order. After a failure the machine cannot go on; a fault names the core,
 * address, instruction and region. */
npu_status npu_machine_run_until(npu_machine *machine, npu_event_sink sink, npu_budget budget,
                                 npu_stop *stop, npu_error *err);

/* For a caller that cannot go on: any stop but the exit as a failure that names its place. */
npu_status npu_machine_require_exit(npu_machine *machine, npu_stop stop, npu_error *err);

/* Those two, with no budget. */
npu_status npu_machine_run(npu_machine *machine, npu_event_sink sink, npu_error *err);

/* For a debugger. `before` is called ahead of each instruction, a launch's too, and the sink then
 * has the events of all earlier ones. That is slow, and changes no result and no cycle. */
typedef struct {
    npu_status (*before)(void *user, size_t core, npu_error *err);
    void *user;
} npu_inspector;

void npu_machine_inspect(npu_machine *machine, npu_inspector inspector);
struct npu_core *npu_machine_cores(npu_machine *machine);

/* Whether a PE has rounded a number to an infinite float16, and such a value was drained later. */
bool npu_machine_made_infinite_half(const npu_machine *machine);

/* What the program passed to `exit`, from 0 to 255: of several cores, the first that is not 0. */
int npu_machine_exit_status(const npu_machine *machine);
/* Whether a trapping instruction ended the run. */
bool npu_machine_trapped(const npu_machine *machine);

#endif
