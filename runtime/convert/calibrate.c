#include "runtime/convert/calibrate.h"

#include "compiler/convert/interface.h"
#include "compiler/ir/interpret.h"
#include "runtime/convert/samples.h"
#include "runtime/custom/on_device.h"
#include "runtime/interpret.h"

enum { LISTED_TENSORS = 8 };

typedef struct {
    npu_conversion *plan;
    npu_prepared *prepared;
    const gpnpu_options *options;
    npu_image_settings image;
    npu_shape *shapes;       /* by input */
    npu_string_list missing; /* the sources that the range file lacks */
    npu_observer **observers;
    const npu_onnx_model *exposed; /* with those as further outputs */
    npu_samples samples;
    size_t current;
} calibration;

static void read_range_file(npu_scope *scope, calibration *c, const npu_range_file *file)
{
    for (size_t i = 0; i < c->plan->sources.count; i++) {
        const npu_survey_tensor *source = c->plan->sources.items[i];
        const npu_interval *range = file ? npu_names_find(&file->by_name, source->name) : NULL;
        if (range)
            npu_conversion_set_range(c->plan, source, *range);
        else
            NPU_PUSH(scope, &c->missing, source->name);
    }
}

static npu_string_list unknown_names(npu_scope *scope, const calibration *c,
                                     const npu_range_file *file)
{
    npu_string_list unknown = {0};
    for (size_t i = 0; i < file->names.count; i++)
        if (!npu_names_find(&c->plan->survey->by_name, file->names.items[i]))
            NPU_PUSH(scope, &unknown, file->names.items[i]);
    return unknown;
}

static const char *quoted(npu_scope *scope, npu_string_list names)
{
    npu_text text = {.scope = scope};
    for (size_t i = 0; i < names.count && i < LISTED_TENSORS; i++)
        npu_text_printf(&text, "%s'%s'", i ? ", " : "", names.items[i]);
    if (names.count > LISTED_TENSORS)
        npu_text_printf(&text, " and %zu more", names.count - LISTED_TENSORS);
    return npu_text_string(&text);
}

static void report_on_file(npu_scope *scope, const calibration *c, const npu_range_file *file)
{
    npu_string_list unknown = unknown_names(scope, c, file);
    const char *extra =
        npu_format(scope, "it gives ranges for %s, which the model lacks", quoted(scope, unknown));
    if (c->missing.count && !c->samples.count)
        npu_throw(scope, NPU_ERR_INVALID,
                  "%s lacks the range of %s; add %s, or --calibration inputs%s%s", file->path,
                  quoted(scope, c->missing), c->missing.count > 1 ? "those" : "it",
                  unknown.count ? "; " : "", unknown.count ? extra : "");
    if (unknown.count)
        NPU_PUSH(scope, &c->prepared->notices, npu_format(scope, "%s: %s", file->path, extra));
    if (c->missing.count)
        NPU_PUSH(scope, &c->prepared->notices,
                 npu_format(scope, "%s lacks the range of %s; calibration gives it", file->path,
                            quoted(scope, c->missing)));
    else if (c->samples.count || c->options->conversion.percentile > 0)
        NPU_PUSH(scope, &c->prepared->notices,
                 npu_format(scope, "%s gives every range, so nothing is calibrated", file->path));
}

/* Without a sample of its own, an input has the run's shape. It has the run's value too if others
 * have samples, or if that decides a shape. */
static npu_binding bind_sample(npu_scope *scope, const calibration *c, size_t input)
{
    const npu_series *series = &c->samples.series[input];
    npu_tensor wanted = c->prepared->declared[input];
    npu_binding own = c->prepared->bindings[input];
    if (!series->count) {
        own.tensor.shape = c->shapes[input];
        if (!c->samples.count && !c->plan->survey->inputs[input]->decides_shape)
            own.tensor.data = NULL;
        return own;
    }
    const npu_sample *sample = &series->items[c->current];
    npu_given given = {NPU_GIVEN_TENSOR, sample->tensor, .origin = sample->origin};
    if (!sample->tensor.data) {
        given = npu_read_given(scope, sample->origin);
        wanted.shape = c->shapes[input];
    }
    given.tensor.name = NULL;
    gpnpu_inputs one = {.given = {&given, 1, 1}, .image = c->image};
    return *npu_bind_inputs(scope, &one, &wanted, 1);
}

static void observe_sample(npu_scope *scope, void *user)
{
    const calibration *c = user;
    size_t count = c->prepared->input_count;
    npu_binding *bindings = NPU_NEW(scope, npu_binding, count);
    npu_tensor *tensors = NPU_NEW(scope, npu_tensor, count);
    for (size_t i = 0; i < count; i++) {
        bindings[i] = bind_sample(scope, c, i);
        tensors[i] = bindings[i].tensor;
    }
    npu_onnx_options import = {tensors,
                               count,
                               .random_weights = c->options->random_weights,
                               .seed = c->options->seed,
                               .narrows_float64 = c->prepared->import.narrows_float64,
                               .custom = c->prepared->import.custom};
    npu_ir_graph *graph = npu_onnx_import(scope, c->exposed, &import);
    void **data = npu_interpreter_data(scope, graph, bindings, c->options->seed);
    if (npu_ir_can_interpret(graph->ops.items, graph->ops.count))
        npu_ir_interpret(scope, graph, data);
    else
        npu_compute_on_device(scope, graph, data, c->options);
    const npu_ir_port *ports = graph->outputs.items + graph->outputs.count - c->missing.count;
    for (size_t i = 0; i < c->missing.count; i++) {
        const npu_ir_buffer *buffer = &graph->buffers.items[ports[i].buffer];
        npu_observe(c->observers[i], buffer->type, data[ports[i].buffer], buffer->count);
    }
}

static void note_seeded_inputs(npu_scope *scope, const calibration *c)
{
    npu_string_list seeded = {0};
    for (size_t i = 0; i < c->prepared->input_count; i++)
        if (!c->samples.series[i].count && !c->prepared->bindings[i].tensor.data)
            NPU_PUSH(scope, &seeded, c->prepared->declared[i].name);
    if (!c->samples.count)
        NPU_PUSH(scope, &c->prepared->notices,
                 "the int8 ranges come from seeded inputs, so timing holds but accuracy does not; "
                 "give --calibration or --trange-file");
    else if (seeded.count)
        NPU_PUSH(scope, &c->prepared->notices,
                 npu_format(scope,
                            "calibration has no samples of %s and used seeded ones, so accuracy "
                            "may not hold",
                            quoted(scope, seeded)));
}

static void calibrate(npu_scope *scope, calibration *c)
{
    double percentile = c->options->conversion.percentile;
    c->observers = NPU_NEW(scope, npu_observer *, c->missing.count);
    for (size_t i = 0; i < c->missing.count; i++)
        c->observers[i] = npu_observer_new(scope, percentile > 0 ? percentile : 100);
    c->exposed =
        npu_model_with_outputs(scope, c->prepared->onnx, c->missing.items, c->missing.count);
    do {
        npu_check_in(scope, npu_scope_run(NULL, scope->err, observe_sample, c), "calibration");
    } while (++c->current < c->samples.count);
    for (size_t i = 0; i < c->missing.count; i++)
        npu_conversion_set_range(c->plan,
                                 npu_names_find(&c->plan->survey->by_name, c->missing.items[i]),
                                 npu_observed_range(c->observers[i]));
    note_seeded_inputs(scope, c);
}

void npu_find_ranges(npu_scope *scope, npu_conversion *plan, npu_prepared *prepared,
                     const gpnpu_inputs *inputs, const gpnpu_options *options)
{
    const npu_range_file *file = options->conversion.ranges;
    calibration c = {plan, prepared, options, inputs ? inputs->image : (npu_image_settings){0},
                     .shapes = NPU_NEW(scope, npu_shape, prepared->input_count)};
    for (size_t i = 0; i < prepared->input_count; i++)
        c.shapes[i] = plan->survey->inputs[i]->shape;
    c.samples = npu_gather_samples(scope, prepared, c.shapes, &options->conversion);
    read_range_file(scope, &c, file);
    if (file)
        report_on_file(scope, &c, file);
    if (c.missing.count)
        calibrate(scope, &c);
}
