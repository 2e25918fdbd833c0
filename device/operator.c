/* A model of a single operator. */
#include "device/call.h"
#include "device/model.h"
#include "runtime/model/built_model.h"

enum { MAX_OUTPUTS = 4096 };

static const char *build_operator(npu_graph *graph, const void *arguments)
{
    const gpnpu_operator *op = arguments;
    npu_scope *scope = graph->scope;
    if (!op->type || op->opset < 0 || !op->output_count || op->output_count > MAX_OUTPUTS)
        npu_throw(scope, NPU_ERR_INVALID,
                  "an operator needs a type, an opset that is not negative, and 1 to %d outputs",
                  MAX_OUTPUTS);
    const char **inputs = NPU_NEW(scope, const char *, op->input_count);
    const char **outputs = NPU_NEW(scope, const char *, op->output_count);
    gpnpu_tensor *tensors = NPU_NEW(scope, gpnpu_tensor, op->input_count);
    gpnpu_tensor *results = NPU_NEW(scope, gpnpu_tensor, op->output_count);
    size_t count = 0;
    for (size_t i = 0; i < op->input_count; i++) {
        tensors[count] = op->inputs[i];
        if (op->inputs[i].type)
            tensors[count++].name = inputs[i] = npu_format(scope, "input_%zu", i);
    }
    for (size_t i = 0; i < op->output_count; i++)
        results[i].name = outputs[i] = npu_format(scope, "output_%zu", i);
    gpnpu_node node = {op->type,         inputs,         op->input_count,     outputs,
                       op->output_count, op->attributes, op->attribute_count, op->type};
    gpnpu_graph whole = {op->type, op->opset, tensors, count, &node, 1, results, op->output_count};
    npu_graph_fill(graph, &whole, true);
    return graph->name;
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
