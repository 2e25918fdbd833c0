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

static bool conflict(const npu_access *a, const npu_access *b)
{
    return a->memory == b->memory && (a->write || b->write) && a->begin < b->end &&
           b->begin < a->end && b->begin < b->end;
}

static const char *verb(const npu_access *access)
{
    return access->write ? "writes" : "reads";
}

/* Newest first, so that the wait it suggests is enough for this queue. */
static npu_status check_queue(const npu_work_queue *queue, npu_queue_kind kind, const char *name,
                              const npu_access *access, npu_error *err)
{
    for (uint32_t later = 0; later < queue->outstanding; later++) {
        const npu_footprint *work = &queue->ring[(queue->issued - 1 - later) % NPU_DMA_QUEUE];
        for (const npu_access *old = work->accesses; old < work->accesses + work->count; old++) {
            if (!conflict(access, old))
                continue;
            /* With no precision, wait.array's zero prints as nothing. */
            bool counted = kind != NPU_QUEUE_ARRAY;
            return npu_fail(err, NPU_ERR_FAULT,
                            "hazard: %s %s %s bytes [0x%" PRIx64 ", 0x%" PRIx64
                            ") while an outstanding %s %s [0x%" PRIx64 ", 0x%" PRIx64
                            "); it needs `%s%s%.*" PRIu32 "` first",
                            name, verb(access), MEMORY_NAMES[access->memory], access->begin,
                            access->end, work->name, verb(old), old->begin, old->end,
                            QUEUES[kind].wait, counted ? " " : "", counted, later);
        }
    }
    return NPU_OK;
}

npu_status npu_hazards_check(const npu_hazards *hazards, npu_queue_kind queue, const char *name,
                             npu_access access, npu_error *err)
{
    for (npu_queue_kind kind = 0; kind < NPU_QUEUES && access.begin < access.end; kind++) {
        const npu_work_queue *other = &hazards->queues[kind];
        if (kind != queue && other->outstanding && access.begin < other->highest[access.memory] &&
            other->lowest[access.memory] < access.end)
            NPU_TRY(check_queue(other, kind, name, &access, err));
    }
    return NPU_OK;
}

static void push(npu_work_queue *queue, const npu_footprint *work)
{
    for (int memory = 0; memory < NPU_MEMORIES && !queue->outstanding; memory++) {
        queue->lowest[memory] = UINT64_MAX;
        queue->highest[memory] = 0;
    }
    for (const npu_access *next = work->accesses; next < work->accesses + work->count; next++) {
        if (next->begin < queue->lowest[next->memory])
            queue->lowest[next->memory] = next->begin;
        if (next->end > queue->highest[next->memory])
            queue->highest[next->memory] = next->end;
    }
    queue->ring[queue->issued++ % NPU_DMA_QUEUE] = *work;
    queue->outstanding++;
}

npu_status npu_hazards_issue(npu_hazards *hazards, npu_queue_kind queue, const npu_footprint *work,
                             npu_error *err)
{
    for (uint32_t i = 0; i < work->count; i++)
        NPU_TRY(npu_hazards_check(hazards, queue, work->name, work->accesses[i], err));
    npu_hazards_wait(hazards, queue, QUEUES[queue].depth - 1);
    push(&hazards->queues[queue], work);
    return NPU_OK;
}
