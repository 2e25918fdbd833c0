/* What an instruction with a descriptor asks of the machine, by the rules of
 * docs/timing.md. The simulator's events and the compiler's costs both come from here.
 * Descriptors must be valid. */
#ifndef NPU_ISA_WORK_H
#define NPU_ISA_WORK_H

#include "isa/beats.h"

enum { NPU_MOST_FETCHING_LANES = 16 };

typedef struct {
    const npu_structure *structure;
    npu_tile tile;
    /* The OCM operands: of a flow; of a stream, its zero points and its scales; or of a
     * requantize's biases and scales. */
    int64_t addresses[3];
    npu_walk_memo *memo; /* may be NULL */
} npu_work_site;

/* Each sets the event's `work`, and the records and divisions of its `decoding`. */
void npu_flow_work(npu_event *event, const npu_pattern *pattern, bool drains, bool indexed,
                   const npu_work_site *site);
void npu_mac_work(npu_event *event, const npu_mac_descriptor *mac, const npu_work_site *site);
void npu_requant_work(npu_event *event, const npu_requant_descriptor *requant,
                      const npu_work_site *site);

/* A `mac`'s steps, and their waits for accumulators if each step has that latency. */
typedef struct {
    int64_t cycles;
    int64_t within_entries; /* those from each entry's first step to its last */
} npu_stepping;
npu_stepping npu_stepping_of(const npu_work *work, int64_t latency);

/* Sets the event's `ocm_side`. */
void npu_dma_work(npu_event *event, const npu_dma_descriptor *dma, int64_t ocm_address,
                  const npu_structure *structure);

/* For planning: the cycles of a flow's beats in its first tile, at an aligned address and with
 * every item like the first. */
double npu_estimate_flow(const npu_pattern *pattern, const npu_structure *structure,
                         npu_walk_memo *memo);

#endif
