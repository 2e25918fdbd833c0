/* The PEs' registers, and the lane instructions that work on them. */
#ifndef NPU_SIM_LANES_H
#define NPU_SIM_LANES_H

#include "sim/datapath.h"
#include "sim/lane_kernels.h"

typedef struct {
    npu_structure structure;
    uint32_t pes;
    npu_datapath *datapath;
    npu_host_kernels host;
    npu_lane_kernel *const *kernels;
    uint32_t *rows; /* [x0-x31, f0-f31, scratch][PE]; NULL in a timing-only run */
    int32_t quantize_zero;
} npu_lanes;

/* What a lane instruction takes from the control core. */
typedef struct {
    uint32_t sources[3];   /* those that it marks as scalar */
    npu_rounding rounding; /* not NPU_DYNAMIC */
} npu_broadcast;

/* Registers start as zero. The datapath is borrowed. */
npu_status npu_lanes_init(npu_lanes *lanes, const npu_structure *structure,
                          const npu_machine_options *options, npu_datapath *datapath,
                          npu_error *err);
/* Accepts zeroed lanes. */
void npu_lanes_release(npu_lanes *lanes);

/* The work depends on the instruction alone, never on predicates or data. */
npu_status npu_lanes_execute(npu_lanes *lanes, const npu_insn *insn, const npu_broadcast *broadcast,
                             npu_work *work, npu_error *err);

/* One register of every PE. */
static inline uint32_t *npu_lanes_row(const npu_lanes *lanes, unsigned number)
{
    return lanes->rows + number * ((size_t)lanes->pes + NPU_ROW_PADDING);
}

/* A computation's result for `count` PEs, a whole number of blocks. */
void npu_lanes_calculate(const npu_lanes *lanes, const npu_insn *insn, npu_rounding rounding,
                         uint32_t *result, const npu_lane_source sources[3], size_t count);

/* lane.read */
npu_status npu_lanes_read(npu_lanes *lanes, uint32_t pe, uint32_t reg, uint32_t *value,
                          npu_work *work, npu_error *err);

#endif
