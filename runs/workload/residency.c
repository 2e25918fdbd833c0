#include "runs/workload/residency.h"

#include "base/math.h"
#include "sim/timing/timing.h"

typedef struct {
    size_t task;
    uint64_t bytes;
} tenant;

typedef struct {
    size_t cores;
    uint64_t bytes[NPU_MAX_CORES]; /* for each of them in turn */
} shortfall;

typedef struct {
    shortfall missing;
    npu_reload reload;
} timed_reload;

struct npu_residency {
    npu_scope *scope;
    const npu_periodic_task *tasks;
    const npu_hw *hw;
    NPU_VEC(tenant) tenants[NPU_MAX_CORES]; /* the latest to run first */
    NPU_VEC(timed_reload) timed;            /* a schedule has few that differ */
};

npu_residency *npu_residency_new(npu_scope *scope, const npu_periodic_task *tasks, size_t count,
                                 const npu_hw *hw)
{
    npu_residency *residency = NPU_NEW(scope, npu_residency, 1);
    *residency = (npu_residency){scope, tasks, .hw = hw};
    for (size_t core = 0; core < NPU_MAX_CORES; core++)
        for (size_t task = 0; task < count; task++)
            if (tasks[task].kept_bytes && tasks[task].cores >> core & 1)
                NPU_PUSH(scope, &residency->tenants[core], (tenant){.task = task});
    return residency;
}

/* Gives the bytes that the task lacks on this core. */
static uint64_t move_in(npu_residency *residency, size_t core, size_t which)
{
    const npu_periodic_task *task = &residency->tasks[which];
    tenant *tenants = residency->tenants[core].items;
    int64_t room = npu_max(0, residency->hw->structure.ocm_bytes - (int64_t)task->ocm_bytes);
    uint64_t missing = 0;
    for (size_t i = 0; i < residency->tenants[core].count; i++) {
        if (tenants[i].task == which) {
            missing = task->kept_bytes - tenants[i].bytes;
            memmove(tenants + 1, tenants, i * sizeof *tenants);
            tenants[0] = (tenant){which, task->kept_bytes};
        } else {
            tenants[i].bytes = (uint64_t)npu_min((int64_t)tenants[i].bytes, room);
            room -= (int64_t)tenants[i].bytes;
        }
    }
    return missing;
}

static void free_recording(void *recording)
{
    npu_recording_free(recording);
}

static const npu_recording *record_loads(npu_scope *scope, const shortfall *missing)
{
    npu_recording *recording = NPU_NEW(scope, npu_recording, 1);
    if (!npu_arena_defer(scope->arena, free_recording, recording))
        npu_throw_memory(scope);
    npu_event_sink sink = npu_recording_sink(recording);
    uint64_t address = 0;
    for (uint8_t core = 0; core < missing->cores; address += missing->bytes[core++]) {
        const npu_event events[] = {
            {NPU_EVENT_DMA_LOAD, .core = core,
             .dma = {address, (uint32_t)missing->bytes[core], .count = {1, 1, 1}}},
            {NPU_EVENT_EXIT, .core = core, .pc = 4}};
        npu_check(scope, sink.consume(sink.user, events, NPU_COUNT(events), scope->err));
    }
    recording->needs_no_driver = true;
    return recording;
}

static npu_reload time_loads(npu_scope *scope, const npu_hw *hw, const shortfall *missing)
{
    npu_reload reload = {.events = record_loads(scope, missing)};
    npu_timing *timing;
    npu_program_end *end = NPU_NEW(scope, npu_program_end, 1);
    npu_check(scope, npu_timing_create(&timing, hw, 1, false, scope->err));
    npu_status status =
        npu_timing_start(timing, (1ULL << missing->cores) - 1, 0, reload.events, 1, scope->err);
    if (status == NPU_OK)
        status = npu_timing_advance(timing, INT64_MAX, end, scope->err);
    npu_timing_free(timing);
    npu_check(scope, status);
    reload.bytes = end->total.activity.count[NPU_COUNT_EXT_RD_BYTES];
    reload.cycles = end->cycle;
    reload.total = &end->total;
    return reload;
}

npu_reload npu_residency_switch(npu_residency *residency, size_t task)
{
    shortfall missing = {0};
    bool lacks_any = false;
    for (size_t core = 0; core < (size_t)residency->hw->structure.num_cores; core++)
        if (residency->tasks[task].cores >> core & 1)
            lacks_any |= (missing.bytes[missing.cores++] = move_in(residency, core, task)) > 0;
    if (!lacks_any)
        return (npu_reload){0};
    for (const timed_reload *t = residency->timed.items; t != NPU_END(residency->timed); t++)
        if (memcmp(&t->missing, &missing, sizeof missing) == 0)
            return t->reload;
    npu_reload reload = time_loads(residency->scope, residency->hw, &missing);
    NPU_PUSH(residency->scope, &residency->timed, (timed_reload){missing, reload});
    return reload;
}
