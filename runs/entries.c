/* A workload's run: each entry is timed alone, and then their jobs are scheduled. */
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "base/math.h"
#include "runs/generate.h"
#include "runs/run.h"
#include "runs/workload/figures.h"
#include "runtime/execute/execution.h"

typedef struct {
    gpnpu_program *program;
    const npu_workload_file *workload;
    const npu_hw *chip;
    const gpnpu_options *common;
    npu_record *alone;
    npu_periodic_task *tasks;

    gpnpu_program **planned; /* each entry's program for this chip */

    /* Of the entry in hand. */
    size_t index;
    npu_entry_program *made;
    const gpnpu_inputs *inputs;
    npu_hw hw;
    gpnpu_options options;
} rehearsal;

static rehearsal rehearsal_of(gpnpu_program *program, const npu_hw *hw,
                              const gpnpu_options *options)
{
    return (rehearsal){program, program->model->workload, hw, .common = options};
}

static void take_entry(rehearsal *r, size_t index)
{
    r->index = index;
    r->made = &r->program->entries[index];
    r->inputs = r->workload->entries[index].inputs;
    r->hw = *r->chip;
    r->hw.structure = r->made->program.hw.structure;
    r->options = *r->made->options;
    r->options.coefficients = r->common->coefficients;
    r->options.power_coefficients = r->common->power_coefficients;
    r->options.region_max_cycles = r->common->region_max_cycles;
    r->options.heartbeat_period = r->common->heartbeat_period;
    r->options.printer = r->common->printer;
    gpnpu_options_set_interrupt(&r->options, r->common->poll, r->common->poll_user);
    gpnpu_options_set_progress(&r->options, r->common->on_progress, r->common->progress_user);
}

uint64_t npu_hash_entries(npu_scope *scope, gpnpu_program *program, const npu_hw *hw,
                          const gpnpu_options *options)
{
    rehearsal r = rehearsal_of(program, hw, options);
    uint64_t hash = 0;
    for (size_t i = 0; i < r.workload->count; i++) {
        take_entry(&r, i);
        const char *key =
            npu_identify_run(scope, &r.made->program, hw, r.inputs, &r.options).point_key;
        hash = XXH3_64bits_withSeed(key, strlen(key), hash);
    }
    return hash;
}

static const npu_program *with_timed_warm_up(npu_scope *scope, const npu_program *program)
{
    npu_program *copy = npu_copy(scope, program, 1, sizeof *copy);
    copy->info.steady_state = false;
    return copy;
}

static const npu_program *with_weights(npu_scope *scope, const void *user)
{
    const rehearsal *r = user;
    return with_timed_warm_up(scope, npu_program_with_weights(scope, r->planned[r->index]));
}

/* A core's share of what the warm-up loads. A generation's prefill evicts its own. */
static uint64_t kept_bytes(npu_scope *scope, const rehearsal *r)
{
    gpnpu_program *program = r->planned[r->index];
    if (!program->timed.info.steady_state || program->generation)
        return 0;
    if (program->model->trace)
        npu_throw(scope, NPU_ERR_UNSUPPORTED,
                  "a steady-state trace does not tell which weights it keeps; give the model");
    npu_ready_run ready = {with_timed_warm_up(scope, &program->timed),
                           &r->hw,
                           npu_bind_program_inputs(scope, program, r->inputs),
                           &r->options,
                           with_weights,
                           .user = r};
    npu_profile profile = npu_execute(scope, &ready).profile;
    uint64_t bytes = 0;
    for (size_t i = 0; i < profile.core_count * profile.region_count; i++)
        bytes += profile.regions[i].activity.count[NPU_COUNT_EXT_RD_BYTES];
    bytes -= r->alone[r->index].metrics.ext_rd_bytes;
    return bytes / profile.core_count;
}

static npu_record time_alone(npu_scope *scope, rehearsal *r, npu_event_cache *cache)
{
    return npu_time_program(scope, r->planned[r->index], &r->hw, r->inputs, &r->options, cache);
}

static npu_recorded_call recorded(npu_scope *scope, const npu_event_cache *cache, size_t regions)
{
    if (!cache->ready)
        npu_throw(
            scope, NPU_ERR_UNSUPPORTED,
            "it cannot be timed beside other cores' models, since it reads the cycle counter, "
            "is a trace or has too many instructions; let it share a core with each of them");
    return (npu_recorded_call){&cache->recording, regions};
}

/* A call that was skipped is taken to be the nearest that was not. */
static void list_generation_calls(npu_scope *scope, npu_periodic_task *task,
                                  const npu_call_log *log)
{
    NPU_VEC(npu_recorded_call) calls = {0};
    for (npu_phase phase = NPU_PREFILL; phase < NPU_PHASES; phase++) {
        for (int64_t index = 0; index < log->counts[phase]; index++) {
            const npu_logged_call *nearest = NULL;
            for (const npu_logged_call *c = log->calls.items; c != NPU_END(log->calls); c++)
                if (c->phase == phase &&
                    (!nearest || llabs(c->index - index) < llabs(nearest->index - index)))
                    nearest = c;
            if (nearest)
                NPU_PUSH(scope, &calls, recorded(scope, nearest->events, nearest->region_count));
        }
    }
    task->calls = calls.items;
    task->call_count = calls.count;
}

/* Another thread may still be filling the cache that the points of a sweep share. */
static void record_calls(npu_scope *scope, void *user)
{
    rehearsal *r = user;
    npu_periodic_task *task = &r->tasks[r->index];
    npu_call_log log = {.arena = scope->arena};
    npu_event_cache *cache = &r->made->events;
    if (r->made->program.generation) {
        r->options.generation.log = &log;
        time_alone(scope, r, NULL);
        r->options.generation.log = NULL;
        list_generation_calls(scope, task, &log);
        return;
    }
    if (!cache->ready)
        time_alone(scope, r, cache = npu_event_cache_new(scope));
    npu_recorded_call call = recorded(scope, cache, r->made->program.timed.info.region_count);
    task->calls = npu_copy(scope, &call, 1, sizeof call);
    task->call_count = 1;
}

static void time_entry(npu_scope *scope, void *user)
{
    rehearsal *r = user;
    const npu_workload_entry *entry = &r->workload->entries[r->index];
    const npu_record *alone = &r->alone[r->index];
    r->planned[r->index] = npu_program_on(scope, &r->made->program, &r->hw, r->inputs, &r->options);
    /* Plans differ from chip to chip, and keep their own events. */
    r->alone[r->index] =
        time_alone(scope, r, r->made->program.candidates ? NULL : &r->made->events);
    double hertz = r->chip->clock_ghz * 1e9;
    npu_periodic_task *task = &r->tasks[r->index];
    *task = (npu_periodic_task){entry->pinned,
                                hertz / entry->rate,
                                hertz * entry->deadline_ms / 1e3,
                                {(int64_t)alone->metrics.cycles, .total.activity = alone->activity},
                                alone->compile.max_ocm_bytes,
                                .kept_bytes = kept_bytes(scope, r)};
    memcpy(task->alone.total.cycles, alone->breakdown.cycles, sizeof alone->breakdown.cycles);
}

static void add_load(double *loads, const npu_periodic_task *task)
{
    for (int core = 0; core < NPU_MAX_CORES; core++)
        loads[core] += task->cores >> core & 1 ? (double)task->alone.cycles / task->period : 0;
}

/* An entry that is not pinned takes, in the file's order, the cores with the least load so far. */
static void place_entries(const rehearsal *r)
{
    double loads[NPU_MAX_CORES] = {0};
    for (size_t i = 0; i < r->workload->count; i++)
        add_load(loads, &r->tasks[i]);
    for (size_t i = 0; i < r->workload->count; i++) {
        npu_periodic_task *task = &r->tasks[i];
        if (task->cores)
            continue;
        for (int64_t n = 0; n < r->alone[i].hw.structure.num_cores; n++) {
            int least = -1;
            for (int core = 0; core < r->chip->structure.num_cores; core++)
                if (!(task->cores >> core & 1) && (least < 0 || loads[core] < loads[least]))
                    least = core;
            task->cores |= least < 0 ? 0 : 1ULL << least;
        }
        add_load(loads, task);
    }
}

static void for_entry(npu_scope *scope, rehearsal *r, size_t index, npu_api_body *step)
{
    take_entry(r, index);
    npu_check_in(scope, npu_scope_try(scope, step, r), r->workload->entries[index].label);
}

void npu_run_entries(npu_scope *scope, npu_record *record, gpnpu_program *program,
                     const gpnpu_options *options)
{
    rehearsal r = rehearsal_of(program, &record->hw, options);
    size_t count = r.workload->count;
    r.planned = NPU_NEW(scope, gpnpu_program *, count);
    r.alone = NPU_NEW(scope, npu_record, count);
    r.tasks = NPU_NEW(scope, npu_periodic_task, count);
    for (size_t i = 0; i < count; i++)
        for_entry(scope, &r, i, time_entry);
    place_entries(&r);
    for (size_t i = 0; i < count; i++)
        if (npu_task_can_contend(r.tasks, count, i))
            for_entry(scope, &r, i, record_calls);
    npu_job_schedule schedule = npu_schedule_jobs(scope, r.tasks, count, r.chip, options);
    npu_measure_workload(
        scope, record,
        &(npu_timed_workload){program, r.alone, r.tasks, schedule, options->coefficients});
}
