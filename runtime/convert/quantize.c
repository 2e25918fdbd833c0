/* Writing a converted model. */
#include "base/file.h"

#include "compiler/frontend/onnx/read.h"
#include "compiler/frontend/onnx/write.h"
#include "compiler/passes/fallback.h"
#include "compiler/passes/nest.h"
#include "guard/guard.h"
#include "runtime/convert/accuracy.h"
#include "runtime/convert/prepare.h"
#include "runtime/model/sources.h"

typedef struct {
    const gpnpu_model *model;
    const gpnpu_inputs *inputs;
    const gpnpu_options *options;
    const char *path;
    char **report; /* NULL for no comparison */
    gpnpu_format format;
} request;

static void note_unstored_directives(npu_scope *scope, npu_prepared *prepared,
                                     const npu_directives *directives)
{
    for (size_t i = 0; i < directives->count; i++) {
        const bool *sets = directives->items[i].sets;
        if (sets[NPU_SETS_BOUNDARY] || sets[NPU_SETS_TILE] || sets[NPU_SETS_PLACEMENT])
            NPU_PUSH(scope, &prepared->notices,
                     npu_format(scope,
                                "%s: ONNX holds only a precision; give the rest when running",
                                directives->items[i].origin));
    }
}

typedef struct {
    npu_accuracy accuracy;
    gpnpu_format format;
} findings;

static void write_findings(npu_text *text, const void *arguments)
{
    const findings *found = arguments;
    npu_write_accuracy(text, &found->accuracy, found->format);
}

static void report(npu_scope *scope, const request *job, npu_accuracy accuracy)
{
    gpnpu_error cause;
    npu_check_call(
        scope,
        npu_api_text(job->report, write_findings, &(findings){accuracy, job->format}, &cause),
        &cause);
}

static void quantize(npu_text *notices, const void *arguments)
{
    const request *job = arguments;
    npu_scope *scope = notices->scope;
    const npu_conversion_settings *settings = &job->options->conversion;
    if (job->format != GPNPU_JSON)
        npu_api_style(scope, job->format);
    npu_sources sources = {0};
    npu_sources_gather(scope, &sources, job->model, NULL, job->inputs, job->options);
    npu_guard_file(scope, &sources, job->path);
    gpnpu_options options = *job->options;
    options.conversion.precision = settings->precision ? settings->precision : NPU_I8;
    npu_prepared p = npu_prepare_ports(scope, job->model, job->inputs, &options, "quantize");
    npu_check_options_apply(scope, job->model, job->inputs, job->options);
    p.compilation->options.keeps_branches = true;
    p.will_compare = job->report != NULL;
    npu_offer_decoder_shapes(scope, &p);
    npu_prepare_plan(scope, &p, job->inputs, &options);
    const npu_node *chosen = p.compilation->graph->chosen_by_input;
    if (p.compilation->plan->assumptions & NPU_IR_SEEDED_RANGES && !job->options->has_seed)
        npu_throw(
            scope, NPU_ERR_INVALID,
            "int8 needs real values of every input, or the file would give wrong outputs; give "
            "--calibration, --trange-file or -i, or --seed if only the timing matters");
    if (!p.compilation->plan->changes)
        NPU_PUSH(scope, &p.notices, "no node changes its precision");
    note_unstored_directives(scope, &p, &settings->directives);
    p.compilation->plan->changes = true;
    npu_run_passes(p.compilation, "convert");
    const npu_graph *graph = npu_nest_bodies(p.compilation->graph);
    if (chosen) {
        npu_compilation *original =
            npu_prepare_ports(scope, job->model, job->inputs, &options, "quantize").compilation;
        npu_run_passes(original, "order");
        graph = npu_with_fallback(graph, original);
        NPU_PUSH(scope, &p.notices,
                 npu_format(scope,
                            "If node '%s' is converted for the branch that these inputs choose; "
                            "the file keeps the model as it was for any other",
                            chosen->label));
    }
    npu_bytes file = npu_onnx_write(scope, graph);
    npu_check(scope, npu_file_write(job->path, file.data, file.size, scope->err));
    for (size_t i = 0; i < p.notices.count; i++)
        npu_text_printf(notices, "%s\n", npu_api_printable(scope, p.notices.items[i]));
    if (!job->report)
        return;
    npu_graph *written = npu_onnx_read(scope, (npu_contents){.bytes = file});
    written->name = job->path;
    report(scope, job, npu_measure_accuracy(scope, &p, written, job->inputs, &options));
}

gpnpu_status gpnpu_quantize(char **notices, const gpnpu_model *model, const gpnpu_inputs *inputs,
                            const gpnpu_options *options, const char *path, gpnpu_error *err)
{
    request job = {model, inputs, npu_options_or_default(options), path, NULL, GPNPU_TEXT};
    return npu_api_text(notices, quantize, &job, err);
}

gpnpu_status gpnpu_quantize_and_compare(char **report, char **notices, const gpnpu_model *model,
                                        const gpnpu_inputs *inputs, const gpnpu_options *options,
                                        const char *path, gpnpu_format format, gpnpu_error *err)
{
    *report = NULL;
    request job = {model, inputs, npu_options_or_default(options), path, report, format};
    return npu_api_text(notices, quantize, &job, err);
}

typedef struct {
    gpnpu_options *options;
    const gpnpu_inputs *sample;
} addition;

static void add_sample(npu_scope *scope, void *user)
{
    const addition *job = user;
    NPU_PUSH(scope, &job->options->conversion.samples, job->sample);
    npu_option_add(scope, &job->options->given, "calibration", NULL, NULL);
}

gpnpu_status gpnpu_options_add_calibration(gpnpu_options *options, const gpnpu_inputs *sample,
                                           gpnpu_error *err)
{
    return npu_api_call(&options->arena, add_sample, &(addition){options, sample}, err);
}
