#include "tests/fuzz/onnx_mutate.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/elements.h"
#include "base/math.h"
#include "compiler/frontend/onnx/wire.h"
#include "compiler/ops/table.h"

enum { MAX_TENSOR_BYTES = 2048, MAX_TEXT = 32 };

#define FAMILY(family) npu_##family##_operators,
static const npu_operator *const FAMILIES[] = {NPU_OPERATOR_FAMILIES(FAMILY)};

typedef struct {
    npu_scope *scope;
    uint8_t *data;
    size_t size, max_size, result;
    unsigned seed;
    NPU_VEC(ProtobufCMessage *) messages;
    NPU_VEC(char *) tensor_names;
} mutation;

static size_t below(mutation *m, size_t bound)
{
    return bound ? (size_t)rand_r(&m->seed) % bound : 0;
}

#define ANY(m, array) ((array)[below(m, NPU_COUNT(array))])
#define NEW(m, type, empty) ((type *)npu_copy((m)->scope, &(type)empty, 1, sizeof(type)))

static int64_t other_integer(mutation *m, int64_t old)
{
    static const int powers[] = {7, 8, 12, 16, 20, 24, 30, 31, 32, 39, 40, 62, 63};
    uint64_t near = below(m, 3) - 1, power = ((uint64_t)1 << ANY(m, powers)) + near;
    switch (below(m, 8)) {
    case 0: return (int64_t)power;
    case 1: return (int64_t)(0 - power);
    case 2: return -(int64_t)below(m, 5);
    case 3: return (int64_t)below(m, 25);
    case 4: return (int64_t)((uint64_t)old + near);
    default: return (int64_t)below(m, 5);
    }
}

static float other_real(mutation *m)
{
    static const float odd[] = {NAN, INFINITY, -INFINITY, 3e38F, -3e38F, 1e-45F, 1e-9F, 0.5F, 1.5F};
    return below(m, 2) ? ANY(m, odd) : (float)other_integer(m, 0);
}

static ProtobufCBinaryData other_bytes(mutation *m, const void *old, size_t size)
{
    uint8_t *bytes = npu_alloc(m->scope, size + MAX_TEXT + 1, 1);
    if (size)
        memcpy(bytes, old, size);
    size = LLVMFuzzerMutate(bytes, size, size + MAX_TEXT);
    bytes[size] = 0;
    return (ProtobufCBinaryData){size, bytes};
}

static char *any_tensor(mutation *m)
{
    size_t index = below(m, m->tensor_names.count + 1);
    return index < m->tensor_names.count ? m->tensor_names.items[index] : "";
}

static const npu_operator *any_operator(mutation *m)
{
    const npu_operator *family = ANY(m, FAMILIES);
    size_t count = 0;
    while (family[count].name)
        count++;
    return &family[below(m, count)];
}

static const npu_operator *operator_of(const Onnx__NodeProto *node)
{
    for (size_t f = 0; f < NPU_COUNT(FAMILIES); f++)
        for (const npu_operator *row = FAMILIES[f]; row->name; row++)
            if (strcmp(row->name, npu_or_empty(node->op_type)) == 0)
                return row;
    return NULL;
}

/* Gives the list with `item` at its end. */
static void *appended(mutation *m, const void *list, size_t *count, const void *item, size_t width)
{
    char *longer = npu_alloc(m->scope, *count + 1, width);
    if (*count)
        memcpy(longer, list, *count * width);
    memcpy(longer + (*count)++ * width, item, width);
    return longer;
}

#define APPEND(m, message, field, item)                                                            \
    ((message)->field =                                                                            \
         appended(m, (message)->field, &(message)->n_##field, &(item), sizeof *(message)->field))

/* ---- Any field of any message ---- */

typedef struct {
    char *items;
    size_t count, width;
    size_t *stored_count; /* NULL unless it is repeated */
} field_values;

static field_values values_of(ProtobufCMessage *message, const ProtobufCFieldDescriptor *field)
{
    char *at = (char *)message + field->offset;
    void *quantifier = (char *)message + field->quantifier_offset;
    bool is_narrow = field->type == PROTOBUF_C_TYPE_INT32 || field->type == PROTOBUF_C_TYPE_ENUM ||
                     field->type == PROTOBUF_C_TYPE_FLOAT;
    size_t width = field->type == PROTOBUF_C_TYPE_BYTES ? sizeof(ProtobufCBinaryData)
                   : is_narrow                          ? 4
                                                        : 8;
    if (field->label == PROTOBUF_C_LABEL_REPEATED)
        return (field_values){*(char **)at, *(size_t *)quantifier, width, quantifier};
    bool present = field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF ? *(uint32_t *)quantifier == field->id
                   : field->quantifier_offset                 ? *(protobuf_c_boolean *)quantifier
                                                              : *(void **)at != NULL;
    return (field_values){at, present, width, NULL};
}

static void collect(mutation *m, ProtobufCMessage *message)
{
    NPU_PUSH(m->scope, &m->messages, message);
    const ProtobufCMessageDescriptor *type = message->descriptor;
    for (const ProtobufCFieldDescriptor *f = type->fields; f < type->fields + type->n_fields; f++) {
        field_values values = values_of(message, f);
        bool names_tensors = strcmp(f->name, "input") == 0 || strcmp(f->name, "output") == 0;
        for (size_t i = 0; i < values.count; i++)
            if (f->type == PROTOBUF_C_TYPE_MESSAGE)
                collect(m, ((ProtobufCMessage **)values.items)[i]);
            else if (f->type == PROTOBUF_C_TYPE_STRING && names_tensors)
                NPU_PUSH(m->scope, &m->tensor_names, ((char **)values.items)[i]);
    }
}

static void change_value(mutation *m, ProtobufCType type, void *value)
{
    ProtobufCBinaryData *bytes = value;
    char **text = value;
    switch (type) {
    case PROTOBUF_C_TYPE_INT32:
    case PROTOBUF_C_TYPE_ENUM: *(int32_t *)value = (int32_t)below(m, 18); break;
    case PROTOBUF_C_TYPE_FLOAT: *(float *)value = other_real(m); break;
    case PROTOBUF_C_TYPE_DOUBLE: *(double *)value = other_real(m); break;
    case PROTOBUF_C_TYPE_BYTES: *bytes = other_bytes(m, bytes->data, bytes->len); break;
    case PROTOBUF_C_TYPE_MESSAGE: break;
    case PROTOBUF_C_TYPE_STRING:
        *text = below(m, 4) ? any_tensor(m) : (char *)other_bytes(m, *text, strlen(*text)).data;
        break;
    default: *(int64_t *)value = other_integer(m, *(int64_t *)value);
    }
}

/* False if the message lacks the field that it drew. */
static bool change_field(mutation *m, ProtobufCMessage *message)
{
    const ProtobufCMessageDescriptor *type = message->descriptor;
    const ProtobufCFieldDescriptor *field = &type->fields[below(m, type->n_fields)];
    field_values values = values_of(message, field);
    if (!values.count)
        return false;
    char *value = values.items + below(m, values.count) * values.width;
    size_t choice = below(m, 12);
    if (values.stored_count && choice == 0)
        memmove(value, values.items + --*values.stored_count * values.width, values.width);
    else if (values.stored_count && choice == 1)
        *(void **)((char *)message + field->offset) =
            appended(m, values.items, values.stored_count, value, values.width);
    else if (field->type != PROTOBUF_C_TYPE_MESSAGE)
        change_value(m, field->type, value);
    else if (!values.stored_count && choice == 0)
        *(void **)value = NULL;
    else
        return false;
    return true;
}

/* ---- Changes that keep parts of a model consistent with each other ---- */

static void fit_data_to_shape(mutation *m, Onnx__TensorProto *tensor)
{
    double bytes = npu_dtype_bytes((npu_dtype)(tensor->data_type & 31));
    for (size_t d = 0; d < tensor->n_dims; d++)
        bytes *= (double)tensor->dims[d];
    if (!(bytes >= 0 && bytes <= MAX_TENSOR_BYTES))
        return;
    ProtobufCBinaryData old = tensor->raw_data;
    tensor->has_raw_data = true;
    tensor->raw_data = (ProtobufCBinaryData){(size_t)bytes, npu_alloc(m->scope, (size_t)bytes, 1)};
    for (size_t i = 0; old.len && i < (size_t)bytes; i++)
        tensor->raw_data.data[i] = old.data[i % old.len];
}

static void change_element(mutation *m, Onnx__TensorProto *tensor)
{
    npu_dtype type = (npu_dtype)(tensor->data_type & 31);
    size_t width = (size_t)npu_dtype_bytes(type);
    if (!width || tensor->raw_data.len < width)
        return;
    uint8_t *element = tensor->raw_data.data + below(m, tensor->raw_data.len / width) * width;
    if (type == NPU_F32)
        memcpy(element, &(float){other_real(m)}, width);
    else
        npu_set_element_integer(element, type, 0,
                                other_integer(m, npu_element_integer(element, type, 0)));
}

static void add_attribute(mutation *m, Onnx__NodeProto *node, const npu_operator *row)
{
    const char *words = npu_or_empty(row->attributes), *word = words + below(m, strlen(words));
    while (word > words && word[-1] != ' ')
        word--;
    if (!*word)
        return;
    Onnx__AttributeProto *attribute = NEW(m, Onnx__AttributeProto, ONNX__ATTRIBUTE_PROTO__INIT);
    attribute->name = npu_format(m->scope, "%.*s", (int)strcspn(word, " "), word);
    attribute->has_type = true;
    if (attribute->name[strlen(attribute->name) - 1] == 's' && below(m, 4)) {
        attribute->type = ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__INTS;
        for (size_t left = (size_t)1 << below(m, 3); left; left--)
            APPEND(m, attribute, ints, (int64_t){other_integer(m, 1)});
    } else if (below(m, 4)) {
        attribute->type = ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__INT;
        attribute->has_i = true;
        attribute->i = other_integer(m, 0);
    } else {
        attribute->type = ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__FLOAT;
        attribute->has_f = true;
        attribute->f = other_real(m);
    }
    APPEND(m, node, attribute, attribute);
}

/* It reads a graph output, and takes its place. */
static void add_node(mutation *m, Onnx__GraphProto *graph)
{
    const npu_operator *row = any_operator(m);
    if (!graph->n_output || !graph->output[0]->name || strchr(row->name, '.'))
        return;
    Onnx__NodeProto *node = NEW(m, Onnx__NodeProto, ONNX__NODE_PROTO__INIT);
    node->op_type = (char *)row->name;
    APPEND(m, node, input, graph->output[0]->name);
    for (size_t left = below(m, (size_t)npu_min(row->inputs.most, 3)); left; left--)
        APPEND(m, node, input, (char *){any_tensor(m)});
    graph->output[0]->name = npu_format(m->scope, "n%zu", below(m, 1000));
    APPEND(m, node, output, graph->output[0]->name);
    if (below(m, 3) == 0)
        add_attribute(m, node, row);
    APPEND(m, graph, node, node);
}

static bool change_message(mutation *m, ProtobufCMessage *message)
{
    const ProtobufCMessageDescriptor *type = message->descriptor;
    Onnx__NodeProto *node = (Onnx__NodeProto *)message;
    size_t choice = below(m, 16);
    if (type == &onnx__tensor_proto__descriptor && choice < 4)
        change_element(m, (Onnx__TensorProto *)message);
    else if (type == &onnx__graph_proto__descriptor && choice < 8)
        add_node(m, (Onnx__GraphProto *)message);
    else if (type == &onnx__node_proto__descriptor && choice < 3 && operator_of(node))
        add_attribute(m, node, operator_of(node));
    else if (type == &onnx__node_proto__descriptor && choice == 3)
        node->op_type = (char *)any_operator(m)->name;
    else if (!change_field(m, message))
        return false;
    else if (type == &onnx__tensor_proto__descriptor)
        fit_data_to_shape(m, (Onnx__TensorProto *)message);
    return true;
}

static void mutate(npu_scope *scope, void *user)
{
    mutation *m = user;
    m->scope = scope;
    npu_contents copy = {.bytes = {npu_copy(scope, m->data, m->size, 1), m->size}};
    Onnx__ModelProto *model = npu_onnx_unpack(scope, &onnx__model_proto__descriptor, copy);
    if (!model)
        return;
    collect(m, &model->base);
    for (int tries = 0; tries < 100; tries++)
        if (change_message(m, m->messages.items[below(m, m->messages.count)]))
            break;
    if (below(m, 8) == 0) {
        model->has_model_version = true;
        uint64_t bits = below(m, 128);
        model->model_version = (int64_t)(bits & below(m, 128));
    }
    if (onnx__model_proto__get_packed_size(model) <= m->max_size)
        m->result = onnx__model_proto__pack(model, m->data);
}

size_t fuzz_mutate_model(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    mutation m = {.data = data, .size = size, .max_size = max_size, .seed = seed};
    npu_arena arena = {0};
    npu_error err;
    npu_scope_run(&arena, &err, mutate, &m);
    npu_arena_free(&arena);
    return m.result;
}
