/* One core's LRM, OCM, accumulators and tile, and the instructions that work on them in bulk. Each
 * takes effect as it issues; a hazard, which would make that visible, is a fault.
 *
 * Every failure of an instruction is NPU_ERR_FAULT. The caller adds its address and region. */
#ifndef NPU_SIM_ARRAY_DATAPATH_H
#define NPU_SIM_ARRAY_DATAPATH_H

#include "hw/event.h"
#include "hw/hw.h"
#include "isa/hazards.h"
#include "mem/external.h"
#include "mem/lrm.h"
#include "sim/host/options.h"

typedef struct npu_datapath npu_datapath;
typedef struct npu_shares npu_shares;

/* With options->timing_only it holds no data, and makes the same events. It still finds hazards
 * and range faults, but for those that depend on an index. */
npu_status npu_datapath_create(npu_datapath **out, const npu_structure *structure,
                               const npu_machine_options *options, npu_external_port external,
                               npu_error *err);
void npu_datapath_free(npu_datapath *datapath);
/* From now on it is as if it had been created timing-only. */
void npu_datapath_skip_data(npu_datapath *datapath);
/* For another call. It can have data again only if it was created with it. */
void npu_datapath_restart(npu_datapath *datapath, bool has_data);

/* For those who post work of their own. NULL in a timing-only run. */
npu_shares *npu_datapath_shares(npu_datapath *datapath);

/* These three wait for the crew, hold until the next instruction, and are NULL in a timing-only
 * run. Announce each access to LRM or OCM first, below. */
npu_lrm *npu_datapath_lrm(npu_datapath *datapath);
uint8_t *npu_datapath_ocm(npu_datapath *datapath);
/* One accumulator of every PE, 64-byte aligned. */
uint32_t *npu_datapath_accumulator(npu_datapath *datapath, uint32_t index);

/* Takes the array back from the crew, and makes the rows of LRM bytes [begin, end) whole, for
 * npu_lrm_row and npu_lrm_at. */
void npu_datapath_settle(npu_datapath *datapath, uint32_t begin, uint32_t end);

void npu_datapath_tile(npu_datapath *datapath, uint32_t lane_start, uint32_t group_start);
void npu_datapath_scales(npu_datapath *datapath, uint32_t address);

typedef struct {
    const uint32_t *descriptor; /* what rs1 points at */
    size_t descriptor_words;    /* that can be read there; may be more than it has */
    uint32_t rs2, rs3, rs4;     /* the registers' values */
} npu_operands;

/* Each sets the event's kind, and its dtype, work or dma. The caller sets the rest. */
typedef npu_status npu_datapath_op(npu_datapath *datapath, const npu_operands *operands,
                                   npu_event *event, npu_error *err);
npu_datapath_op npu_datapath_fill, npu_datapath_fill_indexed;
npu_datapath_op npu_datapath_drain, npu_datapath_drain_indexed;
npu_datapath_op npu_datapath_mac, npu_datapath_requant;
npu_datapath_op npu_datapath_dma_load, npu_datapath_dma_store;

/* Ends the outstanding work that an event of this kind, from NPU_EVENT_WAIT_ARRAY to
 * NPU_EVENT_REGION, waits for. `value` is the event's. A lane instruction ends the array's previous
 * instruction too, so each one must pass NPU_EVENT_WAIT_ARRAY or call npu_datapath_lane_access. */
void npu_datapath_wait(npu_datapath *datapath, npu_event_kind kind, uint32_t value);

/* Announces a lane load or store, whose PEs all stay within LRM bytes [begin, end). Checks the
 * range and hazards. */
npu_status npu_datapath_lane_access(npu_datapath *datapath, uint32_t begin, uint32_t end,
                                    bool write, npu_error *err);

/* Whether that would succeed. It announces nothing. */
bool npu_datapath_lanes_may_access(npu_datapath *datapath, npu_access access);
/* After lane instructions that were all checked so, of which the last made this access or none. */
void npu_datapath_lanes_passed(npu_datapath *datapath, npu_access last);

/* Whether any DMA is outstanding. */
bool npu_datapath_in_transfer(const npu_datapath *datapath);

/* Announce a load or store by the control core. The first checks the range too, and the second
 * waits for the crew. */
npu_status npu_datapath_ocm_access(npu_datapath *datapath, uint32_t offset, uint32_t size,
                                   bool write, npu_error *err);
npu_status npu_datapath_external_access(npu_datapath *datapath, uint64_t address, uint32_t size,
                                        bool write, npu_error *err);

#endif
