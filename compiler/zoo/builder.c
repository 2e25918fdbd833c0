#include "compiler/zoo/builder.h"

#include <string.h>
#include <xxhash.h>

#include "base/elements.h"
#include "compiler/ir/constant.h"

enum { IR_VERSION = 8, OPSET = 17 };
enum { FIELD_BYTES = 16 }; /* at most, for the tag and the lengths around a tensor's data */

typedef struct {
    Onnx__TensorProto message; /* first, so that a message leads back to this */
    npu_ir_constant *seeded;
} initializer;

#define NEW_MESSAGE(scope, type, empty) ((type *)npu_copy(scope, &(type)empty, 1, sizeof(type)))

void npu_build_node(npu_builder *builder, const char *op_type, const char *name,
                    const char *const *inputs, const char *output)
{
    npu_scope *scope = builder->scope;
    Onnx__NodeProto *node = NEW_MESSAGE(scope, Onnx__NodeProto, ONNX__NODE_PROTO__INIT);
    node->op_type = (char *)op_type;
    node->name = (char *)name;
    while (inputs[node->n_input])
        node->n_input++;
    node->input = npu_copy(scope, inputs, node->n_input, sizeof *inputs);
    node->n_output = 1;
    node->output = npu_copy(scope, &output, 1, sizeof output);
    NPU_PUSH(scope, &builder->nodes, node);
}

Onnx__AttributeProto *npu_build_attribute(npu_builder *builder, const char *name,
                                          Onnx__AttributeProto__AttributeType type)
{
    Onnx__NodeProto *node = builder->nodes.items[builder->nodes.count - 1];
    Onnx__AttributeProto *attribute =
        NEW_MESSAGE(builder->scope, Onnx__AttributeProto, ONNX__ATTRIBUTE_PROTO__INIT);
    attribute->name = (char *)name;
    attribute->has_type = true;
    attribute->type = type;
    size_t capacity = node->n_attribute;
    node->attribute = npu_grow(builder->scope, node->attribute, &capacity, sizeof(void *));
    node->attribute[node->n_attribute++] = attribute;
    return attribute;
}

void npu_build_int(npu_builder *builder, const char *name, int64_t value)
{
    Onnx__AttributeProto *attribute =
        npu_build_attribute(builder, name, ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__INT);
    attribute->has_i = true;
    attribute->i = value;
}

void npu_build_ints(npu_builder *builder, const char *name, int64_t value, size_t count)
{
    Onnx__AttributeProto *attribute =
        npu_build_attribute(builder, name, ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__INTS);
    attribute->ints = NPU_NEW(builder->scope, int64_t, count);
    while (attribute->n_ints < count)
        attribute->ints[attribute->n_ints++] = value;
}

void npu_build_list(npu_builder *builder, const char *name, npu_shape values)
{
    Onnx__AttributeProto *attribute =
        npu_build_attribute(builder, name, ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__INTS);
    attribute->n_ints = (size_t)values.rank;
    attribute->ints = npu_copy(builder->scope, values.dims, attribute->n_ints, sizeof(int64_t));
}

void npu_build_text(npu_builder *builder, const char *name, const char *value)
{
    Onnx__AttributeProto *attribute =
        npu_build_attribute(builder, name, ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__STRING);
    attribute->has_s = true;
    attribute->s = (ProtobufCBinaryData){strlen(value), (uint8_t *)value};
}

void npu_build_float(npu_builder *builder, const char *name, float value)
{
    Onnx__AttributeProto *attribute =
        npu_build_attribute(builder, name, ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__FLOAT);
    attribute->has_f = true;
    attribute->f = value;
}

static initializer *add_initializer(npu_builder *builder, const char *name, npu_dtype type,
                                    const npu_shape *shape)
{
    initializer *tensor = NPU_NEW(builder->scope, initializer, 1);
    Onnx__TensorProto *message = &tensor->message;
    onnx__tensor_proto__init(message);
    message->name = (char *)name;
    message->has_data_type = true;
    message->data_type = (int32_t)type;
    message->n_dims = (size_t)shape->rank;
    message->dims = npu_copy(builder->scope, shape->dims, message->n_dims, sizeof *shape->dims);
    message->raw_data.len = (size_t)npu_tensor_bytes(type, shape);
    NPU_PUSH(builder->scope, &builder->initializers, message);
    return tensor;
}

const char *npu_build_tensor(npu_builder *builder, const char *name, npu_dtype type,
                             npu_shape shape, const void *data)
{
    Onnx__TensorProto *message = &add_initializer(builder, name, type, &shape)->message;
    size_t size = message->raw_data.len;
    message->has_raw_data = true;
    message->raw_data.data =
        data ? npu_copy(builder->scope, data, size, 1) : npu_alloc(builder->scope, size, 1);
    return name;
}

const char *npu_build_constant(npu_builder *builder, const char *name, npu_shape shape,
                               npu_ir_constant *constant)
{
    add_initializer(builder, name, npu_ir_constant_type(constant), &shape)->seeded = constant;
    return name;
}

const char *npu_build_seeded(npu_builder *builder, const char *name, npu_dtype type,
                             npu_shape shape, double low, double high)
{
    add_initializer(builder, name, type, &shape)->seeded = npu_ir_constant_seeded(
        builder->scope, type, npu_shape_count(&shape), builder->seeds_used++, low, high);
    return name;
}

static Onnx__TensorShapeProto *describe_shape(npu_scope *scope, const npu_shape *shape)
{
    Onnx__TensorShapeProto *message =
        NEW_MESSAGE(scope, Onnx__TensorShapeProto, ONNX__TENSOR_SHAPE_PROTO__INIT);
    message->dim = NPU_NEW(scope, Onnx__TensorShapeProto__Dimension *, (size_t)shape->rank);
    for (int d = 0; d < shape->rank; d++) {
        Onnx__TensorShapeProto__Dimension dim = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__INIT;
        if (shape->dims[d] == NPU_ONNX_SYMBOLIC) {
            dim.value_case = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM;
            dim.dim_param = "batch";
        } else {
            dim.value_case = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE;
            dim.dim_value = shape->dims[d];
        }
        message->dim[message->n_dim++] = npu_copy(scope, &dim, 1, sizeof dim);
    }
    return message;
}

static Onnx__ValueInfoProto *describe(npu_scope *scope, const char *name, npu_dtype type,
                                      const npu_shape *shape)
{
    Onnx__TypeProto__Tensor *tensor =
        NEW_MESSAGE(scope, Onnx__TypeProto__Tensor, ONNX__TYPE_PROTO__TENSOR__INIT);
    tensor->has_elem_type = true;
    tensor->elem_type = (int32_t)type;
    tensor->shape = describe_shape(scope, shape);
    Onnx__ValueInfoProto *value =
        NEW_MESSAGE(scope, Onnx__ValueInfoProto, ONNX__VALUE_INFO_PROTO__INIT);
    value->name = (char *)name;
    value->type = NEW_MESSAGE(scope, Onnx__TypeProto, ONNX__TYPE_PROTO__INIT);
    value->type->value_case = ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE;
    value->type->tensor_type = tensor;
    return value;
}

void npu_build_input(npu_builder *builder, const char *name, npu_dtype type, npu_shape shape)
{
    NPU_PUSH(builder->scope, &builder->inputs, describe(builder->scope, name, type, &shape));
}

void npu_build_output(npu_builder *builder, const char *name, npu_dtype type, npu_shape shape)
{
    NPU_PUSH(builder->scope, &builder->outputs, describe(builder->scope, name, type, &shape));
}

void npu_build_result(npu_builder *builder, const char *name)
{
    Onnx__ValueInfoProto *value =
        NEW_MESSAGE(builder->scope, Onnx__ValueInfoProto, ONNX__VALUE_INFO_PROTO__INIT);
    value->name = (char *)name;
    NPU_PUSH(builder->scope, &builder->outputs, value);
}

static npu_ir_constant *supply(npu_scope *scope, const Onnx__TensorProto *message, void *user)
{
    (void)scope;
    (void)user;
    return ((const initializer *)message)->seeded;
}

static const void *pack(npu_scope *scope, const Onnx__ModelProto *proto, size_t *size)
{
    uint8_t *bytes = npu_alloc(scope, onnx__model_proto__get_packed_size(proto), 1);
    *size = onnx__model_proto__pack(proto, bytes);
    return bytes;
}

static Onnx__GraphProto *finish_graph(const npu_builder *builder, const char *name)
{
    Onnx__GraphProto *graph =
        NEW_MESSAGE(builder->scope, Onnx__GraphProto, ONNX__GRAPH_PROTO__INIT);
    graph->name = (char *)name;
    graph->node = builder->nodes.items;
    graph->n_node = builder->nodes.count;
    graph->initializer = builder->initializers.items;
    graph->n_initializer = builder->initializers.count;
    graph->input = builder->inputs.items;
    graph->n_input = builder->inputs.count;
    graph->output = builder->outputs.items;
    graph->n_output = builder->outputs.count;
    return graph;
}

npu_onnx_model *npu_build_model(npu_builder *builder, const char *name, const char *description)
{
    npu_scope *scope = builder->scope;
    Onnx__OperatorSetIdProto *opset =
        NEW_MESSAGE(scope, Onnx__OperatorSetIdProto, ONNX__OPERATOR_SET_ID_PROTO__INIT);
    opset->domain = "";
    opset->has_version = true;
    opset->version = builder->opset ? builder->opset : OPSET;
    Onnx__ModelProto *proto = NEW_MESSAGE(scope, Onnx__ModelProto, ONNX__MODEL_PROTO__INIT);
    proto->has_ir_version = true;
    proto->ir_version = IR_VERSION;
    proto->n_opset_import = 1;
    proto->opset_import = npu_copy(scope, &opset, 1, sizeof(void *));
    proto->producer_name = "gpnpu";
    proto->doc_string = (char *)description;
    proto->graph = finish_graph(builder, name);

    /* The graph decides its seeded weights, so they need not be hashed. */
    size_t size;
    const void *bytes = pack(scope, proto, &size);
    npu_onnx_model model = {proto, name, .hash = XXH3_64bits(bytes, size), .supply = supply};
    return npu_copy(scope, &model, 1, sizeof model);
}

const void *npu_build_file(npu_scope *scope, npu_onnx_model *model, size_t *size)
{
    const Onnx__GraphProto *graph = model->proto->graph;
    size_t total = onnx__model_proto__get_packed_size(model->proto);
    for (size_t i = 0; i < graph->n_initializer; i++)
        if (!graph->initializer[i]->has_raw_data)
            total += graph->initializer[i]->raw_data.len + FIELD_BYTES;
    if (total > INT32_MAX)
        npu_throw(scope, NPU_ERR_UNSUPPORTED,
                  "'%s' takes %zu bytes, and an ONNX file holds at most 2GB; 'run' and 'compile' "
                  "need no file",
                  model->name, total);
    for (size_t i = 0; i < graph->n_initializer; i++) {
        initializer *tensor = (initializer *)graph->initializer[i];
        tensor->message.has_raw_data = true;
        if (tensor->seeded)
            tensor->message.raw_data.data = (uint8_t *)npu_ir_constant_bytes(scope, tensor->seeded);
    }
    return pack(scope, model->proto, size);
}
