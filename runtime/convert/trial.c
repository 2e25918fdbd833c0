#include "runtime/convert/trial.h"

#include "compiler/convert/conversion.h"
#include "runtime/execute/ports.h"

npu_trial npu_trial_begin(npu_scope *scope, npu_prepared *prepared, const gpnpu_inputs *inputs,
                          const gpnpu_options *options)
{
    npu_trial t = {prepared, prepared->compilation->plan->graph, options,
                   inputs ? inputs->image : (npu_image_settings){0},
                   .shapes = NPU_NEW(scope, npu_shape, prepared->input_count)};
    for (size_t i = 0; i < prepared->input_count; i++)
        t.shapes[i] = t.graph->inputs.items[i]->shape;
    t.samples = npu_gather_samples(scope, prepared, t.shapes, &options->conversion);
    return t;
}

/* Without a sample of its own, an input has the run's shape and value. */
static npu_binding bind_sample(npu_scope *scope, const npu_trial *t, size_t input)
{
    const npu_series *series = &t->samples.series[input];
    npu_tensor wanted = t->prepared->declared[input];
    npu_binding own = t->prepared->bindings[input];
    if (!series->count) {
        own.tensor.shape = t->shapes[input];
        return own;
    }
    const npu_sample *sample = &series->items[t->current];
    npu_given given = {NPU_GIVEN_TENSOR, sample->tensor, .origin = sample->origin};
    if (!sample->tensor.data) {
        given = npu_read_given(scope, sample->origin);
        wanted.shape = t->shapes[input];
    }
    given.tensor.name = NULL;
    gpnpu_inputs one = {.given = {&given, 1, 1}, .image = t->image};
    return *npu_bind_inputs(scope, &one, &wanted, 1);
}

static void **load(npu_scope *scope, const npu_trial *t, const npu_graph *model,
                   npu_string_list ignored, npu_string_list shown, npu_ir_graph **graph)
{
    size_t count = t->prepared->input_count;
    npu_binding *bindings = NPU_NEW(scope, npu_binding, count);
    npu_tensor *tensors = NPU_NEW(scope, npu_tensor, count);
    for (size_t i = 0; i < count; i++) {
        bindings[i] = bind_sample(scope, t, i);
        tensors[i] = bindings[i].tensor;
    }
    npu_compile_options options = t->prepared->compilation->options;
    options.inputs = tensors;
    options.input_count = count;
    options.batch_size = options.decoding.tokens = 0;
    options.keeps_branches |= !t->graph->chosen_by_input;
    options.precision = options.kv_precision = NPU_NO_TYPE;
    options.weight_block = options.weight_bits = 0;
    options.quantized_io = false;
    options.directives.count = 0;
    options.ignored = ignored;
    options.extra_outputs.count = 0;
    *graph = npu_compile_showing(scope, model, &options, shown);
    return npu_interpreter_data(scope, *graph, bindings, t->options->seed);
}

bool npu_trial_has_data(const npu_trial *t, size_t input)
{
    return t->samples.series[input].count || t->prepared->bindings[input].tensor.data;
}

bool npu_trial_has_real_inputs(const npu_trial *t)
{
    for (size_t i = 0; i < t->prepared->input_count; i++)
        if (!npu_trial_has_data(t, i) && npu_shape_count(&t->shapes[i]))
            return false;
    return true;
}

void npu_trial_use_own_inputs(npu_scope *scope, npu_trial *t, const gpnpu_inputs *inputs)
{
    const npu_prepared *p = t->prepared;
    t->samples = p->is_repeated
                     ? npu_samples_of_batch(scope, p, inputs, t->options->batch_size)
                     : (npu_samples){NPU_NEW(scope, npu_series, p->input_count), .count = 0};
}

void **npu_trial_load_float(npu_scope *scope, const npu_trial *t, npu_string_list shown,
                            npu_ir_graph **graph)
{
    return load(scope, t, t->prepared->compilation->source, t->options->conversion.ignored, shown,
                graph);
}

void **npu_trial_load(npu_scope *scope, const npu_trial *t, const npu_graph *converted,
                      npu_ir_graph **graph)
{
    return load(scope, t, converted, (npu_string_list){0}, (npu_string_list){0}, graph);
}

void npu_trial_each(npu_scope *scope, npu_trial *t, const char *activity,
                    void (*visit)(npu_scope *, void *), void *user)
{
    t->current = 0;
    do {
        npu_report_progress(t->options, activity, t->current, t->samples.count, "samples");
        npu_check_in(scope, npu_scope_run(NULL, scope->err, visit, user), "calibration");
    } while (++t->current < t->samples.count);
}
