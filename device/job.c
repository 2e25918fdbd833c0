/* A job executes in full when it gets a core. The device then times its events among those of the
 * other cores, and its outputs appear when they end. */
#include "device/job.h"

#include <string.h>

#include "base/elements.h"
#include "base/math.h"
#include "device/call.h"
#include "device/memory.h"
#include "runtime/execute/ports.h"
#include "runtime/interpret.h"

static gpnpu_memory **bind_ports(npu_scope *scope, gpnpu_device_job *job, bool are_outputs,
                                 const npu_port *ports, size_t count, gpnpu_memory *const *given,
                                 size_t given_count)
{
    const char *side = are_outputs ? "output" : "input";
    if (given_count != count)
        npu_throw(scope, NPU_ERR_INVALID, "the job is given %zu %ss, but %s has %zu", given_count,
                  side, job->model->program.model->source, count);
    gpnpu_memory **bound = npu_held_bytes(scope, job, count * sizeof(gpnpu_memory *));
    for (size_t i = 0; i < count; i++) {
        const npu_port *port = &ports[i];
        if (are_outputs && !given[i])
            continue;
        npu_check_memory(scope, job->context, given[i],
                         (uint64_t)npu_tensor_bytes(port->type, &port->shape),
                         npu_format(scope, "%s '%s' (%s %s)", side, port->name,
                                    npu_dtype_name(port->type), npu_shape_text(&port->shape).text));
        bound[i] = npu_hold(scope, job, given[i]);
    }
    return bound;
}

gpnpu_device_job *npu_device_job_new(npu_scope *scope, const npu_job_binding *binding)
{
    if (binding->model->device != binding->context->device)
        npu_throw(scope, NPU_ERR_INVALID, "the model is on another device; load it on this one");
    const npu_program *program = &binding->model->program.timed;
    gpnpu_device_job *job = NPU_NEW_COUNTED(scope, gpnpu_device_job);
    job->context = npu_hold(scope, job, binding->context);
    job->model = npu_hold(scope, job, binding->model);
    job->inputs = bind_ports(scope, job, false, program->inputs, program->input_count,
                             binding->inputs, binding->input_count);
    job->outputs = bind_ports(scope, job, true, program->outputs, program->output_count,
                              binding->outputs, binding->output_count);
    job->fed_by = npu_held_bytes(scope, job, program->input_count * sizeof(npu_port *));
    return job;
}

static void *make_job(npu_scope *scope, const void *binding)
{
    return npu_device_job_new(scope, binding);
}

gpnpu_status gpnpu_device_job_create(gpnpu_device_job **out, gpnpu_context *context,
                                     gpnpu_device_model *model, gpnpu_memory *const *inputs,
                                     size_t input_count, gpnpu_memory *const *outputs,
                                     size_t output_count, gpnpu_error *err)
{
    gpnpu_status status;
    npu_job_binding binding = {context, model, inputs, outputs, input_count, output_count};
    *out = npu_device_make(&status, context->device, make_job, &binding, err);
    return status;
}

void gpnpu_device_job_free(gpnpu_device_job *job)
{
    npu_release(job);
}

typedef struct {
    npu_task task;
    gpnpu_device_job *job;
    npu_machine *machine;
    npu_recording *recording; /* in the task's arena */
    npu_tensor *outputs;
} job_task;

static void destroy_task(void *object)
{
    job_task *run = object;
    npu_machine_free(run->machine);
    if (run->recording)
        npu_recording_free(run->recording);
}

static void execute(npu_scope *scope, job_task *run, const npu_program *program)
{
    gpnpu_program *compiled = &run->job->model->program;
    npu_binding *bindings = NPU_NEW(scope, npu_binding, program->input_count);
    npu_check(scope, npu_machine_create(&run->machine, program, &compiled->hw.structure,
                                        &(npu_machine_options){0}, scope->err));
    for (size_t i = 0; i < program->input_count; i++) {
        const npu_port *port = &program->inputs[i];
        bindings[i] =
            (npu_binding){{port->name, port->type, port->shape, run->job->inputs[i]->bytes},
                          compiled->model->source};
        if (run->job->inputs[i]->is_written)
            npu_check_fixed_input(scope, port, &bindings[i]);
        npu_load_input(scope, run->machine, port, &bindings[i], 0);
    }
    run->recording = NPU_NEW(scope, npu_recording, 1);
    npu_check_in(scope,
                 npu_machine_run(run->machine, npu_recording_sink(run->recording), scope->err),
                 compiled->model->source);
    run->outputs = NPU_NEW(scope, npu_tensor, program->output_count);
    for (size_t i = 0; i < program->output_count; i++)
        run->outputs[i] = npu_read_output(scope, run->machine, &program->outputs[i]);
    if (npu_may_have_lost_halves(compiled, npu_machine_made_infinite_half(run->machine),
                                 run->outputs))
        npu_check_halves(scope, compiled, bindings, 0);
    npu_machine_free(run->machine);
    run->machine = NULL;
}

static double start_job(npu_scope *scope, npu_task *task)
{
    job_task *run = (job_task *)task;
    const npu_program *program = npu_program_with_weights(scope, &run->job->model->program);
    execute(scope, run, program);
    npu_check(scope, npu_timing_start(task->device->timing, 1ULL << (task->place - NPU_ENGINE_CORE),
                                      task->start, run->recording, program->info.region_count,
                                      scope->err));
    return 0;
}

static void store(gpnpu_memory *memory, const npu_tensor *output)
{
    memcpy(memory->bytes, output->data, (size_t)npu_tensor_bytes(output->type, &output->shape));
    memory->is_written = true;
}

static void finish_job(npu_scope *scope, npu_task *task)
{
    (void)scope;
    const job_task *run = (job_task *)task;
    gpnpu_device_job *job = run->job;
    const npu_program *program = &job->model->program.timed;
    for (size_t i = 0; i < program->output_count; i++)
        if (job->outputs[i])
            store(job->outputs[i], &run->outputs[i]);
    for (size_t i = 0; i < program->input_count; i++)
        if (job->fed_by[i])
            store(job->inputs[i], &run->outputs[job->fed_by[i] - program->outputs]);
    job->last_start = task->start;
    job->last_end = task->program;
}

void npu_device_job_run(npu_scope *scope, gpnpu_device_job *job, gpnpu_device_stream *stream)
{
    static const npu_task_kind kind = {NPU_ENGINE_CORE, start_job, finish_job};
    npu_borrow(scope, job);
    job_task *run =
        npu_task_new(scope, sizeof *run, &kind, npu_begin_work(scope, job->context, stream));
    run->task.counted.destroy = destroy_task;
    run->job = npu_hold(scope, run, job);
    npu_task_queue(&run->task);
    npu_end_work(scope, job->context, stream);
}

typedef struct {
    gpnpu_device_job *job;
    gpnpu_device_stream *stream;
    const char *key;
    double *out;
} request;

static void run_job(npu_scope *scope, void *user)
{
    const request *call = user;
    npu_device_job_run(scope, call->job, call->stream);
}

gpnpu_status gpnpu_device_job_run(gpnpu_device_job *job, gpnpu_device_stream *stream,
                                  gpnpu_error *err)
{
    request call = {.job = job, .stream = stream};
    return npu_device_call(job->context->device, run_job, &call, err);
}

/* Of its own core, which has an equal share of what external memory draws anyway. */
static double energy_mj(const gpnpu_device_job *job)
{
    const npu_hw *hw = &job->context->device->hw;
    npu_region_profile total = job->last_end.total;
    npu_power_model power;
    npu_power_model_init(&power, hw, NULL);
    npu_gate_unused(&power, hw, &job->model->program.timed.info.summary,
                    &(npu_profile){.core_count = 1, .region_count = 1, .regions = &total});
    return npu_region_energy(&power, &total).total_mj;
}

static void describe_run(npu_scope *scope, void *user)
{
    const request *call = user;
    const npu_program_end *end = &call->job->last_end;
    if (!end->found)
        npu_throw(scope, NPU_ERR_INVALID,
                  "no run of the job has finished; run it, and synchronize its stream");
    int64_t cycles = end->cycle - call->job->last_start;
    const uint64_t *counts = end->total.activity.count;
    const npu_named_number figures[] = {
        {"core", (double)end->core},
        {"start_cycle", (double)call->job->last_start},
        {"end_cycle", (double)end->cycle},
        {"cycles", (double)cycles},
        {"latency_ms", npu_device_milliseconds(call->job->context->device, cycles)},
        {"ext_rd_bytes", (double)counts[NPU_COUNT_EXT_RD_BYTES]},
        {"ext_wr_bytes", (double)counts[NPU_COUNT_EXT_WR_BYTES]},
        {"energy_mj", energy_mj(call->job)},
    };
    *call->out = npu_find_figure(scope, call->key, figures, NPU_COUNT(figures));
}

gpnpu_status gpnpu_device_job_number(double *out, gpnpu_device_job *job, const char *key,
                                     gpnpu_error *err)
{
    request call = {.job = job, .key = key, .out = out};
    return npu_device_call(job->context->device, describe_run, &call, err);
}
