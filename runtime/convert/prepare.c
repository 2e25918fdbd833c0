#include "runtime/convert/prepare.h"

#include "compiler/ir/batch.h"
#include "compiler/ir/serialize.h"
#include "runtime/convert/calibrate.h"
#include "runtime/convert/channels.h"
#include "runtime/convert/notices.h"
#include "runtime/convert/samples.h"

static bool calibrates(const npu_conversion_settings *settings)
{
    return settings->calibration.count || settings->samples.count;
}

/* The key of a setting that only int8 uses, or NULL. */
static const char *range_option(const npu_conversion_settings *settings)
{
    return settings->ranges           ? "trange_file"
           : calibrates(settings)     ? "calibration"
           : settings->percentile > 0 ? "calibration_method"
                                      : NULL;
}

static const char *conversion_option(const npu_conversion_settings *settings)
{
    return settings->precision             ? "precision"
           : settings->weight_block        ? "weight_block"
           : settings->kv_precision        ? "kv_precision"
           : settings->quantized_io        ? "quantized_io"
           : settings->directives.count    ? "directives"
           : settings->custom.ops.count    ? "custom_ops"
           : settings->custom.claims.count ? "ccl_op_nodes"
           : settings->size_limits.count   ? "max_size"
           : settings->ignored.count       ? "io_to_ignore"
           : settings->extra_outputs.count ? "extra_output"
                                           : range_option(settings);
}

static _Noreturn void refuse_compiled(npu_scope *scope, const gpnpu_model *model, const char *what)
{
    npu_throw(scope, NPU_ERR_UNSUPPORTED, "%s is compiled, and %s needs the ONNX model",
              model->source, what);
}

static bool has_image(const gpnpu_inputs *inputs)
{
    for (size_t i = 0; i < inputs->given.count; i++)
        if (inputs->given.items[i].kind == NPU_GIVEN_IMAGE)
            return true;
    return false;
}

void npu_check_options_apply(npu_scope *scope, const gpnpu_model *model, const gpnpu_inputs *inputs,
                             const gpnpu_options *options)
{
    const npu_conversion_settings *settings = &options->conversion;
    if (model->compiled && conversion_option(settings))
        refuse_compiled(scope, model, conversion_option(settings));
    if (inputs && inputs->image.first_set && !has_image(inputs) && !settings->calibration.count)
        npu_throw(scope, NPU_ERR_INVALID, "%s is set, but no input is a PNG or JPEG file",
                  inputs->image.first_set);
}

/* With the claims of the directives. NULL if there is nothing to bind. */
static const npu_custom_ops *custom_ops_of(npu_scope *scope,
                                           const npu_conversion_settings *settings)
{
    npu_custom_ops *all = npu_copy(scope, &settings->custom, 1, sizeof *all);
    all->claims.capacity = all->claims.count; /* so that a push copies them first */
    for (size_t i = 0; i < settings->directives.count; i++) {
        const npu_directive *directive = &settings->directives.items[i];
        if (directive->sets[NPU_SETS_CUSTOM_OP])
            NPU_PUSH(scope, &all->claims,
                     (npu_custom_claim){directive->name, directive->pattern, directive->type,
                                        directive->custom_op, directive->origin});
    }
    return all->ops.count || all->claims.count ? all : NULL;
}

static npu_compilation *begin(npu_scope *scope, const gpnpu_model *model,
                              const gpnpu_options *options, const char *command)
{
    const npu_conversion_settings *settings = &options->conversion;
    npu_refuse_workload(scope, model, command);
    if (!model->graph)
        refuse_compiled(scope, model, command);
    return npu_compilation_new(
        scope, model->graph,
        &(npu_compile_options){
            .batch_size = options->batch_size,
            .random_weights = options->random_weights,
            .seed = options->seed,
            .custom = custom_ops_of(scope, settings),
            .directives = settings->directives,
            .precision = settings->precision,
            .kv_precision = settings->kv_precision,
            .weight_bits = settings->weight_bits,
            .weight_block = settings->weight_block,
            .quantized_io = settings->quantized_io,
            .has_fixed_ranges = settings->ranges || settings->percentile > 0,
            .narrows_float64 = settings->precision && !settings->keeps_float64,
            .decoding = {options->generation.stage.tokens, options->generation.stage.capacity},
            .ignored = settings->ignored,
            .size_limits = settings->size_limits,
            .extra_outputs = settings->extra_outputs});
}

static npu_prepared drop_ports(npu_scope *scope, const gpnpu_model *model,
                               const gpnpu_options *options, const char *command)
{
    npu_compilation *c = begin(scope, model, options, command);
    npu_run_passes(c, "ports");
    return (npu_prepared){c, npu_graph_inputs(scope, c->graph),
                          .input_count = c->graph->inputs.count};
}

static void bind_ports(npu_scope *scope, npu_prepared *p, const gpnpu_inputs *inputs)
{
    p->bindings =
        npu_bind_graph_inputs(scope, inputs, p->declared, p->input_count, p->compilation->source);
    npu_tensor *given = NPU_NEW(scope, npu_tensor, p->input_count);
    p->compilation->options.inputs = given;
    for (size_t i = 0; i < p->input_count; i++)
        if (p->bindings[i].origin)
            given[p->compilation->options.input_count++] = p->bindings[i].tensor;
}

npu_prepared npu_prepare_ports(npu_scope *scope, const gpnpu_model *model,
                               const gpnpu_inputs *inputs, const gpnpu_options *options,
                               const char *command)
{
    npu_prepared p = drop_ports(scope, model, options, command);
    bind_ports(scope, &p, inputs);
    return p;
}

static bool is_for_one_sample(const npu_prepared *p)
{
    for (const npu_tensor *in = p->declared; in < p->declared + p->input_count; in++)
        if (in->shape.rank < 1 || in->shape.dims[0] != 1 || npu_shape_count(&in->shape) < 0)
            return false;
    return p->input_count > 0;
}

npu_prepared npu_prepare_to_run(npu_scope *scope, const gpnpu_model *model,
                                const gpnpu_inputs *inputs, const gpnpu_options *options)
{
    npu_prepared p = drop_ports(scope, model, options, "running");
    p.is_repeated = options->batch_size > 1 && is_for_one_sample(&p);
    if (p.is_repeated)
        p.compilation->options.batch_size = 1;
    bind_ports(scope, &p, p.is_repeated ? NULL : inputs);
    return p;
}

static void note_weights(npu_scope *scope, npu_prepared *prepared)
{
    const npu_graph *source = prepared->compilation->source;
    if (source->header.lacks_weights && !prepared->compilation->options.random_weights)
        npu_throw(scope, NPU_ERR_INVALID, "'%s': %s, or use --random-weights",
                  npu_graph_source(source), source->header.lacks_weights);
    if (source->header.notice)
        NPU_PUSH(scope, &prepared->notices, source->header.notice);
}

void npu_prepare_plan(npu_scope *scope, npu_prepared *prepared, const gpnpu_inputs *inputs,
                      const gpnpu_options *options)
{
    const npu_conversion_settings *settings = &options->conversion;
    note_weights(scope, prepared);
    if (calibrates(settings))
        npu_offer_sample_shapes(scope, prepared, inputs, settings);
    npu_run_passes(prepared->compilation, "plan");
    npu_conversion *plan = prepared->compilation->plan;
    npu_dtype precision = settings->precision;
    bool narrows = plan && plan->assumptions & NPU_IR_HALVES_FIT;
    bool only_calibrates = !settings->ranges && !(settings->percentile > 0);
    bool has_ranges = plan && plan->quantizes;
    bool has_channels = plan && plan->is_by_token && only_calibrates;
    if (has_ranges)
        npu_find_ranges(scope, plan, prepared, inputs, options);
    if (has_channels)
        npu_observe_channels(scope, prepared, inputs, options);
    const char *unused = has_ranges || has_channels ? NULL : range_option(settings);
    if (unused && precision != NPU_I8 && !(only_calibrates && (narrows || precision == NPU_F16)))
        npu_throw(scope, NPU_ERR_INVALID, "%s is for quantizing%s; add --precision int8", unused,
                  settings->weight_bits ? " activations" : "");
    else if (unused && !(only_calibrates && narrows))
        NPU_PUSH(scope, &prepared->notices,
                 npu_format(scope, "nothing is left to quantize, so %s is not used", unused));
    if (narrows)
        npu_fit_halves(scope, plan, prepared, inputs, options);
    if (plan)
        npu_note_conversion(scope, plan, &prepared->notices);
}

/* The given tensors hold the whole batch, so they are checked only now. */
static void repeat_for_batch(npu_scope *scope, npu_ir_graph *graph, const gpnpu_inputs *inputs,
                             int64_t samples)
{
    npu_ir_repeat_for_batch(scope, graph, samples);
    npu_tensor *wanted = NPU_NEW(scope, npu_tensor, graph->inputs.count);
    for (size_t i = 0; i < graph->inputs.count; i++) {
        const npu_ir_port *port = &graph->inputs.items[i];
        wanted[i] = (npu_tensor){port->name, port->type, port->shape, NULL};
    }
    npu_bind_inputs(scope, inputs, wanted, graph->inputs.count);
}

npu_ir_graph *npu_prepare_graph(npu_scope *scope, const gpnpu_model *model,
                                const gpnpu_inputs *inputs, const gpnpu_options *options)
{
    npu_prepared p = npu_prepare_to_run(scope, model, inputs, options);
    npu_prepare_plan(scope, &p, inputs, options);
    npu_ir_graph *graph = npu_compilation_lower(p.compilation);
    for (size_t i = 0; i < p.notices.count; i++)
        NPU_PUSH(scope, &graph->notices, p.notices.items[i]);
    if (p.is_repeated)
        repeat_for_batch(scope, graph, inputs, options->batch_size);
    return graph;
}

static npu_compilation *infer_unconverted(npu_scope *scope, const gpnpu_model *model,
                                          const gpnpu_inputs *inputs, const gpnpu_options *options)
{
    npu_compilation *c = npu_prepare_ports(scope, model, inputs, options, "analyze").compilation;
    c->options.random_weights = true; /* their shapes are enough */
    c->options.precision = c->options.kv_precision = NPU_NO_TYPE;
    c->options.weight_block = 0;
    c->options.directives.count = 0;
    npu_run_passes(c, "infer");
    return c;
}

static void refuse_damaged_weights(const npu_graph *graph)
{
    for (npu_node **node = graph->nodes.items; node < NPU_END(graph->nodes); node++)
        for (npu_edge **input = (*node)->inputs.items; input < NPU_END((*node)->inputs); input++)
            if (*input && (*input)->flaw.status == NPU_ERR_INVALID)
                NPU_INVALID(graph, "'%s': %s node '%s': %s", npu_graph_source(graph), (*node)->type,
                            (*node)->label, (*input)->flaw.message);
}

static void lower(npu_scope *scope, void *compilation)
{
    (void)scope;
    npu_compilation_lower(compilation);
}

/* A few limits show only in lowering, which changes its graph, and so gets another. */
const npu_compilation *npu_prepare_analysis(npu_scope *scope, const gpnpu_model *model,
                                            const gpnpu_inputs *inputs,
                                            const gpnpu_options *options)
{
    npu_compilation *c = infer_unconverted(scope, model, inputs, options);
    refuse_damaged_weights(c->graph);
    npu_compilation *lowered = infer_unconverted(scope, model, inputs, options);
    npu_nodes twins = lowered->graph->nodes;
    twins.items = npu_copy(scope, twins.items, twins.count, sizeof(npu_node *));
    npu_refusal_of(scope, lower, lowered);
    for (size_t n = 0; n < twins.count; n++)
        c->graph->nodes.items[n]->refusal = twins.items[n]->refusal;
    return c;
}

const npu_graph *npu_prepare_until(npu_scope *scope, const gpnpu_model *model,
                                   const gpnpu_inputs *inputs, const gpnpu_options *options,
                                   const char *pass)
{
    size_t last = npu_pass_index(scope, pass);
    npu_prepared p = {.compilation = begin(scope, model, options, "--emit graph")};
    npu_check_options_apply(scope, model, inputs, options);
    if (last >= npu_pass_index(scope, "ports"))
        p = npu_prepare_to_run(scope, model, inputs, options);
    if (last >= npu_pass_index(scope, "plan"))
        npu_prepare_plan(scope, &p, inputs, options);
    else if (p.bindings && calibrates(&options->conversion))
        npu_offer_sample_shapes(scope, &p, inputs, &options->conversion);
    npu_run_passes(p.compilation, pass);
    return p.compilation->graph;
}

typedef struct {
    const npu_program *program;
    npu_ir_graph *graph;
} unpacking;

static void unpack(npu_scope *scope, void *user)
{
    unpacking *job = user;
    const npu_program *program = job->program;
    if (!program->ir)
        npu_throw(scope, NPU_ERR_UNSUPPORTED, "it carries no IR, so it runs only as compiled");
    npu_ir_weights *weights = NPU_NEW(scope, npu_ir_weights, program->segment_count);
    size_t count = 0;
    for (size_t i = 0; i < program->segment_count; i++) {
        const npu_segment *segment = &program->segments[i];
        if (segment->kind == NPU_SEGMENT_WEIGHTS)
            weights[count++] = (npu_ir_weights){segment->data, segment->data_size};
    }
    job->graph = npu_ir_deserialize(scope, program->ir, program->ir_size, weights, count);
}

npu_ir_graph *npu_model_graph(npu_scope *scope, const gpnpu_model *model,
                              const gpnpu_inputs *inputs, const gpnpu_options *options)
{
    npu_refuse_workload(scope, model, "this");
    if (model->graph) {
        options = npu_options_or_default(options);
        npu_ir_graph *graph = npu_prepare_graph(scope, model, inputs, options);
        graph->early_end.input = NPU_PAST_LENGTH_PORT;
        graph->early_end.least = (int32_t)options->generation.stage.last_past;
        return graph;
    }
    unpacking job = {.program = model->compiled};
    npu_check_in(scope, npu_scope_run(scope->arena, scope->err, unpack, &job), model->source);
    return job.graph;
}
