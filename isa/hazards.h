/* The memory that outstanding work reads and writes, by the rules of "Order" in docs/isa.md.
 * The machine faults by them, and the compiler places its waits by them. */
#ifndef NPU_ISA_HAZARDS_H
#define NPU_ISA_HAZARDS_H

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

/* The memory that one instruction touches. */
typedef struct {
    const char *name; /* of the instruction; it must outlive the work */
    uint32_t count;
    npu_access accesses[4];
} npu_claim;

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

/* Whether an access that is not empty conflicts with that queue's outstanding work. */
bool npu_hazards_conflict(npu_hazards *hazards, npu_queue_kind kind, const npu_access *access);

/* Checks each access, and makes the work outstanding. */
npu_status npu_hazards_issue(npu_hazards *hazards, npu_queue_kind kind, const npu_claim *work,
                             npu_error *err);

/* How much of the queue's work may stay outstanding when this work issues in another. */
uint32_t npu_hazards_allowed(npu_hazards *hazards, npu_queue_kind kind, const npu_claim *work);

/* Makes the work outstanding, unchecked. */
void npu_hazards_add(npu_hazards *hazards, npu_queue_kind kind, const npu_claim *work);

static inline void npu_hazards_wait(npu_hazards *hazards, npu_queue_kind queue, uint32_t at_most)
{
    if (hazards->queues[queue].outstanding > at_most)
        hazards->queues[queue].outstanding = at_most;
}

/* Loads may stay outstanding across a barrier. */
static inline void npu_hazards_barrier(npu_hazards *hazards)
{
    for (npu_queue_kind queue = 0; queue < NPU_QUEUES; queue++)
        if (queue != NPU_QUEUE_LOAD)
            npu_hazards_wait(hazards, queue, 0);
}

#endif
