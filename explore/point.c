#include "explore/point.h"

#include <stdlib.h>

#include "runtime/options/run_settings.h"

typedef struct {
    const gpnpu_sweep *sweep;
    npu_sweep_model *model;
    npu_point_plan *plan;
    const npu_known_points *known;
    npu_point_result *result;
    npu_hw hw;
} evaluation;

void npu_point_plan_release(npu_point_plan *plan)
{
    if (!plan->is_identifier)
        gpnpu_program_free(plan->program);
    plan->is_identifier = false;
    if (plan->events)
        npu_recording_free(&plan->events->recording);
    free(plan->events);
    free(plan->failure);
    plan->events = NULL;
    plan->program = NULL;
    plan->failure = NULL;
}

void npu_count_failure(gpnpu_sweep_progress *progress, gpnpu_error *first, const char *reason)
{
    if (progress->failed++)
        return;
    npu_error cause;
    npu_api_result(npu_fail(&cause, NPU_ERR_INVALID, "%s", reason), &cause, first);
    progress->first_failure = first->message;
}

static bool find_in_store(const npu_known_points *known, npu_record *record)
{
    record->id = (uint64_t)npu_find_known_point(known, npu_point_identity(record));
    return record->id != 0;
}

static void compile(npu_scope *scope, void *user)
{
    const evaluation *job = user;
    if (job->model->error)
        npu_throw(scope, NPU_ERR_UNSUPPORTED, "%s", job->model->error);
    npu_program_make(scope, job->plan->program, job->model->model, &job->hw, job->model->inputs,
                     job->model->options, &job->model->shared);
}

static npu_status compile_once(evaluation *job, npu_error *err)
{
    npu_point_plan *plan = job->plan;
    if (plan->failure) {
        *err = *plan->failure;
        return err->status;
    }
    if (plan->program)
        return NPU_OK;
    plan->program = calloc(1, sizeof *plan->program);
    if (!plan->program)
        return npu_fail_memory(err);
    plan->events = plan->is_shared ? calloc(1, sizeof *plan->events) : NULL;
    if (npu_scope_run(&plan->program->arena, err, compile, job) == NPU_OK) {
        plan->is_identifier = job->known->count &&
                              atomic_compare_exchange_strong(
                                  &job->model->identifier, &(gpnpu_program *){NULL}, plan->program);
        return NPU_OK;
    }
    npu_point_plan_release(plan);
    plan->failure = malloc(sizeof *plan->failure);
    if (plan->failure)
        *plan->failure = *err;
    return err->status;
}

/* A point's key does not depend on the hardware that `program` was made for. */
static bool is_stored(npu_scope *scope, const evaluation *job, gpnpu_program *program)
{
    npu_record *record = &job->result->record;
    *record = npu_identify_run(scope, program, &job->hw, job->model->inputs, job->model->options);
    return find_in_store(job->known, record);
}

static void measure(npu_scope *scope, void *user)
{
    evaluation *job = user;
    const gpnpu_sweep *sweep = job->sweep;
    npu_record *record = &job->result->record;
    npu_check(scope, npu_sweep_hardware(&job->hw, sweep, job->result->point, scope->err));
    gpnpu_program *identifier = job->model->identifier;
    if (identifier && is_stored(scope, job, identifier))
        return;
    pthread_mutex_lock(&job->plan->lock);
    npu_status status = compile_once(job, scope->err);
    pthread_mutex_unlock(&job->plan->lock);
    npu_check(scope, status);
    gpnpu_program *program = job->plan->program;
    if (job->known->count && !identifier && is_stored(scope, job, program))
        return;
    program = npu_program_on(scope, program, &job->hw, job->model->inputs, job->model->options);
    *record = npu_time_program(scope, program, &job->hw, job->model->inputs, job->model->options,
                               program->candidates ? NULL : job->plan->events);
}

/* A failed point is always tried again, since its cause may be gone, but is stored only once. */
static void record_failure(npu_scope *scope, void *user)
{
    const evaluation *job = user;
    const gpnpu_model *model = job->model->model;
    const gpnpu_options *options = job->model->options;
    const npu_ir_graph *graph = job->model->shared.graph;
    npu_program_info info = {.batch_size = graph ? graph->batch_size : 1};
    if (model->compiled) {
        info = model->compiled->info;
    } else {
        info.model_name = model->workload ? model->workload->name : model->graph->name;
        info.model_hash =
            model->workload ? job->model->shared.workload_hash : model->graph->header.hash;
    }
    npu_run_identity identity = {
        .model_path = model->source,
        .version = gpnpu_version(),
        .tag = options->tag,
        .info = &info,
        .hw = &job->hw,
        .data_hash = job->model->variant,
        .prompt_tokens = (uint64_t)options->generation.prompt_tokens,
        .new_tokens = (uint64_t)options->generation.new_tokens,
        .settings = options->settings,
        .options = npu_with_run_options(
            scope, npu_keep_compile_options(scope, options, job->model->inputs), options)};
    npu_record *record = &job->result->record;
    npu_record_begin(scope, record, &identity);
    record->error = npu_valid_utf8(scope, scope->err->message);
    find_in_store(job->known, record);
}

npu_status npu_evaluate_point(npu_point_result *result, const gpnpu_sweep *sweep,
                              npu_point_plan *plan, const npu_known_points *known, npu_error *err)
{
    evaluation job = {sweep, &sweep->models.items[result->point->model], plan, known,
                      .result = result};
    npu_status status = npu_scope_run(&result->arena, err, measure, &job);
    if (status == NPU_OK || status == NPU_ERR_HOST || status == NPU_ERR_INTERRUPTED)
        return status;
    return npu_scope_run(&result->arena, err, record_failure, &job);
}
