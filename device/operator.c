/* A model of a single operator. */
#include <string.h>

#include "base/elements.h"
#include "device/call.h"
#include "device/model.h"
#include "inputs/inputs.h"

enum { MAX_OUTPUTS = 4096 };

static const char *add_input(npu_graph *graph, const gpnpu_tensor *view, size_t index)
{
    if (!view->type)
        return "";
    const char *name = npu_format(graph->scope, "input_%zu", index);
    gpnpu_tensor described = *view;
    described.data = ""; /* never read; the check wants some */
    npu_tensor tensor = npu_tensor_of_view(graph->scope, &described);
    if (view->data)
        return npu_build_tensor(graph, name, tensor.type, tensor.shape, view->data);
    npu_build_input(graph, name, tensor.type, tensor.shape);
    return name;
}

static void add_attribute(npu_graph *graph, const gpnpu_operator_attribute *given)
{
    npu_scope *scope = graph->scope;
    bool is_list = given->kind == GPNPU_ATTRIBUTE_INTS || given->kind == GPNPU_ATTRIBUTE_FLOATS;
    if (!given->name || (!given->values && (!is_list || given->count)))
        npu_throw(scope, NPU_ERR_INVALID, "an attribute has no name or no value");
    const char *name = npu_format(scope, "%s", given->name);
    if (is_list || given->kind == GPNPU_ATTRIBUTE_INT || given->kind == GPNPU_ATTRIBUTE_FLOAT) {
        npu_set_numbers(npu_latest(graph), name, (npu_attribute_kind)given->kind, given->values,
                        is_list ? given->count : 1);
    } else if (given->kind == GPNPU_ATTRIBUTE_TEXT) {
        npu_set_text(npu_latest(graph), name, given->values);
    } else {
        npu_throw(scope, NPU_ERR_INVALID,
                  "attribute '%s' is of kind %d; expected a gpnpu_operator_attribute_kind", name,
                  (int)given->kind);
    }
}

static const char *build_operator(npu_graph *graph, const void *arguments)
{
    const gpnpu_operator *op = arguments;
    npu_scope *scope = graph->scope;
    if (!op->type || op->opset < 0 || !op->output_count || op->output_count > MAX_OUTPUTS)
        npu_throw(scope, NPU_ERR_INVALID,
                  "an operator needs a type, an opset that is not negative, and 1 to %d outputs",
                  MAX_OUTPUTS);
    const char *type = npu_format(scope, "%s", op->type);
    const char **inputs = NPU_NEW(scope, const char *, op->input_count + 1);
    for (size_t i = 0; i < op->input_count; i++)
        inputs[i] = add_input(graph, &op->inputs[i], i);
    if (op->opset)
        graph->header.opsets.items[0].version = op->opset;
    for (size_t i = 0; i < op->output_count; i++)
        npu_build_output(graph, npu_format(scope, "output_%zu", i), NPU_NO_TYPE, (npu_shape){0});
    npu_build_node(graph, type, type, inputs, "")->outputs = graph->outputs;
    for (size_t i = 0; i < op->attribute_count; i++)
        add_attribute(graph, &op->attributes[i]);
    return type;
}

typedef struct {
    gpnpu_device *device;
    const gpnpu_operator *op;
} request;

static void *make_model(npu_scope *scope, const void *arguments)
{
    const request *call = arguments;
    return npu_built_model(scope, call->device, build_operator, call->op);
}

gpnpu_status gpnpu_device_model_of_operator(gpnpu_device_model **out, gpnpu_device *device,
                                            const gpnpu_operator *op, gpnpu_error *err)
{
    gpnpu_status status;
    *out = npu_device_make(&status, device, make_model, &(request){device, op}, err);
    return status;
}
