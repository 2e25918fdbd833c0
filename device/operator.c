/* A model of a single operator. */
#include <string.h>

#include "base/elements.h"
#include "device/call.h"
#include "device/model.h"
#include "inputs/inputs.h"

enum { MAX_OUTPUTS = 4096 };

static const char *add_input(npu_builder *builder, const gpnpu_tensor *view, size_t index)
{
    if (!view->type)
        return "";
    const char *name = npu_format(builder->scope, "input_%zu", index);
    gpnpu_tensor described = *view;
    described.data = ""; /* never read; the check wants some */
    npu_tensor tensor = npu_tensor_of_view(builder->scope, &described);
    if (view->data)
        return npu_build_tensor(builder, name, tensor.type, tensor.shape, view->data);
    npu_build_input(builder, name, tensor.type, tensor.shape);
    return name;
}

static void add_attribute(npu_builder *builder, const gpnpu_operator_attribute *given)
{
    npu_scope *scope = builder->scope;
    bool is_list = given->kind == GPNPU_ATTRIBUTE_INTS || given->kind == GPNPU_ATTRIBUTE_FLOATS;
    if (!given->name || (!given->values && (!is_list || given->count)))
        npu_throw(scope, NPU_ERR_INVALID, "an attribute has no name or no value");
    const char *name = npu_format(scope, "%s", given->name);
    if (is_list) {
        Onnx__AttributeProto *list =
            npu_build_attribute(builder, name, (Onnx__AttributeProto__AttributeType)given->kind);
        if (given->kind == GPNPU_ATTRIBUTE_INTS)
            list->ints =
                npu_copy(scope, given->values, list->n_ints = given->count, sizeof(int64_t));
        else
            list->floats =
                npu_copy(scope, given->values, list->n_floats = given->count, sizeof(float));
    } else if (given->kind == GPNPU_ATTRIBUTE_INT) {
        npu_build_int(builder, name, *(const int64_t *)given->values);
    } else if (given->kind == GPNPU_ATTRIBUTE_FLOAT) {
        npu_build_float(builder, name, *(const float *)given->values);
    } else if (given->kind == GPNPU_ATTRIBUTE_TEXT) {
        npu_build_text(builder, name, npu_format(scope, "%s", (const char *)given->values));
    } else {
        npu_throw(scope, NPU_ERR_INVALID,
                  "attribute '%s' is of kind %d; expected a gpnpu_operator_attribute_kind", name,
                  (int)given->kind);
    }
}

static const char *build_operator(npu_builder *builder, const void *arguments)
{
    const gpnpu_operator *op = arguments;
    npu_scope *scope = builder->scope;
    if (!op->type || op->opset < 0 || !op->output_count || op->output_count > MAX_OUTPUTS)
        npu_throw(scope, NPU_ERR_INVALID,
                  "an operator needs a type, an opset that is not negative, and 1 to %d outputs",
                  MAX_OUTPUTS);
    const char *type = npu_format(scope, "%s", op->type);
    const char **inputs = NPU_NEW(scope, const char *, op->input_count + 1);
    for (size_t i = 0; i < op->input_count; i++)
        inputs[i] = add_input(builder, &op->inputs[i], i);
    builder->opset = op->opset;
    npu_build_node(builder, type, type, inputs, "");
    Onnx__NodeProto *node = builder->nodes.items[0];
    node->output = NPU_NEW(scope, char *, node->n_output = op->output_count);
    for (size_t i = 0; i < op->output_count; i++)
        npu_build_result(builder, node->output[i] = npu_format(scope, "output_%zu", i));
    for (size_t i = 0; i < op->attribute_count; i++)
        add_attribute(builder, &op->attributes[i]);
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
