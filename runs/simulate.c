/* One run, here or on a server, and the record that is made of it. */
#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

#include "base/elements.h"
#include "base/math.h"
#include "guard/guard.h"
#include "hw/bandwidth.h"
#include "object/executable.h"
#include "remote/client.h"
#include "runs/executed_macs.h"
#include "runs/generate.h"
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

static const npu_binding *bind_prompt(npu_scope *scope, const simulation *job)
{
    npu_binding *prompt = npu_bind_program_inputs(scope, job->program, job->inputs);
    if (!prompt->tensor.data && job->program->generation->prompt) {
        prompt->tensor.type = NPU_I32;
        prompt->tensor.data = (void *)job->program->generation->prompt;
        prompt->origin = "given";
    }
    return prompt;
}

static void bind_ports(npu_scope *scope, simulation *job)
{
    if (job->program->generation) {
        job->bindings = bind_prompt(scope, job);
        return;
    }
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
            job->program->phases[NPU_PREFILL] ||
            (binding->tensor.data && job->program->model->graph && job->program->assumptions);
        *next++ = describe_port(scope, &program->inputs[i], false, is_read ? note : "not read");
    }
    for (size_t i = 0; i < program->output_count; i++) {
        npu_phrase note = !run->has_outputs ? npu_phrase_of("not computed in a timing-only run")
                          : job->program->generation
                              ? npu_phrase_of("%" PRId64 " made", run->outputs[i].shape.dims[1])
                              : npu_summarize_values(&run->outputs[i]);
        *next++ = describe_port(scope, &program->outputs[i], true, note.text);
    }
    return ports;
}

/* Only a full run from a given prompt may end early. */
static uint64_t hash_generation(const simulation *job, uint64_t hash)
{
    const npu_generation *generation = job->program->generation;
    const npu_tensor *prompt = &job->bindings->tensor;
    const uint64_t facts[] = {(uint64_t)generation->asked_chunk, generation->kv_bytes,
                              npu_may_skip_calls(job->program, job->options)};
    hash = npu_hash_input(XXH3_64bits_withSeed(facts, sizeof facts, hash), prompt);
    size_t ends = prompt->data && !job->options->timing_only ? generation->end_ids.count : 0;
    return XXH3_64bits_withSeed(generation->end_ids.items, ends * sizeof(int32_t), hash);
}

/* 0 for the plan that its source model would get. */
static uint64_t hash_planning(const simulation *job)
{
    const gpnpu_model *model = job->program->model;
    if (!model->compiled || model->stand_alone || job->program->one_plan)
        return (uint64_t)job->program->one_plan << 1;
    const npu_hw *planned = &model->compiled->info.hw;
    if (npu_same_hardware(planned, job->hw) ||
        memcmp(&planned->structure, &job->hw->structure, sizeof(npu_structure)) != 0)
        return 0;
    uint64_t hash = 0;
    for (size_t i = 0; i < npu_hw_parameter_count; i++)
        hash = XXH3_64bits_withSeed(&(double){npu_hw_get(planned, &npu_hw_parameters[i])},
                                    sizeof(double), hash);
    return hash;
}

/* Of what can change the timing, beside the model and the settings. */
static uint64_t hash_deciding_data(const simulation *job)
{
    const npu_program *program = &job->program->timed;
    const npu_trace *trace = job->program->model->trace;
    uint64_t hash = trace ? trace->checksum : hash_planning(job) ^ job->options->rtl;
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
    return job->program->generation ? hash_generation(job, hash) : hash;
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
        .data_hash = program->entries ? npu_hash_entries(scope, job->program, job->hw, options)
                                      : hash_deciding_data(job),
        .prompt_tokens = program->generation ? (uint64_t)program->generation->prompt_tokens : 0,
        .new_tokens = program->generation ? (uint64_t)program->generation->new_tokens : 0,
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

/* An ELF or a trace runs unchanged at any bandwidth, but its model might have another plan there.
 */
static void note_other_memory(npu_scope *scope, const simulation *job)
{
    const gpnpu_model *model = job->program->model;
    const npu_program_info *info = &job->program->timed.info;
    if (!model->compiled || job->program->graph || !info->summary.weight_bytes)
        return;
    npu_bandwidth planned = npu_bandwidth_of(&info->hw), real = npu_bandwidth_of(job->hw);
    if (planned.read != real.read || planned.write != real.write)
        npu_record_add_notice(
            scope, &job->run->record,
            npu_format(scope,
                       "it was planned for reads of %.4g GBps at %.4g GHz, and runs unchanged; its "
                       "source model may get a faster plan here",
                       npu_hw_sustained_gbps(&info->hw, false), info->hw.clock_ghz));
}

static void add_notices(npu_scope *scope, const simulation *job)
{
    const gpnpu_options *options = job->options;
    npu_record *record = &job->run->record;
    if (options->timing_only && !job->result.skipped_data)
        npu_record_add_notice(
            scope, record,
            "this program's timing depends on its data, so the timing-only run computed that too");
    note_other_memory(scope, job);
    if (job->program->model->trace && job->program->model->trace->version == 1)
        npu_record_add_notice(scope, record,
                              "this trace of gpnpu 0.1 lacks descriptors, the PEs' registers and "
                              "real bank conflicts, so its cycles are too few; record it again");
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
    if (job->options->debugs)
        npu_throw(scope, NPU_ERR_UNSUPPORTED,
                  "a server takes no debugger; use --gdb on this machine");
    if (job->options->rtl)
        npu_throw(scope, NPU_ERR_UNSUPPORTED, "a server has no RTL; run --rtl on this machine");
    if (job->options->threads > 1)
        npu_throw(scope, NPU_ERR_UNSUPPORTED,
                  "--threads is for this machine, and a server runs each request on one; drop it");
    npu_ready_run ready = {with_weights(scope, job), job->hw, job->bindings,
                           .options = job->options};
    return npu_execute_remotely(scope, &ready);
}

/* A record points to the spans, and may outlast the program. */
static npu_execution copy_of_verdict(npu_scope *scope, const npu_execution *verdict)
{
    npu_execution copy = *verdict;
    copy.profile.spans =
        npu_copy(scope, copy.profile.spans, copy.profile.span_count, sizeof(npu_span));
    return copy;
}

/* Whether it is the run that the planner makes of a candidate. */
static bool is_plain(const simulation *job)
{
    const gpnpu_options *options = job->options;
    const npu_program *program = &job->program->timed;
    for (size_t i = 0; i < program->input_count; i++)
        if (program->inputs[i].decides_timing && (job->bindings[i].tensor.data || options->seed))
            return false;
    return options->timing_only && !job->cache && !options->trace && !options->rtl &&
           !options->check && !options->log_instructions && !options->heartbeat_period &&
           !options->region_max_cycles && !options->arguments.count &&
           npu_same_hardware(job->hw, &job->program->hw);
}

static npu_execution measure_here(npu_scope *scope, simulation *job)
{
    const gpnpu_model *model = job->program->model;
    if (is_plain(job) && job->program->verdict)
        return copy_of_verdict(scope, job->program->verdict);
    npu_ready_run ready = {with_argv(scope, job, &job->program->timed),
                           job->hw,
                           job->bindings,
                           job->options,
                           with_weights,
                           job,
                           model->trace,
                           model->source,
                           is_plain(job) ? job->program->events : job->cache,
                           .recorder = &job->recorder};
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

static void run_once(npu_scope *scope, simulation *job)
{
    gpnpu_run *run = job->run;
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
}

static void note_skipped(npu_scope *scope, npu_record *record, int64_t skipped, const char *calls)
{
    if (skipped)
        npu_record_add_notice(scope, record,
                              npu_format(scope,
                                         "%" PRId64
                                         " %s were skipped, and estimated from those around them "
                                         "to within 0.5%%; --every-step simulates each",
                                         skipped, calls));
}

static void generate(npu_scope *scope, simulation *job)
{
    gpnpu_run *run = job->run;
    npu_record *record = &run->record;
    if (npu_is_remote(job->options))
        npu_refuse_generation(scope, job->program,
                              "run on a server; drop --remote, --tracker and --key");
    if (job->options->rtl)
        npu_refuse_generation(scope, job->program,
                              "run on the RTL; drop --rtl, or give one step to 'gpnpu run'");
    with_argv(scope, job, &job->program->timed);
    if (!job->options->timing_only && job->bindings->tensor.data)
        npu_refuse_foreign_ranges(scope, job->program, NULL, job->options);
    npu_generated made =
        npu_run_generation(scope, &(npu_generation_request){job->program, job->hw, job->bindings,
                                                            job->options, &job->recorder});
    job->result.skipped_data = made.skipped_data;
    run->has_outputs = !job->options->timing_only;
    run->outputs = npu_copy(scope, made.outputs, made.output_count, sizeof *made.outputs);
    run->output_count = made.output_count;
    begin_record(scope, job);
    npu_tally_measure(scope, made.tally, record, job->options->coefficients);
    record->tokens = made.tokens;
    record->token_count = made.token_count;
    const int64_t *layers = made.skipped_layers;
    bool alike = layers[NPU_PREFILL] == layers[NPU_DECODE];
    note_skipped(scope, record, layers[NPU_PREFILL], alike ? "layers" : "layers of the prefill");
    note_skipped(scope, record, alike ? 0 : layers[NPU_DECODE], "layers of the decode steps");
    note_skipped(scope, record, made.skipped_chunks, "chunks of the prefill");
    note_skipped(scope, record, made.skipped_steps, "decode steps");
}

static void run_workload(npu_scope *scope, simulation *job)
{
    static const char *const for_one_model[] = {
        "trace", "rtl", "remote", "tracker", "key", "check", "threads", "gdb", "log_instructions"};
    const npu_option_list *given = &job->options->given;
    for (const npu_option_record *o = given->items; o != NPU_END(*given); o++)
        for (size_t i = 0; i < NPU_COUNT(for_one_model); i++)
            if (strcmp(o->key, for_one_model[i]) == 0 && !npu_same_name(o->value, "false"))
                npu_refuse_workload(scope, job->program->model,
                                    npu_format(scope, "the option %s", o->key));
    npu_workload_check_common(scope, job->program->model->workload, job->inputs, job->options);
    job->result.skipped_data = true;
    begin_record(scope, job);
    job->run->record.settings.timing_only = true;
    npu_run_entries(scope, &job->run->record, job->program, job->options);
}

static void simulate(npu_scope *scope, void *user)
{
    simulation *job = user;
    const npu_remote_settings *remote = &job->options->remote;
    check_threads(scope, job);
    if (job->options->waveform && !job->options->rtl)
        npu_throw(scope, NPU_ERR_INVALID, "only the RTL has a waveform; add --rtl");
    bind_ports(scope, job);
    if (!npu_is_remote(job->options) && (remote->secret_file || remote->wait_s))
        npu_throw(scope, NPU_ERR_INVALID,
                  "--secret-file and --wait are for a server; name one with --remote or --key");
    (job->program->entries      ? run_workload
     : job->program->generation ? generate
                                : run_once)(scope, job);
    add_notices(scope, job);
    if (job->options->trace)
        job->run->trace_failure = npu_recorder_end(scope, &job->recorder);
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

/* `rests_on_trust` says whether the program might have been another, had the inputs been tried. */
static gpnpu_status compile_and_run(gpnpu_run **out, bool *rests_on_trust, const gpnpu_model *model,
                                    const gpnpu_hw *hw, const gpnpu_inputs *inputs,
                                    const gpnpu_options *options, gpnpu_error *err)
{
    gpnpu_program *program;
    gpnpu_status status = gpnpu_compile(&program, model, hw, inputs, options, err);
    if (status != GPNPU_OK)
        return status;
    *rests_on_trust = options->conversion.trusts_inputs && program->assumptions & NPU_IR_HALVES_FIT;
    status = gpnpu_program_run(out, program, inputs, options, err);
    gpnpu_program_free(program);
    return status;
}

/* Inputs seldom overflow fp16, and a run shows it sooner than the compiler's trial of them. */
gpnpu_status gpnpu_model_run(gpnpu_run **out, const gpnpu_model *model, const gpnpu_hw *hw,
                             const gpnpu_inputs *inputs, const gpnpu_options *options,
                             gpnpu_error *err)
{
    *out = NULL;
    options = npu_options_or_default(options);
    gpnpu_options trusting = *options;
    trusting.conversion.trusts_inputs =
        model->graph && inputs && inputs->given.count && !options->timing_only;
    bool rests_on_trust = false;
    gpnpu_status status = compile_and_run(out, &rests_on_trust, model, hw, inputs, &trusting, err);
    if (status == GPNPU_ERR_FAULT && rests_on_trust)
        status = compile_and_run(out, &rests_on_trust, model, hw, inputs, options, err);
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
