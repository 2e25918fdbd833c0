#include "runs/recall.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runs/run.h"

typedef struct {
    npu_recalled_run *run;
    const npu_record *record;
    const char *source;
    const char *folder; /* in which it was made; or NULL */
} recalling;

static bool is_key(const npu_option_record *option, const char *key)
{
    return strcmp(option->key, key) == 0;
}

static bool is_file(const char *path)
{
    struct stat file;
    return path && stat(path, &file) == 0 && S_ISREG(file.st_mode);
}

/* In the run's own folder if it is still there, and otherwise as it was typed. */
static const char *locate(npu_scope *scope, const recalling *job, const char *path)
{
    if (!job->folder || !path || path[0] == '/')
        return path;
    const char *there = npu_format(scope, "%s/%s", job->folder, path);
    return access(there, F_OK) == 0 ? there : path;
}

/* The same for [NAME=]PATH, either part of which may hold '='. */
static const char *locate_named(npu_scope *scope, const recalling *job, const char *value)
{
    for (const char *path = value;; path++) {
        const char *found = locate(scope, job, path);
        if (found != path)
            return npu_format(scope, "%.*s%s", (int)(path - value), value, found);
        path = strchr(path, '=');
        if (!path)
            return value;
    }
}

static void note_lack(npu_scope *scope, const recalling *job, const char *what)
{
    if (!*job->run->lacking)
        job->run->lacking = npu_format(scope, ". Missing: %s", what);
}

static const npu_coefficients *read_overrides(npu_scope *scope, const char *overrides)
{
    if (!overrides)
        return NULL;
    size_t count;
    const npu_coefficient *table = npu_coefficient_table(&count);
    npu_coefficients *coefficients = NPU_NEW(scope, npu_coefficients, 1);
    *coefficients = npu_coefficients_default();
    for (const char *next = overrides; *next; next += strspn(next, " ")) {
        const char *key = npu_format(scope, "%.*s", (int)strcspn(next, "="), next);
        size_t i = 0;
        while (i < count && strcmp(table[i].key, key) != 0)
            i++;
        next += strlen(key);
        next = i < count && *next ? npu_read_real(next + 1, &coefficients->value[i]) : NULL;
        if (!next)
            npu_throw(scope, NPU_ERR_INVALID, "cannot set its power coefficient '%s'", key);
    }
    return coefficients;
}

/* It takes the stored steps, wherever they ended, and skips some only if they were skipped. */
static void recall_generation(npu_recalled_run *run, const npu_record *record)
{
    npu_generation_settings *settings = &run->compile_options.generation;
    run->options.generation.recalled = record;
    settings->end_ids.count = 0;
    settings->every_step = true;
    for (size_t i = 0; i < record->step_count; i++)
        settings->every_step &= record->steps[i].simulated;
}

/* A compiled model has been converted already. */
static void recall_options(npu_scope *scope, const recalling *job)
{
    npu_recalled_run *run = job->run;
    const npu_option_list *stored = &job->record->options;
    bool is_compiled = run->model->compiled;
    run->options = (gpnpu_options){.settings = job->record->settings};
    run->options.timing_only = true;
    run->options.coefficients = read_overrides(scope, run->options.power_coefficients);
    run->compile_options = run->options;
    if (stored->count)
        run->compile_options.seed = 0;
    for (const npu_option_record *o = stored->items; o != NPU_END(*stored); o++) {
        npu_option_role role = npu_option_role_of(o->key);
        if (role > NPU_OPTION_STEERS || (is_compiled && role <= NPU_OPTION_CONVERTS))
            continue;
        if (!o->value)
            npu_throw(scope, NPU_ERR_INVALID,
                      "its %s data was in memory, which a store does not keep; give an ELF "
                      "compiled with it as --model",
                      o->key);
        npu_options_set(
            scope, role == NPU_OPTION_STEERS ? &run->options : &run->compile_options, o->key,
            role == NPU_OPTION_CONVERTS_BY_FILE ? locate_named(scope, job, o->value) : o->value);
    }
    run->compile_options.as_compiled &= is_compiled;
    if (job->record->step_count && !is_compiled)
        recall_generation(run, job->record);
}

/* The shape of each input that ran. The timing may depend on its value, so its file is read again
 * if it is still there. */
static void recall_ports(npu_scope *scope, const recalling *job, gpnpu_inputs *inputs)
{
    gpnpu_error cause;
    for (size_t i = 0; i < job->record->port_count; i++) {
        const npu_port_record *port = &job->record->ports[i];
        if (port->is_output || !port->name || !port->shape)
            continue;
        npu_check_call(scope, gpnpu_inputs_add_shape(inputs, port->name, port->shape, &cause),
                       &cause);
        const char *path = locate(scope, job, port->note);
        if (is_file(path))
            npu_check_call(scope, gpnpu_inputs_add_file(inputs, port->name, path, &cause), &cause);
    }
}

/* What compiling was given. False if that is not known, or a file of it is gone. */
static bool recall_given(npu_scope *scope, const recalling *job, gpnpu_inputs *inputs)
{
    const npu_option_list *stored = &job->record->options;
    bool is_whole = stored->count;
    for (const npu_option_record *o = stored->items; o != NPU_END(*stored); o++) {
        if (!o->value || is_key(o, NPU_FOLDER_KEY) ||
            npu_option_role_of(o->key) != NPU_OPTION_UNKNOWN)
            continue;
        gpnpu_error cause;
        gpnpu_status status = GPNPU_OK;
        if (is_key(o, NPU_ARRAY_KEY))
            note_lack(scope, job,
                      "an input that was an array in memory, which a store does not keep");
        if (is_key(o, NPU_SHAPE_KEY) || is_key(o, NPU_ARRAY_KEY)) {
            status = gpnpu_inputs_add_shape(inputs, o->input, o->value, &cause);
        } else if (!is_key(o, NPU_INPUT_KEY)) {
            status = gpnpu_inputs_set(inputs, o->key, o->value, &cause);
        } else if (is_file(locate(scope, job, o->value))) {
            status = gpnpu_inputs_add_file(inputs, o->input, locate(scope, job, o->value), &cause);
        } else {
            note_lack(scope, job, npu_format(scope, "the input '%s'", o->value));
            is_whole = false;
        }
        npu_check_call(scope, status, &cause);
    }
    return is_whole;
}

static void recall_inputs(npu_scope *scope, const recalling *job)
{
    npu_recalled_run *run = job->run;
    gpnpu_error cause;
    npu_check_call(scope, gpnpu_inputs_create(&run->inputs, &cause), &cause);
    npu_check_call(scope, gpnpu_inputs_create(&run->compile_inputs, &cause), &cause);
    recall_ports(scope, job, run->inputs);
    if (!recall_given(scope, job, run->compile_inputs)) {
        run->compile_inputs->given.count = 0;
        recall_ports(scope, job, run->compile_inputs);
    }
    /* Whether an image's options have a use was checked when the run was made. */
    run->compile_inputs->image.first_set = NULL;
    run->inputs->image = run->compile_inputs->image;
}

static bool is_what_ran(const recalling *job)
{
    uint64_t hash = npu_shared_hash(&job->run->shared, job->run->model);
    return job->record->model_hash &&
           strcmp(npu_phrase_of("%016" PRIx64, hash).text, job->record->model_hash) == 0;
}

static void import(npu_scope *scope, npu_recalled_run *run)
{
    npu_share_graph(scope, &run->shared, run->model, run->compile_inputs, &run->compile_options);
}

static void keep_only_shapes(gpnpu_inputs *inputs)
{
    size_t kept = 0;
    for (size_t i = 0; i < inputs->given.count; i++)
        if (inputs->given.items[i].kind == NPU_GIVEN_SHAPE)
            inputs->given.items[kept++] = inputs->given.items[i];
    inputs->given.count = kept;
}

static void recall_graph(npu_scope *scope, void *user)
{
    const recalling *job = user;
    npu_recalled_run *run = job->run;
    const npu_record *record = job->record;
    import(scope, run);
    /* Store 1 has the precision that a run had, but not whether an option gave it that. */
    if (!record->options.count && !run->model->compiled && record->precision && !is_what_ran(job)) {
        run->compile_options.conversion.precision =
            npu_precision_named(record->precision).activations;
        import(scope, run);
        /* Its int8 ranges were seeded, whatever it was given. */
        if (!is_what_ran(job)) {
            keep_only_shapes(run->compile_inputs);
            import(scope, run);
        }
    }
    /* The hash covers int8 ranges from inputs that may be gone. Then only the cycles can tell. */
    bool has_other_ranges = record->options.count && *run->lacking && !run->model->compiled &&
                            run->shared.graph && run->shared.graph->assumptions & NPU_IR_OWN_RANGES;
    if (!is_what_ran(job) && !has_other_ranges)
        npu_throw(
            scope, NPU_ERR_INVALID,
            "%s is not the model that was run, for its hash differs; it or a file that an "
            "option names has changed. Give that model, or an ELF compiled from it, with --model",
            job->source);
}

void npu_recall_run(npu_scope *scope, npu_recalled_run *run, const npu_record *record,
                    const char *source)
{
    recalling job = {run, record, .source = source};
    run->lacking = "";
    for (const npu_option_record *o = record->options.items; o != NPU_END(record->options); o++)
        if (is_key(o, NPU_FOLDER_KEY))
            job.folder = o->value;
    if (!source)
        job.source = record->model_path ? locate(scope, &job, record->model_path) : "";
    gpnpu_error cause;
    if (gpnpu_model_open(&run->model, job.source, &cause) != GPNPU_OK)
        npu_throw(scope, (npu_status)cause.status,
                  "%s; put the run's model back, or for --what-if say where it is with --model",
                  cause.message);
    if (!record->options.count && !run->model->compiled)
        note_lack(
            scope, &job,
            "any calibration, directives or custom operators, which gpnpu 0.1.0 did not store");
    recall_options(scope, &job);
    recall_inputs(scope, &job);
    npu_status status = npu_scope_run(scope->arena, scope->err, recall_graph, &job);
    if (status != NPU_OK)
        npu_throw(scope, status, "%s%s", npu_format(scope, "%s", scope->err->message),
                  run->lacking);
}

static bool is_same(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static bool same_settings(const npu_run_settings *a, const npu_run_settings *b)
{
    return a->disable_prefetch == b->disable_prefetch && a->steady_state == b->steady_state &&
           a->random_weights == b->random_weights && a->as_compiled == b->as_compiled &&
           a->seed == b->seed && fmax(a->target_fps, 0) == fmax(b->target_fps, 0) &&
           is_same(a->power_coefficients, b->power_coefficients);
}

bool npu_recalls_alike(const npu_record *a, const npu_record *b)
{
    bool alike = is_same(a->model_path, b->model_path) && is_same(a->model_hash, b->model_hash) &&
                 is_same(a->precision, b->precision) && same_settings(&a->settings, &b->settings) &&
                 !memcmp(&a->hw.structure, &b->hw.structure, sizeof a->hw.structure) &&
                 a->options.count == b->options.count && a->port_count == b->port_count &&
                 !a->step_count && !b->step_count;
    for (size_t i = 0; alike && i < a->options.count; i++) {
        const npu_option_record *x = &a->options.items[i], *y = &b->options.items[i];
        alike =
            is_same(x->key, y->key) && is_same(x->input, y->input) && is_same(x->value, y->value);
    }
    for (size_t i = 0; alike && i < a->port_count; i++) {
        const npu_port_record *x = &a->ports[i], *y = &b->ports[i];
        alike =
            is_same(x->name, y->name) && is_same(x->shape, y->shape) && is_same(x->note, y->note);
    }
    return alike;
}

static void free_arena(void *arena)
{
    npu_arena_free(arena);
}

typedef struct {
    npu_recalled_run *run;
    gpnpu_program *program;
    const npu_hw *hw;
    npu_record record;
} repetition;

static void time_again(npu_scope *scope, void *user)
{
    repetition *job = user;
    job->record =
        npu_time_program(scope, job->program, job->hw, job->run->inputs, &job->run->options, NULL);
}

gpnpu_program *npu_recalled_program(npu_scope *scope, npu_recalled_run *run, const npu_hw *hw)
{
    npu_check(scope, npu_hw_validate(hw, scope->err));
    gpnpu_program *program = NPU_NEW(scope, gpnpu_program, 1);
    if (!npu_arena_defer(scope->arena, free_arena, &program->arena))
        npu_throw_memory(scope);
    npu_program_make(scope, program, run->model, hw, run->compile_inputs, &run->compile_options,
                     &run->shared);
    return program;
}

npu_record npu_repeat_run(npu_scope *scope, npu_arena *results, npu_recalled_run *run,
                          gpnpu_program *program, const npu_hw *hw)
{
    npu_check(scope, npu_hw_validate(hw, scope->err));
    program = npu_program_on(scope, program, hw, run->compile_inputs, &run->compile_options);
    repetition job = {run, program, .hw = hw};
    npu_check(scope, npu_scope_run(results, scope->err, time_again, &job));
    return job.record;
}

/* A workload's cycles are those of its window, whatever its models take. */
void npu_check_repeated(npu_scope *scope, const npu_recalled_run *run, const npu_record *record,
                        const npu_metrics *repeated)
{
    if (npu_is_workload(record) && repeated->load != record->metrics.load)
        npu_throw(scope, NPU_ERR_INVALID, "its load is now %.6g and not %.6g; run it again first%s",
                  repeated->load, record->metrics.load, run->lacking);
    if (repeated->cycles != record->metrics.cycles)
        npu_throw(scope, NPU_ERR_INVALID,
                  "it now takes %" PRIu64 " cycles and not %" PRIu64 "; run it again first%s",
                  repeated->cycles, record->metrics.cycles, run->lacking);
}

void npu_recalled_run_free(npu_recalled_run *run)
{
    gpnpu_model_free(run->model);
    gpnpu_inputs_free(run->compile_inputs);
    gpnpu_inputs_free(run->inputs);
}
