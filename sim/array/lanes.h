/* Checks each lane instruction and describes its work. sim/host/lane_data.c then does it. */
#ifndef NPU_SIM_ARRAY_LANES_H
#define NPU_SIM_ARRAY_LANES_H

#include "isa/table.h"
#include "sim/arithmetic/lane_kernels.h"
#include "sim/array/datapath.h"

typedef struct {
    npu_structure structure;
    uint32_t pes;
    npu_datapath *datapath;
    npu_host_kernels host;
    npu_lane_kernel *const *kernels;
    npu_shares *shares; /* NULL in a timing-only run */
    uint32_t *rows;     /* [x0-x31, f0-f31][PE] */
    int32_t quantize_zero;
    bool ignores_traps;       /* as it must where some of the data is missing */
    bool trapped;             /* that is why the last instruction failed */
    uint32_t trap_sources[2]; /* in the first PE that trapped */
} npu_lanes;

/* Registers start as zero. The datapath is borrowed. */
npu_status npu_lanes_init(npu_lanes *lanes, const npu_structure *structure,
                          const npu_machine_options *options, npu_datapath *datapath,
                          npu_error *err);

/* That needs none of the PEs' data, so a timing-only run checks it too. */
static inline bool npu_lanes_trap_on_scalars(const npu_insn *insn)
{
    return insn->op == NPU_OP_TRAP_GEU && !insn->predicate &&
           insn->scalar_sources == (NPU_SCALAR_RS1 | NPU_SCALAR_RS2 | NPU_SCALAR_RS3);
}

/* Whether it is a load or store at one address for all PEs, whose base is the first source. */
static inline bool npu_lanes_access_a_row(const npu_insn *insn)
{
    return npu_op_table[insn->op].op_class == NPU_CLASS_MEMORY &&
           (insn->scalar_sources & NPU_SCALAR_RS1 || !insn->rs1);
}

/* The work depends on the instruction alone, never on predicates or data. */
npu_status npu_lanes_work(const npu_lanes *lanes, const npu_insn *insn, npu_work *work,
                          npu_error *err);

/* Sets that too. Sources that are not the control core's are 0. */
npu_status npu_lanes_execute(npu_lanes *lanes, const npu_insn *insn, const npu_broadcast *broadcast,
                             npu_work *work, npu_error *err);

/* One register of every PE. First take the array back from the crew, with npu_datapath_settle. */
static inline uint32_t *npu_lanes_row(const npu_lanes *lanes, unsigned number)
{
    return lanes->rows + number * ((size_t)lanes->pes + NPU_ROW_PADDING);
}

/* lane.read */
npu_status npu_lanes_read(npu_lanes *lanes, uint32_t pe, uint32_t reg, uint32_t *value,
                          npu_work *work, npu_error *err);

#endif
