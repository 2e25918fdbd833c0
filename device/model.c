#include "device/model.h"

#include <string.h>

#include "device/call.h"
#include "runtime/model/built_model.h"
#include "runtime/options/options.h"
#include "runtime/seeded.h"

typedef struct {
    gpnpu_device *device;
    const char *source;
    const gpnpu_inputs *shapes;
    const gpnpu_options *options;
    npu_graph_recipe *recipe;
    const void *arguments;

    gpnpu_device_model *model;
    const gpnpu_model *source_model;
} loading;

static void destroy_model(void *object)
{
    gpnpu_device_model *model = object;
    npu_arena_free(&model->program.arena);
    gpnpu_model_free(model->opened);
}

static void begin_model(npu_scope *scope, loading *call)
{
    call->model = NPU_NEW_COUNTED(scope, gpnpu_device_model);
    call->model->counted.destroy = destroy_model;
    call->model->device = npu_hold(scope, call->model, call->device);
}

static void compile(npu_scope *scope, void *user)
{
    const loading *call = user;
    npu_hw one_core = call->device->hw;
    one_core.structure.num_cores = 1;
    npu_program_make(scope, &call->model->program, call->source_model, &one_core, call->shapes,
                     npu_options_or_default(call->options), NULL);
    call->device->compilations++;
}

static void in_program_arena(npu_scope *scope, npu_api_body *body, loading *call)
{
    npu_check(scope, npu_scope_run(&call->model->program.arena, scope->err, body, call));
}

/* Compares with a copy that has only what applies, so that a new option is refused unless listed.
 */
static void check_options(npu_scope *scope, const gpnpu_options *given)
{
    gpnpu_options applied;
    memset(&applied, 0, sizeof applied);
    applied.arena = given->arena;
    applied.given = given->given;
    applied.sources = given->sources;
    applied.batch_size = given->batch_size;
    applied.disable_prefetch = given->disable_prefetch;
    applied.random_weights = given->random_weights;
    applied.seed = given->seed;
    applied.has_seed = given->has_seed;
    applied.as_compiled = given->as_compiled;
    memcpy(&applied.conversion, &given->conversion, sizeof applied.conversion);
    if (memcmp((const char *)&applied, (const char *)given, sizeof applied) != 0)
        npu_throw(scope, NPU_ERR_UNSUPPORTED,
                  "a device's model takes only the options batch_size, disable_prefetch, "
                  "random_weights, seed, as_compiled, and those that change a model, such as "
                  "precision");
}

static void *load(npu_scope *scope, const void *arguments)
{
    loading call = *(const loading *)arguments;
    check_options(scope, npu_options_or_default(call.options));
    begin_model(scope, &call);
    gpnpu_error cause;
    npu_check_call(scope, gpnpu_model_open(&call.model->opened, call.source, &cause), &cause);
    call.source_model = call.model->opened;
    npu_refuse_workload(scope, call.source_model, "a job");
    if (call.source_model->trace || call.source_model->stand_alone)
        npu_throw(
            scope, NPU_ERR_UNSUPPORTED,
            "%s is not a model; expected an ONNX or TFLite file, a compiled model or zoo:NAME",
            call.source);
    if (call.source_model->compiled && call.source_model->compiled->info.steady_state)
        npu_throw(scope, NPU_ERR_UNSUPPORTED,
                  "%s: a job starts with an empty OCM; compile it without --steady-state",
                  call.source);
    in_program_arena(scope, compile, &call);
    npu_refuse_foreign_ranges(scope, &call.model->program, NULL,
                              npu_options_or_default(call.options));
    return call.model;
}

gpnpu_status gpnpu_device_model_load(gpnpu_device_model **out, gpnpu_device *device,
                                     const char *source, const gpnpu_inputs *shapes,
                                     const gpnpu_options *options, gpnpu_error *err)
{
    gpnpu_status status;
    loading call = {.device = device, .source = source, .shapes = shapes, .options = options};
    *out = npu_device_make(&status, device, load, &call, err);
    return status;
}

void gpnpu_device_model_free(gpnpu_device_model *model)
{
    npu_release(model);
}

const gpnpu_program *gpnpu_device_model_program(const gpnpu_device_model *model)
{
    return &model->program;
}

static void build(npu_scope *scope, void *user)
{
    loading *call = user;
    npu_graph *graph = npu_graph_new(scope, "", NPU_BUILT_OPSET);
    gpnpu_model *model = NPU_NEW(scope, gpnpu_model, 1);
    graph->name = call->recipe(graph, call->arguments);
    npu_model_set_built(scope, model, graph);
    call->source_model = model;
}

gpnpu_device_model *npu_built_model(npu_scope *scope, gpnpu_device *device,
                                    npu_graph_recipe *recipe, const void *arguments)
{
    loading call = {.device = device, .recipe = recipe, .arguments = arguments};
    begin_model(scope, &call);
    in_program_arena(scope, build, &call);
    gpnpu_device_model **cache = device->cache;
    size_t place = 0;
    while (place < NPU_CACHED_MODELS && cache[place] &&
           cache[place]->program.model->graph->header.hash != call.source_model->graph->header.hash)
        place++;
    if (place == NPU_CACHED_MODELS || !cache[place]) {
        in_program_arena(scope, compile, &call);
        place -= place == NPU_CACHED_MODELS;
        npu_release(cache[place]);
        cache[place] = npu_retain(call.model);
    }
    gpnpu_device_model *model = cache[place];
    memmove(cache + 1, cache, place * sizeof(gpnpu_device_model *));
    return npu_borrow(scope, cache[0] = model);
}
