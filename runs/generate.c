#include "runs/generate.h"

#include <string.h>

#include "base/elements.h"
#include "base/math.h"
#include "compiler/ir/constant.h"
#include "compiler/ir/work.h"
#include "hw/program_info.h"
#include "mem/pages.h"
#include "runs/executed_macs.h"
#include "runs/sampling.h"
#include "runs/skipped_layers.h"
#include "runtime/execute/execution.h"
#include "runtime/execute/ports.h"
#include "runtime/interpret.h"

typedef struct {
    const npu_generation_request *asked;
    const npu_generation *generation;
    gpnpu_options options; /* of each call */
    npu_power_model power;
    npu_generated result;

    int32_t *prompt;  /* [batch][prompt_tokens] */
    int32_t *tokens;  /* [batch][new_tokens]: seeded until they are computed */
    int64_t *lengths; /* of each sequence, once it has ended; before that 0 */
    float *logits;    /* [batch][new_tokens][vocabulary], if they are kept */
    int64_t step_count;
    void *state;
    npu_trace traced; /* the latest call of a replay */

    npu_phase phase;
    npu_resident resident;
    int64_t index; /* of the phase's latest call */
} driver;

static int64_t call_count(const driver *d)
{
    const npu_generation *generation = d->generation;
    return d->phase == NPU_PREFILL ? npu_ceil_div(generation->prompt_tokens, generation->chunk)
                                   : d->step_count - 1;
}

static int64_t call_tokens(const driver *d)
{
    return d->phase == NPU_PREFILL ? d->generation->chunk : 1;
}

static int64_t past_length(const driver *d)
{
    const npu_generation *generation = d->generation;
    if (d->phase == NPU_DECODE)
        return generation->prompt_tokens + d->index;
    return npu_min(d->index * generation->chunk, generation->prompt_tokens - generation->chunk);
}

/* A call tells how many of its regions are done, and the caller hears of tokens. Sampled calls come
 * out of order, so those count that the tally has. */
static void note_progress(void *user, const gpnpu_progress *call)
{
    const driver *d = user;
    int64_t prompt = d->generation->prompt_tokens, past = npu_tally_context(d->result.tally);
    if (d->phase == NPU_DECODE) {
        npu_report_progress(d->asked->options, "decoding", (uint64_t)(past - prompt + 1),
                            (uint64_t)d->step_count, "tokens");
        return;
    }
    past = npu_min(past, past_length(d));
    uint64_t part =
        past == past_length(d) ? (uint64_t)call_tokens(d) * call->done / call->total : 0;
    npu_report_progress(d->asked->options, "prefilling", (uint64_t)past + part, (uint64_t)prompt,
                        "tokens");
}

/* ---- One call ---- */

static const npu_program *with_weights(npu_scope *scope, const void *user)
{
    const driver *d = user;
    return npu_program_with_weights(scope, d->asked->program->phases[d->phase]);
}

static npu_binding *bind_call(npu_scope *scope, const driver *d, const npu_program *program)
{
    const npu_generation *generation = d->generation;
    int64_t tokens = call_tokens(d);
    int32_t *ids = NPU_NEW(scope, int32_t, (size_t)(generation->batch * tokens));
    int32_t past = (int32_t)past_length(d);
    for (int64_t b = 0; b < generation->batch; b++)
        memcpy(ids + b * tokens,
               d->phase == NPU_PREFILL ? d->prompt + b * generation->prompt_tokens + past
                                       : d->tokens + b * generation->new_tokens + d->index,
               (size_t)tokens * sizeof *ids);
    npu_binding *bindings = NPU_NEW(scope, npu_binding, program->input_count);
    const npu_port *ports = program->inputs;
    bindings[NPU_IDS_PORT] = (npu_binding){
        {ports[NPU_IDS_PORT].name, NPU_I32, ports[NPU_IDS_PORT].shape, ids}, "the tokens"};
    bindings[NPU_PAST_LENGTH_PORT] =
        (npu_binding){{ports[NPU_PAST_LENGTH_PORT].name, NPU_I32, ports[NPU_PAST_LENGTH_PORT].shape,
                       npu_copy(scope, &past, 1, sizeof past)},
                      "the context"};
    return bindings;
}

/* The interpreter repeats the call on the cache as it now is, and names what overflowed. */
static void check_halves(npu_scope *scope, const driver *d, gpnpu_program *phase,
                         npu_binding *bindings)
{
    for (size_t i = 0; i < phase->timed.input_count; i++)
        if (phase->timed.inputs[i].is_state)
            bindings[i] = (npu_binding){
                npu_read_output(scope, d->resident.machine, &phase->timed.inputs[i]), "the cache"};
    npu_check_halves(scope, phase, bindings, d->options.seed);
}

static bool is_end(const driver *d, int32_t token)
{
    for (size_t i = 0; d->asked->prompt->tensor.data && i < d->generation->end_ids.count; i++)
        if (d->generation->end_ids.items[i] == token)
            return true;
    return false;
}

/* A sequence that has ended repeats its last token until the others have. */
static void take_tokens(driver *d, const npu_tensor *outputs)
{
    const npu_generation *generation = d->generation;
    const npu_tensor *logits = &outputs[NPU_LOGITS_PORT];
    int64_t step = d->phase == NPU_PREFILL ? 0 : d->index + 1, width = logits->shape.dims[1];
    bool all_ended = true;
    for (int64_t b = 0; b < generation->batch; b++) {
        int32_t *token = &d->tokens[b * generation->new_tokens + step];
        *token = d->lengths[b] ? token[-1] : ((const int32_t *)outputs[NPU_NEXT_IDS_PORT].data)[b];
        if (!d->lengths[b] && is_end(d, *token))
            d->lengths[b] = step + 1;
        all_ended &= d->lengths[b] > 0;
        if (d->logits)
            memcpy(d->logits + (b * generation->new_tokens + step) * width,
                   (const float *)logits->data + b * width, (size_t)width * sizeof(float));
    }
    if (all_ended)
        d->step_count = step + 1;
}

static void record_call(npu_scope *scope, const driver *d, const npu_call *call)
{
    npu_writer writer = {0};
    for (size_t i = 0; i < call->profile.region_count; i++) {
        npu_put_varint(&writer, call->regions[i].macs);
        npu_put_varint(&writer, call->regions[i].compulsory_bytes);
        npu_least_work_write(&writer, &call->regions[i].least);
    }
    npu_bytes notes;
    notes.data = npu_writer_finish(&writer, &notes.size, scope->arena);
    if (!notes.data)
        npu_throw_memory(scope);
    npu_recorder_end_call(d->asked->recorder, notes);
}

typedef struct {
    const driver *d;
    npu_event_cache *events;
} logging;

static void log_call(npu_scope *scope, void *user)
{
    logging *job = user;
    const driver *d = job->d;
    npu_call_log *log = d->options.generation.log;
    job->events = npu_event_cache_new(scope);
    log->counts[d->phase] = call_count(d);
    NPU_PUSH(scope, &log->calls,
             (npu_logged_call){d->phase, d->index, job->events,
                               d->asked->program->phases[d->phase]->timed.info.region_count});
}

/* NULL unless the caller keeps the calls' events. */
static npu_event_cache *cache_for_call(npu_scope *scope, const driver *d)
{
    logging job = {.d = d};
    if (d->options.generation.log)
        npu_check(scope,
                  npu_scope_run(d->options.generation.log->arena, scope->err, log_call, &job));
    return job.events;
}

static npu_call execute_call(npu_scope *scope, driver *d)
{
    gpnpu_program *phase = d->asked->program->phases[d->phase];
    if (phase->skipped.periods && !npu_may_skip_work(&d->options))
        npu_throw(scope, NPU_ERR_INVALID,
                  "%s was compiled for a timing-only generation, which skips layers; compile it "
                  "again with this run's options",
                  phase->model->source);
    npu_binding *bindings = bind_call(scope, d, &phase->timed);
    npu_execution done = npu_execute(
        scope, &(npu_ready_run){&phase->timed, d->asked->hw, bindings, &d->options, with_weights, d,
                                .cache = cache_for_call(scope, d), .recorder = d->asked->recorder,
                                .resident = &d->resident});
    d->result.skipped_data &= done.skipped_data;
    if (done.outputs && npu_may_have_lost_halves(phase, done.made_infinite_half, done.outputs))
        check_halves(scope, d, phase, bindings);
    if (done.outputs && (d->phase == NPU_DECODE || d->index == call_count(d) - 1))
        take_tokens(d, done.outputs);
    npu_add_skipped_layers(scope, &done.profile, phase->skipped);
    d->result.skipped_layers[d->phase] = (int64_t)phase->skipped.periods * phase->skipped.layers;
    npu_program_info info = phase->timed.info;
    npu_region_info *regions = npu_copy(scope, info.regions, info.region_count, sizeof *regions);
    npu_ir_work_at(phase->graph, regions, past_length(d));
    info.regions = regions;
    return (npu_call){d->phase, done.profile,
                      .regions = npu_with_executed_macs(scope, info, &done.profile).regions};
}

static _Noreturn void refuse_trace(npu_scope *scope, const driver *d)
{
    npu_throw(scope, NPU_ERR_INVALID,
              "%s: the trace's calls are not those of its generation; record it again",
              d->asked->program->model->source);
}

static npu_call replay_call(npu_scope *scope, driver *d)
{
    const gpnpu_model *model = d->asked->program->model;
    npu_check_in(scope, npu_trace_next_call(&d->traced, model->trace, scope->arena, scope->err),
                 model->source);
    npu_program part = {.info = model->compiled->info};
    size_t first = d->phase == NPU_PREFILL ? 0 : d->generation->prefill_regions;
    part.info.region_count =
        d->phase == NPU_PREFILL ? d->generation->prefill_regions : part.info.region_count - first;
    npu_region_info *regions =
        npu_copy(scope, part.info.regions + first, part.info.region_count, sizeof *regions);
    part.info.regions = regions;
    npu_reader notes = npu_reader_of(d->traced.notes.data, d->traced.notes.size);
    for (size_t i = 0; i < part.info.region_count; i++) {
        regions[i].macs = npu_get_varint(&notes);
        regions[i].compulsory_bytes = npu_get_varint(&notes);
        regions[i].least = npu_least_work_read(&notes);
    }
    if (!d->traced.size || notes.failed || notes.left)
        refuse_trace(scope, d);
    npu_execution done = npu_execute(
        scope, &(npu_ready_run){&part, d->asked->hw, .options = &d->options, .trace = &d->traced,
                                .source = model->source, .recorder = d->asked->recorder,
                                .resident = &d->resident});
    return (npu_call){d->phase, done.profile, .regions = regions};
}

static npu_call simulate_call(npu_scope *scope, void *user, int64_t index)
{
    driver *d = user;
    d->index = index;
    note_progress(d, &(gpnpu_progress){.total = 1});
    npu_call call =
        d->asked->program->model->trace ? replay_call(scope, d) : execute_call(scope, d);
    if (d->options.trace)
        record_call(scope, d, &call);
    npu_gate_unused(&d->power, d->asked->hw, &d->asked->program->timed.info.summary, &call.profile);
    npu_call_measure(&call, past_length(d) + call_tokens(d), d->asked->hw, &d->power);
    call.step.simulated = !d->result.skipped_layers[d->phase];
    return call;
}

/* ---- All of them ---- */

bool npu_may_skip_calls(const gpnpu_program *program, const gpnpu_options *options)
{
    return npu_may_skip_work(options) && !program->generation->every_step && !program->model->trace;
}

/* Leaves `index` at the last call that it has added. */
static void add_next_calls(npu_scope *scope, void *user)
{
    driver *d = user;
    npu_call call = simulate_call(scope, d, d->index);
    npu_tally_add(scope, d->result.tally, &call);
    if (d->index || !npu_may_skip_calls(d->asked->program, d->asked->options) ||
        !npu_is_long_series(&call, call_count(d)))
        return;
    *(d->phase == NPU_PREFILL ? &d->result.skipped_chunks : &d->result.skipped_steps) =
        npu_sample_series(
            scope, &(npu_call_series){simulate_call, d, call_count(d), d->result.tally}, &call);
    d->index = call_count(d) - 1;
}

static void run_phases(npu_scope *scope, void *user)
{
    driver *d = user;
    for (d->phase = NPU_PREFILL; d->phase < NPU_PHASES; d->phase++) {
        npu_resident_free(&d->resident);
        d->resident.state = d->state;
        for (d->index = 0; d->index < call_count(d); d->index++)
            npu_check(scope, npu_scope_run(NULL, scope->err, add_next_calls, d));
    }
}

static int32_t *seeded_tokens(npu_scope *scope, const driver *d, int64_t each, size_t stream)
{
    int64_t count = d->generation->batch * each;
    npu_ir_constant *ids =
        npu_ir_constant_seeded(scope, NPU_I32, count, npu_input_seed(d->options.seed, stream), 0,
                               (double)(d->generation->vocabulary - 1));
    return npu_copy(scope, npu_ir_constant_bytes(scope, ids), (size_t)count, sizeof(int32_t));
}

/* With DRAM, the rows of the embedding that a step reads bear on its cycles. */
static void follow_record(driver *d, const npu_record *record)
{
    const npu_generation *generation = d->generation;
    d->step_count = npu_min((int64_t)record->step_count, generation->new_tokens);
    int64_t step = 0;
    for (const npu_token_record *t = record->tokens; t < record->tokens + record->token_count;
         t++) {
        step = t > record->tokens && t[-1].sequence == t->sequence ? step + 1 : 0;
        bool is_last =
            t + 1 == record->tokens + record->token_count || t[1].sequence != t->sequence;
        for (int64_t i = step; t->sequence < (uint64_t)generation->batch && i < d->step_count &&
                               (i == step || is_last);
             i++)
            d->tokens[(int64_t)t->sequence * generation->new_tokens + i] = (int32_t)t->token;
    }
}

static void prepare_tokens(npu_scope *scope, driver *d)
{
    const npu_generation *generation = d->generation;
    const npu_tensor *given = &d->asked->prompt->tensor;
    d->prompt = seeded_tokens(scope, d, generation->prompt_tokens, 0);
    if (given->data) {
        npu_check_tokens(scope, generation, given, "the prompt");
        npu_convert_elements(d->prompt, NPU_I32, given->data, given->type,
                             npu_shape_count(&given->shape));
    }
    d->tokens = seeded_tokens(scope, d, generation->new_tokens, 1);
    d->lengths = NPU_NEW(scope, int64_t, (size_t)generation->batch);
    if (d->options.generation.recalled)
        follow_record(d, d->options.generation.recalled);
    const npu_shape *logits =
        &d->asked->program->phases[NPU_PREFILL]->timed.outputs[NPU_LOGITS_PORT].shape;
    if (d->options.generation.keeps_logits && !d->options.timing_only)
        d->logits = npu_alloc(scope, (size_t)npu_shape_count(logits),
                              (size_t)generation->new_tokens * sizeof(float));
}

/* One that ended early has fewer steps than it was asked for. */
static void count_traced_steps(npu_scope *scope, driver *d)
{
    const gpnpu_model *model = d->asked->program->model;
    npu_trace call = {0};
    int64_t steps = -call_count(d);
    for (bool more = true; more; more = call.size, steps++) {
        npu_arena notes = {0};
        npu_status status = npu_trace_next_call(&call, model->trace, &notes, scope->err);
        npu_arena_free(&notes);
        npu_check_in(scope, status, model->source);
    }
    if (steps < 1 || steps > d->step_count)
        refuse_trace(scope, d);
    d->step_count = steps;
}

static void gather_outputs(npu_scope *scope, driver *d)
{
    int64_t batch = d->generation->batch, asked = d->generation->new_tokens;
    npu_generated *result = &d->result;
    result->tokens = NPU_NEW(scope, npu_token_record, (size_t)(batch * d->step_count));
    for (int64_t b = 0; b < batch; b++)
        for (int64_t i = 0; i < (d->lengths[b] ? d->lengths[b] : d->step_count); i++)
            result->tokens[result->token_count++] =
                (npu_token_record){(uint64_t)b, (uint64_t)d->tokens[b * asked + i]};
    int64_t *ids = NPU_NEW(scope, int64_t, (size_t)(batch * asked));
    npu_convert_elements(ids, NPU_I64, d->tokens, NPU_I32, batch * asked);
    const npu_shape *logits =
        &d->asked->program->phases[NPU_PREFILL]->timed.outputs[NPU_LOGITS_PORT].shape;
    result->outputs[0] = (npu_tensor){"tokens", NPU_I64, {2, {batch, asked}}, ids};
    result->outputs[1] =
        (npu_tensor){"logits", NPU_F32, {3, {batch, asked, logits->dims[1]}}, d->logits};
    result->output_count = d->logits ? 2 : 1;
    for (size_t i = 0; i < result->output_count; i++)
        npu_trim_output(scope, &result->outputs[i], 1, &(int32_t){(int32_t)d->step_count});
}

npu_generated npu_run_generation(npu_scope *scope, const npu_generation_request *request)
{
    const gpnpu_program *program = request->program;
    const gpnpu_options *options = request->options;
    driver *d = NPU_NEW(scope, driver, 1);
    *d = (driver){request, program->generation, *options, .result.skipped_data = true,
                  .step_count = program->generation->new_tokens};
    gpnpu_options_set_progress(&d->options, options->on_progress ? note_progress : NULL, d);
    npu_power_model_init(&d->power, request->hw, options->coefficients);
    if (program->model->trace)
        count_traced_steps(scope, d);
    else
        prepare_tokens(scope, d);
    npu_program_info info = program->timed.info;
    info.hw = *request->hw;
    d->result.tally = npu_tally_new(scope, d->generation, &info);
    if (options->trace)
        npu_recorder_begin(scope, request->recorder, options->trace, &program->timed, request->hw,
                           npu_generation_notes(scope, d->generation));
    size_t state_bytes = options->timing_only ? 0 : d->generation->kv_bytes;
    if (state_bytes && !(d->state = npu_pages_map(state_bytes)))
        npu_throw(scope, NPU_ERR_HOST, "the host has no room for a cache of %zu bytes",
                  state_bytes);
    npu_status status = npu_scope_run(NULL, scope->err, run_phases, d);
    npu_resident_free(&d->resident);
    npu_pages_unmap(d->state, state_bytes);
    npu_check(scope, status);
    if (!options->timing_only)
        gather_outputs(scope, d);
    return d->result;
}
