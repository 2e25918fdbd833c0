#include "runtime/execute/ports.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/elements.h"
#include "compiler/ir/access.h"
#include "compiler/ir/constant.h"

static void *port_memory(npu_scope *scope, npu_machine *machine, const npu_port *port)
{
    npu_shape shape = port->is_state ? npu_state_shape(&port->layout, &port->shape) : port->shape;
    int64_t bytes = npu_tensor_bytes(port->device_type, &shape);
    void *memory = bytes < 0 ? NULL : npu_machine_memory(machine, port->address, (uint64_t)bytes);
    if (!memory && bytes)
        npu_throw(scope, NPU_ERR_INVALID, "the program has no memory for '%s'", port->name);
    return memory;
}

static float *scale_memory(npu_scope *scope, npu_machine *machine, const npu_port *port)
{
    if (!port->scale_address)
        return NULL;
    npu_port scales = {port->name, .device_type = NPU_F32, .address = port->scale_address,
                       .shape = npu_state_shape(&port->layout, &port->shape)};
    scales.shape.rank--;
    return port_memory(scope, machine, &scales);
}

npu_tensor npu_seeded_input(npu_scope *scope, const npu_port *port, uint64_t seed)
{
    npu_dtype type = port->is_state || port->coding.scale > 0 ? port->type : port->device_type;
    double low = 0, high = 1;
    if (npu_dtype_is_float(type)) {
        low = -1;
    } else if (npu_dtype_bytes(type) == 1) {
        low = (double)npu_dtype_min(type);
        high = (double)npu_dtype_max(type);
    }
    npu_ir_constant *values =
        npu_ir_constant_seeded(scope, type, npu_shape_count(&port->shape), seed, low, high);
    return (npu_tensor){port->name, type, port->shape,
                        (void *)npu_ir_constant_bytes(scope, values)};
}

void npu_check_fixed_input(npu_scope *scope, const npu_port *port, const npu_binding *binding)
{
    if (!port->fixed || !binding->tensor.data)
        return;
    int64_t count = npu_shape_count(&port->shape), width = npu_dtype_bytes(port->type);
    char *given = npu_alloc(scope, (size_t)count, (size_t)width);
    int64_t fitted =
        npu_convert_elements(given, port->type, binding->tensor.data, binding->tensor.type, count);
    for (int64_t i = 0; i < count; i++)
        if (i == fitted ||
            memcmp(given + i * width, (const char *)port->fixed + i * width, (size_t)width) != 0)
            npu_throw(
                scope, NPU_ERR_INVALID,
                "%s: element %" PRId64
                " is %s, but input '%s' decides a shape, and the model was compiled for %s; "
                "compile the ONNX model again with this value",
                binding->origin, i,
                npu_real_text(npu_element_value(binding->tensor.data, binding->tensor.type, i))
                    .text,
                port->name, npu_real_text(npu_element_value(port->fixed, port->type, i)).text);
}

void npu_load_input(npu_scope *scope, npu_machine *machine, const npu_port *port,
                    const npu_binding *binding, uint64_t seed)
{
    npu_fill_input(scope, port_memory(scope, machine, port), scale_memory(scope, machine, port),
                   port, binding, seed);
}

void npu_fill_input(npu_scope *scope, void *memory, float *scales, const npu_port *port,
                    const npu_binding *binding, uint64_t seed)
{
    int64_t count = npu_shape_count(&port->shape);
    if (port->fixed) {
        /* The compiler has checked that it fits. */
        npu_convert_elements(memory, port->device_type, port->fixed, port->type, count);
        return;
    }
    npu_tensor given = binding->tensor.data ? binding->tensor : npu_seeded_input(scope, port, seed);
    const void *data = given.data;
    npu_dtype type = given.type;
    npu_state_view state = {{port->name, type, port->shape, (void *)data},
                            port->layout,
                            port->device_type,
                            memory,
                            scales};
    if (port->coding.scale > 0) {
        npu_coding_encode(port->coding, memory, port->device_type, &state.tensor);
        return;
    }
    int64_t fitted = port->is_state
                         ? npu_state_store(&state)
                         : npu_convert_elements(memory, port->device_type, data, type, count);
    if (fitted < count)
        npu_throw(scope, NPU_ERR_INVALID,
                  "%s: element %" PRId64 " is %s, but the device holds input '%s' as %s, whose "
                  "range that exceeds",
                  binding->origin, fitted,
                  npu_real_text(npu_element_value(data, type, fitted)).text, port->name,
                  npu_dtype_name(port->device_type));
}

/* Cuts an output down to its real size along its counted axis. */
void npu_trim_output(npu_scope *scope, npu_tensor *tensor, int axis, const void *counter)
{
    int32_t count;
    memcpy(&count, counter, sizeof count);
    int64_t *size = &tensor->shape.dims[axis], rows = 1, unit = npu_dtype_bytes(tensor->type);
    if (count < 0 || count > *size)
        npu_throw(scope, NPU_ERR_INVALID,
                  "the program gives output '%s' the size %" PRId32 "; expected 0 to %" PRId64,
                  tensor->name, count, *size);
    for (int d = 0; d < tensor->shape.rank; d++)
        if (d != axis)
            *(d < axis ? &rows : &unit) *= tensor->shape.dims[d];
    char *bytes = tensor->data;
    for (int64_t row = 1; row < rows; row++)
        memmove(bytes + row * count * unit, bytes + row * *size * unit, (size_t)(count * unit));
    *size = count;
}

/* `memory` is NULL if nothing wrote it. */
static npu_tensor copy_output(npu_scope *scope, const npu_port *port, void *memory, float *scales)
{
    int64_t count = npu_shape_count(&port->shape);
    npu_tensor tensor = {npu_format(scope, "%s", port->name), port->type, port->shape,
                         npu_alloc(scope, (size_t)count, (size_t)npu_dtype_bytes(port->type))};
    if (memory && port->is_state)
        npu_state_load(&(npu_state_view){tensor, port->layout, port->device_type, memory, scales});
    else if (memory && port->coding.scale > 0)
        npu_coding_decode(port->coding, tensor.data, memory, port->device_type, count);
    else if (memory)
        npu_convert_elements(tensor.data, port->type, memory, port->device_type, count);
    return tensor;
}

npu_tensor npu_read_output(npu_scope *scope, npu_machine *machine, const npu_port *port)
{
    npu_tensor tensor = copy_output(scope, port, port_memory(scope, machine, port),
                                    scale_memory(scope, machine, port));
    npu_port counter = {port->name, .device_type = NPU_I32, .address = port->count_address};
    if (port->count_address && npu_shape_count(&port->shape))
        npu_trim_output(scope, &tensor, port->counted_axis, port_memory(scope, machine, &counter));
    return tensor;
}

npu_phrase npu_summarize_values(const npu_tensor *tensor)
{
    int64_t count = npu_shape_count(&tensor->shape), largest_at = 0, not_numbers = 0;
    double least = INFINITY, most = -INFINITY;
    npu_value_batch values;
    for (int64_t i = 0; i < count; i++) {
        if (i % NPU_VALUE_BATCH == 0)
            npu_element_values(values, tensor->data, tensor->type, i, count);
        double value = values[i % NPU_VALUE_BATCH];
        not_numbers += isnan(value) != 0;
        least = value < least ? value : least;
        if (value > most) {
            most = value;
            largest_at = i;
        }
    }
    if (count == 0)
        return npu_phrase_of("empty");
    if (not_numbers)
        return npu_phrase_of("%" PRId64 " of %" PRId64 " are NaN", not_numbers, count);
    if (least == most)
        return npu_phrase_of("%s%g", count > 1 ? "all " : "", most);
    return npu_phrase_of("%.4g to %.4g, largest at %" PRId64, least, most, largest_at);
}

static npu_port interpreter_port(const npu_ir_graph *graph, const npu_ir_port *port)
{
    return (npu_port){port->name,
                      port->type,
                      npu_ir_port_type(graph, port),
                      .shape = port->shape,
                      .fixed = port->fixed,
                      .is_state = graph->buffers.items[port->buffer].is_state,
                      .layout = port->layout,
                      .coding = port->coding};
}

static void *new_memory(npu_scope *scope, const npu_ir_graph *graph, void **data, int32_t index)
{
    const npu_ir_buffer *buffer = &graph->buffers.items[index];
    return data[index] =
               npu_alloc(scope, (size_t)buffer->count, (size_t)npu_dtype_bytes(buffer->type));
}

npu_tensor npu_interpreter_output(npu_scope *scope, const npu_ir_graph *graph, void *const *data,
                                  size_t output)
{
    const npu_ir_port *from = &graph->outputs.items[output];
    npu_port port = interpreter_port(graph, from);
    npu_tensor tensor = copy_output(scope, &port, data[from->buffer],
                                    from->has_scales ? data[from->scale_buffer] : NULL);
    if (from->is_counted && npu_shape_count(&port.shape))
        npu_trim_output(scope, &tensor, from->counted_axis, data[from->count_buffer]);
    return tensor;
}

void **npu_interpreter_data(npu_scope *scope, const npu_ir_graph *graph,
                            const npu_binding *bindings, uint64_t seed)
{
    void **data = NPU_NEW(scope, void *, graph->buffers.count);
    for (size_t i = 0; i < graph->inputs.count; i++) {
        const npu_ir_port *input = &graph->inputs.items[i];
        npu_port port = interpreter_port(graph, input);
        float *scales =
            input->has_scales ? new_memory(scope, graph, data, input->scale_buffer) : NULL;
        npu_check_fixed_input(scope, &port, &bindings[i]);
        npu_fill_input(scope, new_memory(scope, graph, data, input->buffer), scales, &port,
                       &bindings[i], npu_input_seed(seed, i));
    }
    return data;
}
