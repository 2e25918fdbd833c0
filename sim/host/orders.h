/* The data of an array instruction, once it is decoded and its ranges are checked. Each function
 * here takes the npu_array_data of one share, and an order in which some item is active. */
#ifndef NPU_SIM_HOST_ORDERS_H
#define NPU_SIM_HOST_ORDERS_H

#include "sim/host/crew.h"
#include "sim/host/storage.h"

/* Where a pattern lies. */
typedef struct {
    npu_tile tile;
    npu_coverage coverage;
    int64_t base; /* the operand, plus the multiple of 2^28 that brings its elements into the OCM */
} npu_pattern_place;

typedef struct {
    npu_pattern_place at;
    bool drain, indexed;
    uint32_t lrm_address, index_address;
    npu_pattern pattern;
} npu_flow_order;

/* In these two, a table's pattern and its placement are read only if there is such a table. */
typedef struct {
    npu_pattern_place stream, zeros, scales;
    uint32_t lrm_address;
    npu_mac_descriptor mac;
} npu_mac_order;

typedef struct {
    npu_pattern_place biases, scales;
    uint32_t lrm_address;
    npu_requant_descriptor requant;
} npu_requant_order;

/* If it may, shares would race for a byte of the OCM. */
bool npu_drain_may_overlap(const npu_flow_order *order);
/* Fails only if an index leads outside the OCM. */
npu_status npu_flow_run(npu_array_data *storage, const npu_flow_order *order, npu_error *err);
npu_share_task npu_flow_task; /* not indexed */

npu_share_task npu_mac_task;
npu_share_task npu_requant_task;

_Static_assert(sizeof(npu_mac_order) <= NPU_MOST_ORDER_BYTES &&
                   sizeof(npu_requant_order) <= NPU_MOST_ORDER_BYTES,
               "an order must fit the crew's ring");

/* Walks what the pattern gives to the storage's PEs. False if none of them is active. */
static inline bool npu_array_data_walk(npu_pattern_walk *walk, const npu_array_data *storage,
                                       const npu_pattern *pattern, const npu_pattern_place *at)
{
    npu_walk_init(walk, pattern, at->tile, at->coverage, (uint32_t)at->base);
    return storage->shares == 1 ||
           npu_walk_narrow(walk, storage->lrm.pes, storage->share, storage->shares);
}

#endif
