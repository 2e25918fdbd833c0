/* Brings a node of an opset before 13, the first that can dequantize by channel, up to that one. */
#include <inttypes.h>

#include "base/elements.h"
#include "base/math.h"
#include "compiler/convert/editor.h"
#include "compiler/convert/message.h"

typedef struct {
    npu_editor *editor;
    const npu_survey_node *node;
    Onnx__NodeProto *copy;
    npu_dtype type; /* that its first input has by now */
} upgrade;

enum { DROPPED = -1 };

/* Attributes that became inputs, or went. */
static const struct {
    const char *types, *attribute;
    int input;
} MOVED[] = {
    {" Slice ", "starts", 1},
    {" Slice ", "ends", 2},
    {" Slice ", "axes", 3},
    {" TopK ", "k", 1},
    {" Clip ", "min", 1},
    {" Clip ", "max", 2},
    {" Pad ", "pads", 1},
    {" Pad ", "paddings", 1},
    {" Pad ", "value", 2},
    {" Reshape ", "shape", 1},
    {" Squeeze Unsqueeze ReduceSum ", "axes", 1},
    {" Split ", "split", 1},
    {" Upsample ", "scales", 1},
    {" Dropout ", "ratio", DROPPED},
    {" Dropout BatchNormalization ", "is_test", DROPPED},
    {" BatchNormalization ", "spatial", DROPPED},
    {" RNN GRU LSTM ", "output_sequence", DROPPED},
};

static _Noreturn void refuse(const upgrade *u, const char *what)
{
    npu_throw(u->editor->scope, NPU_ERR_UNSUPPORTED,
              "%s node '%s': %s has no form in opset %" PRId64
              ", which the conversion needs; export "
              "the model with that opset or a later one",
              u->node->type, u->node->label, what, u->editor->builder.opset);
}

/* Removes and returns an attribute, or NULL. */
static const Onnx__AttributeProto *take(const upgrade *u, const char *name)
{
    const Onnx__AttributeProto *found = npu_find_attribute(u->copy, name);
    size_t kept = 0;
    for (size_t i = 0; i < u->copy->n_attribute; i++)
        if (u->copy->attribute[i] != found)
            u->copy->attribute[kept++] = u->copy->attribute[i];
    u->copy->n_attribute = kept;
    return found;
}

static const char *add_list(const upgrade *u, const char *name, npu_dtype type, size_t count,
                            const void *items)
{
    return npu_editor_tensor(u->editor, u->node->label, name, type,
                             (npu_shape){1, {(int64_t)count}}, items);
}

static const char *as_input(const upgrade *u, const Onnx__AttributeProto *attribute)
{
    const char *name = attribute->name;
    if (attribute->n_floats)
        return add_list(u, name, NPU_F32, attribute->n_floats, attribute->floats);
    if (npu_node_is(u->node, " TopK "))
        return add_list(u, name, NPU_I64, 1, &attribute->i);
    if (!npu_node_is(u->node, " Clip ") && strcmp(name, "value") != 0)
        return add_list(u, name, NPU_I64, attribute->n_ints, attribute->ints);
    double element = 0;
    float value = attribute->f;
    if (u->type == NPU_F16)
        value = npu_editor_fit_half(value);
    npu_convert_elements(&element, u->type, &value, NPU_F32, 1);
    return npu_editor_tensor(u->editor, u->node->label, name, u->type, (npu_shape){0}, &element);
}

static void move_attributes(const upgrade *u)
{
    take(u, "consumed_inputs");
    if (npu_node_is(u->node, " BatchNormalization ") && u->node->inputs[1]->shape.rank != 1)
        refuse(u, "a scale for each position");
    for (size_t i = 0; i < NPU_COUNT(MOVED); i++) {
        const Onnx__AttributeProto *attribute =
            npu_node_is(u->node, MOVED[i].types) ? take(u, MOVED[i].attribute) : NULL;
        if (attribute && MOVED[i].input != DROPPED)
            npu_editor_set_input(u->copy, (size_t)MOVED[i].input, as_input(u, attribute));
    }
}

/* Before opset 7, the second operand lined up with an axis of the first. */
static void align_operand(const upgrade *u)
{
    bool is_prelu = npu_node_is(u->node, " PRelu ") && u->node->inputs[1]->shape.rank == 1;
    if (!take(u, "broadcast") && !is_prelu)
        return;
    const Onnx__AttributeProto *axis = take(u, "axis");
    int rank = u->node->inputs[0]->shape.rank, own = u->node->inputs[1]->shape.rank;
    int64_t first = !axis ? (is_prelu ? 1 : rank) : axis->i < 0 ? axis->i + rank : axis->i;
    int64_t added[NPU_MAX_RANK];
    int count = 0;
    for (; first + own + count < rank; count++)
        added[count] = own + count;
    if (!count)
        return;
    const char *axes = add_list(u, "axes", NPU_I64, (size_t)count, added);
    const char *label = u->node->label;
    npu_editor_set_input(u->copy, 1,
                         npu_editor_node(u->editor, "Unsqueeze", label,
                                         NPU_NAMES(u->copy->input[1], axes),
                                         npu_editor_name(u->editor, label, "aligned")));
}

static void add_copy(const upgrade *u)
{
    NPU_PUSH(u->editor->scope, &u->editor->builder.nodes, u->copy);
}

/* It used to work on all the axes from its own. */
static void add_softmax(const upgrade *u)
{
    npu_editor *editor = u->editor;
    const Onnx__AttributeProto *attribute = take(u, "axis");
    int64_t axis = attribute ? attribute->i : 1;
    if (axis == -1 || axis == u->node->inputs[0]->shape.rank - 1) {
        add_copy(u);
        return;
    }
    const char *label = u->node->label, *input = u->copy->input[0], *output = u->copy->output[0];
    const char *shape = npu_editor_node(editor, "Shape", label, NPU_NAMES(input),
                                        npu_editor_name(editor, label, "shape"));
    u->copy->input[0] = (char *)npu_editor_node(editor, "Flatten", label, NPU_NAMES(input),
                                                npu_editor_name(editor, label, "rows"));
    npu_build_int(&editor->builder, "axis", axis);
    u->copy->output[0] = (char *)npu_editor_name(editor, label, "result");
    add_copy(u);
    npu_editor_node(editor, "Reshape", label, NPU_NAMES(u->copy->output[0], shape), output);
}

/* The old operators round a coordinate down where they enlarge, and up where they shrink. */
static void add_resize(const upgrade *u)
{
    const npu_shape *from = &u->node->inputs[0]->shape, *to = &u->node->outputs[0]->shape;
    bool enlarges = false, shrinks = false;
    for (int d = 0; d < from->rank; d++) {
        enlarges |= to->dims[d] > from->dims[d];
        shrinks |= to->dims[d] < from->dims[d];
    }
    bool is_nearest = npu_string_defaults_to(u->copy, "mode", "nearest");
    if (u->copy->n_input < 2 || (is_nearest && enlarges && shrinks))
        refuse(u, "this scaling");
    take(u, "mode");
    u->copy->op_type = "Resize";
    npu_editor_set_input(u->copy, 2, u->copy->input[1]);
    npu_editor_set_input(u->copy, 1, "");
    add_copy(u);
    npu_builder *builder = &u->editor->builder;
    npu_build_text(builder, "mode", is_nearest ? "nearest" : "linear");
    npu_build_text(builder, "coordinate_transformation_mode", "asymmetric");
    npu_build_text(builder, "nearest_mode", shrinks ? "ceil" : "floor");
}

/* Opset 11 gave a list that is not used as an empty one. */
static void update_resize(const upgrade *u)
{
    static const char key[] = "coordinate_transformation_mode";
    if (npu_find_attribute(u->copy, key) &&
        npu_string_defaults_to(u->copy, key, "tf_half_pixel_for_nn"))
        refuse(u, "tf_half_pixel_for_nn");
    for (size_t i = 1; i < u->node->proto->n_input; i++)
        if (u->node->inputs[i] && !npu_shape_count(&u->node->inputs[i]->shape))
            npu_editor_set_input(u->copy, i, "");
}

void npu_editor_add(npu_editor *editor, const npu_survey_node *node, Onnx__NodeProto *copy,
                    npu_dtype type)
{
    const upgrade *u = &(upgrade){editor, node, copy, type};
    if (editor->opset == editor->builder.opset) {
        add_copy(u);
        return;
    }
    move_attributes(u);
    if (editor->opset < 7)
        align_operand(u);
    if (npu_node_is(node, " Scatter "))
        copy->op_type = "ScatterElements";
    if (npu_node_is(node, " Resize "))
        update_resize(u);
    if (npu_node_is(node, " Softmax LogSoftmax Hardmax "))
        add_softmax(u);
    else if (npu_node_is(node, editor->opset < 11 ? " Upsample Resize " : " Upsample "))
        add_resize(u);
    else
        add_copy(u);
}
