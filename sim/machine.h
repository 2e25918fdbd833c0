/* The machine's function: it executes a program and reports each instruction as an event. */
#ifndef NPU_SIM_MACHINE_H
#define NPU_SIM_MACHINE_H

#include "hw/event.h"
#include "object/program.h"
#include "sim/host/crew.h"

typedef struct npu_machine npu_machine;

typedef enum { NPU_HOST_BEST, NPU_HOST_PORTABLE, NPU_HOST_AVX2, NPU_HOST_AVX512 } npu_host_kernels;

/* Takes what the program writes to stream 1 or 2. */
typedef struct {
    void (*write)(void *user, int stream, const char *bytes, size_t size);
    void *user;
} npu_console;

typedef struct {
    bool timing_only; /* execute the control core, and skip the data of the array and transfers */
    npu_host_kernels host_kernels;
    npu_crew *crew;            /* shares the array's data, if given; it must outlive the machine */
    bool divides_at_once;      /* among the crew, after each use of the whole array; for tests */
    uint64_t max_instructions; /* a core faults after this many; 0 for no limit */
    bool check; /* fault when a result depends on memory never written; not with timing_only */
    npu_console console; /* without one, the bytes are dropped */
} npu_machine_options;

/* The program must outlive the machine. */
npu_status npu_machine_create(npu_machine **out, const npu_program *program,
                              const npu_structure *structure, const npu_machine_options *options,
                              npu_error *err);
void npu_machine_free(npu_machine *machine);

/* The host's view of writable external memory, for inputs and outputs. NULL if any of it is not. */
void *npu_machine_memory(npu_machine *machine, uint64_t address, uint64_t size);

/* Runs every core from the program's entry until all exit. NPU_ERR_FAULT names the core, address,
 * instruction and region. NPU_ERR_UNSUPPORTED from a timing-only run says that it needs data. */
npu_status npu_machine_run(npu_machine *machine, npu_event_sink sink, npu_error *err);

/* Whether a PE has rounded a number to an infinite float16, if only in a result that nothing used.
 */
bool npu_machine_made_infinite_half(const npu_machine *machine);

/* What the program passed to `exit`, from 0 to 255: of several cores, the first that is not 0. */
int npu_machine_exit_status(const npu_machine *machine);
/* Whether a trapping instruction ended the run. */
bool npu_machine_trapped(const npu_machine *machine);

#endif
