#include "base/elements.h"
#include "compiler/ir/call.h"
#include "guard/guard.h"
#include "runs/validate/validation.h"
#include "runtime/model/sources.h"

static void adopt(npu_scope *scope, gpnpu_status status, const gpnpu_error *error, void *handle)
{
    npu_check_call(scope, status, error);
    if (!npu_arena_defer(scope->arena, npu_api_destroy, handle))
        npu_throw_memory(scope);
}

gpnpu_program *npu_validator_compile(npu_scope *scope, const npu_validator *v)
{
    gpnpu_program *program;
    gpnpu_error error;
    gpnpu_status status = gpnpu_compile(&program, v->model, v->hw, v->inputs, v->options, &error);
    adopt(scope, status, &error, program);
    for (size_t i = 0; gpnpu_program_notice(program, i); i++)
        npu_validator_note(scope, v, gpnpu_program_notice(program, i));
    return program;
}

const gpnpu_run *npu_validator_run(npu_scope *scope, const npu_validator *v, gpnpu_program *program)
{
    gpnpu_run *run;
    gpnpu_error error;
    /* These outputs are only compared, which shows what seeded data does to them. */
    gpnpu_options options = *npu_options_or_default(v->options);
    options.has_seed = true;
    gpnpu_status status = gpnpu_program_run(&run, program, v->inputs, &options, &error);
    adopt(scope, status, &error, run);
    return run;
}

typedef struct {
    gpnpu_validation *result;
    npu_comparison row;
    const char *notice;
} keeping;

static const char *copy_text(npu_scope *scope, const char *text)
{
    return text ? npu_format(scope, "%s", text) : NULL;
}

static void keep_row(npu_scope *scope, void *user)
{
    keeping *job = user;
    npu_comparison row = job->row;
    npu_region_info *region = npu_copy(scope, row.region, 1, sizeof *region);
    const char **nodes = NPU_NEW(scope, const char *, region->node_count);
    for (size_t i = 0; i < region->node_count; i++)
        nodes[i] = copy_text(scope, region->nodes[i]);
    region->nodes = nodes;
    region->name = copy_text(scope, region->name);
    row.region = region;
    row.tensor = copy_text(scope, row.tensor);
    row.data_set = copy_text(scope, row.data_set);
    row.mismatch = copy_text(scope, row.mismatch);
    NPU_PUSH(scope, &job->result->rows, row);
}

static void keep_notice(npu_scope *scope, void *user)
{
    const keeping *job = user;
    const char *notice = npu_api_printable(scope, job->notice);
    void **place = npu_names_place(scope, &job->result->noted, notice);
    if (!*place)
        NPU_PUSH(scope, &job->result->notices, notice);
    *place = job->result;
}

void npu_validator_add(npu_scope *scope, const npu_validator *v, npu_comparison row)
{
    keeping job = {v->result, .row = row};
    npu_check(scope, npu_scope_run(&v->result->arena, scope->err, keep_row, &job));
}

void npu_validator_note(npu_scope *scope, const npu_validator *v, const char *notice)
{
    keeping job = {v->result, .notice = notice};
    npu_check(scope, npu_scope_run(&v->result->arena, scope->err, keep_notice, &job));
}

static npu_comparison compare_output(npu_scope *scope, const npu_tensor *actual,
                                     const npu_tensor *expected)
{
    npu_comparison row = {.tensor = actual->name, .type = actual->type};
    /* NumPy has no bfloat16, so ONNX's test data keeps its bits as uint16. */
    npu_tensor meant = *expected;
    if (actual->type == NPU_BF16 && meant.type == NPU_U16)
        meant.type = NPU_BF16;
    if (npu_shape_equal(&actual->shape, &expected->shape))
        npu_difference_add(&row.sums, actual, &meant, NULL);
    else
        row.mismatch =
            npu_format(scope, "its shape is %s, but %s is expected",
                       npu_shape_text(&actual->shape).text, npu_shape_text(&expected->shape).text);
    return row;
}

void npu_compare_outputs(npu_scope *scope, const npu_validator *v, const npu_ir_graph *graph,
                         const npu_tensor *actual, const npu_tensor *expected, const char *data_set)
{
    int32_t *last_writer = NPU_NEW(scope, int32_t, graph->buffers.count);
    for (size_t i = 0; i < graph->ops.count; i++)
        last_writer[graph->ops.items[i].output.buffer] = graph->ops.items[i].region;
    NPU_VEC(size_t) *ports = npu_alloc(scope, graph->regions.count, sizeof *ports);
    for (size_t i = 0; i < graph->outputs.count; i++)
        if (expected[i].data)
            NPU_PUSH(scope, &ports[last_writer[graph->outputs.items[i].buffer]], i);
    npu_roundings roundings = npu_roundings_of(graph);
    for (size_t region = 0; region < graph->regions.count; region++) {
        for (size_t p = 0; p < ports[region].count; p++) {
            size_t i = ports[region].items[p];
            npu_comparison row = compare_output(scope, &actual[i], &expected[i]);
            row.region = &graph->regions.items[region];
            row.data_set = data_set;
            row.rule = npu_graph_rule(roundings, row.type, v->options);
            npu_validator_add(scope, v, row);
        }
    }
}

static void against_interpreter(npu_scope *scope, void *user)
{
    const npu_validator *v = user;
    gpnpu_program *program = npu_validator_compile(scope, v);
    const npu_ir_graph *graph = npu_program_graph(scope, program);
    const gpnpu_run *run = npu_validator_run(scope, v, program);
    npu_validate_regions(scope, v, program, graph);
    if (!npu_ir_can_interpret(graph->ops.items, graph->ops.count)) {
        npu_validator_note(scope, v,
                           "a kernel has no reference, so its region and the model's outputs are "
                           "unchecked; --golden gives it one");
        return;
    }
    npu_compare_outputs(scope, v, graph, run->outputs,
                        npu_interpret_outputs(scope, program, graph, v->inputs, v->options->seed),
                        NULL);
}

typedef struct {
    npu_validator v;
    const char *golden;
} request;

static void validate(npu_scope *scope, void *handle, const void *arguments)
{
    request job = *(const request *)arguments;
    gpnpu_validation *result = job.v.result = handle;
    result->model = copy_text(scope, job.v.model->source);
    result->golden = copy_text(scope, job.golden);
    npu_refuse_workload(scope, job.v.model, "validation");
    if (job.v.options->timing_only)
        npu_throw(scope, NPU_ERR_INVALID, "a timing-only run computes nothing to validate");
    npu_sources_gather(scope, &result->sources, job.v.model, job.v.hw, job.v.inputs, job.v.options);
    if (job.golden) {
        npu_sources_add(scope, &result->sources, "golden data", job.golden)->reads_expected = true;
        npu_validate_golden(scope, &job.v, job.golden);
        return;
    }
    npu_check(scope, npu_scope_run(NULL, scope->err, against_interpreter, &job.v));
}

gpnpu_status gpnpu_validate(gpnpu_validation **out, const gpnpu_model *model, const gpnpu_hw *hw,
                            const gpnpu_inputs *inputs, const gpnpu_options *options,
                            const char *golden, gpnpu_error *err)
{
    gpnpu_status status;
    request job = {{NULL, model, hw, inputs, npu_options_or_default(options)}, golden};
    *out = npu_api_create(&status, sizeof **out, validate, &job, err);
    return status;
}

void gpnpu_validation_free(gpnpu_validation *validation)
{
    npu_api_destroy(validation);
}

const char *gpnpu_validation_notice(const gpnpu_validation *validation, size_t index)
{
    return index < validation->notices.count ? validation->notices.items[index] : NULL;
}
