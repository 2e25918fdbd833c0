/* Brings a node up to opset 13, the first that can dequantize by channel, or to 21, the first that
 * can by block. */
#include <inttypes.h>
#include <string.h>

#include "base/elements.h"
#include "base/math.h"
#include "compiler/convert/editor.h"
#include "compiler/graph/node.h"

typedef struct {
    npu_editor *editor;
    const npu_node *node;
    npu_node *copy;
    npu_dtype type; /* that its first input has by now */
} upgrade;

enum { DROPPED = -1 };

/* Attributes that became inputs, or went. */
static const struct {
    const char *types, *attribute;
    int input;
} MOVED[] = {
    {"Slice", "starts", 1},
    {"Slice", "ends", 2},
    {"Slice", "axes", 3},
    {"TopK", "k", 1},
    {"Clip", "min", 1},
    {"Clip", "max", 2},
    {"Pad", "pads", 1},
    {"Pad", "paddings", 1},
    {"Pad", "value", 2},
    {"Reshape", "shape", 1},
    {"Squeeze Unsqueeze ReduceSum", "axes", 1},
    {"Split", "split", 1},
    {"Upsample", "scales", 1},
    {"Dropout", "ratio", DROPPED},
    {"Dropout BatchNormalization", "is_test", DROPPED},
    {"BatchNormalization", "spatial", DROPPED},
    {"RNN GRU LSTM", "output_sequence", DROPPED},
};

static _Noreturn void refuse(const upgrade *u, const char *what)
{
    npu_throw(u->editor->scope, NPU_ERR_UNSUPPORTED,
              "%s node '%s': %s has no form in opset %" PRId64
              ", which the conversion needs; export "
              "the model with that opset or a later one",
              u->node->type, u->node->label, what, npu_graph_opset(u->editor->to, ""));
}

static const char *add_list(const upgrade *u, const char *name, npu_dtype type, size_t count,
                            const void *items)
{
    return npu_editor_tensor(u->editor, u->node->label, name, type,
                             (npu_shape){1, {(int64_t)count}}, items);
}

static const char *as_input(const upgrade *u, const npu_attribute *attribute)
{
    const char *name = attribute->name;
    if (attribute->kind == NPU_ATTRIBUTE_FLOATS)
        return add_list(u, name, NPU_F32, attribute->count, attribute->floats);
    if (npu_node_is(u->node, "TopK"))
        return add_list(u, name, NPU_I64, 1, attribute->ints);
    if (!npu_node_is(u->node, "Clip") && strcmp(name, "value") != 0)
        return add_list(u, name, NPU_I64, attribute->count, attribute->ints);
    double element = 0;
    float value = *attribute->floats;
    if (u->type == NPU_F16)
        value = npu_editor_fit_half(value);
    npu_convert_elements(&element, u->type, &value, NPU_F32, 1);
    return npu_editor_tensor(u->editor, u->node->label, name, u->type, (npu_shape){0}, &element);
}

static void move_attributes(const upgrade *u)
{
    npu_take_attribute(u->copy, "consumed_inputs");
    if (npu_node_is(u->node, "BatchNormalization") && u->node->inputs.items[1]->shape.rank != 1)
        refuse(u, "a scale for each position");
    for (size_t i = 0; i < NPU_COUNT(MOVED); i++) {
        const npu_attribute *attribute = npu_node_is(u->node, MOVED[i].types)
                                             ? npu_take_attribute(u->copy, MOVED[i].attribute)
                                             : NULL;
        if (attribute && MOVED[i].input != DROPPED)
            npu_editor_set_input(u->copy, (size_t)MOVED[i].input, as_input(u, attribute));
    }
}

/* Before opset 7, the second operand lined up with an axis of the first. */
static void align_operand(const upgrade *u)
{
    bool is_prelu = npu_node_is(u->node, "PRelu") && u->node->inputs.items[1]->shape.rank == 1;
    if (!npu_take_attribute(u->copy, "broadcast") && !is_prelu)
        return;
    const npu_attribute *axis = npu_take_attribute(u->copy, "axis");
    int rank = u->node->inputs.items[0]->shape.rank, own = u->node->inputs.items[1]->shape.rank;
    int64_t first = !axis             ? (is_prelu ? 1 : rank)
                    : *axis->ints < 0 ? *axis->ints + rank
                                      : *axis->ints;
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
                                         NPU_NAMES(u->copy->inputs.items[1]->name, axes),
                                         npu_editor_name(u->editor, label, "aligned")));
}

static void add_copy(const upgrade *u)
{
    NPU_PUSH(u->editor->scope, &u->editor->to->nodes, u->copy);
}

/* It used to work on all the axes from its own. */
static void add_softmax(const upgrade *u)
{
    npu_editor *editor = u->editor;
    const npu_attribute *attribute = npu_take_attribute(u->copy, "axis");
    int64_t axis = attribute ? *attribute->ints : 1;
    if (axis == -1 || axis == u->node->inputs.items[0]->shape.rank - 1) {
        add_copy(u);
        return;
    }
    const char *label = u->node->label, *input = u->copy->inputs.items[0]->name,
               *output = u->copy->outputs.items[0]->name;
    const char *shape = npu_editor_node(editor, "Shape", label, NPU_NAMES(input),
                                        npu_editor_name(editor, label, "shape"));
    npu_editor_set_input(u->copy, 0,
                         npu_editor_node(editor, "Flatten", label, NPU_NAMES(input),
                                         npu_editor_name(editor, label, "rows")));
    npu_set_int(npu_latest(editor->to), "axis", axis);
    u->copy->outputs.items[0] =
        npu_graph_edge(editor->to, npu_editor_name(editor, label, "result"));
    add_copy(u);
    npu_editor_node(editor, "Reshape", label, NPU_NAMES(u->copy->outputs.items[0]->name, shape),
                    output);
}

/* The old operators round a coordinate down where they enlarge, and up where they shrink. */
static void add_resize(const upgrade *u)
{
    const npu_shape *from = &u->node->inputs.items[0]->shape,
                    *to = &u->node->outputs.items[0]->shape;
    bool enlarges = false, shrinks = false;
    for (int d = 0; d < from->rank; d++) {
        enlarges |= to->dims[d] > from->dims[d];
        shrinks |= to->dims[d] < from->dims[d];
    }
    bool is_nearest = strcmp(npu_attr_text(u->copy, "mode", "nearest"), "nearest") == 0;
    if (u->copy->inputs.count < 2 || (is_nearest && enlarges && shrinks))
        refuse(u, "this scaling");
    npu_take_attribute(u->copy, "mode");
    u->copy->type = u->copy->op_type = "Resize";
    npu_editor_set_input(u->copy, 2, u->copy->inputs.items[1]->name);
    npu_editor_set_input(u->copy, 1, "");
    add_copy(u);

    npu_set_text(u->copy, "mode", is_nearest ? "nearest" : "linear");
    npu_set_text(u->copy, "coordinate_transformation_mode", "asymmetric");
    npu_set_text(u->copy, "nearest_mode", shrinks ? "ceil" : "floor");
}

/* Opset 11 gave a list that is not used as an empty one. */
static void update_resize(const upgrade *u)
{
    if (strcmp(npu_attr_text(u->copy, "coordinate_transformation_mode", ""),
               "tf_half_pixel_for_nn") == 0)
        refuse(u, "tf_half_pixel_for_nn");
    for (size_t i = 1; i < u->node->inputs.count; i++)
        if (u->node->inputs.items[i] && !npu_shape_count(&u->node->inputs.items[i]->shape))
            npu_editor_set_input(u->copy, i, "");
}

static void rename_sampling(const upgrade *u)
{
    const char *mode = npu_attr_text(u->copy, "mode", "linear");
    npu_take_attribute(u->copy, "mode");
    npu_set_text(u->copy, "mode", strncmp(mode, "bi", 2) == 0 ? mode + 2 : mode);
}

/* Its scale and bias were by group. */
static void spread_over_channels(const upgrade *u, size_t input)
{
    npu_editor *editor = u->editor;
    int64_t channels = u->node->inputs.items[0]->shape.dims[1];
    int64_t *groups = NPU_NEW(editor->scope, int64_t, (size_t)channels);
    for (int64_t c = 0; c < channels; c++)
        groups[c] = c * npu_attr_int(u->node, "num_groups", 1) / channels;
    const char *indices = add_list(u, "groups", NPU_I64, (size_t)channels, groups);
    npu_editor_set_input(u->copy, input,
                         npu_editor_step(editor, "Gather", u->node->label, "by_channel",
                                         NPU_NAMES(u->copy->inputs.items[input]->name, indices)));
}

/* What changed from opset 14 to 21. */
static void update_to_blocked(const upgrade *u, int64_t opset)
{
    const npu_node *node = u->node;
    npu_node *copy = u->copy;
    if (strncmp(node->type, "Reduce", strlen("Reduce")) == 0 && NPU_ATTR(copy, "axes", INTS))
        npu_editor_set_input(copy, 1, as_input(u, npu_take_attribute(copy, "axes")));
    if (opset < 18 && npu_node_is(node, "Split") && !npu_node_optional(copy, 1) &&
        !NPU_ATTR(copy, "num_outputs", INT))
        npu_set_int(copy, "num_outputs", (int64_t)copy->outputs.count);
    if (opset < 16 && npu_node_is(node, "RoiAlign") &&
        !NPU_ATTR(copy, "coordinate_transformation_mode", STRING))
        npu_set_text(copy, "coordinate_transformation_mode", "output_half_pixel");
    if (opset < 20 && npu_node_is(node, "GridSample"))
        rename_sampling(u);
    if (opset < 20 && npu_node_is(node, "DFT")) {
        int64_t axis = npu_attr_int(node, "axis", 1);
        npu_take_attribute(copy, "axis");
        npu_editor_set_input(
            copy, 2,
            npu_editor_tensor(u->editor, node->label, "axis", NPU_I64, (npu_shape){0}, &axis));
    }
    for (size_t i = 1; i <= 2 && npu_node_is(node, "GroupNormalization"); i++)
        spread_over_channels(u, i);
    if (opset < 14 && npu_node_is(node, "BatchNormalization") && npu_node_output(copy, 1))
        refuse(u, "this training mode");
}

void npu_editor_add(npu_editor *editor, const npu_node *node, npu_node *copy, npu_dtype type)
{
    const upgrade *u = &(upgrade){editor, node, copy, type};
    int64_t opset = npu_graph_opset(editor->from, "");
    int64_t wanted = npu_graph_opset(editor->to, "");
    bool is_old = !node->whole && opset < NPU_PER_CHANNEL_OPSET && opset != wanted;
    if (is_old)
        move_attributes(u);
    if (wanted == NPU_BLOCKED_OPSET && opset < wanted && !node->custom)
        update_to_blocked(u, node->whole ? NPU_BUILT_OPSET : opset);
    if (!is_old) {
        add_copy(u);
        return;
    }
    if (opset < 7)
        align_operand(u);
    if (npu_node_is(node, "Scatter"))
        copy->type = copy->op_type = "ScatterElements";
    if (npu_node_is(node, "Resize"))
        update_resize(u);
    if (npu_node_is(node, "Softmax LogSoftmax Hardmax"))
        add_softmax(u);
    else if (npu_node_is(node, opset < 11 ? "Upsample Resize" : "Upsample"))
        add_resize(u);
    else
        add_copy(u);
}
