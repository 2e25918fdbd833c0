/* A core's loads or its stores, between external memory, which the fabric times, and the OCM. */
#ifndef NPU_SIM_TIMING_DMA_ENGINE_H
#define NPU_SIM_TIMING_DMA_ENGINE_H

#include "mem/fabric.h"
#include "sim/timing/ledger.h"
#include "sim/timing/ocm_port.h"

typedef struct {
    npu_dma_entry entry;  /* which is booked as it retires */
    int64_t earliest_end; /* that the OCM's side allows */
    double walked;        /* when a store's last segment moves */
    int64_t tail;         /* cycles from external memory's end to its own */
    int64_t start;        /* of its first request, in ticks */
    int64_t sent;         /* when its last request starts, less the engine's `displaced` then */
    int64_t displaced; /* the engine's at its issue; once it is sent, what has been added since */
} npu_queued_dma;

/* Transfers are numbered as in the queue. */
typedef struct {
    npu_dma_queue *queue;
    npu_queued_dma ring[NPU_DMA_QUEUE];
    uint64_t sent, retired;
    int64_t idle_at;   /* when the last to retire completed */
    double walked;     /* when the latest transfer's last segment moves */
    npu_channel alone; /* as it would be without other queues, and without the caches */
    /* In ticks: when the channel is free with the caches too; all the time that they have taken
     * from it; and the end of their last request, and of the last for code, which goes first. */
    int64_t free_at, displaced, lines_sent, code_sent;
    int64_t period, latency, ocm_latency, lines_a_cycle;
    int64_t line_cost; /* the ticks by which a cache's request delays the loads */
    bool is_store;
} npu_dma_engine;

/* False if the host has no room. Its channel must be freed even then. */
bool npu_dma_engine_init(npu_dma_engine *engine, const npu_hw *hw, npu_dma_queue *queue,
                         bool is_store);

/* The queue must have room. A transfer without segments passes no walker. */
npu_status npu_dma_start(npu_dma_engine *engine, npu_fabric *fabric, npu_ocm_port *port,
                         const npu_dma_extent *extent, npu_dma_ocm_side side, npu_dma_entry entry,
                         int64_t delivered, npu_error *err);

/* After a load has been given the OCM from `time` on. */
void npu_dma_yield_to_loads(npu_dma_engine *stores, npu_ocm_port *port, double time);

/* The oldest transfer, which the fabric must have timed, with its times filled in. */
npu_dma_entry *npu_dma_retire(npu_dma_engine *engine);

/* A cache asks for a line in that cycle, ahead of that engine's loads. Returns when it arrives. */
int64_t npu_dma_yield_to_code(void *engine, int64_t cycle);
int64_t npu_dma_yield_to_descriptors(void *engine, int64_t cycle);

#endif
