/* One run, here or on a server, and the record that is made of it. */
#include <string.h>
#include <xxhash.h>

#include "base/elements.h"
#include "guard/guard.h"
#include "object/executable.h"
#include "remote/client.h"
#include "runs/executed_macs.h"
#include "runs/run.h"
#include "runtime/execute/ports.h"
#include "runtime/interpret.h"
#include "runtime/model/sources.h"
#include "runtime/options/options.h"
#include "runtime/options/run_settings.h"
#include "runtime/program.h"
#include "runtime/rtl/rtl.h"
#include "runtime/seeded.h"
#include "toolchain/launch/plan.h"

typedef struct {
    gpnpu_program *program;
    const npu_hw *hw;
    const gpnpu_inputs *inputs;
    const gpnpu_options *options;
    npu_event_cache *cache; /* may be NULL */

    gpnpu_run *run;
    const npu_binding *bindings; /* one for each input port */
    npu_trace_recorder recorder;
    npu_execution result;
    const char *rtl_comparison; /* NULL unless it ran on the RTL */
} simulation;

static void bind_ports(npu_scope *scope, simulation *job)
{
    const npu_program *program = &job->program->timed;
    const npu_launch_plan *launch = job->program->model->launch; /* has its own, and takes none */
    job->bindings =
        npu_bind_graph_inputs(scope, job->inputs, npu_program_inputs(scope, program),
                              launch ? 0 : program->input_count, job->program->model->graph);
    if (launch)
        job->bindings = launch->bindings;
    for (size_t i = 0; i < program->input_count; i++)
        npu_check_fixed_input(scope, &program->inputs[i], &job->bindings[i]);
}

static const npu_program *with_argv(npu_scope *scope, const simulation *job,
                                    const npu_program *program)
{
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

static const npu_program *with_weights(npu_scope *scope, const void *user)
{
    const simulation *job = user;
    return with_argv(scope, job, npu_program_with_weights(scope, job->program));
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
            (binding->tensor.data && job->program->model->graph && job->program->assumptions);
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
    uint64_t hash = trace ? trace->checksum : job->options->rtl;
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
    if (options->timing_only && !job->result.skipped_data)
        npu_record_add_notice(
            scope, record,
            "this program's timing depends on its data, so the timing-only run computed that too");
    if (job->rtl_comparison)
        npu_record_add_notice(scope, record, job->rtl_comparison);
    for (size_t i = 0; gpnpu_program_notice(job->program, i); i++)
        npu_record_add_notice(scope, record, gpnpu_program_notice(job->program, i));
    if (job->run->exit_status)
        npu_record_add_notice(
            scope, record,
            npu_phrase_of("the program exited with status %d", job->run->exit_status).text);
}

static npu_execution measure_remotely(npu_scope *scope, const simulation *job)
{
    if (job->options->trace || job->program->model->trace)
        npu_throw(scope, NPU_ERR_UNSUPPORTED,
                  "a server neither records nor replays a trace; do that on this machine");
    if (job->options->rtl)
        npu_throw(scope, NPU_ERR_UNSUPPORTED, "a server has no RTL; run --rtl on this machine");
    if (job->options->threads > 1)
        npu_throw(scope, NPU_ERR_UNSUPPORTED,
                  "--threads is for this machine, and a server runs each request on one; drop it");
    npu_ready_run ready = {with_weights(scope, job), job->hw, job->bindings,
                           .options = job->options};
    return npu_execute_remotely(scope, &ready);
}

static npu_execution measure_here(npu_scope *scope, simulation *job)
{
    const gpnpu_model *model = job->program->model;
    if (job->options->remote.secret_file || job->options->remote.wait_s)
        npu_throw(scope, NPU_ERR_INVALID,
                  "--secret-file and --wait are for a server; name one with --remote or --key");
    npu_ready_run ready = {with_argv(scope, job, &job->program->timed),
                           job->hw,
                           job->bindings,
                           job->options,
                           with_weights,
                           job,
                           model->trace,
                           model->source,
                           job->cache,
                           &job->recorder};
    return job->options->rtl ? npu_execute_on_rtl(scope, &ready, &job->rtl_comparison)
                             : npu_execute(scope, &ready);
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
    gpnpu_run *run = job->run;
    check_threads(scope, job);
    if (job->options->waveform && !job->options->rtl)
        npu_throw(scope, NPU_ERR_INVALID, "only the RTL has a waveform; add --rtl");
    bind_ports(scope, job);
    if (!job->options->timing_only && !job->program->model->stand_alone)
        npu_refuse_seeded_data(scope, job->program, job->bindings, job->options);
    job->result =
        npu_is_remote(job->options) ? measure_remotely(scope, job) : measure_here(scope, job);
    run->exit_status = job->result.exit_status;
    run->has_outputs = !job->options->timing_only;
    run->outputs = job->result.outputs;
    run->output_count = run->has_outputs ? job->program->timed.output_count : 0;
    if (run->has_outputs &&
        npu_may_have_lost_halves(job->program, job->result.made_infinite_half, run->outputs))
        npu_check_halves(scope, job->program, job->bindings, job->options->seed);
    begin_record(scope, job);
    npu_program_info info =
        npu_with_executed_macs(scope, job->program->timed.info, &job->result.profile);
    npu_record_measure(scope, &run->record, &info, &job->result.profile,
                       job->options->coefficients);
    run->record.precision = npu_run_precision(run->record.options, info.precision);
    npu_record_launches(scope, &run->record, &job->program->timed, &job->result.profile);
    add_notices(scope, job);
    if (job->options->trace)
        run->trace_failure = npu_recorder_end(scope, &job->recorder);
}

static void simulate_and_clean_up(npu_scope *scope, gpnpu_run *run, simulation job)
{
    job.run = run;
    npu_status status = npu_scope_run(scope->arena, scope->err, simulate, &job);
    npu_trace_writer_free(job.recorder.writer);
    npu_check(scope, status);
}

static void guard_and_simulate(npu_scope *scope, void *handle, const void *arguments)
{
    const simulation *job = arguments;
    gpnpu_run *run = handle;
    npu_sources_join(scope, &run->sources, &job->program->sources);
    npu_sources_gather(scope, &run->sources, NULL, NULL, job->inputs, job->options);
    if (job->options->trace)
        npu_guard_file(scope, &run->sources, job->options->trace);
    if (job->options->waveform)
        npu_guard_file(scope, &run->sources, job->options->waveform);
    simulate_and_clean_up(scope, run, *job);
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
    simulate_and_clean_up(scope, &run, (simulation){program, hw, inputs, options, .cache = cache});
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
