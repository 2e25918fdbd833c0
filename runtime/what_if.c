/* What a stored run would gain from twice the bandwidth, OCM or MACs, found by simulating each. */
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "base/hw_settings.h"
#include "runtime/inputs.h"
#include "runtime/options.h"
#include "runtime/program.h"
#include "runtime/store.h"

typedef struct {
    npu_record *record;
    const char *source;
    gpnpu_model *model;
    gpnpu_inputs *inputs;
    gpnpu_options options;
    npu_shared_graph shared;

    /* Of one simulation. */
    npu_hw hw;
    npu_metrics metrics;
} study;

/* From "KEY=VALUE KEY=VALUE". */
static const npu_coefficients *restore_coefficients(npu_scope *scope, const char *overrides)
{
    npu_text json = {.scope = scope};
    npu_text_put(&json, "{\"");
    for (const char *next = overrides; *next; next++) {
        if (*next == '=' || *next == ' ')
            npu_text_put(&json, *next == '=' ? "\":" : ",\"");
        else
            npu_text_append(&json, next, 1);
    }
    npu_text_put(&json, "}");
    npu_coefficients *coefficients = NPU_NEW(scope, npu_coefficients, 1);
    *coefficients = npu_coefficients_default();
    npu_check(scope, npu_coefficients_override(coefficients, json.data, json.size, scope->err));
    return coefficients;
}

static void restore_settings(npu_scope *scope, study *s)
{
    const npu_record *record = s->record;
    const npu_run_settings *settings = &record->settings;
    s->options = (gpnpu_options){.timing_only = true,
                                 .disable_prefetch = !settings->prefetch,
                                 .steady_state = settings->steady_state,
                                 .random_weights = settings->random_weights,
                                 .as_compiled = settings->as_compiled,
                                 .seed = settings->seed,
                                 .target_fps = settings->target_fps > 0 ? settings->target_fps : 0};
    if (settings->power_coefficients)
        s->options.coefficients = restore_coefficients(scope, settings->power_coefficients);
}

/* The timing may depend on an input's value, so its file is read again if it is still there. */
static void restore_inputs(npu_scope *scope, study *s)
{
    gpnpu_error cause;
    npu_check_call(scope, gpnpu_inputs_create(&s->inputs, &cause), &cause);
    for (size_t i = 0; i < s->record->port_count; i++) {
        const npu_port_record *port = &s->record->ports[i];
        if (port->is_output || !port->name || !port->shape)
            continue;
        npu_check_call(scope, gpnpu_inputs_add_shape(s->inputs, port->name, port->shape, &cause),
                       &cause);
        struct stat file;
        if (port->note && stat(port->note, &file) == 0 && S_ISREG(file.st_mode))
            npu_check_call(scope, gpnpu_inputs_add_file(s->inputs, port->name, port->note, &cause),
                           &cause);
    }
}

static bool was_run(const npu_record *record, uint64_t hash)
{
    return record->model_hash &&
           strcmp(npu_phrase_of("%016" PRIx64, hash).text, record->model_hash) == 0;
}

static void open_model(npu_scope *scope, study *s)
{
    const npu_record *record = s->record;
    const char *source = s->source ? s->source : record->model_path ? record->model_path : "";
    gpnpu_error cause;
    if (gpnpu_model_open(&s->model, source, &cause) != GPNPU_OK)
        npu_throw(scope, (npu_status)cause.status, "%s; say where the run's model is with --model",
                  cause.message);
    const npu_program *compiled = s->model->compiled;
    s->options.as_compiled &= compiled != NULL;
    if (!compiled || compiled->ir)
        s->shared.graph = npu_model_graph(scope, s->model, s->inputs, &s->options);
    /* The run may have converted the model. The hash tells whether this does the same. */
    if (!compiled && record->precision && !was_run(record, s->shared.graph->hash)) {
        s->options.conversion.precision = npu_precision_named(record->precision);
        s->shared.graph = npu_model_graph(scope, s->model, s->inputs, &s->options);
    }
    if (!was_run(record, compiled ? compiled->info.model_hash : s->shared.graph->hash))
        npu_throw(scope, NPU_ERR_INVALID,
                  "%s is not the model that was run, for its hash differs; give that with "
                  "--model, or if options changed it, an ELF compiled with them",
                  source);
}

static void free_arena(void *arena)
{
    npu_arena_free(arena);
}

static void simulate(npu_scope *scope, void *user)
{
    study *s = user;
    npu_check(scope, npu_hw_validate(&s->hw, scope->err));
    gpnpu_program *program = NPU_NEW(scope, gpnpu_program, 1);
    if (!npu_arena_defer(scope->arena, free_arena, &program->arena))
        npu_throw_memory(scope);
    npu_program_make(scope, program, s->model, &s->hw, s->inputs, &s->options, &s->shared);
    s->metrics = npu_time_program(scope, program, &s->hw, s->inputs, &s->options, NULL).metrics;
}

static npu_status double_parameters(npu_hw *hw, npu_text *change, const char *const *keys,
                                    npu_error *err)
{
    for (; *keys; keys++) {
        const npu_hw_parameter *parameter = npu_hw_find(*keys);
        double value = 2 * npu_hw_get(hw, parameter);
        if (value == 0 || !npu_hw_uses(hw, parameter))
            continue;
        npu_text_printf(change, "%s%s %s", change->size ? ", " : "", *keys,
                        npu_quantity_text(parameter->quantity, value).text);
        NPU_TRY(npu_hw_set(hw, parameter, value, err));
    }
    return npu_hw_settings_apply(hw, &(npu_hw_settings){0}, err);
}

/* `keys` ends with NULL. Those that this hardware has no use for are passed over. */
static void try_doubling(npu_scope *scope, study *s, const char *resource, const char *const *keys)
{
    npu_what_if *outcome = &s->record->what_if[s->record->what_if_count++];
    npu_text change = {.scope = scope};
    s->hw = s->record->hw;
    npu_status status = double_parameters(&s->hw, &change, keys, scope->err);
    if (status == NPU_OK)
        status = npu_scope_run(NULL, scope->err, simulate, s);
    if (status == NPU_ERR_HOST)
        npu_check(scope, status);
    *outcome = (npu_what_if){resource, npu_text_string(&change), .metrics = s->metrics};
    if (status != NPU_OK)
        outcome->error = npu_valid_utf8(scope, scope->err->message);
}

#define BANDWIDTH "ext_rd_bw", "ext_wr_bw", "ext_bw", "dram_channels"

static void conduct(npu_scope *scope, void *user)
{
    enum { MOST_OUTCOMES = 4 };
    study *s = user;
    npu_record *record = s->record;
    restore_settings(scope, s);
    restore_inputs(scope, s);
    open_model(scope, s);
    s->hw = record->hw;
    npu_check(scope, npu_scope_run(NULL, scope->err, simulate, s));
    if (s->metrics.cycles != record->metrics.cycles)
        npu_throw(scope, NPU_ERR_INVALID,
                  "it now takes %" PRIu64 " cycles and not %" PRIu64
                  ", so gains would mislead; run it again first",
                  s->metrics.cycles, record->metrics.cycles);
    record->what_if = NPU_NEW(scope, npu_what_if, MOST_OUTCOMES);
    record->what_if_count = 0;
    try_doubling(scope, s, "bandwidth", (const char *[]){BANDWIDTH, NULL});
    double doubled = 2 * record->hw.ext_rd_gbps;
    if (npu_reachable_gbps(&record->hw, doubled, record->hw.structure.num_cores) < doubled)
        try_doubling(scope, s, "bandwidth_and_requests",
                     (const char *[]){BANDWIDTH, "ext_requests_in_flight", NULL});
    s->options.as_compiled = false;
    try_doubling(scope, s, "ocm", (const char *[]){"ocm_size", NULL});
    try_doubling(scope, s, "macs", (const char *[]){"macs_per_pe", NULL});
}

typedef struct {
    gpnpu_selection *selection;
    const char *source;
} request;

static void study_runs(npu_scope *scope, void *user)
{
    const request *asked = user;
    for (size_t i = 0; i < asked->selection->count; i++) {
        npu_record *record = &asked->selection->runs[i]->record;
        if (record->error)
            continue;
        study s = {record, asked->source, .shared = {.lock = PTHREAD_MUTEX_INITIALIZER}};
        npu_status status = npu_scope_run(scope->arena, scope->err, conduct, &s);
        gpnpu_model_free(s.model);
        gpnpu_inputs_free(s.inputs);
        npu_check_in(scope, status, npu_phrase_of("run %" PRIu64, record->id).text);
    }
}

gpnpu_status gpnpu_selection_what_if(gpnpu_selection *selection, const char *source,
                                     gpnpu_error *err)
{
    return npu_api_call(&selection->arena, study_runs, &(request){selection, source}, err);
}
