/* One run: the machine executes, the timing model listens, and a record is made of both. */
#include <math.h>

#include "base/elements.h"
#include "isa/executable.h"
#include "runtime/options.h"
#include "runtime/ports.h"
#include "runtime/program.h"
#include "runtime/run.h"
#include "runtime/watch.h"

typedef struct {
    gpnpu_program *program;
    const gpnpu_inputs *inputs;
    const gpnpu_options *options;

    gpnpu_run *run;
    const npu_binding *bindings; /* one for each input port */
    npu_machine *machine;
    npu_timing *timing;
    npu_watch watch;
    bool skipped_data;
    npu_profile profile;
} simulation;

static void bind_ports(npu_scope *scope, simulation *job)
{
    const npu_program *program = &job->program->timed;
    job->bindings = npu_bind_inputs(scope, job->inputs, npu_program_inputs(scope, program),
                                    program->input_count);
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

/* Gives the status of the machine's run. */
static npu_status attempt(npu_scope *scope, simulation *job, bool timing_only)
{
    const gpnpu_options *options = job->options;
    const npu_hw *hw = &job->program->hw;
    const npu_program *program = program_to_run(scope, job, timing_only);
    npu_error *err = scope->err;
    npu_timing_free(job->timing);
    npu_check(scope, npu_timing_create(&job->timing, hw, program->info.region_count, true, err));
    npu_watch_begin(&job->watch, program, hw, job->timing, options);
    npu_machine_options machine_options = {.timing_only = timing_only,
                                           .host_kernels = options->host_kernels,
                                           .console = npu_watch_console(&job->watch)};
    npu_machine_free(job->machine);
    npu_check(scope,
              npu_machine_create(&job->machine, program, &hw->structure, &machine_options, err));
    /* A linked program's control core may read its inputs itself. */
    for (size_t i = 0; i < program->input_count; i++)
        if (!timing_only || program->inputs[i].decides_timing || program->stack_top)
            npu_load_input(scope, job->machine, &program->inputs[i], &job->bindings[i],
                           options->seed ^ (uint64_t)(i + 1) << 53);
    return npu_machine_run(job->machine, npu_watch_sink(&job->watch), err);
}

/* A timing-only run that turns out to need data starts again, in full. */
static void execute(npu_scope *scope, simulation *job)
{
    job->skipped_data = job->options->timing_only && !job->program->timed.data_dependent;
    npu_status status = attempt(scope, job, job->skipped_data);
    if (status == NPU_ERR_UNSUPPORTED && job->skipped_data) {
        job->skipped_data = false;
        status = attempt(scope, job, false);
    }
    npu_check(scope, status);
    npu_check(scope, npu_timing_finish(job->timing, &job->profile, scope->arena, scope->err));
    job->run->exit_status = npu_machine_exit_status(job->machine);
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
        *next++ = describe_port(scope, &program->inputs[i], false,
                                run->has_outputs || program->inputs[i].decides_timing ? note
                                                                                      : "not read");
    }
    for (size_t i = 0; i < program->output_count; i++) {
        npu_phrase note = run->has_outputs ? npu_summarize_values(&run->outputs[i])
                                           : npu_phrase_of("not computed in a timing-only run");
        *next++ = describe_port(scope, &program->outputs[i], true, note.text);
    }
    return ports;
}

static const char *list_overrides(npu_scope *scope, const npu_coefficients *coefficients)
{
    size_t count;
    const npu_coefficient *table = npu_coefficient_table(&count);
    npu_text text = {.scope = scope};
    for (size_t i = 0; coefficients && i < count; i++)
        if (coefficients->value[i] != table[i].value)
            npu_text_printf(&text, "%s%s=%s", text.size ? " " : "", table[i].key,
                            npu_real_text(coefficients->value[i]).text);
    return text.data;
}

static void make_record(npu_scope *scope, const simulation *job)
{
    const gpnpu_program *program = job->program;
    const gpnpu_options *options = job->options;
    const npu_program_info *info = &program->timed.info;
    npu_run_identity identity = {
        .model_path = program->model->source,
        .version = gpnpu_version(),
        .tag = options->tag,
        .info = info,
        .hw = &program->hw,
        .ports = describe_ports(scope, job),
        .port_count = program->timed.input_count + program->timed.output_count,
        .settings = {.timing_only = options->timing_only,
                     .prefetch = program->timed.prefetch,
                     .steady_state = info->steady_state,
                     .random_weights = program->random_weights,
                     .as_compiled = program->as_compiled,
                     .seed = options->seed,
                     .target_fps = options->target_fps > 0 ? options->target_fps : NAN,
                     .power_coefficients = list_overrides(scope, options->coefficients)},
    };
    npu_record *record = &job->run->record;
    npu_record_begin(scope, record, &identity);
    record->replanned = program->model->compiled && program->graph;
    npu_record_measure(scope, record, info, &job->profile, options->coefficients);
    if (options->timing_only && !job->skipped_data)
        npu_record_add_notice(
            scope, record,
            "this program's timing depends on its data, so the timing-only run computed that too");
    if (job->run->exit_status)
        npu_record_add_notice(
            scope, record,
            npu_phrase_of("the program exited with status %d", job->run->exit_status).text);
}

static void simulate(npu_scope *scope, void *handle, const void *arguments)
{
    simulation *job = *(simulation *const *)arguments;
    job->run = handle;
    bind_ports(scope, job);
    execute(scope, job);
    if (!job->options->timing_only)
        keep_outputs(scope, job);
    make_record(scope, job);
}

gpnpu_status gpnpu_program_run(gpnpu_run **out, gpnpu_program *program, const gpnpu_inputs *inputs,
                               const gpnpu_options *options, gpnpu_error *err)
{
    simulation *job = &(simulation){
        .program = program, .inputs = inputs, .options = npu_options_or_default(options)};
    gpnpu_status status;
    *out = npu_api_create(&status, sizeof **out, simulate, &job, err);
    npu_timing_free(job->timing);
    npu_machine_free(job->machine);
    return status;
}
