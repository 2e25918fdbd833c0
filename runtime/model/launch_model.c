/* A launch as a model: its buffers are the ports, and its other arguments are constants. */
#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

#include "base/elements.h"
#include "base/math.h"
#include "object/executable.h"
#include "runtime/model/model.h"
#include "toolchain/launch/addresses.h"
#include "toolchain/launch/plan.h"
#include "toolchain/launch/range.h"

enum { BUFFER_GAP = 1 << 20, BUFFER_ALIGN = 4096, LOCAL_ALIGN = 128 };

typedef struct {
    npu_scope *scope;
    const gpnpu_launch *launch;
    npu_program *program;
    npu_port *inputs, *outputs;
    npu_binding *bindings;
    int64_t next_address, local_bytes;
} layout;

static void mix_in(npu_program *program, const void *bytes, size_t size)
{
    program->info.model_hash = XXH3_64bits_withSeed(bytes, size, program->info.model_hash);
}

static uint32_t place_buffer(layout *job, const npu_parameter *parameter, const npu_binding *buffer)
{
    npu_program *program = job->program;
    const npu_tensor *tensor = &buffer->tensor;
    int64_t address = job->next_address, bytes = npu_tensor_bytes(tensor->type, &tensor->shape);
    if (bytes > NPU_STACK_BOTTOM - address)
        npu_throw(job->scope, NPU_ERR_UNSUPPORTED,
                  "with '%s', the buffers pass the %s that a work-item can address",
                  parameter->name, npu_bytes_text(NPU_STACK_BOTTOM - NPU_BUFFER_BASE).text);
    job->next_address = npu_round_up(address + bytes + BUFFER_GAP, BUFFER_ALIGN);
    if (bytes)
        npu_program_add_segment(job->scope, program,
                                (npu_segment){.kind = NPU_SEGMENT_WRITABLE,
                                              .address = (uint64_t)address,
                                              .size = (uint64_t)bytes});
    npu_port port = {.name = parameter->name,
                     .type = tensor->type,
                     .device_type = tensor->type,
                     .shape = tensor->shape,
                     .address = (uint64_t)address,
                     .decides_timing = true};
    job->bindings[program->input_count] = *buffer;
    job->inputs[program->input_count++] = port;
    if (parameter->space == NPU_GLOBAL && !parameter->read_only)
        job->outputs[program->output_count++] = port;
    mix_in(program, tensor->data, tensor->data ? (size_t)bytes : 0);
    return (uint32_t)address;
}

static uint32_t place_local(layout *job, uint32_t bytes)
{
    int64_t offset = npu_round_up(job->local_bytes, LOCAL_ALIGN);
    job->local_bytes = offset + bytes;
    return NPU_OCM_WINDOW + (uint32_t)offset;
}

/* Returns the block that holds them. */
static const uint8_t *place_arguments(layout *job)
{
    const npu_signature *kernel = job->launch->kernel;
    uint8_t *block = npu_alloc(job->scope, kernel->block_bytes, 1);
    for (size_t i = 0; i < job->launch->argument_count; i++) {
        const npu_parameter *parameter = &kernel->parameters[i];
        const npu_argument *argument = &job->launch->arguments[i];
        if (parameter->space == NPU_BY_VALUE) {
            memcpy(block + parameter->offset, argument->value, parameter->size);
            continue;
        }
        uint32_t address = parameter->space == NPU_LOCAL
                               ? place_local(job, argument->local_bytes)
                               : place_buffer(job, parameter, &argument->buffer);
        memcpy(block + parameter->offset, &address, sizeof address);
    }
    mix_in(job->program, block, kernel->block_bytes);
    if (kernel->block_bytes)
        npu_program_add_segment(job->scope, job->program,
                                (npu_segment){NPU_SEGMENT_READ_ONLY, NPU_ARGUMENT_BASE,
                                              kernel->block_bytes, block, kernel->block_bytes});
    return block;
}

/* The launch is a region of its own, the last. */
static void name_program(npu_scope *scope, npu_program_info *info, const char *name)
{
    npu_region_info *regions = NPU_NEW(scope, npu_region_info, info->region_count + 1);
    memcpy(regions, info->regions, info->region_count * sizeof *regions);
    regions[info->region_count++] = (npu_region_info){.name = name, .precision = info->precision};
    info->regions = regions;
    info->model_name = name;
    info->hw = npu_hw_default();
}

static void make_model(npu_scope *scope, void *handle, const void *arguments)
{
    const gpnpu_launch *launch = arguments;
    const npu_signature *kernel = launch->kernel;
    size_t count = npu_blocks_argument_count(&launch->blocks, kernel);
    if (launch->argument_count > count)
        npu_throw(scope, NPU_ERR_INVALID, "too many arguments: the tiling function gives '%s'",
                  kernel->parameters[count].name);
    if (launch->argument_count < count)
        npu_throw(scope, NPU_ERR_INVALID, "argument %zu, '%s', is missing: %s takes %zu",
                  launch->argument_count + 1, kernel->parameters[launch->argument_count].name,
                  npu_signature_text(scope, kernel), count);
    npu_launch_plan *plan = NPU_NEW(scope, npu_launch_plan, 1);
    npu_launch_descriptor *descriptor = &plan->descriptor;
    if (!kernel->on_control_core)
        npu_launch_describe_range(scope, descriptor, launch);
    npu_program *program = npu_copy(scope, &launch->module->program, 1, sizeof *program);
    layout job = {scope,
                  launch,
                  program,
                  .inputs = NPU_NEW(scope, npu_port, count),
                  .outputs = NPU_NEW(scope, npu_port, count),
                  .bindings = NPU_NEW(scope, npu_binding, count),
                  .next_address = NPU_BUFFER_BASE,
                  .local_bytes = kernel->local_bytes};
    const uint8_t *block = place_arguments(&job);
    program->inputs = job.inputs;
    program->outputs = job.outputs;
    plan->bindings = job.bindings;
    if (kernel->on_control_core)
        plan->blocks = npu_blocks_plan(scope,
                                       (npu_block_plan){kernel, launch->blocks, block,
                                                        .free_address = (uint32_t)job.next_address},
                                       program);
    descriptor->entry = kernel->entry;
    descriptor->argument = NPU_ARGUMENT_BASE;
    descriptor->local_bytes =
        (uint32_t)npu_min(npu_round_up(job.local_bytes, NPU_OCM_BANK_BYTES), UINT32_MAX);
    mix_in(program, descriptor, offsetof(npu_launch_descriptor, window_count));
    name_program(scope, &program->info, kernel->name);

    gpnpu_model *model = handle;
    model->source = launch->module->source;
    model->compiled = program;
    model->stand_alone = true;
    model->launch = plan;
    npu_sources_join(scope, &model->sources, &launch->module->sources);
    npu_sources_join(scope, &model->sources, &launch->sources);
    if (launch->blocks.tiling_library)
        npu_sources_add(scope, &model->sources, "a tiling library", launch->blocks.tiling_library);
}

gpnpu_status gpnpu_launch_model(gpnpu_model **out, const gpnpu_launch *launch, gpnpu_error *err)
{
    gpnpu_status status;
    *out = npu_api_create(&status, sizeof **out, make_model, launch, err);
    return status;
}
