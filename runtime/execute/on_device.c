#include "runtime/execute/on_device.h"

#include <string.h>

#include "compiler/backend/backend.h"
#include "runtime/execute/watch.h"

typedef struct {
    npu_machine *machine;
    npu_timing *timing;
} device;

static void release(void *user)
{
    const device *d = user;
    npu_machine_free(d->machine);
    npu_timing_free(d->timing);
}

static size_t bytes_of(const npu_ir_graph *graph, int32_t index)
{
    const npu_ir_buffer *buffer = &graph->buffers.items[index];
    return (size_t)buffer->count * (size_t)npu_dtype_bytes(buffer->type);
}

static void load(const device *d, const npu_ir_graph *graph, void **data, int32_t buffer,
                 uint64_t address)
{
    size_t size = bytes_of(graph, buffer);
    if (size)
        memcpy(npu_machine_memory(d->machine, address, size), data[buffer], size);
}

static void expose(const device *d, const npu_ir_graph *graph, void **data, int32_t buffer,
                   uint64_t address)
{
    data[buffer] = npu_machine_memory(d->machine, address, bytes_of(graph, buffer));
}

bool npu_compute_on_device(npu_scope *scope, npu_ir_graph *graph, void **data,
                           const gpnpu_options *options)
{
    npu_hw defaults = npu_hw_default();
    const npu_hw *hw = npu_copy(scope, &defaults, 1, sizeof defaults);
    npu_program *program = npu_backend_compile(scope, graph, hw, &(npu_backend_options){0});
    npu_backend_attach_weights(scope, program, graph);
    device *d = NPU_NEW(scope, device, 1);
    if (!npu_arena_defer(scope->arena, release, d))
        npu_throw_memory(scope);
    npu_check(scope, npu_machine_create(&d->machine, program, &hw->structure,
                                        &(npu_machine_options){0}, scope->err));
    for (size_t i = 0; i < program->input_count; i++) {
        const npu_ir_port *port = &graph->inputs.items[i];
        load(d, graph, data, port->buffer, program->inputs[i].address);
        if (port->has_scales)
            load(d, graph, data, port->scale_buffer, program->inputs[i].scale_address);
    }

    /* It is timed so that a runaway kernel is stopped. */
    const gpnpu_options limits = {.region_max_cycles = options->region_max_cycles,
                                  .poll = options->poll,
                                  .poll_user = options->poll_user};
    npu_watch watch = {0};
    npu_check(scope,
              npu_timing_create(&d->timing, hw, program->info.region_count, true, scope->err));
    npu_watch_begin(&watch, program, hw, d->timing, &limits);
    npu_check(scope, npu_machine_run(d->machine, npu_watch_sink(&watch), scope->err));
    for (size_t i = 0; i < program->output_count; i++) {
        const npu_ir_port *port = &graph->outputs.items[i];
        expose(d, graph, data, port->buffer, program->outputs[i].address);
        if (port->has_scales)
            expose(d, graph, data, port->scale_buffer, program->outputs[i].scale_address);
        if (port->is_counted)
            expose(d, graph, data, port->count_buffer, program->outputs[i].count_address);
    }
    return npu_machine_made_infinite_half(d->machine);
}
