/* A job's state: inputs that its outputs feed, and so stay on the device from run to run. */
#include <string.h>

#include "base/elements.h"
#include "base/text.h"
#include "compiler/graph/shape.h"
#include "device/call.h"
#include "device/job.h"
#include "device/memory.h"

typedef struct {
    gpnpu_device_job *job;
    const char *output, *input;
    gpnpu_device_stream *stream;
} request;

static const npu_port *find_port(npu_scope *scope, const char *side, const npu_port *ports,
                                 size_t count, const char *name)
{
    if (!name)
        npu_throw(scope, NPU_ERR_INVALID, "state: the %s's name is NULL", side);
    for (size_t i = 0; i < count; i++)
        if (strcmp(ports[i].name, name) == 0)
            return &ports[i];
    npu_text names = {.scope = scope};
    for (size_t i = 0; i < count; i++)
        npu_text_printf(&names, "%s'%s'", i ? ", " : "", ports[i].name);
    npu_throw(scope, NPU_ERR_INVALID, "state: the model has no %s '%s'; it has %s", side, name,
              count ? names.data : "none");
}

static void check_feeds(npu_scope *scope, const npu_port *output, const npu_port *input)
{
    if (output->count_address)
        npu_throw(scope, NPU_ERR_UNSUPPORTED,
                  "state: the size of output '%s' depends on data, so it cannot feed input '%s'",
                  output->name, input->name);
    if (output->type != input->type || !npu_shape_equal(&output->shape, &input->shape))
        npu_throw(scope, NPU_ERR_INVALID, "state: output '%s' is %s %s, but input '%s' is %s %s",
                  output->name, npu_dtype_name(output->type), npu_shape_text(&output->shape).text,
                  input->name, npu_dtype_name(input->type), npu_shape_text(&input->shape).text);
    if (input->fixed)
        npu_throw(scope, NPU_ERR_INVALID,
                  "state: input '%s' decides a shape, and the model was compiled for one value of "
                  "it, so output '%s' cannot feed it",
                  input->name, output->name);
}

static void bind_state(npu_scope *scope, void *user)
{
    const request *call = user;
    const npu_program *program = &call->job->model->program.timed;
    const npu_port *output =
        find_port(scope, "output", program->outputs, program->output_count, call->output);
    const npu_port *input =
        find_port(scope, "input", program->inputs, program->input_count, call->input);
    check_feeds(scope, output, input);
    const npu_port **feeder = &call->job->fed_by[input - program->inputs];
    if (*feeder && *feeder != output)
        npu_throw(scope, NPU_ERR_INVALID,
                  "state: outputs '%s' and '%s' cannot both feed input '%s'", (*feeder)->name,
                  output->name, input->name);
    *feeder = output;
}

gpnpu_status gpnpu_device_job_bind_state(gpnpu_device_job *job, const char *output,
                                         const char *input, gpnpu_error *err)
{
    return npu_device_call(job->context->device, bind_state, &(request){job, output, input, NULL},
                           err);
}

static void reset_state(npu_scope *scope, void *user)
{
    const request *call = user;
    const gpnpu_device_job *job = npu_borrow(scope, call->job);
    gpnpu_device_stream *stream = npu_begin_work(scope, job->context, call->stream);
    for (size_t i = 0; i < job->model->program.timed.input_count; i++) {
        const npu_port *port = job->fed_by[i];
        if (!port)
            continue;
        size_t size = (size_t)npu_tensor_bytes(port->type, &port->shape);
        npu_memory_write(scope, job->inputs[i], npu_alloc(scope, size, 1), size, stream);
    }
    npu_end_work(scope, job->context, call->stream);
}

gpnpu_status gpnpu_device_job_reset_state(gpnpu_device_job *job, gpnpu_device_stream *stream,
                                          gpnpu_error *err)
{
    return npu_device_call(job->context->device, reset_state, &(request){job, .stream = stream},
                           err);
}
