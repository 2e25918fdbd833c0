#include "runtime/execute/execution.h"

#include "base/math.h"
#include "base/processors.h"
#include "debugger/server.h"
#include "runtime/execute/ports.h"

typedef struct {
    const npu_ready_run *ready;
    npu_execution result;
    npu_resident *on;
    npu_timing *timing;
    npu_id_map passages; /* of a trace */
    npu_tee cache_tee;
    bool fills_cache;
} execution;

/* Forgets any earlier attempt, and gives the sink for this one's events. */
static npu_event_sink begin_timing(npu_scope *scope, execution *job, const npu_program *program)
{
    npu_timing_free(job->timing);
    npu_check(scope, npu_timing_create(&job->timing, job->ready->hw, program->info.region_count,
                                       true, scope->err));
    npu_watch_begin(&job->on->watch, program, job->ready->hw, job->timing, job->ready->options);
    npu_event_sink sink = npu_watch_sink(&job->on->watch);
    if (job->fills_cache)
        sink = npu_event_cache_begin(job->ready->cache, &job->cache_tee, sink);
    if (!job->ready->options->trace)
        return sink;
    if (!job->ready->resident)
        npu_recorder_begin(scope, job->ready->recorder, job->ready->options->trace, program,
                           job->ready->hw, (npu_bytes){0});
    return npu_recorder_sink(job->ready->recorder, sink);
}

static void create_machine(npu_scope *scope, execution *job, const npu_program *program,
                           bool timing_only)
{
    const gpnpu_options *options = job->ready->options;
    const npu_hw *hw = job->ready->hw;
    npu_error *err = scope->err;
    /* Shares are halves of halves, and a thread without a processor would hold up the others. */
    if (!timing_only && options->threads > 1) {
        int64_t usable = npu_min(options->threads, npu_processor_count());
        if (usable > 1)
            npu_check(scope,
                      npu_crew_create(&job->on->crew, 1u << npu_log2((uint64_t)usable), err));
    }
    npu_machine_options machine_options = {.timing_only = timing_only,
                                           .tells_passages = !options->heartbeat_period &&
                                                             !options->log_instructions,
                                           .host_kernels = options->host_kernels,
                                           .crew = job->on->crew,
                                           .check = options->check,
                                           .state = job->on->state,
                                           .console = npu_watch_console(&job->on->watch)};
    npu_check(scope, npu_machine_create(&job->on->machine, program, &hw->structure,
                                        &machine_options, err));
}

static bool stays_resident(const execution *job, const npu_port *port)
{
    return job->ready->resident && port->is_state;
}

/* Gives the sink for the machine's events. */
static npu_event_sink load_machine(npu_scope *scope, execution *job, bool timing_only)
{
    const gpnpu_options *options = job->ready->options;
    const npu_program *program = job->ready->program;
    if (!timing_only && job->ready->with_weights)
        program = job->ready->with_weights(scope, job->ready->user);
    npu_event_sink sink = begin_timing(scope, job, program);
    if (job->on->machine)
        npu_machine_restart(job->on->machine);
    else
        create_machine(scope, job, program, timing_only);
    /* A linked program's control core may read its inputs itself. */
    for (size_t i = 0; i < program->input_count; i++)
        if ((!timing_only || program->inputs[i].decides_timing || program->stack_top) &&
            !stays_resident(job, &program->inputs[i]))
            npu_load_input(scope, job->on->machine, &program->inputs[i], &job->ready->bindings[i],
                           npu_input_seed(options->seed, i));
    return sink;
}

/* Random values need not be ones that the model allows. */
static void blame_seeded_input(npu_scope *scope, const execution *job)
{
    const npu_program *program = job->ready->program;
    for (size_t i = 0; i < program->input_count; i++) {
        if (job->ready->bindings[i].tensor.data || program->inputs[i].fixed ||
            stays_resident(job, &program->inputs[i]))
            continue;
        npu_throw(scope, NPU_ERR_FAULT,
                  "%s; input '%s' was seeded random, so give it a value, or use --timing-only",
                  npu_format(scope, "%s", scope->err->message), program->inputs[i].name);
    }
}

static void say_port(void *user, int port)
{
    npu_console console = npu_watch_console(&((execution *)user)->on->watch);
    npu_phrase line = npu_phrase_of(
        "waiting for a debugger: gdb-multiarch -ex 'target remote 127.0.0.1:%d'\n", port);
    console.write(console.user, GPNPU_LOG, line.text, strlen(line.text));
}

static int is_interrupted(void *user)
{
    const gpnpu_options *options = ((execution *)user)->ready->options;
    return options->poll && options->poll(options->poll_user);
}

static npu_stop debug(npu_scope *scope, execution *job)
{
    const gpnpu_options *options = job->ready->options;
    if (options->timing_only || options->threads > 1)
        npu_throw(scope, NPU_ERR_INVALID, "--gdb does not go with %s",
                  options->timing_only ? "--timing-only, which skips the data" : "--threads");
    npu_event_sink sink = load_machine(scope, job, false);
    npu_gdb_settings settings = {options->gdb_port, job->timing, say_port, is_interrupted, job};
    npu_check(scope, npu_debug_machine(job->on->machine, sink, &settings, scope->err));
    return (npu_stop){.reason = NPU_STOP_EXIT};
}

static npu_stop attempt(npu_scope *scope, execution *job)
{
    npu_event_sink sink = load_machine(scope, job, job->result.skipped_data);
    npu_stop stop;
    npu_status status =
        npu_machine_run_until(job->on->machine, sink, (npu_budget){0}, &stop, scope->err);
    if (status == NPU_ERR_FAULT && npu_machine_trapped(job->on->machine))
        blame_seeded_input(scope, job);
    npu_check(scope, status);
    return stop;
}

/* A timing-only run that turns out to need data starts again, in full. */
static void execute(npu_scope *scope, execution *job)
{
    if (job->ready->options->timing_only && job->ready->options->check)
        npu_throw(scope, NPU_ERR_INVALID,
                  "--check follows the data, which --timing-only skips; drop one of them");
    job->result.skipped_data = job->ready->options->timing_only &&
                               !job->ready->program->data_dependent && !job->on->needs_data;
    npu_stop stop = (job->ready->options->debugs ? debug : attempt)(scope, job);
    if (stop.reason == NPU_STOP_NEEDS_DATA) {
        job->result.skipped_data = false;
        job->on->needs_data = true;
        npu_machine_free(job->on->machine);
        job->on->machine = NULL;
        stop = attempt(scope, job);
    }
    npu_check(scope, npu_machine_require_exit(job->on->machine, stop, scope->err));
    job->result.exit_status = npu_machine_exit_status(job->on->machine);
    job->result.made_infinite_half = npu_machine_made_infinite_half(job->on->machine);
}

static void replay(npu_scope *scope, execution *job)
{
    if (!job->ready->options->timing_only)
        npu_throw(scope, NPU_ERR_INVALID,
                  "%s is a trace, which computes no outputs; time it with 'gpnpu replay'",
                  job->ready->source);
    job->result.skipped_data = true;
    npu_event_sink sink = begin_timing(scope, job, job->ready->program);
    npu_id_map *passages = job->ready->options->heartbeat_period ? NULL : &job->passages;
    npu_check_in(scope, npu_trace_replay(job->ready->trace, sink, passages, scope->err),
                 job->ready->source);
}

static void execute_or_recall(npu_scope *scope, execution *job)
{
    npu_event_cache *cache = job->ready->cache;
    if (cache && cache->ready) {
        job->result.skipped_data = cache->skipped_data;
        job->result.exit_status = cache->exit_status;
        npu_event_sink sink = begin_timing(scope, job, job->ready->program);
        npu_timing_expect(job->timing, &cache->recording);
        npu_check(scope, npu_recording_replay(&cache->recording, sink, scope->err));
        return;
    }
    job->fills_cache = cache && npu_event_cache_claim(cache);
    execute(scope, job);
    if (cache && job->fills_cache) {
        cache->skipped_data = job->result.skipped_data;
        cache->exit_status = job->result.exit_status;
        npu_event_cache_end(cache, &job->cache_tee);
    }
}

static void measure(npu_scope *scope, void *user)
{
    execution *job = user;
    const npu_program *program = job->ready->program;
    (job->ready->trace ? replay : execute_or_recall)(scope, job);
    npu_check(scope,
              npu_timing_finish(job->timing, &job->result.profile, scope->arena, scope->err));
    if (job->ready->options->timing_only)
        return;
    job->result.outputs = NPU_NEW(scope, npu_tensor, program->output_count);
    for (size_t i = 0; i < program->output_count; i++)
        if (!stays_resident(job, &program->outputs[i]))
            job->result.outputs[i] = npu_read_output(scope, job->on->machine, &program->outputs[i]);
}

void npu_resident_free(npu_resident *resident)
{
    npu_machine_free(resident->machine);
    npu_crew_free(resident->crew);
    *resident = (npu_resident){0};
}

npu_execution npu_execute(npu_scope *scope, const npu_ready_run *ready)
{
    npu_resident own = {0};
    execution job = {.ready = ready, .on = ready->resident ? ready->resident : &own};
    job.on->watch = (npu_watch){0};
    npu_status status = npu_scope_run(scope->arena, scope->err, measure, &job);
    npu_timing_free(job.timing);
    npu_id_map_free(&job.passages);
    npu_resident_free(&own);
    npu_check(scope, status);
    return job.result;
}
