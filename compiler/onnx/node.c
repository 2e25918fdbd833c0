#include "compiler/onnx/node.h"

#include <inttypes.h>

#include "base/elements.h"
#include "compiler/onnx/tensor.h"

npu_value *npu_node_optional(const npu_lowering *l, int index)
{
    return index < l->input_count ? l->inputs[index] : NULL;
}

npu_value *npu_node_input(npu_lowering *l, int index)
{
    npu_value *value = npu_node_optional(l, index);
    if (!value)
        NPU_INVALID(l, "it needs input %d, which is absent", index);
    return value;
}

npu_value *npu_node_input_like(npu_lowering *l, int index, npu_dtype type)
{
    npu_value *value = npu_node_input(l, index);
    if (value->type != type)
        NPU_INVALID(l, "input %d has type %s; expected %s", index, npu_dtype_name(value->type),
                    npu_dtype_name(type));
    return value;
}

npu_value *npu_node_parameter(npu_lowering *l, int index, const npu_shape *shape, int axis)
{
    npu_value *value = npu_node_input(l, index);
    if (!npu_dtype_is_float(value->type))
        NPU_INVALID(l, "input %d has type %s; expected a float", index,
                    npu_dtype_name(value->type));
    if (axis != NPU_IR_NONE)
        value = npu_value_align(l, value, axis, shape->rank);
    npu_value_broadcast(l, value, shape);
    return value;
}

void npu_node_set_output(npu_lowering *l, int index, npu_value *value)
{
    if (index < l->output_count)
        l->outputs[index] = value;
}

void npu_node_need_rank(npu_lowering *l, const npu_value *value, const char *what, int least,
                        int most)
{
    if (value->shape.rank < least || value->shape.rank > most)
        NPU_INVALID(l, "%s has shape %s; expected rank %d%s", what,
                    npu_shape_text(&value->shape).text, least,
                    least == most ? "" : npu_phrase_of(" to %d", most).text);
}

void npu_node_need_shape(npu_lowering *l, const npu_value *value, const char *what,
                         const npu_shape *shape)
{
    if (value->shape.rank != shape->rank ||
        memcmp(value->shape.dims, shape->dims, (size_t)shape->rank * sizeof *shape->dims) != 0)
        NPU_INVALID(l, "%s has shape %s; expected %s", what, npu_shape_text(&value->shape).text,
                    npu_shape_text(shape).text);
}

int npu_node_axis(npu_lowering *l, int64_t axis, int rank)
{
    if (axis < -rank || axis >= rank)
        NPU_INVALID(l, "axis %" PRId64 " is out of range; expected %d to %d", axis, -rank,
                    rank - 1);
    return (int)(axis < 0 ? axis + rank : axis);
}

unsigned npu_node_axes(npu_lowering *l, npu_ints axes, int rank)
{
    unsigned set = 0;
    for (int64_t i = 0; i < axes.count; i++) {
        int axis = npu_node_axis(l, axes.items[i], rank);
        if (set >> axis & 1)
            NPU_INVALID(l, "axis %d is listed twice", axis);
        set |= 1U << axis;
    }
    return set;
}

npu_ints npu_node_ints(npu_lowering *l, const char *attribute, int input)
{
    npu_value *value = npu_node_optional(l, input);
    if (!value)
        return npu_attr_ints(l, attribute);
    const char *what = npu_format(l->scope, "input '%s'", attribute);
    return (npu_ints){npu_value_ints(l, value, what), npu_value_count(value)};
}

npu_ints npu_node_need_ints(npu_lowering *l, const char *attribute, int input)
{
    npu_ints list = npu_node_ints(l, attribute, input);
    if (!list.items)
        NPU_INVALID(l, "it needs '%s'", attribute);
    return list;
}

npu_shape npu_node_shape(npu_lowering *l, int input)
{
    npu_ints dims = npu_node_need_ints(l, "shape", input);
    npu_onnx_check_rank(l->scope, (size_t)dims.count);
    npu_shape shape = {.rank = (int)dims.count};
    memcpy(shape.dims, dims.items, (size_t)dims.count * sizeof *dims.items);
    return shape;
}

static npu_value *single(npu_lowering *l, int input, const char *what)
{
    npu_value *value = npu_node_input(l, input);
    if (npu_value_count(value) != 1)
        NPU_INVALID(l, "%s has shape %s; expected one element", what,
                    npu_shape_text(&value->shape).text);
    return value;
}

int64_t npu_node_int(npu_lowering *l, int input, const char *name)
{
    const char *what = npu_format(l->scope, "input '%s'", name);
    return *npu_value_ints(l, single(l, input, what), what);
}

double npu_node_real(npu_lowering *l, int input, const char *name)
{
    const char *what = npu_format(l->scope, "input '%s'", name);
    return *npu_value_reals(l, single(l, input, what), what);
}

static const char *type_name(int type)
{
    const ProtobufCEnumValue *value = protobuf_c_enum_descriptor_get_value(
        &onnx__attribute_proto__attribute_type__descriptor, type);
    return value ? value->name : "unknown";
}

const Onnx__AttributeProto *npu_attr_find(npu_lowering *l, const char *name,
                                          Onnx__AttributeProto__AttributeType type)
{
    const Onnx__NodeProto *node = l->nodes.items[l->node].proto;
    for (size_t i = 0; i < node->n_attribute; i++) {
        const Onnx__AttributeProto *attribute = node->attribute[i];
        if (strcmp(npu_or_empty(attribute->name), name) != 0)
            continue;
        /* The earliest files give no type. */
        if (attribute->type && attribute->type != type)
            NPU_INVALID(l, "attribute '%s' has type %s; expected %s", name,
                        type_name(attribute->type), type_name(type));
        return attribute;
    }
    return NULL;
}

int64_t npu_attr_int(npu_lowering *l, const char *name, int64_t fallback)
{
    const Onnx__AttributeProto *attribute = NPU_ATTR(l, name, INT);
    return attribute ? attribute->i : fallback;
}

float npu_attr_float(npu_lowering *l, const char *name, float fallback)
{
    const Onnx__AttributeProto *attribute = NPU_ATTR(l, name, FLOAT);
    return attribute ? attribute->f : fallback;
}

npu_ints npu_attr_ints(npu_lowering *l, const char *name)
{
    static const int64_t EMPTY[1];
    const Onnx__AttributeProto *attribute = NPU_ATTR(l, name, INTS);
    if (!attribute)
        return (npu_ints){0};
    return (npu_ints){attribute->n_ints ? attribute->ints : EMPTY, (int64_t)attribute->n_ints};
}

int npu_word_index(const char *words, const char *word)
{
    for (int index = 0; *words; index++) {
        size_t length = strcspn(words, " ");
        if (strlen(word) == length && memcmp(words, word, length) == 0)
            return index;
        words += length + (words[length] == ' ');
    }
    return NPU_IR_NONE;
}

int npu_attr_choice(npu_lowering *l, const char *name, const char *choices)
{
    const Onnx__AttributeProto *attribute = NPU_ATTR(l, name, STRING);
    if (!attribute || !attribute->s.len)
        return 0;
    npu_phrase word =
        npu_phrase_of("%.*s", (int)npu_min((int64_t)attribute->s.len, 100), attribute->s.data);
    int index = npu_word_index(choices, word.text);
    if (index == NPU_IR_NONE)
        NPU_UNSUPPORTED(l, "attribute '%s' is '%s'; expected one of: %s", name, word.text, choices);
    return index;
}
