#include "runtime/interpret.h"

#include "base/elements.h"
#include "runtime/convert/overflow.h"
#include "runtime/convert/prepare.h"
#include "runtime/execute/ports.h"
#include "runtime/options/options.h"
#include "runtime/seeded.h"

struct gpnpu_values {
    npu_arena arena;
    npu_tensor *tensors;
    size_t count;
};

const npu_ir_graph *npu_program_graph(npu_scope *scope, gpnpu_program *program)
{
    npu_program_with_weights(scope, program);
    return program->graph ? program->graph : npu_model_graph(scope, program->model, NULL, NULL);
}

bool npu_may_have_lost_halves(const gpnpu_program *program, bool made_infinite_half,
                              const npu_tensor *outputs)
{
    if (!(program->assumptions & NPU_IR_HALVES_FIT))
        return false;
    for (const npu_tensor *y = outputs; y < outputs + program->timed.output_count; y++)
        if (!npu_all_finite(y->data, y->type, npu_shape_count(&y->shape)))
            return true;
    return made_infinite_half;
}

/* The device only says that it may have happened, and not where. */
void npu_check_halves(npu_scope *scope, gpnpu_program *program, const npu_binding *bindings,
                      uint64_t seed)
{
    const npu_ir_graph *graph = npu_program_graph(scope, program);
    npu_interpret_checking_halves(scope, graph, npu_interpreter_data(scope, graph, bindings, seed));
}

npu_tensor *npu_interpret_outputs(npu_scope *scope, const gpnpu_program *program,
                                  const npu_ir_graph *graph, const gpnpu_inputs *inputs,
                                  uint64_t seed)
{
    const npu_binding *bindings = npu_bind_program_inputs(scope, program, inputs);
    void **data = npu_interpreter_data(scope, graph, bindings, seed);
    npu_interpret_checking_halves(scope, graph, data);
    npu_tensor *outputs = NPU_NEW(scope, npu_tensor, graph->outputs.count);
    for (size_t i = 0; i < graph->outputs.count; i++)
        outputs[i] = npu_interpreter_output(scope, graph, data, i);
    return outputs;
}

typedef struct {
    gpnpu_program *program;
    const gpnpu_inputs *inputs;
    const gpnpu_options *options;
} request;

static void interpret(npu_scope *scope, void *handle, const void *arguments)
{
    gpnpu_values *values = handle;
    const request *job = arguments;
    npu_refuse_seeded_data(scope, job->program,
                           npu_bind_program_inputs(scope, job->program, job->inputs), job->options);
    const npu_ir_graph *graph = npu_program_graph(scope, job->program);
    values->tensors =
        npu_interpret_outputs(scope, job->program, graph, job->inputs, job->options->seed);
    values->count = graph->outputs.count;
}

gpnpu_status gpnpu_program_interpret(gpnpu_values **out, gpnpu_program *program,
                                     const gpnpu_inputs *inputs, const gpnpu_options *options,
                                     gpnpu_error *err)
{
    gpnpu_status status;
    request job = {program, inputs, npu_options_or_default(options)};
    *out = npu_api_create(&status, sizeof **out, interpret, &job, err);
    return status;
}

static void seed_inputs(npu_scope *scope, void *handle, const void *arguments)
{
    gpnpu_values *values = handle;
    const request *job = arguments;
    values->count = job->program->timed.input_count;
    values->tensors = NPU_NEW(scope, npu_tensor, values->count);
    for (size_t i = 0; i < values->count; i++) {
        const npu_port *port = &job->program->timed.inputs[i];
        npu_tensor made = {.type = port->type, .data = (void *)port->fixed};
        if (!port->fixed)
            made = npu_seeded_input(scope, port, npu_input_seed(job->options->seed, i));
        int64_t count = npu_shape_count(&port->shape);
        void *data = npu_alloc(scope, (size_t)count, (size_t)npu_dtype_bytes(port->type));
        npu_convert_elements(data, port->type, made.data, made.type, count);
        values->tensors[i] =
            (npu_tensor){npu_format(scope, "%s", port->name), port->type, port->shape, data};
    }
}

gpnpu_status gpnpu_program_seed_inputs(gpnpu_values **out, gpnpu_program *program,
                                       const gpnpu_options *options, gpnpu_error *err)
{
    gpnpu_status status;
    request job = {program, NULL, npu_options_or_default(options)};
    *out = npu_api_create(&status, sizeof **out, seed_inputs, &job, err);
    return status;
}

void gpnpu_values_free(gpnpu_values *values)
{
    npu_api_destroy(values);
}

int gpnpu_values_output(gpnpu_tensor *out, const gpnpu_values *values, size_t index)
{
    const npu_tensor *tensor = index < values->count ? &values->tensors[index] : NULL;
    if (tensor)
        *out = npu_tensor_view(tensor->name, tensor->type, &tensor->shape, tensor->data);
    return tensor != NULL;
}
