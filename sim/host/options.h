/* How the host runs a machine. None of it changes a result or a cycle. */
#ifndef NPU_SIM_HOST_OPTIONS_H
#define NPU_SIM_HOST_OPTIONS_H

#include "base/console.h"
#include "base/simd.h"
#include "sim/host/crew.h"

typedef struct {
    bool timing_only; /* execute the control core, and skip the data of the array and transfers */
    bool tells_passages; /* hw/passage.h, in a timing-only run; and hw/scalar_run.h */
    npu_host_kernels host_kernels;
    npu_crew *crew;       /* shares the array's data, if given; it must outlive the machine */
    bool divides_at_once; /* among the crew, after each use of the whole array; for tests */
    bool check; /* fault when a result depends on memory never written; not with timing_only */
    /* If given, the machine borrows these npu_program_state_bytes as its state, so that machines
     * can go on from one another. They are aligned to 4 bytes. */
    void *state;
    npu_console console; /* without one, the bytes are dropped */
} npu_machine_options;

#endif
