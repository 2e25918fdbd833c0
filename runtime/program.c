#include "runtime/program.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "api/hardware.h"
#include "compiler/backend/backend.h"
#include "compiler/ir/serialize.h"
#include "guard/guard.h"
#include "inputs/inputs.h"
#include "object/elf.h"
#include "runtime/convert/prepare.h"
#include "runtime/model/sources.h"
#include "runtime/options/run_settings.h"
#include "toolchain/launch/plan.h"

typedef struct {
    const gpnpu_model *model;
    const gpnpu_hw *hw;
    const gpnpu_inputs *inputs;
    const gpnpu_options *options;
} request;

static void check_batch(npu_scope *scope, const request *asked, int64_t batch_size)
{
    int64_t wanted = asked->options->batch_size;
    if (wanted && wanted != batch_size)
        npu_throw(scope, NPU_ERR_UNSUPPORTED,
                  "%s: batch_size is %" PRId64 ", but it was compiled for "
                  "%" PRId64 "; compile the ONNX model again",
                  asked->model->source, wanted, batch_size);
}

static void run_locked(npu_scope *scope, npu_arena *arena, gpnpu_program *program,
                       void (*body)(npu_scope *, void *))
{
    pthread_mutex_t *lock = program->shared ? &program->shared->lock : &program->lock;
    pthread_mutex_lock(lock);
    npu_status status = npu_scope_run(arena, scope->err, body, program);
    pthread_mutex_unlock(lock);
    npu_check(scope, status);
}

static void keep_notices(npu_scope *scope, gpnpu_program *program, const npu_ir_graph *graph)
{
    program->assumptions = graph->assumptions;
    program->inputs_hash = graph->inputs_hash;
    for (size_t i = 0; i < graph->notices.count; i++)
        NPU_PUSH(scope, &program->notices, npu_api_printable(scope, graph->notices.items[i]));
}

/* A smaller model's files stay in memory, and so are not paged in twice. */
static void note_large_files(npu_scope *scope, gpnpu_program *program)
{
    enum { LARGE_BYTES = 8 << 20 };
    if (program->timed.info.summary.weight_bytes < LARGE_BYTES)
        return;
    npu_list_mapped_files(scope, &program->files, &program->model->arena);
    npu_list_mapped_files(scope, &program->files, scope->arena);
}

/* Smaller models are quick to simulate whole. A layer whose weights exceed the OCMs bears only on
 * its neighbours, unless weights stay there. */
static const npu_ir_graph *graph_to_plan(npu_scope *scope, gpnpu_program *program,
                                         const gpnpu_options *options)
{
    enum { LEAST_WEIGHT_BYTES = 1 << 30 };
    const npu_ir_graph *graph = program->graph;
    const npu_structure *structure = &program->hw.structure;
    int64_t bytes = 0;
    for (const npu_ir_buffer *b = graph->buffers.items; b < NPU_END(graph->buffers); b++)
        bytes += b->kind == NPU_IR_CONSTANT ? b->count * npu_dtype_bytes(b->type) : 0;
    if (!options->generation.stage.tokens || !npu_may_skip_work(options) || options->steady_state ||
        options->generation.keeps_layers || bytes < LEAST_WEIGHT_BYTES)
        return graph;
    return npu_ir_skip_layers(scope, &program->skipped, graph,
                              structure->ocm_bytes * structure->num_cores);
}

static void choose(npu_scope *scope, gpnpu_program *program, const gpnpu_options *options)
{
    npu_choice choice = npu_choose_plan(scope, program->candidates, &program->hw, options);
    program->timed = choice.program;
    program->events = choice.events;
    program->verdict = choice.verdict;
    program->forecast = choice.forecast;
    program->recipe = choice.recipe;
    npu_ir_describe_skipped(scope, &program->timed.info, program->skipped);
}

static void plan(npu_scope *scope, gpnpu_program *program, const request *asked,
                 npu_backend_options options)
{
    npu_shared_graph *shared = program->shared;
    program->graph = shared && shared->graph
                         ? shared->graph
                         : npu_model_graph(scope, asked->model, asked->inputs, asked->options);
    keep_notices(scope, program, program->graph);
    program->candidates =
        npu_candidates_new(scope, program->graph, graph_to_plan(scope, program, asked->options),
                           options, shared ? &shared->lock : NULL);
    choose(scope, program, asked->options);
    note_large_files(scope, program);
}

static void add_need(npu_text *needs, const npu_hw *hw, const char *key, const char *how,
                     double needed)
{
    const npu_hw_parameter *parameter = npu_hw_find(key);
    npu_text_printf(needs, "%s%s %s%s (not %s)", needs->size ? ", " : "", key, how,
                    npu_quantity_text(parameter->quantity, needed).text,
                    npu_hw_text(hw, parameter).text);
}

/* The code fits one array exactly, and any memories that hold what it uses. */
static void check_runs_unchanged(npu_scope *scope, const gpnpu_program *program,
                                 npu_backend_options wanted)
{
    const npu_program *compiled = program->model->compiled;
    const npu_compile_summary *uses = &compiled->info.summary;
    npu_text needs = {.scope = scope};
    static const char *const exact[] = {"array_size", "macs_per_pe", "num_cores"};
    for (size_t i = 0; i < sizeof exact / sizeof *exact; i++) {
        double made_for = npu_hw_get(&compiled->info.hw, npu_hw_find(exact[i]));
        if (made_for != npu_hw_get(&program->hw, npu_hw_find(exact[i])))
            add_need(&needs, &program->hw, exact[i], "", made_for);
    }
    /* Weights kept from frame to frame lie at the top of the OCM. */
    uint64_t ocm_end = compiled->info.steady_state && uses->weight_bytes
                           ? (uint64_t)compiled->info.hw.structure.ocm_bytes
                           : uses->max_ocm_bytes;
    const struct {
        const char *key;
        uint64_t bytes;
    } memories[] = {{"lrm_size", uses->max_lrm_bytes}, {"ocm_size", ocm_end}};
    for (size_t i = 0; i < sizeof memories / sizeof *memories; i++) {
        const npu_hw_parameter *size = npu_hw_find(memories[i].key);
        double least = ceil((double)memories[i].bytes / size->step) * size->step;
        if (npu_hw_get(&program->hw, size) < least)
            add_need(&needs, &program->hw, size->key, "of at least ", least);
    }
    if (wanted.disable_prefetch == compiled->prefetch)
        npu_text_printf(&needs, "%sweight prefetch", needs.size ? ", " : "");
    if (wanted.steady_state != compiled->info.steady_state)
        npu_text_printf(&needs, "%sa start from an empty OCM", needs.size ? ", " : "");
    if (needs.size)
        npu_throw(scope, NPU_ERR_INVALID,
                  "%s: to run as compiled it needs %s; without --as-compiled it is planned again",
                  program->model->source, needs.data);
}

static const npu_program *for_hardware(npu_scope *scope, const npu_program *linked,
                                       npu_backend_options wanted, const gpnpu_program *program)
{
    if (wanted.steady_state)
        npu_throw(scope, NPU_ERR_INVALID,
                  "%s is not a model, so it has no weights for --steady-state to keep",
                  program->model->source);
    npu_program *copy = npu_copy(scope, linked, 1, sizeof *copy);
    copy->info.hw = program->hw;
    if (program->model->launch)
        npu_launch_fit(scope, copy, program->model->launch);
    return copy;
}

static void check_replays(npu_scope *scope, const gpnpu_program *program,
                          npu_backend_options wanted)
{
    const gpnpu_model *model = program->model;
    npu_check_in(scope, npu_trace_check_hw(model->trace, &program->hw, scope->err), model->source);
    bool other_prefetch = wanted.disable_prefetch == model->compiled->prefetch;
    if (other_prefetch || wanted.steady_state != model->compiled->info.steady_state)
        npu_throw(
            scope, NPU_ERR_INVALID,
            "%s: the trace was recorded without %s; that needs a recompile, so give the model "
            "in place of the trace",
            model->source, other_prefetch ? "--disable-prefetch" : "--steady-state");
}

/* `wanted` is as for npu_elf_check_weights. Planning again keeps the weights and their order. */
static void check_stored_weights(npu_scope *scope, const gpnpu_model *model, const bool *wanted)
{
    if (model->compiled)
        npu_check_in(scope, npu_elf_check_weights(model->compiled, wanted, scope->err),
                     model->source);
}

static void adopt_compiled(npu_scope *scope, gpnpu_program *program, const request *asked)
{
    const gpnpu_model *model = asked->model;
    const npu_program *compiled = model->compiled;
    npu_bind_inputs(scope, asked->inputs, model->inputs, model->input_count);
    check_batch(scope, asked, compiled->info.batch_size);
    npu_backend_options wanted = {!compiled->prefetch || asked->options->disable_prefetch,
                                  compiled->info.steady_state || asked->options->steady_state};
    bool same_structure =
        memcmp(&program->hw.structure, &compiled->info.hw.structure, sizeof(npu_structure)) == 0;
    if (program->one_plan && (model->trace || model->stand_alone || program->as_compiled))
        npu_throw(scope, NPU_ERR_INVALID, "%s is not planned again; drop --one-plan",
                  model->source);
    if (model->trace) {
        check_replays(scope, program, wanted);
    } else if (model->stand_alone) {
        compiled = for_hardware(scope, compiled, wanted, program);
    } else if (program->as_compiled) {
        check_runs_unchanged(scope, program, wanted);
    } else if (!same_structure || program->one_plan ||
               wanted.disable_prefetch == compiled->prefetch ||
               wanted.steady_state != compiled->info.steady_state) {
        plan(scope, program, asked, wanted);
        return;
    }
    if (compiled->ir)
        keep_notices(scope, program, npu_ir_read_notices(scope, compiled->ir, compiled->ir_size));
    program->timed = *compiled;
}

npu_hw npu_model_hardware(const gpnpu_model *model)
{
    return model->compiled ? model->compiled->info.hw : npu_hw_default();
}

void npu_share_graph(npu_scope *scope, npu_shared_graph *shared, const gpnpu_model *model,
                     const gpnpu_inputs *inputs, const gpnpu_options *options)
{
    *shared = (npu_shared_graph){.lock = PTHREAD_MUTEX_INITIALIZER};
    if (model->workload) {
        npu_share_workload(scope, shared, model->workload, inputs, options);
        return;
    }
    if (!npu_generates(&options->generation)) {
        if (!model->compiled || model->compiled->ir)
            shared->graph = npu_model_graph(scope, model, inputs, options);
        return;
    }
    const npu_generation *generation =
        npu_generation_plan(scope, model, inputs, options, &(npu_sources){0});
    shared->phases = NPU_NEW(scope, npu_shared_graph, NPU_PHASES);
    for (int phase = 0; phase < npu_phase_count(generation); phase++)
        npu_share_graph(scope, &shared->phases[phase], model, NULL,
                        npu_phase_options(scope, generation, phase, options));
    shared->graph = shared->phases[NPU_PREFILL].graph;
}

uint64_t npu_shared_hash(const npu_shared_graph *shared, const gpnpu_model *model)
{
    if (model->compiled)
        return model->compiled->info.model_hash;
    return shared->graph ? shared->graph->hash : shared->workload_hash;
}

static void free_program_arena(void *program)
{
    npu_arena_free(&((gpnpu_program *)program)->arena);
}

static const npu_program *make_phase(npu_scope *scope, gpnpu_program *program, const request *asked,
                                     const npu_generation *generation, npu_phase which,
                                     bool may_share)
{
    gpnpu_program *phase = program->phases[which] = NPU_NEW(scope, gpnpu_program, 1);
    if (!npu_arena_defer(scope->arena, free_program_arena, phase))
        npu_throw_memory(scope);
    npu_program_make(scope, phase, asked->model, &program->hw, NULL,
                     npu_phase_options(scope, generation, which, asked->options),
                     program->shared && may_share ? &program->shared->phases[which] : NULL);
    phase->twin = which == NPU_DECODE ? program->phases[NPU_PREFILL] : NULL;
    return &phase->timed;
}

static double prefill_forecast(const gpnpu_program *program, const npu_generation *generation)
{
    return program->phases[NPU_PREFILL]->forecast *
           ceil((double)generation->prompt_tokens / (double)generation->chunk);
}

/* Shorter chunks may spill less, but read the weights more often. */
static const npu_program *make_prefill(npu_scope *scope, gpnpu_program *program,
                                       const request *asked, npu_generation *generation)
{
    const npu_program *longer = make_phase(scope, program, asked, generation, NPU_PREFILL, true);
    gpnpu_program *first = program->phases[NPU_PREFILL];
    double cycles = prefill_forecast(program, generation);
    if (npu_generation_shorten_chunk(generation, longer, asked->options)) {
        make_phase(scope, program, asked, generation, NPU_PREFILL, false);
        if (prefill_forecast(program, generation) >= cycles) {
            program->phases[NPU_PREFILL] = first;
            generation->chunk = generation->asked_chunk;
        }
    }
    return &program->phases[NPU_PREFILL]->timed;
}

static void make_phases(npu_scope *scope, gpnpu_program *program, const request *asked)
{
    npu_generation *generation =
        npu_generation_plan(scope, asked->model, asked->inputs, asked->options, &program->sources);
    const npu_program *made[NPU_PHASES] = {make_prefill(scope, program, asked, generation)};
    if (npu_phase_count(generation) > NPU_DECODE)
        made[NPU_DECODE] = make_phase(scope, program, asked, generation, NPU_DECODE, true);
    keep_notices(scope, program, program->phases[NPU_PREFILL]->graph);
    program->timed = npu_generation_describe(scope, generation, made);
    program->generation = generation;
}

gpnpu_program *npu_program_on(npu_scope *scope, gpnpu_program *program, const npu_hw *hw,
                              const gpnpu_inputs *inputs, const gpnpu_options *options)
{
    bool is_planned = program->candidates || program->phases[NPU_PREFILL];
    if (!program->shared || !is_planned || npu_same_hardware(hw, &program->hw))
        return program;
    gpnpu_program *other = NPU_NEW(scope, gpnpu_program, 1);
    if (!npu_arena_defer(scope->arena, free_program_arena, other))
        npu_throw_memory(scope);
    /* A generation's chunk follows from its plan. */
    if (!program->candidates) {
        npu_program_make(scope, other, program->model, hw, inputs, options, program->shared);
        return other;
    }
    pthread_mutex_lock(&program->shared->lock);
    *other = *program;
    pthread_mutex_unlock(&program->shared->lock);
    other->arena = (npu_arena){0};
    other->hw = *hw;
    other->whole = NULL;
    choose(scope, other, options);
    return other;
}

void npu_refuse_generation(npu_scope *scope, const gpnpu_program *program, const char *what)
{
    if (program->entries)
        npu_throw(scope, NPU_ERR_UNSUPPORTED, "%s: a workload is several programs, and cannot %s",
                  program->model->source, what);
    if (program->generation)
        npu_throw(scope, NPU_ERR_UNSUPPORTED,
                  "%s: a generation is many calls of two programs, and cannot %s",
                  program->model->source, what);
}

void npu_program_make(npu_scope *scope, gpnpu_program *program, const gpnpu_model *model,
                      const npu_hw *hw, const gpnpu_inputs *inputs, const gpnpu_options *options,
                      npu_shared_graph *shared)
{
    const request *asked = &(request){.model = model, .inputs = inputs, .options = options};
    npu_check_options_apply(scope, model, inputs, options);
    program->hw = *hw;
    program->shared = shared;
    program->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    program->model = asked->model;
    program->random_weights = asked->options->random_weights;
    program->as_compiled = asked->options->as_compiled;
    program->one_plan = asked->options->one_plan;
    program->options = npu_keep_compile_options(scope, options, inputs);
    if (model->workload) {
        npu_make_workload(scope, program, inputs, options);
        return;
    }
    if (npu_generates(&options->generation)) {
        make_phases(scope, program, asked);
        return;
    }
    if (asked->model->compiled) {
        if (model->generation_notes.size)
            program->generation = npu_generation_read(scope, model);
        adopt_compiled(scope, program, asked);
        check_stored_weights(scope, model, program->timed.deciding_weights);
        return;
    }
    if (program->as_compiled)
        npu_throw(scope, NPU_ERR_INVALID,
                  "%s is not compiled; --as-compiled is for an ELF file from 'gpnpu compile'",
                  asked->model->source);
    plan(scope, program, asked,
         (npu_backend_options){asked->options->disable_prefetch, asked->options->steady_state});
}

static void compile(npu_scope *scope, void *handle, const void *arguments)
{
    const request *asked = arguments;
    npu_hw base = npu_model_hardware(asked->model);
    npu_hw hw = npu_resolve_hardware(scope, asked->hw, &base);
    npu_program_make(scope, handle, asked->model, &hw, asked->inputs, asked->options, NULL);
    npu_sources_gather(scope, &((gpnpu_program *)handle)->sources, asked->model, asked->hw,
                       asked->inputs, asked->options);
}

gpnpu_status gpnpu_compile(gpnpu_program **out, const gpnpu_model *model, const gpnpu_hw *hw,
                           const gpnpu_inputs *inputs, const gpnpu_options *options,
                           gpnpu_error *err)
{
    gpnpu_status status;
    request asked = {model, hw, inputs, npu_options_or_default(options)};
    *out = npu_api_create(&status, sizeof **out, compile, &asked, err);
    return status;
}

void gpnpu_program_free(gpnpu_program *program)
{
    npu_api_destroy(program);
}

npu_binding *npu_bind_program_inputs(npu_scope *scope, const gpnpu_program *program,
                                     const gpnpu_inputs *inputs)
{
    return npu_bind_graph_inputs(scope, inputs, npu_program_inputs(scope, &program->timed),
                                 program->timed.input_count,
                                 program->generation ? NULL : program->model->graph);
}

/* On a copy, which timing-only runs on other threads do not read. */
static void attach_weights(npu_scope *scope, void *user)
{
    gpnpu_program *program = user;
    if (program->whole)
        return;
    check_stored_weights(scope, program->model, NULL);
    npu_program *whole = npu_copy(scope, &program->timed, 1, sizeof *whole);
    if (program->graph) {
        whole->segments =
            npu_copy(scope, whole->segments, whole->segment_count, sizeof(npu_segment));
        npu_backend_attach_sparingly(scope, whole, program->graph, program->files,
                                     program->twin ? program->twin->graph : NULL);
    }
    program->whole = whole;
}

const npu_program *npu_program_with_weights(npu_scope *scope, gpnpu_program *program)
{
    npu_refuse_generation(scope, program, "be used as one");
    if (program->twin)
        npu_program_with_weights(scope, program->twin);
    run_locked(scope, &program->arena, program, attach_weights);
    return program->whole;
}

const char *gpnpu_program_notice(const gpnpu_program *program, size_t index)
{
    return index < program->notices.count ? program->notices.items[index] : NULL;
}

int gpnpu_program_lacks_calibration(const gpnpu_program *program)
{
    return (program->assumptions & NPU_IR_OWN_RANGES) != 0;
}

static int describe_port(gpnpu_tensor *out, const npu_port *ports, size_t count, size_t index)
{
    if (index < count)
        *out = npu_tensor_view(ports[index].name, ports[index].type, &ports[index].shape, NULL);
    return index < count;
}

int gpnpu_program_input(gpnpu_tensor *out, const gpnpu_program *program, size_t index)
{
    return describe_port(out, program->timed.inputs, program->timed.input_count, index);
}

int gpnpu_program_output(gpnpu_tensor *out, const gpnpu_program *program, size_t index)
{
    return describe_port(out, program->timed.outputs, program->timed.output_count, index);
}
