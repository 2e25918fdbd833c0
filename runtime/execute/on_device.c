#include "runtime/execute/on_device.h"

#include <string.h>

#include "base/elements.h"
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

static size_t bytes_of(const npu_port *port)
{
    return (size_t)npu_tensor_bytes(port->device_type, &port->shape);
}

static void *memory_of(const device *d, const npu_port *port)
{
    return npu_machine_memory(d->machine, port->address, bytes_of(port));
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
    for (size_t i = 0; i < program->input_count; i++)
        if (bytes_of(&program->inputs[i]))
            memcpy(memory_of(d, &program->inputs[i]), data[graph->inputs.items[i].buffer],
                   bytes_of(&program->inputs[i]));

    /* It is timed so that a runaway kernel is stopped. */
    const gpnpu_options limits = {.region_max_cycles = options->region_max_cycles,
                                  .poll = options->poll,
                                  .poll_user = options->poll_user};
    npu_watch watch = {0};
    npu_check(scope,
              npu_timing_create(&d->timing, hw, program->info.region_count, true, scope->err));
    npu_watch_begin(&watch, program, hw, d->timing, &limits);
    npu_check(scope, npu_machine_run(d->machine, npu_watch_sink(&watch), scope->err));
    for (size_t i = 0; i < program->output_count; i++)
        data[graph->outputs.items[i].buffer] = memory_of(d, &program->outputs[i]);
    return npu_machine_made_infinite_half(d->machine);
}
