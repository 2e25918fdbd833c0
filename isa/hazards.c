#include "isa/hazards.h"

#include <inttypes.h>

static const struct {
    uint32_t depth;
    const char *wait;
} QUEUES[NPU_QUEUES] = {
    [NPU_QUEUE_ARRAY] = {1, "wait.array"},
    [NPU_QUEUE_FLOW] = {NPU_FLOW_QUEUE, "wait.flow"},
    [NPU_QUEUE_LOAD] = {NPU_DMA_QUEUE, "wait.load"},
    [NPU_QUEUE_STORE] = {NPU_DMA_QUEUE, "wait.store"},
};

static const char *const MEMORY_NAMES[NPU_MEMORIES] = {"LRM", "OCM", "external"};

static const char *verb(bool write)
{
    return write ? "writes" : "reads";
}

static npu_status fail_hazard(const char *name, const npu_access *access, npu_queue_kind kind,
                              const npu_held_bytes *old, uint32_t later, npu_error *err)
{
    /* With no precision, wait.array's zero prints as nothing. */
    bool counted = kind != NPU_QUEUE_ARRAY;
    return npu_fail(err, NPU_ERR_FAULT,
                    "hazard: %s %s %s bytes [0x%" PRIx64 ", 0x%" PRIx64
                    ") while an outstanding %s %s [0x%" PRIx64 ", 0x%" PRIx64
                    "); it needs `%s%s%.*" PRIu32 "` first",
                    name, verb(access->write), MEMORY_NAMES[access->memory], access->begin,
                    access->end, old->name, verb(old->write), old->begin, old->end,
                    QUEUES[kind].wait, counted ? " " : "", counted, later);
}

static uint32_t issued_after(const npu_work_queue *queue, const npu_held_bytes *old)
{
    return (uint32_t)(queue->issued - 1 - old->work);
}

/* Newest first, so that a wait for what it finds is enough for this queue. It notes the clear bytes
 * around the access, where the next one is likely to be. */
static __attribute__((noinline)) const npu_held_bytes *search(npu_work_queue *queue,
                                                              const npu_access *access)
{
    npu_held_memory *held = &queue->memories[access->memory];
    uint64_t begin = 0, end = UINT64_MAX;
    uint32_t count = 0;
    for (; count < held->count; count++) {
        const npu_held_bytes *old = &held->ring[(held->added - 1 - count) % NPU_DMA_QUEUE];
        if (old->work < queue->issued - queue->outstanding)
            break;
        if (!access->write && !old->write)
            continue;
        if (old->end <= access->begin)
            begin = old->end > begin ? old->end : begin;
        else if (old->begin >= access->end)
            end = old->begin < end ? old->begin : end;
        else
            return old;
    }
    held->count = count;
    held->clear[access->write].begin = begin;
    held->clear[access->write].end = end;
    return NULL;
}

/* For an access that is not empty. NULL if there is none. */
static inline const npu_held_bytes *newest_conflict(npu_work_queue *queue, const npu_access *access)
{
    const npu_held_memory *held = &queue->memories[access->memory];
    bool may_conflict = held->count && queue->outstanding &&
                        (access->begin < held->clear[access->write].begin ||
                         access->end > held->clear[access->write].end);
    return may_conflict ? search(queue, access) : NULL;
}

bool npu_hazards_conflict(npu_hazards *hazards, npu_queue_kind kind, const npu_access *access)
{
    return newest_conflict(&hazards->queues[kind], access);
}

uint32_t npu_hazards_allowed(npu_hazards *hazards, npu_queue_kind kind, const npu_claim *work)
{
    npu_work_queue *queue = &hazards->queues[kind];
    uint32_t allowed = queue->outstanding;
    for (const npu_access *access = work->accesses;
         allowed && access < work->accesses + work->count; access++) {
        const npu_held_bytes *old =
            access->begin < access->end ? newest_conflict(queue, access) : NULL;
        if (old && issued_after(queue, old) < allowed)
            allowed = issued_after(queue, old);
    }
    return allowed;
}

static inline npu_status check(npu_hazards *hazards, npu_queue_kind own, const char *name,
                               const npu_access *access, npu_error *err)
{
    if (access->begin >= access->end)
        return NPU_OK;
#pragma GCC unroll 4
    for (npu_queue_kind kind = 0; kind < NPU_QUEUES; kind++) {
        npu_work_queue *queue = &hazards->queues[kind];
        const npu_held_bytes *old = kind == own ? NULL : newest_conflict(queue, access);
        if (old)
            return fail_hazard(name, access, kind, old, issued_after(queue, old), err);
    }
    return NPU_OK;
}

npu_status npu_hazards_check(npu_hazards *hazards, npu_queue_kind queue, const char *name,
                             npu_access access, npu_error *err)
{
    return check(hazards, queue, name, &access, err);
}

static void hold(npu_work_queue *queue, const char *name, const npu_access *access)
{
    if (access->begin >= access->end)
        return;
    npu_held_memory *held = &queue->memories[access->memory];
    held->ring[held->added++ % NPU_DMA_QUEUE] =
        (npu_held_bytes){access->begin, access->end, name, queue->issued, access->write};
    held->count += held->count < NPU_DMA_QUEUE;
    /* What stays clear is the part below it: buffers are mostly used in order of address. */
    for (int write = !access->write; write < 2; write++)
        if (access->end > held->clear[write].begin && access->begin < held->clear[write].end)
            held->clear[write].end = access->begin;
}

void npu_hazards_add(npu_hazards *hazards, npu_queue_kind kind, const npu_claim *work)
{
    npu_hazards_wait(hazards, kind, QUEUES[kind].depth - 1);
    npu_work_queue *queue = &hazards->queues[kind];
    for (uint32_t i = work->count; i-- > 0;)
        hold(queue, work->name, &work->accesses[i]);
    queue->issued++;
    queue->outstanding++;
}

npu_status npu_hazards_issue(npu_hazards *hazards, npu_queue_kind kind, const npu_claim *work,
                             npu_error *err)
{
    for (uint32_t i = 0; i < work->count; i++)
        NPU_TRY(check(hazards, kind, work->name, &work->accesses[i], err));
    npu_hazards_add(hazards, kind, work);
    return NPU_OK;
}
