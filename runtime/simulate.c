/* One run: the machine executes, the timing model listens, and a record is made of both. */
#include <string.h>
#include <xxhash.h>

#include "base/elements.h"
#include "base/math.h"
#include "base/processors.h"
#include "guard/guard.h"
#include "object/executable.h"
#include "remote/client.h"
#include "runtime/executed_macs.h"
#include "runtime/interpret.h"
#include "runtime/options.h"
#include "runtime/ports.h"
#include "runtime/program.h"
#include "runtime/run.h"
#include "runtime/run_settings.h"
#include "runtime/seeded.h"
#include "runtime/sources.h"
#include "runtime/trace.h"
#include "runtime/watch.h"
#include "toolchain/launch/plan.h"

typedef struct {
    gpnpu_program *program;
    const npu_hw *hw;
    const gpnpu_inputs *inputs;
    const gpnpu_options *options;
    npu_event_cache *cache; /* may be NULL */

    gpnpu_run *run;
    const npu_binding *bindings; /* one for each input port */
    npu_crew *crew;
    npu_machine *machine;
    npu_timing *timing;
    npu_watch watch;
    bool skipped_data, made_infinite_half;
    npu_trace_recorder recorder;
    npu_tee cache_tee;
    bool fills_cache;
    npu_profile profile;
} simulation;

static void bind_ports(npu_scope *scope, simulation *job)
{
    const npu_program *program = &job->program->timed;
    const npu_launch_plan *launch = job->program->model->launch; /* has its own, and takes none */
    job->bindings = npu_bind_inputs(scope, job->inputs, npu_program_inputs(scope, program),
                                    launch ? 0 : program->input_count);
    if (launch)
        job->bindings = launch->bindings;
    for (size_t i = 0; i < program->input_count; i++)
        npu_check_fixed_input(scope, &program->inputs[i], &job->bindings[i]);
}

static const npu_program *program_to_run(npu_scope *scope, const simulation *job, bool timing_only)
{
    const npu_program *program =
        timing_only ? &job->program->timed : npu_program_with_weights(scope, job->program);
    const gpnpu_model *model = job->program->model;
    const npu_words *arguments = &job->options->arguments;
    if (!model->stand_alone && arguments->count)
        npu_throw(scope, NPU_ERR_INVALID, "%s is not a stand-alone program, and takes no argv",
                  model->source);
    if (!model->stand_alone)
        return program;
    npu_program *started = npu_copy(scope, program, 1, sizeof *started);
    npu_words argv = {0};
    NPU_WORDS(scope, &argv, model->source);
    npu_words_add(scope, &argv, arguments->items, arguments->count);
    npu_program_add_arguments(scope, started, argv.items, argv.count);
    return started;
}

/* Forgets any earlier attempt, and gives the sink for this one's events. */
static npu_event_sink begin_timing(npu_scope *scope, simulation *job, const npu_program *program)
{
    npu_timing_free(job->timing);
    npu_check(scope, npu_timing_create(&job->timing, job->hw, program->info.region_count, true,
                                       scope->err));
    npu_watch_begin(&job->watch, program, job->hw, job->timing, job->options);
    npu_event_sink sink = npu_watch_sink(&job->watch);
    if (job->fills_cache)
        sink = npu_event_cache_begin(job->cache, &job->cache_tee, sink);
    if (!job->options->trace)
        return sink;
    return npu_recorder_begin(scope, &job->recorder, job->options->trace, program, job->hw, sink);
}

/* Gives the sink for the new machine's events. */
static npu_event_sink load_machine(npu_scope *scope, simulation *job, bool timing_only)
{
    const gpnpu_options *options = job->options;
    const npu_hw *hw = job->hw;
    const npu_program *program = program_to_run(scope, job, timing_only);
    npu_error *err = scope->err;
    npu_event_sink sink = begin_timing(scope, job, program);
    /* Shares are halves of halves, and a thread without a processor would hold up the others. */
    if (!timing_only && options->threads > 1) {
        int64_t usable = npu_min(options->threads, npu_processor_count());
        if (usable > 1)
            npu_check(scope, npu_crew_create(&job->crew, 1u << npu_log2((uint64_t)usable), err));
    }
    npu_machine_options machine_options = {.timing_only = timing_only,
                                           .host_kernels = options->host_kernels,
                                           .crew = job->crew,
                                           .check = options->check,
                                           .console = npu_watch_console(&job->watch)};
    npu_machine_free(job->machine);
    npu_check(scope,
              npu_machine_create(&job->machine, program, &hw->structure, &machine_options, err));
    /* A linked program's control core may read its inputs itself. */
    for (size_t i = 0; i < program->input_count; i++)
        if (!timing_only || program->inputs[i].decides_timing || program->stack_top)
            npu_load_input(scope, job->machine, &program->inputs[i], &job->bindings[i],
                           npu_input_seed(options->seed, i));
    return sink;
}

/* Random values need not be ones that the model allows. */
static void blame_seeded_input(npu_scope *scope, const simulation *job)
{
    const npu_program *program = &job->program->timed;
    for (size_t i = 0; i < program->input_count; i++) {
        if (job->bindings[i].tensor.data || program->inputs[i].fixed)
            continue;
        npu_throw(scope, NPU_ERR_FAULT,
                  "%s; input '%s' was seeded random, so give it a value, or use --timing-only",
                  npu_format(scope, "%s", scope->err->message), program->inputs[i].name);
    }
}

static npu_stop attempt(npu_scope *scope, simulation *job)
{
    npu_event_sink sink = load_machine(scope, job, job->skipped_data);
    npu_stop stop;
    npu_status status =
        npu_machine_run_until(job->machine, sink, (npu_budget){0}, &stop, scope->err);
    if (status == NPU_ERR_FAULT && npu_machine_trapped(job->machine))
        blame_seeded_input(scope, job);
    npu_check(scope, status);
    return stop;
}

/* A timing-only run that turns out to need data starts again, in full. */
static void execute(npu_scope *scope, simulation *job)
{
    if (job->options->timing_only && job->options->check)
        npu_throw(scope, NPU_ERR_INVALID,
                  "--check follows the data, which --timing-only skips; drop one of them");
    job->skipped_data = job->options->timing_only && !job->program->timed.data_dependent;
    npu_stop stop = attempt(scope, job);
    if (stop.reason == NPU_STOP_NEEDS_DATA) {
        job->skipped_data = false;
        stop = attempt(scope, job);
    }
    npu_check(scope, npu_machine_require_exit(job->machine, stop, scope->err));
    job->run->exit_status = npu_machine_exit_status(job->machine);
    job->made_infinite_half = npu_machine_made_infinite_half(job->machine);
}

static void replay(npu_scope *scope, simulation *job)
{
    const gpnpu_model *model = job->program->model;
    if (!job->options->timing_only)
        npu_throw(scope, NPU_ERR_INVALID,
                  "%s is a trace, which computes no outputs; time it with 'gpnpu replay'",
                  model->source);
    job->skipped_data = true;
    npu_event_sink sink = begin_timing(scope, job, &job->program->timed);
    npu_check_in(scope, npu_trace_replay(model->trace, sink, scope->err), model->source);
}

static void execute_or_recall(npu_scope *scope, simulation *job)
{
    npu_event_cache *cache = job->cache;
    if (cache && cache->ready) {
        job->skipped_data = cache->skipped_data;
        job->run->exit_status = cache->exit_status;
        npu_event_sink sink = begin_timing(scope, job, &job->program->timed);
        npu_check(scope, npu_recording_replay(&cache->recording, sink, scope->err));
        return;
    }
    job->fills_cache = cache && npu_event_cache_claim(cache);
    execute(scope, job);
    if (cache && job->fills_cache) {
        cache->skipped_data = job->skipped_data;
        cache->exit_status = job->run->exit_status;
        npu_event_cache_end(cache, &job->cache_tee);
    }
}

static void keep_outputs(npu_scope *scope, const simulation *job)
{
    const npu_program *program = &job->program->timed;
    gpnpu_run *run = job->run;
    run->has_outputs = true;
    run->output_count = program->output_count;
    run->outputs = NPU_NEW(scope, npu_tensor, run->output_count);
    for (size_t i = 0; i < run->output_count; i++)
        run->outputs[i] = npu_read_output(scope, job->machine, &program->outputs[i]);
}

static npu_port_record describe_port(npu_scope *scope, const npu_port *port, bool is_output,
                                     const char *note)
{
    return (npu_port_record){is_output, port->name, npu_dtype_name(port->type),
                             npu_format(scope, "%s", npu_shape_text(&port->shape).text),
                             npu_format(scope, "%s", note)};
}

static npu_port_record *describe_ports(npu_scope *scope, const simulation *job)
{
    const npu_program *program = &job->program->timed;
    const gpnpu_run *run = job->run;
    npu_port_record *ports =
        NPU_NEW(scope, npu_port_record, program->input_count + program->output_count);
    npu_port_record *next = ports;
    for (size_t i = 0; i < program->input_count; i++) {
        const npu_binding *binding = &job->bindings[i];
        const char *note = binding->tensor.data ? binding->origin : "seeded random";
        bool is_read =
            run->has_outputs || program->inputs[i].decides_timing ||
            (binding->tensor.data && job->program->model->onnx && job->program->assumptions);
        *next++ = describe_port(scope, &program->inputs[i], false, is_read ? note : "not read");
    }
    for (size_t i = 0; i < program->output_count; i++) {
        npu_phrase note = run->has_outputs ? npu_summarize_values(&run->outputs[i])
                                           : npu_phrase_of("not computed in a timing-only run");
        *next++ = describe_port(scope, &program->outputs[i], true, note.text);
    }
    return ports;
}

/* Of what can change the timing, beside the model and the settings. */
static uint64_t hash_deciding_data(const simulation *job)
{
    const npu_program *program = &job->program->timed;
    const npu_trace *trace = job->program->model->trace;
    uint64_t hash = trace ? trace->checksum : 0;
    for (size_t i = 0; i < program->input_count && !trace; i++) {
        const npu_tensor *given = &job->bindings[i].tensor;
        if (given->data &&
            (program->inputs[i].decides_timing || program->data_dependent || program->stack_top))
            hash = XXH3_64bits_withSeed(
                given->data, (size_t)npu_tensor_bytes(given->type, &given->shape), hash + i);
    }
    const npu_words *arguments = &job->options->arguments;
    for (size_t i = 0; i < arguments->count; i++)
        hash = XXH3_64bits_withSeed(arguments->items[i], strlen(arguments->items[i]), hash);
    return hash;
}

static void begin_record(npu_scope *scope, const simulation *job)
{
    const gpnpu_program *program = job->program;
    const gpnpu_options *options = job->options;
    const npu_program_info *info = &program->timed.info;
    npu_run_identity identity = {
        .model_path = program->model->source,
        .version = gpnpu_version(),
        .tag = options->tag,
        .info = info,
        .hw = job->hw,
        .ports = describe_ports(scope, job),
        .port_count = program->timed.input_count + program->timed.output_count,
        .data_hash = hash_deciding_data(job),
        .settings = options->settings,
        .options = npu_with_run_options(scope, program->options, options),
    };
    /* These were settled when the program was made. */
    identity.settings.disable_prefetch = !program->timed.prefetch;
    identity.settings.steady_state = info->steady_state;
    identity.settings.random_weights = program->random_weights;
    identity.settings.as_compiled = program->as_compiled;
    npu_record *record = &job->run->record;
    npu_record_begin(scope, record, &identity);
    record->replanned = program->model->compiled && program->graph;
}

static void add_notices(npu_scope *scope, const simulation *job)
{
    const gpnpu_options *options = job->options;
    npu_record *record = &job->run->record;
    if (options->timing_only && !job->skipped_data)
        npu_record_add_notice(
            scope, record,
            "this program's timing depends on its data, so the timing-only run computed that too");
    for (size_t i = 0; gpnpu_program_notice(job->program, i); i++)
        npu_record_add_notice(scope, record, gpnpu_program_notice(job->program, i));
    if (job->run->exit_status)
        npu_record_add_notice(
            scope, record,
            npu_phrase_of("the program exited with status %d", job->run->exit_status).text);
}

static void measure_remotely(npu_scope *scope, simulation *job)
{
    if (job->options->trace || job->program->model->trace)
        npu_throw(scope, NPU_ERR_UNSUPPORTED,
                  "a server neither records nor replays a trace; do that on this machine");
    if (job->options->threads > 1)
        npu_throw(scope, NPU_ERR_UNSUPPORTED,
                  "--threads is for this machine, and a server runs each request on one; drop it");
    npu_ready_run ready = {program_to_run(scope, job, false), job->hw, job->bindings, job->options};
    npu_execution result = npu_execute_remotely(scope, &ready);
    job->profile = result.profile;
    job->skipped_data = result.skipped_data;
    job->made_infinite_half = result.made_infinite_half;
    job->run->exit_status = result.exit_status;
    job->run->outputs = result.outputs;
    job->run->has_outputs = !job->options->timing_only;
    job->run->output_count = job->run->has_outputs ? ready.program->output_count : 0;
}

static void measure_here(npu_scope *scope, void *user)
{
    simulation *job = user;
    (job->program->model->trace ? replay : execute_or_recall)(scope, job);
    npu_check(scope, npu_timing_finish(job->timing, &job->profile, scope->arena, scope->err));
    if (!job->options->timing_only)
        keep_outputs(scope, job);
}

static void check_threads(npu_scope *scope, const simulation *job)
{
    const npu_launch_plan *launch = job->program->model->launch;
    if (job->options->threads <= 1)
        return;
    if (job->options->timing_only)
        npu_throw(
            scope, NPU_ERR_INVALID,
            "--threads shares out the data, which a timing-only run or a replay skips; drop it");
    if (launch && !launch->blocks)
        npu_throw(scope, NPU_ERR_UNSUPPORTED,
                  "a launch's work-items run on one host thread; drop the option threads");
}

static void simulate(npu_scope *scope, void *user)
{
    simulation *job = user;
    const npu_remote_settings *remote = &job->options->remote;
    check_threads(scope, job);
    bind_ports(scope, job);
    if (!job->options->timing_only && !job->program->model->stand_alone)
        npu_refuse_seeded_data(scope, job->program, job->bindings, job->options);
    if (npu_is_remote(job->options))
        measure_remotely(scope, job);
    else if (remote->secret_file || remote->wait_s)
        npu_throw(scope, NPU_ERR_INVALID,
                  "--secret-file and --wait are for a server; name one with --remote or --key");
    else
        measure_here(scope, job);
    if (job->made_infinite_half && !job->options->timing_only)
        npu_check_halves(scope, job->program, job->bindings, job->options->seed);
    begin_record(scope, job);
    npu_program_info info = npu_with_executed_macs(scope, job->program->timed.info, &job->profile);
    npu_record_measure(scope, &job->run->record, &info, &job->profile, job->options->coefficients);
    job->run->record.precision = npu_precision_name(info.precision);
    npu_record_launches(scope, &job->run->record, &job->program->timed, &job->profile);
    add_notices(scope, job);
    if (job->options->trace)
        job->run->trace_failure = npu_recorder_end(scope, &job->recorder);
}

static void run_and_clean_up(npu_scope *scope, npu_api_body *body, simulation *job)
{
    npu_status status = npu_scope_run(scope->arena, scope->err, body, job);
    npu_trace_writer_free(job->recorder.writer);
    npu_timing_free(job->timing);
    npu_machine_free(job->machine);
    npu_crew_free(job->crew);
    npu_check(scope, status);
}

static void simulate_and_clean_up(npu_scope *scope, void *run, const void *arguments)
{
    simulation job = *(const simulation *)arguments;
    job.run = run;
    run_and_clean_up(scope, simulate, &job);
}

npu_execution npu_execute(npu_scope *scope, const npu_ready_run *ready)
{
    gpnpu_model model = {.source = ready->program->info.model_name, .compiled = ready->program};
    gpnpu_program program = {.model = &model,
                             .hw = *ready->hw,
                             .timed = *ready->program,
                             .lock = PTHREAD_MUTEX_INITIALIZER,
                             .whole = ready->program};
    gpnpu_run run = {0};
    simulation job = {&program, ready->hw, .options = ready->options, .run = &run,
                      .bindings = ready->bindings};
    run_and_clean_up(scope, measure_here, &job);
    return (npu_execution){job.profile, run.outputs, run.exit_status, job.skipped_data,
                           job.made_infinite_half};
}

static void guard_and_simulate(npu_scope *scope, void *handle, const void *arguments)
{
    const simulation *job = arguments;
    gpnpu_run *run = handle;
    npu_sources_join(scope, &run->sources, &job->program->sources);
    npu_sources_gather(scope, &run->sources, NULL, NULL, job->inputs, job->options);
    if (job->options->trace)
        npu_guard_file(scope, &run->sources, job->options->trace);
    simulate_and_clean_up(scope, run, job);
}

gpnpu_status gpnpu_program_run(gpnpu_run **out, gpnpu_program *program, const gpnpu_inputs *inputs,
                               const gpnpu_options *options, gpnpu_error *err)
{
    simulation job = {program, &program->hw, inputs, .options = npu_options_or_default(options)};
    gpnpu_status status;
    *out = npu_api_create(&status, sizeof **out, guard_and_simulate, &job, err);
    return status;
}

npu_record npu_time_program(npu_scope *scope, gpnpu_program *program, const npu_hw *hw,
                            const gpnpu_inputs *inputs, const gpnpu_options *options,
                            npu_event_cache *cache)
{
    gpnpu_run run = {0};
    simulate_and_clean_up(scope, &run, &(simulation){program, hw, inputs, options, .cache = cache});
    return run.record;
}

npu_record npu_identify_run(npu_scope *scope, gpnpu_program *program, const npu_hw *hw,
                            const gpnpu_inputs *inputs, const gpnpu_options *options)
{
    gpnpu_run run = {0};
    simulation job = {program, hw, inputs, options, .run = &run};
    bind_ports(scope, &job);
    begin_record(scope, &job);
    return run.record;
}
