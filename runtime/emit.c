/* Writing a program as an ELF file, IR or assembly, and a model as a graph. */
#include "base/file.h"
#include "compiler/backend/control_call.h"
#include "compiler/graph/print.h"
#include "compiler/ir/print.h"
#include "compiler/ir/serialize.h"
#include "guard/guard.h"
#include "object/elf.h"
#include "object/listing.h"
#include "runtime/convert/prepare.h"
#include "runtime/model/sources.h"
#include "runtime/program.h"

typedef struct {
    gpnpu_program *program;
    gpnpu_emit what;
    const char *path;
    npu_output output;
} emission;

static void write_elf(npu_scope *scope, emission *job)
{
    const gpnpu_program *source = job->program;
    npu_program program = *npu_program_with_weights(scope, job->program);
    program.info.hw = source->hw;
    if (source->graph)
        program.ir = npu_ir_serialize(
            scope, npu_fit_control_calls(scope, source->graph, &source->hw.structure),
            &program.ir_size);
    npu_check_in(scope, npu_elf_write(fileno(job->output.stream), &program, scope->err), job->path);
}

static void write_ir(npu_scope *scope, emission *job)
{
    const npu_ir_graph *graph = job->program->graph;
    if (!graph)
        graph = npu_model_graph(scope, job->program->model, NULL, NULL);
    else
        graph = npu_fit_control_calls(scope, graph, &job->program->hw.structure);
    fputs(npu_ir_print(scope, graph), job->output.stream);
}

static void emit(npu_scope *scope, void *user)
{
    emission *job = user;
    if (job->program->timed.stack_top)
        npu_throw(
            scope, NPU_ERR_INVALID,
            "%s is not a model, so there is nothing to compile; for its code, use 'gpnpu objdump'",
            job->program->model->source);
    const gpnpu_model *model = job->program->model;
    if (model->trace)
        npu_throw(scope, NPU_ERR_INVALID, "%s is a trace, which holds no code; give the model",
                  model->source);
    npu_refuse_generation(scope, job->program, "be written as one");
    npu_guard_file(scope, &job->program->sources, job->path);
    npu_check(scope, npu_output_open(&job->output, job->path, scope->err));
    if (job->what == GPNPU_EMIT_ELF)
        write_elf(scope, job);
    else if (job->what == GPNPU_EMIT_IR)
        write_ir(scope, job);
    else if (job->what == GPNPU_EMIT_ASM)
        npu_check_in(scope, npu_listing_write(job->output.stream, &job->program->timed, scope->err),
                     job->path);
    else
        npu_throw(scope, NPU_ERR_INVALID, "%d is not a gpnpu_emit", (int)job->what);
    npu_check(scope, npu_output_commit(&job->output, scope->err));
}

gpnpu_status gpnpu_program_write(gpnpu_program *program, gpnpu_emit what, const char *path,
                                 gpnpu_error *err)
{
    emission job = {.program = program, .what = what, .path = path};
    gpnpu_status status = npu_api_call(NULL, emit, &job, err);
    npu_output_abandon(&job.output);
    return status;
}

typedef struct {
    const gpnpu_model *model;
    const gpnpu_inputs *inputs;
    const gpnpu_options *options;
    const char *pass, *path;
} graph_request;

static void write_graph(npu_scope *scope, void *user)
{
    const graph_request *job = user;
    npu_sources sources = {0};
    npu_sources_gather(scope, &sources, job->model, NULL, job->inputs, job->options);
    npu_guard_file(scope, &sources, job->path);
    npu_text text = {.scope = scope};
    npu_graph_print(&text,
                    npu_prepare_until(scope, job->model, job->inputs, job->options, job->pass));
    npu_check(scope, npu_file_write(job->path, text.data, text.size, scope->err));
}

gpnpu_status gpnpu_model_write_graph(const gpnpu_model *model, const gpnpu_inputs *inputs,
                                     const gpnpu_options *options, const char *pass,
                                     const char *path, gpnpu_error *err)
{
    graph_request job = {model, inputs, npu_options_or_default(options), pass, path};
    return npu_api_call(NULL, write_graph, &job, err);
}
