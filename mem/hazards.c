#include "mem/hazards.h"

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

/* Newest first, so that the wait it suggests is enough for this queue. It notes the clear bytes
 * around the access, where the next one is likely to be. */
static __attribute__((noinline)) npu_status search(npu_work_queue *queue, npu_queue_kind kind,
                                                   const char *name, const npu_access *access,
                                                   npu_error *err)
{
    npu_held_memory *held = &queue->memories[access->memory];
    uint64_t begin = 0, end = UINT64_MAX;
    uint32_t count = 0;
    for (; count < held->count; count++) {
        const npu_held_bytes *old = &held->ring[(held->added - 1 - count) % NPU_DMA_QUEUE];
        uint64_t later = queue->issued - 1 - old->work;
        if (later >= queue->outstanding)
            break;
        if (!access->write && !old->write)
            continue;
        if (old->end <= access->begin)
            begin = old->end > begin ? old->end : begin;
        else if (old->begin >= access->end)
            end = old->begin < end ? old->begin : end;
        else
            return fail_hazard(name, access, kind, old, (uint32_t)later, err);
    }
    held->count = count;
    held->clear[access->write].begin = begin;
    held->clear[access->write].end = end;
    return NPU_OK;
}

static inline npu_status check(npu_hazards *hazards, npu_queue_kind own, const char *name,
                               const npu_access *access, npu_error *err)
{
    if (access->begin >= access->end)
        return NPU_OK;
#pragma GCC unroll 4
    for (npu_queue_kind kind = 0; kind < NPU_QUEUES; kind++) {
        npu_work_queue *queue = &hazards->queues[kind];
        const npu_held_memory *held = &queue->memories[access->memory];
        if (kind != own && held->count && queue->outstanding &&
            (access->begin < held->clear[access->write].begin ||
             access->end > held->clear[access->write].end))
            NPU_TRY(search(queue, kind, name, access, err));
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

npu_status npu_hazards_issue(npu_hazards *hazards, npu_queue_kind kind, const npu_footprint *work,
                             npu_error *err)
{
    for (uint32_t i = 0; i < work->count; i++)
        NPU_TRY(check(hazards, kind, work->name, &work->accesses[i], err));
    npu_hazards_wait(hazards, kind, QUEUES[kind].depth - 1);
    npu_work_queue *queue = &hazards->queues[kind];
    for (uint32_t i = work->count; i-- > 0;)
        hold(queue, work->name, &work->accesses[i]);
    queue->issued++;
    queue->outstanding++;
    return NPU_OK;
}
