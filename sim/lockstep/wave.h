/* The state of a launch, which the files of this folder share. */
#ifndef NPU_SIM_LOCKSTEP_WAVE_H
#define NPU_SIM_LOCKSTEP_WAVE_H

#include <stdalign.h>

#include "base/text.h"
#include "isa/abi.h"
#include "isa/descriptor.h"
#include "sim/core/core.h"
#include "sim/lockstep/paths.h"
#include "sim/lockstep/shapes.h"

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

typedef struct npu_races npu_races;

struct npu_lockstep {
    npu_core *core;
    const npu_set_kernels *sets;
    uint32_t *rows;
    npu_wave_insn *decoded; /* NPU_WAVE_SLOTS of them */
    uint32_t *line_marks;   /* for each line of local memory, the latest access that touched it */
    uint32_t access_number;
    npu_shapes *shapes;

    /* Of the launch. */
    npu_launch_descriptor launch;
    uint32_t resume_pc, region;
    npu_races *races; /* NULL until a hint asks for checks */
    uint32_t group_items, groups_per_wave, group_counts[NPU_RANGE_DIMS];
    uint32_t end_group;
    uint32_t stack_bytes;             /* the most so far */
    int64_t loads;                    /* bursts so far */
    int64_t loaded_by[NPU_REGISTERS]; /* a register is ready once so many are complete */

    /* Of the wave. */
    uint32_t first_group, groups;
    uint32_t unfinished;
    uint32_t blamed; /* the lane of a fault */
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

static inline uint32_t *npu_wave_source(const npu_lockstep *wave, const npu_insn *insn, int index)
{
    return npu_lanes_row(&wave->core->lanes, npu_source_register(insn, index));
}

static inline npu_rounding npu_wave_rounding(const npu_insn *insn)
{
    return insn->rounding == NPU_DYNAMIC ? NPU_RNE : insn->rounding;
}

static inline void npu_fill_words(uint32_t *words, uint32_t count, uint32_t value)
{
    for (uint32_t i = 0; i < count; i++)
        words[i] = value;
}

/* Applies a computation to the blocks of the current path. `a` and `b` replace the instruction's
 * sources unless they are NULL. */
void npu_wave_calculate(const npu_lockstep *wave, const npu_insn *insn, uint32_t *result,
                        const uint32_t *a, const uint32_t *b);

/* Where to compute an instruction's result; pass it to npu_wave_commit afterwards. */
uint32_t *npu_wave_staging(const npu_lockstep *wave, const npu_insn *insn);
npu_status npu_wave_commit(npu_lockstep *wave, const npu_insn *insn, const uint32_t *staging,
                           npu_error *err);

/* Fills in a work-item's CSR for the whole wave. False if there is no such CSR. */
bool npu_wave_read_csr(const npu_lockstep *wave, uint32_t csr, uint32_t *result);

/* "work-item (3, 4) on PE 67". */
npu_phrase npu_wave_item_name(const npu_lockstep *wave, uint32_t lane);
/* The same, of the one that a fault is about. */
npu_phrase npu_wave_blame(npu_lockstep *wave, uint32_t lane);

#endif
