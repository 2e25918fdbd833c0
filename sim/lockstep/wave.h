/* The state of a launch, which the files of this folder share. */
#ifndef NPU_SIM_LOCKSTEP_WAVE_H
#define NPU_SIM_LOCKSTEP_WAVE_H

#include <stdalign.h>

#include "base/text.h"
#include "isa/abi.h"
#include "isa/descriptor.h"
#include "sim/lockstep/lockstep.h"
#include "sim/lockstep/paths.h"

/* Rows with a word for each PE, beside the registers. */
enum {
    NPU_ROW_RESULT,
    NPU_ROW_ADDRESS,
    NPU_ROW_LOADED,
    NPU_ROW_LOCAL_BASE, /* of its work-group, in the OCM */
    NPU_ROW_LOCAL_ID,   /* one for each dimension */
    NPU_ROW_RESERVED_AT = NPU_ROW_LOCAL_ID + NPU_RANGE_DIMS,
    NPU_ROW_RESERVED_VALUE,
    /* These are lists. */
    NPU_ROW_LANES,
    NPU_ROW_OFFSETS,
    NPU_ROW_LINES,
    NPU_ROW_SORTING,
    NPU_WAVE_ROWS
};

/* An instruction, with all that follows from it alone. */
typedef struct {
    alignas(64) uint32_t immediate[NPU_LANE_BLOCK];
    uint32_t tag; /* its address + 1, or 0 */
    npu_insn insn;
    npu_event event;
    /* Set for a computation that needs nothing more than this kernel. */
    npu_lane_kernel *kernel;
    npu_lane_source sources[3];
    uint32_t *target;
} npu_wave_insn;

enum { NPU_WAVE_SLOTS = 1024 };

struct npu_lockstep {
    npu_core *core;
    const npu_set_kernels *sets;
    uint32_t *rows;
    npu_wave_insn *decoded; /* NPU_WAVE_SLOTS of them */
    uint32_t *line_marks;   /* for each line of local memory, the latest access that touched it */
    uint32_t access_number;

    /* Of the launch. */
    npu_launch_descriptor launch;
    uint32_t resume_pc;
    uint32_t group_items, groups_per_wave, group_counts[NPU_RANGE_DIMS];
    uint32_t end_group;
    uint32_t stack_bytes;             /* the most so far */
    int64_t loads;                    /* bursts so far */
    int64_t loaded_by[NPU_REGISTERS]; /* a register is ready once so many are complete */

    /* Of the wave. */
    uint32_t first_group, groups;
    uint32_t unfinished;
    npu_paths paths;
    uint32_t following_pc; /* that can be fetched without a penalty */

    /* The latest instruction's event, then its bursts. Those from `sent` on are not passed on. */
    npu_event *events;
    size_t event_count, sent;
    bool ended;
};

static inline uint32_t *npu_wave_words(const npu_lockstep *wave, unsigned row)
{
    return wave->rows + row * ((size_t)wave->core->lanes.pes + NPU_ROW_PADDING);
}

/* Executes the current path's next instruction, and moves the path on. */
npu_status npu_wave_step(npu_lockstep *wave, npu_error *err);

/* Does the same, more quickly, for the plain computations that come next, and that it has met
 * before. It stops where another path waits, and returns how many events it wrote. */
size_t npu_wave_compute(npu_lockstep *wave, npu_event *events, size_t capacity);

/* Applies a computation to the blocks of the current path. `a` and `b` replace the instruction's
 * sources unless they are NULL. */
void npu_wave_calculate(const npu_lockstep *wave, const npu_insn *insn, uint32_t *result,
                        const uint32_t *a, const uint32_t *b);

/* Where to compute an instruction's result; pass it to npu_wave_commit afterwards. */
uint32_t *npu_wave_staging(const npu_lockstep *wave, const npu_insn *insn);
npu_status npu_wave_commit(npu_lockstep *wave, const npu_insn *insn, const uint32_t *staging,
                           npu_error *err);

/* A load, store or atomic of the current path. */
npu_status npu_wave_access(npu_lockstep *wave, const npu_insn *insn, npu_error *err);

/* The current path's `ecall`, which can only print. */
npu_status npu_wave_system_call(npu_lockstep *wave, npu_error *err);

/* Fills in a work-item's CSR for the whole wave. False if there is no such CSR. */
bool npu_wave_read_csr(const npu_lockstep *wave, uint32_t csr, uint32_t *result);

/* "work-item (3, 4) on PE 67". */
npu_phrase npu_wave_item_name(const npu_lockstep *wave, uint32_t lane);

#endif
