/* The memory that outstanding work reads and writes, by the rules of "Order" in docs/isa.md. */
#ifndef NPU_MEM_HAZARDS_H
#define NPU_MEM_HAZARDS_H

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "hw/hw.h"

typedef enum { NPU_IN_LRM, NPU_IN_OCM, NPU_IN_EXTERNAL, NPU_MEMORIES } npu_memory_kind;

/* The control core has no queue: its accesses are complete when they issue. */
typedef enum {
    NPU_QUEUE_ARRAY,
    NPU_QUEUE_FLOW,
    NPU_QUEUE_LOAD,
    NPU_QUEUE_STORE,
    NPU_QUEUES,
    NPU_NO_QUEUE = NPU_QUEUES
} npu_queue_kind;

/* Bytes [begin, end), which may be none. */
typedef struct {
    uint64_t begin, end;
    npu_memory_kind memory;
    bool write;
} npu_access;

typedef struct {
    const char *name; /* of the instruction; it must outlive the work */
    uint32_t count;
    npu_access accesses[3];
} npu_footprint;

typedef struct {
    uint64_t begin, end;
    const char *name;
    uint64_t work; /* its number in the queue */
    bool write;
} npu_held_bytes;

/* One queue's latest accesses to one memory. A full queue makes no more than the ring holds. */
typedef struct {
    uint32_t added, count; /* the last `count` may be outstanding */
    /* For a read and for a write: bytes [begin, end) that are known to conflict with none. */
    struct {
        uint64_t begin, end;
    } clear[2];
    npu_held_bytes ring[NPU_DMA_QUEUE];
} npu_held_memory;

typedef struct {
    uint64_t issued;
    uint32_t outstanding;
    npu_held_memory memories[NPU_MEMORIES];
} npu_work_queue;

/* All zero when nothing is outstanding. */
typedef struct {
    npu_work_queue queues[NPU_QUEUES];
} npu_hazards;

/* Faults if the access conflicts with outstanding work outside `queue`. */
npu_status npu_hazards_check(npu_hazards *hazards, npu_queue_kind queue, const char *name,
                             npu_access access, npu_error *err);

/* Checks each access, and makes the work outstanding. */
npu_status npu_hazards_issue(npu_hazards *hazards, npu_queue_kind kind, const npu_footprint *work,
                             npu_error *err);

static inline void npu_hazards_wait(npu_hazards *hazards, npu_queue_kind queue, uint32_t at_most)
{
    if (hazards->queues[queue].outstanding > at_most)
        hazards->queues[queue].outstanding = at_most;
}

#endif
